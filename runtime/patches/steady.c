// Solves on one tree for the whole domain.
#include "runtime/patches/cells.h"
#include "runtime/patches/coverage.h"
#include "runtime/patches/export.h"
#include "runtime/patches/initial_tree.h"
#include "runtime/patches/newton.h"
#include "runtime/patches/rows.h"
#include "runtime/patches/solver.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum {
    MAX_CONTINUATION_STEPS = 400,
    MAX_CONTINUATION_NEWTON_STEPS = 12,
    MAX_STAGNANT_ESTIMATES = 2
};

// The error is first estimated at this multiple of the tolerance in the indicator norm.
static constexpr double FIRST_CHECK = 1e4;

// It is also estimated after this much work, and whenever the work has grown fourfold.
static constexpr double FIRST_ESTIMATE_FLOPS = 1.2e10;

// Continuation keeps the indicator norm below this, and gives up at this increment of the load.
static constexpr double CONTINUATION_TARGET = 1e-3;
static constexpr double MIN_LOAD_INCREMENT = 1e-9;

// The residual has reached a floor if two more degrees keep this fraction of it.
static constexpr double RESIDUAL_FLOOR_RATIO = 0.9;

// An ill-posed problem has modes that each degree resolves better, so that the smallest singular
// value keeps falling below this fraction.
static constexpr double FALLING_RATIO = 0.4;

// The solution counts as smooth if two more degrees reduce the indicators by this factor.
static constexpr double MAX_SMOOTH_RATIO = 0.15;

// A smaller residual may be rounding error.
static constexpr double ROUNDING_RESIDUAL = 1e-10;

// The rounding of a row that reaches the fields, relative to its size. A larger error than the
// limit shows in the change between degrees.
static constexpr double ROW_ROUNDING = 1e-17;
static constexpr double MAX_ROUNDING_ERROR = 5e-11;

typedef struct {
    PatchSolver *solver;
    PatchTree *tree;
    Discretisation *coarse;
} SteadySolve;

static void start_afresh(SteadySolve *solve) {
    PatchSolver *solver = solve->solver;
    discretisation_free(solve->coarse);
    tree_free(solve->tree);
    solve->tree = solver_create_steady_tree(solver);
    solve->coarse = discretisation_create(solve->tree, solver->spaces, solver->context->thread_pool,
                                          0, (StartState){solver->first_guess, false}, nullptr);
}

// Starts from constant fields, and raises the loads that they leave unbalanced from 0 to 1.
static PatchStatus continue_in_load(SteadySolve *solve) {
    start_afresh(solve);
    Discretisation *discretisation = solve->coarse;
    Arena scratch = {0};
    const FieldNorms *norms = norms_measure_fields(&scratch, discretisation);
    for (int i = 0; i < discretisation->field_count; i++)
        discretisation->base_values[i] = norms[i].mean;
    double load = 0, increment = 0.1;
    for (int step = 0; step < MAX_CONTINUATION_STEPS && load < 1 && increment > MIN_LOAD_INCREMENT;
         step++) {
        arena_free(&scratch);
        double *state = discretisation_copy_state(&scratch, discretisation),
               next = fmin(load + increment, 1);
        discretisation->unloading = 1 - next;
        discretisation->rescale_count = 0;
        bool converged = newton_solve(discretisation, 0, MAX_CONTINUATION_NEWTON_STEPS);
        increment *= converged ? 2 : 0.2;
        if (converged) {
            load = next;
            if (solver_adapt(solve->solver, discretisation,
                             (AdaptiveTarget){CONTINUATION_TARGET, 0, INFINITY},
                             false) == PATCHES_ABANDONED)
                break;
        } else {
            discretisation_swap_state(discretisation, state);
        }
        if (!context_poll_termination(solve->solver->context))
            break;
    }
    arena_free(&scratch);
    discretisation->unloading = 0;
    discretisation->rescale_count = 0;
    if (solve->solver->context->halt != HALT_NONE)
        return PATCHES_HALTED;
    return load == 1 ? PATCHES_REACHED_TARGET : PATCHES_NEWTON_FAILED;
}

