// The statistics of a finished fit, and its status.
#include "runtime/estimate/autocorrelation.h"
#include "runtime/estimate/uncertainty.h"
#include "runtime/inverse/fit_state.h"

#include <cblas.h>
#include <math.h>

// The fields' estimate includes this many standard deviations of the noise.
static constexpr double NOISE_MARGIN = 2;

// A condition holds if its relative residual is below this, or near the solution's error.
static constexpr double MAX_CONDITION_MISFIT = 1e-7;

// A larger relative misfit is an error of the model, even if too few rows show its pattern.
static constexpr double MAX_MISFIT = 1.1;

// Noise modes are scaled down to this relative size, at which the outputs are linear in them.
static constexpr double MAX_MODE_SIZE = 1e-6;

// Below this relative misfit the data count as exact.
static constexpr double MIN_NOISE = 1e-6;

static double *predict_residuals(Arena *arena, const Fit *fit) {
    int row_count = (int)fit->regression.row_count;
    double *residuals = ARENA_COPY(arena, double, fit->current.residuals, row_count);
    cblas_dgemv(CblasColMajor, CblasNoTrans, row_count, fit->regression.count, 1,
                fit->model.jacobian, row_count, fit->step, 1, 1, residuals, 1);
    return residuals;
}

static double measure_group(const ObservationGroup *group, const double *residuals) {
    return cblas_dnrm2((int)group->row_count, residuals + group->first_row, 1) /
           sqrt((double)group->row_count);
}

Misfit fit_measure_misfit(const Fit *fit) {
    const Observations *observations = fit->problem->observations;
    if (observations->are_conditions)
        return (Misfit){regression_predict_norm(&fit->regression, fit->step, true) / fit->variation,
                        0};
    const Domain *domain = &fit->context->info->domain;
    Arena scratch = {};
    const double *residuals = predict_residuals(&scratch, fit);
    Misfit misfit = {};
    for (const ObservationGroup *group = observations->groups;
         group < observations->groups + observations->group_count; group++) {
        double size = measure_group(group, residuals) / group->variation;
        Autocorrelation correlation =
            autocorrelation_at_points(domain, group->points, (size_t)domain->axis_count,
                                      residuals + group->first_row, group->row_count);
        misfit.size = fmax(misfit.size, size);
        misfit.pattern = fmax(misfit.pattern, size * sqrt(correlation.significant));
    }
    arena_free(&scratch);
    return misfit;
}

static bool detect_model_error(const Fit *fit, Misfit misfit) {
    if (fit->problem->observations->are_conditions)
        return misfit.size > fmax(MAX_CONDITION_MISFIT, 10 * fit->current.solver.best.error);
    return misfit.pattern > fit->context->policy->max_misfit_pattern ||
           regression_predict_norm(&fit->regression, fit->step, true) > MAX_MISFIT * fit->variation;
}

double fit_propagate_error(const Fit *fit, double *step) {
    const Observations *observations = fit->problem->observations;
    const PatchOutcome *best = &fit->current.solver.best;
    Arena scratch = {};
    Solution lower = {.patches = variations_add(&scratch, best->solution, best->variations.items,
                                                &(double){1}, 1),
                      .unknowns = fit->current.values};
    double *changes = ARENA_ARRAY(&scratch, double, observations->row_count);
    observations->evaluate(observations, &lower, changes);
    for (size_t i = 0; i < observations->row_count; i++)
        changes[i] = isfinite(changes[i])
                         ? fit->row_weights[i] * (changes[i] - fit->current.residuals[i])
                         : 0;
    regression_solve_for(&fit->regression, changes, step);
    arena_free(&scratch);
    return best->variations.error_ratio * linear_model_measure_fields(&fit->model, step, 1);
}

// `base` is the result's copy of a solution on the current iterate's cells.
static Solution shift_solution(const Fit *fit, const Solution *base, const double *step) {
    Arena *arena = fit->context->arena;
    int count = fit->regression.count;
    double *values = ARENA_COPY(arena, double, base->unknowns, count);
    cblas_daxpy(count, 1, step, 1, values, 1);
    return (Solution){.patches = variations_add(arena, base->patches,
                                                fit->current.solver.best.variations.items + 1, step,
                                                count),
                      .unknowns = values};
}

static void set_noise_modes(const Fit *fit, const double *factor) {
    SolveResult *result = &fit->context->result;
    int count = fit->regression.count;
    double scale = fmin(MAX_MODE_SIZE / linear_model_measure_fields(&fit->model, factor, count), 1);
    Solution *modes = ARENA_ARRAY(fit->context->arena, Solution, count);
    double *step = ARENA_ARRAY(fit->context->arena, double, count);
    for (int k = 0; k < count; k++) {
        cblas_dcopy(count, factor + k, count, step, 1);
        cblas_dscal(count, scale, step, 1);
        modes[k] = shift_solution(fit, result->last.solution, step);
    }
    result->error_modes.noise_mode_count = count;
    result->error_modes.unknown_changes = factor;
    result->error_modes.noise_modes = modes;
    result->error_modes.noise_mode_scale = scale;
}

