// Inverse problems on patches: Levenberg-Marquardt in the unknowns, over solutions of the forward
// problem and their sensitivities.
#pragma once

#include "abi/patch_problem.h"
#include "runtime/inverse/observations.h"
#include "runtime/objective/solve_types.h"

typedef struct {
    const PatchProblem *forward; // its info is the request's
    const Observations *observations;
    const double *first_guess;  // of each unknown
    const bool *is_coefficient; // for each unknown: it multiplies a field, so its sign matters
} FitProblem;

// It fails, with an error, if the forward problem has no unique solution at the first guess.
SolveResult patches_fit(Arena *arena, const SolveRequest *request, const FitProblem *problem,
                        Diagnostics *diagnostics);
