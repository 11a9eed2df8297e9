// Subexpressions that locate an integrand's kinks, jumps and narrow peaks. They are smooth where
// the integrand is not, so a coarse grid of their values shows what the nodes of a rule would miss.
#pragma once

#include "model/model.h"

typedef enum {
    MONITOR_THRESHOLD, // the integrand is not smooth where it equals one of `thresholds`
    MONITOR_INTEGER,   // the same for every integer
    MONITOR_SCALE,     // within [low, high], a box may span at most `max_range` of it
    MONITOR_ARGUMENT,  // of a patch solution; consecutive monitors have each of its axes
} MonitorKind;

typedef struct {
    MonitorKind kind;
    NumberArray thresholds; // ascending
    double low, high, max_range;
    bool must_resolve; // a box is divided until it does; otherwise it only guides the rule
} Monitor;

typedef struct {
    Monitor *items;
    ExprList exprs; // one for each item
} MonitorList;

// `dimension` is that of the region of integration. `solution` may be nullptr.
MonitorList monitors_collect(Arena *arena, const Problem *problem, const Solution *solution,
                             const Expr *integrand, int dimension);

// The sum of the absolute values of the summands of `expr`: the scale of its rounding error.
const Expr *expr_sum_magnitudes(Graph *graph, const Expr *expr);
