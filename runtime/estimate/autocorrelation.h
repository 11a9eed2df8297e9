// The correlation of a data term's residuals between nearest neighbours. Noise has none, and a
// model error has.
#pragma once

#include "runtime/objective/objective.h"

// Both are in [0, 1].
typedef struct {
    double sample;
    double significant; // the sample value less three standard errors
} Autocorrelation;

// Of `count` values at rows of `width` numbers that start with the coordinates.
Autocorrelation autocorrelation_at_points(const Domain *domain, const double *points, size_t width,
                                          const double *values, size_t count);

Autocorrelation autocorrelation_compute(const Objective *objective, const Batch *batch,
                                        const double *residuals, int component);