// Returns whether all are determined.
static bool estimate_unknowns(const Fit *fit, const double *factor) {
    SolveContext *context = fit->context;
    int count = fit->regression.count;
    UnknownEstimate *estimates = ARENA_ARRAY(context->arena, UnknownEstimate, count);
    bool *is_determined = ARENA_ARRAY(context->arena, bool, count), are_determined = true;
    regression_check_identifiability(&fit->regression, is_determined);
    for (int j = 0; j < count; j++) {
        estimates[j] = (UnknownEstimate){
            context->result.last.solution->unknowns[j],
            factor && is_determined[j] ? cblas_dnrm2(count, factor + j * count, 1) : NAN,
            is_determined[j]};
        are_determined &= is_determined[j];
    }
    context->result.unknowns = estimates;
    return are_determined;
}

static void record_losses(const Fit *fit) {
    const Observations *observations = fit->problem->observations;
    SolveContext *context = fit->context;
    Arena scratch = {};
    const double *residuals = predict_residuals(&scratch, fit);
    for (int i = 0; i < observations->group_count; i++)
        context->terms[observations->groups[i].term] = (TermState){.weight = 1};
    for (const ObservationGroup *group = observations->groups;
         group < observations->groups + observations->group_count; group++) {
        TermState *term = &context->terms[group->term];
        term->validation = term->loss += pow(measure_group(group, residuals), 2);
        term->points = size_max(term->points, group->row_count);
    }
    arena_free(&scratch);
}

static void report_misfit(const Fit *fit, Misfit misfit, bool has_model_error) {
    const Observations *observations = fit->problem->observations;
    const SolveContext *context = fit->context;
    const Term *term = &context->info->terms[observations->groups[0].term];
    if (observations->are_conditions && has_model_error)
        report_warning(context->diagnostics, term->span,
                       "no solution was found: no values of the unknowns near their first guesses "
                       "satisfy term '%s'",
                       term->label);
    else if (!observations->are_conditions && (has_model_error || misfit.size > MIN_NOISE))
        uncertainty_report_misfit(context, misfit.size, misfit.pattern, has_model_error);
}

void fit_conclude(Fit *fit, bool has_converged) {
    SolveContext *context = fit->context;
    SolveResult *result = &context->result;
    PatchSolver *solver = &fit->current.solver;
    int count = fit->regression.count;
    bool has_data = !fit->problem->observations->are_conditions;
    const double *factor =
        has_data ? regression_factor_covariance(context->arena, &fit->regression, fit->step)
                 : nullptr;
    // The step of an unfinished iteration is not known to be an improvement.
    if (!has_converged)
        cblas_dscal(count, 0, fit->step, 1);
    double *lower_step = ARENA_ARRAY(context->arena, double, count);
    solver->best.error = fmax(solver->best.error,
                              fmax(fit_propagate_error(fit, lower_step), fmin(fit->step_error, 1)));
    Misfit misfit = fit_measure_misfit(fit);
    bool has_model_error = detect_model_error(fit, misfit);
    bool is_unfinished = !has_converged && solver->best.error > solver_get_threshold(solver);

    // The forward solver reports only what concerns it.
    double error = solver->best.error;
    solver->best.error = is_unfinished || has_model_error ? 0 : error;
    solver->final_tolerance =
        fmax(solver->final_tolerance, fmin(error, solver_get_threshold(solver)));
    cblas_dcopy(count, fit->current.values, 1, solver->problem->unknowns->values, 1);
    solver_conclude(solver, fit->current.status);
    result->estimated_error = fmax(result->estimated_error, error);
    Solution *solutions = ARENA_ARRAY(context->arena, Solution, 2);
    solutions[0] = shift_solution(fit, result->last.solution, fit->step);
    cblas_daxpy(count, 1, fit->step, 1, lower_step, 1);
    solutions[1] = shift_solution(fit, result->error_modes.lower_degree, lower_step);
    result->last.solution = &solutions[0];
    result->error_modes.lower_degree = &solutions[1];
    record_losses(fit);
    if (factor) {
        set_noise_modes(fit, factor);
        result->estimated_error +=
            NOISE_MARGIN * linear_model_measure_fields(&fit->model, factor, count);
    }
    result->estimated_error += misfit.pattern;
    bool are_determined = estimate_unknowns(fit, factor);
    if (has_model_error || is_unfinished || !are_determined)
        result->status = SOLVE_NOT_CONVERGED;
    if (has_model_error || is_unfinished) {
        result->estimated_error = fmax(result->estimated_error, fmin(misfit.size, 1));
        result->termination = (Termination){.reason = TERMINATION_STEP_REJECTED};
    }
    if (context->halt == HALT_INTERRUPTED)
        return;
    if (!is_unfinished || has_model_error)
        report_misfit(fit, misfit, has_model_error);
    if (!are_determined && !has_model_error) {
        result->termination = (Termination){.reason = TERMINATION_NOT_UNIQUE};
        uncertainty_report_undetermined(context, result->unknowns, has_data);
    } else if (is_unfinished && !has_model_error) {
        report_warning(context->diagnostics, (Span){},
                       "the fit of the unknowns did not converge: its last step had a relative "
                       "size of %.1e; try other first guesses",
                       sqrt(fit->step_error));
    }
}
