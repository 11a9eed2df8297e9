#include "runtime/patches/regions.h"

#include "geometry/csg/facets/outline_test.h"
#include "runtime/patches/imported_surfaces.h"
#include "runtime/patches/spline_surfaces.h"

#include <float.h>

// Relative to a leaf. It exceeds the thickness of the slivers that quadrature drops.
static constexpr double SIDE_STEP = 1e-7;

static void fill_tile(const double *point, double *inputs) {
    for (int i = 0; i < MAX_SOLUTION_AXES * POINTWISE_TILE; i++)
        inputs[i] = i < MAX_PATCH_AXES * POINTWISE_TILE ? point[i / POINTWISE_TILE] : 0;
}

double *kernel_evaluate_point(Arena *arena, const PointwiseKernel *kernel, const double *point) {
    double inputs[MAX_SOLUTION_AXES * POINTWISE_TILE];
    double *outputs = ARENA_ARRAY(arena, double, kernel->output_count *POINTWISE_TILE);
    fill_tile(point, inputs);
    if (kernel->output_count > 0)
        kernel->function(inputs, outputs, POINTWISE_TILE);
    for (int i = 0; i < kernel->output_count; i++)
        outputs[i] = outputs[i * POINTWISE_TILE];
    return outputs;
}

static bool is_in_shape(const Shape *shape, const double *point) {
    return shape_contains_smoothly(shape, vec_from(point, shape->dimension));
}

static RegionKey extend_key(RegionKey key, bool bit) {
    key = (key ^ (key >> 31)) * 0x9E3779B97F4A7C15U;
    return key + 1 + bit;
}

RegionKey regions_classify(const RegionMap *map, const double *point) {
    const PatchProblem *problem = map->problem;
    for (int axis = 0; axis < map->axis_count; axis++)
        if (point[axis] < map->domain->axes[axis].low || point[axis] > map->domain->axes[axis].high)
            return REGION_OUTSIDE;
    if (map->domain->shape && !is_in_shape(map->domain->shape, point))
        return REGION_OUTSIDE;
    RegionKey key = 1;
    for (int i = 0; i < problem->outline_count; i++)
        key = extend_key(key, is_in_shape(problem->outlines[i], point));
    if (problem->condition_count == 0)
        return key;
    Arena scratch = {0};
    const double *conditions = kernel_evaluate_point(&scratch, problem->regions, point) +
                               problem->guard_count + problem->material_count;
    for (int i = 0; i < problem->condition_count; i++)
        key = extend_key(key, conditions[i] != 0);
    arena_free(&scratch);
    return key;
}

void facet_set_sides(const RegionMap *map, FacetSample *facet, const AxisBox *box,
                     const double *gradient) {
    double relative_step = map->spline_faces ? 20 * SPLINE_FIT_TOLERANCE : SIDE_STEP;
    double norm = 0;
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        norm = hypot(norm, gradient[axis] * box_get_width(box, axis));
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        double width = box_get_width(box, axis), x = facet->point[axis];
        double step =
            gradient[axis] * width / norm * fmax(relative_step * width, 16 * DBL_EPSILON * fabs(x));
        facet->sides[0][axis] = x - step;
        facet->sides[1][axis] = x + step;
    }
}

void facet_set_label(const RegionMap *map, FacetSample *facet, const AxisBox *box) {
    if (map->spline_faces)
        facet->label = spline_find_label(map->spline_faces, facet->point,
                                         1e-3 * fmax(box_get_width(box, 0), box_get_width(box, 1)));
    Vec normal = vec_minus(vec_from(facet->sides[1], 3), vec_from(facet->sides[0], 3));
    for (int axis = 0; axis < 3 && map->import_count > 0; axis++)
        normal.at[axis] /= pow(box_get_width(box, axis), 2);
    for (int i = 0; i < map->import_count && !facet->label; i++) {
        const SurfaceTriangle *triangle = smooth_surface_find_triangle(
            map->imports[i], vec_from(facet->point, 3), vec_unit(normal));
        facet->label = triangle ? triangle->label : 0;
    }
}

bool facet_is_in_set(const FacetSample *facet, const Set *set) {
    switch (set->kind) {
    case SET_DOMAIN:
        return true;
    case SET_BOUNDARY:
        return facet->is_boundary;
    case SET_SLICE:
        return facet->axis == set->axis &&
               fabs(facet->point[set->axis] - set->value) <= facet->tolerance;
    case SET_SHAPE_BOUNDARY:
        if (set->shape->labels)
            return (facet->is_boundary || set->has_inner_faces) &&
                   group_has_label(set->shape, facet->label);
        return facet->is_boundary &&
               is_in_shape(set->shape, facet->sides[0]) != is_in_shape(set->shape, facet->sides[1]);
    case SET_REGION:
        return is_in_shape(set->shape, facet->sides[0]) || is_in_shape(set->shape, facet->sides[1]);
    case SET_REGION_BOUNDARY:
        return is_in_shape(set->shape, facet->sides[0]) !=
                   is_in_shape(set->shape, facet->sides[1]) ||
               (facet->is_boundary && is_in_shape(set->shape, facet->sides[0]));
    case SET_AND:
        return facet_is_in_set(facet, set->left) && facet_is_in_set(facet, set->right);
    case SET_OR:
        return facet_is_in_set(facet, set->left) || facet_is_in_set(facet, set->right);
    default:
        return facet_is_in_set(facet, set->left) && !facet_is_in_set(facet, set->right);
    }
}

