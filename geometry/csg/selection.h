// Which points of a domain belong to a set, and which face gives each its normal.
#pragma once

#include "geometry/csg/facets/triangle_surface.h"
#include "geometry/csg/solid.h"

// A conjunction in the disjunctive normal form of a set.
typedef struct {
    const Set *set;
    AxisMask fixed;
    double values[MAX_AXES]; // of the fixed axes
    bool on_boundary;
    const Shape *outline; // one that it lies on, or NULL
    const Shape *region;  // whose boundary it lies on, in place of the domain's; or NULL
} Clause;

// With only `solid`, it selects the whole shape.
typedef struct {
    const Solid *solid;   // NULL for a box
    const Quadric *owner; // if given, only the boundary on this face and on none before it
    const Domain *domain;
    const Clause *clauses;
    int clause;                // selects the points of this clause that are in no earlier one
    const double *coordinates; // of the axes that are not the shape's
    // If `coordinates` lie on an end of an interval, the same point moved into its interior, else
    // NULL. Points that are also selected there are excluded.
    const double *interior_coordinates;
    const Shape *domain_shape; // if `solid` is a region and not the domain; else NULL
} Selection;

typedef struct {
    bool is_selected;
    Face face;
} PointClass;

PointClass selection_classify_point(const Selection *selection, Vec point);

// For a triangle of the boundary of a SHAPE_SURFACE.
bool selection_contains_triangle(const Selection *selection, const SurfaceTriangle *triangle);

// Whether the set holds on that triangle, between the ends of any other axes. `solid` is of
// domain->shape.
bool set_contains_triangle(const Domain *domain, const Solid *solid, const Set *set,
                           const SurfaceTriangle *triangle);

static inline bool point_classes_equal(const PointClass *a, const PointClass *b) {
    return a->is_selected == b->is_selected && faces_equal(&a->face, &b->face);
}

// Whether two values of an axis differ by rounding alone.
bool axis_values_match(const Axis *axis, double a, double b);

// The outward normal along an axis of a box at this value: -1 or 1 at its ends, and else 0.
int axis_end_normal(const Axis *axis, double value);

// How many of the first axes are the shape's.
static inline int solid_axis_count(const Solid *solid) {
    return solid ? solid->shape->dimension : 0;
}

static inline bool mask_has(AxisMask mask, int axis) {
    return (mask >> axis) & 1;
}
