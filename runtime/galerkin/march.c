// An initial value problem. A coarse trajectory chooses the steps and the tree, and a fine one
// follows it. Their distance gives the estimate, and the march is repeated until that is small.
#include "runtime/galerkin/term_misfits.h"
#include "runtime/galerkin/time_step.h"
#include "runtime/patches/export.h"
#include "runtime/patches/initial_tree.h"

#include <math.h>
#include <string.h>

enum { MAX_PASSES = 8, MAX_REFINEMENTS_PER_STEP = 40, FIRST_STEP_COUNT = 4 };

// The indicator of the first march, which also measures the fields' sizes and the cost.
static constexpr double FIRST_TARGET = 1e-2;
static constexpr double MIN_TARGET = 1e-11;

// The work of a march grows as this power of the inverse of its target, in two and three
// dimensions.
static const double WORK_EXPONENTS[] = {0.35, 0.7};

static constexpr double SMOOTH_DECAY = 0.04;
static constexpr double MAX_TIME_WEIGHT = 8;

// A step grows only by this much, since each change costs a factorisation.
static constexpr double MIN_GROWTH = 1.5;
static constexpr double MAX_GROWTH = 8;
static constexpr double MIN_STEP_FRACTION = 1e-10;

typedef struct {
    GalerkinSolver *solver;
    const Axis *axis;
    int time_axis;
    double target;
    PatchTree *tree;
    Trajectory coarse, fine;
    double time, step;
    double last_jump; // the time of the start, or of the last jump in the data
    double sizes[MAX_WEAK_FIELDS];
    SmallFeature *features; // of the current step

    Arena arena;                                  // of the windows
    const PatchSolution **windows, **differences; // from the coarse trajectory, for outputs
    int window_count, difference_count;
    // Means over time so far, times the fraction that is done.
    FieldMoments moments[MAX_WEAK_FIELDS];
    double changes[MAX_WEAK_FIELDS], excesses[MAX_WEAK_FIELDS], indicators[2], pin_square;
    double largest_indicator;
    PatchOutcome outcome;
} March;

static double get_duration(const March *march) {
    return march->axis->high - march->axis->low;
}

// The next jump or knot of the data, or the end.
static double find_next_break(const March *march) {
    const PatchProblem *problem = march->solver->patches.problem;
    for (const PatchPlane *plane = problem->planes; plane < problem->planes + problem->plane_count;
         plane++)
        if (plane->axis == march->time_axis &&
            plane->position > march->time + 1e-13 * get_duration(march))
            return plane->position;
    return march->axis->high;
}

// The part of the interval between two breaks that has passed at `end`.
static double get_age(const March *march, double end) {
    return (end - march->last_jump) / (find_next_break(march) - march->last_jump);
}

// Equal steps up to the next break, none of which passes over a short feature.
static double choose_step_end(const March *march) {
    const ProblemInfo *info = march->solver->patches.problem->info;
    double step = march->step, end = find_next_break(march);
    for (const SmallFeature *feature = march->solver->features;
         feature < march->solver->features + info->small_feature_count; feature++)
        if (feature->high[march->time_axis] > march->time)
            step = fmin(step, fmax(feature->low[march->time_axis] - march->time,
                                   feature->resolution[march->time_axis]));
    double count = ceil((end - march->time) / step - 1e-6);
    return count > 1 ? march->time + (end - march->time) / count : end;
}

static void mark_tree_changed(March *march) {
    march->coarse.is_outdated = march->fine.is_outdated = true;
}

static void resolve_features(March *march, double end) {
    const ProblemInfo *info = march->solver->patches.problem->info;
    ProblemInfo *spatial = march->solver->spatial;
    spatial->small_features = march->features;
    spatial->small_feature_count = 0;
    for (const SmallFeature *feature = march->solver->features;
         feature < march->solver->features + info->small_feature_count; feature++)
        if (feature->high[march->time_axis] >= march->time && feature->low[march->time_axis] < end)
            march->features[spatial->small_feature_count++] = *feature;
    int node_count = march->tree->node_count;
    initial_tree_resolve_features(march->tree);
    if (march->tree->node_count > node_count)
        mark_tree_changed(march);
}

// The largest sizes so far, with the step that was just solved. A rejected step counts too, since a
// shorter one may see only a thin layer.
static void update_sizes(March *march, double end) {
    FieldMoments moments[MAX_WEAK_FIELDS];
    memcpy(moments, march->moments, sizeof moments);
    fields_add_moments(march->coarse.modes, end - march->time, moments);
    double sizes[MAX_WEAK_FIELDS];
    fields_get_sizes(&march->coarse.system, moments, sizes);
    for (int field = 0; field < march->coarse.system.mesh->field_count; field++)
        march->sizes[field] = fmax(march->sizes[field], sizes[field]);
}

