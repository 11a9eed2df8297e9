#include "runtime/driver/pseudo_time.h"

#include "runtime/objective/device.h"
#include "runtime/objective/equilibration.h"
#include "runtime/objective/implicit_euler.h"
#include "runtime/objective/scaling.h"

// Implicit Euler follows a mode with growth rate g only while the rate 1 / dt exceeds g; beyond
// that it converges to the unstable state. The mode grows by 1 / (1 - g / rate) in each step, so
// the rate is halved only while the growth is below this factor, which keeps it above 1.5 g.
static constexpr double MAX_GROWTH_FACTOR = 1.5;

// Relative to the scale. A field that starts at exactly 0 would stay in an unstable equilibrium.
static constexpr double PERTURBATION = 1e-2;

static constexpr double INITIAL_RATE = 2;
static constexpr double FINAL_RATE = 1e-4;
static constexpr int MAX_TIME_STEPS = 40;
static constexpr int NEWTON_STEPS = 3; // in each time step

// Smaller changes, relative to the fields' scales, are errors of the solve rather than growth.
static constexpr double MIN_CHANGE = 1e-5;

static bool prepare_step(void *) {
    return true;
}

static bool finish_step(void *remaining_steps) {
    return --*(int *)remaining_steps > 0;
}

static StepStatus take_time_step(GaussNewton *optimiser, int step_count) {
    return optimiser_run(&optimiser->base, (TrainingHooks){prepare_step, finish_step, &step_count});
}

// Only ever enlarges the scales, since the fields start as constants.
static void follow_field_scales(Objective *objective) {
    const ProblemInfo *info = objective->context->info;
    Affine *measured = ARENA_ARRAY(&objective->arena, Affine, info->field_count);
    scaling_measure_fields(objective, true, measured);
    for (int i = 0; i < info->field_count; i++) {
        measured[i].scale = fmax(measured[i].scale,
                                 objective->evaluator->scalings[scaling_of_field(info, i)].scale);
        if (isfinite(measured[i].offset + measured[i].scale))
            scaling_change_field(objective, i, measured[i]);
    }
}

static bool run_time_steps(const Search *search, Objective *objective, ImplicitEuler *euler,
                           GaussNewton *optimiser) {
    double previous_speed = INFINITY;
    implicit_euler_start_step(euler);
    euler->rate = INITIAL_RATE;
    for (int step = 0; step < MAX_TIME_STEPS && euler->rate > FINAL_RATE; step++) {
        if (!search_may_continue(search) ||
            take_time_step(optimiser, step == 0 ? 3 * NEWTON_STEPS : NEWTON_STEPS) > STEP_STALLED)
            return false;
        double change = implicit_euler_start_step(euler);
        double speed = euler->rate * change;
        if (speed < MAX_GROWTH_FACTOR * previous_speed || change < MIN_CHANGE)
            euler->rate /= 2;
        if (search_scales_fields(search))
            follow_field_scales(objective);
        previous_speed = speed;
        optimiser->damping = fmax(optimiser->damping, 1e-9);
    }
    return true;
}

bool pseudo_time_evolve(Search *search, const Candidate *candidate) {
    SolveContext *context = search->context;
    const ProblemInfo *info = context->info;
    WindowState *state = candidate->windows;
    Random random = random_branch(context->random, search->training_count++);
    Objective *objective = candidate_create_objective(context, candidate, state, nullptr, random);
    if (!objective)
        return false;
    for (int i = 0; i < info->field_count; i++) {
        Affine guess = search->guesses[i];
        guess.offset += guess.offset == 0 ? PERTURBATION * guess.scale : 0;
        objective->evaluator->scalings[scaling_of_field(info, i)] = guess;
    }
    evaluator_commit_parameters(objective->evaluator);
    scaling_shrink_until_finite(objective);
    Sampling sampling =
        search_choose_sampling(info, context->policy, device_predict_linear_solver_ops(context),
                               candidate->request.architecture, 0);
    LossWeighting weighting =
        loss_weighting_create(&objective->arena, WEIGHTING_FIXED, 0, objective->batches.count);
    ImplicitEuler euler;
    bool is_evolved = objective_draw_points(objective, &objective->batches, sampling, random) &&
                      equilibrate_rows(objective, true, nullptr) &&
                      context_check_memory(
                          context, implicit_euler_initialise(&euler, objective, &objective->arena));
    if (is_evolved) {
        loss_weighting_apply(&weighting, objective);
        scaling_multiply_output_layers(objective, 0);
        Objective transient = *objective;
        transient.arena = (Arena){};
        transient.evaluator = &euler.base;
        GaussNewton optimiser;
        is_evolved = gauss_newton_open(&optimiser, &transient, &weighting, 0) &&
                     run_time_steps(search, objective, &euler, &optimiser);
        gauss_newton_close(&optimiser);
        arena_free(&transient.arena);
    }
    window_store_network(state, objective, &search->arena);
    objective_free(objective);
    return is_evolved;
}
