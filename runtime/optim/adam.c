#include "runtime/optim/adam.h"

#include <cblas.h>

static constexpr long GRADIENT_NORM_PERIOD = 10; // in steps

static bool measure_gradient_norms(Adam *adam) {
    Objective *objective = adam->base.objective;
    ResidualEvaluator *evaluator = objective->evaluator;
    for (int i = 0; i < objective->batches.count; i++) {
        Batch batch = objective->batches.items[i];
        batch.weight = 1;
        BatchList list = batch_list_wrap(&batch);
        if (!evaluator_compute_gradient(evaluator, &list, objective->norm, adam->losses))
            return false;
        evaluator_read_gradient(evaluator, adam->gradient);
        adam->gradient_norms[i] =
            cblas_dnrm2((int)evaluator_get_parameter_count(evaluator), adam->gradient, 1);
    }
    return true;
}

static StepStatus take_step(Optimiser *optimiser) {
    Adam *adam = (Adam *)optimiser;
    Objective *objective = optimiser->objective;
    if (adam->weighting->scheme == WEIGHTING_GRADIENT &&
        (adam->step_number - 1) % GRADIENT_NORM_PERIOD == 0) {
        if (!measure_gradient_norms(adam))
            return STEP_NOT_FINITE;
        loss_weighting_update_from_gradients(adam->weighting, objective, adam->gradient_norms);
    }
    loss_weighting_apply(adam->weighting, objective);
    if (!evaluator_compute_gradient(objective->evaluator, &objective->batches, objective->norm,
                                    adam->losses))
        return STEP_NOT_FINITE;
    adam->update.step = adam_correct_bias(adam->rate, adam->step_number);
    evaluator_apply_update(objective->evaluator, &adam->update);
    objective_publish_losses(objective, adam->losses);
    optimiser->loss = 0;
    for (int i = 0; i < objective->batches.count; i++)
        optimiser->loss += objective->batches.items[i].weight * adam->losses[i];
    loss_weighting_update_from_losses(adam->weighting, objective, adam->losses);
    return STEP_ACCEPTED;
}

static const OptimiserOps ADAM_OPS = {"adam", take_step};

Adam adam_create(Arena *arena, Objective *objective, LossWeighting *weighting, double *moments) {
    size_t count = evaluator_get_parameter_count(objective->evaluator);
    return (Adam){.base = {.ops = &ADAM_OPS, .objective = objective},
                  .weighting = weighting,
                  .update = {.first_moments = moments, .second_moments = moments + count},
                  .losses = ARENA_ARRAY(arena, double, objective->batches.count),
                  .gradient_norms = ARENA_ARRAY(arena, double, objective->batches.count),
                  .gradient = ARENA_ARRAY(arena, double, count)};
}
