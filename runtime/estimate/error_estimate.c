#include "runtime/estimate/error_estimate.h"

#include "runtime/estimate/autocorrelation.h"
#include "runtime/estimate/field_jacobian.h"
#include "runtime/objective/scaling.h"

#include <cblas.h>

static constexpr size_t MIN_VALIDATION_POINTS = 1024;
static constexpr int POWER_ITERATIONS = 6;
static constexpr int NOISE_SAMPLES = 8;
static constexpr uint64_t STREAM_ESTIMATE = 1U << 31U;

Sampling error_estimate_get_sampling(const Objective *objective, Sampling training,
                                     SampleMethod method) {
    double count = objective->context->policy->validation_per_parameter *
                   (double)linearisation_count_columns(objective);
    return (Sampling){.method = method,
                      .counts[TERM_DATA] = training.counts[TERM_DATA],
                      .interior_count = (size_t)count + MIN_VALIDATION_POINTS,
                      .importance_exponent = 1,
                      .term_factors = training.term_factors};
}

bool error_estimate_draw_points(Objective *objective, Sampling training, Random random,
                                Arena *arena, BatchList *batches) {
    *batches = objective_copy_batches(objective, arena);
    return objective_draw_points(objective, batches,
                                 error_estimate_get_sampling(objective, training, SAMPLE_ADAPTIVE),
                                 random_branch(random, STREAM_ESTIMATE));
}

// The reference for the misfit is the misfit of constant fields.
static void measure_misfit(Objective *objective, const BatchList *batches, Arena *scratch,
                           ErrorEstimate *estimate) {
    double *parameters = evaluator_copy_parameters(objective->evaluator, scratch);
    scaling_multiply_output_layers(objective, 0);
    const double *constant_residuals = objective_compute_residuals(objective, batches, scratch);
    evaluator_set_parameters(objective->evaluator, parameters);
    const double *residuals = objective_compute_residuals(objective, batches, scratch);
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        for (int k = 0; objective_is_data_term(objective, b) && k < batch->kernel->output_count;
             k++) {
            double misfit = sqrt(batch_compute_mean_square(batch, residuals, k) /
                                 batch_compute_mean_square(batch, constant_residuals, k));
            double correlation =
                autocorrelation_compute(objective, batch, residuals, k).significant;
            estimate->misfit = fmax(estimate->misfit, misfit);
            estimate->misfit_pattern = fmax(estimate->misfit_pattern, misfit * sqrt(correlation));
        }
    }
}

// The norm of a residual's projection onto constants and the first `axis_count` coordinates.
static double project_onto_low_modes(const Linearisation *linearisation, const Batch *batch,
                                     int component, int axis_count) {
    double moments[MAX_AXES + 1] = {};
    for (size_t i = 0; i < batch->count; i++) {
        size_t row = batch_get_row(batch, i, component);
        if (!(batch->quadrature_weights[row] > 0))
            continue;
        double part =
            batch->quadrature_weights[row] * linearisation->residuals[batch->first_row + row];
        moments[axis_count] += part;
        for (int axis = 0; axis < axis_count; axis++) {
            Affine scaling = linearisation->objective->evaluator->scalings[axis];
            moments[axis] +=
                part * (batch_get_point(batch, i)[axis] - scaling.offset) / scaling.scale;
        }
    }
    return cblas_dnrm2(axis_count + 1, moments, 1);
}

typedef struct {
    double total;     // from the mean magnitudes of the rows that count
    double low_modes; // of the terms other than data
    double *rows;     // scaled, and 0 where they do not count
} ScaledResidual;

