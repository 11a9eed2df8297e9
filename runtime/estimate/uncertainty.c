#include "runtime/estimate/uncertainty.h"

#include "runtime/estimate/linearisation.h"
#include "runtime/linalg/covariance.h"
#include "runtime/objective/equilibration.h"

#include <cblas.h>
#include <string.h>

static constexpr int TRACE_PROBES = 8;
static constexpr double MIN_DAMPING = 1e-15; // relative to the trace
static constexpr double FREE_FACTOR_TOLERANCE = 1e-4;
static constexpr double MIN_VALUE_RATIO = 1e-4; // of an unknown to its first guess

// 1 for the rows of measurements. Returns how many there are.
static double mark_data_rows(const Linearisation *linearisation, double *data_mask) {
    double count = 0;
    for (int b = 0; b < linearisation->batches->count; b++) {
        const Batch *batch = &linearisation->batches->items[b];
        size_t rows = batch_get_row_count(batch);
        for (size_t row = 0; objective_is_data_term(linearisation->objective, b) && row < rows;
             row++)
            count += data_mask[batch->first_row + row] = batch->quadrature_weights[row] > 0;
    }
    return count;
}

// The trace of the hat matrix over the data rows, by Hutchinson's estimator.
static double estimate_degrees_of_freedom(Linearisation *linearisation, const double *data_mask,
                                          double *step, double *rows) {
    size_t count = linearisation->batches->row_count;
    double *signs = ARENA_ARRAY(&linearisation->arena, double, count);
    Random random = {0};
    double trace = 0;
    for (int probe = 0; probe < TRACE_PROBES; probe++) {
        for (size_t row = 0; row < count; row++)
            signs[row] = random_bits(&random) & 1U ? data_mask[row] : -data_mask[row];
        linearisation_solve(linearisation, signs, step);
        linearisation_apply(linearisation, step, rows);
        for (size_t row = 0; row < count; row++)
            trace -= signs[row] * rows[row] / TRACE_PROBES;
    }
    return trace;
}

static double get_value_derivative(const Objective *objective, int index) {
    const ProblemInfo *info = objective->context->info;
    const Unknown *unknown = &info->unknowns[index];
    Affine scaling = objective->evaluator->scalings[scaling_of_unknown(info, index)];
    if (!isfinite(unknown->low) && !isfinite(unknown->high))
        return scaling.scale;
    double v =
        scaling.offset +
        scaling.scale * objective->evaluator
                            ->weights[objective->evaluator->layout->first_unknown + (size_t)index];
    return scaling.scale *
           fabs(bounded_value(v + 1e-4, unknown->low, unknown->high) -
                bounded_value(v - 1e-4, unknown->low, unknown->high)) /
           2e-4;
}

// Writes the unknown's column of (A^T A)^-1 to `direction`, and A times it to `rows`. Returns the
// residual change for a unit change of the unknown, with all other parameters at their optimum.
static double compute_profile_direction(Linearisation *linearisation, int index, double *direction,
                                        double *rows) {
    const Layout *layout = linearisation->objective->evaluator->layout;
    size_t parameter = layout->first_unknown + (size_t)index;
    memset(direction, 0, layout->trained_count * sizeof *direction);
    direction[parameter] = 1;
    linear_solver_solve(linearisation->solver, direction);
    return linearisation_apply(linearisation, direction, rows) / direction[parameter];
}

// The data alone do not determine a function's higher coefficients, so this is the covariance under
// the prior of the training. `variance` is that of the noise in a scaled row.
static void estimate_posterior(Linearisation *linearisation, double variance, double *direction,
                               UnknownEstimate *estimates) {
    const Objective *objective = linearisation->objective;
    SolveContext *context = objective->context;
    const Layout *layout = objective->evaluator->layout;
    int count = context->info->unknown_count;
    double damping = fmax(WEAK_PRIOR * variance, MIN_DAMPING * linearisation->solver->trace);
    if (!linear_solver_factor(linearisation->solver, damping))
        return;
    double *factor = ARENA_ARRAY(context->arena, double, count *count);
    for (int k = 0; k < count; k++) {
        memset(direction, 0, layout->trained_count * sizeof *direction);
        direction[layout->first_unknown + (size_t)k] =
            damping / WEAK_PRIOR * get_value_derivative(objective, k);
        linear_solver_solve(linearisation->solver, direction);
        for (int j = 0; j < count; j++)
            factor[j * count + k] =
                direction[layout->first_unknown + (size_t)j] * get_value_derivative(objective, j);
    }
    covariance_factor_in_place(count, factor);
    context->result.error_modes =
        (ErrorModes){.noise_mode_count = count, .unknown_changes = factor};
    for (int k = 0; k < count; k++)
        if (estimates[k].determined)
            estimates[k].standard_error = cblas_dnrm2(count, factor + k * count, 1);
}

