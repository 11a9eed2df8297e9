// Dense Cholesky factorisation of the normal equations, in host memory, for any evaluator.
#pragma once

#include "runtime/linalg/linear_solver.h"

// The first pass of a two-pass factorisation. Each further attempt has 10 times the shift.
constexpr double PRECONDITIONER_SHIFT = 1e-15; // relative to the trace
constexpr int MAX_SHIFT_ATTEMPTS = 4;

extern const LinearSolverOps DENSE_SOLVER_OPS;
