// Splits an inverse problem into a forward problem, which has a unique solution for given unknowns,
// and the terms that the unknowns are fitted to.
#pragma once

#include "ir/problem.h"

typedef struct {
    // The fitted terms have weight 0 in it. An ordinary differential equation whose data stand in
    // for initial values has a further term and unknown for each, after the declared ones.
    const Problem *forward; // nullptr if there is no such split
    const char *refusal;    // why not, as a clause
    const bool *is_fitted;  // for each term
    bool has_data;          // else the fitted terms are conditions
    double *first_guess;    // for each unknown of `forward`
    const bool *is_coefficient;
    const Term *normalisation; // if the split is refused since only this term excludes fields of 0
} ProblemSplit;

// Whether it has an unknown, or a term on a table.
bool problem_is_inverse(const Problem *problem);

ProblemSplit problem_split(Arena *arena, const Problem *problem);

// The points of a fitted term: its table, or the single point of a condition.
TermTable problem_get_fitted_rows(Arena *arena, const Problem *problem, int index);
