// What the monitors of an integrand show on one box: the surfaces that cut it, or that it is too
// large.
#pragma once

#include "geometry/cut/quadrature.h"
#include "model/integration/monitors.h"

// The monitors are sampled on a Chebyshev-Lobatto grid with this many nodes along each axis.
constexpr int MONITOR_NODES = MAX_CUT_DEGREE + 1;
constexpr int MAX_BOX_SURFACES = 6;

typedef struct {
    AxisBox box;
    int dimension;
    const double *values; // a row of all the monitors for each node; axis 0 varies fastest
} MonitorGrid;

typedef struct {
    ImplicitSurface surfaces[MAX_BOX_SURFACES];
    int surface_count;
    int split_axis;     // along which the box should be divided before it is integrated, or -1
    bool is_unresolved; // without that, a rule may miss part of the integrand
} BoxInspection;

int monitor_grid_count_nodes(int dimension);

// The grid stops just short of the faces, where a chart or an integrand may be singular.
void monitor_grid_get_node(const AxisBox *box, int dimension, int index, double *point);

// `solution` is needed only for monitors of arguments.
BoxInspection box_inspect(Arena *arena, const MonitorList *monitors, const Solution *solution,
                          const MonitorGrid *grid);
