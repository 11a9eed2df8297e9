// Coordinates, shapes and point sets, as plain data. The algorithms are in geometry/.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { MAX_AXES = 64 };

typedef uint64_t AxisMask; // bit i stands for axis i

static inline AxisMask axis_bit(int axis) {
    return (AxisMask)1 << (axis & (MAX_AXES - 1));
}

static inline AxisMask first_axes(int count) {
    return count < MAX_AXES ? axis_bit(count) - 1 : ~(AxisMask)0;
}

typedef enum { AXIS_SPACE, AXIS_TIME, AXIS_VARIED } AxisRole;

typedef struct {
    const char *name; // "x", or "x[3]"
    AxisRole role;
    double low, high; // for the axes of a shape, its bounding box
    bool periodic;
    double layers[2]; // the thickness of a boundary layer at each end, or 0
} Axis;

typedef enum {
    SHAPE_BOX,       // rect and box: corners `a` and `b`
    SHAPE_ELLIPSOID, // disk, ellipse and ball: centre `a` and radii `b`
    SHAPE_POLYGON,   // `vertices`, in either direction
    SHAPE_CYLINDER,  // ends `a` and `b`, and `radius`
    SHAPE_SPLINE,    // closed loops of `pieces` in the plane
    SHAPE_SURFACE,   // the solid within `surface`
    SHAPE_UNION,
    SHAPE_DIFFERENCE,
    SHAPE_INTERSECTION,
} ShapeKind;

// A named part of an imported shape: a region, or a group of faces.
typedef struct {
    const char *name;
    const struct Shape *shape;
} ShapeGroup;

typedef struct Shape {
    ShapeKind kind;
    int dimension; // 2 or 3; more only for a ball: geometry/csg/hyperball.h
    double a[3], b[3], radius;
    const double *vertices; // x and y of each; for a hyperball its centre, with `radius`
    int vertex_count;
    const struct Shape *left, *right;
    const struct CubicPiece *pieces;       // geometry/csg/curves/cubic.h
    const struct TriangleSurface *surface; // geometry/csg/facets/triangle_surface.h
    // If not NULL, it is no region, but the group of the pieces or triangles that have these
    // labels, and is valid only in a SET_SHAPE_BOUNDARY. It then has neither `pieces` nor
    // `surface`.
    const uint64_t *labels;
    const ShapeGroup *groups;
    int piece_count, label_count, group_count;
    bool is_combined; // `surface` is the result of Boolean operations, so `groups` may exceed it
} Shape;

// Axes are ordered space, then time, then varied parameters. The domain is the product of the
// shape, if any, and the intervals of the other axes.
typedef struct {
    const Axis *axes;
    int axis_count, space_count;
    const Shape *shape; // over the first shape->dimension axes, or NULL
} Domain;

typedef enum {
    SET_DOMAIN,          // an integral may cover only `shape`, a part of the domain
    SET_BOUNDARY,        // of space; periodic axes have none
    SET_SLICE,           // `axis` = `value`, inner points too: `on x = 0` is BOUNDARY and SLICE
    SET_SHAPE_BOUNDARY,  // the part of the boundary that lies on the outline of `shape`
    SET_REGION,          // the closure of `shape`
    SET_REGION_BOUNDARY, // the outline of `shape`, a part of the domain; the normal points out of
                         // it
    SET_AND,
    SET_OR,
    SET_EXCEPT,
} SetKind;

typedef struct Set {
    SetKind kind;
    int axis;
    double value;
    const Shape *shape;
    const struct Set *left, *right;
    bool has_inner_faces; // a group of faces holds on the boundary of a region too
} Set;

// The time axis, or -1.
static inline int domain_time_axis(const Domain *domain) {
    int axis = domain->space_count;
    return axis < domain->axis_count && domain->axes[axis].role == AXIS_TIME ? axis : -1;
}

// The axes r and theta of polar coordinates, recognised by name; 0 unless both exist.
static inline AxisMask domain_polar_axes(const Domain *domain) {
    AxisMask radius = 0, angle = 0;
    for (int axis = 0; axis < domain->space_count; axis++) {
        const char *name = domain->axes[axis].name;
        if (strcmp(name, "r") == 0)
            radius = axis_bit(axis);
        if (strcmp(name, "theta") == 0 || strcmp(name, "θ") == 0)
            angle = axis_bit(axis);
    }
    return radius && angle ? radius | angle : 0;
}

// The step from the boundary of a region to a point that rounding cannot put outside it. Data
// that jump there are thereby read on the region's side.
static inline double domain_get_inset(const Domain *domain) {
    double magnitude = 0;
    for (int axis = 0; axis < domain->space_count; axis++)
        magnitude = fmax(magnitude, fmax(-domain->axes[axis].low, domain->axes[axis].high));
    return 0x1p-45 * magnitude;
}

// A point is a row of its coordinates and then the outward normal, which is 0 off the boundary.
static inline int domain_point_width(const Domain *domain) {
    return domain->axis_count + domain->space_count;
}
