#include "runtime/objective/objective.h"

#include "runtime/ansatz/weights.h"
#include "runtime/objective/device.h"
#include "runtime/objective/equilibration.h"

#include <string.h>

static constexpr size_t PROBE_COUNT = 1024;

static void restrict_domain(Objective *objective, const TimeWindow *time_window) {
    int march_axis = objective->evaluator->kernels->march_axis;
    Domain *domain = &objective->domain;
    *domain = objective->context->info->domain;
    const Axis *whole = &domain->axes[march_axis];
    objective->time_window =
        time_window ? *time_window : (TimeWindow){.low = whole->low, .high = whole->high};
    Axis *axes = ARENA_COPY(&objective->arena, Axis, domain->axes, domain->axis_count);
    Axis *restricted = &axes[march_axis];
    restricted->low = objective->time_window.low;
    restricted->high = objective->time_window.high;
    restricted->layers[0] *= restricted->low == whole->low;
    restricted->layers[1] *= restricted->high == whole->high;
    domain->axes = axes;
}

static PointSource create_junction_source(Objective *objective) {
    Arena *arena = &objective->arena;
    const KernelSet *kernels = objective->evaluator->kernels;
    Set *slice = ARENA_NEW(arena, Set);
    *slice = (Set){
        .kind = SET_SLICE, .axis = kernels->march_axis, .value = objective->time_window.junction};
    Term *term = ARENA_NEW(arena, Term);
    *term = (Term){.label = "continuity between time windows",
                   .kind = TERM_IC,
                   .output_count = kernels->state->output_count,
                   .weight = 1,
                   .set = slice};
    TermKernels *term_kernels = ARENA_NEW(arena, TermKernels);
    term_kernels->residual = kernels->state;
    return point_source_create(arena, &objective->domain, term, term_kernels);
}

static bool create_sources(Objective *objective) {
    const ProblemInfo *info = objective->context->info;
    Arena *arena = &objective->arena;
    int count = info->term_count + (objective->time_window.previous != nullptr);
    objective->sources = ARENA_ARRAY(arena, PointSource, count);
    objective->batches = (BatchList){.items = ARENA_ARRAY(arena, Batch, count), .count = count};
    for (int i = 0; i < info->term_count; i++) {
        PointSource *source = &objective->sources[i];
        *source = point_source_create(arena, &objective->domain, &info->terms[i],
                                      &objective->evaluator->kernels->terms[i]);
        if (source->sampler && !source->fixed_count && !source->term->on_interface)
            source->features =
                feature_sampler_create(arena, info, i, &objective->domain, source->sampler);
    }
    if (objective->time_window.previous)
        objective->sources[info->term_count] = create_junction_source(objective);
    for (int i = 0; i < count; i++)
        if (!batch_reserve(&objective->batches.items[i], arena,
                           objective->sources[i].kernels->residual, 0))
            return context_check_memory(objective->context, false);
    return true;
}

static void create_probes(Objective *objective) {
    size_t width = (size_t)domain_point_width(&objective->domain);
    objective->probe_count = PROBE_COUNT;
    objective->probes = ARENA_ARRAY(&objective->arena, double, width *PROBE_COUNT);
    objective->probe_layout = probes_draw(&objective->arena, objective->context->info,
                                          &objective->domain, PROBE_COUNT, objective->probes);
}

static void standardise_input_features(Objective *objective) {
    ResidualEvaluator *evaluator = objective->evaluator;
    size_t count = (size_t)evaluator->info->input_feature_count;
    size_t probe_count = objective->probe_count;
    double *values = ARENA_ARRAY(&objective->arena, double, objective->probe_count *count);
    evaluator_evaluate_kernel(evaluator, evaluator->kernels->input_features, objective->probes,
                              (size_t)domain_point_width(&objective->domain), probe_count, values);
    for (size_t k = 0; k < count; k++) {
        double mean = 0;
        double mean_square = 0;
        for (size_t i = 0; i < probe_count; i++) {
            mean += fabs(values[i * count + k]) / (double)probe_count;
            mean_square += pow(values[i * count + k], 2) / (double)probe_count;
        }
        evaluator->scalings[scaling_of_input_feature(evaluator->info, (int)k)] =
            mean_square > 0 ? (Affine){mean, sqrt(mean_square - mean * mean / 2)} : (Affine){0, 1};
    }
}

