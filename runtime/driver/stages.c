#include "runtime/driver/stages.h"

#include "runtime/driver/candidate.h"
#include "runtime/driver/initial_guess.h"
#include "runtime/estimate/term_losses.h"
#include "runtime/objective/device.h"
#include "runtime/objective/equilibration.h"
#include "runtime/objective/point_pool.h"
#include "runtime/objective/scaling.h"
#include "runtime/optim/adam.h"
#include "runtime/optim/gauss_newton.h"
#include "runtime/optim/lbfgs.h"

#include <string.h>

typedef enum { STAGE_ADAM, STAGE_LBFGS, STAGE_GAUSS_NEWTON, STAGE_COUNT } Stage;

// The default points of an equation: if every step draws new ones, and if they stay.
static constexpr size_t REDRAWN_POINTS = 512;
static constexpr size_t FIXED_POINTS = 2048;

static constexpr long EQUILIBRATION_PERIOD = 10; // in Gauss-Newton steps

// The indices of the random streams.
enum { STREAM_WEIGHTS, STREAM_POINTS, STREAM_POINT_POOL, STREAM_ESTIMATE };

static bool has_stage(const Settings *settings, Stage stage) {
    const bool present[] = {settings->adam.present, settings->lbfgs.present,
                            settings->gauss_newton.present};
    return present[stage];
}

static long get_step_limit(const Settings *chosen, Stage stage) {
    const int steps[] = {chosen->adam.steps.value, chosen->lbfgs.steps.value,
                         chosen->gauss_newton.steps.value};
    return has_stage(chosen, stage) ? steps[stage] : 0;
}

static Stage get_first_stage(const Settings *settings) {
    Stage stage = STAGE_ADAM;
    while (stage < STAGE_GAUSS_NEWTON && !has_stage(settings, stage))
        stage++;
    return stage;
}

Settings stages_complete_settings(const ProblemInfo *info) {
    Settings chosen = info->settings;
    Architecture defaults =
        chosen.gauss_newton.present ? DEFAULT_POLICY.gauss_newton_network : DEFAULT_POLICY.network;
    architecture_to_settings(defaults, &chosen);
    choose_int(&chosen.solve.scaling, SCALING_INPUTS);
    if (chosen.adam.present) {
        choose_int(&chosen.adam.steps, 20000);
        choose_real(&chosen.adam.rate, 1e-3);
        choose_real(&chosen.adam.decay, 0.9);
        choose_int(&chosen.adam.decay_every, 1000);
    }
    if (chosen.lbfgs.present)
        choose_int(&chosen.lbfgs.steps, 3000);
    if (chosen.gauss_newton.present)
        choose_int(&chosen.gauss_newton.steps, 200);
    return chosen;
}

static KernelRequest create_request(const Settings *chosen, Stage stage) {
    Precision precision = stage == STAGE_ADAM ? PRECISION_F32 : PRECISION_F64;
    return (KernelRequest){architecture_from_settings(chosen, DEFAULT_POLICY.network),
                           (Precision)int_or(chosen->solve.precision, (int)precision), true,
                           stage == STAGE_GAUSS_NEWTON ||
                               chosen->solve.scaling.value == SCALING_AUTO};
}

// Steps between draws, or 0.
static long get_draw_period(const Settings *chosen, Stage stage) {
    bool is_adaptive = int_or(chosen->sample.method, SAMPLE_RANDOM) == SAMPLE_ADAPTIVE;
    if (stage == STAGE_ADAM)
        return int_or(chosen->sample.every, is_adaptive ? 100 : 1);
    if (stage == STAGE_LBFGS)
        return 0;
    return int_or(chosen->sample.every, is_adaptive ? 5 : 0);
}

static Sampling count_stage_points(const Settings *chosen, Stage stage) {
    bool adam_redraws = chosen->adam.present && get_draw_period(chosen, STAGE_ADAM) > 0;
    if (stage == STAGE_ADAM)
        return sampling_from_settings(chosen, adam_redraws ? SAMPLE_RANDOM : SAMPLE_SOBOL,
                                      adam_redraws ? REDRAWN_POINTS : FIXED_POINTS);
    // The later stages keep their points, and would overfit one of Adam's small batches.
    Sampling sampling = sampling_from_settings(chosen, SAMPLE_SOBOL, FIXED_POINTS);
    return sampling_scale(sampling,
                          adam_redraws ? ceil(FIXED_POINTS / (double)sampling.interior_count) : 1);
}

