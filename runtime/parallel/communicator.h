// The MPI ranks that solve one problem together. Every rank holds the same points and parameters
// and takes the same decisions; only kernel evaluations and sparse factors are divided among them.
#pragma once

#include <stddef.h>

// Implementations embed it as their first member.
typedef struct Communicator {
    int rank, size;
    // All-reduce: replaces `values` on every rank by their sums over the ranks.
    void (*sum)(struct Communicator *communicator, double *values, size_t count);
    const struct pdec_sparse_solver *sparse_solver; // or NULL
} Communicator;
