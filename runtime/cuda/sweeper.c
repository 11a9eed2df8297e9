#include "runtime/cuda/sweeper.h"

#include "support/random.h"

#include <stdlib.h>
#include <string.h>

static constexpr size_t MAX_PARTIAL_BYTES = 1 << 30;
static constexpr size_t REDUCTION_ROUND_BLOCKS = REDUCTION_SLICES * REDUCTION_UNROLL;

// A device array with a host copy, so that unchanged values are not transferred again.
typedef struct {
    CudaBuffer buffer;
    void *copy;
    size_t bytes;
} MirroredArray;

typedef struct UploadedBatch {
    int program;
    bool is_in_use; // by the current job
    MirroredArray points, quadrature_weights, scales, targets;
} UploadedBatch;

typedef struct DevicePool {
    size_t count;
    CudaBuffer points, quadrature_weights;
} DevicePool;

static size_t divide_rounding_up(size_t a, size_t b) {
    return (a + b - 1) / b;
}

static int count_programs(const CudaSweeper *sweeper) {
    return sweeper->evaluator->info->term_count + DEVICE_EXTRA_PROGRAM_COUNT;
}

// -1 if there is none.
static int find_program(const CudaSweeper *sweeper, const Kernel *kernel) {
    const KernelSet *kernels = sweeper->evaluator->kernels;
    int term_count = sweeper->evaluator->info->term_count;
    int program = -1;
    if (!kernel || !sweeper->module->description)
        return -1;
    if (kernel == kernels->values || kernel == kernels->state)
        program =
            term_count + (kernel == kernels->values ? DEVICE_PROGRAM_VALUES : DEVICE_PROGRAM_STATE);
    for (int i = 0; i < term_count && program < 0; i++)
        if (kernels->terms[i].residual == kernel)
            program = i;
    return program >= 0 && sweeper->module->description->tile_points[program] > 0 ? program : -1;
}

bool cuda_sweeper_supports(const CudaSweeper *sweeper, const Kernel *kernel) {
    return find_program(sweeper, kernel) >= 0;
}

void cuda_sweeper_open(CudaSweeper *sweeper, CudaDevice *device, const DeviceModule *description,
                       const ResidualEvaluator *evaluator) {
    *sweeper = (CudaSweeper){.device = device,
                             .module = cuda_device_load_module(device, description),
                             .evaluator = evaluator};
    sweeper->pools = ARENA_ARRAY(&sweeper->arena, DevicePool, count_programs(sweeper));
    size_t real_bytes =
        evaluator->kernels->request.precision == PRECISION_F32 ? sizeof(float) : sizeof(double);
    size_t partial_bytes = description->partial_count * real_bytes;
    sweeper->max_blocks =
        size_max(MAX_LAUNCH_BATCHES, size_min((size_t)sweeper->module->resident_blocks,
                                              MAX_PARTIAL_BYTES / partial_bytes));
    size_t round_count = divide_rounding_up(sweeper->max_blocks, REDUCTION_ROUND_BLOCKS);
    cuda_buffer_reserve_zeroed(device, &sweeper->partials,
                               round_count * REDUCTION_ROUND_BLOCKS * partial_bytes);
    cuda_buffer_reserve_zeroed(device, &sweeper->packed_weights,
                               description->packed_count * real_bytes);
    size_t index_bytes = evaluator->layout->weight_count * sizeof(uint64_t);
    cuda_buffer_upload(device, &sweeper->packed_indices, description->packed_indices, index_bytes);
    cuda_buffer_upload(device, &sweeper->transposed_indices, description->transposed_indices,
                       index_bytes);
    cuda_buffer_reserve(device, &sweeper->gradient,
                        evaluator_get_parameter_count(evaluator) * sizeof(double));
    CUDA_CALL(device, cuMemAllocHost_v2, (void **)&sweeper->pinned,
              (1 + sweeper->max_blocks) * sizeof(double));
}

