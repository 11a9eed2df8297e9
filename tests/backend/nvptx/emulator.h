// A CUDA driver, cuBLAS and cuSOLVER that run on the host, for tests without a GPU.
//
// Kernels are the generated NVPTX IR, retargeted to the host. The threads of a block are coroutines
// that switch at barriers, in ascending or descending order by turns. Memory starts as NaN and ends
// in a canary, so a missing barrier, an uninitialised read or an overflow fails a test.
#pragma once

#include "ir/problem.h"
#include "runtime/cuda/api.h"

typedef struct {
    int multiprocessor_count;
    int device_ordinal;  // of the GPU that was opened last, of two
    size_t memory_limit; // in bytes
    size_t allocated_bytes, peak_bytes;
    long launch_count;        // of the sweep
    long factorisation_count; // calls of potrf
    long failing_launch;      // if not 0, the sweep launch with this 1-based number fails
    bool loses_context;       // after that launch, downloads fail too
    bool corrupts_downloads;  // simulates a miscompiled kernel
} EmulatorState;

extern EmulatorState emulator_state;

// Resets `emulator_state`.
const CudaApi *emulator_reset(void);

// A module whose image is LLVM IR, which the emulator loads in place of PTX.
const DeviceModule *emulator_compile_module(Arena *arena, const Problem *problem,
                                            const DeviceRequest *request, Diagnostics *diagnostics);
