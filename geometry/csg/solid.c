#include "geometry/csg/solid.h"

#include "geometry/csg/facets/boolean.h"

#include <limits.h>
#include <string.h>

static Bounds get_conservative_bounds(const Shape *shape) {
    switch (shape->kind) {
    case SHAPE_UNION:
        return bounds_union(get_conservative_bounds(shape->left),
                            get_conservative_bounds(shape->right));
    case SHAPE_INTERSECTION:
        return bounds_intersection(get_conservative_bounds(shape->left),
                                   get_conservative_bounds(shape->right));
    case SHAPE_DIFFERENCE:
        return get_conservative_bounds(shape->left);
    default:
        return primitive_bounds(shape);
    }
}

void solid_divide_by(Arena *arena, Solid *solid, const Shape *other) {
    if (!shape_is_primitive(other)) {
        solid_divide_by(arena, solid, other->left);
        solid_divide_by(arena, solid, other->right);
        return;
    }
    if (other->labels)
        return;
    if (other->surface && other != solid->shape)
        ARENA_PUSH(arena, const TriangleSurface *, solid->imports, solid->import_count) =
            other->surface;
    for (int i = 0; i < solid->surface_count; i++)
        if (solid->surfaces[i].primitive == other)
            return;
    for (int i = 0; i < primitive_face_count(other); i++)
        ARENA_PUSH(arena, Quadric, solid->surfaces, solid->surface_count) =
            primitive_face(other, i);
}

// The largest number that enters the arithmetic of the faces.
static double get_max_coordinate(const Solid *solid) {
    double largest = 0;
    for (int i = solid->shape->surface ? -1 : 0; i < solid->surface_count; i++) {
        const Bounds *bounds = i < 0 ? &solid->bounds : &solid->surfaces[i].bounds;
        for (int axis = 0; axis < solid->shape->dimension; axis++)
            largest = max_double(largest, max_double(-bounds->low.at[axis], bounds->high.at[axis]));
    }
    return largest;
}

Solid *solid_create(Arena *arena, const Shape *shape) {
    Solid *solid = ARENA_NEW(arena, Solid);
    shape = shape_flatten(arena, shape);
    *solid =
        (Solid){.shape = shape, .bounds = get_conservative_bounds(shape), .arc_limit = INT_MAX};
    solid_divide_by(arena, solid, shape);
    solid->own_count = solid->surface_count;
    Bounds *bounds = &solid->bounds;
    for (int axis = 0; axis < shape->dimension; axis++)
        solid->size = max_double(solid->size, bounds->high.at[axis] - bounds->low.at[axis]);
    solid->tolerance = rounding_tolerance(solid->size, get_max_coordinate(solid));
    bounds->low = vec_step(bounds->low, -0.01 * solid->size, vec(1, 1, 1));
    bounds->high = vec_step(bounds->high, 0.01 * solid->size, vec(1, 1, 1));
    return solid;
}

double shape_distance(const Shape *shape, Vec point) {
    if (shape_is_primitive(shape))
        return primitive_distance(shape, point);
    double left = shape_distance(shape->left, point), right = shape_distance(shape->right, point);
    if (shape->kind == SHAPE_UNION)
        return min_double(left, right);
    return max_double(left, shape->kind == SHAPE_DIFFERENCE ? -right : right);
}

bool surface_contains_point(const Quadric *surface, double tolerance, Vec point) {
    if (bounds_distance(&surface->bounds, point) > tolerance ||
        fabs(surface_distance(surface, point)) > tolerance)
        return false;
    // Only a cylinder's faces can end short of their bounds.
    const Shape *shape = surface->primitive;
    return !shape || shape->kind != SHAPE_CYLINDER || primitive_distance(shape, point) <= tolerance;
}