// The points of a stage are exactly those that its settings describe.
static Sampling choose_sampling(const Settings *chosen, Stage stage) {
    Sampling sampling = count_stage_points(chosen, stage);
    sampling.ignores_features = true;
    return sampling;
}

KernelRequest stages_get_first_request(const Settings *chosen) {
    return create_request(chosen, get_first_stage(chosen));
}

Sampling stages_get_first_sampling(const Settings *chosen) {
    return choose_sampling(chosen, get_first_stage(chosen));
}

static Weighting choose_weighting(const Settings *chosen, Stage stage) {
    static const Weighting defaults[] = {WEIGHTING_BOUNDED, WEIGHTING_FIXED, WEIGHTING_GRADIENT};
    return (Weighting)int_or(chosen->loss.weighting, (int)defaults[stage]);
}

// A checkpoint's state is this, the weighting, the batches' scales, the weights at the last draw,
// and Adam's moments.
typedef struct {
    double stage, step, total_steps, damping;
} StagePosition;

typedef struct {
    SolveContext *context;
    const Settings *chosen;
    Arena arena;
    Objective *objective;
    double *state;
    size_t state_count;
    StagePosition *position;
    LossWeighting weighting;
    double *scales, *weights_at_draw, *moments;
    Stage stage;
    bool has_points; // for the next step
    Adam adam;
    GaussNewton gauss_newton;
    PointPool point_pool;
} StageTrainer;

static void allocate_state(StageTrainer *trainer) {
    const ProblemInfo *info = trainer->context->info;
    const Settings *chosen = trainer->chosen;
    size_t weights = evaluator_get_parameter_count(trainer->objective->evaluator);
    LossWeighting weighting =
        loss_weighting_create(&trainer->arena, choose_weighting(chosen, get_first_stage(chosen)),
                              real_or(chosen->loss.bound, DEFAULT_WEIGHT_BOUND), info->term_count);
    size_t component_count = 0;
    for (int i = 0; i < info->term_count; i++)
        component_count += (size_t)info->terms[i].output_count;
    size_t position_count = sizeof(StagePosition) / sizeof(double);
    trainer->state_count = position_count + weighting.state_count + component_count + 3 * weights;
    trainer->state = ARENA_ARRAY(trainer->context->arena, double, trainer->state_count);
    trainer->position = (StagePosition *)trainer->state;
    trainer->weighting = weighting;
    trainer->weighting.state = memcpy(trainer->state + position_count, weighting.state,
                                      weighting.state_count * sizeof(double));
    trainer->scales = trainer->state + position_count + weighting.state_count;
    for (size_t i = 0; i < component_count; i++)
        trainer->scales[i] = 1;
    trainer->weights_at_draw = trainer->scales + component_count;
    trainer->moments = trainer->weights_at_draw + weights;
}

static void share_scales(StageTrainer *trainer) {
    double *scales = trainer->scales;
    for (int i = 0; i < trainer->objective->batches.count; i++) {
        trainer->objective->batches.items[i].scales = scales;
        scales += trainer->context->info->terms[i].output_count;
    }
}

static bool load_checkpoint(StageTrainer *trainer, const Checkpoint *checkpoint) {
    SolveContext *context = trainer->context;
    const StagePosition *position = (const StagePosition *)checkpoint->state;
    if (checkpoint->state_count != trainer->state_count || !(position->stage >= 0) ||
        !(position->stage < STAGE_COUNT) || !(position->step >= 0) ||
        !(position->step <= position->total_steps) || !(position->total_steps < 1e15) ||
        !architectures_equal(checkpoint->solution->layout->architecture,
                             trainer->objective->evaluator->layout->architecture)) {
        context->halt = HALT_FAILED;
        return report_error(context->diagnostics, (Span){0},
                            "the checkpoint does not belong to these settings");
    }
    memcpy(trainer->state, checkpoint->state, trainer->state_count * sizeof(double));
    evaluator_load_window(trainer->objective->evaluator, checkpoint->solution->windows);
    context->steps = context->resumed_steps = (long)trainer->position->total_steps;
    return true;
}

