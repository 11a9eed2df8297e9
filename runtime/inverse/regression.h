// Linear least squares for a step of the unknowns, with a smoothness prior on unknown functions.
#pragma once

#include "abi/problem_info.h"

// The problem min |r + J step|^2 + |penalties * (values + step)|^2. Matrices are column-major.
typedef struct {
    const Unknown *unknowns;
    const double *values;
    int count;
    size_t row_count;
    const double *matrix;  // [J r]
    double *triangle;      // its QR factor, of order count + 1
    double *column_norms;  // of J
    double *penalties;     // 0 but for the higher coefficients of a function
    double rank_tolerance; // the relative accuracy of J
    double min_residual;   // the norm below which the choice of penalties does not trust the model
    bool is_damped;        // private: the columns are scaled for the trust region
} Regression;

// Sets `triangle`, `column_norms` and `penalties`. The last maximise the marginal likelihood.
void regression_prepare(Arena *arena, Regression *regression);

// The Levenberg-Marquardt step whose scaled norm is at most `radius`, within the bounds.
void regression_solve(const Regression *regression, double radius, const double *min_steps,
                      const double *max_steps, double *step);

// The step for another vector of residuals, without the prior's pull.
void regression_solve_for(const Regression *regression, const double *residuals, double *step);

double regression_measure_step(const Regression *regression, const double *step);

// |J step|, or with `adds_residual` |r + J step|.
double regression_predict_norm(const Regression *regression, const double *step,
                               bool adds_residual);

// |penalties * (values + step)|
double regression_measure_penalty(const Regression *regression, const double *step);

// The first coefficient of a function whose multiples fit equally well, or -1.
int regression_find_free_factor(const Regression *regression);

// Whether the other unknowns cannot cancel the effect of each.
void regression_check_identifiability(const Regression *regression, bool *is_determined);

// A square factor L of the covariance L L^T of the unknowns after `step`, by rows. NULL if the fit
// leaves no degree of freedom to estimate the noise.
double *regression_factor_covariance(Arena *arena, const Regression *regression,
                                     const double *step);
