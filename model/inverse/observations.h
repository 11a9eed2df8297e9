// The fitted terms of a problem, evaluated by the batch interpreter.
#pragma once

#include "model/inverse/forward_problem.h"
#include "runtime/inverse/observations.h"

// It has no rows if all their weights are 0.
const Observations *observations_create(Arena *arena, const ProblemSplit *split, int thread_count);
