// Samples the terms as the user wrote them on a Galerkin solution, which checks the weak form too.
#pragma once

#include "runtime/galerkin/field_norms.h"
#include "runtime/patches/consistency.h"

// Adds to `terms`, which has an item for each term of the ProblemInfo. `solution` was exported from
// the mesh, and is sampled at one time in its interval.
void misfits_add(const HybridMesh *mesh, const PatchSolution *solution, const double *sizes,
                 TermMisfit *terms);
