// Locates the jumps and kinks of a piecewise function of one coordinate numerically. Expanding a
// `floor` into comparisons would cost too much for a waveform of many periods.
#pragma once

#include "ir/problem.h"

enum { MAX_STEP_COUNT = 10000 };

typedef struct {
    double *positions; // ascending
    int count;         // above MAX_STEP_COUNT if the list is incomplete
} StepList;

// `expr` reads one coordinate, whose range is `axis`, and no param or field.
StepList steps_locate(Arena *arena, Graph *graph, const Expr *expr, const Axis *axis);