static PatchOutcome create_outcome(const Discretisation *discretisation, const FieldNorms *norms) {
    PatchOutcome outcome = {.error = INFINITY};
    outcome.solution = patches_export(&outcome.arena, discretisation);
    outcome.sizes = ARENA_ARRAY(&outcome.arena, double, discretisation->field_count);
    for (int i = 0; i < discretisation->field_count; i++)
        outcome.sizes[i] = norms[i].size;
    outcome.terms =
        ARENA_ARRAY(&outcome.arena, TermMisfit, discretisation->problem->info->term_count);
    outcome.contradiction = consistency_check(discretisation, norms, outcome.terms);
    outcome.bound_excess = consistency_measure_bound_excess(discretisation, norms);
    solver_locate_error(discretisation, outcome.location);
    return outcome;
}

typedef struct {
    double error, ratio;
    bool is_rank_deficient, has_gap, has_residual_floor;
    bool is_falling;    // the smallest singular value is small, and fell with the degree
    bool is_ill_posed;  // that value fell with each of three degrees
    bool is_unbalanced; // the residual is a net source that no degree removes
    Discretisation *fine;
} SteadyEstimate;

// The fields' response to the rounding of the rows, whose size is that of their change when all
// coefficients are scaled. The difference between two degrees can miss it by chance.
static double estimate_rounding_error(Discretisation *fine, const FieldNorms *norms,
                                      double singular_value) {
    constexpr double step = 0x1p-20;
    Arena scratch = {};
    int row_count = (int)element_system_count_rows(&fine->system);
    double *rows = ARENA_ARRAY(&scratch, double, row_count);
    const double *state = discretisation_copy_state(&scratch, fine);
    for (int i = 0; i < fine->cell_count; i++)
        cblas_dscal(fine->field_count * fine->cells[i]->space->size, 1 + step,
                    fine->cells[i]->coefficients, 1);
    rows_compute_residual(fine, rows);
    for (int i = 0; i < fine->cell_count; i++) {
        int count = fine->field_count * fine->cells[i]->space->size;
        cblas_dcopy(count, state, 1, fine->cells[i]->coefficients, 1);
        state += count;
    }
    cblas_daxpy(row_count, -1, fine->residual, 1, rows, 1);
    double size = cblas_dnrm2(row_count, rows, 1) / step / norms_get_row_unit(fine, norms);
    arena_free(&scratch);
    return fmin(ROW_ROUNDING * size / singular_value, MAX_ROUNDING_ERROR);
}

// Solves at two more degrees, and records that solution. `fine` is NULL if that fails.
static SteadyEstimate estimate_error(SteadySolve *solve, bool is_raised, bool was_falling,
                                     double *singular_value) {
    PatchSolver *solver = solve->solver;
    // Fresh pages cost as much as arithmetic, so the memory that is unlikely to serve again is
    // reused.
    element_system_free(&solve->coarse->system);
    for (int i = 0;
         i < solve->coarse->cell_count &&
         (is_raised || solve->coarse->indicator_norm < 100 * solver_predict_tolerance(solver, 2));
         i++)
        cell_invalidate(solve->coarse->cells[i]);
    Arena scratch = {0};
    Enrichment enriched =
        solver_enrich(&scratch, solver, solve->coarse, (StartState){},
                      fmax(solver_get_tolerance(solver), 1e-4 * solve->coarse->indicator_norm));
    SteadyEstimate estimate = {INFINITY, enriched.ratio, .fine = enriched.fine};
    if (enriched.fine) {
        Discretisation *fine = enriched.fine;
        SingularValue smallest = newton_find_singular_value(fine);
        PatchOutcome outcome = create_outcome(fine, enriched.norms);
        double change = norms_get_relative_change(fine, enriched.norms, enriched.changes);
        outcome.error = solver_extrapolate_error(change, enriched.ratio);
        outcome.variations = variations_export(&outcome.arena, fine, (Variations){});
        outcome.variations.error_ratio = solver_extrapolate_error(1, enriched.ratio);
        if (outcome.error < MAX_ROUNDING_ERROR)
            outcome.error =
                fmax(outcome.error, estimate_rounding_error(fine, enriched.norms, smallest.value));
        estimate.is_falling = smallest.value < FALLING_RATIO * *singular_value &&
                              smallest.value < 1e-3 && fine->indicator_norm < 1e-5;
        estimate.is_rank_deficient = solver_is_rank_deficient(*singular_value, smallest.value) ||
                                     (estimate.is_falling && was_falling);
        estimate.has_residual_floor =
            fine->residual_norm >
            fmax(RESIDUAL_FLOOR_RATIO * solve->coarse->residual_norm, ROUNDING_RESIDUAL);
        estimate.is_unbalanced =
            fabs(fine->residual_norm / solve->coarse->residual_norm - 1) < 0.01 &&
            fine->residual_norm > fmax(100 * fine->indicator_norm, 1e-9);
        // A residual that no degree removes, or that the problem amplifies ever more, is an error.
        if (estimate.has_residual_floor || smallest.value < 0.5 * *singular_value)
            outcome.error = fmax(outcome.error, fine->residual_norm / smallest.value);
        estimate.has_gap = coverage_find_missing_condition(fine, outcome.location, &outcome.field);
        if (estimate.is_rank_deficient && !estimate.has_gap) {
            outcome.error = fmax(outcome.error, 1);
            outcome.field = smallest.field;
            memcpy(outcome.location, smallest.cell->part->point, sizeof outcome.location);
        }
        *singular_value = smallest.value;
        solver_record_outcome(solver, &outcome,
                              estimate.is_rank_deficient || estimate.has_gap ||
                                  outcome.contradiction.condition >= 0 ||
                                  solver->best.contradiction.condition >= 0);
        estimate.error = estimate.has_residual_floor
                             ? outcome.error
                             : solver_include_outputs(solver, outcome.error);
    }
    arena_free(&scratch);
    return estimate;
}

