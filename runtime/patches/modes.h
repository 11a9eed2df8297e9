// Solves an eigenproblem on patches.
#pragma once

#include "abi/patch_problem.h"
#include "runtime/objective/solve_types.h"

// The solution's fields are those of each mode in turn, and its unknowns are the eigenvalues.
SolveResult patches_solve_modes(Arena *arena, const SolveRequest *request,
                                const PatchProblem *problem, Diagnostics *diagnostics);