// Data that jump make a layer that no step resolves. It lasts a short time, so it counts for
// little, unless waves carry its error on.
static double get_step_target(const March *march, double end) {
    double budget = march->coarse.system.initial[1] ? 0.02 : 0.25;
    return march->target * fmax(sqrt(budget / get_age(march, end)), 1);
}

// Where the modes decay slowly, as after a jump, the fine trajectory gains little. A shorter step
// is cheap, so such an error counts for more.
static double weigh_time_error(TimeError error) {
    return error.size * fmin(fmax(error.decay / SMOOTH_DECAY, 1), MAX_TIME_WEIGHT);
}

static StageStatus solve_step(const March *march, Trajectory *trajectory, double end) {
    const Trajectory *other = trajectory == &march->fine ? &march->coarse : &march->fine;
    trajectory->system.memory_limit = march->solver->patches.memory_limit -
                                      other->system.rank_bytes - other->system.mesh->bytes -
                                      3 * (double)march->arena.bytes;
    bool is_fine = trajectory == &march->fine;
    trajectory->system.mesh->age = get_age(march, end);
    return trajectory_solve_step(trajectory, (double[]){march->time, end},
                                 is_fine ? &march->coarse.modes : nullptr,
                                 fmax((is_fine ? 1e-3 : 1e-2) * march->target, 1e-13));
}

static void record_step(March *march, double end, Indicators coarse) {
    Trajectory *fine = &march->fine;
    const HybridMesh *mesh = fine->system.mesh;
    double weight = (end - march->time) / get_duration(march);
    const PatchSolution *window =
        fields_export(&march->arena, fine->modes, (double[]){march->time, end});
    ARENA_PUSH(&march->arena, const PatchSolution *, march->windows, march->window_count) = window;
    misfits_add(mesh, window, march->sizes, march->outcome.terms);
    fields_add_moments(fine->modes, end - march->time, march->moments);
    fields_add_bound_excess(mesh, fine->values, count_stages(&fine->system), weight,
                            march->excesses);
    Arena scratch = {0};
    march->indicators[0] +=
        weight *
        pow(coarse.total + trajectory_estimate_time_error(&march->coarse, march->sizes).size, 2);
    march->indicators[1] +=
        weight *
        pow(indicators_compute(&scratch, fine->modes, fine->system.pins, march->sizes).total +
                trajectory_estimate_time_error(fine, march->sizes).size,
            2);
    arena_free(&scratch);
    march->pin_square +=
        weight * pow(galerkin_measure_pins(&fine->system, fine->values, march->sizes), 2);
    if (weight * coarse.total >= march->largest_indicator) {
        march->largest_indicator = weight * coarse.total;
        galerkin_locate_error(coarse, march->outcome.location);
        march->outcome.location[march->time_axis] = (march->time + end) / 2;
    }
    fields_subtract_from_coarse(march->coarse.modes, fine->modes);
    if (march->solver->patches.context->request->outputs)
        ARENA_PUSH(&march->arena, const PatchSolution *, march->differences,
                   march->difference_count) =
            fields_export(&march->arena, fine->modes, (double[]){march->time, end});
    fields_add_change(fine->modes, weight, march->changes);
}

// Solves the fine trajectory's step, and if that succeeds moves on.
static StageStatus complete_step(March *march, double end, Indicators indicators,
                                 double time_error) {
    StageStatus status = solve_step(march, &march->fine, end);
    if (status != STAGES_SUCCEEDED)
        return status;
    double target = get_step_target(march, end), step = end - march->time;
    record_step(march, end, indicators);
    trajectory_accept_step(&march->coarse);
    trajectory_accept_step(&march->fine);
    double growth =
        fmin(0.8 * pow(target / time_error, 1.0 / march->coarse.modes.count), MAX_GROWTH);
    if (!march->coarse.system.mesh->form->has_constant_jacobian)
        growth = fmin(growth, 0.3 / march->coarse.system.contraction);
    if (growth >= MIN_GROWTH)
        march->step = fmax(march->step, growth * step);
    if (end == find_next_break(march)) {
        march->last_jump = end;
        march->coarse.system.is_linearised &=
            march->coarse.system.mesh->form->has_constant_jacobian;
        march->fine.system.is_linearised &= march->coarse.system.mesh->form->has_constant_jacobian;
    }
    march->time = end;
    if (adaptation_coarsen(march->tree, indicators, march->target))
        mark_tree_changed(march);
    return status;
}