// An initial guess on a bound is moved slightly inside it.
static Affine get_unknown_scaling(const Unknown *unknown) {
    if (unknown->degree > 0)
        return (Affine){unknown->guess, get_unknown_scaling(unknown - unknown->degree).scale *
                                            pow(COEFFICIENT_DECAY, unknown->degree)};
    if (!isfinite(unknown->low) && !isfinite(unknown->high))
        return (Affine){unknown->guess, unknown->guess != 0 ? fabs(unknown->guess) : 1};
    double range = unknown->high - unknown->low;
    double margin = 0.01 * (isfinite(range) ? range : fmax(fabs(unknown->guess), 1));
    double guess = unknown->guess;
    guess += guess <= unknown->low ? margin : 0;
    guess -= guess >= unknown->high ? margin : 0;
    return (Affine){bounded_inverse(guess, unknown->low, unknown->high), 1};
}

static void standardise_inputs(Objective *objective) {
    const ProblemInfo *info = objective->context->info;
    Affine *scalings = objective->evaluator->scalings;
    for (int i = 0; i < objective->domain.axis_count; i++) {
        const Axis *axis = &objective->domain.axes[i];
        scalings[i] = (Affine){(axis->low + axis->high) / 2, (axis->high - axis->low) / sqrt(12)};
    }
    for (int i = 0; i < info->field_count; i++)
        scalings[scaling_of_field(info, i)] = (Affine){0, 1};
    for (int i = 0; i < info->unknown_count; i++)
        scalings[scaling_of_unknown(info, i)] = get_unknown_scaling(&info->unknowns[i]);
    if (info->input_feature_count > 0)
        standardise_input_features(objective);
}

static bool create_evaluators(Objective *objective, const KernelSet *kernels,
                              const Window *previous) {
    objective->evaluator = device_create_evaluator(objective->context, &objective->arena, kernels);
    if (!objective->evaluator || !previous)
        return objective->evaluator != nullptr;
    objective->previous_evaluator =
        device_create_evaluator(objective->context, &objective->arena, kernels);
    if (objective->previous_evaluator)
        evaluator_load_window(objective->previous_evaluator, previous);
    return objective->previous_evaluator != nullptr;
}

static bool initialise_objective(Objective *objective, const KernelSet *kernels,
                                 const TimeWindow *time_window, Random random) {
    if (!create_evaluators(objective, kernels, time_window ? time_window->previous : nullptr))
        return false;
    restrict_domain(objective, time_window);
    if (!create_sources(objective))
        return false;
    create_probes(objective);
    standardise_inputs(objective);
    weights_initialise(objective->evaluator->layout, random,
                       real_or(objective->context->settings->network.fourier_scale, 1),
                       objective->evaluator->weights);
    evaluator_commit_parameters(objective->evaluator);
    return true;
}

Objective *objective_create(SolveContext *context, KernelRequest request,
                            const TimeWindow *time_window, Random random) {
    const KernelSet *kernels = context_get_kernels(context, request);
    if (!kernels)
        return nullptr;
    Arena arena = {};
    Objective *objective = ARENA_NEW(&arena, Objective);
    *objective = (Objective){.context = context,
                             .arena = arena,
                             .norm = loss_norm_from_settings(context->settings),
                             .draw_buffer.arena = &objective->arena};
    if (initialise_objective(objective, kernels, time_window, random))
        return objective;
    objective_free(objective);
    return nullptr;
}

void objective_free(Objective *objective) {
    if (!objective)
        return;
    evaluator_destroy(objective->evaluator);
    evaluator_destroy(objective->previous_evaluator);
    Arena arena = objective->arena;
    arena_free(&arena);
}

static void set_junction_targets(const Objective *objective, Batch *batch, Arena *arena) {
    ResidualEvaluator *previous = objective->previous_evaluator;
    batch->targets = ARENA_ARRAY(arena, double, batch_get_row_count(batch));
    evaluator_evaluate_kernel(previous, previous->kernels->state, batch->points,
                              (size_t)batch->kernel->column_count, batch->count, batch->targets);
}

