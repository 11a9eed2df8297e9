// Inverse transform sampling: maps uniform points of the unit cube to uniform points of a chart.
#pragma once

#include "geometry/csg/chart.h"

// A function of [0, 1] that is linear between evenly spaced knots, and its running integral.
typedef struct {
    double *values, *sums;
} Profile;

// The chart's Jacobian determinant, tabulated to a relative error of about 1e-3.
typedef struct {
    int steps;       // between the knots; 0 if the density is constant
    Profile along;   // the first coordinate
    Profile *across; // for a column, along the second coordinate at each knot of the first
} Density;

// The table is coarser for a larger `chart_count`.
Density density_create(Arena *arena, const Chart *chart, int chart_count);

void density_invert_cdf(const Density *density, double *cube);
