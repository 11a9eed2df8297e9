#include "runtime/inverse/fit_state.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { MAX_ITERATIONS = 60, MAX_REJECTIONS = 8, MAX_REWEIGHTINGS = 4, MAX_TIGHTENINGS = 2 };
enum { HORIZON_HALVINGS = 5, HORIZON_ITERATIONS = 8, MAX_RESTARTS = 10 };

// Random restarts end at this total work.
static constexpr double MAX_RESTART_FLOPS = 2e9;

// A forward solve is only as accurate as its unknowns are expected to be, but at least this.
static constexpr double LOOSE_TOLERANCE = 1e-3;
static constexpr double MIN_LOOSE_TOLERANCE = 1e-8;

// Unless the user gives a tolerance, an error below this fraction of that from noise suffices.
static constexpr double NOISE_FRACTION = 2e-2;

// The iteration ends at a step below this many standard errors.
static constexpr double FINAL_STEP = 0.02;

// A step covers at most this fraction of the distance to a bound.
static constexpr double BOUND_FRACTION = 0.9;

// A larger step may not take an unknown function that is a coefficient near to 0.
static constexpr double MAX_UNGUARDED_STEP_ERROR = 0.05;

// The linear model is trusted to explain all but a fraction of the residual, which falls with it.
static constexpr double MAX_NONLINEAR_FRACTION = 0.7;

// A trial solve is abandoned at this multiple of the current one's work, plus a constant. The
// limit doubles with each rejection.
static constexpr double MAX_WORK_GROWTH = 3;
static const double MIN_FLOP_LIMITS[MAX_PATCH_AXES] = {1e7, 3e8, 1e10}; // by the number of axes
static constexpr double MIN_STEP_LIMIT = 50;
static constexpr double MIN_LIMITED_STEP_ERROR = 1e-2;

// This part of the earlier solves' work eases the default tolerance of the next.
static constexpr double COUNTED_WORK = 0.25;

// A larger relative misfit may be a local minimum even if it is not significantly autocorrelated.
static constexpr double SUSPECT_MISFIT = 0.2;

static int count_unknowns(const Fit *fit) {
    return fit->context->info->unknown_count;
}

static double measure_residuals(const Fit *fit, const double *residuals) {
    double square = 0;
    for (size_t i = 0; i < fit->problem->observations->row_count; i++)
        square += pow(fit->row_weights[i] * residuals[i], 2);
    return sqrt(square);
}

static void set_group_weight(Fit *fit, const ObservationGroup *group, double weight) {
    for (size_t i = 0; i < group->row_count; i++)
        fit->row_weights[group->first_row + i] = weight;
}

static void update_variation(Fit *fit) {
    const Observations *observations = fit->problem->observations;
    double square = 0;
    for (const ObservationGroup *group = observations->groups;
         group < observations->groups + observations->group_count; group++)
        for (size_t i = 0; i < group->row_count; i++)
            square += pow(fit->row_weights[group->first_row + i] * group->variation, 2);
    fit->variation =
        observations->are_conditions ? sqrt((double)observations->row_count) : sqrt(square);
}