int facet_find_inner_side(const FacetSample *facet, const Set *set) {
    if (set->kind == SET_REGION_BOUNDARY)
        return facet->is_boundary ? -1 : is_in_shape(set->shape, facet->sides[1]);
    if (!set->left)
        return -1;
    if (set->kind == SET_OR)
        return facet_find_inner_side(facet,
                                     facet_is_in_set(facet, set->left) ? set->left : set->right);
    int side = facet_find_inner_side(facet, set->left);
    return side < 0 && set->kind == SET_AND ? facet_find_inner_side(facet, set->right) : side;
}

static double evaluate_plane(const void *context, const double *point) {
    const PatchPlane *plane = context;
    return point[plane->axis] - plane->position;
}

static double evaluate_level(const void *context, const double *point) {
    const PatchLevel *level = context;
    double inputs[MAX_SOLUTION_AXES * POINTWISE_TILE], outputs[POINTWISE_TILE];
    fill_tile(point, inputs);
    level->kernel->function(inputs, outputs, POINTWISE_TILE);
    return outputs[0];
}

static double evaluate_quadric(const void *context, const double *point) {
    const Quadric *quadric = context;
    Vec offset = vec_minus(vec_from(point, quadric->primitive->dimension), quadric->origin);
    if (!quadric->round)
        return vec_dot(offset, quadric->normal);
    Vec scaled = surface_scaled(quadric, offset);
    return vec_dot(scaled, scaled) - 1;
}

static SurfaceCandidate create_candidate(int degree, LevelFunction *function, const void *context) {
    return (SurfaceCandidate){
        .axis = -1,
        .degree = degree,
        .function = function,
        .context = context,
        .bounds = {{-INFINITY, -INFINITY, -INFINITY}, {INFINITY, INFINITY, INFINITY}}};
}

static SurfaceCandidate create_face_candidate(const Quadric *face) {
    SurfaceCandidate candidate = create_candidate(1 + face->round, evaluate_quadric, face);
    for (int axis = 0; axis < (face->primitive->dimension == 2 ? 2 : 3); axis++) {
        candidate.bounds.low[axis] = face->bounds.low.at[axis];
        candidate.bounds.high[axis] = face->bounds.high.at[axis];
        Vec rest = vec_step(face->normal, -face->normal.at[axis], vec_axis(axis));
        if (!face->round && vec_length(rest) < 1e-13) {
            candidate.axis = axis;
            candidate.position = face->origin.at[axis];
        }
    }
    return candidate;
}

const RegionMap *regions_create(Arena *arena, const PatchProblem *problem) {
    const Domain *domain = &problem->info->domain;
    SurfaceCandidate *candidates = nullptr;
    int count = 0;
    for (int i = 0; i < problem->plane_count; i++) {
        const PatchPlane *plane = &problem->planes[i];
        SurfaceCandidate candidate = create_candidate(1, evaluate_plane, plane);
        candidate.axis = plane->axis;
        candidate.position = plane->position;
        candidate.is_required = plane->is_required;
        ARENA_PUSH(arena, SurfaceCandidate, candidates, count) = candidate;
    }
    Solid faces = {0};
    if (domain->shape)
        solid_divide_by(arena, &faces, domain->shape);
    for (int i = 0; i < problem->outline_count; i++)
        solid_divide_by(arena, &faces, problem->outlines[i]);
    const Solid *spline_faces = nullptr;
    for (int i = 0; i < faces.surface_count; i++) {
        if (!faces.surfaces[i].cubic)
            ARENA_PUSH(arena, SurfaceCandidate, candidates, count) =
                create_face_candidate(&faces.surfaces[i]);
        if (faces.surfaces[i].primitive->pieces && !spline_faces)
            spline_faces = ARENA_COPY(arena, Solid, &faces, 1);
    }
    for (int i = 0; i < faces.import_count; i++)
        imported_surface_add_candidates(arena, faces.imports[i], &candidates, &count);
    if (spline_faces)
        spline_add_candidates(arena, spline_faces, &candidates, &count);
    for (int i = 0; i < problem->level_count; i++)
        ARENA_PUSH(arena, SurfaceCandidate, candidates, count) =
            create_candidate(problem->levels[i].degree, evaluate_level, &problem->levels[i]);
    RegionMap map = {problem,           domain, domain->axis_count, gauss_table_create(arena),
                     candidates,        count,  spline_faces,       faces.imports,
                     faces.import_count};
    return ARENA_COPY(arena, RegionMap, &map, 1);
}
