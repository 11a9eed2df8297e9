// Connects the fitted terms of an inverse problem to the patch solver.
#pragma once

#include "abi/patch_problem.h"
#include "model/inverse/forward_problem.h"
#include "runtime/objective/solve_types.h"

// Starts from the unknowns of `solution`, which may be null.
void inverse_set_first_guess(const ProblemSplit *split, const ProblemInfo *info,
                             const Solution *solution);

// `forward` is the compiled lowering of the split's forward problem.
SolveResult inverse_solve(Arena *arena, SolveRequest request, const ProblemSplit *split,
                          const PatchProblem *forward, Diagnostics *diagnostics);