// Weights each noise class by the variation of its data or, with `uses_noise`, by its own misfit,
// which maximises the likelihood. Returns the largest factor by which a weight changed.
static double weight_classes(Fit *fit, bool uses_noise) {
    const Observations *observations = fit->problem->observations;
    const ObservationGroup *groups = observations->groups,
                           *end = groups + observations->group_count;
    double noise = uses_noise ? measure_residuals(fit, fit->current.residuals) /
                                    sqrt((double)observations->row_count)
                              : 1;
    double largest = 1;
    for (int noise_class = 0; noise_class < observations->group_count; noise_class++) {
        double count = 0, variance = 0, misfit = 0, previous = 0;
        for (const ObservationGroup *group = groups; group < end; group++) {
            if (group->noise_class != noise_class)
                continue;
            const double *residuals = fit->current.residuals + group->first_row;
            count += (double)group->row_count;
            variance += (double)group->row_count * pow(group->variation, 2);
            misfit += cblas_ddot((int)group->row_count, residuals, 1, residuals, 1);
            previous = fit->row_weights[group->first_row];
        }
        // The unknowns could fit a small class exactly, and its weight would then grow without
        // limit.
        if (count == 0 || (uses_noise && (count < count_unknowns(fit) + 5 || noise == 0)))
            continue;
        double floor = variance * pow(10 * fit->current.solver.best.error, 2);
        double weight = noise / sqrt((uses_noise ? fmax(misfit, floor) : variance) / count);
        largest = fmax(largest, fmax(weight / previous, previous / weight));
        for (const ObservationGroup *group = groups; group < end; group++)
            if (group->noise_class == noise_class)
                set_group_weight(fit, group, weight);
    }
    update_variation(fit);
    return largest;
}

// A condition has no data to give it a scale, so it is divided by its change with the fields.
static void weight_conditions(Fit *fit) {
    size_t row_count = fit->problem->observations->row_count;
    for (size_t i = 0; i < row_count; i++) {
        double size = 0;
        for (int j = 0; j < count_unknowns(fit); j++) {
            double value = fabs(fit->current.values[j]), effect = fit->model.field_effects[j];
            double scale =
                effect > 0 ? fmin(1 / effect, value > 0 ? 100 * value : INFINITY) : fmax(value, 1);
            size = fmax(size, scale * fabs(fit->model.jacobian[j * row_count + i]));
        }
        fit->row_weights[i] = size > 0 ? 1 / size : 1;
    }
    update_variation(fit);
}

static double get_rank_tolerance(const Fit *fit) {
    return fmin(fmax(3 * fit->current.solver.best.error, 1e-7), 1e-3);
}

// A column that is no larger than its own error would be mistaken for an effect once it is scaled.
static bool is_column_negligible(const Fit *fit, int index, double norm) {
    const Unknown *unknown = &fit->context->info->unknowns[index];
    double tolerance = get_rank_tolerance(fit) * fit->variation;
    return unknown->degree == 0 &&
           (norm < tolerance * fit->model.field_effects[index] ||
            (unknown->guess != 0 &&
             norm * fmax(fabs(unknown->guess), fabs(fit->current.values[index])) < tolerance));
}

static void create_regression(Fit *fit) {
    size_t row_count = fit->problem->observations->row_count;
    int count = count_unknowns(fit);
    double *matrix = ARENA_ARRAY(&fit->model.arena, double, row_count *(count + 1));
    for (int j = 0; j <= count; j++) {
        double *column = matrix + j * row_count;
        const double *source =
            j < count ? fit->model.jacobian + j * row_count : fit->current.residuals;
        for (size_t i = 0; i < row_count; i++)
            column[i] = fit->row_weights[i] * source[i];
        if (j < count && is_column_negligible(fit, j, cblas_dnrm2((int)row_count, column, 1)))
            memset(column, 0, row_count * sizeof *column);
    }
    double misfit = measure_residuals(fit, fit->current.residuals);
    fit->regression = (Regression){
        .unknowns = fit->context->info->unknowns,
        .values = fit->current.values,
        .count = count,
        .row_count = row_count,
        .matrix = matrix,
        .rank_tolerance = get_rank_tolerance(fit),
        .min_residual = hypot(misfit * fmin(sqrt(misfit / fit->variation), MAX_NONLINEAR_FRACTION),
                              fit->current.solver.best.error * fit->variation)};
    regression_prepare(&fit->model.arena, &fit->regression);
    // The prior would shrink such a function to 0, so its mean is held.
    int first = regression_find_free_factor(&fit->regression);
    if (first >= 0) {
        memset(matrix + first * row_count, 0, row_count * sizeof *matrix);
        regression_prepare(&fit->model.arena, &fit->regression);
    }
}

