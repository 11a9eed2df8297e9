// The collocation points of one term, and a list of such batches.
//
// A row is one component of a residual at one point. The rows of a list are ordered by batch, then
// point, then component.
#pragma once

#include "abi/kernels.h"
#include "runtime/parallel/thread_pool.h"

typedef struct {
    const Kernel *kernel;
    size_t count, capacity;     // of points
    double *points;             // count x kernel->column_count
    double *quadrature_weights; // of each row; those of one component sum to 1
    double *targets;            // null, or the value to subtract from each row
    double mean_weight;         // of the term's `weight`, divided out of the quadrature weights
    double *scales;             // of each component, applied before the norm
    double weight;              // of the whole term in the loss
    size_t first_row;           // in the list
} Batch;

typedef struct {
    Batch *items;
    int count;
    size_t row_count;
    Arena *arena; // for the points of a copy; null in an objective's own list
} BatchList;

// Keeps the scales and the weight, and the arrays if they are large enough. False if memory is
// exhausted.
[[nodiscard]] bool batch_reserve(Batch *batch, Arena *arena, const Kernel *kernel, size_t capacity);

// `point_weights` has a value for each point and `row_mask` one for each row; either may be null.
// Rows whose mask is false get a quadrature weight of 0.
void batch_set_points(Batch *batch, const double *points, size_t count, const double *point_weights,
                      const bool *row_mask);

// Multiplies each point's quadrature weights by its factor, and normalises them again.
void batch_reweight(Batch *batch, const double *factors);

static inline size_t batch_get_row_count(const Batch *batch) {
    return batch->count ? batch->count * (size_t)batch->kernel->output_count : 0;
}

// Relative to batch->first_row.
static inline size_t batch_get_row(const Batch *batch, size_t point, int component) {
    return point * (size_t)batch->kernel->output_count + (size_t)component;
}

static inline const double *batch_get_point(const Batch *batch, size_t point) {
    return batch->points + point * (size_t)batch->kernel->column_count;
}

// The weighted means of value^2 and of |value| over one component. `values` has the list's rows.
double batch_compute_mean_square(const Batch *batch, const double *values, int component);
double batch_compute_mean_magnitude(const Batch *batch, const double *values, int component);

// Sets each `first_row`, and `row_count`.
void batch_list_index_rows(BatchList *batches);

// A list of this batch alone, whose `first_row` becomes 0.
BatchList batch_list_wrap(Batch *batch);

int batch_list_count_components(const BatchList *batches);

// The last row boundary between two points at or before `row`.
size_t batch_list_round_down_to_point(const BatchList *batches, size_t row);
