// The implicitly restarted Arnoldi method of ARPACK, with deflation.
#pragma once

#include "runtime/eigen/operator.h"
#include "support/arena.h"

#include <complex.h>

// Orthonormal columns of `size` values.
typedef struct {
    double *columns;
    size_t size;
    int count;
} Subspace;

// Removes the basis from `vector`, and returns the norm of the rest.
double subspace_deflate(Subspace basis, double *vector);

typedef struct {
    Subspace deflated; // an invariant subspace, which is left out
    const double *start;
    int count;
    double tolerance;
    double scale; // of lambda - shift; ARPACK's tolerance is absolute for small Ritz values
} ArnoldiRequest;

typedef struct {
    Subspace schur_vectors;      // those that converged; a complex pair may add one to the count
    double complex *eigenvalues; // one for each
    bool is_cancelled;
} ArnoldiResult;

// Finds the eigenvalues nearest to the shift. Calls on different threads take turns.
ArnoldiResult arnoldi_run(Arena *arena, ShiftInvertOperator *op, ArnoldiRequest request);
