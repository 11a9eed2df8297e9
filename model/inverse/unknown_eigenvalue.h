// An `unknown` that is the eigenvalue of a linear problem with one normalising condition.
#pragma once

#include "model/inverse/forward_problem.h"
#include "runtime/objective/solve_types.h"

// The eigenproblem for the two modes nearest to the first guess, or nullptr if it is not one.
const Problem *unknown_eigenvalue_create_problem(Arena *arena, const Problem *problem,
                                                 const ProblemSplit *split);

// Turns the converged result of that eigenproblem into one of `problem`. False if the nearest
// eigenvalue is multiple or out of bounds, or if no multiple of its mode meets the condition.
bool unknown_eigenvalue_normalise(Arena *arena, const Problem *problem, const ProblemSplit *split,
                                  SolveResult *result);
