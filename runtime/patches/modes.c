// The adaptive loop of an eigenproblem. One tree serves all modes.
#include "runtime/patches/modes.h"

#include "runtime/patches/cells.h"
#include "runtime/patches/coverage.h"
#include "runtime/patches/export.h"
#include "runtime/patches/initial_tree.h"
#include "runtime/patches/mode_estimate.h"
#include "runtime/patches/mode_normalisation.h"
#include "runtime/patches/mode_operator.h"

#include <math.h>
#include <string.h>

enum { MAX_SHIFT_CHANGES = 6, MAX_STAGNANT_ESTIMATES = 3, MAX_RANK_SPLITS = 2 };

// The first tree has this many unknowns for each mode, and MIN_UNKNOWNS more.
enum { UNKNOWNS_PER_MODE = 8, MIN_UNKNOWNS = 40 };

// The first shift is this fraction of the operator's scale below the target.
static constexpr double FIRST_SHIFT = 0.0137;

// Above this indicator norm the modes may change their order, so each round searches for them anew.
static constexpr double MAX_RESOLVED_NORM = 3e-3;

// The tolerance of those searches.
static constexpr double ROUGH_TOLERANCE = 3e-3;

// The guard modes are refined to this indicator norm.
static constexpr double GUARD_TARGET = 1e-3;

// The error is first estimated at this multiple of the tolerance in the indicator norm.
static constexpr double FIRST_CHECK = 1e3;

// The error is also estimated after this much work, and each time that it has grown fourfold.
static constexpr double FIRST_ESTIMATE_FLOPS = 3e10;

// The modes count as smooth if two more degrees reduce the indicators by this factor.
static constexpr double MAX_SMOOTH_RATIO = 0.15;

// A discretisation whose cells hold modes.
typedef struct {
    Discretisation *discretisation;
    Spectrum spectrum;
    bool has_new_shift;
} ModeSet;

typedef struct {
    PatchSolver solver;
    PatchTree *tree;
    ModeSet coarse;
    int requested_count; // complex fields have two real modes for each of the problem's
    double target;       // of the indicator norm
    double last_norm;
    bool needs_search;
    EigenvalueEstimates eigenvalues;
} ModeSolve;

static const Eigenproblem *get_eigenproblem(const ModeSolve *solve) {
    return &solve->solver.problem->info->eigenproblem;
}

// With a tolerance of 0 it takes one step of subspace iteration.
static bool update_modes(const ModeSolve *solve, ModeSet *set, double tolerance) {
    Discretisation *discretisation = set->discretisation;
    Arena scratch = {0};
    ModeOperator op;
    Eigenpairs pairs;
    double accuracy = tolerance > 0 ? fmin(tolerance, 1e-5) : 1e-2 * solve->last_norm;
    bool succeeded = mode_operator_create(&scratch, discretisation, set->spectrum.shift,
                                          set->has_new_shift, accuracy, &op);
    EigenRequest request = {.target = get_eigenproblem(solve)->target,
                            .count = solve->requested_count,
                            .guard_count = discretisation->mode_count - solve->requested_count,
                            .tolerance = tolerance,
                            .start_count = set->spectrum.count};
    if (succeeded) {
        request.start = mode_operator_gather(&scratch, &op, set->spectrum.count);
        succeeded =
            (tolerance > 0 ? eigen_solve : eigen_iterate)(&scratch, &op.base, request, &pairs);
    }
    if (succeeded) {
        mode_operator_scatter(&op, &pairs, request.count, fmin(solve->target / GUARD_TARGET, 1));
        spectrum_store_pairs(&set->spectrum, op.base.size, request, &pairs);
        set->has_new_shift = false;
    }
    arena_free(&scratch);
    return succeeded;
}

static bool move_shift(const ModeSolve *solve, ModeSet *set, bool may_keep) {
    double shift =
        eigen_choose_shift(set->spectrum.eigenvalues, set->spectrum.count,
                           get_eigenproblem(solve)->target, set->spectrum.shift, may_keep);
    set->has_new_shift |= shift != set->spectrum.shift;
    set->spectrum.shift = shift;
    return set->has_new_shift;
}

