// Interval arithmetic on the expression graph: bounds of expressions over an axis-aligned box.
#pragma once

#include "ir/expr.h"

typedef struct {
    double low, high;
} Interval;

// The natural interval extension of fixed roots. Not thread-safe.
typedef struct IntervalEvaluator IntervalEvaluator;

IntervalEvaluator *interval_evaluator_create(Arena *arena, const Expr *const *roots,
                                             int root_count);

// The number of nodes that one run evaluates.
int interval_evaluator_get_size(const IntervalEvaluator *evaluator);

// Writes an enclosure of each root's finite values for coordinates in `box` (one Interval per
// axis), up to rounding. A condition gives [0, 0], [1, 1] or [0, 1]. Fields, unknowns, columns and
// integrals are unbounded, and so are params if `params` is nullptr.
void interval_evaluator_run(IntervalEvaluator *evaluator, const double *params, const Interval *box,
                            Interval *ranges);
