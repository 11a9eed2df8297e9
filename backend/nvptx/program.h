// The sweep kernel. Its programs are the GPU counterparts of the CPU's kernels: pointwise
// arithmetic in float64, one thread for each point, around the sweeps of the network calls.
#pragma once

#include "backend/nvptx/sweep.h"
#include "ir/kernel/plan.h"

typedef struct {
    const Plan *plan; // with adjoints and without integrals; null if the program is absent
    DeviceSweep *sweeps;
    int tile_points;
    // Byte offsets in shared memory.
    size_t *buffers;     // for each network call
    size_t row_offsets;  // an index for each point
    size_t point_sums;   // a double for each point: of the loss, then of each unknown that is read
    size_t shared_bytes; // in all
    size_t tape_size;
} Program;

Program program_plan(SweepContext *context, const Packing *packing, const Plan *plan,
                     BlockShape block);

typedef struct {
    SweepContext *context;
    const Packing *packing;
    const Program *programs;
    int program_count, thread_count;
    size_t partial_count;
    bool jacobian; // whether SWEEP_MODE_JACOBIAN is supported
} SweepKernelSpec;

void sweep_kernel_emit(const SweepKernelSpec *spec);