static bool draw_term(Objective *objective, int index, Sampling sampling, Random random,
                      DrawBuffer *buffer, Batch *batch) {
    const ProblemInfo *info = objective->context->info;
    const PointSource *source = &objective->sources[index];
    bool is_junction = index == info->term_count;
    bool is_active =
        source->term->weight > 0 && !(source->kernels->at_start && objective->time_window.previous);
    DrawRequest request = {sampling.method, random_branch(random, (uint64_t)index),
                           is_active ? sampling_count_points(sampling, info, source, index) : 0,
                           sampling.importance_exponent};
    if (is_junction && request.method == SAMPLE_ADAPTIVE)
        request.method = SAMPLE_SOBOL;
    PointSource selected = *source;
    selected.features = sampling.ignores_features ? nullptr : source->features;
    if (!point_source_draw(&selected, objective->evaluator, request, buffer, batch))
        return false;
    if (is_junction)
        set_junction_targets(objective, batch, buffer->arena);
    return true;
}

bool objective_draw_points(Objective *objective, BatchList *batches, Sampling sampling,
                           Random random) {
    DrawBuffer own_buffer = {.arena = batches->arena};
    DrawBuffer *buffer = batches->arena ? &own_buffer : &objective->draw_buffer;
    for (int i = 0; i < batches->count; i++)
        if (!draw_term(objective, i, sampling, random, buffer, &batches->items[i]))
            return context_check_memory(objective->context, false);
    batch_list_index_rows(batches);
    return true;
}

BatchList objective_copy_batches(const Objective *objective, Arena *arena) {
    int count = objective->batches.count;
    BatchList copy = {.items = ARENA_ARRAY(arena, Batch, count), .count = count, .arena = arena};
    for (int i = 0; i < count; i++) {
        const Batch *batch = &objective->batches.items[i];
        copy.items[i] =
            (Batch){.scales = ARENA_COPY(arena, double, batch->scales, batch->kernel->output_count),
                    .weight = batch->weight};
    }
    return copy;
}

double *objective_compute_residuals(const Objective *objective, const BatchList *batches,
                                    Arena *arena) {
    double *residuals = ARENA_ARRAY(arena, double, batches->row_count);
    evaluator_compute_residuals(objective->evaluator, batches, residuals);
    return residuals;
}

double objective_compute_losses(const Objective *objective, const BatchList *batches,
                                const double *residuals, double *losses) {
    double total = 0;
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        const double *rows = residuals + batch->first_row;
        double loss = 0;
        for (size_t point = 0, row = 0; point < batch->count; point++)
            for (int component = 0; component < batch->kernel->output_count; component++, row++)
                loss += batch->quadrature_weights[row] *
                        loss_norm_evaluate(objective->norm, batch->scales[component] * rows[row]);
        if (losses)
            losses[b] = loss;
        total += batch->weight * loss;
    }
    return total;
}

void objective_compute_row_scales(const Objective *objective, const BatchList *batches,
                                  const double *residuals, double *row_scales) {
    LossNorm norm = objective->norm;
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        for (int component = 0; component < batch->kernel->output_count; component++) {
            double scale = batch->scales[component];
            // Without a lower bound, a residual of 0 would get an infinite weight.
            double min_magnitude =
                norm.kind == NORM_MSE
                    ? 1
                    : 1e-300 + 1e-3 * scale *
                                   sqrt(batch_compute_mean_square(batch, residuals, component));
            for (size_t point = 0; point < batch->count; point++) {
                size_t row = batch_get_row(batch, point, component);
                double magnitude =
                    fmax(min_magnitude, fabs(scale * residuals[batch->first_row + row]));
                double weight = loss_norm_differentiate(norm, magnitude) / (2 * magnitude);
                row_scales[batch->first_row + row] =
                    scale * sqrt(batch->weight * batch->quadrature_weights[row] * weight);
            }
        }
    }
}

void objective_publish_losses(const Objective *objective, const double *losses) {
    for (int i = 0; !objective->is_auxiliary && i < objective->context->info->term_count; i++) {
        const Batch *batch = &objective->batches.items[i];
        // The components of a vector are assumed to have similar scales.
        double square = 0;
        for (int component = 0; component < batch->kernel->output_count; component++)
            square += batch->scales[component] * batch->scales[component];
        double unit = square / batch->kernel->output_count;
        unit = objective->norm.kind == NORM_MAE ? sqrt(unit) : unit;
        unit /= batch->mean_weight > 0 ? batch->mean_weight : 1;
        objective->context->terms[i] =
            (TermState){batch->weight * unit, losses[i] / unit, NAN, batch->count};
    }
}

