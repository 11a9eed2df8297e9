#include "geometry/csg/facets/smooth_face.h"

#include "geometry/csg/facets/hierarchy.h"
#include "geometry/csg/facets/outline_test.h"
#include "geometry/csg/solid.h"

enum { MAX_NEARBY_FACES = 8, THICKNESS_PROBES = 200 };

// Faces whose normals are nearer than this are tangent, and the nearest of them stands for both.
static constexpr double MIN_TANGENT_COSINE = 0.95;

static Vec multiply_quadratic(const SmoothFace *face, Vec offset) {
    const Vec *rows = face->quadratic;
    return vec(vec_dot(rows[0], offset), vec_dot(rows[1], offset), vec_dot(rows[2], offset));
}

double smooth_face_evaluate(const SmoothFace *face, Vec point) {
    Vec offset = vec_minus(point, face->origin);
    return face->constant +
           vec_dot(vec_step(face->linear, 1, multiply_quadratic(face, offset)), offset);
}

Vec smooth_face_get_gradient(const SmoothFace *face, Vec point) {
    return vec_step(face->linear, 2, multiply_quadratic(face, vec_minus(point, face->origin)));
}

double smooth_face_get_distance(const SmoothFace *face, Vec point) {
    return smooth_face_evaluate(face, point) /
           max_double(vec_length(smooth_face_get_gradient(face, point)), 1e-3);
}

SmoothFace smooth_face_from_quadric(const Quadric *quadric) {
    if (!quadric->round)
        return (SmoothFace){quadric->origin, quadric->normal, .constant = 0};
    SmoothFace face = {quadric->origin, .constant = -quadric->radius / 2, .is_round = true};
    for (int i = 0; i < 3; i++)
        for (const Vec *row = quadric->rows; row < quadric->rows + 3; row++)
            face.quadratic[i] = vec_step(face.quadratic[i], row->at[i] * quadric->radius / 2, *row);
    return face;
}

int smooth_face_find_axis(const SmoothFace *face) {
    int axis = vec_main_axis(face->linear);
    Vec rest = vec_step(face->linear, -face->linear.at[axis], vec_axis(axis));
    return !face->is_round && vec_length(rest) < 1e-13 ? axis : -1;
}

int face_junction_find_axis(const FaceJunction *junction) {
    Vec across = vec_cross(junction->tangent, junction->normal);
    int axis = vec_main_axis(across);
    if (!junction->is_straight)
        return fabs(across.at[axis]) > 1 - 1e-6 ? axis : -1;
    return fabs(junction->tangent.at[axis]) < 1e-6 ? axis : -1;
}

static double get_margin(const TriangleSurface *surface, double deviation) {
    return 1.5 * deviation + 1e-8 * surface->size;
}

// The point moves away from the nearby faces, by alternating projections, until it is on the same
// side of their triangles as of themselves.
static bool smooth_surface_contains(const TriangleSurface *surface, Vec point) {
    double reach = 2 * get_margin(surface, surface->max_deviation), deviation = 0;
    const SurfaceTriangle *nearest = triangle_surface_find_nearest(surface, point, reach).triangle;
    if (!nearest)
        return triangle_surface_contains(surface, point);
    Arena scratch = {0};
    TriangleList near = triangle_surface_find_in_box(&scratch, surface,
                                                     bounds_expand((Bounds){point, point}, reach));
    const SmoothFace *faces[MAX_NEARBY_FACES];
    Vec normals[MAX_NEARBY_FACES];
    double signs[MAX_NEARBY_FACES];
    int count = 0;
    for (int i = -1; i < near.count && count < MAX_NEARBY_FACES; i++) {
        const SurfaceTriangle *triangle = i < 0 ? nearest : near.items[i];
        const SmoothFace *face = faces[count] = &surface->faces[triangle->face];
        Vec gradient = smooth_face_get_gradient(face, point);
        double orientation = copysign(1, vec_dot(gradient, triangle_get_area_vector(triangle)));
        normals[count] = vec_scale(orientation, vec_unit(gradient));
        signs[count] = smooth_face_evaluate(face, point) > 0 ? 1 : -1;
        bool is_new = true;
        for (int j = 0; j < count; j++)
            is_new &= faces[j] != face && vec_dot(normals[j], normals[count]) < MIN_TANGENT_COSINE;
        deviation = max_double(deviation, face->deviation);
        count += is_new;
    }
    arena_free(&scratch);
    for (int step = 0; step < (count > 1 ? 8 * count : count); step++) {
        int i = count - 1 - step % count;
        double shortfall =
            get_margin(surface, deviation) - signs[i] * smooth_face_get_distance(faces[i], point);
        if (shortfall > 0)
            point = vec_step(point, signs[i] * shortfall,
                             vec_unit(smooth_face_get_gradient(faces[i], point)));
    }
    return triangle_surface_contains(surface, point);
}

