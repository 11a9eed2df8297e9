#include "runtime/driver/adaptive_trainer.h"

#include "runtime/estimate/autocorrelation.h"
#include "runtime/estimate/error_estimate.h"
#include "runtime/objective/device.h"
#include "runtime/objective/equilibration.h"

#include <string.h>

static constexpr uint64_t STREAM_VALIDATION = 1U << 30U;
static constexpr int MAX_QUADRATURE_LEVEL = 3;
static constexpr int AUTOCORRELATED_STAGNANT_ROUNDS = 3; // before such a misfit counts as stagnant
static constexpr double MIN_NOISE_LOSS = 1e-10;

static constexpr double TRAINING_IMPORTANCE_EXPONENT = 0.5;

static void share_weights(const Objective *objective, BatchList *copy) {
    for (int b = 0; b < copy->count; b++) {
        copy->items[b].scales = objective->batches.items[b].scales;
        copy->items[b].weight = objective->batches.items[b].weight;
    }
}

static void apply_weights(AdaptiveTrainer *trainer) {
    Objective *objective = trainer->objective;
    loss_weighting_apply(&trainer->weighting, objective);
    double condition_weight = exp(trainer->warm_start.condition_bias);
    for (int b = 0; b < objective->batches.count; b++) {
        double *weight = &objective->batches.items[b].weight;
        if (objective_is_data_term(objective, b))
            *weight *= trainer->warm_start.data_weight;
        // The two groups' factors have a mean of 1.
        *weight *= 2 * (objective_is_extended_condition(objective, b) ? condition_weight : 1) /
                   (1 + condition_weight);
    }
    share_weights(objective, &trainer->validation_batches);
    share_weights(objective, &trainer->sketch);
}

// False, with `validation` unchanged, after cancellation.
static bool validate(AdaptiveTrainer *trainer) {
    const Objective *objective = trainer->objective;
    const BatchList *batches = &trainer->validation_batches;
    evaluator_compute_residuals(objective->evaluator, batches, trainer->validation_residuals);
    if (context_is_cancelled(objective->context))
        return false;
    objective_compute_losses(objective, batches, trainer->validation_residuals,
                             trainer->validation_losses);
    validation_update(trainer->validation, batches, trainer->validation_residuals);
    return true;
}

static void assign_validation(ValidationResidual to, ValidationResidual from) {
    memcpy(to.squares, from.squares, (size_t)from.count * sizeof(double));
    memcpy(to.weights, from.weights, (size_t)from.count * sizeof(double));
}

static void save_as_best(AdaptiveTrainer *trainer) {
    const ResidualEvaluator *evaluator = trainer->objective->evaluator;
    assign_validation(trainer->best_validation, trainer->validation);
    memcpy(trainer->best.weights, evaluator->weights,
           evaluator->layout->weight_count * sizeof(double));
    memcpy(trainer->best.scalings, evaluator->scalings,
           (size_t)scaling_count(evaluator->info) * sizeof(Affine));
}

static bool draw_points(AdaptiveTrainer *trainer) {
    Objective *objective = trainer->objective;
    Sampling sampling = trainer->sampling;
    if (trainer->warm_start.is_adaptive && !objective->context->settings->sample.method.given)
        sampling.method = SAMPLE_ADAPTIVE;
    sampling.importance_exponent = TRAINING_IMPORTANCE_EXPONENT;
    Random random = random_branch(trainer->random, (uint64_t)trainer->steps);
    trainer->needs_draw = false;
    trainer->optimiser.sketch = nullptr;
    if (!objective_draw_points(objective, &objective->batches, sampling, random))
        return false;
    size_t count = objective->context->policy->sketch_rows_per_parameter *
                   evaluator_get_parameter_count(objective->evaluator);
    if (objective->batches.row_count <= 4 * count)
        return true;
    // No term gets more points than it has in training, and the sketch must halve the rows.
    Sampling subsample = sampling;
    subsample.interior_count = size_min(count, sampling.interior_count);
    for (int kind = 0; kind < TERM_KIND_COUNT; kind++)
        subsample.counts[kind] = size_min(count, sampling.counts[kind]);
    subsample.counts[TERM_DATA] = subsample.counts[TERM_DATA] ? subsample.counts[TERM_DATA] : count;
    if (!objective_draw_points(objective, &trainer->sketch, subsample, random))
        return false;
    if (2 * trainer->sketch.row_count <= objective->batches.row_count)
        trainer->optimiser.sketch = &trainer->sketch;
    return true;
}

static bool equilibrate(AdaptiveTrainer *trainer) {
    const Settings *settings = trainer->objective->context->settings;
    return equilibrate_rows(trainer->objective,
                            int_or(settings->solve.scaling, SCALING_AUTO) == SCALING_AUTO,
                            &trainer->weighting);
}

