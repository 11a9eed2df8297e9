#include "runtime/cuda/cuda_evaluator.h"

#include "runtime/cpu/cpu_evaluator.h"
#include "runtime/cuda/offload.h"
#include "runtime/cuda/self_check.h"

#include <string.h>

// evaluate_kernel() leaves fewer points to the CPU.
static constexpr size_t MIN_EVALUATION_POINTS = 2048;

static void commit_parameters(ResidualEvaluator *evaluator) {
    Offload *offload = evaluator->device;
    offload->is_device_stale = true;
    offload->cpu_ops->commit_parameters(evaluator);
}

static void synchronise_parameters(ResidualEvaluator *evaluator) {
    offload_synchronise_host(evaluator->device);
}

static bool set_quadrature_level(ResidualEvaluator *evaluator, int level) {
    return ((Offload *)evaluator->device)->cpu_ops->set_quadrature_level(evaluator, level);
}

// A job over this rank's part of every batch.
static SweepJob create_job(const Offload *offload, SweepMode mode, const BatchList *batches) {
    const ThreadPool *pool = offload->evaluator->thread_pool;
    double flops = cpu_evaluator_estimate_flops(offload->evaluator->layout, batches);
    offload_add_flops(offload, mode == SWEEP_MODE_RESIDUALS ? flops : 3 * flops);
    return (SweepJob){.mode = mode,
                      .batches = batches,
                      .rows = {0, batches->row_count},
                      .part = thread_pool_get_rank(pool),
                      .part_count = thread_pool_get_rank_count(pool)};
}

// It is not collective, so an error is left for the next operation to find.
static void evaluate_kernel(ResidualEvaluator *evaluator, const Kernel *kernel,
                            const double *points, size_t width, size_t count, double *values) {
    Offload *offload = evaluator->device;
    // Ranks must draw the same points, and one whose GPU failed would round differently.
    if (count >= MIN_EVALUATION_POINTS && width == (size_t)kernel->column_count &&
        thread_pool_get_rank_count(evaluator->thread_pool) == 1 &&
        cuda_sweeper_supports(&offload->sweeper, kernel) && offload_begin(offload)) {
        Batch batch = {.kernel = kernel, .count = count, .points = (double *)points};
        BatchList list = batch_list_wrap(&batch);
        SweepJob job = create_job(offload, SWEEP_MODE_RESIDUALS, &list);
        cuda_sweeper_compute_residuals(&offload->sweeper, &job, values);
        if (offload_end(offload))
            return;
    }
    offload_synchronise_host(offload);
    offload->cpu_ops->evaluate_kernel(evaluator, kernel, points, width, count, values);
}

static void compute_residuals(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *residuals) {
    Offload *offload = evaluator->device;
    bool is_offloaded = offload_begin(offload);
    if (is_offloaded) {
        SweepJob job = create_job(offload, SWEEP_MODE_RESIDUALS, batches);
        cuda_sweeper_compute_residuals(&offload->sweeper, &job, residuals);
    }
    if (!is_offloaded || !offload_end(offload)) {
        offload->cpu_ops->compute_residuals(evaluator, batches, residuals);
        return;
    }
    thread_pool_sum_over_ranks(evaluator->thread_pool, residuals, batches->row_count);
    for (int i = 0; i < batches->count; i++) {
        Batch batch = batches->items[i];
        if (!offload_is_cpu_batch(offload, &batch))
            continue;
        offload_synchronise_host(offload);
        BatchList list = batch_list_wrap(&batch);
        offload->cpu_ops->compute_residuals(evaluator, &list,
                                            residuals + batches->items[i].first_row);
    }
}

static void add_partial_gradient(const Offload *offload, double *gradient) {
    for (size_t i = 0; i < evaluator_get_parameter_count(offload->evaluator); i++)
        gradient[i] += offload->partial_gradient[i];
}

static void download_gradient(Offload *offload, double *gradient) {
    cuda_buffer_download(offload->device, &offload->sweeper.gradient, gradient,
                         evaluator_get_parameter_count(offload->evaluator) * sizeof *gradient);
}

static bool is_device_alone(const Offload *offload, const BatchList *batches) {
    for (int i = 0; i < batches->count; i++)
        if (offload_is_cpu_batch(offload, &batches->items[i]))
            return false;
    return thread_pool_get_rank_count(offload->evaluator->thread_pool) == 1;
}

