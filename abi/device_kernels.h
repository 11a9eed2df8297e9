// The interface between generated GPU code and the runtime.
//
// A module has one sweep kernel, which holds a program for each CPU kernel that it replaces, and a
// few elementwise kernels. Each takes one argument structure by value, with 8-byte members only.
#pragma once

#include "abi/kernels.h"

typedef uint64_t DeviceAddress;

// Programs 0 to term_count - 1 are the terms' residuals. These follow.
enum { DEVICE_PROGRAM_VALUES, DEVICE_PROGRAM_STATE, DEVICE_EXTRA_PROGRAM_COUNT };

typedef enum {
    SWEEP_MODE_RESIDUALS, // sets rows[row]
    SWEEP_MODE_LOSS,      // sets block_losses, and adds the loss gradient to partials
    SWEEP_MODE_TRANSPOSE, // adds J^T rows to partials
    SWEEP_MODE_JACOBIAN,  // adds rows[row] * J[row] to jacobian[row - jacobian_first_row]
} SweepMode;

// A range of one batch's points. Rows are ordered by point, then output. Only SWEEP_MODE_LOSS reads
// the quadrature weights and scales.
typedef struct {
    uint64_t program;
    uint64_t first_block, block_count;
    uint64_t first_point, point_count;
    // If not 0, point i is element hash(pool_seed, i) of a pool of this many points.
    uint64_t pool_count, pool_seed;
    uint64_t first_row; // of the batch, in `rows`
    DeviceAddress points, quadrature_weights, scales;
    DeviceAddress targets;    // or 0
    double quadrature_factor; // multiplies quadrature_weights
    double weight;            // of the batch's loss in the gradient
} DeviceBatch;

enum { MAX_LAUNCH_BATCHES = 16 };

typedef struct {
    uint64_t mode, norm;
    double huber_delta;
    DeviceAddress packed_weights, unknowns, scalings;
    DeviceAddress partials; // block_count x partial_count, in the kernels' precision
    DeviceAddress block_losses, rows, jacobian;
    uint64_t jacobian_first_row, batch_count;
    DeviceBatch batches[MAX_LAUNCH_BATCHES]; // in ascending order of first_block
} SweepArguments;

// The reduction sums blocks in this many interleaved slices, REDUCTION_UNROLL blocks at a time.
enum {
    ELEMENTWISE_THREADS = 256,
    REDUCTION_SLICES = 8,
    REDUCTION_UNROLL = 4,
    REDUCTION_WEIGHTS_PER_BLOCK = ELEMENTWISE_THREADS / REDUCTION_SLICES,
};

// Sums `partials` into `gradient` in a fixed order, and zeroes them.
typedef struct {
    DeviceAddress partials, packed_indices, gradient;
    DeviceAddress non_finite; // a double that is set to 1 if the gradient holds Inf or NaN
    uint64_t round_count;     // of REDUCTION_SLICES * REDUCTION_UNROLL blocks each
} ReductionArguments;

// Copies `weights` to `packed_weights`, after one Adam step on them unless `gradient` is 0.
typedef struct {
    uint64_t count;
    DeviceAddress weights, packed_weights, packed_indices, transposed_indices;
    DeviceAddress gradient, first_moments, second_moments;
    double rate, epsilon, beta1, beta2;
} UpdateArguments;

// With one block for each row i of `jacobian`: squares[i] is the squared norm over the networks'
// weights, and squares[(1 + k) * stride + i] the squared entry of unknown k.
typedef struct {
    DeviceAddress jacobian, squares;
    uint64_t stride;
} RowNormArguments;

typedef enum {
    DEVICE_KERNEL_SWEEP,
    DEVICE_KERNEL_REDUCTION,
    DEVICE_KERNEL_UPDATE,
    DEVICE_KERNEL_ROW_NORMS,
    DEVICE_KERNEL_COUNT,
} DeviceKernel;

static inline const char *device_kernel_get_name(DeviceKernel kernel) {
    static const char *const names[] = {"sweep", "reduce_gradient", "update_weights",
                                        "compute_row_norms"};
    return names[kernel];
}

typedef struct DeviceRequest {
    KernelRequest kernels;
    size_t point_count; // of the largest batch; it selects the tile shape
    int multiprocessor_count;
    size_t max_shared_bytes; // per block
} DeviceRequest;

static inline bool device_requests_equal(const DeviceRequest *a, const DeviceRequest *b) {
    return architectures_equal(a->kernels.architecture, b->kernels.architecture) &&
           a->kernels.precision == b->kernels.precision &&
           a->kernels.jacobian == b->kernels.jacobian && a->point_count == b->point_count &&
           a->multiprocessor_count == b->multiprocessor_count &&
           a->max_shared_bytes == b->max_shared_bytes;
}

typedef struct DeviceModule {
    const char *image; // PTX
    bool has_jacobian; // SWEEP_MODE_JACOBIAN is supported
    int thread_count;  // of a block of the sweep
    size_t shared_bytes;
    const int *tile_points; // for each program; 0 if it has none, and must run on the CPU
    // The kernels read a padded copy of the weights, which also holds the transposed matrices. The
    // trained weights lie in its first `partial_count` elements.
    size_t packed_count, partial_count;
    const uint64_t *packed_indices, *transposed_indices; // for each weight
} DeviceModule;