bool trainer_open(AdaptiveTrainer *trainer, Objective *objective, Sampling sampling,
                  WarmStart warm_start, Random random) {
    const Settings *settings = objective->context->settings;
    ResidualEvaluator *evaluator = objective->evaluator;
    Arena *arena = &objective->arena;
    int count = objective->batches.count;
    int component_count = batch_list_count_components(&objective->batches);
    *trainer = (AdaptiveTrainer){
        .objective = objective,
        .warm_start = warm_start,
        .sampling = sampling,
        .random = random,
        .weighting = loss_weighting_create(
            arena, (Weighting)int_or(settings->loss.weighting, WEIGHTING_GRADIENT),
            real_or(settings->loss.bound, DEFAULT_WEIGHT_BOUND), count),
        .term_factors = ARENA_ARRAY(arena, double, count),
        .data_loss = INFINITY,
        .validation_batches = objective_copy_batches(objective, arena),
        .sketch = objective_copy_batches(objective, arena),
        .validation_losses = ARENA_ARRAY(arena, double, count),
        .validation = validation_create(arena, component_count),
        .best_validation = validation_create(arena, component_count),
        .best = {.scalings = ARENA_ARRAY(arena, Affine, scaling_count(evaluator->info)),
                 .weights = ARENA_ARRAY(arena, double, evaluator->layout->weight_count)}};
    for (int b = 0; b < count; b++)
        trainer->term_factors[b] = 1;
    for (int i = 0; i < component_count; i++)
        trainer->validation.squares[i] = NAN;
    trainer->sampling.term_factors = trainer->term_factors;
    if (warm_start.quadrature_level > 0)
        evaluator_set_quadrature_level(evaluator, warm_start.quadrature_level);
    Workload workload = {&trainer->validation_batches, true};
    if (!objective_draw_points(
            objective, &trainer->validation_batches,
            error_estimate_get_sampling(objective, trainer->sampling, SAMPLE_SOBOL),
            random_branch(random, STREAM_VALIDATION)) ||
        !device_offload_evaluator(objective->context, evaluator, workload) ||
        !gauss_newton_open(&trainer->optimiser, objective, &trainer->weighting,
                           warm_start.damping) ||
        !draw_points(trainer) || !equilibrate(trainer))
        return false;
    trainer->optimiser.is_high_precision = context_needs_two_pass(objective->context);
    trainer->validation_residuals =
        ARENA_ARRAY(arena, double, trainer->validation_batches.row_count);
    apply_weights(trainer);
    validate(trainer);
    save_as_best(trainer);
    return true;
}

void trainer_close(AdaptiveTrainer *trainer) {
    gauss_newton_close(&trainer->optimiser);
}

// Sampling becomes adaptive once the validation loss is twice the training loss.
static void respond_to_overfitting(AdaptiveTrainer *trainer) {
    const Objective *objective = trainer->objective;
    const BatchList *batches = &objective->batches;
    const double *losses = trainer->optimiser.losses;
    double total = 0;
    double excess = 0;
    for (int b = 0; b < batches->count; b++) {
        double weight = objective_is_data_term(objective, b) ? 0 : batches->items[b].weight;
        total += weight * losses[b];
        excess += weight * (trainer->validation_losses[b] - losses[b]);
    }
    if (excess < total && !trainer->warm_start.is_adaptive)
        return;
    for (int b = 0; trainer->warm_start.is_adaptive && b < batches->count; b++)
        if (batches->items[b].weight * (trainer->validation_losses[b] - losses[b]) > 3 * total)
            trainer->term_factors[b] =
                fmin(1.25 * trainer->term_factors[b], objective->context->policy->max_point_factor);
    trainer->warm_start.is_adaptive = true;
    trainer->needs_draw = !objective->context->settings->sample.every.given;
}

typedef struct {
    double physics_loss, data_loss; // weighted
    double noise_loss;              // the uncorrelated part of data_loss
    double unscaled_loss;           // of the data, in the problem's units
    double row_count;
    bool is_autocorrelated;
} DataMisfit;

static DataMisfit measure_misfit(const AdaptiveTrainer *trainer) {
    const Objective *objective = trainer->objective;
    const double *residuals = trainer->optimiser.residuals;
    DataMisfit misfit = {};
    for (int b = 0; b < objective->batches.count; b++) {
        const Batch *batch = &objective->batches.items[b];
        double loss = batch->weight * trainer->optimiser.losses[b];
        if (!objective_is_data_term(objective, b)) {
            misfit.physics_loss += loss;
            continue;
        }
        misfit.data_loss += loss;
        for (int k = 0; k < batch->kernel->output_count; k++) {
            Autocorrelation correlation = autocorrelation_compute(objective, batch, residuals, k);
            misfit.noise_loss += loss / batch->kernel->output_count * (1 - correlation.sample);
            misfit.unscaled_loss += batch_compute_mean_square(batch, residuals, k);
            misfit.row_count += (double)batch->count;
            misfit.is_autocorrelated = misfit.is_autocorrelated || correlation.significant > 0.3;
        }
    }
    return misfit;
}

