// A closed surface of triangles with a bounding volume hierarchy. It is valid C11, and its point
// queries are inline, because shared objects embed them.
#pragma once

#include "geometry/csg/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum { MAX_SURFACE_TRIANGLES = 2000000, MAX_HIERARCHY_DEPTH = 64 };

typedef struct {
    Vec corners[3];      // anticlockwise as seen from outside
    uint64_t label;      // the face of the file or primitive that it comes from; see Shape.labels
    float normals[3][3]; // at the corners, of the smooth surface that the facets approximate
    int face;            // an index of TriangleSurface.faces
} SurfaceTriangle;

// A leaf has `count` triangles from `first`. Any other node is followed by its first child, and
// `first` is the index of the second.
typedef struct {
    Bounds bounds;
    int first, count;
} HierarchyNode;

// After a Boolean operation the triangles need not meet corner to corner.
typedef struct TriangleSurface {
    const SurfaceTriangle *triangles;
    const HierarchyNode *nodes; // nodes[0] has the bounds of all
    int triangle_count, node_count;
    double volume, size;            // `size` is the longest side of the bounds
    const struct SmoothFace *faces; // NULL unless they hold all triangles; see smooth_face.h
    int face_count;
    double max_deviation; // of any face
} TriangleSurface;

// The outward normal times twice the area.
static inline Vec triangle_get_area_vector(const SurfaceTriangle *triangle) {
    const Vec *corners = triangle->corners;
    return vec_cross(vec_minus(corners[1], corners[0]), vec_minus(corners[2], corners[0]));
}

static inline Vec triangle_get_centroid(const SurfaceTriangle *triangle) {
    const Vec *corners = triangle->corners;
    return vec_scale(1.0 / 3, vec_step(vec_step(corners[0], 1, corners[1]), 1, corners[2]));
}

static inline Bounds triangle_get_bounds(const SurfaceTriangle *triangle) {
    const Vec *corners = triangle->corners;
    return bounds_add_point(bounds_add_point((Bounds){corners[0], corners[0]}, corners[1]),
                            corners[2]);
}

static inline Vec triangle_find_nearest_point(const SurfaceTriangle *triangle, Vec point) {
    Vec normal = triangle_get_area_vector(triangle);
    Vec offset = vec_minus(point, triangle->corners[0]);
    Vec nearest = vec_step(point, -vec_dot(offset, normal) / vec_dot(normal, normal), normal);
    double min_square = INFINITY;
    for (int i = 0; i < 3; i++) {
        Vec start = triangle->corners[i], edge = vec_minus(triangle->corners[(i + 1) % 3], start);
        offset = vec_minus(point, start);
        if (vec_dot(vec_cross(edge, offset), normal) >= 0)
            continue;
        double fraction = clamp(vec_dot(offset, edge) / vec_dot(edge, edge), 0, 1);
        offset = vec_step(offset, -fraction, edge);
        if (vec_dot(offset, offset) < min_square) {
            min_square = vec_dot(offset, offset);
            nearest = vec_step(start, fraction, edge);
        }
    }
    return nearest;
}

typedef struct {
    const SurfaceTriangle *triangle; // NULL if none is within the maximum distance
    Vec point;
    double distance;
} NearestTriangle;

static inline NearestTriangle triangle_surface_find_nearest(const TriangleSurface *surface,
                                                            Vec point, double max_distance) {
    NearestTriangle nearest = {0, point, max_distance};
    double min_square = max_distance * max_distance;
    int stack[MAX_HIERARCHY_DEPTH] = {0};
    for (int depth = surface->triangle_count > 0; depth > 0;) {
        int index = stack[--depth];
        const HierarchyNode *node = &surface->nodes[index];
        if (bounds_distance_squared(&node->bounds, point) > min_square)
            continue;
        if (node->count == 0) {
            bool is_first_nearer =
                bounds_distance_squared(&node[1].bounds, point) <
                bounds_distance_squared(&surface->nodes[node->first].bounds, point);
            stack[depth++] = is_first_nearer ? node->first : index + 1;
            stack[depth++] = is_first_nearer ? index + 1 : node->first;
        }
        for (int i = node->first; i < node->first + node->count; i++) {
            Vec foot = triangle_find_nearest_point(&surface->triangles[i], point);
            Vec offset = vec_minus(point, foot);
            if (vec_dot(offset, offset) <= min_square) {
                min_square = vec_dot(offset, offset);
                nearest = (NearestTriangle){&surface->triangles[i], foot, sqrt(min_square)};
            }
        }
    }
    return nearest;
}

