// Solves an initial value problem window by window. Two degrees march separately, so that their
// difference includes the growth of earlier errors.
#include "runtime/patches/coverage.h"
#include "runtime/patches/export.h"
#include "runtime/patches/initial_tree.h"
#include "runtime/patches/newton.h"
#include "runtime/patches/solver.h"

#include <math.h>
#include <string.h>

enum { MAX_MARCHES = 4, FIRST_WINDOW_COUNT = 8 };

// The indicator norm of each window in the first march, as a multiple of the tolerance.
static constexpr double FIRST_TARGET = 30;

// The work of a march is extrapolated from its first windows by at most this factor.
static constexpr double MAX_WORK_FACTOR = 3;

// The window doubles if its indicator norm is below this fraction of the target.
static constexpr double DOUBLING_MARGIN = 0.03;

// A field's variation in a window counts as at least this fraction of its largest so far.
static constexpr double VARIATION_FLOOR = 1e-3;

// The rounding error that each window adds. Both degrees share it, so their difference hides it.
static constexpr double WINDOW_ROUNDING = 2e-15;

// Integrals over the windows so far.
typedef struct {
    double mean, variance, change, squared_size;
} FieldTotals;

typedef struct {
    PatchSolver *solver;
    int axis;
    AdaptiveTarget goal;
    double target; // its current value
    AxisBox box;   // of the current window
    double length; // that the next window tries
    Arena arena;   // of the fine windows and the totals
    const PatchSolution **windows;
    int window_count;
    Variations *variations; // of each window that has an estimate
    int variation_count;
    Arena coarse_arena; // of the previous window at the lower degree
    const PatchSolution *coarse_window;
    PatchTree *previous_tree;
    double *field_scales, *scale_floors;
    FieldTotals *totals;
    double duration, coarse_square, fine_square, largest_indicator, floor_error;
    PatchOutcome outcome;
} March;

// A window ends where the data change along the marching axis.
static double choose_window_end(const March *march) {
    const PatchProblem *problem = march->solver->problem;
    double start = march->box.low[march->axis], end = problem->info->domain.axes[march->axis].high;
    for (const PatchPlane *plane = problem->planes; plane < problem->planes + problem->plane_count;
         plane++)
        if (plane->axis == march->axis && plane->position > start)
            end = fmin(end, plane->position);
    if (end - start < 1.05 * march->length)
        return end;
    return start + fmin(march->length, (end - start) / 2);
}

// Twice the window if no leaf was split in time, and otherwise about the leaves' mean length.
static double choose_next_length(const March *march, const Discretisation *coarse) {
    double length = box_get_width(&march->box, march->axis), mean = 0;
    for (int i = 0; i < coarse->cell_count; i++)
        mean +=
            box_get_width(&coarse->cells[i]->leaf->box, march->axis) / length / coarse->cell_count;
    if (mean > 0.999)
        return fmax(length * (coarse->indicator_norm < DOUBLING_MARGIN * march->target ? 2 : 1.2),
                    march->length);
    return length * fmax(mean, 0.4);
}

static void accumulate_window(March *march, const Discretisation *coarse,
                              const Enrichment *enriched) {
    double length = box_get_width(&march->box, march->axis);
    march->duration += length;
    double fraction = length / march->duration;
    for (int i = 0; i < coarse->field_count; i++) {
        const FieldNorms *norms = &enriched->norms[i];
        FieldTotals *totals = &march->totals[i];
        double offset = norms->mean - totals->mean;
        totals->mean += fraction * offset;
        totals->variance +=
            fraction * (norms->variance + (1 - fraction) * offset * offset - totals->variance);
        totals->change += fraction * (enriched->changes[i] - totals->change);
        totals->squared_size += fraction * (norms->size * norms->size - totals->squared_size);
        march->scale_floors[i] =
            fmax(march->scale_floors[i], VARIATION_FLOOR * sqrt(totals->variance));
        march->field_scales[i] = coarse->field_scales[i];
    }
    // The ratio is a mean over the windows, weighted by their indicators.
    march->coarse_square += pow(coarse->indicator_norm, 2);
    march->fine_square += pow(coarse->indicator_norm * enriched->ratio, 2);
    if (coarse->indicator_norm > march->largest_indicator) {
        march->largest_indicator = coarse->indicator_norm;
        solver_locate_error(coarse, march->outcome.location);
    }
    ViolatedCondition found =
        consistency_check(enriched->fine, enriched->norms, march->outcome.terms);
    march->outcome.bound_excess =
        hypot(march->outcome.bound_excess * sqrt(1 - fraction),
              consistency_measure_bound_excess(enriched->fine, enriched->norms) * sqrt(fraction));
    if (found.condition >= 0)
        march->outcome.contradiction = found;
    ARENA_PUSH(&march->arena, const PatchSolution *, march->windows, march->window_count) =
        patches_export(&march->arena, enriched->fine);
    Variations previous =
        march->variation_count ? march->variations[march->variation_count - 1] : (Variations){};
    ARENA_PUSH(&march->arena, Variations, march->variations, march->variation_count) =
        variations_export(&march->arena, enriched->fine, previous);
}