// One round of the adaptive loop. Least squares hides a mode whose residual exceeds its distance
// from the shift, so the shift keeps away from the target and from all known eigenvalues.
static bool solve_round(PatchSolver *solver) {
    ModeSolve *solve = (ModeSolve *)solver;
    ModeSet *set = &solve->coarse;
    bool searches = solve->needs_search || !(solve->last_norm < MAX_RESOLVED_NORM);
    bool succeeded = update_modes(solve, set, searches ? ROUGH_TOLERANCE : 0);
    for (int i = 0; succeeded && searches && i < MAX_SHIFT_CHANGES && move_shift(solve, set, true);
         i++)
        succeeded = update_modes(solve, set, ROUGH_TOLERANCE);
    solve->needs_search = false;
    solve->last_norm = set->discretisation->indicator_norm;
    return succeeded && set->spectrum.count >= solve->requested_count;
}

static void split_all_leaves(ModeSolve *solve) {
    tree_split(solve->tree, solve->tree->root, (1U << solve->solver.map->axis_count) - 1);
    discretisation_update(solve->coarse.discretisation);
}

// False if the tree is too complex.
static bool create_first_tree(ModeSolve *solve) {
    PatchSolver *solver = &solve->solver;
    solve->tree = solver_create_steady_tree(solver);
    Discretisation *discretisation = solve->coarse.discretisation = discretisation_create(
        solve->tree, solver->spaces, solver->context->thread_pool, 0, (StartState){}, nullptr);
    if (discretisation->cell_count == 0 || solve->tree->is_too_complex)
        return false;
    double target = get_eigenproblem(solve)->target;
    solver->problem->unknowns->values[0] = target;
    initial_tree_resolve_waves(discretisation);
    size_t min_count = UNKNOWNS_PER_MODE * (size_t)discretisation->mode_count + MIN_UNKNOWNS;
    while (discretisation->system.column_count < min_count)
        split_all_leaves(solve);
    solve->coarse.spectrum.shift =
        target - FIRST_SHIFT * mode_operator_estimate_scale(discretisation);
    return true;
}

static double **copy_modes(Arena *arena, const Discretisation *discretisation) {
    double **copies = ARENA_ARRAY(arena, double *, discretisation->cell_count);
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        copies[i] = ARENA_COPY(arena, double, cell->modes,
                               cell_count_coefficients(discretisation, cell) *
                                   (size_t)discretisation->mode_count);
    }
    return copies;
}

static void swap_modes(const Discretisation *discretisation, double **modes) {
    for (int i = 0; i < discretisation->cell_count; i++) {
        double *own = discretisation->cells[i]->modes;
        discretisation->cells[i]->modes = modes[i];
        modes[i] = own;
    }
}

// Normalises copies of the modes, and keeps them if they are the best so far.
static void record_modes(ModeSolve *solve, const ModeSet *set, ModeEstimate *estimate) {
    const Discretisation *discretisation = set->discretisation;
    const ProblemInfo *info = discretisation->problem->info;
    int count = info->eigenproblem.mode_count;
    Arena scratch = {0};
    double **originals = copy_modes(&scratch, discretisation);
    swap_modes(discretisation, originals);
    OrthonormalModes modes = modes_normalise(
        &scratch, discretisation,
        (EigenvectorSet){solve->requested_count, set->spectrum.eigenvalues,
                         estimate->residual_errors, info->eigenproblem.is_complex, nullptr});
    PatchOutcome outcome = {};
    outcome.solution = patches_export(&outcome.arena, discretisation);
    for (int i = 0; i < discretisation->cell_count; i++)
        cell_load_mode(discretisation, discretisation->cells[i], count - 1);
    discretisation->problem->unknowns->values[0] =
        creal(set->spectrum.eigenvalues[modes.sources[count - 1]]);
    outcome.terms = ARENA_ARRAY(&outcome.arena, TermMisfit, info->term_count);
    outcome.contradiction = consistency_check(
        discretisation, mode_measure_fields(&scratch, discretisation), outcome.terms);
    solver_locate_error(discretisation, outcome.location);
    estimate->has_gap =
        coverage_find_missing_condition(discretisation, outcome.location, &outcome.field);
    estimate->is_contradicted = outcome.contradiction.condition >= 0;
    modes_record_outcome(&solve->solver, &outcome, &set->spectrum, modes, estimate,
                         &solve->eigenvalues);
    swap_modes(discretisation, originals);
    arena_free(&scratch);
}

