// The adaptive loop of a steady Galerkin solve.
#include "runtime/galerkin/flux_recovery.h"
#include "runtime/galerkin/solver.h"
#include "runtime/galerkin/stage_iteration.h"
#include "runtime/galerkin/term_misfits.h"
#include "runtime/galerkin/transfer.h"
#include "runtime/patches/initial_tree.h"

#include <math.h>
#include <string.h>

enum { STAGNATION_ROUNDS = 8 };

// An estimate costs about this many rounds. It is made whenever a round has become this many times
// dearer than at the last one, so that there is a result if a limit ends the solve.
static constexpr double ESTIMATE_COST = 8;
static constexpr double ESTIMATE_INTERVAL = 10;
static constexpr double MIN_CHECKED_FLOPS = 3e10;

// One is also made of the first round if it is cheap, and before this part of the time limit is up.
static constexpr double MAX_FIRST_ESTIMATE_FLOPS = 1e9;
static constexpr double LATE_FRACTION = 0.35;

static constexpr double MAX_CONSISTENT_DEVIATION = 1e-5;

// The estimated error over the indicator, until an estimate has measured it.
static constexpr double FIRST_CALIBRATION = 0.1;

// A solution on one mesh, with what the loop reads of it.
typedef struct {
    Arena arena;
    StageSystem system;
    FieldModes modes;
    double sizes[MAX_WEAK_FIELDS];
    Indicators indicators;
    FieldModes difference; // of the coarser solution from this one, if there is one
    double ratio;          // of their indicators
    double pin_deviation;  // the largest, in the units of its field
} SteadySolution;

typedef struct {
    GalerkinSolver *solver;
    PatchTree *tree;
    SteadySolution coarse;
    bool is_inconsistent;
    double calibration;
    double round_flops, estimated_flops; // of the last round, and of the last with an estimate
} SteadyLoop;

static void allocate_values(SteadySolution *solution) {
    const HybridMesh *mesh = solution->system.mesh;
    solution->modes =
        (FieldModes){mesh, ARENA_ARRAY(&solution->arena, double, mesh->unknown_count), 1};
}

static StageStatus solve_and_measure(const GalerkinSolver *solver, SteadySolution *solution) {
    double tolerance = fmax(0.01 * solver_get_tolerance(&solver->patches), 1e-13);
    StageStatus status = stages_solve(&solution->system, solution->modes.values, tolerance);
    if (status != STAGES_SUCCEEDED)
        return status;
    FieldMoments moments[MAX_WEAK_FIELDS] = {};
    fields_add_moments(solution->modes, 1, moments);
    fields_get_sizes(&solution->system, moments, solution->sizes);
    solution->pin_deviation =
        galerkin_measure_pins(&solution->system, solution->modes.values, nullptr);
    solution->indicators = indicators_compute(&solution->arena, solution->modes,
                                              solution->system.pins, solution->sizes);
    return status;
}

static void record_solution(PatchSolver *patches, const SteadySolution *solution, double error) {
    const HybridMesh *mesh = solution->system.mesh;
    PatchOutcome outcome = {.error = error, .contradiction.condition = -1};
    outcome.solution = fields_export(&outcome.arena, solution->modes, nullptr);
    outcome.sizes = ARENA_COPY(&outcome.arena, double, solution->sizes, MAX_WEAK_FIELDS);
    if (solution->difference.values)
        outcome.variations = galerkin_create_variations(
            &outcome.arena, fields_export(&outcome.arena, solution->difference, nullptr),
            solution->ratio);
    outcome.terms = ARENA_ARRAY(&outcome.arena, TermMisfit, mesh->problem->info->term_count);
    if (solution->indicators.count > 0) {
        double squares[MAX_WEAK_FIELDS] = {0};
        fields_add_bound_excess(mesh, solution->modes.values, 1, 1, squares);
        outcome.bound_excess = fields_get_relative_norm(mesh, squares, solution->sizes);
        galerkin_locate_error(solution->indicators, outcome.location);
    }
    misfits_add(mesh, outcome.solution, solution->sizes, outcome.terms);
    solver_record_outcome(patches, &outcome, isinf(patches->best.error));
}

