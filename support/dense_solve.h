// Small linear systems, for the layers below those that link LAPACK.
#pragma once

// Gauss-Jordan elimination of a positive semidefinite system of `size` rows of size + 1 values. The
// last column becomes the solution. Pivots below `tolerance` times the first are skipped.
static inline void dense_solve_semidefinite(int size, double *system, double tolerance) {
    double min_pivot = tolerance * system[0];
    for (int i = 0; i < size; i++) {
        double *row = system + i * (size + 1), scale = row[i] > min_pivot ? 1 / row[i] : 0;
        for (int k = 0; k <= size; k++)
            row[k] *= scale;
        for (int j = 0; j < size; j++) {
            double *other = system + j * (size + 1), factor = j == i ? 0 : other[i];
            for (int k = 0; k <= size; k++)
                other[k] -= factor * row[k];
        }
    }
}
