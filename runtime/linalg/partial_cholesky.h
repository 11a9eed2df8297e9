// The dense step of a multifrontal Cholesky factorisation.
#pragma once

#include "runtime/parallel/thread_pool.h"

// A matrix of order `size`: its first `pivot_count` columns in `panel`, and the remaining square in
// `update`. Both are column-major, and an entry has `width` doubles. Cholesky's method reads the
// lower triangle, and takes a complex matrix as symmetric, not Hermitian.
typedef struct {
    double *panel, *update;
    int size, pivot_count, width;
} FrontMatrix;

// Factors the panel in place, and turns `update` into the Schur complement. Large matrices go by
// tiles, which run on `pool` unless that is NULL; the result does not depend on it. False if a
// real pivot is not positive, or if the pool was cancelled.
bool front_factor_cholesky(FrontMatrix matrix, ThreadPool *pool);

void front_substitute_cholesky(FrontMatrix matrix, bool is_forward, double *vector);
