// Each triangle is split where another operand meets it. A fragment is kept if the result differs
// on its two sides.
#include "geometry/csg/facets/boolean.h"

#include "geometry/csg/facets/smooth_face.h"
#include "geometry/csg/facets/tessellation.h"
#include "geometry/csg/solid.h"

enum { MAX_SEGMENTS_WITHOUT_BISECTION = 8 };

typedef struct {
    Vec ends[2];
} Segment;

typedef struct {
    Arena *arena, scratch;
    const SurfaceTriangle *triangle;
    Vec normal;
    double tolerance;
    TriangleArray *fragments;
} Splitter;

static void add_fan(Splitter *splitter, const Vec *corners, int count) {
    for (int i = 2; i < count; i++) {
        SurfaceTriangle fragment = {.corners = {corners[0], corners[i - 1], corners[i]},
                                    .label = splitter->triangle->label,
                                    .face = splitter->triangle->face};
        Bounds bounds = triangle_get_bounds(&fragment);
        if (vec_dot(triangle_get_area_vector(&fragment), splitter->normal) <=
            1e-3 * splitter->tolerance * bounds_get_size(&bounds))
            continue;
        for (int k = 0; k < 3; k++)
            triangle_set_normal(
                &fragment, k, triangle_interpolate_normal(splitter->triangle, fragment.corners[k]));
        ARENA_PUSH(splitter->arena, SurfaceTriangle, splitter->fragments->items,
                   splitter->fragments->count) = fragment;
    }
}

// Keeps the parts that are behind the plane by more than the tolerance. Returns their number.
static int clip_segments(const Segment *segments, int count, Vec origin, Vec normal,
                         double tolerance, Segment *result) {
    int result_count = 0;
    for (int i = 0; i < count; i++) {
        Segment segment = segments[i];
        double from = vec_dot(vec_minus(segment.ends[0], origin), normal);
        double to = vec_dot(vec_minus(segment.ends[1], origin), normal);
        if (min_double(from, to) >= -tolerance)
            continue;
        if (max_double(from, to) > tolerance)
            segment.ends[to > 0] = vec_step(segment.ends[0], from / (from - to),
                                            vec_minus(segment.ends[1], segment.ends[0]));
        result[result_count++] = segment;
    }
    return result_count;
}

// The direction across a line of the triangle's plane that halves the bounds of the segments.
static Vec bisect_segments(const Splitter *splitter, const Segment *segments, int count,
                           Vec *origin) {
    Bounds bounds = bounds_empty();
    for (int i = 0; i < 2 * count; i++)
        bounds = bounds_add_point(bounds, segments[i / 2].ends[i % 2]);
    int axis = vec_main_axis(vec_minus(bounds.high, bounds.low));
    *origin = splitter->triangle->corners[0];
    origin->at[axis] = generic_between(bounds.low.at[axis], bounds.high.at[axis]);
    return vec_axis(axis);
}

// A binary space partition. Bisection comes first while it reduces the number of segments.
static void split_polygon(Splitter *splitter, const Vec *corners, int corner_count,
                          const Segment *segments, int count, bool may_bisect) {
    if (count == 0 || corner_count < 3) {
        add_fan(splitter, corners, corner_count);
        return;
    }
    const Vec *ends = segments[count / 2].ends;
    Vec origin = ends[0];
    Vec normal = may_bisect && count > MAX_SEGMENTS_WITHOUT_BISECTION
                     ? bisect_segments(splitter, segments, count, &origin)
                     : vec_unit(vec_cross(vec_minus(ends[1], ends[0]), splitter->normal));
    Vec *part = ARENA_ARRAY(&splitter->scratch, Vec, corner_count + 1);
    Segment *kept = ARENA_ARRAY(&splitter->scratch, Segment, count);
    for (int side = 0; side < 2; side++, normal = vec_scale(-1, normal)) {
        int kept_count = clip_segments(segments, count, origin, normal, splitter->tolerance, kept);
        split_polygon(splitter, part, polygon_clip(corners, corner_count, origin, normal, part),
                      kept, kept_count, kept_count < count);
    }
}

void triangle_split(Arena *arena, const SurfaceTriangle *triangle,
                    const TriangleSurface *const *cutters, int cutter_count, double tolerance,
                    TriangleArray *fragments) {
    Splitter splitter = {
        arena, {0}, triangle, vec_unit(triangle_get_area_vector(triangle)), tolerance, fragments};
    const Vec *corners = triangle->corners;
    Segment *segments = nullptr;
    int count = 0;
    for (int i = 0; i < cutter_count; i++) {
        TriangleList near = triangle_surface_find_in_box(
            &splitter.scratch, cutters[i], bounds_expand(triangle_get_bounds(triangle), tolerance));
        for (int j = 0; j < near.count; j++) {
            Segment segment;
            if (triangle_intersect_plane(near.items[j], corners[0], splitter.normal, tolerance,
                                         segment.ends))
                ARENA_PUSH(&splitter.scratch, Segment, segments, count) = segment;
        }
    }
    for (int i = 0; i < 3 && count > 0; i++) {
        Vec outward = vec_cross(vec_minus(corners[(i + 1) % 3], corners[i]), splitter.normal);
        count = clip_segments(segments, count, corners[i], vec_unit(outward), tolerance, segments);
    }
    if (count == 0)
        ARENA_PUSH(arena, SurfaceTriangle, fragments->items, fragments->count) = *triangle;
    else
        split_polygon(&splitter, corners, 3, segments, count, true);
    arena_free(&splitter.scratch);
}

typedef struct {
    Arena scratch;
    const TriangleSurface *const *operands;
    int count;
    BooleanFunction *function;
    const void *context;
    double tolerance;
    TriangleArray result;
} Combination;

