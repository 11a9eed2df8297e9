#include "runtime/estimate/term_losses.h"

#include "runtime/estimate/uncertainty.h"

static constexpr double VALIDATION_POINTS = 4096;
static constexpr uint64_t STREAM_VALIDATION = 1000;

// In the problem's own units, including the term's own `weight`.
static double *compute_unscaled_losses(const Objective *objective, const BatchList *batches,
                                       Arena *scratch) {
    BatchList unscaled = *batches;
    unscaled.items = ARENA_COPY(scratch, Batch, batches->items, batches->count);
    for (int b = 0; b < unscaled.count; b++) {
        Batch *batch = &unscaled.items[b];
        batch->scales = ARENA_ARRAY(scratch, double, batch->kernel->output_count);
        for (int component = 0; component < batch->kernel->output_count; component++)
            batch->scales[component] = 1;
    }
    double *losses = ARENA_ARRAY(scratch, double, batches->count);
    objective_compute_losses(objective, &unscaled,
                             objective_compute_residuals(objective, batches, scratch), losses);
    for (int b = 0; b < unscaled.count; b++)
        losses[b] *= batches->items[b].mean_weight;
    return losses;
}

static void publish_losses(Objective *objective, const BatchList *validation, Arena *scratch) {
    SolveContext *context = objective->context;
    const double *losses = compute_unscaled_losses(objective, &objective->batches, scratch);
    if (context_is_cancelled(context))
        return;
    const double *validation_losses = compute_unscaled_losses(objective, validation, scratch);
    objective_publish_losses(objective, losses);
    bool is_finite = true;
    for (int i = 0; i < context->info->term_count; i++) {
        context->terms[i].loss = losses[i];
        context->terms[i].validation = validation_losses[i];
        is_finite = is_finite && isfinite(validation_losses[i]);
    }
    if (!is_finite && context->halt < HALT_INTERRUPTED)
        objective_locate_non_finite(objective, validation);
}

void term_losses_report(Objective *objective, Sampling sampling) {
    SolveContext *context = objective->context;
    Arena scratch = {};
    BatchList validation = objective_copy_batches(objective, &scratch);
    sampling = sampling_scale(sampling, VALIDATION_POINTS / (double)sampling.interior_count);
    sampling.method = SAMPLE_SOBOL;
    if (objective_draw_points(objective, &validation, sampling,
                              random_branch(context->random, STREAM_VALIDATION))) {
        publish_losses(objective, &validation, &scratch);
        context->result.unknowns = uncertainty_estimate_unknowns(objective, &validation);
    }
    arena_free(&scratch);
}
