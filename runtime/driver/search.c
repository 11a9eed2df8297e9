#include "runtime/driver/search.h"

#include "runtime/driver/initial_guess.h"
#include "runtime/objective/device.h"
#include "runtime/objective/scaling.h"

int width_clamp(const PolicyParameters *policy, const Settings *settings, int width) {
    int max_width = int_or(settings->network.width, MAX_NETWORK_WIDTH);
    return width * policy->min_width_growth < max_width ? width : max_width;
}

int width_grow(const PolicyParameters *policy, const Settings *settings, int width) {
    return width_clamp(policy, settings, (int)lround(width * policy->width_growth));
}

size_t architecture_count_parameters(const ProblemInfo *info, Architecture architecture) {
    Arena scratch = {};
    size_t count = layout_create(&scratch, info, architecture)->trained_count;
    arena_free(&scratch);
    return count;
}

Sampling search_choose_sampling(const ProblemInfo *info, const PolicyParameters *policy,
                                const LinearSolverOps *solver_ops, Architecture architecture,
                                size_t table_rows) {
    constexpr double MIN_DUAL_POINTS = 32;
    size_t parameter_count = architecture_count_parameters(info, architecture);
    double equation_count = 0;
    for (int i = 0; i < info->term_count; i++)
        equation_count += info->terms[i].kind == TERM_PDE ? info->terms[i].output_count : 0;
    equation_count = fmax(equation_count, 1);
    double point_count =
        policy->points_per_parameter * (double)parameter_count / sqrt(equation_count);
    if (!policy_is_primal_affordable(policy, solver_ops, parameter_count)) {
        double row_count =
            fmin(policy->max_dual_entries / (double)parameter_count, policy->max_dual_rows);
        point_count = fmax(row_count / equation_count, MIN_DUAL_POINTS);
        table_rows = (size_t)point_count;
    }
    Sampling sampling = sampling_from_settings(&info->settings, SAMPLE_SOBOL, (size_t)point_count);
    sampling.counts[TERM_DATA] = table_rows;
    return sampling;
}

double search_get_tolerance(const Search *search) {
    const PolicyParameters *policy = search->context->policy;
    double work = thread_pool_get_flops(search->context->thread_pool) / policy->work_unit;
    double tolerance =
        fmin(policy->initial_tolerance * (1 + pow(work / 2.5, 3)), policy->max_relaxed_tolerance);
    // An error far below the noise of the data has no value.
    const WindowState *best = search->best.windows;
    if (best && best->warm_start.data_weight < 1)
        tolerance = fmax(tolerance, fmin(1e-3 * best->estimate.misfit, 1e-4));
    return real_or(search->context->settings->solve.tolerance, tolerance);
}

bool search_may_continue(const Search *search) {
    return search->context->halt == HALT_NONE && search->context->seconds < search->deadline;
}

bool search_scales_fields(const Search *search) {
    return int_or(search->context->settings->solve.scaling, SCALING_AUTO) == SCALING_AUTO;
}

Checkpoint search_create_checkpoint(SolveContext *context, const Candidate *candidate,
                                    Arena *arena) {
    double *steps = ARENA_NEW(arena, double);
    *steps = (double)context->steps;
    return (Checkpoint){candidate_to_solution(context, candidate, arena), steps, 1};
}

static void write_checkpoint(const Search *search, const Objective *objective, bool refines_best) {
    WindowState state = {.window = objective_get_window(objective),
                         .layout = objective->evaluator->layout};
    Candidate current = {
        .request = objective->evaluator->kernels->request, .windows = &state, .count = 1};
    Arena scratch = {};
    Checkpoint checkpoint = search_create_checkpoint(
        search->context, refines_best || search->best.count == 0 ? &current : &search->best,
        &scratch);
    context_write_checkpoint(search->context, &checkpoint);
    arena_free(&scratch);
}

static void run_rounds(Search *search, AdaptiveTrainer *trainer, TrainingBudget budget) {
    constexpr int HISTORY_ROUNDS = 4;
    SolveContext *context = search->context;
    double history[HISTORY_ROUNDS];
    double min_residual = INFINITY;
    double start_time = context->seconds;
    for (int round = 0; trainer->steps < budget.max_steps && search_may_continue(search); round++) {
        // The error estimate takes about as long as a round.
        if (round > 0 &&
            context->seconds + 2 * (context->seconds - start_time) / round > budget.deadline)
            break;
        if (trainer_run_round(trainer) != STEP_ACCEPTED)
            break;
        if (context->checkpoint_due)
            write_checkpoint(search, trainer->objective, budget.refines_best);
        min_residual = fmin(min_residual, validation_get_norm(trainer->validation));
        double *earlier = &history[round % HISTORY_ROUNDS];
        if (min_residual * budget.error_per_residual < search_get_tolerance(search) ||
            (round >= HISTORY_ROUNDS &&
             *earlier < context->policy->min_round_reduction * min_residual))
            break;
        *earlier = min_residual;
    }
}

void search_rescale_fields(const Search *search, Objective *objective) {
    const ProblemInfo *info = search->context->info;
    Affine *measured = ARENA_ARRAY(&objective->arena, Affine, info->field_count);
    scaling_measure_fields(objective, true, measured);
    for (int i = 0; i < info->field_count; i++) {
        // A field that is small because large weights cancel cannot be magnified.
        double norm_ratio =
            scaling_get_output_norm(objective, i) / search->context->policy->max_output_norm;
        double min_scale = objective->evaluator->scalings[scaling_of_field(info, i)].scale *
                           fmax(0.01, fmin(norm_ratio, 1));
        measured[i].scale =
            fmax(measured[i].scale, fmax(min_scale, search->guesses[i].scale / 1e6));
        if (isfinite(measured[i].scale + measured[i].offset))
            scaling_change_field(objective, i, measured[i]);
    }
}

