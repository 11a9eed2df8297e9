// One GPU: its context, loaded modules and memory. All work goes to the default stream.
//
// Errors are sticky: after the first, calls do nothing, so a sequence is checked once, at its end.
#pragma once

#include "runtime/cuda/api.h"
#include "runtime/parallel/thread_pool.h"

typedef struct {
    const DeviceModule *description;
    CudaHandle module, functions[DEVICE_KERNEL_COUNT];
    int resident_blocks; // of the sweep, on the whole device
} CudaModule;

typedef struct CudaDevice {
    CudaApi api;
    Arena arena;
    const char *error;   // null until a call fails
    bool is_abandoned;   // all ranks have seen an error, and continue on the CPU
    bool has_lost_steps; // Adam had to go back to the last weights that the host held
    char name[128];
    int handle;
    int multiprocessor_count, max_shared_bytes;
    CudaHandle context, cublas, cusolver;
    CudaModule **modules;
    int module_count;
} CudaDevice;

// The number of lower ranks with the same host name. Collective.
int cuda_find_local_rank(ThreadPool *pool);

// Opens GPU `rank` modulo their number, and makes its context current in this thread until
// cuda_device_close. `api` is null for the system's libraries. Check `error` afterwards.
CudaDevice *cuda_device_open(const CudaApi *api, int rank);
void cuda_device_close(CudaDevice *device);

// Creates the cuBLAS and cuSOLVER handles, unless they exist.
void cuda_device_open_linear_algebra(CudaDevice *device);

// Records the first error.
void cuda_device_fail(CudaDevice *device, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void cuda_device_check_status(CudaDevice *device, const char *function, int status);

// Returns whether the GPU of every rank is free of errors, and otherwise abandons all. Collective.
bool cuda_device_check_ranks(CudaDevice *device, ThreadPool *pool);

#define CUDA_CALL(device, function, ...)                                                           \
    cuda_device_check_status(device, #function,                                                    \
                             (device)->error ? 0 : (device)->api.function(__VA_ARGS__))

// Each module is loaded once, and stays loaded until the device is closed.
const CudaModule *cuda_device_load_module(CudaDevice *device, const DeviceModule *description);

// `arguments` points to the kernel's argument structure.
void cuda_device_launch(CudaDevice *device, const CudaModule *module, DeviceKernel kernel,
                        size_t block_count, void *arguments);

// A zeroed buffer is empty.
typedef struct {
    DeviceAddress address;
    size_t capacity;
} CudaBuffer;

// Growing a buffer discards its contents.
DeviceAddress cuda_buffer_reserve(CudaDevice *device, CudaBuffer *buffer, size_t bytes);
DeviceAddress cuda_buffer_reserve_zeroed(CudaDevice *device, CudaBuffer *buffer, size_t bytes);
DeviceAddress cuda_buffer_upload(CudaDevice *device, CudaBuffer *buffer, const void *values,
                                 size_t bytes);
void cuda_buffer_download(CudaDevice *device, const CudaBuffer *buffer, void *values, size_t bytes);
void cuda_buffer_free(CudaDevice *device, CudaBuffer *buffer);