static StageStatus estimate_error(SteadyLoop *loop, double *error) {
    GalerkinSolver *solver = loop->solver;
    SteadySolution fine = {.system = galerkin_create_system(solver, loop->tree, DEGREE_INCREASE)};
    const HybridMesh *mesh = fine.system.mesh;
    fine.system.kind = loop->coarse.system.kind;
    fine.system.memory_limit -= loop->coarse.system.mesh->bytes;
    allocate_values(&fine);
    fields_add_coarse(loop->coarse.modes, 1, fine.modes);
    fields_set_traces(mesh, fine.modes.values);
    StageStatus status = solve_and_measure(solver, &fine);
    if (status == STAGES_SUCCEEDED) {
        fine.modes = fields_recover_fluxes(&fine.arena, fine.modes);
        fine.difference = (FieldModes){
            mesh, ARENA_COPY(&fine.arena, double, fine.modes.values, mesh->unknown_count), 1};
        fine.ratio = fine.indicators.total / loop->coarse.indicators.total;
        double squares[MAX_WEAK_FIELDS] = {0};
        fields_subtract_from_coarse(fields_recover_fluxes(&fine.arena, loop->coarse.modes),
                                    fine.difference);
        fields_add_change(fine.difference, 1, squares);
        *error = galerkin_estimate_error(fields_get_relative_norm(mesh, squares, fine.sizes),
                                         loop->coarse.indicators.total, fine.indicators.total);
        double deviation = galerkin_measure_pins(&fine.system, fine.modes.values, fine.sizes);
        // A pin that carries the same load at both degrees stands in for a net source.
        loop->is_inconsistent =
            deviation > MAX_CONSISTENT_DEVIATION &&
            fabs(fine.pin_deviation - loop->coarse.pin_deviation) < 1e-3 * fine.pin_deviation;
        *error = fmax(*error, deviation);
        record_solution(&solver->patches, &fine, *error);
    }
    galerkin_free_system(&fine.system);
    arena_free(&fine.arena);
    return status;
}

// The fastest growth that a reaction could cause, in the units of `pseudo_time_rate`. 0 if that is
// negligible, or if the Jacobian shows that the solution is stable.
static double find_growth_rate(SteadySolution *solution) {
    StageSystem *system = &solution->system;
    const HybridMesh *mesh = system->mesh;
    double rate = 0;
    for (int k = 0; k < mesh->cell_count * mesh->field_count; k++) {
        const FieldCoefficients *own =
            &mesh->cells[k / mesh->field_count]->coefficients[k % mesh->field_count];
        if (own->speeds[0] == 0 && own->diffusion[0] != 0)
            rate =
                fmax(rate, -own->inertia[0] * pow(mesh->tree->lengths[0], 2) / own->diffusion[0]);
    }
    if (rate < 0.1)
        return 0;
    system->kind = MATRIX_POSITIVE_DEFINITE;
    system->is_linearised = false;
    return stage_system_factor(system, solution->modes.values) == STAGES_SUCCEEDED &&
                   system->kind == MATRIX_POSITIVE_DEFINITE
               ? 0
               : rate;
}

// Without a first guess from the user, a nonlinear problem must end on a stable solution.
static StageStatus seek_stable_solution(const GalerkinSolver *solver, SteadySolution *solution) {
    const PatchProblem *problem = solver->patches.problem;
    bool is_chosen = problem->is_linear || problem->has_guess || solver->patches.first_guess;
    double rate = is_chosen ? 0 : find_growth_rate(solution);
    if (rate == 0)
        return STAGES_SUCCEEDED;
    StageStatus status =
        stages_leave_unstable_state(&solution->system, solution->modes.values, rate, 1e-6);
    if (status == STAGES_SUCCEEDED)
        status = solve_and_measure(solver, solution);
    return status == STAGES_SUCCEEDED && find_growth_rate(solution) > 0 ? STAGES_UNSUPPORTED
                                                                        : status;
}