// A coefficient that changes its sign can make the forward problem ill-posed, so 0 acts as a bound
// until the coefficient hardly matters.
static bool keeps_sign(const Fit *fit, int index) {
    double value = fit->current.values[index], guess = fit->context->info->unknowns[index].guess;
    return fit->problem->is_coefficient[index] && value * guess > 0 &&
           (fabs(value) > 0.02 * fabs(guess) ||
            fabs(value) * fit->regression.column_norms[index] >
                0.1 * measure_residuals(fit, fit->current.residuals));
}

static double *compute_step(Fit *fit, double radius) {
    int count = count_unknowns(fit);
    double *step = ARENA_ARRAY(&fit->model.arena, double, 3 * count);
    double *min_steps = step + count, *max_steps = min_steps + count;
    for (int j = 0; j < count; j++) {
        const Unknown *unknown = &fit->context->info->unknowns[j];
        double value = fit->current.values[j];
        bool is_signed = keeps_sign(fit, j);
        min_steps[j] = BOUND_FRACTION *
                       ((is_signed && value > 0 ? fmax(unknown->low, 0) : unknown->low) - value);
        max_steps[j] = BOUND_FRACTION *
                       ((is_signed && value < 0 ? fmin(unknown->high, 0) : unknown->high) - value);
    }
    regression_solve(&fit->regression, radius, min_steps, max_steps, step);
    return step;
}

// The second-order term that an extrapolation along the step omits, relative to the fields.
static double estimate_step_error(const Fit *fit, const double *step) {
    double change = 0, largest_ratio = 0;
    for (int j = 0; j < count_unknowns(fit); j++) {
        double value = fit->current.values[j - fit->context->info->unknowns[j].degree];
        change += fabs(step[j]) * fmax(fit->model.field_effects[j],
                                       fit->regression.column_norms[j] / fit->variation);
        largest_ratio = fmax(largest_ratio, fmin(fabs(step[j] / value), step[j] != 0));
    }
    return change * fmax(change, largest_ratio);
}

static void linearise(Fit *fit) {
    arena_free(&fit->model.arena);
    fit->model = linear_model_create(&fit->current, fit->problem->observations);
    if (fit->problem->observations->are_conditions)
        weight_conditions(fit);
    create_regression(fit);
    fit->step = compute_step(fit, INFINITY);
    fit->step_error = estimate_step_error(fit, fit->step);
}

// The root mean square of the weighted residuals after the step.
static double predict_noise(const Fit *fit) {
    return regression_predict_norm(&fit->regression, fit->step, true) /
           sqrt((double)fit->regression.row_count);
}

static double get_noise_tolerance(const Fit *fit) {
    if (fit->context->settings->solve.tolerance.given || fit->problem->observations->are_conditions)
        return 0;
    return fmin(NOISE_FRACTION * predict_noise(fit) / fit->variation, LOOSE_TOLERANCE);
}

static double get_goal(const Fit *fit) {
    PatchSolver solver = fit->current.solver;
    solver.min_tolerance = get_noise_tolerance(fit);
    solver.tolerance_factor = fit->prototype.tolerance_factor;
    return solver_predict_tolerance(&solver, 2);
}

static bool has_converged(const Fit *fit) {
    const PatchSolver *solver = &fit->current.solver;
    double goal = get_goal(fit), level = fmax(goal, solver->best.error);
    bool is_accurate = solver->best.error <= 3 * goal || solver->min_tolerance <= goal;
    return is_accurate && solver->tolerance_factor == fit->prototype.tolerance_factor &&
           fit->step_error <= level &&
           regression_predict_norm(&fit->regression, fit->step, false) <=
               fmax(FINAL_STEP * predict_noise(fit), 0.1 * sqrt(level) * fit->variation);
}

