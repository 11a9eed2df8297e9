// The arrangement of the curves in which a solid's surfaces intersect a plane.
#pragma once

#include "geometry/csg/chart.h"

// An x-monotone range of a curve with no intersection in its interior.
typedef struct {
    Conic curve;
    double from, to;
    const Quadric *surface;
    int run;           // shared by consecutive arcs that are x-monotone together
    bool is_duplicate; // an earlier surface has the same arc
} Arc;

typedef struct {
    Arc *arcs;
    int arc_count, run_count;
    Vec *tangent_points; // where a surface is tangent to the plane
    int tangent_point_count;
    bool limit_exceeded; // Solid.arc_limit
} Arrangement;

// Includes only the surfaces whose bounds intersect `window`.
Arrangement arrangement_create(Arena *arena, const Solid *solid, const Plane *plane,
                               const Bounds *window);

// Trapezoidal decomposition, without cells thinner than `tolerance`. Returns the cell count.
int arrangement_decompose(Arena *arena, const Plane *plane, const Arc *arcs, int arc_count,
                          double tolerance, Trapezoid **cells);

// The curves, at most two, in which the unbounded surface meets the plane. An ellipse starts at
// its largest x, and has no size if the surface only touches the plane.
int plane_intersect_surface(const Plane *plane, const Quadric *surface, double tolerance,
                            Conic traces[2]);

int compare_doubles(const void *a, const void *b);
