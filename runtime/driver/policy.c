#include "runtime/driver/policy.h"

#include "runtime/ansatz/weights.h"
#include "runtime/driver/diagnosis.h"
#include "runtime/driver/high_precision.h"
#include "runtime/driver/initial_guess.h"
#include "runtime/driver/pseudo_time.h"
#include "runtime/driver/time_marching.h"
#include "runtime/driver/well_posedness.h"
#include "runtime/linalg/dense_solver.h"
#include "runtime/objective/device.h"
#include "runtime/objective/scaling.h"

static constexpr int MAX_RESCALINGS = 2; // after each trial

typedef struct {
    Activation activation;
    double input_gain;
} Initialisation;

// Successive new networks cycle through these.
static const Initialisation INITIALISATIONS[] = {{ACTIVATION_TANH, 1}, {ACTIVATION_SIN, 1},
                                                 {ACTIVATION_SIN, 3},  {ACTIVATION_TANH, 3},
                                                 {ACTIVATION_SIN, 8},  {ACTIVATION_TANH, 1}};

static KernelRequest create_request(const PolicyParameters *policy, const Settings *settings,
                                    Activation activation, int width) {
    Architecture defaults = policy->network;
    defaults.activation = activation;
    KernelRequest request = {architecture_from_settings(settings, defaults),
                             (Precision)int_or(settings->solve.precision, PRECISION_F64), true,
                             true};
    request.architecture.width = width;
    return request;
}

static int choose_first_width(const PolicyParameters *policy, const ProblemInfo *info) {
    int axis_count = info->domain.axis_count;
    return width_clamp(policy, &info->settings,
                       5 + 2 * (axis_count < 3 ? axis_count : 3) + 2 * (info->field_count > 2));
}

KernelRequest policy_get_first_request(const ProblemInfo *info) {
    return create_request(&DEFAULT_POLICY, &info->settings, INITIALISATIONS->activation,
                          choose_first_width(&DEFAULT_POLICY, info));
}

Sampling policy_get_first_sampling(const ProblemInfo *info) {
    return search_choose_sampling(info, &DEFAULT_POLICY, &DENSE_SOLVER_OPS,
                                  policy_get_first_request(info).architecture,
                                  DEFAULT_POLICY.max_search_table_rows);
}

static bool is_best_viable(const Search *search) {
    return candidate_is_viable(&search->best, search->context->policy);
}

// New networks take their scalings from the best candidate, unless its fields may have collapsed.
static void update_scalings(Search *search) {
    const ProblemInfo *info = search->context->info;
    const WindowState *best = search->best.windows;
    if (search->best.count != 1 || !search_scales_fields(search))
        return;
    Objective *objective =
        candidate_create_objective(search->context, &search->best, best, best, best->random);
    if (!objective)
        return;
    search_rescale_fields(search, objective);
    bool is_reliable = search->best.error < 0.3 &&
                       !candidate_has_model_error(&search->best, search->context->policy);
    for (int i = 0; i < info->field_count; i++) {
        Affine measured = objective->evaluator->scalings[scaling_of_field(info, i)];
        if (is_reliable || measured.scale > search->scalings[i].scale)
            search->scalings[i] = measured;
    }
    objective_free(objective);
}

static void train_new_network(Search *search, Initialisation initialisation, int width,
                              int max_steps) {
    const SolveContext *context = search->context;
    KernelRequest request =
        create_request(context->policy, context->settings, initialisation.activation, width);
    Candidate candidate =
        search_train_new_network(search, request, initialisation.input_gain, max_steps);
    if (candidate.count > 0)
        search_submit(search, candidate);
}

static void try_next_initialisation(Search *search, int width, int max_steps) {
    update_scalings(search);
    size_t index = (size_t)search->attempt_count++ % COUNT_OF(INITIALISATIONS);
    train_new_network(search, INITIALISATIONS[index], width, max_steps);
}

static double predict_step_seconds(const Search *search) {
    double flops = 0;
    for (int i = 0; i < search->best.count; i++)
        flops += search->best.windows[i].step_flops;
    return flops * search->seconds_per_flop;
}

