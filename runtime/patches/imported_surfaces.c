#include "runtime/patches/imported_surfaces.h"

static double evaluate_face(const void *face, const double *point) {
    return smooth_face_evaluate(face, vec_from(point, 3));
}

static double evaluate_junction(const void *context, const double *point) {
    const FaceJunction *junction = context;
    int axis = face_junction_find_axis(junction);
    return point[axis] - junction->point.at[axis];
}

// Tangent faces do not separate each other, so leaves end where they meet.
static void add_junctions(Arena *arena, const SmoothFace *face, SurfaceCandidate **candidates,
                          int *count) {
    AxisBox bounds = (*candidates)[*count - 1].bounds;
    for (const FaceJunction *it = face->junctions; it < face->junctions + face->junction_count;
         it++) {
        int axis = face_junction_find_axis(it);
        if (axis >= 0)
            ARENA_PUSH(arena, SurfaceCandidate, *candidates, *count) =
                (SurfaceCandidate){axis,
                                   it->point.at[axis],
                                   .is_required = true,
                                   .degree = 1,
                                   .function = evaluate_junction,
                                   .context = it,
                                   .bounds = bounds};
    }
}

void imported_surface_add_candidates(Arena *arena, const TriangleSurface *surface,
                                     SurfaceCandidate **candidates, int *count) {
    if (!surface->faces)
        return;
    Bounds *bounds = ARENA_ARRAY(arena, Bounds, surface->face_count);
    for (int i = 0; i < surface->face_count; i++)
        bounds[i] = bounds_empty();
    for (int i = 0; i < surface->triangle_count; i++) {
        const SurfaceTriangle *triangle = &surface->triangles[i];
        bounds[triangle->face] =
            bounds_union(bounds[triangle->face], triangle_get_bounds(triangle));
    }
    for (int i = 0; i < surface->face_count; i++) {
        const SmoothFace *face = &surface->faces[i];
        if (bounds[i].low.x > bounds[i].high.x)
            continue;
        Bounds box = bounds_expand(bounds[i], 2 * surface->max_deviation);
        int axis = smooth_face_find_axis(face);
        ARENA_PUSH(arena, SurfaceCandidate, *candidates, *count) = (SurfaceCandidate){
            .axis = axis,
            .position = axis < 0 ? 0 : face->origin.at[axis],
            .degree = 1 + face->is_round,
            .function = evaluate_face,
            .context = face,
            .bounds = {{box.low.x, box.low.y, box.low.z}, {box.high.x, box.high.y, box.high.z}}};
        add_junctions(arena, face, candidates, count);
    }
}
