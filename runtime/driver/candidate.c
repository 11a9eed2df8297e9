#include "runtime/driver/candidate.h"

#include "runtime/ansatz/evaluate.h"
#include "runtime/ansatz/weights.h"
#include "runtime/objective/device.h"
#include "runtime/objective/scaling.h"

Objective *candidate_create_objective(SolveContext *context, const Candidate *candidate,
                                      const WindowState *state, const WindowState *start,
                                      Random random) {
    const Window *window = &state->window;
    TimeWindow time_window = {window->low, window->high, nullptr, window->low};
    if (state->previous >= 0) {
        time_window.previous = &candidate->windows[state->previous].window;
        time_window.junction = time_window.previous->low < window->low ? window->low : window->high;
    }
    Objective *objective = objective_create(
        context, candidate->request, window->low < window->high ? &time_window : nullptr, random);
    if (!objective)
        return nullptr;
    ResidualEvaluator *evaluator = objective->evaluator;
    weights_scale_input_layers(evaluator->layout, random_branch(random, 0),
                               state->warm_start.input_gain, evaluator->weights);
    evaluator_commit_parameters(evaluator);
    int axis = evaluator->kernels->march_axis;
    Affine axis_scaling = evaluator->scalings[axis];
    if (start && objective_transfer_window(objective, start->layout, &start->window))
        scaling_change_axis(objective, axis, axis_scaling);
    return objective;
}

// If its own estimate was cancelled, a network keeps that of its start, scaled by the residuals.
static void inherit_estimate(const ProblemInfo *info, WindowState *state, const WindowState *start,
                             Arena *arena) {
    double ratio = validation_compare(state->validation, start->validation);
    state->estimate = start->estimate;
    state->estimate.fields =
        ARENA_COPY(arena, FieldEstimate, start->estimate.fields, info->field_count);
    for (int i = 0; i < info->field_count; i++)
        state->estimate.fields[i].error *= fmax(ratio, 1);
}

void window_store_network(WindowState *state, const Objective *objective, Arena *arena) {
    const ProblemInfo *info = objective->context->info;
    const Layout *layout = layout_create(arena, info, objective->evaluator->layout->architecture);
    Window window = objective_get_window(objective);
    window.weights = ARENA_COPY(arena, double, window.weights, layout->weight_count);
    window.scalings = ARENA_COPY(arena, Affine, window.scalings, scaling_count(info));
    state->layout = layout;
    state->window = window;
}

bool window_record_training(WindowState *state, AdaptiveTrainer *trainer, const WindowState *start,
                            Arena *arena) {
    trainer_check_quadrature(trainer);
    Objective *objective = trainer->objective;
    const ProblemInfo *info = objective->context->info;
    window_store_network(state, objective, arena);
    state->warm_start = trainer->warm_start;
    state->sampling = trainer->sampling;
    state->sampling.term_factors = nullptr;
    state->validation = validation_copy(arena, trainer->validation);
    Arena scratch = {};
    BatchList batches;
    bool is_drawn = error_estimate_draw_points(objective, trainer->sampling, trainer->random,
                                               &scratch, &batches);
    if (is_drawn)
        state->estimate = error_estimate_compute(
            objective, &batches,
            (EstimateOptions){trainer->warm_start.data_weight,
                              context_needs_two_pass(objective->context), nullptr},
            arena);
    arena_free(&scratch);
    if (context_is_cancelled(objective->context) && start && start->estimate.fields &&
        start->window.low == state->window.low && start->window.high == state->window.high)
        inherit_estimate(info, state, start, arena);
    return is_drawn;
}

void candidate_compute_field_scales(const ProblemInfo *info, const Candidate *candidate,
                                    const Affine *guesses, double *scales) {
    const WindowState *windows = candidate->windows;
    int count = candidate->count;
    for (int field = 0; field < info->field_count; field++) {
        double length = 0;
        double mean = 0;
        double square = 0;
        double error = 0;
        for (int i = 0; i < count; i++) {
            const FieldEstimate *estimate = &windows[i].estimate.fields[field];
            double span = windows[i].window.high - windows[i].window.low;
            double change = estimate->gauge == GAUGE_FREE ? 0 : estimate->statistics.offset - mean;
            length += span;
            mean += change * span / length;
            square +=
                span * (pow(estimate->statistics.scale, 2) + change * change * (1 - span / length));
            error = fmax(error, estimate->error);
        }
        double deviation = sqrt(square / length);
        double default_scale = fmax(fabs(mean), guesses[field].scale);
        bool is_constant = deviation < 10 * error && error < 1e-6 * default_scale;
        scales[field] = is_constant ? default_scale : fmax(deviation, 1e-6 * fabs(mean) + 1e-300);
    }
}

double window_get_error(const ProblemInfo *info, const WindowState *state, const double *scales) {
    return error_estimate_get_relative(&state->estimate, info->field_count, scales);
}

Solution *candidate_to_solution(SolveContext *context, const Candidate *candidate, Arena *arena) {
    const KernelSet *kernels = context_get_kernels(context, candidate->request);
    Arena scratch = {0};
    Window *windows = ARENA_ARRAY(&scratch, Window, candidate->count);
    for (int i = 0; i < candidate->count; i++) {
        int index = 0;
        for (int other = 0; other < candidate->count; other++)
            index += candidate->windows[other].window.low < candidate->windows[i].window.low;
        windows[index] = candidate->windows[i].window;
    }
    Solution *solution =
        solution_copy(arena, context->info,
                      &(Solution){candidate->windows->layout, windows, candidate->count,
                                  kernels ? kernels->march_axis : 0, nullptr, nullptr, nullptr});
    arena_free(&scratch);
    return solution;
}

