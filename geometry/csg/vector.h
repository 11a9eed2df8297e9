// Vectors of three numbers. A 2D shape lies in the plane z = 0.
#pragma once

#include <math.h>

typedef union {
    struct {
        double x, y, z;
    };
    double at[3];
} Vec;

static inline Vec vec(double x, double y, double z) {
    return (Vec){.at = {x, y, z}};
}

static inline Vec vec_from(const double *values, int dimension) {
    return vec(values[0], values[1], dimension == 3 ? values[2] : 0);
}

static inline Vec vec_axis(int axis) {
    return vec(axis == 0, axis == 1, axis == 2);
}

// `start` plus `amount` times `direction`.
static inline Vec vec_step(Vec start, double amount, Vec direction) {
    return vec(start.x + amount * direction.x, start.y + amount * direction.y,
               start.z + amount * direction.z);
}

static inline Vec vec_minus(Vec a, Vec b) {
    return vec_step(a, -1, b);
}

static inline Vec vec_scale(double factor, Vec a) {
    return vec(factor * a.x, factor * a.y, factor * a.z);
}

static inline double vec_dot(Vec a, Vec b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline Vec vec_cross(Vec a, Vec b) {
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

static inline double vec_length(Vec a) {
    return sqrt(vec_dot(a, a));
}

static inline double vec_distance(Vec a, Vec b) {
    return vec_length(vec_minus(a, b));
}

static inline Vec vec_unit(Vec a) {
    double length = vec_length(a);
    return vec(a.x / length, a.y / length, a.z / length);
}

// Unlike fmin and fmax, these compile to one instruction.
static inline double min_double(double a, double b) {
    return a < b ? a : b;
}

static inline double max_double(double a, double b) {
    return a > b ? a : b;
}

static inline double clamp(double value, double low, double high) {
    return min_double(max_double(value, low), high);
}

// The axis along which `a` is longest.
static inline int vec_main_axis(Vec a) {
    int axis = fabs(a.y) > fabs(a.x);
    return fabs(a.z) > fabs(a.at[axis]) ? 2 : axis;
}

// A unit vector at right angles to the unit vector `a`; along an axis if `a` is.
static inline Vec vec_perpendicular(Vec a) {
    Vec other = vec_axis(vec_main_axis(a) == 0 ? 1 : 0);
    return vec_unit(vec_step(other, -vec_dot(other, a), a));
}

typedef struct {
    Vec low, high;
} Bounds;

static inline Bounds bounds_empty(void) {
    return (Bounds){vec(INFINITY, INFINITY, INFINITY), vec(-INFINITY, -INFINITY, -INFINITY)};
}

static inline Bounds bounds_around(Vec centre, Vec reach) {
    return (Bounds){vec_step(centre, -1, reach), vec_step(centre, 1, reach)};
}

static inline Bounds bounds_union(Bounds a, Bounds b) {
    for (int i = 0; i < 3; i++) {
        a.low.at[i] = min_double(a.low.at[i], b.low.at[i]);
        a.high.at[i] = max_double(a.high.at[i], b.high.at[i]);
    }
    return a;
}

static inline Bounds bounds_add_point(Bounds a, Vec point) {
    return bounds_union(a, (Bounds){point, point});
}

static inline Bounds bounds_intersection(Bounds a, Bounds b) {
    for (int i = 0; i < 3; i++) {
        a.low.at[i] = max_double(a.low.at[i], b.low.at[i]);
        a.high.at[i] = min_double(a.high.at[i], b.high.at[i]);
    }
    return a;
}

// The widest gap between the two along any axis; negative if they overlap.
static inline double bounds_gap(const Bounds *a, const Bounds *b) {
    double gap = -INFINITY;
    for (int i = 0; i < 3; i++)
        gap =
            max_double(gap, max_double(a->low.at[i] - b->high.at[i], b->low.at[i] - a->high.at[i]));
    return gap;
}

static inline double bounds_distance(const Bounds *a, Vec point) {
    return bounds_gap(a, &(Bounds){point, point});
}

// The square of the Euclidean distance; 0 inside.
static inline double bounds_distance_squared(const Bounds *a, Vec point) {
    double square = 0;
    for (int i = 0; i < 3; i++) {
        double gap = point.at[i] - clamp(point.at[i], a->low.at[i], a->high.at[i]);
        square += gap * gap;
    }
    return square;
}

static inline Bounds bounds_expand(Bounds a, double margin) {
    return (Bounds){vec_step(a.low, -margin, vec(1, 1, 1)), vec_step(a.high, margin, vec(1, 1, 1))};
}

// The longest side.
static inline double bounds_get_size(const Bounds *a) {
    Vec sides = vec_minus(a->high, a->low);
    return max_double(sides.x, max_double(sides.y, sides.z));
}
