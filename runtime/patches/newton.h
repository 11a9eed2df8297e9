// Solves the least-squares problem of one discretisation.
#pragma once

#include "runtime/patches/discretisation.h"

// Damped Gauss-Newton, which reuses factors while they serve; one step if the problem is linear.
// It stops at a relative step below `tolerance`, or with 0 below the discretisation error. Returns
// whether it converged. It leaves the residual and the indicators in the discretisation.
bool newton_solve(Discretisation *discretisation, double tolerance, int max_steps);

// Linearly implicit Euler steps in pseudo-time, which approach a stable steady state.
void newton_follow_pseudo_time(Discretisation *discretisation);

// Whether the current state has a reaction term that could make a steady state unstable, or a
// Jacobian that is singular. Newton's method would then select a branch by chance.
bool newton_needs_pseudo_time(Discretisation *discretisation);

// The smallest ratio of weighted residual to root mean square over all changes of the fields, by
// inverse iteration.
typedef struct {
    double value;
    const PatchElement *cell; // in which that change is largest
    int field;
} SingularValue;

SingularValue newton_find_singular_value(Discretisation *discretisation);

// Copies of all coefficients, which are valid until the discretisation is updated.
double *discretisation_copy_state(Arena *arena, const Discretisation *discretisation);
void discretisation_swap_state(Discretisation *discretisation, double *state);

// Makes a copy the cells' `saved` coefficients.
void discretisation_set_saved(Discretisation *discretisation, const double *state);