static double choose_arnoldi_tolerance(const ModeSolve *solve) {
    double expected_error = fmax(solver_get_tolerance(&solve->solver), 1e-4 * solve->last_norm);
    return fmin(fmax(0.03 * expected_error, 1e-13), 1e-6);
}

// The higher degree has another shift, so that the two do not hide the same mode.
static ModeEstimate estimate_error(ModeSolve *solve, ModeSet *fine) {
    const Discretisation *coarse = solve->coarse.discretisation;
    ModeEstimate estimate = {.error = INFINITY, .complex_index = -1};
    *fine = solve->coarse;
    move_shift(solve, fine, false);
    fine->discretisation = discretisation_create(solve->tree, solve->solver.spaces,
                                                 coarse->system.pool, 2, (StartState){}, coarse);
    if (!update_modes(solve, fine, choose_arnoldi_tolerance(solve)) ||
        fine->spectrum.count < solve->requested_count)
        return estimate;
    const Discretisation *enriched = fine->discretisation;
    estimate =
        modes_estimate_errors(get_eigenproblem(solve), &solve->coarse.spectrum, &fine->spectrum,
                              enriched->indicator_norm / coarse->indicator_norm);
    // Least squares has eigenvalues even where the terms have no common solution.
    if (enriched->residual_norm > 0.9 * coarse->residual_norm)
        estimate.error = fmax(estimate.error, enriched->residual_norm);
    record_modes(solve, fine, &estimate);
    return estimate;
}

// Raises all degrees while that is predicted to reach the tolerance.
static ModeEstimate estimate_and_raise_degree(ModeSolve *solve) {
    PatchSolver *solver = &solve->solver;
    for (;;) {
        Arena scratch = {0};
        Discretisation *coarse = solve->coarse.discretisation;
        double *indicators = ARENA_ARRAY(&scratch, double, coarse->cell_count);
        for (int i = 0; i < coarse->cell_count; i++)
            indicators[i] = coarse->cells[i]->leaf->indicator;
        element_system_free(&coarse->system);
        ModeSet fine;
        ModeEstimate estimate = estimate_error(solve, &fine);
        double tolerance = solver_predict_tolerance(solver, 2);
        int steps =
            (solver->degrees.max + 2 - discretisation_get_highest_degree(fine.discretisation)) / 2;
        bool raises = isfinite(estimate.error) && estimate.error > tolerance && !estimate.has_gap &&
                      estimate.complex_index < 0 && estimate.ratio <= MAX_SMOOTH_RATIO &&
                      estimate.error * pow(estimate.ratio, steps) <= tolerance;
        for (int i = 0; i < coarse->cell_count && !raises; i++)
            coarse->cells[i]->leaf->indicator = indicators[i];
        arena_free(&scratch);
        discretisation_free(raises ? coarse : fine.discretisation);
        if (!raises)
            return estimate;
        solve->coarse = fine;
        discretisation_adopt_degrees(fine.discretisation);
        solve->last_norm = fine.discretisation->indicator_norm;
    }
}

// A mass operator on the boundary has a low rank on a coarse tree, and in one dimension on any.
static PatchStatus adapt_tree(ModeSolve *solve) {
    PatchSolver *solver = &solve->solver;
    for (int split_count = 0;; split_count++) {
        PatchStatus status = solver_adapt(
            solver, solve->coarse.discretisation,
            (AdaptiveTarget){solve->target, solver_predict_tolerance(solver, 2),
                             fmax(4 * thread_pool_get_flops(solver->context->thread_pool),
                                  FIRST_ESTIMATE_FLOPS)},
            false);
        if (status != PATCHES_NEWTON_FAILED ||
            solve->coarse.spectrum.count >= solve->requested_count ||
            !solve->coarse.spectrum.is_complete)
            return status;
        if (split_count == MAX_RANK_SPLITS) {
            report_error(solver->context->diagnostics, get_eigenproblem(solve)->span,
                         "%d eigenvalues are requested, but the problem has only %d",
                         get_eigenproblem(solve)->mode_count,
                         solve->coarse.spectrum.count / (1 + get_eigenproblem(solve)->is_complex));
            solver->context->halt = HALT_FAILED;
            return status;
        }
        split_all_leaves(solve);
        solve->needs_search = true;
    }
}

static int count_consecutive(int count, bool continues) {
    return continues ? count + 1 : 0;
}