// The first round also decides whether the solution is unique and stable.
static PatchStatus solve_first_round(SteadyLoop *loop) {
    GalerkinSolver *solver = loop->solver;
    SteadySolution *coarse = &loop->coarse;
    const HybridMesh *mesh = coarse->system.mesh;
    allocate_values(coarse);
    fields_project(mesh, (FieldSource){solver->patches.first_guess, mesh->problem->guess, 0, 1, 0},
                   coarse->modes.values);
    StageStatus status = solve_and_measure(solver, coarse);
    const HybridCell *peak = nullptr;
    bool is_factored = coarse->system.is_linearised && !isnan(coarse->system.factored_step);
    int null_field = is_factored && (status == STAGES_SUCCEEDED || mesh->problem->is_linear)
                         ? stage_system_find_null_field(&coarse->system, &peak)
                         : -1;
    if (null_field < 0 && status == STAGES_SUCCEEDED)
        status = seek_stable_solution(solver, coarse);
    if (null_field < 0 && status == STAGES_SUCCEEDED)
        return PATCHES_REACHED_TARGET;
    for (size_t i = 0; i < mesh->unknown_count; i++)
        coarse->modes.values[i] = isfinite(coarse->modes.values[i]) ? coarse->modes.values[i] : 0;
    record_solution(&solver->patches, coarse, INFINITY);
    if (null_field < 0)
        return galerkin_translate_failure(solver, status);
    solver->patches.best.field = null_field;
    memcpy(solver->patches.best.location, peak->part->point, sizeof peak->part->point);
    return PATCHES_NOT_UNIQUE;
}

// Returns false if no leaf can be refined. Otherwise it leaves the first guess for the new mesh.
static bool refine_mesh(SteadyLoop *loop, double target) {
    SteadySolution *coarse = &loop->coarse;
    PatchSolver *patches = &loop->solver->patches;
    Arena previous = coarse->arena;
    coarse->arena = (Arena){0};
    FieldSource source = {fields_export(&previous, coarse->modes, nullptr), patches->problem->guess,
                          0, 1, 0};
    if (patches->context->checkpoint_due)
        solver_write_checkpoint(patches, source.solution);
    bool is_refined =
        adaptation_refine(loop->tree, coarse->indicators, target, patches->degrees, true) &&
        galerkin_fits_memory(loop->solver, loop->tree);
    if (is_refined) {
        source.solution = patches->problem->is_linear ? nullptr : source.solution;
        hybrid_mesh_update(coarse->system.mesh);
        allocate_values(coarse);
        fields_project(coarse->system.mesh, source, coarse->modes.values);
    }
    arena_free(&previous);
    return is_refined;
}

// The indicator at which an estimate is expected to end the solve.
static double get_target(const SteadyLoop *loop) {
    const PatchSolver *patches = &loop->solver->patches;
    double flops = thread_pool_get_flops(patches->context->thread_pool);
    return galerkin_predict_tolerance(patches, 1 + ESTIMATE_COST * loop->round_flops / flops) /
           loop->calibration;
}

// The time at which an estimate would end.
static double predict_end_time(const SteadyLoop *loop) {
    const SolveContext *context = loop->solver->patches.context;
    return context->seconds *
           (1 + ESTIMATE_COST * loop->round_flops / thread_pool_get_flops(context->thread_pool));
}

static bool should_estimate(const SteadyLoop *loop, int round) {
    double cost = ESTIMATE_COST * loop->round_flops;
    bool is_late =
        predict_end_time(loop) > LATE_FRACTION * loop->solver->patches.context->time_limit &&
        loop->round_flops > 2 * loop->estimated_flops;
    return loop->coarse.indicators.total <= get_target(loop) || is_late ||
           (round == 0 && cost < MAX_FIRST_ESTIMATE_FLOPS) ||
           loop->round_flops > fmax(ESTIMATE_INTERVAL * loop->estimated_flops, MIN_CHECKED_FLOPS);
}