void cuda_sweeper_close(CudaSweeper *sweeper) {
    CudaDevice *device = sweeper->device;
    cuda_sweeper_set_pools(sweeper, nullptr);
    for (int i = 0; i < sweeper->upload_count; i++) {
        UploadedBatch *upload = &sweeper->uploads[i];
        MirroredArray *arrays[] = {&upload->points, &upload->quadrature_weights, &upload->scales,
                                   &upload->targets};
        for (size_t k = 0; k < COUNT_OF(arrays); k++) {
            cuda_buffer_free(device, &arrays[k]->buffer);
            free(arrays[k]->copy);
        }
    }
    CudaBuffer *buffers[] = {&sweeper->weights,        &sweeper->packed_weights,
                             &sweeper->packed_indices, &sweeper->scalings,
                             &sweeper->partials,       &sweeper->gradient,
                             &sweeper->rows,           &sweeper->transposed_indices};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        cuda_buffer_free(device, buffers[i]);
    if (sweeper->pinned)
        device->api.cuMemFreeHost(sweeper->pinned);
    arena_free(&sweeper->arena);
}

static void launch_update(CudaSweeper *sweeper, UpdateArguments arguments) {
    arguments.weights = sweeper->weights.address;
    arguments.packed_weights = sweeper->packed_weights.address;
    arguments.packed_indices = sweeper->packed_indices.address;
    arguments.transposed_indices = sweeper->transposed_indices.address;
    cuda_device_launch(sweeper->device, sweeper->module, DEVICE_KERNEL_UPDATE,
                       divide_rounding_up(arguments.count, ELEMENTWISE_THREADS), &arguments);
}

void cuda_sweeper_upload_parameters(CudaSweeper *sweeper) {
    const ResidualEvaluator *evaluator = sweeper->evaluator;
    size_t count = evaluator->layout->weight_count;
    cuda_buffer_upload(sweeper->device, &sweeper->weights, evaluator->weights,
                       count * sizeof(double));
    cuda_buffer_upload(sweeper->device, &sweeper->scalings, evaluator->scalings,
                       (size_t)scaling_count(evaluator->info) * sizeof(Affine));
    launch_update(sweeper, (UpdateArguments){.count = count});
}

void cuda_sweeper_apply_update(CudaSweeper *sweeper, AdamStep step, DeviceAddress moments) {
    size_t count = evaluator_get_parameter_count(sweeper->evaluator);
    launch_update(sweeper, (UpdateArguments){.count = count,
                                             .gradient = sweeper->gradient.address,
                                             .first_moments = moments,
                                             .second_moments = moments + count * sizeof(double),
                                             .rate = step.rate,
                                             .epsilon = step.epsilon,
                                             .beta1 = ADAM_BETA1,
                                             .beta2 = ADAM_BETA2});
}

static size_t count_point_bytes(const Batch *batch) {
    return batch->count * (size_t)batch->kernel->column_count * sizeof(double);
}

void cuda_sweeper_set_pools(CudaSweeper *sweeper, const BatchList *pools) {
    for (int i = 0; i < count_programs(sweeper); i++) {
        sweeper->pools[i].count = 0;
        if (!pools) {
            cuda_buffer_free(sweeper->device, &sweeper->pools[i].points);
            cuda_buffer_free(sweeper->device, &sweeper->pools[i].quadrature_weights);
        }
    }
    for (int i = 0; pools && i < pools->count; i++) {
        const Batch *batch = &pools->items[i];
        int program = find_program(sweeper, batch->kernel);
        if (program < 0 || batch->targets)
            continue;
        DevicePool *pool = &sweeper->pools[program];
        pool->count = batch->count;
        cuda_buffer_upload(sweeper->device, &pool->points, batch->points, count_point_bytes(batch));
        cuda_buffer_upload(sweeper->device, &pool->quadrature_weights, batch->quadrature_weights,
                           batch_get_row_count(batch) * sizeof(double));
    }
}

static DeviceAddress mirror_array(CudaDevice *device, MirroredArray *array, const void *values,
                                  size_t bytes) {
    if (!values || bytes == 0)
        return 0;
    if (array->copy && bytes == array->bytes && memcmp(array->copy, values, bytes) == 0)
        return array->buffer.address;
    free(array->copy);
    array->copy = malloc(bytes);
    array->bytes = bytes;
    if (array->copy)
        memcpy(array->copy, values, bytes);
    return cuda_buffer_upload(device, &array->buffer, values, bytes);
}