static PatchStatus refine_to_tolerance(ModeSolve *solve) {
    PatchSolver *solver = &solve->solver;
    solve->target = fmin(FIRST_CHECK * fmax(solver_get_tolerance(solver), 1e-9), GUARD_TARGET);
    double least_error = INFINITY;
    for (int stagnant_count = 0, contradicted_count = 0;;) {
        PatchStatus status = adapt_tree(solve);
        if (status != PATCHES_REACHED_TARGET && status != PATCHES_STAGNATED)
            return status;
        if (!update_modes(solve, &solve->coarse, choose_arnoldi_tolerance(solve)) ||
            solve->coarse.spectrum.count < solve->requested_count)
            return solver->context->halt != HALT_NONE ? PATCHES_HALTED : PATCHES_STAGNATED;
        ModeEstimate estimate = estimate_and_raise_degree(solve);
        solver->final_tolerance = solver_predict_tolerance(solver, 2);
        if (!context_poll_termination(solver->context))
            return PATCHES_HALTED;
        if (estimate.has_gap)
            return PATCHES_NOT_UNIQUE;
        contradicted_count = count_consecutive(contradicted_count, estimate.is_contradicted);
        if (estimate.complex_index >= 0) {
            modes_report_complex_eigenvalue(solver, &solve->coarse.spectrum,
                                            estimate.complex_index);
            return status;
        }
        if (estimate.error <= solver->final_tolerance && !estimate.is_contradicted)
            return PATCHES_REACHED_TARGET;
        stagnant_count = count_consecutive(stagnant_count, !(estimate.error < 0.5 * least_error));
        least_error = fmin(least_error, estimate.error);
        if (status == PATCHES_STAGNATED || stagnant_count >= MAX_STAGNANT_ESTIMATES ||
            contradicted_count > 1)
            return estimate.is_contradicted ? PATCHES_INCONSISTENT : PATCHES_STAGNATED;
        double reduction = 0.5 * solver->final_tolerance / estimate.error;
        solve->target =
            solve->coarse.discretisation->indicator_norm * fmin(fmax(reduction, 1e-3), 0.3);
        solve->needs_search = estimate.error > MAX_RESOLVED_NORM;
        solver_refine(solver, solve->coarse.discretisation, solve->target);
    }
}

static PatchStatus solve_modes(ModeSolve *solve) {
    if (!solve->solver.problem->is_underdetermined)
        return refine_to_tolerance(solve);
    solve_round(&solve->solver); // any number is an eigenvalue, so refinement would not end
    return PATCHES_NOT_UNIQUE;
}

static void conclude_modes(ModeSolve *solve, PatchStatus status) {
    PatchSolver *solver = &solve->solver;
    if (!solver->best.solution && solve->coarse.spectrum.count >= solve->requested_count) {
        ModeEstimate estimate = modes_assume_errors(&solve->coarse.spectrum);
        record_modes(solve, &solve->coarse, &estimate);
        solver->best.contradiction.condition = -1;
    }
    modes_report_eigenvalues(solver, &solve->eigenvalues);
    solver_conclude(solver, status == PATCHES_NEWTON_FAILED ? PATCHES_STAGNATED : status);
}

SolveResult patches_solve_modes(Arena *arena, const SolveRequest *request,
                                const PatchProblem *problem, Diagnostics *diagnostics) {
    SolveContext context;
    if (!context_start(&context, arena, request, DEFAULT_TIME_LIMIT, diagnostics))
        return context_finish(&context);
    Arena scratch = {0};
    const Eigenproblem *eigenproblem = &problem->info->eigenproblem;
    ModeSolve *solve = ARENA_NEW(&scratch, ModeSolve);
    solve->solver = solver_create(&scratch, &context, problem);
    solve->solver.solve_round = solve_round;
    solve->solver.deadline = INFINITY; // there is no network to fall back on
    solve->requested_count = eigenproblem_count_real_modes(eigenproblem);
    solve->needs_search = true;
    PatchStatus status = create_first_tree(solve) ? solve_modes(solve) : PATCHES_OUT_OF_MEMORY;
    if (context.halt != HALT_FAILED)
        conclude_modes(solve, status);
    discretisation_free(solve->coarse.discretisation);
    tree_free(solve->tree);
    arena_free(&solve->solver.best.arena);
    arena_free(&scratch);
    return context_finish(&context);
}
