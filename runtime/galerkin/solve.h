// The Galerkin solver: patches for second-order systems in two or three dimensions of space.
#pragma once

#include "abi/patch_problem.h"
#include "runtime/objective/solve_types.h"

// As patches_solve(), for a problem with a WeakForm. If its coefficients or conditions turn out not
// to suit the method, it clears `is_supported`, and the result is meaningless.
SolveResult galerkin_solve(Arena *arena, const SolveRequest *request, const PatchProblem *problem,
                           bool *is_supported, Diagnostics *diagnostics);