static ScaledResidual measure_residual(Linearisation *linearisation, bool is_data_noisy) {
    const Objective *objective = linearisation->objective;
    const BatchList *batches = linearisation->batches;
    ScaledResidual residual = {.rows =
                                   ARENA_ARRAY(&linearisation->arena, double, batches->row_count)};
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        bool is_data = objective_is_data_term(objective, b);
        if (is_data_noisy && is_data)
            continue;
        for (size_t row = batch->first_row; row < batch->first_row + batch_get_row_count(batch);
             row++)
            residual.rows[row] = linearisation->row_scales[row] * linearisation->residuals[row];
        // Only equations extend along every axis.
        int axis_count =
            objective->sources[b].term->kind == TERM_PDE ? objective->domain.axis_count : 0;
        for (int k = 0; k < batch->kernel->output_count; k++) {
            double scale = sqrt(batch->weight) * batch->scales[k];
            residual.total =
                hypot(residual.total,
                      scale * batch_compute_mean_magnitude(batch, linearisation->residuals, k));
            if (!is_data)
                residual.low_modes =
                    hypot(residual.low_modes,
                          scale * project_onto_low_modes(linearisation, batch, k, axis_count));
        }
    }
    return residual;
}

// From the column of the field's output bias, which adds a constant to it.
static GaugeStatus classify_gauge(const Linearisation *linearisation, int field) {
    double roundoff = 1e-14 * sqrt(linearisation->solver->trace);
    size_t bias = scaling_get_output_bias(linearisation->objective, field);
    if (linearisation->column_norms[bias] <= roundoff)
        return GAUGE_FREE;
    return linearisation->distributed_column_norms[bias] <= roundoff &&
                   linearisation->objective->domain.space_count > 1
               ? GAUGE_PINNED
               : GAUGE_FIXED;
}

// Power iteration on F (A^T A)^-1 F^T. Leaves the near-null mode in `direction` and in
// fields->changes, and returns the norm of the latter.
static double find_near_null_mode(const Linearisation *linearisation, FieldJacobian *fields,
                                  double *direction) {
    Random random = {};
    for (size_t i = 0; i < fields->row_count; i++)
        fields->changes[i] = random_normal(&random);
    double norm = 1;
    for (int i = 0; i < POWER_ITERATIONS && norm > 0; i++) {
        field_jacobian_apply_transpose(fields, 1 / norm, direction);
        linear_solver_solve(linearisation->solver, direction);
        norm = field_jacobian_apply(fields, direction);
    }
    return norm;
}

static double get_rough_fraction(const PolicyParameters *policy, double stability_constant) {
    return fmin(1, fmax(policy->worst_case_fraction,
                        stability_constant / policy->roundoff_blind_stability));
}

double error_estimate_amplify(const PolicyParameters *policy, double stability_constant,
                              double residual) {
    return get_rough_fraction(policy, stability_constant) * stability_constant * residual;
}

// A residual left by training is rough, and causes far less than the worst-case error. Under a
// contradiction it is smooth, and the Newton step sees only the balance of the two terms.
static double choose_worst_case_fraction(const PolicyParameters *policy, ScaledResidual residual,
                                         double stability_constant) {
    double fraction = get_rough_fraction(policy, stability_constant);
    double low_mode_fraction = residual.low_modes / residual.total;
    return fmin(1, low_mode_fraction > policy->low_mode_fraction ? fmax(fraction, low_mode_fraction)
                                                                 : fraction);
}

static double *choose_field_scales(const Objective *objective, const ErrorEstimate *estimate,
                                   Arena *arena) {
    const ProblemInfo *info = objective->context->info;
    double *scales = ARENA_ARRAY(arena, double, info->field_count);
    for (int i = 0; i < info->field_count; i++) {
        Affine statistics = estimate->fields[i].statistics;
        bool is_bounded = isfinite(info->fields[i].low) || isfinite(info->fields[i].high);
        scales[i] =
            fmax(statistics.scale,
                 is_bounded ? 1e-3 * fabs(statistics.offset) + 1e-300
                            : objective->evaluator->scalings[scaling_of_field(info, i)].scale);
    }
    return scales;
}

