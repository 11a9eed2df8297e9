// Globally adaptive cubature in up to three dimensions. Boxes of the charts' unit cubes are
// bisected until the monitors are resolved, and then where two Gauss rules differ most. The rules
// follow the surfaces on which the integrand is not smooth.
#pragma once

#include "geometry/set_charts.h"
#include "model/evaluation/batch_evaluator.h"
#include "model/integration/box_inspection.h"

// Read-only, so threads may share it. The evaluators read an outer row followed by a node.
typedef struct {
    const Domain *domain; // nullptr for the interval [0, 1], whose node is one number
    SetCharts charts;
    size_t outer_width, node_width;
    const BatchEvaluator *integrand, *monitor_values;
    MonitorList monitors;
    const Solution *solution; // or nullptr
    const GaussTable *gauss;
    double tolerance;      // relative to the integral of the absolute value
    bool skips_non_finite; // such values of the integrand count as 0
    size_t min_boxes;      // for each outer row; approximate
    size_t max_nodes;      // for each outer row; approximate
} Cubature;

typedef struct {
    double value;
    double magnitude; // the integral of the absolute value
    double error;     // absolute; infinite if a monitor is unresolved
} IntegralEstimate;

typedef struct {
    AxisBox box;
    int chart, row;
    IntegralEstimate estimate;
    int split_axis; // or -1 if it is too small to divide
    bool is_unresolved;
    double peak[MAX_PATCH_AXES], peak_value; // the node with the largest value
} Subregion;

typedef struct {
    Subregion *items;
    size_t count;
} SubregionList;

// Writes an estimate for each of `row_count` outer rows, and returns the final partition.
// `is_nested` is as for batch_evaluator_run.
SubregionList cubature_integrate(Arena *arena, const Cubature *cubature, bool is_nested,
                                 size_t row_count, const double *outer_rows,
                                 IntegralEstimate *estimates);

// Writes the evaluators' row for a point of a chart's cube. Returns the Jacobian determinant.
double cubature_write_row(const Cubature *cubature, const double *outer_row, int chart,
                          const double *cube, double *row);
