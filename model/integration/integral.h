// The integrals, maxima and minima in an evaluated expression.
#pragma once

#include "model/evaluation/batch_evaluator.h"

// `inputs` is the symbol in each column of the rows at which it will be evaluated. If it reads none
// of them, it is computed here.
Integral *integral_create(EvaluationContext *context, const Expr *expr, ExprList inputs);

bool integral_is_constant(const Integral *integral);

// Writes one value for each row. `is_nested` is as for batch_evaluator_run.
void integral_evaluate(Integral *integral, bool is_nested, size_t count, const double *rows,
                       double *values);

// Warns if the estimated error of any evaluation so far was large.
void integral_report_accuracy(const Integral *integral, Diagnostics *diagnostics);

// The largest estimated error so far, relative to the integral of the absolute value.
double integral_get_relative_error(const Integral *integral);

// Where a constant maximum or minimum is attained, on the axes of space. Otherwise nullptr.
const double *integral_get_location(const Integral *integral);
