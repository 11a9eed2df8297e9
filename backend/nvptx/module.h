// Generates the GPU kernels of a problem, as LLVM IR for NVPTX or as PTX.
#pragma once

#include "abi/device_kernels.h"
#include "backend/llvm/emit.h"
#include "ir/problem.h"

// Fills the emitter's module, whose target must be NVPTX. The result is allocated in
// `result_arena`, and has no image. Null after reporting an error.
DeviceModule *device_module_generate(Emitter *emitter, Arena *result_arena, const Problem *problem,
                                     const DeviceRequest *request, Diagnostics *diagnostics);

// The same, with PTX as its image.
const DeviceModule *device_module_compile(Arena *result_arena, const Problem *problem,
                                          const DeviceRequest *request, Diagnostics *diagnostics);
