// Generates one kernel: pointwise arithmetic around the sweeps of its network calls.
#pragma once

#include "abi/kernels.h"
#include "backend/cpu/sweep.h"
#include "ir/kernel/plan.h"

// The function pointers of `kernel` are null until the module is loaded.
typedef struct {
    Kernel *kernel;
    Value forward, gradient, jacobian;
} EmittedKernel;

typedef struct {
    SweepContext context;
    const ProblemInfo *info;
    Arena *result_arena; // for the Kernel structures
    bool minimal_tile;   // tiles of one vector
    EmittedKernel *kernels;
    int kernel_count;
} KernelGenerator;

// Also generates the kernels of its integrands.
const Kernel *kernel_generate(KernelGenerator *generator, const Plan *plan, const char *name,
                              bool gradient, bool jacobian);