static void add_operand(Combination *combination, int index) {
    Arena scratch = {0};
    const TriangleSurface *own = combination->operands[index];
    const TriangleSurface **others =
        ARENA_ARRAY(&scratch, const TriangleSurface *, combination->count);
    int *indices = ARENA_ARRAY(&scratch, int, combination->count), other_count = 0;
    for (int i = 0; i < combination->count; i++)
        if (i != index &&
            bounds_gap(&own->nodes->bounds, &combination->operands[i]->nodes->bounds) <=
                combination->tolerance) {
            others[other_count] = combination->operands[i];
            indices[other_count++] = i;
        }
    TriangleArray fragments = {0};
    for (int i = 0; i < own->triangle_count; i++)
        triangle_split(&scratch, &own->triangles[i], others, other_count, combination->tolerance,
                       &fragments);
    bool *behind = ARENA_ARRAY(&scratch, bool, combination->count);
    bool *ahead = ARENA_ARRAY(&scratch, bool, combination->count);
    behind[index] = true;
    for (SurfaceTriangle *it = fragments.items; it < fragments.items + fragments.count; it++) {
        Vec centroid = triangle_get_centroid(it), normal = vec_unit(triangle_get_area_vector(it));
        double step = 2 * combination->tolerance;
        bool is_duplicate = false;
        for (int i = 0; i < other_count; i++) {
            int other = indices[i];
            behind[other] = triangle_surface_contains(others[i], vec_step(centroid, -step, normal));
            ahead[other] = triangle_surface_contains(others[i], vec_step(centroid, step, normal));
            is_duplicate |= other < index && behind[other] != ahead[other];
        }
        bool is_inside_ahead = combination->function(combination->context, ahead);
        if (is_duplicate || is_inside_ahead == combination->function(combination->context, behind))
            continue;
        if (is_inside_ahead)
            triangle_reverse(it);
        it->face += combination->result.face_count;
        ARENA_PUSH(&combination->scratch, SurfaceTriangle, combination->result.items,
                   combination->result.count) = *it;
    }
    arena_free(&scratch);
}

const TriangleSurface *triangle_surfaces_combine(Arena *arena,
                                                 const TriangleSurface *const *operands, int count,
                                                 BooleanFunction *function, const void *context) {
    Bounds bounds = bounds_empty();
    for (int i = 0; i < count; i++)
        bounds = bounds_union(bounds, operands[i]->nodes->bounds);
    double magnitude = max_double(vec_length(bounds.low), vec_length(bounds.high));
    Combination combination = {.operands = operands,
                               .count = count,
                               .function = function,
                               .context = context,
                               .tolerance =
                                   rounding_tolerance(bounds_get_size(&bounds), 10 * magnitude)};
    SmoothFace *faces = nullptr;
    bool has_faces = true;
    for (int i = 0; i < count; i++) {
        add_operand(&combination, i);
        has_faces &= operands[i]->faces != nullptr;
        for (int k = 0; k < operands[i]->face_count; k++)
            ARENA_PUSH(&combination.scratch, SmoothFace, faces, combination.result.face_count) =
                operands[i]->faces[k];
    }
    combination.result.faces = has_faces ? faces : nullptr;
    const TriangleSurface *surface = triangle_surface_create(arena, combination.result);
    arena_free(&combination.scratch);
    return surface;
}

bool shape_has_surface(const Shape *shape) {
    if (shape_is_primitive(shape))
        return shape->kind == SHAPE_SURFACE;
    return shape_has_surface(shape->left) || shape_has_surface(shape->right);
}

typedef struct {
    Arena *arena, scratch;
    const TriangleSurface **operands;
    ShapeGroup *groups;
    int operand_count, group_count;
} PrimitiveList;

static void list_primitives(PrimitiveList *list, const Shape *shape) {
    if (!shape_is_primitive(shape)) {
        list_primitives(list, shape->left);
        list_primitives(list, shape->right);
        return;
    }
    ARENA_PUSH(&list->scratch, const TriangleSurface *, list->operands, list->operand_count) =
        primitive_tessellate(&list->scratch, shape);
    for (int i = 0; shape->groups && i < shape->group_count; i++)
        ARENA_PUSH(list->arena, ShapeGroup, list->groups, list->group_count) = shape->groups[i];
}

// Advances `*is_inside` past the shape's primitives.
static bool evaluate_subtree(const Shape *shape, const bool **is_inside) {
    if (shape_is_primitive(shape))
        return *(*is_inside)++;
    bool left = evaluate_subtree(shape->left, is_inside);
    bool right = evaluate_subtree(shape->right, is_inside);
    return shape->kind == SHAPE_UNION ? left || right
                                      : left && right == (shape->kind == SHAPE_INTERSECTION);
}

static bool evaluate_tree(const void *shape, const bool *is_inside) {
    return evaluate_subtree(shape, &is_inside);
}

const Shape *shape_tessellate(Arena *arena, const Shape *shape) {
    PrimitiveList list = {.arena = arena};
    list_primitives(&list, shape);
    Shape result = {.kind = SHAPE_SURFACE,
                    .dimension = 3,
                    .surface = triangle_surfaces_combine(arena, list.operands, list.operand_count,
                                                         evaluate_tree, shape),
                    .groups = list.groups,
                    .group_count = list.group_count,
                    .is_combined = true};
    arena_free(&list.scratch);
    return ARENA_COPY(arena, Shape, &result, 1);
}

const Shape *shape_flatten(Arena *arena, const Shape *shape) {
    return !shape_is_primitive(shape) && shape_has_surface(shape) ? shape_tessellate(arena, shape)
                                                                  : shape;
}
