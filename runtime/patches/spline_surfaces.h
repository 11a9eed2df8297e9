// The curved pieces of splines as surfaces of the tree, and the labels of their facets.
#pragma once

#include "geometry/csg/solid.h"
#include "runtime/patches/regions.h"

// A cubic spline has two continuous derivatives, so a leaf's polynomial matches it only to this
// fraction of the leaf.
static constexpr double SPLINE_FIT_TOLERANCE = 2e-6;

// Appends candidates for the cubic faces of `faces`, and required planes where a label changes.
void spline_add_candidates(Arena *arena, const Solid *faces, SurfaceCandidate **candidates,
                           int *count);

// The label of the piece that is nearest to `point` and within `max_distance`, or 0.
uint64_t spline_find_label(const Solid *faces, const double *point, double max_distance);