static bool start_training(StageTrainer *trainer) {
    SolveContext *context = trainer->context;
    const SolveRequest *request = context->request;
    trainer->objective = objective_create(context, stages_get_first_request(trainer->chosen),
                                          nullptr, random_branch(context->random, STREAM_WEIGHTS));
    if (!trainer->objective)
        return false;
    allocate_state(trainer);
    share_scales(trainer);
    if (request->resume)
        return load_checkpoint(trainer, request->resume);
    if (objective_warm_start(trainer->objective, request->start))
        return true;
    if (trainer->chosen->solve.scaling.value == SCALING_AUTO) {
        if (!scaling_guess_fields(trainer->objective))
            return false;
        initial_guess_scale_fields(trainer->objective);
    }
    return initial_guess_fit(trainer->objective);
}

// Later stages may need other kernels for the same network.
static bool change_kernels(StageTrainer *trainer, Stage stage) {
    KernelRequest request = create_request(trainer->chosen, stage);
    if (kernel_set_satisfies(trainer->objective->evaluator->kernels, request))
        return true;
    Objective *objective = objective_create(trainer->context, request, nullptr, (Random){0});
    if (!objective)
        return false;
    Window window = objective_get_window(trainer->objective);
    evaluator_load_window(objective->evaluator, &window);
    objective_free(trainer->objective);
    trainer->objective = objective;
    share_scales(trainer);
    return true;
}

// Points depend only on the step, and adaptive ones on the weights at that step, so a resumed run
// can draw the same again.
static bool draw_points(StageTrainer *trainer, Stage stage, bool is_resuming) {
    Objective *objective = trainer->objective;
    long period = get_draw_period(trainer->chosen, stage);
    long step = (long)trainer->position->step;
    bool is_due = step == 0 || (period > 0 && step % period == 0);
    if (!is_due && !is_resuming)
        return true;
    Sampling sampling = choose_sampling(trainer->chosen, stage);
    size_t count = evaluator_get_parameter_count(objective->evaluator);
    double *parameters = nullptr;
    if (sampling.method == SAMPLE_ADAPTIVE)
        evaluator_synchronise_parameters(objective->evaluator);
    if (sampling.method == SAMPLE_ADAPTIVE && is_due) {
        memcpy(trainer->weights_at_draw, objective->evaluator->weights, count * sizeof(double));
    } else if (sampling.method == SAMPLE_ADAPTIVE) {
        parameters = evaluator_copy_parameters(objective->evaluator, &trainer->arena);
        evaluator_set_parameters(objective->evaluator, trainer->weights_at_draw);
    }
    Random random = random_branch(random_branch(trainer->context->random, STREAM_POINTS), stage);
    bool is_drawn =
        objective_draw_points(objective, &objective->batches, sampling,
                              random_branch(random, (uint64_t)(period > 0 ? step / period : 0)));
    if (parameters)
        evaluator_set_parameters(objective->evaluator, parameters);
    return is_drawn;
}

static Checkpoint create_checkpoint(const StageTrainer *trainer, Solution *solution,
                                    Window *window) {
    evaluator_synchronise_parameters(trainer->objective->evaluator);
    *window = objective_get_window(trainer->objective);
    *solution = (Solution){
        .layout = trainer->objective->evaluator->layout, .windows = window, .window_count = 1};
    return (Checkpoint){solution, trainer->state, trainer->state_count};
}

static void schedule_adam_step(StageTrainer *trainer) {
    const Settings *chosen = trainer->chosen;
    long step = (long)trainer->position->step;
    long decay_count = step / chosen->adam.decay_every.value;
    trainer->adam.rate =
        chosen->adam.rate.value * pow(chosen->adam.decay.value, (double)decay_count);
    trainer->adam.step_number = step + 1;
}