bool shape_contains_smoothly(const Shape *shape, Vec point) {
    if (shape->pieces)
        return cubics_contain(shape->pieces, shape->piece_count, point);
    if (shape->kind == SHAPE_UNION)
        return shape_contains_smoothly(shape->left, point) ||
               shape_contains_smoothly(shape->right, point);
    if (shape->left)
        return shape_contains_smoothly(shape->left, point) &&
               shape_contains_smoothly(shape->right, point) == (shape->kind == SHAPE_INTERSECTION);
    return shape->surface && shape->surface->faces ? smooth_surface_contains(shape->surface, point)
                                                   : shape_distance(shape, point) < 0;
}

const SurfaceTriangle *smooth_surface_find_triangle(const TriangleSurface *surface, Vec point,
                                                    Vec normal) {
    Arena scratch = {0};
    double reach = 2 * get_margin(surface, surface->max_deviation), min_cost = INFINITY;
    TriangleList near = triangle_surface_find_in_box(&scratch, surface,
                                                     bounds_expand((Bounds){point, point}, reach));
    const SurfaceTriangle *best = nullptr;
    for (int i = 0; i < near.count; i++) {
        const SurfaceTriangle *triangle = near.items[i];
        double cosine = fabs(vec_dot(normal, vec_unit(triangle_get_area_vector(triangle))));
        double cost = vec_distance(triangle_find_nearest_point(triangle, point), point) +
                      4 * reach * (1 - cosine);
        best = cost < min_cost ? triangle : best;
        min_cost = min_double(min_cost, cost);
    }
    arena_free(&scratch);
    return best;
}

// Whether another face is within three margins of the triangle, on either side.
static bool is_on_thin_wall(const TriangleSurface *surface, const SurfaceTriangle *triangle) {
    double depth = 3 * get_margin(surface, surface->faces[triangle->face].deviation);
    Vec centroid = triangle_get_centroid(triangle),
        normal = vec_unit(triangle_get_area_vector(triangle));
    return triangle_surface_contains(surface, vec_step(centroid, depth, normal)) ||
           !triangle_surface_contains(surface, vec_step(centroid, -depth, normal));
}

const char *smooth_surface_find_obstacle(const TriangleSurface *surface) {
    if (!surface->faces)
        return "an imported surface does not consist of a few hundred planes and quadrics";
    for (const SmoothFace *face = surface->faces; face < surface->faces + surface->face_count;
         face++)
        for (int i = 0; i < face->junction_count; i++)
            if (face_junction_find_axis(&face->junctions[i]) < 0)
                return "two faces of an imported surface are tangent along an oblique edge";
    int stride = surface->triangle_count / THICKNESS_PROBES + 1, thin_count = 0;
    for (int i = 0; i < surface->triangle_count; i += stride)
        thin_count += is_on_thin_wall(surface, &surface->triangles[i]);
    return thin_count * stride > surface->triangle_count / 20
               ? "the facets of an imported surface are too coarse for its thin walls"
               : nullptr;
}

bool smooth_surface_is_divided_by(const TriangleSurface *surface, const Shape *group) {
    Arena scratch = {0};
    unsigned *memberships = ARENA_ARRAY(&scratch, unsigned, surface->face_count);
    bool is_divided = false;
    for (int i = 0; i < surface->triangle_count && !is_divided; i++) {
        const SurfaceTriangle *triangle = &surface->triangles[i];
        memberships[triangle->face] |= 1U << group_has_label(group, triangle->label);
        is_divided = memberships[triangle->face] == 3;
    }
    arena_free(&scratch);
    return is_divided;
}
