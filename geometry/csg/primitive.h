// The shapes that are not made of others.
#pragma once

#include "geometry/csg/surface.h"

static inline bool shape_is_primitive(const Shape *shape) {
    return shape->kind != SHAPE_UNION && shape->kind != SHAPE_DIFFERENCE &&
           shape->kind != SHAPE_INTERSECTION;
}

// 0 for a SHAPE_SURFACE, although primitive_face() gives each of its triangles.
int primitive_face_count(const Shape *shape);

Quadric primitive_face(const Shape *shape, int index);

// Without limit along z in 2D.
Bounds primitive_bounds(const Shape *shape);

// Negative inside. Near a face it is the distance from it; elsewhere it may be less.
double primitive_distance(const Shape *shape, Vec point);

// Wraps around, so that the last vertex is followed by the first.
static inline Vec polygon_vertex(const Shape *polygon, int index) {
    return vec_from(polygon->vertices + 2 * (index < polygon->vertex_count ? index : 0), 2);
}

// Ignores z.
double segment_distance_squared(Vec start, Vec end, Vec point);

// The face along z over a segment of the plane.
Quadric segment_surface(Vec start, Vec end);
