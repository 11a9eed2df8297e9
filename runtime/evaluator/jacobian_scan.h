// Computes a Jacobian in blocks of rows, so that memory does not grow with the points.
#pragma once

#include "runtime/evaluator/residual_evaluator.h"

// Zero-initialise it. It keeps its memory from one scan to the next.
typedef struct {
    Arena arena;
    double *values;
    size_t capacity;
} JacobianBuffer;

void jacobian_buffer_free(JacobianBuffer *buffer);

// May overwrite the block's values.
typedef void BlockVisitor(void *context, JacobianBlock block);

// Visits this rank's blocks of diag(row_scales) J. They have at most `max_rows` rows, or a size
// that suits the cache if that is 0. Stops when the pool is cancelled. False if memory is
// exhausted.
[[nodiscard]] bool jacobian_scan(ResidualEvaluator *evaluator, const BatchList *batches,
                                 const double *row_scales, size_t max_rows, JacobianBuffer *buffer,
                                 BlockVisitor *visit, void *context);

// A leading dimension of at least `length` that starts each column on a cache line and spreads the
// columns over the cache's sets.
static inline size_t pad_leading_dimension(size_t length) {
    return ((length + 7) / 8 | 1U) * 8;
}