// The prior on the weights biases the unknowns, so it is weak if the equations leave no field free.
static double get_prior_strength(const Objective *objective) {
    const ProblemInfo *info = objective->context->info;
    int equation_count = 0;
    for (int b = 0; b < objective->batches.count; b++)
        if (objective->sources[b].term->kind == TERM_PDE)
            equation_count += objective->batches.items[b].kernel->output_count;
    return info->unknown_count > 0 && equation_count >= info->field_count ? WEAK_PRIOR : 1;
}

// Data terms dominate at first; otherwise 0, which solves many equations, would be a local minimum.
// If their misfit stagnates while the equations are satisfied, it is noise. Their weight then falls
// until they no longer perturb the equations, and weight decay (a Gaussian prior) keeps whatever
// the equations leave free from fitting the noise.
static void adapt_data_weight(AdaptiveTrainer *trainer) {

    DataMisfit misfit = measure_misfit(trainer);
    if (misfit.row_count == 0)
        return;
    trainer->stagnant_data_rounds =
        misfit.unscaled_loss > 0.7 * trainer->data_loss ? trainer->stagnant_data_rounds + 1 : 0;
    trainer->data_loss = misfit.unscaled_loss;
    bool is_stagnant = trainer->stagnant_data_rounds >=
                       (misfit.is_autocorrelated ? AUTOCORRELATED_STAGNANT_ROUNDS : 1);
    double weight = trainer->warm_start.data_weight;
    // At a weight of 1, white noise can perturb the equations enough to keep the two losses close.
    bool is_white_noise = !misfit.is_autocorrelated && misfit.data_loss > MIN_NOISE_LOSS;
    double min_ratio = weight == 1 && is_white_noise ? 1 : 10;
    // The network's approximation error biases the unknowns unless its loss is below that of one
    // data row. The part that the data cause falls with their weight, so the ratio can rise so far.
    if (trainer->objective->context->info->unknown_count > 0)
        min_ratio = fmax(min_ratio, fmin(0.1 / weight, 10 * misfit.row_count));
    bool should_lower = weight > 1
                            ? is_stagnant || misfit.data_loss < misfit.physics_loss
                            : is_stagnant && misfit.data_loss > min_ratio * misfit.physics_loss &&
                                  misfit.physics_loss > 0;
    if (should_lower)
        trainer->warm_start.data_weight =
            fmax(weight / 10, trainer->objective->context->policy->min_data_weight);
    trainer->optimiser.weight_decay = trainer->warm_start.data_weight / weight * misfit.noise_loss /
                                      misfit.row_count * get_prior_strength(trainer->objective);
}

static bool prepare_step(void *argument) {
    AdaptiveTrainer *trainer = argument;
    // The dual form has fewer rows than parameters, so adaptive points are drawn at every step.
    int period =
        int_or(trainer->objective->context->settings->sample.every,
               trainer->optimiser.linear_solver->is_dual && trainer->warm_start.is_adaptive);
    bool is_draw_due = period > 0 && trainer->steps > 0 && trainer->steps % period == 0;
    if ((trainer->needs_draw || is_draw_due) && !draw_points(trainer))
        return false;
    if (trainer->round_steps == 0 && trainer->steps > 0 && !equilibrate(trainer))
        return false;
    apply_weights(trainer);
    return true;
}

static bool finish_step(void *argument) {
    AdaptiveTrainer *trainer = argument;
    trainer->steps++;
    return ++trainer->round_steps < trainer->objective->context->policy->round_steps;
}

StepStatus trainer_run_round(AdaptiveTrainer *trainer) {
    trainer->round_steps = 0;
    StepStatus status = optimiser_run(&trainer->optimiser.base,
                                      (TrainingHooks){prepare_step, finish_step, trainer});
    if (status > STEP_STALLED)
        return status;
    trainer->warm_start.damping = trainer->optimiser.damping;
    if (!validate(trainer))
        return STEP_ABORTED;
    memcpy(trainer->best_validation.weights, trainer->validation.weights,
           (size_t)trainer->validation.count * sizeof(double));
    if (validation_compare(trainer->validation, trainer->best_validation) <= 1 ||
        trainer->optimiser.weight_decay > 0)
        save_as_best(trainer);
    respond_to_overfitting(trainer);
    adapt_data_weight(trainer);
    return status;
}

void trainer_restore_best(AdaptiveTrainer *trainer) {
    evaluator_load_window(trainer->objective->evaluator, &trainer->best);
    assign_validation(trainer->validation, trainer->best_validation);
}

void trainer_check_quadrature(AdaptiveTrainer *trainer) {
    int *level = &trainer->warm_start.quadrature_level;
    double coarse_norm = validation_get_norm(trainer->validation);
    if (evaluator_set_quadrature_level(trainer->objective->evaluator, *level + 1) &&
        validate(trainer) && validation_get_norm(trainer->validation) > 1.5 * coarse_norm &&
        *level < MAX_QUADRATURE_LEVEL)
        ++*level;
}
