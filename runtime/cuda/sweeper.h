// The device side of one evaluator: its parameters and points in GPU memory, and the launches of
// its module. It knows nothing of ranks or of the CPU. Failures are left in device->error.
#pragma once

#include "runtime/cuda/device.h"
#include "runtime/evaluator/residual_evaluator.h"

typedef struct {
    CudaDevice *device;
    const CudaModule *module;
    const ResidualEvaluator *evaluator;
    Arena arena;
    size_t max_blocks;
    CudaBuffer weights, packed_weights, packed_indices, transposed_indices, scalings;
    CudaBuffer partials, gradient, rows;
    double *pinned; // written by kernels: the non-finite flag, then a loss for each block
    struct UploadedBatch *uploads;
    int upload_count;
    struct DevicePool *pools; // for each program
    uint64_t pool_seed;
} CudaSweeper;

void cuda_sweeper_open(CudaSweeper *sweeper, CudaDevice *device, const DeviceModule *description,
                       const ResidualEvaluator *evaluator);
void cuda_sweeper_close(CudaSweeper *sweeper);

// Whether the module has a program for this CPU kernel.
bool cuda_sweeper_supports(const CudaSweeper *sweeper, const Kernel *kernel);

// Copies the evaluator's weights and scalings to the device.
void cuda_sweeper_upload_parameters(CudaSweeper *sweeper);

// One Adam step from `gradient`. `moments` holds the first moments, then the second.
void cuda_sweeper_apply_update(CudaSweeper *sweeper, AdamStep step, DeviceAddress moments);

// From now on, SWEEP_MODE_LOSS draws each batch's points at random from the larger batch of the
// same kernel in `pools`, if there is one. Null ends that.
void cuda_sweeper_set_pools(CudaSweeper *sweeper, const BatchList *pools);

typedef struct {
    SweepMode mode;
    const BatchList *batches; // those that are not supported are skipped
    Range rows;               // only the points within these rows are swept
    int part, part_count;     // and of those in each batch, only this part
    LossNorm norm;
    double *losses;         // in SWEEP_MODE_LOSS, set for each batch
    DeviceAddress jacobian; // in SWEEP_MODE_JACOBIAN: zeros, starting at rows.begin
} SweepJob;

// The job reads or writes sweeper->rows, and leaves any gradient in sweeper->gradient. It is
// asynchronous except in SWEEP_MODE_LOSS, where it returns whether the gradient is finite.
bool cuda_sweeper_run(CudaSweeper *sweeper, const SweepJob *job);

// The same with host vectors, in SWEEP_MODE_RESIDUALS and SWEEP_MODE_TRANSPOSE. Rows that the job
// skips are 0.
void cuda_sweeper_compute_residuals(CudaSweeper *sweeper, const SweepJob *job, double *residuals);
void cuda_sweeper_apply_transpose(CudaSweeper *sweeper, const SweepJob *job, const double *vector,
                                  double *product);

// The points of `batch` that begin within `rows`.
Range batch_find_points(const Batch *batch, Range rows);
