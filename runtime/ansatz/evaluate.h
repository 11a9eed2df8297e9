// Evaluates a network solution at given points.
#pragma once

#include "runtime/evaluator/residual_evaluator.h"

// Runs the source's `values` kernel in float64. `points` has rows of domain_point_width(), and
// `values` receives a row of outputs for each. A point reads only the window that contains it.
// False after reporting an error.
bool solution_evaluate(const ProblemInfo *info, const Solution *solution, KernelSource *source,
                       int threads, size_t count, const double *points, double *values,
                       Diagnostics *diagnostics);

// The same on an evaluator of the solution's architecture, for rows of `width`.
void evaluator_evaluate_solution(ResidualEvaluator *evaluator, const Solution *solution,
                                 const double *points, size_t width, size_t count, double *values);
