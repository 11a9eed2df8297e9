// First-order bounds on the error of an expression, from the run's estimate for its fields.
#pragma once

#include "model/model.h"

// An expression for the absolute error of `expr`: the sum of |d expr / d v| times the error of v,
// over each field value, unknown and integral v in it. The given errors are relative. It leaves out
// the noise in the unknowns if the run has its modes.
const Expr *output_build_error_bound(Model *model, const Expr *expr, double field_error,
                                     double quadrature_error, Diagnostics *diagnostics);
