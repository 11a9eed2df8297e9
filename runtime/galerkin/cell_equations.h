// The discrete equations of one cell: the weak form with the reconstructed gradient, a penalty on
// the jumps, and the conditions on its boundary.
#pragma once

#include "runtime/galerkin/sites.h"

// Fixes the penalties and the boundary operators at the state's one stage. False if the conditions
// on a face are not one for each diffusive field, or if a term holds between two cells.
bool cell_linearise(const HybridMesh *mesh, HybridCell *cell, const StageValues *state);

// The residual of each stage, by position in the element.
void cell_compute_residual(const HybridMesh *mesh, const HybridCell *cell,
                           const StageValues *stages, double *residual);

// In the rows of each face's traces, the moments of the numerical flux out of the cell.
CellState cell_compute_fluxes(Arena *arena, const CellState *state);

// Adds the element's Jacobian by each time derivative that the problem has.
void cell_add_jacobians(const HybridMesh *mesh, const HybridCell *cell, const StageValues *state,
                        double *const *matrices);