// Adds the other ranks and the CPU's batches to `losses` and offload->gradient.
static void complete_gradient(Offload *offload, const BatchList *batches, LossNorm norm,
                              double *losses) {
    ResidualEvaluator *evaluator = offload->evaluator;
    offload_synchronise_host(offload);
    thread_pool_sum_over_ranks(evaluator->thread_pool, losses, (size_t)batches->count);
    thread_pool_sum_over_ranks(evaluator->thread_pool, offload->gradient,
                               evaluator_get_parameter_count(evaluator));
    for (int i = 0; i < batches->count; i++) {
        Batch batch = batches->items[i];
        if (!offload_is_cpu_batch(offload, &batch))
            continue;
        BatchList list = batch_list_wrap(&batch);
        offload->cpu_ops->compute_gradient(evaluator, &list, norm, &losses[i]);
        offload->cpu_ops->read_gradient(evaluator, offload->partial_gradient);
        add_partial_gradient(offload, offload->gradient);
    }
}

static bool are_all_finite(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

static bool compute_gradient(ResidualEvaluator *evaluator, const BatchList *batches, LossNorm norm,
                             double *losses) {
    Offload *offload = evaluator->device;
    bool is_alone = is_device_alone(offload, batches);
    bool is_offloaded = offload_begin(offload);
    bool is_finite = false;
    if (is_offloaded) {
        SweepJob job = create_job(offload, SWEEP_MODE_LOSS, batches);
        job.norm = norm;
        job.losses = losses;
        is_finite = cuda_sweeper_run(&offload->sweeper, &job);
        bool stays = is_alone && offload->host_moments[0];
        offload->gradient_location = stays ? GRADIENT_ON_DEVICE : GRADIENT_ON_HOST;
        if (!stays)
            download_gradient(offload, offload->gradient);
    }
    if (!is_offloaded || !offload_end(offload)) {
        offload->gradient_location = GRADIENT_IN_CPU_EVALUATOR;
        return offload->cpu_ops->compute_gradient(evaluator, batches, norm, losses);
    }
    offload->is_gradient_complete_on_device = is_alone;
    if (!is_alone) {
        complete_gradient(offload, batches, norm, losses);
        is_finite = are_all_finite(offload->gradient, evaluator_get_parameter_count(evaluator));
    }
    return is_finite && are_all_finite(losses, (size_t)batches->count);
}

static void read_gradient(ResidualEvaluator *evaluator, double *gradient) {
    Offload *offload = evaluator->device;
    if (offload->gradient_location == GRADIENT_IN_CPU_EVALUATOR) {
        offload->cpu_ops->read_gradient(evaluator, gradient);
        return;
    }
    if (offload->gradient_location == GRADIENT_ON_DEVICE)
        download_gradient(offload, offload->gradient);
    memcpy(gradient, offload->gradient,
           evaluator_get_parameter_count(evaluator) * sizeof *gradient);
}

static bool upload_moments(Offload *offload, const AdamUpdate *update) {
    CudaDevice *device = offload->device;
    size_t bytes = evaluator_get_parameter_count(offload->evaluator) * sizeof(double);
    DeviceAddress moments = cuda_buffer_reserve(device, &offload->moments, 2 * bytes);
    CUDA_CALL(device, cuMemcpyHtoD_v2, moments, update->first_moments, bytes);
    CUDA_CALL(device, cuMemcpyHtoD_v2, moments + bytes, update->second_moments, bytes);
    if (device->error)
        return false;
    offload->host_moments[0] = update->first_moments;
    offload->host_moments[1] = update->second_moments;
    return true;
}

static void apply_update(ResidualEvaluator *evaluator, const AdamUpdate *update) {
    Offload *offload = evaluator->device;
    if (offload->gradient_location == GRADIENT_IN_CPU_EVALUATOR) {
        offload->cpu_ops->apply_update(evaluator, update);
        return;
    }
    if (offload->is_gradient_complete_on_device &&
        (offload->host_moments[0] || upload_moments(offload, update))) {
        cuda_sweeper_apply_update(&offload->sweeper, update->step, offload->moments.address);
        return;
    }
    for (size_t i = 0; i < evaluator_get_parameter_count(evaluator); i++)
        evaluator->weights[i] -=
            adam_update_moments(update->step, offload->gradient[i], &update->first_moments[i],
                                &update->second_moments[i]);
    commit_parameters(evaluator);
}

static void apply_transpose(ResidualEvaluator *evaluator, const BatchList *batches,
                            const double *vector, double *product) {
    Offload *offload = evaluator->device;
    double *sum = offload->product; // `product` may be the weights, which the CPU still reads
    bool is_offloaded = offload_begin(offload);
    if (is_offloaded) {
        SweepJob job = create_job(offload, SWEEP_MODE_TRANSPOSE, batches);
        cuda_sweeper_apply_transpose(&offload->sweeper, &job, vector, sum);
    }
    if (!is_offloaded || !offload_end(offload)) {
        offload->cpu_ops->apply_transpose(evaluator, batches, vector, product);
        return;
    }
    thread_pool_sum_over_ranks(evaluator->thread_pool, sum,
                               evaluator_get_parameter_count(evaluator));
    for (int i = 0; i < batches->count; i++) {
        Batch batch = batches->items[i];
        if (!offload_is_cpu_batch(offload, &batch))
            continue;
        offload_synchronise_host(offload);
        BatchList list = batch_list_wrap(&batch);
        offload->cpu_ops->apply_transpose(evaluator, &list, vector + batches->items[i].first_row,
                                          offload->partial_gradient);
        add_partial_gradient(offload, sum);
    }
    memcpy(product, sum, evaluator_get_parameter_count(evaluator) * sizeof *product);
}

typedef struct {
    Offload *offload;
    size_t row_count;
} RowReduction;

// Runs `visit`, which fills offload->result, on the Jacobian, and sums `count` values over the
// ranks.
static bool reduce_jacobian_rows(Offload *offload, const BatchList *batches,
                                 DeviceBlockVisitor *visit, double *values, size_t count) {
    offload_add_flops(offload,
                      3 * cpu_evaluator_estimate_flops(offload->evaluator->layout, batches));
    cuda_buffer_reserve_zeroed(offload->device, &offload->result, count * sizeof *values);
    offload_scan_jacobian(offload, batches, nullptr, false, visit,
                          &(RowReduction){offload, batches->row_count});
    cuda_buffer_download(offload->device, &offload->result, values, count * sizeof *values);
    if (!offload_end(offload))
        return false;
    thread_pool_sum_over_ranks(offload->evaluator->thread_pool, values, count);
    return true;
}

static void multiply_block(void *context, DeviceBlock block) {
    static const double ONE = 1, ZERO = 0;
    const Offload *offload = ((const RowReduction *)context)->offload;
    int column_count = (int)evaluator_get_parameter_count(offload->evaluator);
    CUDA_CALL(offload->device, cublasDgemv_v2, offload->device->cublas, CUBLAS_TRANSPOSE,
              column_count, (int)(block.rows.end - block.rows.begin), &ONE, block.values,
              column_count, offload->operand.address, 1, &ZERO,
              offload->result.address + block.rows.begin * sizeof(double), 1);
}

static void apply_jacobian(ResidualEvaluator *evaluator, const BatchList *batches,
                           const double *direction, double *product) {
    Offload *offload = evaluator->device;
    if (offload->uses_linear_algebra && offload_begin(offload)) {
        cuda_buffer_upload(offload->device, &offload->operand, direction,
                           evaluator_get_parameter_count(evaluator) * sizeof *direction);
        if (reduce_jacobian_rows(offload, batches, multiply_block, product, batches->row_count))
            return;
    }
    offload_synchronise_host(offload);
    offload->cpu_ops->apply_jacobian(evaluator, batches, direction, product);
}

static void measure_block(void *context, DeviceBlock block) {
    const RowReduction *reduction = context;
    const Offload *offload = reduction->offload;
    RowNormArguments arguments = {block.values,
                                  offload->result.address + block.rows.begin * sizeof(double),
                                  reduction->row_count};
    cuda_device_launch(offload->device, offload->sweeper.module, DEVICE_KERNEL_ROW_NORMS,
                       block.rows.end - block.rows.begin, &arguments);
}

static void compute_row_norms(ResidualEvaluator *evaluator, const BatchList *batches,
                              double *squares) {
    Offload *offload = evaluator->device;
    size_t count = batches->row_count * (size_t)(evaluator->info->unknown_count + 1);
    if (offload->uses_linear_algebra && offload_begin(offload) &&
        reduce_jacobian_rows(offload, batches, measure_block, squares, count))
        return;
    offload_synchronise_host(offload);
    offload->cpu_ops->compute_row_norms(evaluator, batches, squares);
}

static void compute_jacobian(ResidualEvaluator *evaluator, const BatchList *batches,
                             const double *row_scales, JacobianBlock block) {
    Offload *offload = evaluator->device;
    offload_synchronise_host(offload);
    offload->cpu_ops->compute_jacobian(evaluator, batches, row_scales, block);
}

static void free_offload(Offload *offload) {
    CudaBuffer *buffers[] = {&offload->jacobian, &offload->operand, &offload->result,
                             &offload->moments};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        cuda_buffer_free(offload->device, buffers[i]);
    cuda_sweeper_close(&offload->sweeper);
    Arena arena = offload->arena;
    arena_free(&arena);
}

static void detach(ResidualEvaluator *evaluator) {
    Offload *offload = evaluator->device;
    evaluator->ops = offload->cpu_ops;
    evaluator->device = nullptr;
    free_offload(offload);
}

static void destroy(ResidualEvaluator *evaluator) {
    detach(evaluator);
    evaluator_destroy(evaluator);
}

static const ResidualOps CUDA_OPS = {.commit_parameters = commit_parameters,
                                     .synchronise_parameters = synchronise_parameters,
                                     .set_quadrature_level = set_quadrature_level,
                                     .evaluate_kernel = evaluate_kernel,
                                     .compute_residuals = compute_residuals,
                                     .compute_gradient = compute_gradient,
                                     .read_gradient = read_gradient,
                                     .apply_update = apply_update,
                                     .apply_transpose = apply_transpose,
                                     .apply_jacobian = apply_jacobian,
                                     .compute_row_norms = compute_row_norms,
                                     .compute_jacobian = compute_jacobian,
                                     .destroy = destroy};

bool cuda_evaluator_attach(ResidualEvaluator *evaluator, CudaDevice *device,
                           const DeviceModule *module, const BatchList *batches) {
    if (evaluator->ops == &CUDA_OPS) {
        synchronise_parameters(evaluator);
        detach(evaluator);
    }
    size_t count = evaluator_get_parameter_count(evaluator);
    Arena arena = {};
    Offload *offload = ARENA_NEW(&arena, Offload);
    *offload = (Offload){.evaluator = evaluator,
                         .cpu_ops = evaluator->ops,
                         .device = device,
                         .uses_linear_algebra = module->has_jacobian,
                         .gradient = ARENA_ARRAY(&arena, double, count),
                         .product = ARENA_ARRAY(&arena, double, count),
                         .partial_gradient = ARENA_ARRAY(&arena, double, count)};
    offload->arena = arena;
    if (module->has_jacobian)
        cuda_device_open_linear_algebra(device);
    cuda_sweeper_open(&offload->sweeper, device, module, evaluator);
    cuda_sweeper_upload_parameters(&offload->sweeper);
    if (offload_end(offload)) {
        self_check_run(&offload->sweeper, evaluator, batches);
        if (offload_end(offload)) {
            evaluator->ops = &CUDA_OPS;
            evaluator->device = offload;
            return true;
        }
    }
    free_offload(offload);
    return false;
}

bool cuda_evaluator_is_active(const ResidualEvaluator *evaluator) {
    return evaluator->ops == &CUDA_OPS && !((Offload *)evaluator->device)->device->is_abandoned;
}

bool cuda_evaluator_supports(const ResidualEvaluator *evaluator, const Batch *batch) {
    return cuda_evaluator_is_active(evaluator) && !offload_is_cpu_batch(evaluator->device, batch);
}

void cuda_evaluator_set_pools(ResidualEvaluator *evaluator, const BatchList *pools) {
    cuda_sweeper_set_pools(&((Offload *)evaluator->device)->sweeper, pools);
}

void cuda_evaluator_set_pool_seed(ResidualEvaluator *evaluator, uint64_t seed) {
    ((Offload *)evaluator->device)->sweeper.pool_seed = seed;
}
