#include "runtime/patches/solver.h"

#include "runtime/patches/export.h"
#include "runtime/patches/initial_tree.h"
#include "runtime/patches/newton.h"

#include <math.h>
#include <string.h>

enum { MAX_NEWTON_STEPS = 15, MAX_NEWTON_FAILURES = 3, STAGNATION_ROUNDS = 8 };

// The default tolerance, the work after which it eases with its cube, and the most that it eases
// to.
static constexpr double FIRST_TOLERANCE = 1e-8;
static constexpr double EASING_FLOPS = 4e9;
static constexpr double LAST_TOLERANCE = 2e-3;

// The default tolerance of an output is this many times that of the fields.
static constexpr double OUTPUT_SLACK = 300;

static constexpr double MAX_EASED_TARGET = 1e-2;

// The indicator norm that is expected to meet a tolerance of 1 at a singularity.
static constexpr double FINAL_TARGET = 100;

// With a larger indicator norm, an estimate is not worth its cost.
static constexpr double MAX_ESTIMATED_NORM = 0.1;

// A march that has covered less of its range by the deadline is abandoned.
static constexpr double MIN_PROGRESS = 0.3;

// Bounds on the ratio by which two more degrees reduce the error.
static constexpr double MIN_DECAY_RATIO = 0.02;
static constexpr double MAX_DECAY_RATIO = 0.9;

// At a singularity the error falls faster than the residual, so its own ratio is at most this.
static constexpr double MAX_ERROR_RATIO = 0.75;

// A unique solution keeps at least this fraction of the smallest singular value at two more
// degrees.
static constexpr double MIN_SINGULAR_RATIO = 0.25;
static constexpr double MAX_DEFICIENT_VALUE = 1e-3;
static constexpr double MIN_SINGULAR_VALUE = 1e-13;

double solver_get_tolerance(const PatchSolver *solver) {
    return solver_predict_tolerance(solver, 1);
}

double solver_predict_tolerance(const PatchSolver *solver, double work_factor) {
    double flops = thread_pool_get_flops(solver->context->thread_pool) - solver->ignored_flops;
    flops *= 1 + solver->context->request->sibling_count;
    double work = fmax(work_factor * flops / EASING_FLOPS, 1);
    return fmax(solver->tolerance_factor *
                    real_or(solver->context->settings->solve.tolerance,
                            fmin(FIRST_TOLERANCE * work * work * work, LAST_TOLERANCE)),
                solver->min_tolerance);
}

PatchTree *solver_create_tree(const PatchSolver *solver, AxisBox box) {
    PatchTree *tree = tree_create(solver->map, box, solver->degrees.first);
    initial_tree_resolve_features(tree);
    return tree;
}

PatchTree *solver_create_steady_tree(PatchSolver *solver) {
    AxisBox box = {};
    for (int axis = 0; axis < solver->map->axis_count; axis++) {
        box.low[axis] = solver->map->domain->axes[axis].low;
        box.high[axis] = solver->map->domain->axes[axis].high;
    }
    PatchTree *tree = solver_create_tree(solver, box);
    if (solver->checkpoint && !tree->is_too_complex)
        initial_tree_restore(tree, solver->checkpoint, solver->degrees);
    solver->checkpoint = nullptr;
    return tree;
}

// Of the Jacobians and factors at this degree and at two more, with the fronts.
static double estimate_bytes(const Discretisation *discretisation) {
    double total = 0;
    for (int i = 0; i < discretisation->cell_count; i++) {
        const Element *element = &discretisation->cells[i]->element;
        double n = element->column_count, k = element->shared_row_count;
        total += (element->local_row_count + 2 * k + n) * n + 4 * k * k;
    }
    return 3.5 * sizeof(double) * total;
}

// Tries pseudo-time from the same start when Newton's method fails.
static bool solve_persistently(Discretisation *discretisation) {
    Arena scratch = {0};
    double *start = discretisation_copy_state(&scratch, discretisation);
    bool converged = newton_solve(discretisation, 0, MAX_NEWTON_STEPS);
    if (!converged && !thread_pool_is_cancelled(discretisation->system.pool)) {
        discretisation_swap_state(discretisation, start);
        newton_follow_pseudo_time(discretisation);
        converged = newton_solve(discretisation, 0, MAX_NEWTON_STEPS);
    }
    arena_free(&scratch);
    return converged;
}

void solver_write_checkpoint(const PatchSolver *solver, const PatchSolution *patches) {
    double step_count = (double)solver->context->steps;
    Solution solution = {.patches = patches, .unknowns = solver->problem->unknowns->values};
    context_write_checkpoint(solver->context, &(Checkpoint){&solution, &step_count, 1});
}

