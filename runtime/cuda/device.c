#include "runtime/cuda/device.h"

#include "support/hash.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MIN_COMPUTE_CAPABILITY = 75 };

void cuda_device_fail(CudaDevice *device, const char *format, ...) {
    if (device->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    device->error = arena_vformat(&device->arena, format, arguments);
    va_end(arguments);
}

void cuda_device_check_status(CudaDevice *device, const char *function, int status) {
    if (status == 0)
        return;
    // Only the driver's functions, cuX..., return its status codes.
    const char *message = nullptr;
    if (function[2] >= 'A' && function[2] <= 'Z' &&
        device->api.cuGetErrorString(status, &message) == 0)
        cuda_device_fail(device, "%s failed: %s", function, message);
    else
        cuda_device_fail(device, "%s failed with status %d", function, status);
}

bool cuda_device_check_ranks(CudaDevice *device, ThreadPool *pool) {
    double failure_count = device->error != nullptr;
    thread_pool_sum_over_ranks(pool, &failure_count, 1);
    if (failure_count == 0)
        return true;
    cuda_device_fail(device, "the GPU of another rank failed");
    device->is_abandoned = true;
    return false;
}

int cuda_find_local_rank(ThreadPool *pool) {
    char host_name[HOST_NAME_MAX + 1] = {};
    gethostname(host_name, HOST_NAME_MAX);
    int rank = thread_pool_get_rank(pool);
    size_t rank_count = (size_t)thread_pool_get_rank_count(pool);
    Arena scratch = {};
    double *hosts = ARENA_ARRAY(&scratch, double, rank_count);
    hosts[rank] = (double)hash_bytes(0, host_name, strlen(host_name));
    thread_pool_sum_over_ranks(pool, hosts, rank_count);
    int local_rank = 0;
    for (int other = 0; other < rank; other++)
        local_rank += hosts[other] == hosts[rank];
    arena_free(&scratch);
    return local_rank;
}

static int get_attribute(CudaDevice *device, int attribute) {
    int value = 0;
    CUDA_CALL(device, cuDeviceGetAttribute, &value, attribute, device->handle);
    return value;
}

static void select_device(CudaDevice *device, int rank) {
    int count = 0;
    CUDA_CALL(device, cuInit, 0);
    CUDA_CALL(device, cuDeviceGetCount, &count);
    if (count == 0) {
        cuda_device_fail(device, "the CUDA driver reports no GPU");
        return;
    }
    CUDA_CALL(device, cuDeviceGet, &device->handle, rank % count);
    CUDA_CALL(device, cuDeviceGetName, device->name, sizeof device->name, device->handle);
    int major = get_attribute(device, CUDA_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    int minor = get_attribute(device, CUDA_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (10 * major + minor < MIN_COMPUTE_CAPABILITY)
        cuda_device_fail(device, "%s has compute capability %d.%d, and 7.5 is required",
                         device->name, major, minor);
    device->multiprocessor_count = get_attribute(device, CUDA_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    device->max_shared_bytes = get_attribute(device, CUDA_ATTRIBUTE_MAX_SHARED_BYTES_OPT_IN);
}

CudaDevice *cuda_device_open(const CudaApi *api, int rank) {
    Arena arena = {};
    CudaDevice *device = ARENA_NEW(&arena, CudaDevice);
    device->arena = arena;
    if (api)
        device->api = *api;
    const char *error = api ? nullptr : cuda_api_load_driver(&device->api);
    if (error)
        cuda_device_fail(device, "cannot load the NVIDIA driver: %s", error);
    select_device(device, rank);
    CUDA_CALL(device, cuDevicePrimaryCtxRetain, &device->context, device->handle);
    CUDA_CALL(device, cuCtxPushCurrent_v2, device->context);
    return device;
}

void cuda_device_close(CudaDevice *device) {
    if (!device)
        return;
    const CudaApi *api = &device->api;
    if (device->cusolver)
        api->cusolverDnDestroy(device->cusolver);
    if (device->cublas)
        api->cublasDestroy_v2(device->cublas);
    for (int i = 0; i < device->module_count; i++)
        if (device->modules[i]->module)
            api->cuModuleUnload(device->modules[i]->module);
    if (device->context) {
        api->cuCtxPopCurrent_v2(&device->context);
        api->cuDevicePrimaryCtxRelease_v2(device->handle);
    }
    Arena arena = device->arena;
    arena_free(&arena);
}

void cuda_device_open_linear_algebra(CudaDevice *device) {
    if (device->error || device->cusolver)
        return;
    const char *error =
        device->api.cusolverDnDpotrf ? nullptr : cuda_api_load_linear_algebra(&device->api);
    if (error)
        cuda_device_fail(device, "Gauss-Newton needs cuBLAS and cuSOLVER of CUDA 13: %s", error);
    if (!device->cublas)
        CUDA_CALL(device, cublasCreate_v2, &device->cublas);
    CUDA_CALL(device, cusolverDnCreate, &device->cusolver);
}

const CudaModule *cuda_device_load_module(CudaDevice *device, const DeviceModule *description) {
    for (int i = 0; i < device->module_count; i++)
        if (device->modules[i]->description == description)
            return device->modules[i];
    CudaModule *module = ARENA_NEW(&device->arena, CudaModule);
    ARENA_PUSH(&device->arena, CudaModule *, device->modules, device->module_count) = module;
    CUDA_CALL(device, cuModuleLoadData, &module->module, description->image);
    for (DeviceKernel kernel = 0; kernel < DEVICE_KERNEL_COUNT; kernel++)
        CUDA_CALL(device, cuModuleGetFunction, &module->functions[kernel], module->module,
                  device_kernel_get_name(kernel));
    CudaHandle sweep = module->functions[DEVICE_KERNEL_SWEEP];
    CUDA_CALL(device, cuFuncSetAttribute, sweep, CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
              (int)description->shared_bytes);
    CUDA_CALL(device, cuOccupancyMaxActiveBlocksPerMultiprocessor, &module->resident_blocks, sweep,
              description->thread_count, description->shared_bytes);
    if (module->resident_blocks == 0)
        cuda_device_fail(device, "a block of %d threads exceeds the registers of %s",
                         description->thread_count, device->name);
    module->resident_blocks *= device->multiprocessor_count;
    module->description = device->error ? nullptr : description;
    return module;
}

void cuda_device_launch(CudaDevice *device, const CudaModule *module, DeviceKernel kernel,
                        size_t block_count, void *arguments) {
    if (device->error)
        return;
    bool is_sweep = kernel == DEVICE_KERNEL_SWEEP;
    int thread_count = is_sweep ? module->description->thread_count : ELEMENTWISE_THREADS;
    size_t shared_bytes =
        is_sweep ? module->description->shared_bytes : ELEMENTWISE_THREADS * sizeof(double);
    if (block_count > 0)
        CUDA_CALL(device, cuLaunchKernel, module->functions[kernel], (unsigned)block_count, 1, 1,
                  (unsigned)thread_count, 1, 1, (unsigned)shared_bytes, nullptr, &arguments,
                  nullptr);
}

DeviceAddress cuda_buffer_reserve(CudaDevice *device, CudaBuffer *buffer, size_t bytes) {
    if (bytes <= buffer->capacity || device->error)
        return buffer->address;
    cuda_buffer_free(device, buffer);
    int status = device->api.cuMemAlloc_v2(&buffer->address, bytes);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        cuda_device_fail(device, "out of GPU memory while allocating %.1f MiB",
                         (double)bytes / (1 << 20));
    cuda_device_check_status(device, "cuMemAlloc_v2", status);
    *buffer = status == 0 ? (CudaBuffer){buffer->address, bytes} : (CudaBuffer){};
    return buffer->address;
}

DeviceAddress cuda_buffer_reserve_zeroed(CudaDevice *device, CudaBuffer *buffer, size_t bytes) {
    cuda_buffer_reserve(device, buffer, bytes);
    if (bytes > 0)
        CUDA_CALL(device, cuMemsetD8_v2, buffer->address, 0, bytes);
    return buffer->address;
}

DeviceAddress cuda_buffer_upload(CudaDevice *device, CudaBuffer *buffer, const void *values,
                                 size_t bytes) {
    cuda_buffer_reserve(device, buffer, bytes);
    if (bytes > 0)
        CUDA_CALL(device, cuMemcpyHtoD_v2, buffer->address, values, bytes);
    return buffer->address;
}

void cuda_buffer_download(CudaDevice *device, const CudaBuffer *buffer, void *values,
                          size_t bytes) {
    if (bytes > 0)
        CUDA_CALL(device, cuMemcpyDtoH_v2, values, buffer->address, bytes);
}

void cuda_buffer_free(CudaDevice *device, CudaBuffer *buffer) {
    if (buffer->address)
        device->api.cuMemFree_v2(buffer->address);
    *buffer = (CudaBuffer){};
}