// Raises all degrees while that is predicted to reach the tolerance, or may show an ill-posed
// problem.
static SteadyEstimate estimate_and_raise_degree(SteadySolve *solve) {
    PatchSolver *solver = solve->solver;
    double singular_value = newton_find_singular_value(solve->coarse).value;
    for (int raise_count = 0, falling_count = 0;; raise_count++) {
        SteadyEstimate estimate =
            estimate_error(solve, raise_count > 0, falling_count > 0, &singular_value);
        falling_count = estimate.is_falling ? falling_count + 1 : 0;
        estimate.is_ill_posed = falling_count == 3;
        Discretisation *fine = estimate.fine;
        double tolerance = solver_predict_tolerance(solver, 2);
        int steps =
            fine ? (solver->degrees.max + 2 - discretisation_get_highest_degree(fine)) / 2 : 0;
        bool will_suffice = estimate.error > tolerance && estimate.ratio <= MAX_SMOOTH_RATIO &&
                            estimate.error * pow(estimate.ratio, steps) <= tolerance;
        if (steps < 1 || estimate.has_gap || estimate.is_ill_posed ||
            !(will_suffice || estimate.is_falling)) {
            discretisation_free(fine);
            return estimate;
        }
        discretisation_adopt_degrees(fine);
        discretisation_free(solve->coarse);
        solve->coarse = fine;
        Arena scratch = {0};
        norms_record_residual(fine, norms_measure_fields(&scratch, fine));
        arena_free(&scratch);
    }
}

// How many consecutive estimates gave each kind of evidence.
typedef struct {
    int stagnant_count, deficient_count, contradicted_count;
    double least_error;
} Evidence;

static bool shows_non_uniqueness(Evidence *evidence, const SteadyEstimate *estimate,
                                 bool is_resolved) {
    // An unresolved mode can also make the singular value fall, so it must do so twice.
    evidence->deficient_count = estimate->is_rank_deficient ? evidence->deficient_count + 1 : 0;
    return estimate->has_gap || estimate->is_ill_posed ||
           evidence->deficient_count > (is_resolved ? 0 : 1);
}

// An unresolved solution can also violate its conditions, so the violation must persist.
static bool shows_contradiction(Evidence *evidence, const SteadyEstimate *estimate,
                                bool is_contradicted, double norm) {
    int count = evidence->contradicted_count =
        is_contradicted && norm < 1e-2 ? evidence->contradicted_count + 1 : 0;
    return is_contradicted && (count > 2 || estimate->has_residual_floor || norm < 1e-7 ||
                               (count > 1 && estimate->error < 1e-3));
}

static bool shows_stagnation(Evidence *evidence, const SteadyEstimate *estimate) {
    evidence->stagnant_count =
        estimate->error < 0.5 * evidence->least_error ? 0 : evidence->stagnant_count + 1;
    evidence->least_error = fmin(evidence->least_error, estimate->error);
    return evidence->stagnant_count >= MAX_STAGNANT_ESTIMATES + !estimate->has_residual_floor;
}