// The largest next width that leaves enough steps in the remaining time.
static KernelRequest choose_next_request(const Search *search) {
    const SolveContext *context = search->context;
    const PolicyParameters *policy = context->policy;
    Architecture current = search->best.request.architecture;
    double parameter_count = (double)architecture_count_parameters(context->info, current);
    KernelRequest next = search->best.request;
    // At high precision a step is costly, and new neurons give most of their gain at once.
    bool is_high_precision = high_precision_applies(search, &search->best);
    if (is_high_precision && search->best.count == 1 && search->best.windows->is_improving)
        return next;
    int step_count = is_high_precision ? policy->min_remaining_steps : policy->min_refinement_steps;
    for (int width = width_grow(policy, context->settings, current.width);
         width >= current.width * policy->min_width_growth; width--) {
        next.architecture.width = width;
        double cost_ratio =
            pow((double)architecture_count_parameters(context->info, next.architecture) /
                    parameter_count,
                2.5);
        if (context->seconds + step_count * cost_ratio * predict_step_seconds(search) <
            search->deadline)
            return next;
    }
    return search->best.request;
}

static double estimate_error_per_residual(const Candidate *candidate,
                                          const PolicyParameters *policy) {
    if (!isfinite(candidate->error))
        return policy->error_per_residual;
    double square_sum = 0;
    for (int i = 0; i < candidate->count; i++)
        square_sum += pow(validation_get_norm(candidate->windows[i].validation), 2);
    return 1.5 * candidate->error / sqrt(square_sum / candidate->count);
}

// The refined candidate differs from the old one by about the old one's true error, which shows by
// how much the estimate was too low.
static void correct_error(Search *search, Candidate *refined, const Candidate *old) {
    const PolicyParameters *policy = search->context->policy;
    double change = candidate_compute_distance(search->context, refined, old, search->field_scales);
    double correction = fmax(1, change / old->local_error);
    if (refined->count == 1)
        refined->error *=
            fmin(correction, candidate_is_viable(old, policy) ? policy->max_error_correction : 1);
    else if (change <= 0.1 && isfinite(old->local_error))
        refined->error *= correction;
    else
        refined->error = fmax(change, policy->restart_error);
}

// Trains every window further, in order.
static void refine_candidate(Search *search, const Candidate *old, KernelRequest request) {
    SolveContext *context = search->context;
    bool refines_best = old == &search->best;
    Candidate refined = *old;
    refined.request = request;
    refined.windows = ARENA_COPY(&search->arena, WindowState, old->windows, old->count);
    for (int i = 0; i < refined.count; i++) {
        WindowState *state = &refined.windows[i];
        state->warm_start.damping *= 10;
        if (high_precision_applies(search, old))
            high_precision_weight_conditions(context, state);
        TrainingBudget budget = {
            context->policy->refinement_steps / (refined.count > 1 ? 2 : 1),
            context->seconds + (search->deadline - context->seconds) / (refined.count - i),
            estimate_error_per_residual(old, context->policy), refined.count == 1 && refines_best};
        if (!search_train_window(search, &refined, state, &old->windows[i], budget) ||
            (context->halt != HALT_NONE && i + 1 < refined.count && refines_best))
            return;
    }
    search_sum_errors(search, &refined);
    correct_error(search, &refined, old);
    if (refines_best && refined.count > 1 && context_is_cancelled(context))
        return;
    // Estimates are noisy, and further training rarely increases the true error.
    if (refines_best && refined.local_error < 3 * old->local_error &&
        (refined.count > 1 ||
         validation_compare(refined.windows->validation, old->windows->validation) < 1))
        search->best = refined;
    search_submit(search, refined);
}

// With the damping at rounding level, a larger network cannot lower the residuals either.
static bool is_ill_conditioned(const Candidate *best, const PolicyParameters *policy) {
    const WindowState *state = best->windows;
    bool is_at_roundoff = state->warm_start.damping < policy->roundoff_damping &&
                          best->error > policy->roundoff_error;
    return state->estimate.stability_constant >
           (is_at_roundoff ? policy->roundoff_stability : policy->marching_stability);
}

static bool may_march(const Search *search) {
    return search->is_evolution && !search->has_marched && search->best.count == 1;
}