// White's estimator: each data residual stands for the variance of its own row, and moves the
// unknown by its entry of A (A^T A)^-1.
static void estimate_standard_errors(Linearisation *linearisation, UnknownEstimate *estimates) {
    Objective *objective = linearisation->objective;
    size_t weights = evaluator_get_parameter_count(objective->evaluator);
    size_t count = linearisation->batches->row_count;
    double *data_mask = ARENA_ARRAY(&linearisation->arena, double, count);
    double *rows = ARENA_ARRAY(&linearisation->arena, double, count);
    double *direction = ARENA_ARRAY(&linearisation->arena, double, weights);
    double data_count = mark_data_rows(linearisation, data_mask);
    double residual_dof =
        data_count > 0
            ? data_count - estimate_degrees_of_freedom(linearisation, data_mask, direction, rows)
            : 0;
    bool has_function = false;
    for (int k = 0; k < objective->context->info->unknown_count; k++)
        has_function |= objective->context->info->unknowns[k].degree > 0;
    if (has_function) {
        double square = 0;
        for (size_t row = 0; row < count; row++)
            square += data_mask[row] *
                      pow(linearisation->row_scales[row] * linearisation->residuals[row], 2);
        estimate_posterior(linearisation, square / fmax(residual_dof, data_count / 2), direction,
                           estimates);
        return;
    }
    for (int k = 0; residual_dof >= 0.5 && k < objective->context->info->unknown_count; k++) {
        compute_profile_direction(linearisation, k, direction, rows);
        double variance = 0;
        double data_square = 0;
        for (size_t row = 0; row < count; row++) {
            data_square += data_mask[row] * rows[row] * rows[row];
            variance +=
                data_mask[row] *
                pow(rows[row] * linearisation->row_scales[row] * linearisation->residuals[row], 2);
        }
        // If the network cannot follow a change of the unknown, the equations' rows resist that
        // change like a prior, which would shrink the standard error by this factor.
        double shrinkage = data_square / pow(cblas_dnrm2((int)count, rows, 1), 2);
        if (estimates[k].determined && shrinkage > 0)
            estimates[k].standard_error = get_value_derivative(objective, k) *
                                          sqrt(variance * data_count / residual_dof) / shrinkage;
    }
}

// If a common factor of a function has no effect, the other parameters, its first coefficient among
// them, can cancel a change in proportion to its higher coefficients.
static bool has_free_factor(Linearisation *linearisation, int first, double *direction,
                            double *rows) {
    const ResidualEvaluator *evaluator = linearisation->objective->evaluator;
    const ProblemInfo *info = evaluator->info;
    int row_count = (int)linearisation->batches->row_count;
    memset(direction, 0, evaluator->layout->trained_count * sizeof *direction);
    for (int k = first + 1; k < first + info->unknowns[first].coefficient_count; k++) {
        size_t parameter = evaluator->layout->first_unknown + (size_t)k;
        Affine scaling = evaluator->scalings[scaling_of_unknown(info, k)];
        direction[parameter] = evaluator->weights[parameter] + scaling.offset / scaling.scale;
    }
    double norm = linearisation_apply(linearisation, direction, rows);
    double *response = ARENA_ARRAY(&linearisation->arena, double, row_count);
    linearisation_solve(linearisation, rows, direction);
    linearisation_apply(linearisation, direction, response);
    cblas_daxpy(row_count, 1, rows, 1, response, 1);
    return cblas_dnrm2(row_count, response, 1) < FREE_FACTOR_TOLERANCE * norm;
}

