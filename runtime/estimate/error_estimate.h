// The a posteriori error estimate of one trained network, from its linearisation on dense
// validation points.
#pragma once

#include "runtime/estimate/validation_residual.h"
#include "runtime/objective/objective.h"

// What determines the additive constant of a field. Unless it is GAUGE_FIXED, only differences of
// the field count.
typedef enum {
    GAUGE_FIXED,
    GAUGE_PINNED, // by conditions at single points only
    GAUGE_FREE,
} GaugeStatus;

typedef struct {
    Affine statistics; // the mean and standard deviation of its values
    double error;      // absolute, as a root mean square; infinite if it could not be estimated
    Affine correction; // the mean and standard deviation of its change in a Newton step
    GaugeStatus gauge;
} FieldEstimate;

typedef struct {
    FieldEstimate *fields;
    // The largest ratio of relative field change to scaled residual change. Its direction is the
    // near-null mode, which is largest in this field and at this point.
    double stability_constant;
    int null_mode_field;
    double *null_mode_point;
    bool is_residual_smooth; // mostly in low modes, unlike a lack of resolution
    // The field change that the extended conditions' residual causes for each unit of its norm,
    // over that of the other terms. It needs the two-pass factorisation, and is otherwise 0.
    double condition_influence;
    // The data misfit and its autocorrelated part, relative to the variation of the data.
    double misfit, misfit_pattern;
} ErrorEstimate;

// The relative error of the worst field, where `scales` are the denominators.
double error_estimate_get_relative(const ErrorEstimate *estimate, int field_count,
                                   const double *scales);

// The relative error that a rough residual of this size is assumed to cause.
double error_estimate_amplify(const PolicyParameters *policy, double stability_constant,
                              double residual);

// Several points for each analysed parameter, with unbiased quadrature weights. `training` gives
// the table rows and the terms' factors.
Sampling error_estimate_get_sampling(const Objective *objective, Sampling training,
                                     SampleMethod method);

// Draws them, half where the residuals are largest. False after failing the solve.
bool error_estimate_draw_points(Objective *objective, Sampling training, Random random,
                                Arena *arena, BatchList *batches);

typedef struct {
    // The extra factor that the data terms' weights contain. Below 1 their misfit is noise: they
    // constrain the fields, but their residuals do not count.
    double data_weight;
    bool is_two_pass;
    // Null, or independent points on which the near-null mode must be confirmed. With a tiny
    // damping it can hide its residual between the points of the linearisation.
    const BatchList *confirmation;
} EstimateOptions;

ErrorEstimate error_estimate_compute(Objective *objective, BatchList *batches,
                                     EstimateOptions options, Arena *arena);

// The standard deviation that the noise of the data causes in the worst field, relative to
// `scales`. The batches must have the weights of training. NaN if it could not be computed.
double error_estimate_compute_noise(Objective *objective, const BatchList *batches,
                                    const double *scales);