static TerminationReason check_well_posedness_result(const Search *search) {
    if (search->well_posedness.contradiction.is_found)
        return TERMINATION_INCONSISTENT;
    return search->well_posedness.has_null_space ? TERMINATION_NOT_UNIQUE : TERMINATION_NONE;
}

static TerminationReason check_termination(const Search *search) {
    if (check_well_posedness_result(search) != TERMINATION_NONE)
        return check_well_posedness_result(search);
    const PolicyParameters *policy = search->context->policy;
    const Candidate *best = &search->best;
    if (best->count > 0 && is_best_viable(search) && best->error <= search_get_tolerance(search))
        return TERMINATION_TOLERANCE;
    if (!search_may_continue(search) ||
        search->context->seconds + policy->min_remaining_steps * predict_step_seconds(search) >
            search->deadline)
        return TERMINATION_TIME_LIMIT;
    if (search->has_window_underflow && best->count > 1 && !is_best_viable(search))
        return TERMINATION_WINDOW_UNDERFLOW;
    if (search->attempt_count > 2 && !isfinite(validation_get_norm(best->windows->validation)))
        return TERMINATION_NOT_FINITE;

    return TERMINATION_NONE;
}

static bool should_continue(const Search *search) {
    return check_termination(search) == TERMINATION_NONE;
}

static void restart_if_not_viable(Search *search) {
    int width = search->best.request.architecture.width;
    for (int i = 0;
         i < 2 && search->best.count == 1 && !is_best_viable(search) && should_continue(search);
         i++)
        try_next_initialisation(search, width, 2 * search->context->policy->trial_steps);
}

// Least squares converges to unstable solutions too, so a viable candidate from pseudo-time
// replaces a best candidate that is another solution.
static void select_stable_branch(Search *search) {
    constexpr double MIN_BRANCH_DISTANCE = 0.1;
    SolveContext *context = search->context;
    const PolicyParameters *policy = context->policy;
    Candidate candidate = {
        create_request(policy, context->settings, INITIALISATIONS->activation, search->first_width),
        ARENA_NEW(&search->arena, WindowState), 1, INFINITY, INFINITY};
    *candidate.windows = (WindowState){.previous = -1, .warm_start = COLD_START};
    if (!pseudo_time_evolve(search, &candidate))
        return;
    WindowState start = *candidate.windows;
    TrainingBudget budget = {policy->trial_steps, search->deadline, policy->error_per_residual,
                             false};
    if (!search_train_window(search, &candidate, candidate.windows, &start, budget))
        return;
    search_sum_errors(search, &candidate);
    if (candidate_is_viable(&candidate, policy) && search->best.count > 0 &&
        candidate_compute_distance(context, &candidate, &search->best, search->field_scales) >
            MIN_BRANCH_DISTANCE)
        search->best = candidate;
    search_submit(search, candidate);
}

static void start_from_solution(Search *search, const Solution *start) {
    SolveContext *context = search->context;
    Architecture architecture = start->layout->architecture;
    KernelRequest request =
        create_request(context->policy, context->settings, architecture.activation,
                       width_clamp(context->policy, context->settings, architecture.width));
    request.architecture.depth = int_or(context->settings->network.depth, architecture.depth);
    if (!weights_can_widen(architecture, request.architecture))
        return;
    Candidate candidate = candidate_from_solution(context, request, start, &search->arena);
    if (candidate.count > 0)
        refine_candidate(search, &candidate, request);
}

static int get_max_stagnant_rounds(const Search *search) {
    const SolveContext *context = search->context;
    const PolicyParameters *policy = context->policy;
    if (search->best.error < real_or(context->settings->solve.tolerance, 1e-6))
        return 1;
    bool is_cheap = thread_pool_get_flops(context->thread_pool) < 5 * policy->work_unit;
    return is_cheap && search->best.error > policy->converged_tolerance
               ? policy->max_cheap_stagnant_rounds
               : policy->max_stagnant_rounds;
}

// Runs the analysis as soon as it can be conclusive, so that an ill-posed problem ends early. An
// evolution that amplifies its errors is marched first.
static void analyse_if_due(Search *search) {
    const Candidate *best = &search->best;
    const PolicyParameters *policy = search->context->policy;
    if (best->count == 0 || search->well_posedness.is_conclusive)
        return;
    bool awaits_march = may_march(search) && is_ill_conditioned(best, policy);
    if (search->is_underdetermined ||
        (!awaits_march && (is_best_viable(search) || candidate_has_null_space(best, policy))))
        well_posedness_analyse(search);
}

