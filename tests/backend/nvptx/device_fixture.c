#include "tests/backend/nvptx/device_fixture.h"

#include "runtime/cuda/device.h"
#include "tests/testing.h"

static const KernelSet *get_kernels(KernelSource *base, KernelRequest request,
                                    Diagnostics *diagnostics) {
    KernelSource *jit = jit_get_source(((DeviceSource *)base)->jit);
    return jit->get_kernels(jit, request, diagnostics);
}

static const DeviceModule *get_device_module(KernelSource *base, const DeviceRequest *request,
                                             Diagnostics *diagnostics) {
    DeviceSource *source = (DeviceSource *)base;
    KernelSource *jit = jit_get_source(source->jit);
    return source->api
               ? emulator_compile_module(&source->arena, source->problem, request, diagnostics)
               : jit->get_device_module(jit, request, diagnostics);
}

// The first device stays open, so that the tests share its context.
bool system_has_gpu(void) {
    static CudaDevice *device;
    if (!device)
        device = cuda_device_open(nullptr, 0);
    return !device->error;
}

void device_source_open(DeviceSource *source, const Problem *problem, bool requires_emulator) {
    const CudaApi *emulator = emulator_reset();
    *source = (DeviceSource){
        .source = {.get_kernels = get_kernels, .get_device_module = get_device_module},
        .problem = problem,
        .jit = jit_create_for_training(problem, nullptr),
        .api = requires_emulator || !system_has_gpu() ? emulator : nullptr};
}

void device_source_close(DeviceSource *source) {
    jit_free(source->jit);
    arena_free(&source->arena);
}

void assert_vectors_near(const double *actual, const double *expected, size_t count,
                         double tolerance) {
    double error = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        error = hypot(error, actual[i] - expected[i]);
        norm = hypot(norm, expected[i]);
    }
    assert_true(norm > 0);
    assert_near(error / norm, 0, tolerance);
}
