// The planes and quadrics on which the corners of a surface's triangles lie.
#pragma once

#include "abi/domain.h"
#include "geometry/csg/facets/triangle_surface.h"
#include "geometry/csg/surface.h"

enum { MAX_FACE_JUNCTIONS = 6 };

// A plane curve along which a round face continues tangentially into another face.
typedef struct {
    Vec point, tangent, normal; // the last is the face's
    bool is_straight;
} FaceJunction;

// The zeros of constant + linear . d + d . quadratic d, where d = point - origin. Its gradient has
// about unit length there.
typedef struct SmoothFace {
    Vec origin, linear, quadratic[3];
    double constant;
    double deviation; // the largest distance from its triangles
    bool is_round;
    FaceJunction junctions[MAX_FACE_JUNCTIONS];
    int junction_count;
} SmoothFace;

double smooth_face_evaluate(const SmoothFace *face, Vec point);

Vec smooth_face_get_gradient(const SmoothFace *face, Vec point);

// Signed, and of first order.
double smooth_face_get_distance(const SmoothFace *face, Vec point);

SmoothFace smooth_face_from_quadric(const Quadric *quadric);

// The axis that a plane is normal to, or -1.
int smooth_face_find_axis(const SmoothFace *face);

// The axis that is normal to a plane across the surface through the junction, or -1.
int face_junction_find_axis(const FaceJunction *junction);

// Whether the point is in any shape, with faces in place of triangles where a surface has them.
bool shape_contains_smoothly(const Shape *shape, Vec point);

// The triangle that stands for a point of a face with this normal, or NULL if none is near.
const SurfaceTriangle *smooth_surface_find_triangle(const TriangleSurface *surface, Vec point,
                                                    Vec normal);

// NULL if the faces can replace the triangles, or else the reason why not.
const char *smooth_surface_find_obstacle(const TriangleSurface *surface);

// Whether a face has triangles both in the group and outside it.
bool smooth_surface_is_divided_by(const TriangleSurface *surface, const Shape *group);