static UploadedBatch *acquire_upload(CudaSweeper *sweeper, int program) {
    int index = 0;
    while (index < sweeper->upload_count &&
           (sweeper->uploads[index].program != program || sweeper->uploads[index].is_in_use))
        index++;
    if (index == sweeper->upload_count)
        ARENA_PUSH(&sweeper->arena, UploadedBatch, sweeper->uploads, sweeper->upload_count)
            .program = program;
    sweeper->uploads[index].is_in_use = true;
    return &sweeper->uploads[index];
}

Range batch_find_points(const Batch *batch, Range rows) {
    if (batch->count == 0)
        return (Range){};
    size_t outputs = (size_t)batch->kernel->output_count;
    size_t begin = size_max(rows.begin, batch->first_row) - batch->first_row;
    size_t end = size_max(rows.end, batch->first_row) - batch->first_row;
    return (Range){size_min(divide_rounding_up(begin, outputs), batch->count),
                   size_min(divide_rounding_up(end, outputs), batch->count)};
}

// All but its blocks. It has no points if the job skips the batch.
static DeviceBatch describe_batch(CudaSweeper *sweeper, const SweepJob *job, const Batch *batch) {
    CudaDevice *device = sweeper->device;
    int program = find_program(sweeper, batch->kernel);
    Range points = batch_find_points(batch, job->rows);
    Range part = range_partition(points.end - points.begin, 1, job->part, job->part_count);
    if (program < 0 || part.begin == part.end)
        return (DeviceBatch){};

    UploadedBatch *upload = acquire_upload(sweeper, program);
    size_t row_bytes = batch_get_row_count(batch) * sizeof(double);
    DeviceBatch result = {.program = (uint64_t)program,
                          .first_point = points.begin + part.begin,
                          .point_count = part.end - part.begin,
                          .first_row = batch->first_row,
                          .targets =
                              mirror_array(device, &upload->targets, batch->targets, row_bytes),
                          .quadrature_factor = 1,
                          .weight = batch->weight};
    bool has_loss = job->mode == SWEEP_MODE_LOSS;
    if (has_loss)
        result.scales = mirror_array(device, &upload->scales, batch->scales,
                                     (size_t)batch->kernel->output_count * sizeof(double));
    const DevicePool *pool = &sweeper->pools[program];
    if (has_loss && pool->count > batch->count) {
        result.pool_count = pool->count;
        result.pool_seed = random_branch((Random){sweeper->pool_seed}, (uint64_t)program).state;
        result.points = pool->points.address;
        result.quadrature_weights = pool->quadrature_weights.address;
        result.quadrature_factor = (double)pool->count / (double)batch->count;
        return result;
    }
    result.points = mirror_array(device, &upload->points, batch->points, count_point_bytes(batch));
    if (has_loss)
        result.quadrature_weights =
            mirror_array(device, &upload->quadrature_weights, batch->quadrature_weights, row_bytes);
    return result;
}

// Gives every block about the same number of tiles, and returns the number of blocks.
static size_t assign_blocks(const CudaSweeper *sweeper, SweepArguments *arguments) {
    size_t tile_counts[MAX_LAUNCH_BATCHES];
    size_t total = 0;
    for (size_t i = 0; i < arguments->batch_count; i++) {
        const DeviceBatch *batch = &arguments->batches[i];
        tile_counts[i] = divide_rounding_up(
            batch->point_count, (size_t)sweeper->module->description->tile_points[batch->program]);
        total += tile_counts[i];
    }
    for (size_t tiles_per_block = divide_rounding_up(total, sweeper->max_blocks);;
         tiles_per_block += 1 + tiles_per_block / 64) {
        size_t block_count = 0;
        for (size_t i = 0; i < arguments->batch_count; i++) {
            arguments->batches[i].first_block = block_count;
            arguments->batches[i].block_count = divide_rounding_up(tile_counts[i], tiles_per_block);
            block_count += arguments->batches[i].block_count;
        }
        if (block_count <= sweeper->max_blocks)
            return block_count;
    }
}

// One launch of the sweep, with the list index of each of its batches.
typedef struct {
    SweepArguments arguments;
    int batch_indices[MAX_LAUNCH_BATCHES];
} SweepLaunch;

