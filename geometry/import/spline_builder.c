#include "geometry/import/spline_builder.h"

#include "geometry/csg/arrangement.h"

#include <stdlib.h>

static constexpr double DEGREE = M_PI / 180;
static constexpr double MAX_ARC_ANGLE = 7.5 * DEGREE;
static constexpr double MAX_COLLINEAR_TURN = 1e-8;

// A vertex with the edge that starts there.
typedef struct {
    OutlineVertex vertex;
    Vec direction;
    double length, turn; // the absolute angle from the previous edge
    bool is_straight;
    Vec centre;
    double radius; // of the circle that its whole run lies on, or 0
    Vec slopes[2]; // by the chord length, at the edge's two ends
} Knot;

typedef struct {
    Knot *knots;
    int count;
} Loop;

static Knot *get_knot(Loop loop, int index) {
    return &loop.knots[(index + loop.count) % loop.count];
}

// The turn beside a vertex. It looks past a neighbour that may be a corner too, as at a chamfer.
static double get_nearby_turn(Loop loop, int index, int step) {
    const Knot *neighbour = get_knot(loop, index + step);
    return neighbour->turn > get_knot(loop, index)->turn / 2
               ? get_knot(loop, index + 2 * step)->turn
               : neighbour->turn;
}

static void find_corners(Loop loop, double max_smooth_turn) {
    for (int i = 0; i < loop.count; i++) {
        double turn = loop.knots[i].turn;
        double nearby = max_double(get_nearby_turn(loop, i, -1), get_nearby_turn(loop, i, 1));
        loop.knots[i].vertex.is_corner |= turn > max_smooth_turn ||
                                          (turn > 15 * DEGREE && turn > 4 * nearby) ||
                                          (turn > 0.1 * DEGREE && turn > 30 * nearby);
    }
}

static bool is_collinear(Loop loop, int index) {
    return get_knot(loop, index)->turn < MAX_COLLINEAR_TURN;
}

// One collinear vertex alone may be a point of inflection.
static bool is_on_straight_side(Loop loop, int index) {
    return is_collinear(loop, index) &&
           (is_collinear(loop, index - 1) || is_collinear(loop, index + 1) ||
            get_knot(loop, index - 1)->vertex.is_corner ||
            get_knot(loop, index + 1)->vertex.is_corner);
}

static void find_straight_edges(Loop loop) {
    for (int i = 0; i < loop.count; i++) {
        Knot *knot = &loop.knots[i], *next = get_knot(loop, i + 1);
        knot->is_straight =
            is_on_straight_side(loop, i) || is_on_straight_side(loop, i + 1) ||
            (knot->vertex.is_corner && next->vertex.is_corner) ||
            knot->length > 8 * max_double(get_knot(loop, i - 1)->length, next->length);
    }
    // A curve that is tangent to a straight edge turns there by half as much as at its next vertex.
    for (int i = 0; i < loop.count; i++) {
        Knot *knot = &loop.knots[i];
        bool follows_straight = get_knot(loop, i - 1)->is_straight;
        if (knot->is_straight && follows_straight)
            knot->vertex.is_corner |= !is_collinear(loop, i);
        else if (knot->is_straight || follows_straight)
            knot->vertex.is_corner |=
                knot->turn > 0.8 * get_knot(loop, follows_straight ? i + 1 : i - 1)->turn + DEGREE;
    }
}

static bool starts_run(Loop loop, int index) {
    const Knot *knot = get_knot(loop, index);
    return knot->vertex.is_corner || knot->is_straight != get_knot(loop, index - 1)->is_straight;
}

// Marks the `count` edges from `first` if their vertices lie on one circle.
static void fit_circle(Loop loop, int first, int count) {
    Vec origin = get_knot(loop, first)->vertex.point;
    Vec a = vec_minus(get_knot(loop, first + count / 3)->vertex.point, origin);
    Vec b = vec_minus(get_knot(loop, first + 2 * count / 3)->vertex.point, origin);
    Vec sum = vec_step(vec_scale(vec_dot(a, a), b), -vec_dot(b, b), a);
    Vec centre = vec_step(origin, 0.5 / vec_cross(a, b).z, vec(sum.y, -sum.x, 0));
    double radius = vec_distance(centre, origin);
    for (int i = first; i <= first + count; i++)
        if (!(fabs(vec_distance(get_knot(loop, i)->vertex.point, centre) - radius) <
              1e-10 * vec_length(a)))
            return;
    for (int i = first; i < first + count; i++) {
        get_knot(loop, i)->centre = centre;
        get_knot(loop, i)->radius = radius;
    }
}