// The slab test. `rates` are the reciprocals of the ray's direction.
static inline bool ray_meets_bounds(Vec origin, Vec rates, const Bounds *bounds) {
    double entry = 0, exit = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        double low = (bounds->low.at[axis] - origin.at[axis]) * rates.at[axis];
        double high = (bounds->high.at[axis] - origin.at[axis]) * rates.at[axis];
        entry = max_double(min_double(low, high), entry);
        exit = min_double(max_double(low, high), exit);
    }
    return entry <= exit * (1 + 1e-12);
}

// 1 if the ray leaves through the triangle, -1 if it enters, and 0 if it misses.
static inline int ray_intersect_triangle(Vec origin, Vec direction, const SurfaceTriangle *triangle,
                                         double *distance) {
    const Vec *corners = triangle->corners;
    Vec first = vec_minus(corners[1], corners[0]), second = vec_minus(corners[2], corners[0]);
    Vec offset = vec_minus(origin, corners[0]), moment = vec_cross(direction, offset);
    Vec normal = vec_cross(first, second);
    double rate = vec_dot(normal, direction), sign = rate > 0 ? 1 : -1;
    double u = sign * vec_dot(second, moment), v = -sign * vec_dot(first, moment);
    if (u < 0 || v < 0 || u + v > sign * rate || rate == 0)
        return 0;
    *distance = -vec_dot(normal, offset) / rate;
    return *distance > 0 ? (int)sign : 0;
}

typedef struct {
    int winding_number;   // of the origin
    double exit_distance; // to the first triangle through which the ray leaves
} RayCrossings;

static inline RayCrossings triangle_surface_cast_ray(const TriangleSurface *surface, Vec origin,
                                                     Vec direction) {
    RayCrossings crossings = {0, INFINITY};
    Vec rates = vec(1 / direction.x, 1 / direction.y, 1 / direction.z);
    int stack[MAX_HIERARCHY_DEPTH] = {0};
    for (int depth = surface->triangle_count > 0; depth > 0;) {
        int index = stack[--depth];
        const HierarchyNode *node = &surface->nodes[index];
        if (!ray_meets_bounds(origin, rates, &node->bounds))
            continue;
        if (node->count == 0) {
            stack[depth++] = node->first;
            stack[depth++] = index + 1;
        }
        for (int i = node->first; i < node->first + node->count; i++) {
            double distance = 0;
            int sign = ray_intersect_triangle(origin, direction, &surface->triangles[i], &distance);
            crossings.winding_number += sign;
            if (sign > 0)
                crossings.exit_distance = min_double(crossings.exit_distance, distance);
        }
    }
    return crossings;
}

// A point within rounding error of the surface may be on either side.
static inline bool triangle_surface_contains(const TriangleSurface *surface, Vec point) {
    // No edge of a user's surface is likely to be coplanar with this direction.
    const Vec direction = {.at = {0.0871326491, 0.1379053127, 0.9866053371}};
    return bounds_distance(&surface->nodes[0].bounds, point) < 0 &&
           triangle_surface_cast_ray(surface, point, direction).winding_number > 0;
}

// Negative inside. Its magnitude is at most 1% of the surface's size.
static inline double triangle_surface_get_distance(const TriangleSurface *surface, Vec point) {
    double distance = triangle_surface_find_nearest(surface, point, 0.01 * surface->size).distance;
    return triangle_surface_contains(surface, point) ? -distance : distance;
}
