// The part of space that a set covers, as smooth maps of the unit cube, for adaptive quadrature.
#pragma once

#include "geometry/parts.h"

typedef struct {
    const Part *part;
    Chart chart; // one layer of a column
} SetChart;

typedef struct {
    SetChart *items;
    int count;
    int dimension; // of the cube: the largest of any part, without time and varied axes
} SetCharts;

SetCharts set_list_charts(Arena *arena, const Domain *domain, const Set *set);

// Writes the row of domain_point_width() for a point of the cube. Returns `weight` times the
// Jacobian determinant, which is 0 where the chart is undefined.
double set_chart_map_point(const Domain *domain, const SetChart *chart, const double *cube,
                           double weight, double *row);
