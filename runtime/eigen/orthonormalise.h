// Makes eigenvectors orthonormal, as far as that keeps them eigenvectors.
#pragma once

#include "support/arena.h"

#include <complex.h>

typedef struct {
    int count;
    const double complex *eigenvalues;
    const double *errors; // how far each eigenvector may be from one, in units of the eigenvalue
    // The fields are complex, so the vectors come in pairs u and i u. The candidates are then the
    // `count` vectors and i times each; otherwise they are the vectors alone.
    bool is_complex;
    const double *gram; // the candidates' inner products, which need not be positive
} EigenvectorSet;

typedef struct {
    int count;
    const int *sources;    // for each mode, the index of its eigenvalue
    const double *weights; // for each mode, a column with the weight of each candidate
} OrthonormalModes;

// Two modes become orthogonal if their eigenvalues are equal, or if they nearly are orthogonal
// already, as for a self-adjoint operator. With complex fields it keeps half of the modes.
OrthonormalModes eigen_orthonormalise(Arena *arena, EigenvectorSet set);