static void limit_work(PatchSolver *solver, const Iterate *reference, int doubling_count) {
    solver->max_flops =
        thread_pool_get_flops(solver->context->thread_pool) +
        ldexp(MAX_WORK_GROWTH * reference->flops + MIN_FLOP_LIMITS[solver->map->axis_count - 1],
              doubling_count);
    solver->max_steps =
        (double)solver->context->steps +
        ldexp(MAX_WORK_GROWTH * reference->step_count + MIN_STEP_LIMIT, doubling_count);
}

static Iterate solve_after_step(const Fit *fit, const double *step, int rejection_count) {
    Arena scratch = {};
    const Iterate *current = &fit->current;
    Solution predicted = iterate_extrapolate(&scratch, current, step);
    double flops = thread_pool_get_flops(fit->context->thread_pool),
           error = estimate_step_error(fit, step);
    PatchSolver solver = fit->prototype;
    if (!solver.problem->is_linear)
        solver.first_guess = linear_model_measure_fields(&fit->model, step, 1) < 0.5
                                 ? predicted.patches
                                 : current->solver.best.solution;
    solver.min_tolerance =
        fmax(0.1 * error < MIN_LOOSE_TOLERANCE ? 0 : fmin(0.1 * error, LOOSE_TOLERANCE),
             get_noise_tolerance(fit));
    solver.ignored_flops = (1 - COUNTED_WORK) * flops;
    if (error > MIN_LIMITED_STEP_ERROR)
        limit_work(&solver, current, rejection_count);
    Iterate trial = iterate_create(solver, fit->problem->observations, predicted.unknowns);
    arena_free(&scratch);
    return trial;
}

static bool nears_sign_change(const Fit *fit, const double *step) {
    constexpr int interval_count = 64;
    for (int first = 0; first < count_unknowns(fit); first++) {
        const Unknown *unknown = &fit->context->info->unknowns[first];
        for (int i = 0;
             i <= interval_count && unknown->degree == 0 && fit->problem->is_coefficient[first];
             i++) {
            double value = 0, change = 0;
            for (int j = 0; j < unknown->coefficient_count; j++) {
                value += cos(M_PI * i * j / interval_count) * fit->current.values[first + j];
                change += cos(M_PI * i * j / interval_count) * step[first + j];
            }
            if (value * unknown->guess > 0 && change / value < -0.7)
                return true;
        }
    }
    return false;
}

// Replaces the current iterate by a better one within the trust region, and updates its radius.
static bool take_step(Fit *fit, double *radius) {
    const Regression *regression = &fit->regression;
    const double *no_step = ARENA_ARRAY(&fit->model.arena, double, regression->count);
    double cost = hypot(measure_residuals(fit, fit->current.residuals),
                        regression_measure_penalty(regression, no_step));
    for (int rejection = 0; rejection < MAX_REJECTIONS && fit->context->halt == HALT_NONE;
         rejection++) {
        const double *step = compute_step(fit, *radius);
        while (estimate_step_error(fit, step) > MAX_UNGUARDED_STEP_ERROR &&
               nears_sign_change(fit, step)) {
            *radius = 0.7 * regression_measure_step(regression, step);
            step = compute_step(fit, *radius);
        }
        Iterate trial = solve_after_step(fit, step, rejection);
        double penalty = regression_measure_penalty(regression, step),
               length = regression_measure_step(regression, step);
        double allowance =
            3 * (fit->current.solver.best.error + trial.solver.best.error) * fit->variation;
        double gain = trial.residuals ? cost + allowance -
                                            hypot(measure_residuals(fit, trial.residuals), penalty)
                                      : -1;
        double predicted_gain =
            cost - hypot(regression_predict_norm(regression, step, true), penalty);
        if (gain > 0.7 * predicted_gain && gain >= 0)
            *radius = fmax(*radius, 3 * length);
        else if (gain < 0.25 * predicted_gain || gain < 0)
            *radius = (gain < 0 ? 0.3 : 0.5) * length;
        iterate_free(gain < 0 ? &trial : &fit->current);
        if (gain >= 0) {
            fit->current = trial;
            return true;
        }
    }
    return false;
}