static bool select_points(StageTrainer *trainer) {
    Sampling sampling = choose_sampling(trainer->chosen, trainer->stage);
    if (trainer->stage == STAGE_ADAM && get_draw_period(trainer->chosen, STAGE_ADAM) == 1 &&
        point_pool_is_usable(trainer->objective, sampling))
        return point_pool_select(&trainer->point_pool, trainer->objective, sampling,
                                 random_branch(trainer->context->random, STREAM_POINT_POOL),
                                 (long)trainer->position->step);
    point_pool_free(&trainer->point_pool, trainer->objective);
    return trainer->has_points || draw_points(trainer, trainer->stage, false);
}

static bool prepare_step(void *argument) {
    StageTrainer *trainer = argument;
    if (!select_points(trainer))
        return false;
    trainer->has_points = false;
    if (trainer->stage == STAGE_ADAM)
        schedule_adam_step(trainer);
    if (trainer->stage != STAGE_GAUSS_NEWTON)
        return true;
    if ((long)trainer->position->step % EQUILIBRATION_PERIOD == 0 &&
        !equilibrate_rows(trainer->objective, trainer->chosen->solve.scaling.value == SCALING_AUTO,
                          &trainer->weighting))
        return false;
    loss_weighting_apply(&trainer->weighting, trainer->objective);
    return true;
}

static bool finish_step(void *argument) {
    StageTrainer *trainer = argument;
    SolveContext *context = trainer->context;
    trainer->position->step++;
    trainer->position->total_steps++;
    if (trainer->stage == STAGE_GAUSS_NEWTON)
        trainer->position->damping = trainer->gauss_newton.damping;
    if (context->halt == HALT_NONE && context->checkpoint_due) {
        Solution solution;
        Window window;
        Checkpoint checkpoint = create_checkpoint(trainer, &solution, &window);
        context_write_checkpoint(context, &checkpoint);
    }
    RealSetting tolerance = trainer->chosen->solve.tolerance;
    double loss = 0;
    for (int i = 0; tolerance.given && i < context->info->term_count; i++)
        loss += context->terms[i].loss;
    if (tolerance.given && loss <= tolerance.value) {
        context->result.termination =
            (Termination){TERMINATION_LOSS_TOLERANCE, loss, tolerance.value};
        return false;
    }
    return (long)trainer->position->step < get_step_limit(trainer->chosen, trainer->stage);
}

// Null after failing the solve.
static Optimiser *open_optimiser(StageTrainer *trainer) {
    Objective *objective = trainer->objective;
    if (trainer->stage == STAGE_ADAM) {
        trainer->adam =
            adam_create(&trainer->arena, objective, &trainer->weighting, trainer->moments);
        return &trainer->adam.base;
    }
    if (trainer->stage == STAGE_LBFGS) {
        Optimiser *lbfgs = lbfgs_create(&objective->arena, objective);
        context_check_memory(trainer->context, lbfgs != nullptr);
        return lbfgs;
    }
    return gauss_newton_open(&trainer->gauss_newton, objective, &trainer->weighting,
                             trainer->position->damping)
               ? &trainer->gauss_newton.base
               : nullptr;
}

static void run_stage(StageTrainer *trainer, Stage stage) {
    SolveContext *context = trainer->context;
    if (!change_kernels(trainer, stage) || !draw_points(trainer, stage, true))
        return;
    Objective *objective = trainer->objective;
    trainer->stage = stage;
    trainer->has_points = true;
    if (context->steps == 0 && trainer->chosen->solve.scaling.value == SCALING_AUTO)
        equilibrate_rows(objective, true, nullptr);
    trainer->weighting.scheme = choose_weighting(trainer->chosen, stage);
    loss_weighting_apply(&trainer->weighting, objective);
    if (context->halt != HALT_NONE ||
        (long)trainer->position->step >= get_step_limit(trainer->chosen, stage))
        return;
    Workload workload = {&objective->batches, stage == STAGE_GAUSS_NEWTON};
    if (!device_offload_evaluator(context, objective->evaluator, workload))
        return;
    Optimiser *optimiser = open_optimiser(trainer);
    StepStatus status =
        optimiser ? optimiser_run(optimiser, (TrainingHooks){prepare_step, finish_step, trainer})
                  : STEP_ABORTED;
    evaluator_synchronise_parameters(objective->evaluator);
    if (status == STEP_NOT_FINITE)
        objective_locate_non_finite(objective, point_pool_detach(&trainer->point_pool, objective));
    point_pool_free(&trainer->point_pool, objective);
    if (status == STEP_STALLED)
        context->result.termination.reason = optimiser->stall_reason;
    if (stage == STAGE_GAUSS_NEWTON)
        gauss_newton_close(&trainer->gauss_newton);
}

