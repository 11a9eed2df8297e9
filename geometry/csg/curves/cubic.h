// The pieces of a SHAPE_SPLINE. It is valid C11, and inline, because shared objects embed it.
#pragma once

#include "geometry/csg/vector.h"

#include <stdbool.h>
#include <stdint.h>

enum { CUBIC_BLOCK_SIZE = 32 };

// A cubic Bezier curve on [0, 1] in the plane z = 0, monotone in x and in y.
typedef struct CubicPiece {
    Vec points[4];
    Vec centre; // of the circle that it matches to 1e-10 of the radius, if that is not 0
    double radius;
    uint64_t label;     // see Shape.labels
    int previous, next; // the indices of its neighbours in a closed loop
    bool is_straight;
    bool starts_run; // the curvature or the tangent may jump at its start
    Bounds
        block; // at a multiple of CUBIC_BLOCK_SIZE, of that many pieces, so that queries skip them
} CubicPiece;

static inline Vec cubic_evaluate(const CubicPiece *piece, double t) {
    const Vec *points = piece->points;
    double s = 1 - t;
    Vec point = vec_step(points[0], 3 * s * s * t, vec_minus(points[1], points[0]));
    point = vec_step(point, 3 * s * t * t, vec_minus(points[2], points[0]));
    return t == 1 ? points[3] : vec_step(point, t * t * t, vec_minus(points[3], points[0]));
}

static inline Vec cubic_differentiate(const CubicPiece *piece, double t) {
    const Vec *points = piece->points;
    Vec tangent = vec_scale(3 * (1 - t) * (1 - t), vec_minus(points[1], points[0]));
    tangent = vec_step(tangent, 6 * (1 - t) * t, vec_minus(points[2], points[1]));
    return vec_step(tangent, 3 * t * t, vec_minus(points[3], points[2]));
}

static inline Vec cubic_differentiate_twice(const CubicPiece *piece, double t) {
    const Vec *points = piece->points;
    Vec middle = vec_minus(points[2], points[1]);
    return vec_step(vec_scale(6 * (1 - t), vec_minus(middle, vec_minus(points[1], points[0]))),
                    6 * t, vec_minus(vec_minus(points[3], points[2]), middle));
}

static inline Bounds cubic_get_bounds(const CubicPiece *piece) {
    return bounds_add_point((Bounds){piece->points[0], piece->points[0]}, piece->points[3]);
}

// The parameter at which a coordinate has `value`, or the nearer end. Safeguarded Newton's method.
static inline double cubic_solve(const CubicPiece *piece, int axis, double value) {
    double start = piece->points[0].at[axis], extent = piece->points[3].at[axis] - start;
    double t = (value - start) / extent, low = 0, high = 1;
    if (!(t > 0 && t < 1))
        return t >= 1;
    for (int iteration = 0; iteration < 60; iteration++) {
        double error = cubic_evaluate(piece, t).at[axis] - value;
        double step = error / cubic_differentiate(piece, t).at[axis];
        if (fabs(step) < 1e-9)
            return t - step;
        *(error * extent > 0 ? &high : &low) = t;
        t = t - step > low && t - step < high ? t - step : (low + high) / 2;
    }
    return t;
}

// The parameter of the point that is nearest to `point`, by Newton's method.
static inline double cubic_project(const CubicPiece *piece, Vec point) {
    Vec chord = vec_minus(piece->points[3], piece->points[0]);
    double t =
        clamp(vec_dot(vec_minus(point, piece->points[0]), chord) / vec_dot(chord, chord), 0, 1);
    for (int iteration = 0; iteration < 30 && !piece->is_straight; iteration++) {
        Vec offset = vec_minus(cubic_evaluate(piece, t), point);
        Vec tangent = cubic_differentiate(piece, t);
        double speed = vec_dot(tangent, tangent), previous = t;
        double slope = speed + vec_dot(offset, cubic_differentiate_twice(piece, t));
        t = clamp(t - vec_dot(offset, tangent) / max_double(slope, speed / 4), 0, 1);
        if (fabs(t - previous) < 1e-9)
            break;
    }
    return t;
}

// `point` must have z = 0.
static inline double cubic_get_distance(const CubicPiece *piece, Vec point) {
    return vec_distance(cubic_evaluate(piece, cubic_project(piece, point)), point);
}

// For closed loops, by the even-odd rule.
static inline bool cubics_contain(const CubicPiece *pieces, int count, Vec point) {
    bool is_inside = false;
    for (const CubicPiece *piece = pieces; piece < pieces + count; piece++) {
        if ((piece - pieces) % CUBIC_BLOCK_SIZE == 0 &&
            pieces + count - piece >= CUBIC_BLOCK_SIZE &&
            (point.y < piece->block.low.y || point.y > piece->block.high.y)) {
            piece += CUBIC_BLOCK_SIZE - 1;
            continue;
        }
        const Vec *start = &piece->points[0], *end = &piece->points[3];
        if ((start->y > point.y) != (end->y > point.y) && point.x <= max_double(start->x, end->x))
            is_inside ^= point.x < min_double(start->x, end->x) ||
                         point.x < cubic_evaluate(piece, cubic_solve(piece, 1, point.y)).x;
    }
    return is_inside;
}

// Negative inside.
static inline double cubics_get_distance(const CubicPiece *pieces, int count, Vec point) {
    double min_square = INFINITY;
    point.z = 0;
    for (int i = 0; i < count; i += count / 64 + 1) {
        Vec offset = vec_minus(pieces[i].points[0], point);
        min_square = min_double(min_square, vec_dot(offset, offset));
    }
    for (const CubicPiece *piece = pieces; piece < pieces + count; piece++) {
        if ((piece - pieces) % CUBIC_BLOCK_SIZE == 0 &&
            pieces + count - piece >= CUBIC_BLOCK_SIZE &&
            bounds_distance_squared(&piece->block, point) > min_square) {
            piece += CUBIC_BLOCK_SIZE - 1;
            continue;
        }
        Bounds bounds = cubic_get_bounds(piece);
        if (bounds_distance_squared(&bounds, point) < min_square) {
            double distance = cubic_get_distance(piece, point);
            min_square = min_double(min_square, distance * distance);
        }
    }
    return cubics_contain(pieces, count, point) ? -sqrt(min_square) : sqrt(min_square);
}