// Returns whether it converged. It leaves the fit linearised.
static bool minimise(Fit *fit, int max_iterations) {
    double radius = INFINITY;
    for (int iteration = 0;; iteration++) {
        linearise(fit);
        if (has_converged(fit))
            return true;
        if (iteration == max_iterations || !take_step(fit, &radius))
            return false;
    }
}

static Iterate solve_loosely(const Fit *fit, PatchSolver solver, const double *values) {
    solver.min_tolerance = count_unknowns(fit) > 0 ? LOOSE_TOLERANCE : 0;
    return iterate_create(solver, fit->problem->observations, values);
}

// Gives no weight to the rows after a fraction of the marching axis. Returns how many remain.
static size_t limit_horizon(Fit *fit, double fraction) {
    const Observations *observations = fit->problem->observations;
    const Domain *domain = &fit->context->info->domain;
    int axis = fit->problem->forward->march_axis;
    double end =
        domain->axes[axis].low + fraction * (domain->axes[axis].high - domain->axes[axis].low);
    size_t count = observations->row_count;
    weight_classes(fit, false);
    for (const ObservationGroup *group = observations->groups;
         group < observations->groups + observations->group_count; group++)
        for (size_t i = 0; i < group->row_count; i++)
            if (group->points[i * domain->axis_count + axis] > end) {
                fit->row_weights[group->first_row + i] = 0;
                count--;
            }
    update_variation(fit);
    return count;
}

// The misfit of an oscillation has many local minima, but not over a short time. So this fits the
// earliest rows first, and doubles their horizon.
static void extend_horizon(Fit *fit) {
    for (int halving = HORIZON_HALVINGS; halving > 0; halving--)
        if (limit_horizon(fit, ldexp(1, -halving)) > 2 * (size_t)count_unknowns(fit))
            minimise(fit, HORIZON_ITERATIONS);
    weight_classes(fit, false);
}

// The first guess, with each number and function scaled by a random factor of up to 10.
static const double *scatter_guess(Arena *arena, const Fit *fit, Random *random) {
    double *values = ARENA_COPY(arena, double, fit->problem->first_guess, count_unknowns(fit)),
           factor = 1;
    for (int j = 0; j < count_unknowns(fit); j++) {
        const Unknown *unknown = &fit->context->info->unknowns[j];
        factor = unknown->degree > 0 ? factor : pow(10, 2 * random_uniform(random) - 1);
        if (factor * values[j] > unknown->low && factor * values[j] < unknown->high)
            values[j] *= factor;
    }
    return values;
}

// Starts again, and keeps the better of the two fits. Returns whether that has converged.
static bool restart(Fit *fit, const double *guess, bool uses_horizons) {
    Iterate first = fit->current;
    PatchSolver solver = fit->prototype;
    limit_work(&solver, &first, 1);
    fit->current = solve_loosely(fit, solver, guess);
    if (fit->current.residuals && uses_horizons)
        extend_horizon(fit);
    if (fit->current.residuals)
        minimise(fit, MAX_ITERATIONS);
    bool is_better = fit->current.residuals && measure_residuals(fit, fit->current.residuals) <
                                                   0.99 * measure_residuals(fit, first.residuals);
    iterate_free(is_better ? &first : &fit->current);
    fit->current = is_better ? fit->current : first;
    return minimise(fit, 0);
}

static bool may_be_local_minimum(const Fit *fit) {
    Misfit misfit = fit_measure_misfit(fit);
    return misfit.size > SUSPECT_MISFIT ||
           misfit.pattern > fit->context->policy->note_misfit_pattern;
}