// Of coplanar triangles with one label, only the first is listed.
static int gather_triangles(const Shape *shape, double reach, Vec point, Quadric *near, int count) {
    Arena scratch = {0};
    const SurfaceTriangle *all = shape->surface->triangles;
    TriangleList list = triangle_surface_find_in_box(&scratch, shape->surface,
                                                     bounds_expand((Bounds){point, point}, reach));
    for (int i = 0, first = count; i < list.count && count < MAX_INCIDENT_FACES; i++) {
        near[count] = primitive_face(shape, (int)(list.items[i] - all));
        bool is_new =
            vec_distance(triangle_find_nearest_point(list.items[i], point), point) <= reach;
        for (int j = first; j < count && is_new; j++)
            is_new = all[near[j].index].label != list.items[i]->label ||
                     vec_distance(near[j].normal, near[count].normal) > 1e-9;
        count += is_new;
    }
    arena_free(&scratch);
    return count;
}

static bool is_near_piece(const CubicPiece *piece, double reach, Vec point) {
    Bounds bounds = cubic_get_bounds(piece);
    return bounds_distance(&bounds, vec_from(point.at, 2)) <= reach;
}

static int gather_faces(const Shape *shape, double reach, Vec point, Quadric *near, int count) {
    if (!shape_is_primitive(shape)) {
        count = gather_faces(shape->left, reach, point, near, count);
        return gather_faces(shape->right, reach, point, near, count);
    }
    if (shape->surface)
        return gather_triangles(shape, reach, point, near, count);
    bool polygon = shape->kind == SHAPE_POLYGON;
    if (!polygon && !shape->pieces && fabs(primitive_distance(shape, point)) > reach)
        return count;
    for (int i = 0, faces = primitive_face_count(shape); i < faces && count < MAX_INCIDENT_FACES;
         i++) {
        if (polygon &&
            segment_distance_squared(polygon_vertex(shape, i), polygon_vertex(shape, i + 1),
                                     point) > reach * reach)
            continue;
        if (shape->pieces && !is_near_piece(&shape->pieces[i], reach, point))
            continue;
        near[count] = primitive_face(shape, i);
        count += surface_contains_point(&near[count], reach, point);
    }
    return count;
}

int shape_find_nearby_faces(const Shape *shape, double reach, Vec point,
                            Quadric near[MAX_INCIDENT_FACES]) {
    return gather_faces(shape, reach, point, near, 0);
}

static bool faces_form_corner(const Quadric *near, int count, Vec point) {
    for (int i = 1; i < count; i++) {
        Vec turn = vec_cross(surface_normal(&near[0], point), surface_normal(&near[i], point));
        if (vec_length(turn) > 1e-6)
            return true;
    }
    return false;
}

// The probe points on a face: `centre` alone, or `count` points at distance `reach` from it.
typedef struct {
    Vec centre;
    double reach;
    int count;
} ProbeRing;

static Vec get_ring_point(const ProbeRing *ring, const Quadric *surface, int index) {
    Vec normal = surface_normal(surface, ring->centre), direction = {0};
    if (ring->count == 2) {
        direction = vec_scale(index ? 1 : -1, vec(-normal.y, normal.x, 0));
    } else if (ring->count > 2) {
        Plane plane = plane_through(normal, normal);
        double angle = 2 * M_PI * (index + GENERIC_FRACTION) / ring->count;
        direction = plane_direction(&plane, cos(angle), sin(angle));
    }
    Vec point = surface_project(surface, vec_step(ring->centre, ring->reach, direction));
    return ring->count > 1 ? surface_project(surface, point) : point;
}

// Compares the two sides of a face.
static void probe_face(const Shape *shape, double tolerance, const Quadric *surface,
                       const ProbeRing *ring, Location *location) {
    Vec normal = surface_normal(surface, ring->centre);
    for (int i = 0; i < ring->count; i++) {
        Vec probe = get_ring_point(ring, surface, i);
        bool behind = shape_distance(shape, vec_step(probe, -tolerance, normal)) < 0;
        bool ahead = shape_distance(shape, vec_step(probe, tolerance, normal)) < 0;
        location->inside |= behind || ahead;
        if (behind != ahead) {
            location->faces[location->face_count++] = (Face){*surface, behind ? 1 : -1};
            return;
        }
    }
}