// A march writes its own checkpoints, and a state under part of the load is no first guess.
static void write_steady_checkpoint(const PatchSolver *solver, const Discretisation *discretisation,
                                    bool is_solved) {
    if (!is_solved || !solver->context->checkpoint_due || solver->problem->march_axis >= 0 ||
        discretisation->unloading > 0 || discretisation->mode_count > 0)
        return;
    Arena scratch = {0};
    solver_write_checkpoint(solver, patches_export(&scratch, discretisation));
    arena_free(&scratch);
}

bool solver_refine(const PatchSolver *solver, Discretisation *discretisation, double target) {
    return refinement_follow_indicators(discretisation, target,
                                        FINAL_TARGET * solver_predict_tolerance(solver, 3),
                                        solver->degrees);
}

double solver_get_target(const PatchSolver *solver, AdaptiveTarget target) {
    double eased =
        target.tolerance > 0
            ? target.norm * solver_predict_tolerance(solver, solver->work_factor) / target.tolerance
            : 0;
    return fmax(target.norm, fmin(eased, MAX_EASED_TARGET));
}

// Whether the norm has failed to halve in STAGNATION_ROUNDS rounds. Updates `history`.
static bool detect_stagnation(const Discretisation *discretisation, double *history, int round) {
    double norm = discretisation->indicator_norm, *earlier = &history[round % STAGNATION_ROUNDS];
    // An unresolved wave has a large residual until the leaves are small enough.
    bool is_stagnant =
        round >= STAGNATION_ROUNDS && norm > 0.5 * *earlier &&
        (norm < 1e-3 || discretisation->cell_count < 4 * round || round > 20 * STAGNATION_ROUNDS);
    *earlier = norm;
    return is_stagnant || norm < 3e-15 * sqrt(discretisation->cell_count);
}

bool solver_report_round(const PatchSolver *solver, double norm) {
    SolveContext *context = solver->context;
    if (context_is_cancelled(context))
        return false;
    return isfinite(norm) ? context_report_step(context, "patches", norm * norm)
                          : context_poll_termination(context);
}

bool solver_is_hopeless(const PatchSolver *solver) {
    if (thread_pool_get_flops(solver->context->thread_pool) > solver->max_flops ||
        (double)solver->context->steps > solver->max_steps)
        return true;
    return solver->context->seconds > solver->deadline && solver->progress < MIN_PROGRESS &&
           !(solver->best.error < 0.1);
}

static bool has_reached(const PatchSolver *solver, const Discretisation *discretisation,
                        AdaptiveTarget target) {
    double norm = discretisation->indicator_norm;
    return norm <= solver_get_target(solver, target) ||
           (norm < MAX_ESTIMATED_NORM &&
            thread_pool_get_flops(discretisation->system.pool) > target.max_flops);
}

static bool solve_once(PatchSolver *solver, Discretisation *discretisation, bool persists) {
    if (solver->solve_round)
        return solver->solve_round(solver);
    return persists && isinf(solver->max_flops)
               ? solve_persistently(discretisation)
               : newton_solve(discretisation, 0, MAX_NEWTON_STEPS / 2 + 1);
}

PatchStatus solver_adapt(PatchSolver *solver, Discretisation *discretisation, AdaptiveTarget target,
                         bool persists) {
    double history[STAGNATION_ROUNDS];
    persists &= !solver->problem->is_linear;
    int max_failures = persists ? MAX_NEWTON_FAILURES : 0;
    for (int round = 0, failure_count = 0;; round++) {
        if (estimate_bytes(discretisation) > solver->memory_limit ||
            discretisation->tree->is_too_complex)
            return PATCHES_OUT_OF_MEMORY;
        discretisation->indicator_norm = NAN;
        bool converged = solve_once(solver, discretisation, persists);
        double norm = discretisation->indicator_norm;
        if (!solver_report_round(solver, norm))
            return PATCHES_HALTED;
        if (solver_is_hopeless(solver))
            return PATCHES_ABANDONED;
        failure_count = converged ? 0 : failure_count + 1;
        if (!isfinite(norm) || failure_count > max_failures)
            return PATCHES_NEWTON_FAILED;
        write_steady_checkpoint(solver, discretisation, converged);
        if (converged && has_reached(solver, discretisation, target))
            return PATCHES_REACHED_TARGET;
        if (detect_stagnation(discretisation, history, round) ||
            !solver_refine(solver, discretisation, fmin(solver_get_target(solver, target), norm)))
            return converged ? PATCHES_STAGNATED : PATCHES_NEWTON_FAILED;
    }
}

