// Finds the varied axes at whose values a problem can be solved separately, and fixes them.
#pragma once

#include "ir/problem.h"

typedef struct {
    // The terms read every field at the point's own value of these axes, and only there.
    AxisMask separable;
    // They move a jump or kink across the other axes, so the solution is not smooth along them.
    AxisMask moving_surfaces;
} VariedAxes;

VariedAxes varied_axes_classify(const Problem *problem);

// The ascending values inside the range of `axis` at which the terms have a jump, kink or knot,
// or an end of a narrow feature.
NumberArray varied_axes_list_breakpoints(Arena *arena, const Problem *problem, int axis);

// The problem over the other axes, with the separable `axes` at `values`. It has its own graph in
// `arena`, and only what a patch solver reads: no scope, outputs or known answers.
Problem *varied_axes_fix(Arena *arena, const Problem *source, AxisMask axes, const double *values);
