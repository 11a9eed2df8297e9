// An evaluator for one implicit Euler step in pseudo-time. It adds rate * (M - M_previous) to the
// residuals of the equations, where M is the kernel of their mass terms. It supports the operations
// of a Gauss-Newton step, on the objective's own batches.
#pragma once

#include "runtime/objective/objective.h"

typedef struct {
    ResidualEvaluator base;
    ResidualEvaluator *inner;
    const BatchList *batches;
    // For each batch, its points with the mass kernel, M_previous as targets, and each component's
    // unit of `rate` as scales. Empty without a mass kernel.
    Batch *masses;
    double rate;
    double *row_buffer, *parameter_buffer, *block_buffer;
} ImplicitEuler;

// The objective's points must be drawn, and then stay fixed. At a rate of 1, each mass term is as
// sensitive to the parameters as its equation. False if memory is exhausted.
[[nodiscard]] bool implicit_euler_initialise(ImplicitEuler *euler, const Objective *objective,
                                             Arena *arena);

// Starts a step at the current parameters. Returns the scaled norm of M - M_previous before that.
double implicit_euler_start_step(ImplicitEuler *euler);