static void check_identifiability(Linearisation *linearisation, UnknownEstimate *estimates) {
    Objective *objective = linearisation->objective;
    size_t count = linearisation->batches->row_count;
    double *rows = ARENA_ARRAY(&linearisation->arena, double, count);
    double *direction = ARENA_ARRAY(&linearisation->arena, double,
                                    evaluator_get_parameter_count(objective->evaluator));
    mark_data_rows(linearisation, rows);
    double square = 0;
    for (size_t row = 0; row < count; row++)
        square += (1 - rows[row]) *
                  pow(linearisation->row_scales[row] * linearisation->residuals[row], 2);
    for (int k = 0; k < objective->context->info->unknown_count; k++) {
        int degree = objective->context->info->unknowns[k].degree;
        if (degree == 1)
            estimates[k - 1].determined &= !has_free_factor(linearisation, k - 1, direction, rows);
        if (degree > 0) {
            estimates[k].determined = estimates[k - degree].determined;
            continue;
        }
        size_t parameter = objective->evaluator->layout->first_unknown + (size_t)k;
        double profiled_norm = compute_profile_direction(linearisation, k, direction, rows);
        double column_norm = linearisation->column_norms[parameter];
        double value_range = 3 * sqrt(square) / profiled_norm * get_value_derivative(objective, k);
        // A common factor of an equation can shrink to 0, which removes the equation from the loss.
        // Its equilibrated residual is then large, or exactly 0.
        bool has_vanished =
            fabs(estimates[k].value) <
                MIN_VALUE_RATIO * fabs(objective->context->info->unknowns[k].guess) &&
            (square == 0 || (value_range > fabs(estimates[k].value) &&
                             sqrt(square) > objective->context->policy->weak_identifiability));
        estimates[k].determined =
            !has_vanished &&
            profiled_norm > (value_range > fabs(estimates[k].value)
                                 ? objective->context->policy->weak_identifiability
                                 : objective->context->policy->identifiability_tolerance) *
                                column_norm;
    }
}

const UnknownEstimate *uncertainty_estimate_unknowns(Objective *objective,
                                                     const BatchList *batches) {
    SolveContext *context = objective->context;
    const ProblemInfo *info = context->info;
    UnknownEstimate *estimates = ARENA_ARRAY(context->arena, UnknownEstimate, info->unknown_count);
    Window window = objective_get_window(objective);
    Solution solution = {
        .layout = objective->evaluator->layout, .windows = &window, .window_count = 1};
    for (int k = 0; k < info->unknown_count; k++)
        estimates[k] = (UnknownEstimate){solution_unknown(info, &solution, k), NAN, true};
    if (info->unknown_count == 0 || context->halt > HALT_TIME)
        return estimates;

    // Identifiability must not depend on the terms' weights, or on a common factor of an equation.
    Arena scratch = {};
    bool has_jacobian = objective->evaluator->kernels->request.jacobian;
    BatchList unit_weighted =
        has_jacobian ? equilibrate_copy(objective, batches, &scratch) : *batches;
    Linearisation linearisation = {};
    bool is_checked = has_jacobian && linearisation_open_with_fixed_shapes(
                                          &linearisation, objective, &unit_weighted);
    if (is_checked)
        check_identifiability(&linearisation, estimates);
    linearisation_close(&linearisation);
    arena_free(&scratch);
    if (!is_checked || context_is_cancelled(context)) {
        for (int k = 0; k < info->unknown_count; k++)
            estimates[k].determined = false;
        report_warning(context->diagnostics, (Span){},
                       "the identifiability of the unknowns was not computed: %s",
                       context_is_cancelled(context)
                           ? "the time limit was reached"
                           : "the Jacobian is not available or not finite");
        return estimates;
    }
    bool has_data = problem_get_max_table_rows(info) > 0;
    if (has_data) {
        if (linearisation_open(&linearisation, objective, batches, false))
            estimate_standard_errors(&linearisation, estimates);
        linearisation_close(&linearisation);
    }
    uncertainty_report_undetermined(context, estimates, has_data);
    return estimates;
}

void uncertainty_report_undetermined(const SolveContext *context, const UnknownEstimate *estimates,
                                     bool has_data) {
    for (int k = 0; k < context->info->unknown_count; k++)
        if (!estimates[k].determined && context->info->unknowns[k].degree == 0)
            report_warning(context->diagnostics, (Span){},
                           "the %s do not determine '%s': other values fit equally well. %s, or "
                           "make it a param",
                           has_data ? "data" : "terms",
                           unknown_get_declared_name(context->arena, &context->info->unknowns[k]),
                           has_data ? "Measure something that depends on it alone"
                                    : "Add a condition");
}

void uncertainty_report_misfit(const SolveContext *context, double misfit, double pattern,
                               bool has_model_error) {
    if (has_model_error)
        report_warning(context->diagnostics, (Span){},
                       "the data misfit is %.0f%% of the data's variation%s. "
                       "Check the equations and the units, or try other first guesses",
                       100 * misfit, pattern > 0 ? ", and is autocorrelated" : "");
    else
        report_note(context->diagnostics, (Span){},
                    "the data misfit is %.2g%% of the data's variation, and is %s", 100 * misfit,
                    pattern > context->policy->note_misfit_pattern
                        ? "autocorrelated, so standard errors may be too small"
                        : "taken as noise");
}