const Solution *solution_widen(SolveContext *context, const Solution *solution, int width) {
    Architecture architecture = solution->layout->architecture;
    if (architecture.width == width)
        return solution;
    architecture.width = width;
    Solution *wide = solution_copy(context->arena, context->info, solution);
    wide->layout = layout_create(context->arena, context->info, architecture);
    for (int i = 0; i < wide->window_count; i++) {
        double *weights = ARENA_TRY_ARRAY(context->arena, double, wide->layout->weight_count);
        if (!context_check_memory(context, weights != nullptr))
            return nullptr;
        weights_initialise(wide->layout, context->random, 1, weights);
        weights_widen(solution->layout, solution->windows[i].weights, wide->layout, weights);
        wide->windows[i].weights = weights;
    }
    return wide;
}

Candidate candidate_from_solution(SolveContext *context, KernelRequest request,
                                  const Solution *solution, Arena *arena) {
    Candidate candidate = {request, ARENA_ARRAY(arena, WindowState, solution->window_count), 0,
                           INFINITY, INFINITY};
    const KernelSet *kernels = context_get_kernels(context, request);
    if (!kernels)
        return candidate;
    const Axis *axis = &context->info->domain.axes[kernels->march_axis];
    const Window *windows = solution->windows;
    int count = solution->window_count;
    if (count > 1 && (!kernels->state || solution->window_axis != kernels->march_axis ||
                      windows[0].low != axis->low || windows[count - 1].high != axis->high))
        return candidate;
    int first = 0;
    while (first + 1 < count && windows[first].high <= kernels->march_start)
        first++;
    for (; candidate.count < count; candidate.count++) {
        int i = candidate.count;
        int index = first + i < count ? first + i : count - 1 - i;
        candidate.windows[i] = (WindowState){.window = windows[index],
                                             .layout = solution->layout,
                                             .previous = index == first - 1 ? 0 : i - 1,
                                             .warm_start = COLD_START};
    }
    if (count == 1) {
        candidate.windows->window.low = axis->low;
        candidate.windows->window.high = axis->high;
    }
    return candidate;
}

// A row of fields for each of the objective's probes.
static double *evaluate_candidate(SolveContext *context, const Candidate *candidate,
                                  const Objective *objective, Arena *scratch) {
    size_t fields = (size_t)context->info->field_count;
    size_t width = (size_t)domain_point_width(&objective->domain);
    double *values = ARENA_ARRAY(scratch, double, objective->probe_count *fields);
    const KernelSet *kernels = context_get_kernels(context, candidate->request);
    ResidualEvaluator *evaluator =
        kernels ? device_create_evaluator(context, scratch, kernels) : nullptr;
    if (evaluator)
        evaluator_evaluate_solution(evaluator, candidate_to_solution(context, candidate, scratch),
                                    objective->probes, width, objective->probe_count, values);
    evaluator_destroy(evaluator);
    probes_restrict_values(objective->probe_layout, objective->probe_count, values);
    return values;
}

double candidate_compute_distance(SolveContext *context, const Candidate *a, const Candidate *b,
                                  const double *scales) {
    Objective *objective = objective_create(context, a->request, nullptr, (Random){0});
    if (!objective)
        return INFINITY;
    const double *a_values = evaluate_candidate(context, a, objective, &objective->arena);
    const double *b_values = evaluate_candidate(context, b, objective, &objective->arena);
    size_t fields = (size_t)context->info->field_count;
    double max_error = 0;
    for (size_t field = 0; field < fields; field++) {
        double square = 0;
        for (size_t i = field; i < objective->probe_count * fields; i += fields)
            square += pow(a_values[i] - b_values[i], 2) / (double)objective->probe_count;
        if (a->windows->estimate.fields[field].gauge == GAUGE_FIXED)
            max_error = fmax(max_error, sqrt(square) / scales[field]);
    }
    objective_free(objective);
    return context_is_cancelled(context) ? NAN : max_error;
}

const WindowState *candidate_find_least_stable(const Candidate *candidate) {
    const WindowState *worst = candidate->windows;
    for (int i = 1; i < candidate->count; i++)
        if (candidate->windows[i].estimate.stability_constant > worst->estimate.stability_constant)
            worst = &candidate->windows[i];
    return worst;
}

bool candidate_has_null_space(const Candidate *candidate, const PolicyParameters *policy) {
    const WindowState *state = candidate_find_least_stable(candidate);
    return state->estimate.stability_constant > policy->null_space_stability &&
           state->estimate.misfit == 0 &&
           validation_get_norm(state->validation) < policy->null_space_residual;
}

bool candidate_has_model_error(const Candidate *candidate, const PolicyParameters *policy) {
    return candidate->windows->estimate.misfit_pattern > policy->max_misfit_pattern;
}

bool candidate_is_viable(const Candidate *candidate, const PolicyParameters *policy) {
    return candidate->count > 0 && candidate->local_error < policy->restart_error &&
           !candidate_has_model_error(candidate, policy) &&
           !candidate_has_null_space(candidate, policy);
}