static void collect_losses(CudaSweeper *sweeper, const SweepJob *job, const SweepLaunch *launch) {
    if (job->mode != SWEEP_MODE_LOSS)
        return;
    CUDA_CALL(sweeper->device, cuStreamSynchronize, nullptr);
    const double *block_losses = sweeper->pinned + 1;
    for (size_t i = 0; i < launch->arguments.batch_count && !sweeper->device->error; i++) {
        const DeviceBatch *batch = &launch->arguments.batches[i];
        for (size_t block = 0; block < batch->block_count; block++)
            job->losses[launch->batch_indices[i]] += block_losses[batch->first_block + block];
    }
}

static size_t launch_sweep(CudaSweeper *sweeper, SweepLaunch *launch) {
    size_t block_count = assign_blocks(sweeper, &launch->arguments);
    cuda_device_launch(sweeper->device, sweeper->module, DEVICE_KERNEL_SWEEP, block_count,
                       &launch->arguments);
    return block_count;
}

static void launch_reduction(CudaSweeper *sweeper, size_t block_count) {
    ReductionArguments arguments = {
        sweeper->partials.address, sweeper->packed_indices.address, sweeper->gradient.address,
        (DeviceAddress)sweeper->pinned,
        divide_rounding_up(size_max(block_count, 1), REDUCTION_ROUND_BLOCKS)};
    cuda_device_launch(sweeper->device, sweeper->module, DEVICE_KERNEL_REDUCTION,
                       divide_rounding_up(evaluator_get_parameter_count(sweeper->evaluator),
                                          REDUCTION_WEIGHTS_PER_BLOCK),
                       &arguments);
}

bool cuda_sweeper_run(CudaSweeper *sweeper, const SweepJob *job) {
    if (sweeper->device->error)
        return false;
    SweepLaunch launch = {
        .arguments = {.mode = job->mode,
                      .norm = job->norm.kind,
                      .huber_delta = job->norm.delta,
                      .packed_weights = sweeper->packed_weights.address,
                      .unknowns = sweeper->weights.address +
                                  sweeper->evaluator->layout->first_unknown * sizeof(double),
                      .scalings = sweeper->scalings.address,
                      .partials = sweeper->partials.address,
                      .block_losses = (DeviceAddress)(sweeper->pinned + 1),
                      .rows = sweeper->rows.address,
                      .jacobian = job->jacobian,
                      .jacobian_first_row = job->rows.begin}};
    SweepArguments *arguments = &launch.arguments;
    for (int i = 0; i < sweeper->upload_count; i++)
        sweeper->uploads[i].is_in_use = false;
    sweeper->pinned[0] = 0;
    size_t block_count = 0;
    for (int i = 0; i < job->batches->count; i++) {
        if (job->losses)
            job->losses[i] = 0;
        DeviceBatch batch = describe_batch(sweeper, job, &job->batches->items[i]);
        if (batch.point_count == 0)
            continue;
        if (arguments->batch_count == MAX_LAUNCH_BATCHES) {
            block_count = size_max(block_count, launch_sweep(sweeper, &launch));
            collect_losses(sweeper, job, &launch);
            arguments->batch_count = 0;
        }
        launch.batch_indices[arguments->batch_count] = i;
        arguments->batches[arguments->batch_count++] = batch;
    }
    block_count = size_max(block_count, launch_sweep(sweeper, &launch));
    if (job->mode == SWEEP_MODE_LOSS || job->mode == SWEEP_MODE_TRANSPOSE)
        launch_reduction(sweeper, block_count);
    collect_losses(sweeper, job, &launch);
    return job->mode == SWEEP_MODE_LOSS && sweeper->pinned[0] == 0;
}

void cuda_sweeper_compute_residuals(CudaSweeper *sweeper, const SweepJob *job, double *residuals) {
    size_t bytes = job->batches->row_count * sizeof *residuals;
    cuda_buffer_reserve_zeroed(sweeper->device, &sweeper->rows, bytes);
    cuda_sweeper_run(sweeper, job);
    cuda_buffer_download(sweeper->device, &sweeper->rows, residuals, bytes);
}

void cuda_sweeper_apply_transpose(CudaSweeper *sweeper, const SweepJob *job, const double *vector,
                                  double *product) {
    cuda_buffer_upload(sweeper->device, &sweeper->rows, vector,
                       job->batches->row_count * sizeof *vector);
    cuda_sweeper_run(sweeper, job);
    cuda_buffer_download(sweeper->device, &sweeper->gradient, product,
                         evaluator_get_parameter_count(sweeper->evaluator) * sizeof *product);
}