static bool search_minima(Fit *fit, bool converged) {
    bool is_marched = fit->problem->forward->march_axis >= 0;
    Random random = {};
    for (int i = !is_marched;
         i < MAX_RESTARTS && fit->context->halt == HALT_NONE && may_be_local_minimum(fit); i++) {
        if (i > 0 && thread_pool_get_flops(fit->context->thread_pool) > MAX_RESTART_FLOPS)
            break;
        Arena scratch = {};
        converged =
            restart(fit, i ? scatter_guess(&scratch, fit, &random) : fit->problem->first_guess,
                    is_marched && i % 2 == 0);
        arena_free(&scratch);
    }
    return converged;
}

// The unknowns can amplify the error of a forward solve beyond the tolerance.
static bool tighten_tolerance(Fit *fit) {
    double tolerance = solver_get_threshold(&fit->prototype);
    double error =
        fit_propagate_error(fit, ARENA_ARRAY(&fit->model.arena, double, count_unknowns(fit)));
    if (error <= tolerance || fit->current.status != PATCHES_REACHED_TARGET)
        return false;
    fit->prototype.tolerance_factor *=
        0.3 * tolerance / error * fmin(fit->current.solver.best.error / get_goal(fit), 1);
    return true;
}

static bool run_fit(Fit *fit) {
    const Observations *observations = fit->problem->observations;
    if (!observations->are_conditions)
        weight_classes(fit, false);
    bool converged = minimise(fit, MAX_ITERATIONS);
    if (!observations->are_conditions && count_unknowns(fit) > 0) {
        converged = search_minima(fit, converged);
        bool has_classes = false;
        for (int i = 0; i < observations->group_count; i++)
            has_classes |= observations->groups[i].noise_class > 0;
        for (int i = 0; i < MAX_REWEIGHTINGS && has_classes && converged; i++) {
            bool is_settled = weight_classes(fit, true) < 1.05;
            converged = minimise(fit, MAX_ITERATIONS);
            if (is_settled)
                break;
        }
    }
    for (int i = 0; i < MAX_TIGHTENINGS && converged && tighten_tolerance(fit); i++)
        converged = minimise(fit, MAX_ITERATIONS);
    return converged;
}

static void report_forward_failure(Fit *fit) {
    SolveContext *context = fit->context;
    if (context->halt != HALT_NONE && fit->current.solver.best.solution) {
        fit->current.solver.best.error = INFINITY;
        solver_conclude(&fit->current.solver, PATCHES_HALTED);
        return;
    }
    const char *cause = "has no accurate solution that is finite at their points";
    if (fit->current.status == PATCHES_NOT_UNIQUE)
        cause = "has no unique solution";
    if (fit->current.status == PATCHES_INCONSISTENT)
        cause = "is inconsistent";
    report_error(context->diagnostics,
                 context->info->terms[fit->problem->observations->groups[0].term].span,
                 "patches cannot solve this problem: without the fitted terms, and with any "
                 "unknowns at their first guesses, it %s; use `ansatz = network`",
                 cause);
    context->halt = HALT_FAILED;
}

SolveResult patches_fit(Arena *arena, const SolveRequest *request, const FitProblem *problem,
                        Diagnostics *diagnostics) {
    SolveContext context;
    if (!context_start(&context, arena, request, DEFAULT_TIME_LIMIT, diagnostics))
        return context_finish(&context);
    Arena scratch = {};
    Fit fit = {.problem = problem,
               .context = &context,
               .prototype = solver_create(&scratch, &context, problem->forward),
               .row_weights = ARENA_ARRAY(&scratch, double, problem->observations->row_count)};
    fit.current = solve_loosely(&fit, fit.prototype, problem->first_guess);
    fit.prototype.checkpoint = nullptr;
    fit.prototype.deadline = INFINITY;
    if (fit.current.residuals)
        fit_conclude(&fit, run_fit(&fit));
    else
        report_forward_failure(&fit);
    arena_free(&fit.model.arena);
    iterate_free(&fit.current);
    arena_free(&scratch);
    return context_finish(&context);
}
