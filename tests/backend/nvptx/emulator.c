#include "tests/backend/nvptx/emulator.h"

#include "backend/nvptx/module.h"
#include "tests/backend/nvptx/emulated_kernel.h"
#include "tests/testing.h"

#include <cblas.h>
#include <lapacke.h>
#include <llvm-c/Analysis.h>
#include <stdlib.h>
#include <string.h>

// The functions keep the signatures of the CUDA libraries.
// NOLINTBEGIN(readability-non-const-parameter, misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"

// An allocation is preceded by its size, and followed by a canary.
enum { HEADER_BYTES = 16, CANARY_BYTES = 256, CUDA_ERROR_LAUNCH_FAILED = 719 };

EmulatorState emulator_state;

static void *to_pointer(DeviceAddress address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static int cuInit(unsigned flags) {
    return 0;
}

static int cuGetErrorString(int status, const char **message) {
    *message = "emulated failure";
    return 0;
}

static int cuDeviceGetCount(int *count) {
    *count = 2;
    return 0;
}

static int cuDeviceGet(int *device, int ordinal) {
    *device = emulator_state.device_ordinal = ordinal;
    return 0;
}

static int cuDeviceGetName(char *name, int capacity, int device) {
    snprintf(name, (size_t)capacity, "the emulator");
    return 0;
}

static int cuDeviceGetAttribute(int *value, int attribute, int device) {
    const int values[] = {[CUDA_ATTRIBUTE_MULTIPROCESSOR_COUNT] =
                              emulator_state.multiprocessor_count,
                          [CUDA_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
                          [CUDA_ATTRIBUTE_MAX_SHARED_BYTES_OPT_IN] = 64 << 10};
    *value = values[attribute];
    return 0;
}

static int create_handle(CudaHandle *handle) {
    *handle = (CudaHandle)&emulator_state;
    return 0;
}

static int ignore_handle(CudaHandle handle) {
    return 0;
}

static int cuDevicePrimaryCtxRetain(CudaHandle *context, int device) {
    return create_handle(context);
}

static int cuDevicePrimaryCtxRelease_v2(int device) {
    assert_int_equal(emulator_state.allocated_bytes, 0);
    return 0;
}

static int cuModuleLoadData(CudaHandle *module, const void *image) {
    *module = (CudaHandle)emulated_module_load(image);
    return 0;
}

static int cuModuleGetFunction(CudaHandle *function, CudaHandle module, const char *name) {
    *function = (CudaHandle)emulated_module_find_kernel((EmulatedModule *)module, name);
    return *function == nullptr;
}

static int cuFuncSetAttribute(CudaHandle function, int attribute, int value) {
    return 0;
}

static int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, CudaHandle function,
                                                       int thread_count, size_t shared_bytes) {
    *count = 2;
    return 0;
}

static int cuMemAlloc_v2(DeviceAddress *address, size_t bytes) {
    assert_true(bytes > 0);
    if (emulator_state.allocated_bytes + bytes > emulator_state.memory_limit)
        return CUDA_ERROR_OUT_OF_MEMORY;
    unsigned char *block = malloc(HEADER_BYTES + bytes + CANARY_BYTES);
    assert_non_null(block);
    memset(block, 0xFF, HEADER_BYTES + bytes + CANARY_BYTES);
    memcpy(block, &bytes, sizeof bytes);
    emulator_state.allocated_bytes += bytes;
    if (emulator_state.allocated_bytes > emulator_state.peak_bytes)
        emulator_state.peak_bytes = emulator_state.allocated_bytes;
    *address = (DeviceAddress)(block + HEADER_BYTES);
    return 0;
}

static int cuMemFree_v2(DeviceAddress address) {
    unsigned char *block = to_pointer(address - HEADER_BYTES);
    size_t bytes = 0;
    memcpy(&bytes, block, sizeof bytes);
    for (size_t i = 0; i < CANARY_BYTES; i++)
        assert_int_equal(block[HEADER_BYTES + bytes + i], 0xFF);
    emulator_state.allocated_bytes -= bytes;
    free(block);
    return 0;
}

static int cuMemAllocHost_v2(void **pointer, size_t bytes) {
    DeviceAddress address = 0;
    int status = cuMemAlloc_v2(&address, bytes);
    *pointer = to_pointer(address);
    return status;
}

static int cuMemFreeHost(void *pointer) {
    return cuMemFree_v2((DeviceAddress)pointer);
}

static int cuMemcpyHtoD_v2(DeviceAddress to, const void *from, size_t bytes) {
    memcpy(to_pointer(to), from, bytes);
    return 0;
}

static int cuMemcpyDtoH_v2(void *to, DeviceAddress from, size_t bytes) {
    if (emulator_state.loses_context &&
        emulator_state.launch_count >= emulator_state.failing_launch)
        return CUDA_ERROR_LAUNCH_FAILED;
    memcpy(to, to_pointer(from), bytes);
    if (emulator_state.corrupts_downloads && bytes >= sizeof(double))
        *(double *)to += 1e3;
    return 0;
}

static int cuMemcpyDtoD_v2(DeviceAddress to, DeviceAddress from, size_t bytes) {
    return cuMemcpyHtoD_v2(to, to_pointer(from), bytes);
}

static int cuMemsetD8_v2(DeviceAddress address, unsigned char value, size_t bytes) {
    memset(to_pointer(address), value, bytes);
    return 0;
}

static int cuLaunchKernel(CudaHandle function, unsigned block_count, unsigned grid_y,
                          unsigned grid_z, unsigned thread_count, unsigned block_y,
                          unsigned block_z, unsigned shared_bytes, CudaHandle stream,
                          void **parameters, void **extra) {
    const EmulatedKernel *kernel = (const EmulatedKernel *)function;
    if (emulated_kernel_get_kind(kernel) == DEVICE_KERNEL_SWEEP &&
        ++emulator_state.launch_count == emulator_state.failing_launch)
        return CUDA_ERROR_LAUNCH_FAILED;
    emulated_kernel_launch(kernel, block_count, thread_count, shared_bytes, parameters[0]);
    return 0;
}

static CBLAS_TRANSPOSE to_transpose(int operation) {
    return operation == CUBLAS_TRANSPOSE ? CblasTrans : CblasNoTrans;
}

static int cublasDcopy_v2(CudaHandle handle, int n, DeviceAddress x, int incx, DeviceAddress y,
                          int incy) {
    cblas_dcopy(n, to_pointer(x), incx, to_pointer(y), incy);
    return 0;
}

static int cublasDaxpy_v2(CudaHandle handle, int n, const double *alpha, DeviceAddress x, int incx,
                          DeviceAddress y, int incy) {
    cblas_daxpy(n, *alpha, to_pointer(x), incx, to_pointer(y), incy);
    return 0;
}

static int cublasDgemv_v2(CudaHandle handle, int operation, int m, int n, const double *alpha,
                          DeviceAddress a, int lda, DeviceAddress x, int incx, const double *beta,
                          DeviceAddress y, int incy) {
    cblas_dgemv(CblasColMajor, to_transpose(operation), m, n, *alpha, to_pointer(a), lda,
                to_pointer(x), incx, *beta, to_pointer(y), incy);
    return 0;
}

static int cublasDtrsv_v2(CudaHandle handle, int triangle, int operation, int diagonal, int n,
                          DeviceAddress a, int lda, DeviceAddress x, int incx) {
    cblas_dtrsv(CblasColMajor, CblasLower, to_transpose(operation), CblasNonUnit, n, to_pointer(a),
                lda, to_pointer(x), incx);
    return triangle != CUBLAS_LOWER || diagonal != CUBLAS_NON_UNIT;
}

static int cublasDsyrk_v2(CudaHandle handle, int triangle, int operation, int n, int k,
                          const double *alpha, DeviceAddress a, int lda, const double *beta,
                          DeviceAddress c, int ldc) {
    cblas_dsyrk(CblasColMajor, CblasLower, to_transpose(operation), n, k, *alpha, to_pointer(a),
                lda, *beta, to_pointer(c), ldc);
    return triangle != CUBLAS_LOWER;
}

static int cublasDtrsm_v2(CudaHandle handle, int side, int triangle, int operation, int diagonal,
                          int m, int n, const double *alpha, DeviceAddress a, int lda,
                          DeviceAddress b, int ldb) {
    cblas_dtrsm(CblasColMajor, side == CUBLAS_LEFT ? CblasLeft : CblasRight, CblasLower,
                to_transpose(operation), CblasNonUnit, m, n, *alpha, to_pointer(a), lda,
                to_pointer(b), ldb);
    return triangle != CUBLAS_LOWER || diagonal != CUBLAS_NON_UNIT;
}

static int cusolverDnDpotrf_bufferSize(CudaHandle handle, int triangle, int n, DeviceAddress a,
                                       int lda, int *workspace_count) {
    *workspace_count = 1;
    return 0;
}

static int cusolverDnDpotrf(CudaHandle handle, int triangle, int n, DeviceAddress a, int lda,
                            DeviceAddress workspace, int workspace_count, DeviceAddress info) {
    emulator_state.factorisation_count++;
    *(int *)to_pointer(info) = LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', n, to_pointer(a), lda);
    return triangle != CUBLAS_LOWER;
}

// NOLINTEND(readability-non-const-parameter, misc-unused-parameters)

const CudaApi *emulator_reset(void) {
    static const CudaApi API = {
        .cuInit = cuInit,
        .cuGetErrorString = cuGetErrorString,
        .cuDeviceGetCount = cuDeviceGetCount,
        .cuDeviceGet = cuDeviceGet,
        .cuDeviceGetName = cuDeviceGetName,
        .cuDeviceGetAttribute = cuDeviceGetAttribute,
        .cuDevicePrimaryCtxRetain = cuDevicePrimaryCtxRetain,
        .cuDevicePrimaryCtxRelease_v2 = cuDevicePrimaryCtxRelease_v2,
        .cuCtxPushCurrent_v2 = ignore_handle,
        .cuCtxPopCurrent_v2 = create_handle,
        .cuModuleLoadData = cuModuleLoadData,
        .cuModuleUnload = ignore_handle,
        .cuModuleGetFunction = cuModuleGetFunction,
        .cuFuncSetAttribute = cuFuncSetAttribute,
        .cuOccupancyMaxActiveBlocksPerMultiprocessor = cuOccupancyMaxActiveBlocksPerMultiprocessor,
        .cuMemAlloc_v2 = cuMemAlloc_v2,
        .cuMemFree_v2 = cuMemFree_v2,
        .cuMemAllocHost_v2 = cuMemAllocHost_v2,
        .cuMemFreeHost = cuMemFreeHost,
        .cuMemcpyHtoD_v2 = cuMemcpyHtoD_v2,
        .cuMemcpyDtoH_v2 = cuMemcpyDtoH_v2,
        .cuMemcpyDtoD_v2 = cuMemcpyDtoD_v2,
        .cuMemsetD8_v2 = cuMemsetD8_v2,
        .cuLaunchKernel = cuLaunchKernel,
        .cuStreamSynchronize = ignore_handle,
        .cublasCreate_v2 = create_handle,
        .cublasDestroy_v2 = ignore_handle,
        .cublasDcopy_v2 = cublasDcopy_v2,
        .cublasDaxpy_v2 = cublasDaxpy_v2,
        .cublasDgemv_v2 = cublasDgemv_v2,
        .cublasDtrsv_v2 = cublasDtrsv_v2,
        .cublasDsyrk_v2 = cublasDsyrk_v2,
        .cublasDtrsm_v2 = cublasDtrsm_v2,
        .cusolverDnCreate = create_handle,
        .cusolverDnDestroy = ignore_handle,
        .cusolverDnDpotrf_bufferSize = cusolverDnDpotrf_bufferSize,
        .cusolverDnDpotrf = cusolverDnDpotrf,
    };
    emulator_state = (EmulatorState){.multiprocessor_count = 3, .memory_limit = (size_t)1 << 30};
    return &API;
}

const DeviceModule *emulator_compile_module(Arena *arena, const Problem *problem,
                                            const DeviceRequest *request,
                                            Diagnostics *diagnostics) {
    Target target;
    assert_true(target_open_nvptx(&target, diagnostics));
    Arena scratch = {};
    Emitter emitter = emitter_open(&scratch, &target, request->kernels.precision);
    DeviceModule *module = device_module_generate(&emitter, arena, problem, request, diagnostics);
    if (module) {
        assert_false(LLVMVerifyModule(emitter.module, LLVMPrintMessageAction, nullptr));
        char *text = LLVMPrintModuleToString(emitter.module);
        module->image = arena_copy_string(arena, text, strlen(text));
        LLVMDisposeMessage(text);
    }
    emitter_close(&emitter);
    arena_free(&scratch);
    target_close(&target);
    return module;
}