// The distance at which two tangent faces separate, as in a cusp; 0 if they cross or coincide.
static double find_separation_distance(const Quadric *a, const Quadric *b, ProbeRing ring,
                                       double tolerance) {
    double radius = min_double(a->round ? a->radius : INFINITY, b->round ? b->radius : INFINITY);
    Vec turn = vec_cross(surface_normal(a, ring.centre), surface_normal(b, ring.centre));
    if (isinf(radius) || vec_length(turn) > 0.01)
        return 0;
    ring.reach = sqrt(tolerance * radius);
    while (ring.reach < 0.02 * radius) {
        ring.reach *= 3;
        for (int i = 0; i < ring.count; i++)
            if (fabs(surface_distance(b, get_ring_point(&ring, a, i))) > 8 * tolerance)
                return ring.reach;
    }
    return 0;
}

void shape_locate(const Shape *shape, double tolerance, Vec point, Location *location) {
    double distance = shape_distance(shape, point);
    Quadric near[MAX_INCIDENT_FACES];
    int count =
        fabs(distance) > tolerance ? 0 : shape_find_nearby_faces(shape, tolerance, point, near);
    location->inside = count == 0 && distance < 0;
    location->face_count = 0;
    // Every triangle of a surface is a part of its boundary.
    for (int i = 0; shape->surface && i < count; i++)
        location->faces[location->face_count++] = (Face){near[i], 1};
    if (shape->surface) {
        location->inside |= count > 0;
        return;
    }
    ProbeRing here = {point, 0, 1},
              around = {point, 1000 * tolerance, shape->dimension == 2 ? 2 : 12};
    bool corner = faces_form_corner(near, count, point);
    for (int i = 0; i < count; i++)
        probe_face(shape, tolerance, &near[i], corner ? &around : &here, location);
    if (location->face_count > 0)
        return;
    around.reach = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            around.reach = max_double(
                around.reach, find_separation_distance(&near[i], &near[j], around, tolerance));
    for (int i = 0; around.reach > 0 && i < count; i++)
        probe_face(shape, tolerance, &near[i], &around, location);
}

Cut *solid_allocate_cuts(Arena *arena, const Solid *solid) {
    return ARENA_ARRAY(arena, Cut, MAX_CROSSINGS * solid->surface_count + 2);
}

// Of coincident cuts the first is kept, so that the surface does not depend on rounding.
static int insert_cut(Cut *cuts, int count, Cut cut, double gap) {
    int index = count - 1;
    while (index > 1 && cuts[index - 1].t > cut.t)
        index--;
    if (cut.t - cuts[index - 1].t <= gap || cuts[index].t - cut.t <= gap)
        return count;
    memmove(cuts + index + 1, cuts + index, (size_t)(count - index) * sizeof *cuts);
    cuts[index] = cut;
    return count + 1;
}

int solid_find_cuts(const Solid *solid, int surface_count, const Conic *curve, double from,
                    double to, Cut *cuts) {
    double tolerance = solid->tolerance;
    double gap = curve->round ? tolerance / max_double(vec_length(curve->a), vec_length(curve->b))
                              : tolerance / vec_length(curve_tangent(curve, from));
    Bounds bounds = curve_bounds(curve, from, to);
    cuts[0] = (Cut){.t = from};
    cuts[1] = (Cut){.t = to};
    int count = 2;
    for (int i = 0; i < surface_count; i++) {
        const Quadric *surface = &solid->surfaces[i];
        if (bounds_gap(&bounds, &surface->bounds) > tolerance)
            continue;
        double t[MAX_CROSSINGS];
        int root_count = curve_intersect_surface(curve, surface, tolerance, t);
        for (int root = 0; root < root_count; root++)
            if (bounds_distance(&surface->bounds, curve_point(curve, t[root])) <= tolerance)
                count = insert_cut(cuts, count, (Cut){t[root], surface, root, root_count}, gap);
    }
    return count;
}