static PatchStatus check_window(March *march, Discretisation *coarse, Discretisation *fine) {
    if (coverage_find_missing_condition(fine, march->outcome.location, &march->outcome.field)) {
        march->largest_indicator = INFINITY;
        return PATCHES_NOT_UNIQUE;
    }
    bool has_floor =
        fine->residual_norm > 0.9 * coarse->residual_norm && fine->residual_norm > 1e-9;
    if (march->window_count > 0 && !has_floor)
        return PATCHES_REACHED_TARGET;
    SingularValue smallest = newton_find_singular_value(fine);
    if (has_floor)
        march->floor_error = fmax(march->floor_error, fine->residual_norm / smallest.value);
    if (!solver_is_rank_deficient(newton_find_singular_value(coarse).value, smallest.value))
        return PATCHES_REACHED_TARGET;
    march->outcome.field = smallest.field;
    march->largest_indicator = INFINITY;
    memcpy(march->outcome.location, smallest.cell->part->point, sizeof march->outcome.location);
    return PATCHES_NOT_UNIQUE;
}

static Discretisation *create_window(const March *march) {
    PatchSolver *solver = march->solver;
    PatchTree *tree = solver_create_tree(solver, march->box);
    if (march->previous_tree)
        initial_tree_inherit(tree, march->previous_tree, march->target);
    Discretisation *coarse =
        discretisation_create(tree, solver->spaces, solver->context->thread_pool, 0,
                              (StartState){march->coarse_window, march->window_count > 0}, nullptr);
    for (int i = 0; i < coarse->field_count && march->window_count > 0; i++) {
        coarse->field_scales[i] = march->field_scales[i];
        coarse->scale_floors[i] = march->scale_floors[i];
    }
    return coarse;
}

// On success it moves to the next window.
static PatchStatus solve_window(March *march) {
    PatchSolver *solver = march->solver;
    march->box.high[march->axis] = choose_window_end(march);
    march->target = solver_get_target(solver, march->goal);
    Discretisation *coarse = create_window(march);
    PatchTree *tree = coarse->tree;
    PatchStatus status = coarse->cell_count > 0 ? solver_adapt(solver, coarse, march->goal, false)
                                                : PATCHES_OUT_OF_MEMORY;
    Arena scratch = {0};
    Enrichment enriched = {};
    if (status == PATCHES_REACHED_TARGET || status == PATCHES_STAGNATED) {
        StartState start = {march->window_count ? march->windows[march->window_count - 1] : nullptr,
                            march->window_count > 0};
        enriched = solver_enrich(&scratch, solver, coarse, start, 0.1 * march->target);
        status = enriched.fine ? check_window(march, coarse, enriched.fine) : PATCHES_NEWTON_FAILED;
    }
    if (enriched.fine) {
        accumulate_window(march, coarse, &enriched);
        march->length = choose_next_length(march, coarse);
        march->box.low[march->axis] = march->box.high[march->axis];
        arena_free(&march->coarse_arena);
        march->coarse_window = patches_export(&march->coarse_arena, coarse);
    }
    status = context_is_cancelled(solver->context) ? PATCHES_HALTED : status;
    // A run that ends in its first window still has a model.
    if (!enriched.fine && march->window_count == 0 && coarse->cell_count > 0 &&
        (status != PATCHES_NEWTON_FAILED || solver->problem->is_linear)) {
        ARENA_PUSH(&march->arena, const PatchSolution *, march->windows, march->window_count) =
            patches_export(&march->arena, coarse);
        consistency_check(coarse, norms_measure_fields(&scratch, coarse), march->outcome.terms);
    }
    discretisation_free(enriched.fine);
    discretisation_free(coarse);
    tree_free(enriched.fine ? march->previous_tree : tree);
    march->previous_tree = enriched.fine ? tree : march->previous_tree;
    arena_free(&scratch);
    return status;
}

// Also sets the outcome's sizes and variations.
static double estimate_error(March *march) {
    const PatchProblem *problem = march->solver->problem;
    double change = 0;
    march->outcome.sizes = ARENA_ARRAY(&march->outcome.arena, double, problem->info->field_count);
    for (int i = 0; i < problem->info->field_count; i++) {
        const FieldTotals *totals = &march->totals[i];
        const Field *field = &problem->info->fields[i];
        bool is_mapped = problem->maps_bounds && (isfinite(field->low) || isfinite(field->high));
        double variance =
            fmax(is_mapped ? fmin(totals->variance, 1) : totals->variance, totals->squared_size);
        march->outcome.sizes[i] = sqrt(variance);
        change = fmax(change, sqrt(totals->change / variance));
    }
    double ratio = march->coarse_square > 0 ? sqrt(march->fine_square / march->coarse_square) : 0.5;
    // Once the degrees have parted, as in a chaotic system, their difference no longer
    // extrapolates.
    ratio = change > 0.03 ? fmax(ratio, 0.5) : ratio;
    march->outcome.variations = variations_join_windows(&march->outcome.arena, march->variations,
                                                        march->variation_count, march->axis);
    march->outcome.variations.error_ratio = solver_extrapolate_error(1, ratio);
    return fmax(solver_extrapolate_error(change, ratio),
                fmax(march->floor_error, WINDOW_ROUNDING * march->window_count));
}

