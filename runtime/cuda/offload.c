#include "runtime/cuda/offload.h"

// A data-centre GPU against the few cores for which the solver's budgets are set.
static constexpr double GPU_SPEEDUP = 100;

static constexpr size_t MAX_BLOCK_BYTES = 1 << 29;
static constexpr size_t CPU_BLOCK_POINTS = 64;

// It also runs after an error, which may have left the device usable, as exhausted memory does.
void offload_synchronise_host(Offload *offload) {
    if (!offload->host_moments[0])
        return;
    CudaDevice *device = offload->device;
    const char *previous_error = device->error;
    device->error = nullptr;
    size_t bytes = evaluator_get_parameter_count(offload->evaluator) * sizeof(double);
    cuda_buffer_download(device, &offload->sweeper.weights, offload->evaluator->weights, bytes);
    for (size_t i = 0; i < COUNT_OF(offload->host_moments); i++) {
        CUDA_CALL(device, cuMemcpyDtoH_v2, offload->host_moments[i],
                  offload->moments.address + i * bytes, bytes);
        offload->host_moments[i] = nullptr;
    }
    device->has_lost_steps |= device->error != nullptr;
    device->error = previous_error ? previous_error : device->error;
    offload->cpu_ops->commit_parameters(offload->evaluator);
}

bool offload_begin(Offload *offload) {
    ThreadPool *pool = offload->evaluator->thread_pool;
    if (offload->device->is_abandoned || thread_pool_poll_cancelled(pool, 0)) {
        offload_synchronise_host(offload);
        return false;
    }
    if (offload->is_device_stale)
        cuda_sweeper_upload_parameters(&offload->sweeper);
    offload->is_device_stale = false;
    return true;
}

bool offload_end(Offload *offload) {
    if (cuda_device_check_ranks(offload->device, offload->evaluator->thread_pool))
        return true;
    offload_synchronise_host(offload);
    return false;
}

double offload_convert_flops(double flops) {
    return flops / GPU_SPEEDUP;
}

void offload_add_flops(const Offload *offload, double flops) {
    thread_pool_add_flops(offload->evaluator->thread_pool, offload_convert_flops(flops));
}

bool offload_is_cpu_batch(const Offload *offload, const Batch *batch) {
    return batch->count > 0 && !cuda_sweeper_supports(&offload->sweeper, batch->kernel);
}

// Computes the block's rows of one batch on the CPU, and transposes them into the block.
static void upload_cpu_rows(Offload *offload, const BatchList *batches, const Batch *batch,
                            const double *row_scales, DeviceBlock block) {
    offload_synchronise_host(offload);
    size_t column_count = evaluator_get_parameter_count(offload->evaluator);
    size_t stride = CPU_BLOCK_POINTS * (size_t)batch->kernel->output_count;
    Arena scratch = {};
    double *columns = ARENA_TRY_ARRAY(&scratch, double, stride *column_count);
    double *rows = ARENA_TRY_ARRAY(&scratch, double, stride *column_count);
    if (!columns || !rows)
        cuda_device_fail(offload->device, "out of host memory for a block of the Jacobian");
    Range points = batch_find_points(batch, block.rows);
    for (size_t first = points.begin; columns && rows && first < points.end;
         first += CPU_BLOCK_POINTS) {
        size_t end = size_min(first + CPU_BLOCK_POINTS, points.end);
        Range range = {batch->first_row + batch_get_row(batch, first, 0),
                       batch->first_row + batch_get_row(batch, end, 0)};
        size_t row_count = range.end - range.begin;
        offload->cpu_ops->compute_jacobian(offload->evaluator, batches, row_scales,
                                           (JacobianBlock){range, columns, stride});
        for (size_t column = 0; column < column_count; column++)
            for (size_t row = 0; row < row_count; row++)
                rows[row * column_count + column] = columns[column * stride + row];
        CUDA_CALL(offload->device, cuMemcpyHtoD_v2,
                  block.values + (range.begin - block.rows.begin) * column_count * sizeof(double),
                  rows, row_count * column_count * sizeof(double));
    }
    arena_free(&scratch);
}

static size_t choose_block_rows(const BatchList *batches, size_t row_bytes, int rank_count) {
    size_t rows =
        size_min(MAX_BLOCK_BYTES / row_bytes, batches->row_count / (size_t)rank_count + 1);
    for (int i = 0; i < batches->count; i++)
        if (batches->items[i].count > 0)
            rows = size_max(rows, (size_t)batches->items[i].kernel->output_count);
    return rows;
}

void offload_scan_jacobian(Offload *offload, const BatchList *batches, const double *row_scales,
                           bool is_single_block, DeviceBlockVisitor *visit, void *context) {
    CudaDevice *device = offload->device;
    ThreadPool *pool = offload->evaluator->thread_pool;
    Arena scratch = {};
    if (!row_scales) {
        double *ones = ARENA_ARRAY(&scratch, double, batches->row_count);
        for (size_t i = 0; i < batches->row_count; i++)
            ones[i] = 1;
        row_scales = ones;
    }
    cuda_buffer_upload(device, &offload->sweeper.rows, row_scales,
                       batches->row_count * sizeof(double));
    size_t row_bytes = evaluator_get_parameter_count(offload->evaluator) * sizeof(double);
    int rank_count = is_single_block ? 1 : thread_pool_get_rank_count(pool);
    size_t max_rows =
        is_single_block ? batches->row_count : choose_block_rows(batches, row_bytes, rank_count);
    DeviceBlock block = {};
    for (int i = 0; block.rows.end < batches->row_count && !device->error; i++) {
        block.rows = (Range){block.rows.end,
                             batch_list_round_down_to_point(batches, block.rows.end + max_rows)};
        if (i % rank_count != thread_pool_get_rank(pool) % rank_count)
            continue;
        block.values = cuda_buffer_reserve_zeroed(device, &offload->jacobian,
                                                  (block.rows.end - block.rows.begin) * row_bytes);
        cuda_sweeper_run(&offload->sweeper, &(SweepJob){.mode = SWEEP_MODE_JACOBIAN,
                                                        .batches = batches,
                                                        .rows = block.rows,
                                                        .part_count = 1,
                                                        .jacobian = block.values});
        for (int b = 0; b < batches->count; b++)
            if (offload_is_cpu_batch(offload, &batches->items[b]))
                upload_cpu_rows(offload, batches, &batches->items[b], row_scales, block);
        visit(context, block);
    }
    arena_free(&scratch);
}
