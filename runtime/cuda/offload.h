// The state of an evaluator that is offloaded to a GPU, shared by its operations and its linear
// solver. The CPU evaluator that it wraps runs the batches that the module lacks, and takes over
// after a device error.
#pragma once

#include "runtime/cuda/sweeper.h"

typedef enum {
    GRADIENT_IN_CPU_EVALUATOR,
    GRADIENT_ON_HOST,   // in `gradient`: the sum of all ranks and of the CPU's batches
    GRADIENT_ON_DEVICE, // in sweeper.gradient alone
} GradientLocation;

typedef struct {
    ResidualEvaluator *evaluator;
    const ResidualOps *cpu_ops;
    CudaDevice *device;
    CudaSweeper sweeper;
    Arena arena;
    bool uses_linear_algebra; // the module has Jacobian kernels, and cuBLAS is open
    CudaBuffer jacobian, operand, result, moments;
    bool is_device_stale; // the host has newer parameters
    // While Adam runs on the device, the host's weights and these moments are stale.
    double *host_moments[2];
    GradientLocation gradient_location;
    bool is_gradient_complete_on_device;
    double *gradient, *partial_gradient, *product;
} Offload;

// Brings the host's weights and Adam's moments up to date.
void offload_synchronise_host(Offload *offload);

// Returns whether an operation should run on the GPU, whose parameters are then up to date.
// Otherwise the host's are.
bool offload_begin(Offload *offload);

// Returns whether the GPU has worked on every rank. If not, the operation must be repeated on the
// CPU, and the host's parameters are up to date. Collective.
bool offload_end(Offload *offload);

// Counts the GPU's time for `flops` operations on the thread pool's clock, whose unit is a CPU's.
void offload_add_flops(const Offload *offload, double flops);
double offload_convert_flops(double flops);

// Whether the batch has points and no GPU program.
bool offload_is_cpu_batch(const Offload *offload, const Batch *batch);

// Rows of diag(row_scales) J in device memory, one after another: by columns, an n x m matrix.
typedef struct {
    Range rows;
    DeviceAddress values;
} DeviceBlock;

typedef void DeviceBlockVisitor(void *context, DeviceBlock block);

// Visits this rank's blocks, or with `is_single_block` all rows at once on every rank. Null
// `row_scales` are ones. The visitor may overwrite the block.
void offload_scan_jacobian(Offload *offload, const BatchList *batches, const double *row_scales,
                           bool is_single_block, DeviceBlockVisitor *visit, void *context);