Enrichment solver_enrich(Arena *arena, const PatchSolver *solver, const Discretisation *coarse,
                         StartState start, double tolerance) {
    double *indicators = ARENA_ARRAY(arena, double, coarse->cell_count);
    for (int i = 0; i < coarse->cell_count; i++)
        indicators[i] = coarse->cells[i]->leaf->indicator;
    Discretisation *fine =
        discretisation_create(coarse->tree, solver->spaces, coarse->system.pool, 2, start, coarse);
    const double *state = discretisation_copy_state(arena, fine);
    Enrichment result = {.fine = fine};
    if (newton_solve(fine, fmax(0.1 * tolerance, 1e-14), MAX_NEWTON_STEPS)) {
        discretisation_set_saved(fine, state);
        result.norms = norms_measure_fields(arena, fine);
        result.changes = norms_measure_change(arena, fine);
        int peak = 0;
        for (int i = 0; i < fine->cell_count; i++)
            peak = fine->cells[i]->leaf->indicator > fine->cells[peak]->leaf->indicator ? i : peak;
        double ratio = fmax(fine->indicator_norm / coarse->indicator_norm,
                            fine->cells[peak]->leaf->indicator / indicators[peak]);
        result.ratio = fmin(fmax(ratio, MIN_DECAY_RATIO), MAX_DECAY_RATIO);
    } else {
        discretisation_free(fine);
        result.fine = nullptr;
    }
    for (int i = 0; i < coarse->cell_count; i++)
        coarse->cells[i]->leaf->indicator = indicators[i];
    return result;
}

double solver_extrapolate_error(double change, double ratio) {
    ratio = fmin(ratio, MAX_ERROR_RATIO);
    return 2 * change * ratio / (1 - ratio) + 1e-14;
}

bool solver_is_rank_deficient(double coarse, double fine) {
    return fine < fmax(fmin(MIN_SINGULAR_RATIO * coarse, MAX_DEFICIENT_VALUE), MIN_SINGULAR_VALUE);
}

double solver_include_outputs(const PatchSolver *solver, double error) {
    const OutputMonitor *monitor = solver->context->request->outputs;
    const PatchOutcome *best = &solver->best;
    double tolerance = solver_predict_tolerance(solver, 2);
    if (!monitor || error > tolerance || tolerance == solver->min_tolerance ||
        best->variations.count == 0)
        return error;
    Arena scratch = {};
    Solution solution = {.patches = best->solution, .unknowns = solver->problem->unknowns->values},
             lower = solution;
    lower.patches =
        variations_add(&scratch, best->solution, best->variations.items, &(double){1}, 1);
    double output_error = monitor->measure(
        monitor, &solution,
        (ErrorModes){.lower_degree = &lower, .error_ratio = best->variations.error_ratio},
        best->error);
    arena_free(&scratch);
    double slack = solver->context->settings->solve.tolerance.given
                       ? 1
                       : fmin(OUTPUT_SLACK, LAST_TOLERANCE / tolerance);
    return fmax(error, output_error / slack);
}

void solver_locate_error(const Discretisation *discretisation, double *location) {
    const PatchElement *worst = discretisation->cells[0];
    for (int i = 0; i < discretisation->cell_count; i++)
        if (discretisation->cells[i]->leaf->indicator > worst->leaf->indicator)
            worst = discretisation->cells[i];
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        location[axis] = box_get_centre(&worst->part->box, axis);
}

void solver_record_outcome(PatchSolver *solver, PatchOutcome *outcome, bool is_final) {
    const ProblemInfo *info = solver->problem->info;
    for (int i = 0; i < info->term_count; i++) {
        const TermMisfit *term = &outcome->terms[i];
        if (info->terms[i].kind != TERM_PDE && term->measure > 0)
            outcome->error = fmax(outcome->error, 0.1 * term->misfit / term->measure);
    }
    outcome->error = fmax(outcome->error, 0.3 * outcome->bound_excess);
    bool is_better = is_final || !solver->best.solution || outcome->error < solver->best.error;
    arena_free(is_better ? &solver->best.arena : &outcome->arena);
    if (!is_better)
        return;
    solver->best = *outcome;
    for (int i = 0; i < info->term_count; i++) {
        const TermMisfit *term = &outcome->terms[i];
        double loss = term->measure > 0 ? term->square / term->measure : 0;
        solver->context->terms[i] =
            (TermState){info->terms[i].weight, loss, loss, term->point_count};
    }
}
