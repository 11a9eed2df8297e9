// Checks the fixed quadrature rules of the solver's kernels after a solve.
#pragma once

#include "model/model.h"

// Evaluates each term that has an integral at a few points, with adaptive quadrature. If its
// residual is far above the solver's, the difference enters the run's error estimate and status.
void model_check_term_integrals(Model *model, Diagnostics *diagnostics);
