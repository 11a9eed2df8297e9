// The shadows of silhouettes and intersections of quadrics along an axis.
#pragma once

#include "geometry/cut/surface.h"

// A surface that does not depend on `axis`, and that holds the curve in which the two meet: their
// resultant. If they are the same, it holds the silhouette: the discriminant. NULL if `box` has no
// such curve, or if a degree exceeds 2.
const ImplicitSurface *implicit_eliminate_axis(Arena *arena, const ImplicitSurface *first,
                                               const ImplicitSurface *second, const AxisBox *box,
                                               int axis);

// The least component along `axis` of the unit normal at the corners of `box`, in coordinates that
// make it a cube. 0 if its sign changes.
double implicit_get_min_slope(const ImplicitSurface *surface, const AxisBox *box, int axis);
