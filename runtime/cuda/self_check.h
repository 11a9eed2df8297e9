// Compares a module's results with the CPU's before the GPU is trusted with a solve.
#pragma once

#include "runtime/cuda/sweeper.h"

// Compares r and J^T v on a few points of each batch, and fails the device if they differ.
// `evaluator` must still be the CPU's. Collective.
void self_check_run(CudaSweeper *sweeper, ResidualEvaluator *evaluator, const BatchList *batches);
