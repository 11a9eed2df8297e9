// Turns the conditions on a face into equations for its traces. Conditions on values become a large
// penalty. The others replace the normal flux F by F - C B, where B are their residuals and C makes
// the normal derivatives cancel, which leaves a natural condition if B prescribes that flux.
#pragma once

#include "runtime/galerkin/sites.h"

// Fixes the conditions and their multipliers at the site's one stage. NULL unless they are one for
// each diffusive field.
BoundaryOperator *boundary_linearise(Arena *arena, const Site *site);

void boundary_add_residual(Arena *scratch, const Site *site, const CellState *residual);

// Adds to the Jacobian by each time derivative.
void boundary_add_jacobian(Arena *scratch, const Site *site, double *const *matrices);

// Whether a term holds on the facet, given the guards there.
bool term_holds_on(const PatchTerm *term, const HybridFacet *facet, const double *guards);