// The best complete march, or else the windows so far.
static void write_checkpoint(const March *march, double end) {
    const PatchSolution *best = march->solver->best.solution;
    Arena scratch = {0};
    solver_write_checkpoint(march->solver,
                            best ? best
                                 : patches_join_windows(&scratch, march->windows,
                                                        march->window_count, march->axis, end));
    arena_free(&scratch);
}

static PatchStatus march_once(PatchSolver *solver, AdaptiveTarget goal, double *error) {
    const ProblemInfo *info = solver->problem->info;
    March march = {.solver = solver, .axis = solver->problem->march_axis, .goal = goal};
    for (int axis = 0; axis < info->domain.axis_count; axis++) {
        march.box.low[axis] = info->domain.axes[axis].low;
        march.box.high[axis] = info->domain.axes[axis].high;
    }
    double end = march.box.high[march.axis], span = box_get_width(&march.box, march.axis);
    march.length = span / FIRST_WINDOW_COUNT;
    march.field_scales = ARENA_ARRAY(&march.arena, double, info->field_count);
    march.scale_floors = ARENA_ARRAY(&march.arena, double, info->field_count);
    march.totals = ARENA_ARRAY(&march.arena, FieldTotals, info->field_count);
    march.outcome.terms = ARENA_ARRAY(&march.outcome.arena, TermMisfit, info->term_count);
    march.outcome.contradiction.condition = -1;
    PatchStatus status = PATCHES_REACHED_TARGET;
    while (status == PATCHES_REACHED_TARGET && march.box.low[march.axis] < end) {
        solver->work_factor =
            fmin(span / (span - (end - march.box.low[march.axis])), MAX_WORK_FACTOR);
        status = solve_window(&march);
        solver->progress = fmax(solver->progress, 1 - (end - march.box.low[march.axis]) / span);
        if (status == PATCHES_REACHED_TARGET && solver->context->checkpoint_due)
            write_checkpoint(&march, end);
        if (status == PATCHES_NEWTON_FAILED && !solver->problem->is_linear) {
            march.length = box_get_width(&march.box, march.axis) / 3;
            status = PATCHES_REACHED_TARGET;
        }
        if (march.length < fmax(1e-9 * fabs(march.box.low[march.axis]),
                                (info->domain.axis_count > 1 ? 1e-12 : 1e-20) * span))
            status = PATCHES_WINDOW_UNDERFLOW;
    }
    bool is_complete = march.box.low[march.axis] == end,
         is_contradicted = march.outcome.contradiction.condition >= 0;
    march.outcome.error = is_complete ? estimate_error(&march) : INFINITY;
    if (status == PATCHES_WINDOW_UNDERFLOW)
        march.outcome.location[march.axis] = march.box.low[march.axis];
    if (march.window_count > 0) {
        march.outcome.solution = patches_join_windows(&march.outcome.arena, march.windows,
                                                      march.window_count, march.axis, end);
        solver_record_outcome(solver, &march.outcome,
                              is_complete && solver->best.contradiction.condition >= 0);
    } else {
        arena_free(&march.outcome.arena);
    }
    *error = solver_include_outputs(solver, march.outcome.error);
    tree_free(march.previous_tree);
    arena_free(&march.coarse_arena);
    arena_free(&march.arena);
    return is_contradicted && status == PATCHES_REACHED_TARGET ? PATCHES_INCONSISTENT : status;
}

// Another march is made only if the error would miss the tolerance even after that march's work.
PatchStatus solver_run_march(PatchSolver *solver) {
    double tolerance = solver_get_tolerance(solver), previous = INFINITY;
    AdaptiveTarget goal = {fmin(FIRST_TARGET * fmax(tolerance, 1e-13), 1e-4), tolerance, INFINITY};
    for (int pass = 0; pass < MAX_MARCHES; pass++) {
        double error = INFINITY;
        PatchStatus status = march_once(solver, goal, &error);
        double target = solver_get_target(solver, goal);
        tolerance = solver_predict_tolerance(solver, 2);
        solver->final_tolerance = tolerance;
        if (status != PATCHES_REACHED_TARGET || error <= tolerance)
            return status;
        if ((error > 0.5 * previous && error < 0.01) || target <= 1e-13)
            break;
        goal = (AdaptiveTarget){
            fmax(fmin(target * fmax(0.3 * tolerance / error, 1e-4), 0.1 * goal.norm), 1e-13),
            tolerance, INFINITY};
        previous = error;
    }
    return PATCHES_STAGNATED;
}
