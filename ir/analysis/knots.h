// The knots of the splines that `interpolate` makes, where their higher derivatives jump.
#pragma once

#include "ir/problem.h"

// The knots strictly inside the range of `axis`, sorted and unique, of every spline in the terms
// whose argument is an affine function of that coordinate alone.
NumberArray problem_list_knots(Arena *arena, const Problem *problem, int axis);
