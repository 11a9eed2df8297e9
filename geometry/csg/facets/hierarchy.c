#include "geometry/csg/facets/hierarchy.h"

#include "geometry/csg/facets/smooth_face.h"

#include <string.h>

enum { MAX_LEAF_TRIANGLES = 4 };

typedef struct {
    Vec centre;
    int index;
} SortKey;

typedef struct {
    const SurfaceTriangle *source;
    SortKey *keys;
    SurfaceTriangle *triangles;
    HierarchyNode *nodes;
    int node_count;
} HierarchyBuilder;

// Hoare's selection: no key before `rank` exceeds one after it.
static void partition_keys(SortKey *keys, int count, int rank, int axis) {
    for (int low = 0, high = count - 1; low < high;) {
        double pivot = keys[rank].centre.at[axis];
        int i = low, j = high;
        while (i <= j) {
            while (keys[i].centre.at[axis] < pivot)
                i++;
            while (keys[j].centre.at[axis] > pivot)
                j--;
            if (i <= j) {
                SortKey key = keys[i];
                keys[i++] = keys[j];
                keys[j--] = key;
            }
        }
        low = j < rank ? i : low;
        high = rank < i ? j : high;
    }
}

// Splits at the median along the longest axis, so the depth is logarithmic.
static Bounds build_node(HierarchyBuilder *builder, int first, int count) {
    HierarchyNode *node = &builder->nodes[builder->node_count++];
    *node = (HierarchyNode){bounds_empty(), first, count};
    if (count <= MAX_LEAF_TRIANGLES) {
        for (int i = first; i < first + count; i++) {
            builder->triangles[i] = builder->source[builder->keys[i].index];
            node->bounds = bounds_union(node->bounds, triangle_get_bounds(&builder->triangles[i]));
        }
        return node->bounds;
    }
    Bounds centres = bounds_empty();
    for (int i = first; i < first + count; i++)
        centres = bounds_add_point(centres, builder->keys[i].centre);
    partition_keys(builder->keys + first, count, count / 2,
                   vec_main_axis(vec_minus(centres.high, centres.low)));
    Bounds left = build_node(builder, first, count / 2);
    *node = (HierarchyNode){.first = builder->node_count};
    node->bounds = bounds_union(left, build_node(builder, first + count / 2, count - count / 2));
    return node->bounds;
}

const TriangleSurface *triangle_surface_create(Arena *arena, TriangleArray triangles) {
    Arena scratch = {0};
    int count = triangles.count;
    HierarchyBuilder builder = {triangles.items, ARENA_ARRAY(&scratch, SortKey, count),
                                ARENA_ARRAY(arena, SurfaceTriangle, count),
                                ARENA_ARRAY(arena, HierarchyNode, count + 1), 0};
    for (int i = 0; i < count; i++)
        builder.keys[i] = (SortKey){triangle_get_centroid(&triangles.items[i]), i};
    Bounds bounds = build_node(&builder, 0, count);
    arena_free(&scratch);
    TriangleSurface *surface = ARENA_NEW(arena, TriangleSurface);
    *surface = (TriangleSurface){builder.triangles, builder.nodes, count, builder.node_count,
                                 .size = count ? bounds_get_size(&bounds) : 0};
    for (const SurfaceTriangle *it = surface->triangles; it < surface->triangles + count; it++)
        surface->volume +=
            vec_dot(vec_minus(it->corners[0], bounds.low), triangle_get_area_vector(it)) / 6;
    if (triangles.faces)
        surface->faces = ARENA_COPY(arena, SmoothFace, triangles.faces, triangles.face_count);
    for (; surface->faces && surface->face_count < triangles.face_count; surface->face_count++)
        surface->max_deviation =
            max_double(surface->max_deviation, surface->faces[surface->face_count].deviation);
    return surface;
}

int polygon_clip(const Vec *corners, int count, Vec origin, Vec normal, Vec *result) {
    int result_count = 0;
    for (int i = 0; i < count && result_count <= count; i++) {
        Vec start = corners[i], end = corners[(i + 1) % count];
        double from = vec_dot(vec_minus(start, origin), normal);
        double to = vec_dot(vec_minus(end, origin), normal);
        if (from <= 0)
            result[result_count++] = start;
        if (from * to < 0 && result_count <= count)
            result[result_count++] = vec_step(start, from / (from - to), vec_minus(end, start));
    }
    return result_count;
}

