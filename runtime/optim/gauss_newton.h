// Levenberg-Marquardt. Norms other than the square use iteratively reweighted least squares.
//
// Each step is corrected for the curvature of the model: the damped problem is solved again with
// the residuals at the trial point and the same factor (the chord method). The first correction is
// the geodesic acceleration of Transtrum and Sethna, and Anderson mixing combines the later ones.
#pragma once

#include "runtime/linalg/linear_solver.h"
#include "runtime/objective/loss_weighting.h"
#include "runtime/optim/optimiser.h"

typedef struct {
    Optimiser base;
    LossWeighting *weighting; // updated after each step; the caller applies it
    LinearSolver *linear_solver;
    const BatchList *sketch; // null, or a subsample from which to form the Gram matrix
    double damping;          // relative to the trace of the Gram matrix
    double weight_decay;     // the coefficient of the networks' squared weights in the loss
    bool is_high_precision;  // allows two-pass factorisations, and more corrections
    double *losses;          // unweighted, of each batch after the last step
    double *residuals;       // after the last step

    Arena arena;
    size_t row_capacity;
    double *row_scales, *sketch_row_scales, *trial_residuals, *row_vector;
    double *start_parameters, *best_parameters, *anderson_vectors;
} GaussNewton;

// A `damping` of 0 selects the default. False after failing the solve. Close it in either case.
bool gauss_newton_open(GaussNewton *optimiser, Objective *objective, LossWeighting *weighting,
                       double damping);
void gauss_newton_close(GaussNewton *optimiser);
