// Builds a TriangleSurface, and finds its triangles in a box.
#pragma once

#include "geometry/csg/facets/triangle_surface.h"
#include "support/arena.h"

typedef struct {
    SurfaceTriangle *items;
    int count;
    const struct SmoothFace *faces; // as in TriangleSurface
    int face_count;
} TriangleArray;

typedef struct {
    const SurfaceTriangle **items;
    int count;
} TriangleList;

// Copies the faces, and the triangles in another order. They must have positive areas.
const TriangleSurface *triangle_surface_create(Arena *arena, TriangleArray triangles);

// The triangles that have a point in the closed box.
TriangleList triangle_surface_find_in_box(Arena *arena, const TriangleSurface *surface, Bounds box);

// Whether there is such a triangle.
bool triangle_surface_meets_box(const TriangleSurface *surface, Bounds box);

// The part of a convex polygon where dot(point - origin, normal) <= 0, with the same orientation.
// `result` needs room for count + 1 corners. Returns their number.
int polygon_clip(const Vec *corners, int count, Vec origin, Vec normal, Vec *result);

enum { MAX_CLIPPED_CORNERS = 16 };

// The convex polygon that is the triangle's part in the closed box. Returns its corner count.
int triangle_clip_to_box(const SurfaceTriangle *triangle, Bounds box,
                         Vec corners[MAX_CLIPPED_CORNERS]);

// The segment in which the triangle meets a plane. Corners within `tolerance` of the plane lie on
// it. False if there is no segment, or if the whole triangle lies in the plane.
bool triangle_intersect_plane(const SurfaceTriangle *triangle, Vec origin, Vec normal,
                              double tolerance, Vec ends[2]);

// The unit normal of the smooth surface, at a point of the triangle.
Vec triangle_interpolate_normal(const SurfaceTriangle *triangle, Vec point);

void triangle_set_normal(SurfaceTriangle *triangle, int corner, Vec normal);

// Exchanges inside and outside.
void triangle_reverse(SurfaceTriangle *triangle);