static double measure_residual_change(const Objective *objective, const BatchList *batches,
                                      const double *direction, Arena *scratch) {
    double *changes = ARENA_ARRAY(scratch, double, batches->row_count);
    double *row_scales = ARENA_ARRAY(scratch, double, batches->row_count);
    objective_compute_row_scales(
        objective, batches, objective_compute_residuals(objective, batches, scratch), row_scales);
    evaluator_apply_jacobian(objective->evaluator, batches, direction, changes);
    for (size_t i = 0; i < batches->row_count; i++)
        changes[i] *= row_scales[i];
    return cblas_dnrm2((int)batches->row_count, changes, 1);
}

// The Newton correction for the residual of the extended conditions alone, or of the other terms,
// relative to that residual.
static double measure_influence(Linearisation *linearisation, FieldJacobian *fields,
                                const double *scaled_residuals, bool of_conditions,
                                double *direction) {
    const BatchList *batches = linearisation->batches;
    double *rows = ARENA_ARRAY(&linearisation->arena, double, batches->row_count);
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        if (objective_is_extended_condition(linearisation->objective, b) == of_conditions)
            cblas_dcopy((int)batch_get_row_count(batch), scaled_residuals + batch->first_row, 1,
                        rows + batch->first_row, 1);
    }
    linearisation_solve(linearisation, rows, direction);
    return field_jacobian_apply(fields, direction) / cblas_dnrm2((int)batches->row_count, rows, 1);
}

static void estimate_field_errors(Linearisation *linearisation, EstimateOptions options,
                                  ErrorEstimate *estimate) {
    const Objective *objective = linearisation->objective;
    const PolicyParameters *policy = objective->context->policy;
    Arena *scratch = &linearisation->arena;
    int field_count = objective->context->info->field_count;
    const double *scales = choose_field_scales(objective, estimate, scratch);
    bool *has_free_constant = ARENA_ARRAY(scratch, bool, field_count);
    for (int i = 0; i < field_count; i++) {
        estimate->fields[i].gauge = classify_gauge(linearisation, i);
        has_free_constant[i] = estimate->fields[i].gauge != GAUGE_FIXED;
    }
    ScaledResidual residual = measure_residual(linearisation, options.data_weight < 1);
    FieldJacobian fields;
    if (!isfinite(residual.total) ||
        !field_jacobian_create(&fields, linearisation, scales, has_free_constant, scratch))
        return;

    double *direction =
        ARENA_ARRAY(scratch, double, evaluator_get_parameter_count(objective->evaluator));
    double *corrections = ARENA_ARRAY(scratch, double, field_count);
    linearisation_solve(linearisation, residual.rows, direction);
    field_jacobian_apply(&fields, direction);
    for (int i = 0; i < field_count; i++) {
        corrections[i] = field_jacobian_get_change(&fields, i);
        Affine correction = field_jacobian_get_statistics(&fields, i);
        estimate->fields[i].correction =
            (Affine){scales[i] * correction.offset, scales[i] * correction.scale};
    }
    estimate->is_residual_smooth = residual.low_modes > policy->low_mode_fraction * residual.total;
    if (options.is_two_pass)
        estimate->condition_influence =
            measure_influence(linearisation, &fields, residual.rows, true, direction) /
            measure_influence(linearisation, &fields, residual.rows, false, direction);

    double field_change = find_near_null_mode(linearisation, &fields, direction);
    double residual_change = linearisation_apply(linearisation, direction, residual.rows);
    if (options.confirmation)
        residual_change =
            fmax(residual_change,
                 measure_residual_change(objective, options.confirmation, direction, scratch));
    if (context_is_cancelled(objective->context))
        return;
    estimate->stability_constant = field_change / residual_change;
    estimate->null_mode_field = field_jacobian_locate_peak(&fields, estimate->null_mode_point);
    // Where the data leave a field undetermined, the network's smoothness regularises it.
    double fraction =
        estimate->misfit > 0
            ? 0
            : choose_worst_case_fraction(policy, residual, estimate->stability_constant);
    for (int i = 0; i < field_count; i++) {
        double sensitivity = fraction * field_jacobian_get_change(&fields, i) / residual_change;
        estimate->fields[i].error = scales[i] * fmax(policy->correction_margin * corrections[i],
                                                     fmax(sensitivity, 1) * residual.total);
    }
}

