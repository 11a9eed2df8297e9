// The automatic solver: which networks to train, and when to stop.
#pragma once

#include "runtime/objective/objective.h"

KernelRequest policy_get_first_request(const ProblemInfo *info);
Sampling policy_get_first_sampling(const ProblemInfo *info);

void policy_run(SolveContext *context);
