// Divides the elements of a system among MPI ranks, whose sparse solver factors the traces.
#pragma once

#include "runtime/linalg/element_system.h"

// The elements that this rank assembles and condenses: a run of about equal work. All of them if
// there is one rank, or if the system is too small to repay the messages.
Range element_system_get_own_range(const ElementSystem *system);

bool element_system_is_distributed(const ElementSystem *system);

// Sums a vector over the ranks, if the system is distributed.
void element_system_sum_over_ranks(const ElementSystem *system, double *values, size_t count);

// The functions below are collective, and run on thread 0.

// Factors the sum of the ranks' Schur complements, and frees those. `*factors` starts as NULL.
// False on all ranks if that fails.
bool distributed_traces_factor(const ElementSystem *system, void **factors);

// Replaces each rank's summand of the right-hand side by the whole solution.
void distributed_traces_solve(const ElementSystem *system, void *factors, double *traces);

void distributed_traces_free(const ElementSystem *system, void *factors);
