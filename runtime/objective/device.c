#include "runtime/objective/device.h"

#include "runtime/cpu/cpu_evaluator.h"
#include "runtime/cuda/cuda_evaluator.h"
#include "runtime/cuda/cuda_solver.h"
#include "runtime/linalg/dense_solver.h"

ResidualEvaluator *device_create_evaluator(SolveContext *context, Arena *arena,
                                           const KernelSet *kernels) {
    ResidualEvaluator *evaluator =
        cpu_evaluator_create(arena, context->thread_pool, context->info, kernels);
    context_check_memory(context, evaluator != nullptr);
    return evaluator;
}

const LinearSolverOps *device_get_linear_solver_ops(const ResidualEvaluator *evaluator) {
    return cuda_solver_supports(evaluator) ? &CUDA_SOLVER_OPS : &DENSE_SOLVER_OPS;
}

static bool is_gpu_selected(const SolveContext *context) {
    return int_or(context->settings->solve.device, DEVICE_AUTO) == DEVICE_CUDA &&
           context->request->kernels->get_device_module;
}

const LinearSolverOps *device_predict_linear_solver_ops(const SolveContext *context) {
    bool has_gpu = is_gpu_selected(context) && !(context->gpu && context->gpu->is_abandoned);
    return has_gpu ? &CUDA_SOLVER_OPS : &DENSE_SOLVER_OPS;
}

static const DeviceModule *compile_module(SolveContext *context, const ResidualEvaluator *evaluator,
                                          Workload workload) {
    CudaDevice *gpu = context->gpu;
    // Rounded, so that a module serves for similar point counts.
    size_t point_count = 1;
    for (int i = 0; i < workload.batches->count; i++)
        while (2 * point_count <= workload.batches->items[i].count)
            point_count *= 2;
    DeviceRequest request = {evaluator->kernels->request, point_count, gpu->multiprocessor_count,
                             (size_t)gpu->max_shared_bytes};
    request.kernels.jacobian = workload.is_gauss_newton;
    KernelSource *source = context->request->kernels;
    Diagnostics diagnostics = {};
    const DeviceModule *module = source->get_device_module(source, &request, &diagnostics);
    if (!module)
        cuda_device_fail(gpu, "%s", diagnostics.items[0].message);
    diagnostics_free(&diagnostics);
    return module;
}

static void report_cpu_terms(SolveContext *context, const ResidualEvaluator *evaluator,
                             const BatchList *batches) {
    for (int i = 0; i < context->info->term_count; i++)
        if (!cuda_evaluator_supports(evaluator, &batches->items[i]))
            report_note(context->diagnostics, context->info->terms[i].span,
                        "term '%s' contains %s, so it is evaluated on the CPU",
                        context->info->terms[i].label,
                        batches->items[i].kernel->integral_count > 0
                            ? "an integral"
                            : "a gamma or Bessel function");
}

static void attach_evaluator(SolveContext *context, ResidualEvaluator *evaluator,
                             Workload workload) {
    const DeviceModule *module = compile_module(context, evaluator, workload);
    if (!cuda_device_check_ranks(context->gpu, context->thread_pool) ||
        !cuda_evaluator_attach(evaluator, context->gpu, module, workload.batches))
        return;
    if (!context->has_used_gpu)
        report_cpu_terms(context, evaluator, workload.batches);
    context->has_used_gpu = true;
}

bool device_offload_evaluator(SolveContext *context, ResidualEvaluator *evaluator,
                              Workload workload) {
    if (!is_gpu_selected(context) || (context->gpu && context->gpu->is_abandoned) ||
        (workload.is_gauss_newton ? cuda_solver_supports(evaluator)
                                  : cuda_evaluator_is_active(evaluator)))
        return true;
    if (!context->gpu)
        context->gpu = cuda_device_open(context->request->cuda_api,
                                        cuda_find_local_rank(context->thread_pool));
    if (cuda_device_check_ranks(context->gpu, context->thread_pool))
        attach_evaluator(context, evaluator, workload);
    // Once there is progress to lose, training continues on the CPU.
    if (!context->gpu->error || context->steps > context->resumed_steps)
        return true;
    context->halt = HALT_FAILED;
    return report_error(context->diagnostics, (Span){}, "solve.device is cuda, but %s",
                        context->gpu->error);
}

void device_finish(SolveContext *context) {
    const CudaDevice *gpu = context->gpu;
    if (gpu && gpu->error && context->halt != HALT_FAILED)
        report_warning(context->diagnostics, (Span){}, "training continued on the CPU%s: %s",
                       gpu->has_lost_steps ? ", from the last weights that the GPU returned" : "",
                       gpu->error);
    context->result.chosen.solve.device =
        (IntSetting){context->has_used_gpu ? DEVICE_CUDA : DEVICE_CPU, true};
    cuda_device_close(context->gpu);
    context->gpu = nullptr;
}