static void estimate_error(Objective *objective, Sampling sampling) {
    SolveContext *context = objective->context;
    const ProblemInfo *info = context->info;
    Arena scratch = {};
    BatchList batches = objective_copy_batches(objective, &scratch);
    if (objective_draw_points(objective, &batches,
                              error_estimate_get_sampling(objective, sampling, SAMPLE_SOBOL),
                              random_branch(context->random, STREAM_ESTIMATE))) {
        batches = equilibrate_copy(objective, &batches, &scratch);
        WindowState state = {.window = objective_get_window(objective),
                             .estimate = error_estimate_compute(objective, &batches,
                                                                (EstimateOptions){.data_weight = 1},
                                                                &scratch)};
        double *scales = ARENA_ARRAY(&scratch, double, info->field_count);
        candidate_compute_field_scales(info, &(Candidate){.windows = &state, .count = 1},
                                       &objective->evaluator->scalings[scaling_of_field(info, 0)],
                                       scales);
        double error = window_get_error(info, &state, scales);
        context->result.estimated_error = isfinite(error) ? error : NAN;
    }
    arena_free(&scratch);
    if (context->result.estimated_error > context->policy->stage_warning_error)
        report_warning(context->diagnostics, (Span){},
                       "training ended with an estimated relative error of %.1e; train for longer, "
                       "balance the loss, or remove the `train` blocks to use the automatic solver",
                       context->result.estimated_error);
}

// The estimates need the kernels of Gauss-Newton, which have a Jacobian.
static void evaluate_result(StageTrainer *trainer, Stage last) {
    SolveContext *context = trainer->context;
    bool is_complete = context->halt <= HALT_TIME && !context_is_cancelled(context);
    if (last != STAGE_GAUSS_NEWTON && is_complete) {
        if (!change_kernels(trainer, STAGE_GAUSS_NEWTON) || !draw_points(trainer, last, true))
            return;
        loss_weighting_apply(&trainer->weighting, trainer->objective);
    }
    trainer->objective->restricts_analysis = true;
    Sampling sampling = choose_sampling(trainer->chosen, last);
    term_losses_report(trainer->objective, sampling);
    if (is_complete && context->halt <= HALT_TIME)
        estimate_error(trainer->objective, sampling);
}

void stages_run(SolveContext *context) {
    context->result.chosen = stages_complete_settings(context->info);
    StageTrainer trainer = {.context = context, .chosen = &context->result.chosen};
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        context->planned_steps += get_step_limit(trainer.chosen, stage);
    Stage last = get_first_stage(trainer.chosen);
    bool has_started = start_training(&trainer);
    for (Stage stage = has_started ? (Stage)trainer.position->stage : STAGE_COUNT;
         stage < STAGE_COUNT && context->halt == HALT_NONE; stage++) {
        if (!has_stage(trainer.chosen, stage))
            continue;
        if (context->result.termination.reason)
            report_note(context->diagnostics, (Span){0}, "after step %ld, %s", context->steps,
                        termination_format(context->arena, context->result.termination));
        context->result.termination = (Termination){};
        if (stage != (Stage)trainer.position->stage)
            *trainer.position =
                (StagePosition){.stage = stage, .total_steps = trainer.position->total_steps};
        run_stage(&trainer, last = stage);
    }
    if (trainer.objective && context->halt != HALT_FAILED) {
        Solution solution;
        Window window;
        context->result.last = create_checkpoint(&trainer, &solution, &window);
        context->result.last.solution = solution_copy(context->arena, context->info, &solution);
        context->result.status = SOLVE_FINISHED;
        if (!context->result.termination.reason)
            context->result.termination.reason = TERMINATION_STEP_LIMIT;
        evaluate_result(&trainer, last);
    }
    objective_free(trainer.objective);
    arena_free(&trainer.arena);
}
