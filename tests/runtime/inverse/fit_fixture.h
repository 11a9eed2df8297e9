// Measurements of closed-form solutions, and least-squares fits that use no solver of pdec.
#pragma once

#include "model/model.h"
#include "tests/api/models.h"

enum { MAX_FIT_PARAMETERS = 6 };

typedef double ClosedForm(const double *parameters, double x, double t);

typedef struct {
    ClosedForm *function;
    int parameter_count;
    double truth[MAX_FIT_PARAMETERS];
    int row_count;
    double noise, noise_slope; // its standard deviation is noise + noise_slope * |value|
} Experiment;

typedef struct {
    double values[MAX_FIT_PARAMETERS], standard_errors[MAX_FIT_PARAMETERS];
    double robust_errors[MAX_FIT_PARAMETERS]; // by White's estimator
} ReferenceFit;

// Writes the columns x, t and u at random points of the unit square, and fits them by Gauss-Newton.
ReferenceFit write_experiment(const char *path, Experiment experiment);

// Appends the table `obs`, if obs.csv exists, and the settings. The status must be `expected`.
Model *solve_inverse(const char *text, const char *settings, pdec_status expected);

// The declared unknowns differ from the reference by at most `tolerance` standard errors, and their
// standard errors by at most that fraction. It frees the model.
void assert_matches_reference(Model *model, const ReferenceFit *reference, double tolerance);