double error_estimate_get_relative(const ErrorEstimate *estimate, int field_count,
                                   const double *scales) {
    double max_error = 0;
    for (int field = 0; field < field_count; field++) {
        double error = estimate->fields[field].error / scales[field];
        max_error = isnan(error) ? INFINITY : fmax(max_error, error);
    }
    return max_error;
}

// The wild bootstrap: the data residuals with random signs are further samples of the noise.
static double propagate_noise(Linearisation *linearisation, const double *scales) {
    const Objective *objective = linearisation->objective;
    const BatchList *batches = linearisation->batches;
    Arena *scratch = &linearisation->arena;
    int field_count = objective->context->info->field_count;
    bool *has_free_constant = ARENA_ARRAY(scratch, bool, field_count);
    for (int i = 0; i < field_count; i++)
        has_free_constant[i] = classify_gauge(linearisation, i) != GAUGE_FIXED;
    FieldJacobian fields;
    if (!field_jacobian_create(&fields, linearisation, scales, has_free_constant, scratch))
        return NAN;
    double *rows = ARENA_ARRAY(scratch, double, batches->row_count);
    double *step =
        ARENA_ARRAY(scratch, double, evaluator_get_parameter_count(objective->evaluator));
    double *variances = ARENA_ARRAY(scratch, double, field_count);
    Random random = {};
    for (int sample = 0; sample < NOISE_SAMPLES; sample++) {
        for (int b = 0; b < batches->count; b++) {
            size_t first = batches->items[b].first_row;
            size_t count =
                objective_is_data_term(objective, b) ? batch_get_row_count(&batches->items[b]) : 0;
            for (size_t row = first; row < first + count; row++)
                rows[row] = (random_bits(&random) & 1U ? 1 : -1) * linearisation->row_scales[row] *
                            linearisation->residuals[row];
        }
        linearisation_solve(linearisation, rows, step);
        field_jacobian_apply(&fields, step);
        for (int i = 0; i < field_count; i++)
            variances[i] += pow(field_jacobian_get_change(&fields, i), 2) / NOISE_SAMPLES;
    }
    return sqrt(variances[cblas_idamax(field_count, variances, 1)]);
}

double error_estimate_compute_noise(Objective *objective, const BatchList *batches,
                                    const double *scales) {
    Linearisation linearisation;
    double noise = linearisation_open(&linearisation, objective, batches, false)
                       ? propagate_noise(&linearisation, scales)
                       : NAN;
    linearisation_close(&linearisation);
    return context_is_cancelled(objective->context) ? NAN : noise;
}

ErrorEstimate error_estimate_compute(Objective *objective, BatchList *batches,
                                     EstimateOptions options, Arena *arena) {
    const ProblemInfo *info = objective->context->info;

    ErrorEstimate estimate = {.fields = ARENA_ARRAY(arena, FieldEstimate, info->field_count),
                              .null_mode_point =
                                  ARENA_ARRAY(arena, double, objective->domain.axis_count)};
    Arena scratch = {};
    Affine *statistics = ARENA_ARRAY(&scratch, Affine, info->field_count);
    scaling_measure_fields(objective, false, statistics);
    for (int i = 0; i < info->field_count; i++)
        estimate.fields[i] = (FieldEstimate){.statistics = statistics[i], .error = INFINITY};
    if (problem_get_max_table_rows(info) > 0)
        measure_misfit(objective, batches, &scratch, &estimate);
    arena_free(&scratch);
    for (int b = 0; b < batches->count; b++)
        batches->items[b].weight /= objective_is_data_term(objective, b) ? options.data_weight : 1;
    Linearisation linearisation;
    if (linearisation_open(&linearisation, objective, batches, options.is_two_pass))
        estimate_field_errors(&linearisation, options, &estimate);
    linearisation_close(&linearisation);
    return estimate;
}
