#include "runtime/patches/spline_surfaces.h"

#include "geometry/csg/curves/run_distance.h"

// Pieces share a candidate while their tangents are within about 15 degrees.
static constexpr double MIN_TANGENT_COSINE = 0.966;

// Neighbouring candidates give the same function, so a leaf keeps only one of them.
static double evaluate_run(const void *context, const double *point) {
    const Quadric *face = context;
    return spline_get_run_distance(face->primitive->pieces, face->index, vec_from(point, 2));
}

static double evaluate_circle(const void *context, const double *point) {
    const CubicPiece *piece = ((const Quadric *)context)->cubic;
    Vec offset = vec_minus(vec_from(point, 2), piece->centre);
    return vec_dot(offset, offset) / (piece->radius * piece->radius) - 1;
}

static Vec get_tangent(const CubicPiece *piece, double t) {
    return vec_unit(cubic_differentiate(piece, t));
}

static AxisBox extend_to_box(Bounds bounds) {
    return (AxisBox){{bounds.low.x, bounds.low.y, -INFINITY},
                     {bounds.high.x, bounds.high.y, INFINITY}};
}

static double evaluate_junction(const void *context, const double *point) {
    const CubicPiece *piece = context;
    int axis = vec_main_axis(get_tangent(piece, 0));
    return point[axis] - piece->points[0].at[axis];
}

// A plane across the outline at the start of the piece.
static SurfaceCandidate create_junction(const CubicPiece *piece) {
    int axis = vec_main_axis(get_tangent(piece, 0));
    Vec start = piece->points[0];
    Bounds bounds =
        bounds_expand((Bounds){start, start}, 1e-3 * vec_distance(start, piece->points[3]));
    return (SurfaceCandidate){.axis = axis,
                              .position = start.at[axis],
                              .is_required = true,
                              .degree = 1,
                              .function = evaluate_junction,
                              .context = piece,
                              .bounds = extend_to_box(bounds)};
}

// Where faces are nearly tangent, their own surfaces do not separate them.
static bool needs_junction(const CubicPiece *pieces, int index) {
    const CubicPiece *piece = &pieces[index], *previous = &pieces[piece->previous];
    return (piece->label != previous->label || piece->starts_run) &&
           vec_dot(get_tangent(previous, 1), get_tangent(piece, 0)) > MIN_TANGENT_COSINE;
}

void spline_add_candidates(Arena *arena, const Solid *faces, SurfaceCandidate **candidates,
                           int *count) {
    const Quadric *end = faces->surfaces + faces->surface_count;
    for (const Quadric *face = faces->surfaces; face < end; face++)
        if (face->primitive->pieces && needs_junction(face->primitive->pieces, face->index))
            ARENA_PUSH(arena, SurfaceCandidate, *candidates, *count) =
                create_junction(&face->primitive->pieces[face->index]);
    for (const Quadric *first = faces->surfaces, *last; first < end; first = last + 1) {
        Bounds bounds = first->bounds;
        for (last = first; first->cubic && last + 1 < end && last->cubic->next == last->index + 1 &&
                           last[1].cubic && !last[1].cubic->starts_run &&
                           (first->cubic->radius > 0 ||
                            vec_dot(get_tangent(first->cubic, 0), get_tangent(last[1].cubic, 1)) >
                                MIN_TANGENT_COSINE);)
            bounds = bounds_union(bounds, (++last)->bounds);
        if (first->cubic)
            ARENA_PUSH(arena, SurfaceCandidate, *candidates, *count) = (SurfaceCandidate){
                .axis = -1,
                .degree = first->cubic->radius > 0 ? 2 : -1,
                .function = first->cubic->radius > 0 ? evaluate_circle : evaluate_run,
                .context = first + (last - first) / 2,
                .bounds = extend_to_box(bounds),
                .tolerance = SPLINE_FIT_TOLERANCE};
    }
}

uint64_t spline_find_label(const Solid *faces, const double *point, double max_distance) {
    uint64_t label = 0;
    Vec position = vec_from(point, 2);
    for (const Quadric *face = faces->surfaces; face < faces->surfaces + faces->surface_count;
         face++) {
        if (!face->primitive->pieces || bounds_distance(&face->bounds, position) > max_distance)
            continue;
        const CubicPiece *piece = &face->primitive->pieces[face->index];
        double distance = cubic_get_distance(piece, position);
        label = distance < max_distance ? piece->label : label;
        max_distance = min_double(max_distance, distance);
    }
    return label;
}