// Accepts the step, or else shortens it or refines the tree. A divergence only shortens it.
static StageStatus attempt_step(March *march, int *refinement_count) {
    double end = choose_step_end(march), step = end - march->time,
           target = get_step_target(march, end);
    resolve_features(march, end);
    StageStatus status = solve_step(march, &march->coarse, end);
    if (status == STAGES_SUCCEEDED) {
        Arena scratch = {0};
        update_sizes(march, end);
        double time_error =
            weigh_time_error(trajectory_estimate_time_error(&march->coarse, march->sizes));
        Indicators indicators = indicators_compute(&scratch, march->coarse.modes,
                                                   march->coarse.system.pins, march->sizes);
        bool is_too_long = time_error > target &&
                           (time_error > 0.1 * indicators.total || indicators.total <= target ||
                            *refinement_count >= MAX_REFINEMENTS_PER_STEP);
        if (is_too_long)
            march->step =
                step * fmax(0.7 * pow(target / time_error, 1.0 / march->coarse.modes.count), 0.1);
        if (indicators.total > target && indicators.total > time_error &&
            ++*refinement_count <= MAX_REFINEMENTS_PER_STEP &&
            adaptation_refine(march->tree, indicators, target, march->solver->patches.degrees,
                              false))
            mark_tree_changed(march);
        else if (!is_too_long)
            status = complete_step(march, end, indicators, time_error);
        arena_free(&scratch);
    }
    if (march->time == end)
        *refinement_count = 0;
    if (status == STAGES_DIVERGED)
        march->step = step / 3;
    return status == STAGES_DIVERGED ? STAGES_SUCCEEDED : status;
}

static PatchStatus run_steps(March *march) {
    PatchSolver *patches = &march->solver->patches;
    for (int refinement_count = 0; march->time < march->axis->high;) {
        if (march->fine.is_outdated && !galerkin_fits_memory(march->solver, march->tree))
            return PATCHES_OUT_OF_MEMORY;
        StageStatus status = attempt_step(march, &refinement_count);
        if (status != STAGES_SUCCEEDED)
            return galerkin_translate_failure(march->solver, status);
        patches->progress = (march->time - march->axis->low) / get_duration(march);
        if (!solver_report_round(patches, patches->progress > 0
                                              ? sqrt(march->indicators[1] / patches->progress)
                                              : INFINITY))
            return PATCHES_HALTED;
        if (solver_is_hopeless(patches))
            return PATCHES_ABANDONED;
        if (march->step < MIN_STEP_FRACTION * get_duration(march)) {
            march->outcome.location[march->time_axis] = march->time;
            return PATCHES_WINDOW_UNDERFLOW;
        }
        if (patches->context->checkpoint_due && march->window_count > 0 &&
            !patches->best.solution) {
            Arena scratch = {0};
            solver_write_checkpoint(
                patches, patches_join_windows(&scratch, march->windows, march->window_count,
                                              march->time_axis, march->axis->high));
            arena_free(&scratch);
        }
    }
    return PATCHES_REACHED_TARGET;
}

// Records the windows, and returns their estimated error. Without any, it records the initial
// state.
static double record_march(March *march, double *sizes) {
    const HybridMesh *mesh = march->fine.system.mesh;
    PatchOutcome *outcome = &march->outcome;
    if (march->time == march->axis->high) {
        memset(march->fine.system.min_sizes, 0, sizeof march->sizes);
        fields_get_sizes(&march->fine.system, march->moments, sizes);
        outcome->sizes = ARENA_COPY(&outcome->arena, double, sizes, MAX_WEAK_FIELDS);
        outcome->error =
            fmax(galerkin_estimate_error(fields_get_relative_norm(mesh, march->changes, sizes),
                                         sqrt(march->indicators[0]), sqrt(march->indicators[1])),
                 sqrt(march->pin_square));
        if (march->differences)
            outcome->variations = galerkin_create_variations(
                &outcome->arena,
                patches_join_windows(&outcome->arena, march->differences, march->difference_count,
                                     march->time_axis, march->time),
                sqrt(march->indicators[1] / march->indicators[0]));
        outcome->bound_excess = fields_get_relative_norm(mesh, march->excesses, sizes);
    } else if (march->window_count == 0 && galerkin_fits_memory(march->solver, march->tree)) {
        const PatchSolution *window = trajectory_export_start(
            &march->arena, &march->coarse, march->time + MIN_STEP_FRACTION * get_duration(march));
        ARENA_PUSH(&march->arena, const PatchSolution *, march->windows, march->window_count) =
            window;
        misfits_add(march->coarse.system.mesh, window, march->sizes, outcome->terms);
    }
    if (march->window_count > 0) {
        outcome->solution =
            patches_join_windows(&outcome->arena, march->windows, march->window_count,
                                 march->time_axis, march->axis->high);
        solver_record_outcome(&march->solver->patches, outcome, false);
    } else {
        arena_free(&outcome->arena);
    }
    return outcome->error;
}