static void find_circles(Loop loop) {
    int first = 0;
    while (first < loop.count && !starts_run(loop, first))
        first++;
    for (int end = first + loop.count, count; first < end; first += count) {
        for (count = 1; first + count < end && !starts_run(loop, first + count);)
            count++;
        if (count >= 3 && !get_knot(loop, first)->is_straight)
            fit_circle(loop, first, count);
    }
}

// The second derivative is continuous at a smooth vertex, and constant next to a corner.
static void update_slopes(Knot *previous, Knot *knot) {
    if (knot->vertex.is_corner) {
        previous->slopes[1] = vec_minus(vec_scale(2, previous->direction), previous->slopes[0]);
        knot->slopes[0] = vec_minus(vec_scale(2, knot->direction), knot->slopes[1]);
    } else if (knot->is_straight || previous->is_straight) {
        previous->slopes[1] = knot->slopes[0] = (knot->is_straight ? knot : previous)->direction;
    } else {
        double weight = knot->length / (knot->length + previous->length) / 2;
        Vec before = vec_minus(vec_scale(3, previous->direction), previous->slopes[0]);
        Vec after = vec_minus(vec_scale(3, knot->direction), knot->slopes[1]);
        previous->slopes[1] = knot->slopes[0] =
            vec_step(vec_scale(weight, before), 0.5 - weight, after);
    }
}

// The part of the piece after `t`, by de Casteljau's algorithm. The piece keeps the rest.
static CubicPiece split_piece(CubicPiece *piece, double t) {
    CubicPiece rest = *piece;
    rest.starts_run = false;
    for (int level = 1; level < 4; level++) {
        for (int i = 0; i + level < 4; i++)
            rest.points[i] =
                vec_step(rest.points[i], t, vec_minus(rest.points[i + 1], rest.points[i]));
        piece->points[level] = rest.points[0];
    }
    return rest;
}

void spline_add_piece(Arena *arena, CubicPieces *pieces, CubicPiece piece) {
    double extrema[4], start = 0;
    size_t count = 0;
    for (int axis = 0; axis < 2 && !piece.is_straight; axis++) {
        double c = cubic_differentiate(&piece, 0).at[axis];
        double b = cubic_differentiate_twice(&piece, 0).at[axis];
        double a = (cubic_differentiate_twice(&piece, 1).at[axis] - b) / 2;
        double q = -(b + copysign(sqrt(b * b - 4 * a * c), b)) / 2, roots[] = {q / a, c / q};
        for (int i = 0; i < 2; i++)
            if (roots[i] > 1e-5 && roots[i] < 1 - 1e-5)
                extrema[count++] = roots[i];
    }
    qsort(extrema, count, sizeof *extrema, compare_doubles);
    for (size_t i = 0; i < count; i++) {
        if (extrema[i] - start < 1e-5)
            continue;
        CubicPiece rest = split_piece(&piece, (extrema[i] - start) / (1 - start));
        ARENA_PUSH(arena, CubicPiece, pieces->items, pieces->count) = piece;
        piece = rest;
        start = extrema[i];
    }
    ARENA_PUSH(arena, CubicPiece, pieces->items, pieces->count) = piece;
}

void spline_close_loop(CubicPieces *pieces, int first) {
    for (int i = first; i < pieces->count; i++) {
        pieces->items[i].previous = (i == first ? pieces->count : i) - 1;
        pieces->items[i].next = i + 1 == pieces->count ? first : i + 1;
        Bounds *block = &pieces->items[i - i % CUBIC_BLOCK_SIZE].block;
        *block = bounds_union(i % CUBIC_BLOCK_SIZE ? *block : bounds_empty(),
                              cubic_get_bounds(&pieces->items[i]));
    }
}