// Returns whether the solve ends. `status` holds the result of solver_adapt, and receives the
// verdict.
static bool reach_verdict(const SteadySolve *solve, Evidence *evidence,
                          const SteadyEstimate *estimate, PatchStatus *status) {
    const PatchOutcome *best = &solve->solver->best;
    double norm = solve->coarse->indicator_norm;
    bool has_stagnated = *status == PATCHES_STAGNATED;
    bool is_contradicted = best->solution && best->contradiction.condition >= 0;
    bool is_accurate = estimate->error <= solve->solver->final_tolerance && !is_contradicted;
    if (shows_non_uniqueness(evidence, estimate, has_stagnated || norm < 1e-10))
        *status = PATCHES_NOT_UNIQUE;
    else if (shows_contradiction(evidence, estimate, is_contradicted, norm) ||
             (!is_accurate && estimate->is_unbalanced && !estimate->is_rank_deficient))
        *status = PATCHES_INCONSISTENT;
    else if (is_accurate)
        *status = PATCHES_REACHED_TARGET;
    else if (shows_stagnation(evidence, estimate) || has_stagnated)
        *status = is_contradicted || (estimate->has_residual_floor && best->error > 1e-6)
                      ? PATCHES_INCONSISTENT
                      : PATCHES_STAGNATED;
    else
        return false;
    return true;
}

static PatchStatus refine_to_tolerance(SteadySolve *solve) {
    PatchSolver *solver = solve->solver;
    double target = fmin(FIRST_CHECK * fmax(solver_get_tolerance(solver), 1e-9), 1e-2);
    for (Evidence evidence = {.least_error = INFINITY};;) {
        PatchStatus status = solver_adapt(
            solver, solve->coarse,
            (AdaptiveTarget){target, solver_predict_tolerance(solver, 2),
                             fmax(4 * thread_pool_get_flops(solver->context->thread_pool),
                                  FIRST_ESTIMATE_FLOPS)},
            true);
        if (status != PATCHES_REACHED_TARGET && status != PATCHES_STAGNATED)
            return status;
        SteadyEstimate estimate = estimate_and_raise_degree(solve);
        // Going on would at least double the work.
        solver->final_tolerance = solver_predict_tolerance(solver, 2);
        if (!context_poll_termination(solver->context))
            return PATCHES_HALTED;
        if (reach_verdict(solve, &evidence, &estimate, &status))
            return status;
        double reduction = 0.5 * solver->final_tolerance / estimate.error /
                           (estimate.ratio < MAX_SMOOTH_RATIO ? estimate.ratio : 1);
        target = solve->coarse->indicator_norm *
                 (estimate.is_rank_deficient ? 0.1 : fmin(fmax(reduction, 1e-3), 0.3));
        solver_refine(solver, solve->coarse, target);
    }
}

PatchStatus solver_run_steady(PatchSolver *solver) {
    SteadySolve solve = {.solver = solver};
    const PatchProblem *problem = solver->problem;
    start_afresh(&solve);
    PatchStatus status = PATCHES_OUT_OF_MEMORY;
    if (solve.coarse->cell_count > 0 && !solve.tree->is_too_complex) {
        if (problem->is_linear && domain_time_axis(solver->map->domain) < 0)
            initial_tree_resolve_waves(solve.coarse);
        if (!problem->is_linear && !problem->has_guess && !solver->first_guess &&
            newton_needs_pseudo_time(solve.coarse))
            newton_follow_pseudo_time(solve.coarse);
        status = refine_to_tolerance(&solve);
    }
    if (status == PATCHES_NEWTON_FAILED && !problem->is_linear && !solver->best.solution &&
        isinf(solver->max_flops)) {
        status = continue_in_load(&solve);
        if (status == PATCHES_REACHED_TARGET)
            status = refine_to_tolerance(&solve);
    }
    if (!solver->best.solution && solve.coarse->cell_count > 0 && !solve.tree->is_too_complex) {
        Arena scratch = {0};
        PatchOutcome outcome =
            create_outcome(solve.coarse, norms_measure_fields(&scratch, solve.coarse));
        outcome.contradiction.condition = -1;
        solver_record_outcome(solver, &outcome, true);
        arena_free(&scratch);
    }
    discretisation_free(solve.coarse);
    tree_free(solve.tree);
    return status;
}
