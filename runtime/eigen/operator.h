// The eigenproblem A x = lambda B x, as a discretisation offers it to the eigensolver.
#pragma once

#include <stddef.h>

// Implementations embed it as their first member. The Euclidean norm of their vectors should
// resemble the L2 norm of the fields. Neither A nor B need be symmetric, square or of full rank.
typedef struct ShiftInvertOperator {
    size_t size;
    double shift;
    // Sets y = (A - shift B)^-1 B x. False cancels the eigensolver.
    bool (*apply)(struct ShiftInvertOperator *self, const double *x, double *y);
} ShiftInvertOperator;
