// A trained network's problem, linearised on given points: A is the Jacobian of the scaled
// residuals, and A^T A is factored with the smallest damping that rounding allows.
//
// If that would cost too much, A is restricted to the unknowns, the output layers and an even
// sample of the other weights. The evaluator then skips the other columns until it is closed.
#pragma once

#include "runtime/linalg/linear_solver.h"
#include "runtime/objective/objective.h"

typedef struct {
    Objective *objective;
    const BatchList *batches;
    Arena arena;
    LinearSolver *solver;
    double damping; // of the factor
    double *residuals, *row_scales;
    const size_t *columns; // the parameters of A, in ascending order
    size_t column_count;
    // For each parameter, the norm of its column of A: over all rows, and over those of the terms
    // that have more than one point.
    double *column_norms, *distributed_column_norms;
} Linearisation;

// How many parameters of the objective's network are analysed.
size_t linearisation_count_columns(const Objective *objective);

// False if the Jacobian is not finite or memory is exhausted. Close it in either case.
bool linearisation_open(Linearisation *linearisation, Objective *objective,
                        const BatchList *batches, bool is_two_pass);
// The same with the higher coefficients of unknown functions held fixed.
bool linearisation_open_with_fixed_shapes(Linearisation *linearisation, Objective *objective,
                                          const BatchList *batches);

void linearisation_close(Linearisation *linearisation);

// product = A direction. Returns its norm.
double linearisation_apply(const Linearisation *linearisation, const double *direction,
                           double *product);

// The step that minimises |A step + scaled_residuals|.
void linearisation_solve(const Linearisation *linearisation, const double *scaled_residuals,
                         double *step);
