// The state that the iteration of a fit and its verdict share.
#pragma once

#include "runtime/inverse/fit.h"
#include "runtime/inverse/iterate.h"

typedef struct {
    const FitProblem *problem;
    SolveContext *context;
    PatchSolver prototype; // of each forward solve
    Iterate current;
    double *row_weights;
    double variation; // the norm of the weighted rows at a relative misfit of 1
    // About `current`:
    LinearModel model;
    Regression regression;
    double *step;      // undamped
    double step_error; // the relative error of the extrapolation along it
} Fit;

typedef struct {
    double size;    // of the worst group, relative to the variation of its data
    double pattern; // its autocorrelated part
} Misfit;

// After the step.
Misfit fit_measure_misfit(const Fit *fit);

// The step by which the unknowns would differ at the lower degree. Returns the relative error of
// the fields that this implies.
double fit_propagate_error(const Fit *fit, double *step);

// Takes the step, and sets the context's result.
void fit_conclude(Fit *fit, bool has_converged);
