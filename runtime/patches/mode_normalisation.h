// Scales, signs and orthogonality of the modes that a discretisation holds.
#pragma once

#include "runtime/eigen/orthonormalise.h"
#include "runtime/patches/discretisation.h"

// Replaces the cells' first modes by orthonormal combinations of the `set.count` that they hold.
// The inner product is that of the eigenvalue's coefficient in the terms, such as a density. If
// that couples fields, it is the plain one. Each mode's largest value becomes real and positive.
OrthonormalModes modes_normalise(Arena *arena, const Discretisation *discretisation,
                                 EigenvectorSet set);

// A weight near 1 for the point `index`, which decides between the equal peaks of a symmetric mode.
double mode_compute_tilt(const PatchTree *tree, const PointSet *points, int index);
