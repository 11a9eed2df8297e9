#include "geometry/csg/curves/intersection.h"

#include "geometry/csg/arrangement.h"

#include <stdlib.h>

enum { SAMPLE_INTERVALS = 8 };

static double get_level(const CubicPiece *piece, const Quadric *surface, double t) {
    return surface_distance(surface, cubic_evaluate(piece, t));
}

// The parameters of `piece` at which it meets the surface, by sampling and bisection.
static int find_roots(const CubicPiece *piece, const Quadric *surface, double tolerance,
                      double *roots) {
    int sides[SAMPLE_INTERVALS + 1], zero_count = 0, count = 0;
    for (int i = 0; i <= SAMPLE_INTERVALS; i++) {
        double level = get_level(piece, surface, (double)i / SAMPLE_INTERVALS);
        sides[i] = (level > tolerance) - (level < -tolerance);
        zero_count += sides[i] == 0;
    }
    for (int i = 0; i <= SAMPLE_INTERVALS && count < MAX_CROSSINGS; i++) {
        double low = (double)i / SAMPLE_INTERVALS, high = low + 1.0 / SAMPLE_INTERVALS;
        if (sides[i] == 0 && zero_count <= SAMPLE_INTERVALS) {
            roots[count++] = low;
        } else if (i < SAMPLE_INTERVALS && sides[i] * sides[i + 1] < 0) {
            for (int iteration = 0; iteration < 48; iteration++) {
                double middle = (low + high) / 2;
                *(get_level(piece, surface, middle) * sides[i] > 0 ? &low : &high) = middle;
            }
            roots[count++] = low;
        }
    }
    return count;
}

// The surface along z over a conic of the plane.
static Quadric extrude_conic(const Conic *curve) {
    Vec a = curve->a, b = curve->b;
    if (!curve->round)
        return (Quadric){.origin = curve->origin, .normal = vec(a.y, -a.x, 0)};
    double area = vec_cross(a, b).z;
    return (Quadric){.round = true,
                     .origin = curve->origin,
                     .rows = {vec(b.y / area, -b.x / area, 0), vec(-a.y / area, a.x / area, 0)},
                     .radius = min_double(vec_length(a), vec_length(b))};
}

int cubic_intersect(const Conic *curve, const Quadric *surface, double tolerance,
                    double t[MAX_CROSSINGS]) {
    if (curve->cubic)
        return find_roots(curve->cubic, surface, tolerance, t);
    Quadric other = extrude_conic(curve);
    int count = find_roots(surface->cubic, &other, tolerance, t);
    for (int i = 0; i < count; i++) {
        Vec offset = vec_minus(cubic_evaluate(surface->cubic, t[i]), curve->origin);
        Vec scaled = surface_scaled(&other, offset);
        t[i] = curve->round ? M_PI + atan2(-scaled.y, -scaled.x) : vec_dot(offset, curve->a);
    }
    qsort(t, (size_t)count, sizeof *t, compare_doubles);
    return count;
}
