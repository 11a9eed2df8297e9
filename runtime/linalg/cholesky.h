// Gram matrices and Cholesky factors, as single-threaded OpenBLAS calls on a pool's threads.
// Matrices are stored by columns. Operations return early when the pool is cancelled.
#pragma once

#include "runtime/parallel/thread_pool.h"

typedef struct {
    double *values;
    size_t row_count, column_count, stride;
} DenseMatrix;

// A symmetric or lower triangular matrix. The upper triangle is not used.
typedef struct {
    double *values;
    size_t size, stride;
} Triangle;

// gram += alpha A^T A if `is_transposed`, and else alpha A A^T.
void gram_add_product(ThreadPool *pool, Triangle gram, double alpha, DenseMatrix a,
                      bool is_transposed);

// Overwrites the matrix with L, where L L^T = matrix. False if it is not numerically positive
// definite, or after cancellation.
[[nodiscard]] bool cholesky_factor(ThreadPool *pool, Triangle matrix);

// a = a L^-T.
void cholesky_divide_rows(ThreadPool *pool, Triangle factor, DenseMatrix a);

// vector = L^-T vector if `is_transposed`, and else L^-1 vector.
void cholesky_substitute(Triangle factor, bool is_transposed, double *vector);