// Returns whether the estimate ends the solve, and then sets `ending`. Otherwise it calibrates the
// indicator, with a margin.
static bool check_estimate(SteadyLoop *loop, PatchStatus *ending) {
    PatchSolver *patches = &loop->solver->patches;
    double error = INFINITY;
    StageStatus status = estimate_error(loop, &error);
    if (status != STAGES_SUCCEEDED && status != STAGES_DIVERGED) {
        *ending = galerkin_translate_failure(loop->solver, status);
        return true;
    }
    double aimed_error = galerkin_get_error(patches);
    bool is_done = galerkin_is_done(patches) && aimed_error <= patches->final_tolerance;
    if (is_done || loop->is_inconsistent) {
        *ending = is_done ? PATCHES_REACHED_TARGET : PATCHES_INCONSISTENT;
        return true;
    }
    double ratio = fmax(error, fmin(aimed_error, 30 * error)) / loop->coarse.indicators.total;
    loop->estimated_flops = loop->round_flops;
    loop->calibration = isfinite(error) ? fmax(1.5 * ratio, 0.01) : 2 * loop->calibration;
    return false;
}

static PatchStatus refine_until_done(SteadyLoop *loop) {
    PatchSolver *patches = &loop->solver->patches;
    ThreadPool *pool = patches->context->thread_pool;
    double history[STAGNATION_ROUNDS];
    loop->round_flops = thread_pool_get_flops(pool);
    for (int round = 0;; round++) {
        double total = loop->coarse.indicators.total,
               *earlier = &history[round % STAGNATION_ROUNDS];
        bool is_stagnant =
            (round >= STAGNATION_ROUNDS && total > 0.5 * *earlier && total < 1e-3) || total < 1e-13;
        *earlier = total;
        stage_system_reset(&loop->coarse.system);
        if (isinf(patches->best.error))
            record_solution(patches, &loop->coarse, INFINITY);
        if (!solver_report_round(patches, total) ||
            (isfinite(patches->best.error) &&
             predict_end_time(loop) > patches->context->time_limit))
            return PATCHES_HALTED;
        if (is_stagnant || should_estimate(loop, round)) {
            PatchStatus ending = PATCHES_STAGNATED;
            if (check_estimate(loop, &ending) || is_stagnant)
                return ending;
        }
        if (solver_is_hopeless(patches))
            return PATCHES_ABANDONED;
        double start_flops = thread_pool_get_flops(pool);
        if (!refine_mesh(loop, fmin(get_target(loop), total)))
            return galerkin_fits_memory(loop->solver, loop->tree) ? PATCHES_STAGNATED
                                                                  : PATCHES_OUT_OF_MEMORY;
        StageStatus status = solve_and_measure(loop->solver, &loop->coarse);
        if (status != STAGES_SUCCEEDED)
            return galerkin_translate_failure(loop->solver, status);
        loop->round_flops = thread_pool_get_flops(pool) - start_flops;
    }
}

PatchStatus galerkin_run_steady(GalerkinSolver *solver) {
    SteadyLoop loop = {
        .solver = solver, .tree = galerkin_create_tree(solver), .calibration = FIRST_CALIBRATION};
    PatchStatus status = PATCHES_OUT_OF_MEMORY;
    if (solver->patches.checkpoint)
        initial_tree_restore(loop.tree, solver->patches.checkpoint, solver->patches.degrees);
    if (galerkin_fits_memory(solver, loop.tree)) {
        loop.coarse.system = galerkin_create_system(solver, loop.tree, 0);
        status = solve_first_round(&loop);
    }
    if (status == PATCHES_REACHED_TARGET)
        status = refine_until_done(&loop);
    galerkin_free_system(&loop.coarse.system);
    arena_free(&loop.coarse.arena);
    tree_free(loop.tree);
    return status;
}
