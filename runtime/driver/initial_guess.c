#include "runtime/driver/initial_guess.h"

#include "runtime/objective/scaling.h"
#include "runtime/optim/lbfgs.h"

static constexpr int MAX_FIT_STEPS = 500;
static constexpr double FIT_TOLERANCE = 1e-6; // on the loss, relative to the fields' scales

void initial_guess_scale_fields(Objective *objective) {
    ResidualEvaluator *evaluator = objective->evaluator;
    const ProblemInfo *info = evaluator->info;
    const Kernel *kernel = evaluator->kernels->guess;
    if (!kernel)
        return;
    Arena scratch = {};
    size_t field_count = (size_t)info->field_count;
    size_t value_count = objective->probe_count * field_count;
    double *guesses = objective_evaluate_fields(objective, &scratch);
    double *differences = ARENA_ARRAY(&scratch, double, value_count);
    evaluator_evaluate_kernel(evaluator, kernel, objective->probes, (size_t)kernel->column_count,
                              objective->probe_count, differences);
    for (size_t i = 0; i < value_count; i++)
        guesses[i] -= differences[i];
    for (size_t i = 0; i < field_count; i++) {
        Affine guess = affine_from_samples(guesses + i, objective->probe_count, field_count);
        bool has_guess =
            affine_from_samples(differences + i, objective->probe_count, field_count).scale > 0;
        if (!has_guess || isfinite(info->fields[i].low) || isfinite(info->fields[i].high) ||
            !isfinite(guess.offset + guess.scale))
            continue;
        // A constant guess says nothing about the variation.
        Affine *scaling = &evaluator->scalings[scaling_of_field(info, (int)i)];
        double deviation = fmax(scaling->scale, 0.1 * fabs(guess.offset - scaling->offset));
        *scaling = (Affine){guess.offset, fmax(guess.scale, deviation)};
    }
    evaluator_commit_parameters(evaluator);
    arena_free(&scratch);
}

// L-BFGS needs only gradients, so it serves every stage and every network size.
bool initial_guess_fit(Objective *objective) {
    ResidualEvaluator *evaluator = objective->evaluator;
    const ProblemInfo *info = evaluator->info;
    if (!evaluator->kernels->guess)
        return true;
    Arena scratch = {};
    Batch batch = {};
    Objective fit = *objective;
    fit.is_auxiliary = true;
    fit.norm = (LossNorm){.kind = NORM_MSE};
    Optimiser *optimiser = nullptr;
    if (batch_reserve(&batch, &scratch, evaluator->kernels->guess, objective->probe_count)) {
        batch_set_points(&batch, objective->probes, objective->probe_count, nullptr, nullptr);
        fit.batches = batch_list_wrap(&batch);
        const double *differences = objective_compute_residuals(&fit, &fit.batches, &scratch);
        for (int i = 0; i < info->field_count; i++)
            batch.scales[i] =
                1 / (sqrt(batch_compute_mean_square(&batch, differences, i)) + 1e-150);
        optimiser = lbfgs_create(&scratch, &fit);
    }
    StepStatus status = STEP_ACCEPTED;
    for (int step = 0; optimiser && status == STEP_ACCEPTED && step < MAX_FIT_STEPS &&
                       !(optimiser->loss < FIT_TOLERANCE);
         step++)
        status = optimiser->ops->take_step(optimiser);
    bool is_allocated = optimiser != nullptr;
    arena_free(&scratch);
    SolveContext *context = objective->context;
    if (status == STEP_NOT_FINITE && !context_is_cancelled(context)) {
        context->halt = HALT_FAILED;
        return report_error(context->diagnostics, (Span){},
                            "a `guess` is Inf or NaN in the domain");
    }
    return context_check_memory(context, is_allocated);
}