// A field that is driven by a flux or a load can be far larger than its guessed scale, and then
// stays at its first guess. The Newton correction shows its true offset and size.
static bool restart_at_corrected_scale(Search *search) {
    const ProblemInfo *info = search->context->info;
    const PolicyParameters *policy = search->context->policy;
    if (search->best.count != 1 || is_best_viable(search) || !search_scales_fields(search))
        return false;
    const WindowState *best = search->best.windows;
    Affine *saved = search->scalings;
    search->scalings = ARENA_COPY(&search->arena, Affine, saved, info->field_count);
    bool is_stuck = false;
    for (int i = 0; i < info->field_count; i++) {
        FieldEstimate field = best->estimate.fields[i];
        double size = hypot(field.correction.offset, field.correction.scale);
        if (isfinite(info->fields[i].low) || isfinite(info->fields[i].high) || !isfinite(size))
            continue;
        is_stuck = is_stuck ||
                   size > policy->rescaling_ratio * fmax(field.statistics.scale, saved[i].scale);
        search->scalings[i] =
            (Affine){field.statistics.offset + field.correction.offset,
                     fmax(fmax(field.statistics.scale, field.correction.scale), saved[i].scale)};
    }
    if (is_stuck)
        train_new_network(search, INITIALISATIONS[0], search->first_width, policy->trial_steps);
    if (search->best.windows == best)
        search->scalings = saved;
    return search->best.windows != best;
}

static void find_first_candidate(Search *search, const Solution *start) {
    const PolicyParameters *policy = search->context->policy;
    if (start)
        start_from_solution(search, start);
    bool is_warm = is_best_viable(search);
    while (!is_warm && search->attempt_count < 2 &&
           (search->attempt_count == 0 || should_continue(search))) {
        try_next_initialisation(search, search->first_width, policy->trial_steps);
        for (int i = 0; i < MAX_RESCALINGS && should_continue(search); i++)
            if (!restart_at_corrected_scale(search))
                break;
    }
    if (!is_warm && search->has_mass_terms && search_may_continue(search))
        select_stable_branch(search);
    analyse_if_due(search);
    if (should_continue(search))
        high_precision_try_tangent_step(search);
    if (!is_warm && should_continue(search))
        high_precision_try_shallow_network(search);
}

static Termination run_search(Search *search, const Solution *start) {
    const PolicyParameters *policy = search->context->policy;
    find_first_candidate(search, start);
    for (int stagnant_rounds = 0; search->best.count > 0 && should_continue(search);) {
        double previous_error = search->best.error;
        refine_candidate(search, &search->best, choose_next_request(search));
        if (may_march(search) && should_continue(search) &&
            (is_ill_conditioned(&search->best, policy) || !is_best_viable(search)))
            search_march_in_time(search);
        else
            restart_if_not_viable(search);
        analyse_if_due(search);
        if (search_may_continue(search) && check_termination(search) != TERMINATION_TOLERANCE)
            high_precision_try_tangent_step(search);
        stagnant_rounds = search->best.error < previous_error / policy->min_error_reduction
                              ? 0
                              : stagnant_rounds + 1;
        if (stagnant_rounds >= get_max_stagnant_rounds(search) && should_continue(search))
            return (Termination){.reason = TERMINATION_STAGNATED, .value = stagnant_rounds};
    }
    return (Termination){check_termination(search), search->best.error,
                         search_get_tolerance(search)};
}

// The search used a random subset of each long table.
static void train_on_full_tables(Search *search) {
    Candidate candidate = search->best;
    candidate.windows = ARENA_COPY(&search->arena, WindowState, candidate.windows, candidate.count);
    search->table_rows = 0;
    search->deadline = 0.8 * search->context->time_limit;
    TrainingBudget budget = {search->context->policy->full_table_steps, search->deadline, INFINITY,
                             true};
    if (!search_train_window(search, &candidate, candidate.windows, search->best.windows, budget))
        return;
    search_sum_errors(search, &candidate);
    search->best = candidate;
}

