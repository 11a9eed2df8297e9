// Compiles NVPTX IR for the host, and runs its kernels.
#pragma once

#include "abi/device_kernels.h"

typedef struct EmulatedModule EmulatedModule;
typedef struct EmulatedKernel EmulatedKernel;

// Modules are cached by their text, and never unloaded.
EmulatedModule *emulated_module_load(const char *ir);
EmulatedKernel *emulated_module_find_kernel(EmulatedModule *module, const char *name);

DeviceKernel emulated_kernel_get_kind(const EmulatedKernel *kernel);
void emulated_kernel_launch(const EmulatedKernel *kernel, unsigned block_count,
                            unsigned thread_count, size_t shared_bytes, const void *arguments);
