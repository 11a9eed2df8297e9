// Static checks of a problem, before any training.
#pragma once

#include "abi/network.h"
#include "ir/problem.h"

// Counts equations and conditions, and finds unused fields and unknowns and non-finite terms.
WellPosedness analyse_well_posedness(const Problem *problem);

// Reports the warnings that the pipeline stored in `problem->well_posedness`.
void check_well_posedness(const Problem *problem, Diagnostics *diagnostics);

// Returns false after reporting that a term needs more derivative channels than a kernel can have.
bool check_channel_limit(const Problem *problem, Architecture architecture,
                         Diagnostics *diagnostics);

typedef enum {
    EXACT_NOT_CHECKED, // the term reads a field or unknown that has no `exact`, or costs too much
    EXACT_HOLDS,
    EXACT_FAILS,
} ExactStatus;

typedef struct {
    ExactStatus outcome;
    double residual;     // the one of largest relative size
    double relative;     // `residual` over the sum of the magnitudes of its summands
    const double *point; // its coordinates
} ExactCheck;

// Substitutes `exact` into every residual at sample points, and warns of each term that fails
// (except data terms). Returns one result for each term.
const ExactCheck *check_exact_solution(Arena *arena, const Problem *problem,
                                       Diagnostics *diagnostics);
