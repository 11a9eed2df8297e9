// Runs the user's `train` blocks, in the order adam, lbfgs, gauss_newton.
#pragma once

#include "runtime/objective/objective.h"

// The problem's settings, completed with the defaults that all stages share.
Settings stages_complete_settings(const ProblemInfo *info);

// The kernels and points of the first stage.
KernelRequest stages_get_first_request(const Settings *chosen);
Sampling stages_get_first_sampling(const Settings *chosen);

void stages_run(SolveContext *context);
