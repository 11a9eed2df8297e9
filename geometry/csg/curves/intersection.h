// Intersections in which the curve or the surface is a cubic piece.
#pragma once

#include "geometry/csg/surface.h"

// As curve_intersect_surface(). A pair of crossings within an eighth of a piece may be missed,
// which cannot happen on a line along an axis.
int cubic_intersect(const Conic *curve, const Quadric *surface, double tolerance,
                    double t[MAX_CROSSINGS]);
