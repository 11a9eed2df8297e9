// The method conserves a numerical flux, which near a singular edge is far from the flux of the
// cells' own polynomials. A model holds only those, so they are corrected before they are exported.
#pragma once

#include "runtime/galerkin/field_norms.h"

// A copy of a steady solution with the least change by which, on each face on the boundary, the
// polynomials have the numerical flux and the mean of the traces.
FieldModes fields_recover_fluxes(Arena *arena, FieldModes solution);
