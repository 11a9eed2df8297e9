// The patch solver: adaptive least squares with a local polynomial basis.
#pragma once

#include "abi/patch_problem.h"
#include "runtime/objective/solve_types.h"

// Uses the request's info, threads, observer, and a `start` that has patches. The reasons for a
// result that has not converged are reported as warnings.
SolveResult patches_solve(Arena *arena, const SolveRequest *request, const PatchProblem *problem,
                          Diagnostics *diagnostics);
