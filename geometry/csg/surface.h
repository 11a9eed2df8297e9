// The surfaces that bound shapes, the curves that run over them, and where the two cross.
#pragma once

#include "abi/domain.h"
#include "geometry/csg/curves/cubic.h"

// A plane, or the points p where |rows (p - origin)| = 1. In 2D it extends along z.
typedef struct {
    bool round;
    Vec origin;
    Vec normal;    // of a plane
    Vec rows[3];   // of a round surface; the last is 0 for a cylinder or an ellipse
    double radius; // the smallest
    Bounds bounds;
    const Shape *primitive;  // the shape that it is a face of, or NULL
    int index;               // among the faces of that shape
    const CubicPiece *cubic; // if given, it is round, and this piece with its end tangents
} Quadric;

// The line origin + t a, with |a| = 1, or the ellipse origin + a cos t + b sin t.
typedef struct {
    bool round;
    Vec origin, a, b;
    const CubicPiece *cubic; // if given, the curve is this piece
} Conic;

// The points origin + x across + y up, with orthonormal directions.
typedef struct {
    Vec origin, across, up;
} Plane;

enum { MAX_CROSSINGS = 4 };

// Signed, and exact in the limit of nearby points.
double surface_distance(const Quadric *surface, Vec point);

// The unit vector along which that distance grows.
Vec surface_normal(const Quadric *surface, Vec point);

Vec surface_project(const Quadric *surface, Vec point);

// `direction` in the coordinates in which a round surface has radius 1.
Vec surface_scaled(const Quadric *surface, Vec direction);

// The ascending parameters, in [0, 2 pi) on an ellipse, at which the curve meets the unbounded
// surface. A touch within `tolerance` counts once, and a curve that lies in the surface has none.
int curve_intersect_surface(const Conic *curve, const Quadric *surface, double tolerance,
                            double t[MAX_CROSSINGS]);

Vec curve_tangent(const Conic *curve, double t);

Bounds curve_bounds(const Conic *curve, double from, double to);

static inline Vec curve_point(const Conic *curve, double t) {
    if (curve->cubic)
        return cubic_evaluate(curve->cubic, t);
    if (!curve->round)
        return vec_step(curve->origin, t, curve->a);
    return vec_step(vec_step(curve->origin, cos(t), curve->a), sin(t), curve->b);
}

static inline Plane plane_through(Vec origin, Vec normal) {
    Vec across = vec_perpendicular(normal);
    int axis = vec_main_axis(normal);
    Vec up = vec_cross(normal, across);
    // Slices along the axes keep the axes' own directions.
    return (Plane){origin, across, up.at[axis == 2 ? 1 : 2] < 0 ? vec_scale(-1, up) : up};
}

static inline Vec plane_direction(const Plane *plane, double x, double y) {
    return vec_step(vec_scale(x, plane->across), y, plane->up);
}

static inline Vec plane_point(const Plane *plane, double x, double y) {
    return vec_step(plane->origin, 1, plane_direction(plane, x, y));
}

// The components of a direction along the plane, as x and y.
static inline Vec plane_components(const Plane *plane, Vec direction) {
    return vec(vec_dot(direction, plane->across), vec_dot(direction, plane->up), 0);
}

static inline Vec plane_coordinates(const Plane *plane, Vec point) {
    return plane_components(plane, vec_minus(point, plane->origin));
}
