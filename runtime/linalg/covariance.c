#include "runtime/linalg/covariance.h"

#include "support/arena.h"

#include <lapacke.h>
#include <math.h>

void covariance_factor_in_place(int n, double *covariance) {
    Arena scratch = {};
    double *deviations = ARENA_ARRAY(&scratch, double, n),
           *eigenvalues = ARENA_ARRAY(&scratch, double, n);
    for (int j = 0; j < n; j++)
        deviations[j] = sqrt(fmax(covariance[j * n + j], 0));
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            covariance[i * n + j] = deviations[i] > 0 && deviations[j] > 0
                                        ? covariance[i * n + j] / deviations[i] / deviations[j]
                                        : 0;
    LAPACKE_dsyev(LAPACK_ROW_MAJOR, 'V', 'U', n, covariance, n, eigenvalues);
    for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
            covariance[j * n + k] *= deviations[j] * sqrt(fmax(eigenvalues[k], 0));
    arena_free(&scratch);
}
