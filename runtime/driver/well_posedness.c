// A trained network can move in few directions, and a constant one in almost none, so a null space
// may not show in its own linearisation. The analysis uses a wider network with nearly the same
// function, and the two-pass factorisation. The stability constant of a well-posed problem stays
// bounded there, and that of an ill-posed one grows to the limit set by rounding.
#include "runtime/driver/well_posedness.h"

static constexpr double WEIGHT_PERTURBATION = 1e-3;
static constexpr double MIN_SIGNIFICANT_GROWTH = 5;
static constexpr double CONFIRMATION_FACTOR = 8; // on the validation points
static constexpr uint64_t STREAM_ANALYSIS = 1U << 29U;

static KernelRequest choose_request(const Search *search) {
    const SolveContext *context = search->context;
    KernelRequest request = search->best.request;
    // Time windows must share one architecture, and a shared object has only one.
    if (search->best.count > 1 || context->request->kernels->has_fixed_architecture)
        return request;
    double target =
        context->policy->stability_parameters_per_axis * fmin(context->info->domain.axis_count, 3);
    if ((double)architecture_count_parameters(context->info, request.architecture) > 0.7 * target)
        return request;
    while ((double)architecture_count_parameters(context->info, request.architecture) < target)
        request.architecture.width++;
    return request;
}

// Connects the new neurons, and the hidden layers of a constant network, to the outputs.
static void perturb_small_weights(ResidualEvaluator *evaluator, Random random) {
    for (size_t i = 0; i < evaluator->layout->first_unknown; i++)
        if (fabs(evaluator->weights[i]) < WEIGHT_PERTURBATION)
            evaluator->weights[i] += WEIGHT_PERTURBATION * random_normal(&random);
    evaluator_commit_parameters(evaluator);
}

// A field that has no equation of its own and is inferred from data, such as an unknown source,
// always has a growing stability constant. The network's smoothness regularises it.
static bool is_field_inversion(const ProblemInfo *info) {
    int equation_count = 0;
    for (int i = 0; i < info->term_count; i++)
        equation_count += info->terms[i].kind == TERM_PDE ? info->terms[i].output_count : 0;
    return problem_get_max_table_rows(info) > 0 && equation_count < info->field_count;
}

static void judge_stability(Search *search, const WindowState *trained,
                            const ErrorEstimate *enriched) {
    PolicyParameters *policy = &search->policy;
    WellPosednessAnalysis *analysis = &search->well_posedness;
    double constant = enriched->stability_constant;

    bool grows = !is_field_inversion(search->context->info) &&
                 constant > policy->min_ill_posed_stability &&
                 constant > policy->ill_posed_growth * trained->estimate.stability_constant;
    analysis->has_null_space = search->is_underdetermined || grows;
    // Below the growth that proves ill-posedness, the larger constant still bounds the error.
    analysis->stability_constant =
        constant > MIN_SIGNIFICANT_GROWTH * trained->estimate.stability_constant ? constant : 0;
    analysis->null_mode_field = enriched->null_mode_field;
    analysis->null_mode_point = enriched->null_mode_point;
    analysis->is_conclusive = analysis->has_null_space || constant > 0;
    // A large constant that does not grow belongs to a slender body or a stiff system.
    if (analysis->is_conclusive && !analysis->has_null_space)
        policy->null_space_stability = INFINITY;
}

static bool draw_confirmation_points(Objective *objective, Sampling training, Random random,
                                     BatchList *batches) {
    Sampling sampling = sampling_scale(
        error_estimate_get_sampling(objective, training, SAMPLE_SOBOL), CONFIRMATION_FACTOR);
    *batches = objective_copy_batches(objective, &objective->arena);
    return objective_draw_points(objective, batches, sampling,
                                 random_branch(random, STREAM_ANALYSIS));
}

static void analyse_stability(Search *search) {
    SolveContext *context = search->context;
    Random random = random_branch(context->random, STREAM_ANALYSIS);
    Candidate wide = search->best;
    wide.request = choose_request(search);
    const WindowState *state = candidate_find_least_stable(&wide);
    Objective *objective = candidate_create_objective(context, &wide, state, state, random);
    if (!objective)
        return;
    objective->restricts_analysis = true;
    perturb_small_weights(objective->evaluator, random);
    WarmStart warm_start = {.data_weight = 1,
                            .quadrature_level = state->warm_start.quadrature_level};
    AdaptiveTrainer trainer = {};
    BatchList confirmation = {};
    if (trainer_open(&trainer, objective, state->sampling, warm_start, random) &&
        draw_confirmation_points(objective, state->sampling, random, &confirmation)) {
        ErrorEstimate estimate =
            error_estimate_compute(objective, &trainer.validation_batches,
                                   (EstimateOptions){1, true, &confirmation}, &search->arena);
        judge_stability(search, state, &estimate);
    }
    trainer_close(&trainer);
    objective_free(objective);
}

static void analyse_consistency(Search *search) {
    const WindowState *state = search->best.windows;
    Objective *objective =
        candidate_create_objective(search->context, &search->best, state, state, state->random);
    if (objective)
        objective->restricts_analysis = true;
    WarmStart warm_start = state->warm_start;
    warm_start.is_adaptive = false;
    AdaptiveTrainer trainer = {};
    if (objective && trainer_open(&trainer, objective, state->sampling, warm_start, state->random))
        search->well_posedness.contradiction = consistency_find_contradiction(objective);
    trainer_close(&trainer);
    objective_free(objective);
}

// Far from a solution, the trained network's stability constant is no reference.
static bool is_near_solution(const Search *search) {
    const WindowState *state = candidate_find_least_stable(&search->best);
    return candidate_is_viable(&search->best, &search->policy) ||
           validation_get_norm(state->validation) < search->policy.null_space_residual;
}

void well_posedness_analyse(Search *search) {
    WellPosednessAnalysis *analysis = &search->well_posedness;
    SolveContext *context = search->context;
    if (analysis->contradiction.is_found || context->halt >= HALT_INTERRUPTED)
        return;
    if (!analysis->has_null_space && !context_is_cancelled(context))
        analyse_consistency(search);
    if (!analysis->contradiction.is_found && !analysis->is_conclusive &&
        !context_is_cancelled(context) && (search->is_underdetermined || is_near_solution(search)))
        analyse_stability(search);
    analysis->is_incomplete = !analysis->is_conclusive && context_is_cancelled(context);
}
