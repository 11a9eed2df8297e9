// The diagnosis of a solve that ended on Inf or NaN.
#pragma once

#include "model/model.h"

// Reports which subexpression of which term was not finite, and at which point.
void model_report_non_finite(Model *model, const SolveResult *result, Diagnostics *diagnostics);
