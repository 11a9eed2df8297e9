// Radau IIA collocation on [0, 1], with an even number of stages (Hairer and Wanner, Solving
// Ordinary Differential Equations II, section IV.8).
#pragma once

#include "runtime/galerkin/sites.h"

#include <complex.h>

// Matrices are by rows.
typedef struct {
    int stage_count;
    double nodes[MAX_STAGES];
    // From the stages' values less the value at 0 to their derivatives.
    double differentiation[MAX_STAGES][MAX_STAGES];
    // One of each conjugate pair of its eigenvalues, with the left and right eigenvectors.
    double complex eigenvalues[MAX_STAGES / 2], left[MAX_STAGES / 2][MAX_STAGES],
        right[MAX_STAGES / 2][MAX_STAGES];
    // To the Legendre coefficients, from the value at 0 and then the stages'.
    double to_modes[MAX_STAGES + 1][MAX_STAGES + 1];
    double extrapolation[MAX_STAGES]; // from the stages alone to 0
} RadauRule;

RadauRule radau_create(int stage_count);
