// A CSG shape with its faces: point classification, and intersections of a curve with the faces.
#pragma once

#include "geometry/csg/primitive.h"
#include "support/arena.h"

enum { MAX_PRIMITIVES_2D = 256, MAX_PRIMITIVES_3D = 64, MAX_EDGES = 2000, MAX_INCIDENT_FACES = 12 };

// The relative position at which a range is probed, chosen not to coincide with user geometry.
static const double GENERIC_FRACTION = 0.4738190267;

typedef struct Solid {
    const Shape *shape;
    Bounds bounds;    // padded by 1% of `size`
    double size;      // the longest side of the unpadded bounds
    double tolerance; // faces nearer than this coincide
    // The shape's own faces, then those of other shapes, which only divide it.
    Quadric *surfaces;
    int own_count, surface_count;
    const struct TriangleSurface **imports; // of other shapes
    int import_count;
    int arc_limit; // the maximum number of arcs in one arrangement
} Solid;

// A side of a surface.
typedef struct {
    Quadric surface;
    int sign; // the outward normal is this times the surface's; 0 for no face
} Face;

typedef struct {
    bool inside; // or on the boundary
    int face_count;
    Face faces[MAX_INCIDENT_FACES]; // of the boundary, that meet here
} Location;

// Where a surface cuts a curve: at the `root`th of its `root_count` crossings.
typedef struct {
    double t;
    const Quadric *surface; // NULL at the curve's own ends
    int root, root_count;
} Cut;

// A shape with an imported surface is flattened.
Solid *solid_create(Arena *arena, const Shape *shape);

void solid_divide_by(Arena *arena, Solid *solid, const Shape *other);

// A signed distance bound, negative inside. It is also 0 on seams and slivers; see shape_locate().
double shape_distance(const Shape *shape, Vec point);

// Classifies a point. Probes at `tolerance` on each side of a face separate the boundary from
// internal seams and slivers.
void shape_locate(const Shape *shape, double tolerance, Vec point, Location *location);

// The faces of the shape's primitives within `reach` of the point, boundary or not.
int shape_find_nearby_faces(const Shape *shape, double reach, Vec point,
                            Quadric near[MAX_INCIDENT_FACES]);

// Whether the point lies on the surface, within the face's own edges.
bool surface_contains_point(const Quadric *surface, double tolerance, Vec point);

// The ends of a range of the curve, and the cuts between them by the first `surface_count`
// surfaces, ascending and distinct. `cuts` needs room for every crossing and two more.
int solid_find_cuts(const Solid *solid, int surface_count, const Conic *curve, double from,
                    double to, Cut *cuts);

Cut *solid_allocate_cuts(Arena *arena, const Solid *solid);

// The tolerance for a shape of this size, at this distance from the origin.
static inline double rounding_tolerance(double size, double magnitude) {
    return max_double(1e-10 * size, 2e-14 * magnitude);
}

static inline Vec face_normal(const Face *face, Vec point) {
    return vec_scale(face->sign, surface_normal(&face->surface, point));
}

static inline bool faces_equal(const Face *a, const Face *b) {
    return a->sign == b->sign && a->surface.primitive == b->surface.primitive &&
           a->surface.index == b->surface.index;
}

static inline double generic_between(double low, double high) {
    return low + GENERIC_FRACTION * (high - low);
}