// What one march passes to the next.
typedef struct {
    double target;                 // which a march lowers to what it reached
    double sizes[MAX_WEAK_FIELDS]; // 0 at first
    double error, ratio;           // of the fine indicator to the coarse
} MarchPlan;

static PatchStatus run_march(GalerkinSolver *solver, MarchPlan *plan) {
    const PatchProblem *problem = solver->patches.problem;
    const Axis *axis = &problem->info->domain.axes[problem->march_axis];
    solver->spatial->small_feature_count = 0;
    March march = {.solver = solver,
                   .axis = axis,
                   .time_axis = problem->march_axis,
                   .target = plan->target,
                   .tree = galerkin_create_tree(solver),
                   .time = axis->low,
                   .step = (axis->high - axis->low) / FIRST_STEP_COUNT,
                   .last_jump = axis->low,
                   .outcome = {.error = INFINITY, .contradiction.condition = -1}};
    if (!galerkin_fits_memory(solver, march.tree)) {
        tree_free(march.tree);
        return PATCHES_OUT_OF_MEMORY;
    }
    march.features = ARENA_ARRAY(&march.arena, SmallFeature, problem->info->small_feature_count);
    march.outcome.terms = ARENA_ARRAY(&march.outcome.arena, TermMisfit, problem->info->term_count);
    // More stages allow longer steps, but cost more factors and make a frozen Jacobian worse.
    int stage_count = problem->is_linear && problem->march_axis == 2 ? 6 : 4;
    trajectory_start(&march.coarse, solver, march.tree, 0, stage_count);
    trajectory_start(&march.fine, solver, march.tree, DEGREE_INCREASE,
                     stage_count + DEGREE_INCREASE);
    memcpy(march.coarse.system.min_sizes, plan->sizes, sizeof march.sizes);
    memcpy(march.fine.system.min_sizes, plan->sizes, sizeof march.sizes);
    PatchStatus status = run_steps(&march);
    plan->error = record_march(&march, plan->sizes);
    plan->target = fmin(plan->target, 2 * sqrt(march.indicators[0]));
    plan->ratio = fmin(sqrt(march.indicators[1] / march.indicators[0]), 1);
    trajectory_free(&march.coarse);
    trajectory_free(&march.fine);
    arena_free(&march.arena);
    tree_free(march.tree);
    return status;
}

// The factor on the target at which the next march should meet the tolerance that its work allows,
// or 1 if there is no time for a better one.
static double choose_reduction(const PatchSolver *patches, const MarchPlan *plan, double flops,
                               double seconds) {
    double total = thread_pool_get_flops(patches->context->thread_pool), reduction = 1;
    double seconds_left = patches->context->time_limit - patches->context->seconds;
    double exponent = WORK_EXPONENTS[patches->map->axis_count - 2] * (1 + 1.5 * plan->ratio);
    for (int i = 0; i < 17; i++) {
        double next = reduction / 2, growth = pow(next, -exponent);
        if (1.3 * growth * seconds > seconds_left)
            break;
        reduction = next;
        if (2 * plan->error * reduction <=
            galerkin_predict_tolerance(patches, 1 + growth * flops / total))
            break;
    }
    return reduction;
}

PatchStatus galerkin_run_march(GalerkinSolver *solver) {
    PatchSolver *patches = &solver->patches;
    SolveContext *context = patches->context;
    MarchPlan plan = {.target = FIRST_TARGET, .error = INFINITY};
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        double previous_error = plan.error, flops = thread_pool_get_flops(context->thread_pool),
               seconds = context->seconds;
        PatchStatus status = run_march(solver, &plan);
        if (status != PATCHES_REACHED_TARGET)
            return status == PATCHES_WINDOW_UNDERFLOW && pass > 0 ? PATCHES_STAGNATED : status;
        double aimed_error = galerkin_get_error(patches);
        if (galerkin_is_done(patches) && aimed_error <= patches->final_tolerance)
            return PATCHES_REACHED_TARGET;
        if (context->checkpoint_due)
            solver_write_checkpoint(patches, patches->best.solution);
        plan.error = fmax(plan.error, aimed_error);
        double reduction =
            choose_reduction(patches, &plan, thread_pool_get_flops(context->thread_pool) - flops,
                             context->seconds - seconds);
        if (reduction == 1)
            return PATCHES_HALTED;
        if ((plan.error > 0.7 * previous_error && (plan.error < 0.01 || pass > 1)) ||
            plan.target <= MIN_TARGET)
            break;
        plan.target = fmax(plan.target * reduction, MIN_TARGET);
    }
    return PATCHES_STAGNATED;
}