// Edges on one line or circle are joined, whatever the number of vertices between them.
static bool continues_edge(Loop loop, int index) {
    const Knot *knot = get_knot(loop, index);
    return (knot->is_straight || knot->radius > 0) && !starts_run(loop, index) &&
           knot->vertex.label == get_knot(loop, index - 1)->vertex.label &&
           (knot->is_straight || index % loop.count != 0);
}

// Divides the arc between the piece's ends, which spans `angle`, into the usual Bezier arcs.
static void add_arc(Arena *arena, CubicPieces *pieces, CubicPiece piece, double angle) {
    int count = (int)ceil(fabs(angle) / MAX_ARC_ANGLE - 1e-6);
    Vec offset = vec_minus(piece.points[0], piece.centre), end = piece.points[3];
    double start = atan2(offset.y, offset.x), handle = 4.0 / 3 * tan(angle / count / 4);
    piece.points[3] = piece.points[0];
    for (int i = 1; i <= count; i++) {
        double phase = start + angle * i / count;
        piece.points[0] = piece.points[3];
        piece.points[1] = vec_step(piece.points[0], handle, vec(-offset.y, offset.x, 0));
        offset = vec_scale(piece.radius, vec(cos(phase), sin(phase), 0));
        piece.points[3] = i < count ? vec_step(piece.centre, 1, offset) : end;
        piece.points[2] = vec_step(piece.points[3], -handle, vec(-offset.y, offset.x, 0));
        spline_add_piece(arena, pieces, piece);
        piece.starts_run = false;
    }
}

static void add_pieces(Arena *arena, CubicPieces *pieces, Loop loop, int index) {
    const Knot *knot = &loop.knots[index];
    int last = index;
    double angle = 0;
    do {
        Vec from = vec_minus(get_knot(loop, last)->vertex.point, knot->centre);
        Vec to = vec_minus(get_knot(loop, ++last)->vertex.point, knot->centre);
        angle += atan2(vec_cross(from, to).z, vec_dot(from, to));
    } while (continues_edge(loop, last) && last < index + loop.count);
    Vec start = knot->vertex.point, end = get_knot(loop, last)->vertex.point;
    CubicPiece piece = {.points = {start, vec_step(start, knot->length / 3, knot->slopes[0]),
                                   vec_step(end, -knot->length / 3, knot->slopes[1]), end},
                        .centre = knot->centre,
                        .radius = knot->radius,
                        .label = knot->vertex.label,
                        .is_straight = knot->is_straight,
                        .starts_run = starts_run(loop, index)};
    for (int i = 1; i < 3 && piece.is_straight; i++)
        piece.points[i] = vec_step(start, i / 3.0, vec_minus(end, start));
    if (piece.radius > 0)
        add_arc(arena, pieces, piece, angle);
    else
        spline_add_piece(arena, pieces, piece);
}

void spline_add_loop(Arena *arena, CubicPieces *pieces, const OutlineVertex *vertices, int count,
                     double max_smooth_turn) {
    Arena scratch = {0};
    Loop loop = {ARENA_ARRAY(&scratch, Knot, count), count};
    for (int i = 0; i < count; i++) {
        Vec chord = vec_minus(vertices[(i + 1) % count].point, vertices[i].point);
        Vec before = vec_minus(vertices[i].point, vertices[(i + count - 1) % count].point);
        Vec direction = vec_unit(chord);
        loop.knots[i] = (Knot){vertices[i], direction, vec_length(chord),
                               fabs(atan2(vec_cross(before, chord).z, vec_dot(before, chord))),
                               .slopes = {direction, direction}};
    }
    find_corners(loop, max_smooth_turn);
    find_straight_edges(loop);
    find_circles(loop);
    // Gauss-Seidel iteration: the system is diagonally dominant, so each sweep halves the error.
    for (int sweep = 0; sweep < 60; sweep++)
        for (int i = 0; i < count; i++)
            update_slopes(get_knot(loop, i - 1), &loop.knots[i]);
    int first = pieces->count;
    for (int i = 0; i < count; i++)
        if (!continues_edge(loop, i))
            add_pieces(arena, pieces, loop, i);
    spline_close_loop(pieces, first);
    arena_free(&scratch);
}
