// The ResidualEvaluator that runs generated kernels over tiles of points, on all threads and ranks.
#pragma once

#include "runtime/evaluator/residual_evaluator.h"

// It lives in `arena`. Its weights and scalings start as 0. Null if memory is exhausted.
ResidualEvaluator *cpu_evaluator_create(Arena *arena, ThreadPool *thread_pool,
                                        const ProblemInfo *info, const KernelSet *kernels);

// The operations of computing the residuals. A gradient takes three times as many.
double cpu_evaluator_estimate_flops(const Layout *layout, const BatchList *batches);