int triangle_clip_to_box(const SurfaceTriangle *triangle, Bounds box,
                         Vec corners[MAX_CLIPPED_CORNERS]) {
    Bounds bounds = triangle_get_bounds(triangle);
    memcpy(corners, triangle->corners, sizeof triangle->corners);
    int count = bounds_gap(&bounds, &box) > 0 ? 0 : 3;
    for (int side = 0; side < 6 && count > 0; side++) {
        int axis = side / 2;
        Vec origin = side % 2 ? box.high : box.low, clipped[MAX_CLIPPED_CORNERS];
        if (side % 2 ? bounds.high.at[axis] <= origin.at[axis]
                     : bounds.low.at[axis] >= origin.at[axis])
            continue;
        count = polygon_clip(corners, count, origin, vec_scale(side % 2 ? 1 : -1, vec_axis(axis)),
                             clipped);
        for (int i = 0; i < count; i++) {
            corners[i] = clipped[i];
            corners[i].at[axis] =
                (side % 2 ? min_double : max_double)(clipped[i].at[axis], origin.at[axis]);
        }
    }
    return count;
}

// Without an arena it stops at the first triangle, and returns only the count.
static TriangleList search_box(Arena *arena, const TriangleSurface *surface, Bounds box) {
    TriangleList list = {0};
    int stack[MAX_HIERARCHY_DEPTH] = {0};
    for (int depth = surface->triangle_count > 0; depth > 0;) {
        int index = stack[--depth];
        const HierarchyNode *node = &surface->nodes[index];
        if (bounds_gap(&node->bounds, &box) > 0)
            continue;
        if (node->count == 0) {
            stack[depth++] = node->first;
            stack[depth++] = index + 1;
        }
        for (int i = node->first; i < node->first + node->count; i++) {
            Vec corners[MAX_CLIPPED_CORNERS];
            if (triangle_clip_to_box(&surface->triangles[i], box, corners) == 0)
                continue;
            if (!arena)
                return (TriangleList){.count = 1};
            ARENA_PUSH(arena, const SurfaceTriangle *, list.items, list.count) =
                &surface->triangles[i];
        }
    }
    return list;
}

TriangleList triangle_surface_find_in_box(Arena *arena, const TriangleSurface *surface,
                                          Bounds box) {
    return search_box(arena, surface, box);
}

bool triangle_surface_meets_box(const TriangleSurface *surface, Bounds box) {
    return search_box(nullptr, surface, box).count > 0;
}

bool triangle_intersect_plane(const SurfaceTriangle *triangle, Vec origin, Vec normal,
                              double tolerance, Vec ends[2]) {
    double heights[3];
    for (int i = 0; i < 3; i++) {
        heights[i] = vec_dot(vec_minus(triangle->corners[i], origin), normal);
        heights[i] = fabs(heights[i]) <= tolerance ? 0 : heights[i];
    }
    int count = 0;
    for (int i = 0; i < 3; i++) {
        double from = heights[i], to = heights[(i + 1) % 3];
        if (from != 0 && from * to >= 0)
            continue;
        if (count == 2)
            return false;
        ends[count++] = vec_step(triangle->corners[i], from == 0 ? 0 : from / (from - to),
                                 vec_minus(triangle->corners[(i + 1) % 3], triangle->corners[i]));
    }
    return count == 2 && vec_distance(ends[0], ends[1]) > tolerance;
}

Vec triangle_interpolate_normal(const SurfaceTriangle *triangle, Vec point) {
    Vec area = triangle_get_area_vector(triangle), sum = {0};
    for (int i = 0; i < 3; i++) {
        const float *normal = triangle->normals[i];
        Vec opposite = vec_cross(vec_minus(triangle->corners[(i + 1) % 3], point),
                                 vec_minus(triangle->corners[(i + 2) % 3], point));
        sum = vec_step(sum, vec_dot(opposite, area), vec(normal[0], normal[1], normal[2]));
    }
    // A flat face keeps the double precision of its own normal.
    return vec_unit(vec_distance(vec_unit(sum), vec_unit(area)) > 1e-6 ? sum : area);
}

void triangle_set_normal(SurfaceTriangle *triangle, int corner, Vec normal) {
    for (int axis = 0; axis < 3; axis++)
        triangle->normals[corner][axis] = (float)normal.at[axis];
}

void triangle_reverse(SurfaceTriangle *triangle) {
    SurfaceTriangle original = *triangle;
    for (int i = 0; i < 3; i++) {
        triangle->corners[i] = original.corners[2 - i];
        for (int axis = 0; axis < 3; axis++)
            triangle->normals[i][axis] = -original.normals[2 - i][axis];
    }
}
