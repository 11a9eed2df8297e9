// Derivatives at the knots of a shape-preserving tensor-product cubic Hermite spline.
#pragma once

#include "sema/grid.h"

typedef struct {
    GridAxis grid;
    double period; // 0 unless the spline is periodic
    size_t count;  // of the knots in use: a periodic axis omits a repeated last knot
} SplineAxis;

// The length of the interval after knot i.
static inline double spline_get_spacing(const SplineAxis *axis, size_t i) {
    const double *knots = axis->grid.knots;
    return (i + 1 < axis->count ? knots[i + 1] : knots[0] + axis->period) - knots[i];
}

// Returns 2^axis_count arrays of grid->size numbers. Array s holds the mixed first derivative along
// the axes in the bit set s, so array 0 is the values. Without `limit`, the result is the C2 spline
// with not-a-knot or periodic ends. With it, derivatives are limited where that would overshoot.
double **spline_fit_grid(Arena *arena, const Grid *grid, const SplineAxis *axes, bool limit);
