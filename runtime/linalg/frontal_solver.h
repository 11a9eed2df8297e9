// A direct solver for a sum of dense element matrices. An element's unknowns are its own, which
// static condensation eliminates, and then those of its links, which multifrontal.h eliminates.
// With several ranks, as in distributed_traces.h, factoring and solving are collective.
#pragma once

#include "runtime/linalg/element_system.h"

typedef struct FrontalSolver FrontalSolver;

// Of `pattern` only the pool, the links, and each element's `column_count`, `shared_row_count`,
// links and offsets count. It must outlive the solver. A vector holds the own unknowns of each
// element, and then those of each link.
FrontalSolver *frontal_solver_create(const ElementSystem *pattern);
void frontal_solver_free(FrontalSolver *solver);

// The peak memory of a factorisation on one rank, and the part of it that each of several needs.
double frontal_solver_estimate_bytes(const FrontalSolver *solver, MatrixKind kind);
double frontal_solver_get_memory_share(const FrontalSolver *solver);

// Adds an element's square matrix to a zeroed, column-major one. It runs on any thread.
typedef void ElementAssembler(void *context, int element, double *matrix);

// False if the matrix is not of that kind, if a pivot is 0, or if the pool was cancelled.
bool frontal_solver_factor(FrontalSolver *solver, MatrixKind kind, ElementAssembler *assemble,
                           void *context);

// Solves in place. Unless the system is distributed, it may run in a task.
void frontal_solver_solve(const FrontalSolver *solver, double *vector);
