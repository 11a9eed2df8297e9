// The structs of abi/ as constants of an LLVM module.
#pragma once

#include "abi/solution.h"
#include "backend/cpu/generate.h"

// Zero-initialise it and set `emitter`. Shapes and sets are shared, so each is emitted once.
typedef struct {
    Emitter *emitter;
    struct CachedConstant *shared;
    int shared_count;
} ConstantCache;

Value embed_domain(ConstantCache *cache, const Domain *domain);

// The terms' source spans are dropped.
Value embed_problem_info(ConstantCache *cache, const ProblemInfo *info);

Value embed_fields(ConstantCache *cache, const ProblemInfo *info);

// The layout is dropped.
Value embed_solution(ConstantCache *cache, const ProblemInfo *info, const Solution *solution);

// `kernel` is one of those generated, or nullptr.
Value embed_kernel(ConstantCache *cache, const GeneratedModule *generated, const Kernel *kernel);

Value embed_kernel_set(ConstantCache *cache, const GeneratedModule *generated, int term_count);
