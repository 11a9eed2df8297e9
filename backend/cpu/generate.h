// Generates the CPU kernels of one request into an LLVM module.
#pragma once

#include "backend/cpu/kernel.h"

// Kernels that evaluate `exprs`, or the training kernels of `problem` if `exprs` is null.
typedef struct {
    const Problem *problem;
    const Expr *const *exprs;
    int expr_count;
    bool minimal_tile; // one vector per channel, for low latency on few points
} KernelSpec;

typedef struct {
    KernelSet *set; // its function pointers are set when the module is loaded
    const EmittedKernel *kernels;
    int kernel_count;
    Value reduce_gradient; // or null
} GeneratedModule;

// The set is allocated in `result_arena`. False after reporting an error.
bool generate_kernels(Emitter *emitter, Arena *result_arena, KernelSpec spec, KernelRequest request,
                      GeneratedModule *generated, Diagnostics *diagnostics);