static bool prepare_new_network(const Search *search, Objective *objective) {
    const ProblemInfo *info = search->context->info;
    for (int i = 0; i < info->field_count; i++)
        objective->evaluator->scalings[scaling_of_field(info, i)] = search->scalings[i];
    evaluator_commit_parameters(objective->evaluator);
    scaling_shrink_until_finite(objective);
    return initial_guess_fit(objective);
}

// With an eigenvalue held at its first guess, the least-squares solution is the mode nearest to it.
static void train_with_fixed_unknowns(const Search *search, AdaptiveTrainer *trainer) {
    const ProblemInfo *info = search->context->info;
    Objective *objective = trainer->objective;
    Affine *scalings = &objective->evaluator->scalings[scaling_of_unknown(info, 0)];
    const Affine *saved = ARENA_COPY(&objective->arena, Affine, scalings, info->unknown_count);
    for (int k = 0; k < info->unknown_count; k++)
        scalings[k].scale = 0;
    evaluator_commit_parameters(objective->evaluator);
    while (trainer->steps < search->context->policy->fixed_unknown_steps &&
           search_may_continue(search))
        if (trainer_run_round(trainer) != STEP_ACCEPTED)
            break;
    for (int k = 0; k < info->unknown_count; k++)
        scalings[k] = trainer->best.scalings[scaling_of_unknown(info, k)] = saved[k];
    evaluator_commit_parameters(objective->evaluator);
}

bool search_train_window(Search *search, const Candidate *candidate, WindowState *state,
                         const WindowState *start, TrainingBudget budget) {
    SolveContext *context = search->context;
    state->random = random_branch(context->random, search->training_count++);
    Objective *objective =
        candidate_create_objective(context, candidate, state, start, state->random);
    if (!objective)
        return false;
    if (!start && !prepare_new_network(search, objective)) {
        objective_free(objective);
        return false;
    }
    if (start && search_scales_fields(search))
        search_rescale_fields(search, objective);
    double start_flops = thread_pool_get_flops(context->thread_pool);
    double start_time = context->seconds;
    Sampling sampling = search_choose_sampling(context->info, context->policy,
                                               device_predict_linear_solver_ops(context),
                                               candidate->request.architecture, search->table_rows);
    AdaptiveTrainer trainer = {};
    bool is_trained = trainer_open(&trainer, objective, sampling, state->warm_start, state->random);
    if (is_trained) {
        if (!start && context->info->unknown_count > 0 &&
            problem_get_max_table_rows(context->info) == 0) {
            train_with_fixed_unknowns(search, &trainer);
            budget.max_steps += (int)trainer.steps;
        }
        run_rounds(search, &trainer, budget);
        double flops = thread_pool_get_flops(context->thread_pool) - start_flops;
        search->seconds_per_flop = (context->seconds - start_time) / flops;
        state->step_flops = flops / fmax((double)trainer.steps, 1);
        state->is_improving = trainer.steps >= budget.max_steps;
        trainer_restore_best(&trainer);
        is_trained = window_record_training(state, &trainer, start, &search->arena);
    }
    trainer_close(&trainer);
    objective_free(objective);
    context_poll_termination(context);
    return is_trained && context->halt != HALT_FAILED;
}

void search_sum_errors(Search *search, Candidate *candidate) {
    const ProblemInfo *info = search->context->info;
    candidate_compute_field_scales(info, candidate, search->guesses, search->field_scales);
    candidate->local_error = 0;
    for (int i = 0; i < candidate->count; i++)
        candidate->local_error =
            hypot(candidate->local_error,
                  window_get_error(info, &candidate->windows[i], search->field_scales));
    candidate->error = candidate->local_error;
}

Candidate search_train_new_network(Search *search, KernelRequest request, double input_gain,
                                   int max_steps) {
    const PolicyParameters *policy = search->context->policy;
    Candidate candidate = {request, ARENA_NEW(&search->arena, WindowState), 1, INFINITY, INFINITY};
    *candidate.windows = (WindowState){
        .previous = -1,
        .warm_start = {.data_weight = policy->initial_data_weight, .input_gain = input_gain}};
    TrainingBudget budget = {max_steps, search->deadline, policy->error_per_residual, false};
    if (!search_train_window(search, &candidate, candidate.windows, nullptr, budget))
        return (Candidate){};
    search_sum_errors(search, &candidate);
    return candidate;
}

// Far from the solution an error estimate is unreliable, so the residuals decide.
static bool is_better(const Candidate *a, const Candidate *b, const PolicyParameters *policy) {
    bool is_viable = candidate_is_viable(a, policy);
    if (b->count == 0 || is_viable != candidate_is_viable(b, policy))
        return b->count == 0 || is_viable;
    if (candidate_has_null_space(b, policy) && !is_viable)
        return candidate_has_null_space(a, policy);
    if (a->count == 1 && b->count == 1 && !is_viable)
        return validation_compare(a->windows->validation, b->windows->validation) < 1;
    return a->local_error < b->local_error;
}

void search_submit(Search *search, Candidate candidate) {
    if (is_better(&candidate, &search->best, search->context->policy))
        search->best = candidate;
}
