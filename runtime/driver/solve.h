// The runtime's entry point: runs the user's `train` stages, or else the automatic solver.
#pragma once

#include "runtime/objective/solve_types.h"

// Diagnoses and advice are reported as warnings and notes, at the terms that they concern.
SolveResult solve(Arena *arena, const SolveRequest *request, Diagnostics *diagnostics);

// The kernels that a solve requests first, and the initial point count of a term.
KernelRequest solve_first_request(const ProblemInfo *info);
size_t solve_first_points(const ProblemInfo *info, int term);
