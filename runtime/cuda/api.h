// The entry points of the CUDA driver, cuBLAS and cuSOLVER that pdec calls. They are resolved at
// run time, so the build needs no CUDA toolkit. Each returns 0 on success.
#pragma once

#include "abi/device_kernels.h"

typedef struct CudaHandleTarget
    *CudaHandle; // a context, module, function, stream or library handle

enum {
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CUDA_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CUDA_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CUDA_ATTRIBUTE_MAX_SHARED_BYTES_OPT_IN = 97,
    CUDA_FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8,
};

enum {
    CUBLAS_LOWER = 0,
    CUBLAS_NO_TRANSPOSE = 0,
    CUBLAS_TRANSPOSE = 1,
    CUBLAS_NON_UNIT = 0,
    CUBLAS_LEFT = 0,
};

// clang-format off
#define CUDA_DRIVER_FUNCTIONS(X) \
    X(cuInit, unsigned flags) \
    X(cuGetErrorString, int status, const char **message) \
    X(cuDeviceGetCount, int *count) \
    X(cuDeviceGet, int *device, int ordinal) \
    X(cuDeviceGetName, char *name, int capacity, int device) \
    X(cuDeviceGetAttribute, int *value, int attribute, int device) \
    X(cuDevicePrimaryCtxRetain, CudaHandle *context, int device) \
    X(cuDevicePrimaryCtxRelease_v2, int device) \
    X(cuCtxPushCurrent_v2, CudaHandle context) \
    X(cuCtxPopCurrent_v2, CudaHandle *context) \
    X(cuModuleLoadData, CudaHandle *module, const void *image) \
    X(cuModuleUnload, CudaHandle module) \
    X(cuModuleGetFunction, CudaHandle *function, CudaHandle module, const char *name) \
    X(cuFuncSetAttribute, CudaHandle function, int attribute, int value) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *count, CudaHandle function, \
      int thread_count, size_t shared_bytes) \
    X(cuMemAlloc_v2, DeviceAddress *address, size_t bytes) \
    X(cuMemFree_v2, DeviceAddress address) \
    X(cuMemAllocHost_v2, void **pointer, size_t bytes) \
    X(cuMemFreeHost, void *pointer) \
    X(cuMemcpyHtoD_v2, DeviceAddress to, const void *from, size_t bytes) \
    X(cuMemcpyDtoH_v2, void *to, DeviceAddress from, size_t bytes) \
    X(cuMemcpyDtoD_v2, DeviceAddress to, DeviceAddress from, size_t bytes) \
    X(cuMemsetD8_v2, DeviceAddress address, unsigned char value, size_t bytes) \
    X(cuLaunchKernel, CudaHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, \
      CudaHandle stream, void **parameters, void **extra) \
    X(cuStreamSynchronize, CudaHandle stream)

#define CUBLAS_FUNCTIONS(X) \
    X(cublasCreate_v2, CudaHandle *handle) \
    X(cublasDestroy_v2, CudaHandle handle) \
    X(cublasDcopy_v2, CudaHandle handle, int n, DeviceAddress x, int incx, DeviceAddress y, \
      int incy) \
    X(cublasDaxpy_v2, CudaHandle handle, int n, const double *alpha, DeviceAddress x, int incx, \
      DeviceAddress y, int incy) \
    X(cublasDgemv_v2, CudaHandle handle, int operation, int m, int n, const double *alpha, \
      DeviceAddress a, int lda, DeviceAddress x, int incx, const double *beta, DeviceAddress y, \
      int incy) \
    X(cublasDtrsv_v2, CudaHandle handle, int triangle, int operation, int diagonal, int n, \
      DeviceAddress a, int lda, DeviceAddress x, int incx) \
    X(cublasDsyrk_v2, CudaHandle handle, int triangle, int operation, int n, int k, \
      const double *alpha, DeviceAddress a, int lda, const double *beta, DeviceAddress c, int ldc) \
    X(cublasDtrsm_v2, CudaHandle handle, int side, int triangle, int operation, int diagonal, \
      int m, int n, const double *alpha, DeviceAddress a, int lda, DeviceAddress b, int ldb)

#define CUSOLVER_FUNCTIONS(X) \
    X(cusolverDnCreate, CudaHandle *handle) \
    X(cusolverDnDestroy, CudaHandle handle) \
    X(cusolverDnDpotrf_bufferSize, CudaHandle handle, int triangle, int n, DeviceAddress a, \
      int lda, int *workspace_count) \
    X(cusolverDnDpotrf, CudaHandle handle, int triangle, int n, DeviceAddress a, int lda, \
      DeviceAddress workspace, int workspace_count, DeviceAddress info)
// clang-format on

#define CUDA_DECLARE_FUNCTION(name, ...) int (*(name))(__VA_ARGS__);

typedef struct CudaApi {
    CUDA_DRIVER_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    CUBLAS_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    CUSOLVER_FUNCTIONS(CUDA_DECLARE_FUNCTION)
} CudaApi;

// Each returns null, or the dynamic loader's message. The libraries are never unloaded.
const char *cuda_api_load_driver(CudaApi *api);
const char *cuda_api_load_linear_algebra(CudaApi *api);
