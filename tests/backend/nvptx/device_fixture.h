// Kernels for the GPU of this machine if it has one, and otherwise for the emulator.
#pragma once

#include "backend/cpu/jit.h"
#include "tests/backend/nvptx/emulator.h"

typedef struct {
    KernelSource source;
    Arena arena;
    const Problem *problem;
    Jit *jit;
    const CudaApi *api; // null for the system's libraries
} DeviceSource;

bool system_has_gpu(void);

// Resets the emulator. With `requires_emulator`, a real GPU is ignored.
void device_source_open(DeviceSource *source, const Problem *problem, bool requires_emulator);
void device_source_close(DeviceSource *source);

// Requires |actual - expected| <= tolerance * |expected|, in the Euclidean norm.
void assert_vectors_near(const double *actual, const double *expected, size_t count,
                         double tolerance);