// Bisects the batch for a point whose loss or gradient is not finite. Null if there is none.
static const double *find_non_finite_point(const Objective *objective, const Batch *batch,
                                           Arena *scratch) {
    ResidualEvaluator *evaluator = objective->evaluator;
    double *gradient = ARENA_ARRAY(scratch, double, evaluator_get_parameter_count(evaluator));
    Batch part = {};
    if (batch->count == 0 || !batch_reserve(&part, scratch, batch->kernel, batch->count))
        return nullptr;
    Range range = {0, batch->count};
    for (size_t end = range.end;; end = (range.begin + range.end) / 2) {
        batch_set_points(&part, batch_get_point(batch, range.begin), end - range.begin, nullptr,
                         nullptr);
        BatchList list = batch_list_wrap(&part);
        double loss = 0;
        bool is_finite = evaluator_compute_gradient(evaluator, &list, objective->norm, &loss);
        evaluator_read_gradient(evaluator, gradient);
        if (is_finite && end == batch->count)
            return nullptr;
        *(is_finite ? &range.begin : &range.end) = end;
        if (range.end - range.begin == 1)
            return batch_get_point(batch, range.begin);
    }
}

// Returns whether it halted the solve, or the pool was cancelled.
static bool check_term_finite(const Objective *objective, const Batch *batch, int index,
                              Arena *scratch) {
    SolveContext *context = objective->context;
    const Term *term = &context->info->terms[index];
    const double *point =
        isfinite(batch->mean_weight) ? find_non_finite_point(objective, batch, scratch) : nullptr;
    if (context_is_cancelled(context))
        return true;
    if (!isfinite(batch->mean_weight)) {
        report_error(context->diagnostics, term->span, "the weight of %s is not finite everywhere",
                     term->label);
        context->halt = HALT_FAILED;
        return true;
    }
    if (point) {
        context->halt = HALT_NOT_FINITE;
        context->result.fault.term = index;
        context->result.fault.point =
            ARENA_COPY(context->arena, double, point, batch->kernel->column_count);
    }
    return point != nullptr;
}

void objective_locate_non_finite(Objective *objective, const BatchList *batches) {
    SolveContext *context = objective->context;
    ResidualEvaluator *evaluator = objective->evaluator;
    Arena scratch = {};
    // Discards the pending gradient.
    evaluator_read_gradient(
        evaluator, ARENA_ARRAY(&scratch, double, evaluator_get_parameter_count(evaluator)));
    bool is_located = false;
    for (int i = 0; i < context->info->term_count && !is_located; i++)
        is_located = check_term_finite(objective, &batches->items[i], i, &scratch);
    if (!is_located) {
        report_error(
            context->diagnostics, (Span){},
            "the loss overflowed at step %ld; try a lower rate, or solve { scaling = auto }",
            context->steps + 1);
        context->halt = HALT_FAILED;
    }
    arena_free(&scratch);
}

Window objective_get_window(const Objective *objective) {
    return (Window){objective->time_window.low, objective->time_window.high,
                    objective->evaluator->scalings, objective->evaluator->weights};
}

double *objective_evaluate_fields(const Objective *objective, Arena *arena) {
    const Kernel *kernel = objective->evaluator->kernels->values;
    double *values =
        ARENA_ARRAY(arena, double, objective->probe_count *(size_t)kernel->output_count);
    evaluator_evaluate_kernel(objective->evaluator, kernel, objective->probes,
                              (size_t)kernel->column_count, objective->probe_count, values);
    probes_restrict_values(objective->probe_layout, objective->probe_count, values);
    return values;
}

bool objective_transfer_window(Objective *objective, const Layout *layout, const Window *window) {
    ResidualEvaluator *evaluator = objective->evaluator;
    if (!weights_widen(layout, window->weights, evaluator->layout, evaluator->weights))
        return false;
    memcpy(evaluator->scalings, window->scalings,
           (size_t)scaling_count(evaluator->info) * sizeof(Affine));
    evaluator_commit_parameters(evaluator);
    return true;
}

bool objective_warm_start(Objective *objective, const Solution *start) {
    return start && start->window_count == 1 &&
           objective_transfer_window(objective, start->layout, start->windows);
}