static bool initialise_search(Search *search) {
    SolveContext *context = search->context;
    int field_count = context->info->field_count;
    KernelRequest request = create_request(context->policy, context->settings,
                                           INITIALISATIONS->activation, search->first_width);
    Objective *objective = objective_create(context, request, nullptr, context->random);
    bool is_ready = objective && (!search_scales_fields(search) || scaling_guess_fields(objective));
    if (is_ready) {
        if (search_scales_fields(search))
            initial_guess_scale_fields(objective);
        for (int i = 0; i < context->info->term_count; i++)
            search->has_mass_terms = search->has_mass_terms || objective->sources[i].kernels->mass;
        const Affine *fields = &objective->evaluator->scalings[scaling_of_field(context->info, 0)];
        search->guesses = ARENA_COPY(&search->arena, Affine, fields, field_count);
        search->scalings = ARENA_COPY(&search->arena, Affine, fields, field_count);
        search->field_scales = ARENA_ARRAY(&search->arena, double, field_count);
        // With one coordinate the stability analysis alone is reliable.
        search->is_underdetermined = objective->evaluator->kernels->is_underdetermined &&
                                     context->info->domain.axis_count > 1;
        search->is_evolution = objective->evaluator->kernels->evolves;
    }
    objective_free(objective);
    return is_ready;
}

static void apply_stability_constant(Search *search) {
    const WindowState *state = candidate_find_least_stable(&search->best);
    if (state->estimate.misfit == 0)
        search->best.error =
            fmax(search->best.error,
                 error_estimate_amplify(&search->policy, search->well_posedness.stability_constant,
                                        validation_get_norm(state->validation)));
}

static void record_choices(Settings *chosen, const Candidate *candidate) {
    architecture_to_settings(candidate->request.architecture, chosen);
    choose_int(&chosen->loss.weighting, WEIGHTING_GRADIENT);
    choose_int(&chosen->sample.pde, (int)candidate->windows->sampling.interior_count);
    choose_int(&chosen->sample.method,
               candidate->windows->warm_start.is_adaptive ? SAMPLE_ADAPTIVE : SAMPLE_SOBOL);
    choose_int(&chosen->solve.precision, (int)candidate->request.precision);
    choose_int(&chosen->solve.scaling, SCALING_AUTO);
}

void policy_run(SolveContext *context) {
    const PolicyParameters *policy = context->policy;
    const Checkpoint *resume = context->request->resume;
    SolveResult *result = &context->result;
    bool has_long_table = problem_get_max_table_rows(context->info) > policy->max_search_table_rows;
    Search search = {.context = context,
                     .policy = *policy,
                     .first_width = context->request->kernels->has_fixed_architecture
                                        ? context->settings->network.width.value
                                        : choose_first_width(policy, context->info),
                     .deadline = (has_long_table ? 0.6 : policy->search_time_fraction) *
                                 context->time_limit,
                     .table_rows = policy->max_search_table_rows};
    context->policy = &search.policy;
    if (resume && resume->state_count == 1 && *resume->state >= 0 && *resume->state < MAX_STEPS)
        context->steps = context->resumed_steps = (long)*resume->state;
    if (initialise_search(&search))
        result->termination =
            run_search(&search, resume ? resume->solution : context->request->start);
    if (search.tangent.count > 0 && search.tangent.error < search.best.error)
        search.best = search.tangent;
    if (has_long_table && search.best.count > 0 && context->halt == HALT_NONE)
        train_on_full_tables(&search);
    if (search.best.count > 0)
        well_posedness_analyse(&search);
    if (check_well_posedness_result(&search) != TERMINATION_NONE)
        result->termination.reason = check_well_posedness_result(&search);

    if (search.best.count > 0 && context->halt != HALT_FAILED) {
        candidate_compute_field_scales(context->info, &search.best, search.guesses,
                                       search.field_scales);
        apply_stability_constant(&search);
        record_choices(&result->chosen, &search.best);
        diagnosis_report(&search);
        result->last = search_create_checkpoint(context, &search.best, context->arena);
        result->last.solution =
            solution_widen(context, result->last.solution, result->chosen.network.width.value);
    }
    context->policy = policy;
    arena_free(&search.arena);
}
