// The adaptive loop of a Galerkin eigenproblem. One tree serves all modes.
#include "runtime/galerkin/mode_system.h"
#include "runtime/galerkin/solver.h"
#include "runtime/galerkin/term_misfits.h"
#include "runtime/galerkin/transfer.h"
#include "runtime/patches/mode_estimate.h"

#include <math.h>

enum { MAX_SHIFT_CHANGES = 4, GUARD_COUNT = 4, MAX_STAGNANT_ESTIMATES = 3 };

// The first tree has this many unknowns for each mode.
enum { UNKNOWNS_PER_MODE = 40 };

// The first shift is this multiple of the operator's scale below the target.
static constexpr double FIRST_SHIFT = 1.37;

// The error is estimated at the latest when the work has grown by this factor since the last time.
static constexpr double ESTIMATE_INTERVAL = 3;
static constexpr double MIN_CHECKED_FLOPS = 1e10;

// The modes on one mesh.
typedef struct {
    Arena arena;
    StageSystem system;
    HybridOperator op;
    Spectrum spectrum;
    FieldModes modes;
    Indicators indicators;
} ModeSolution;

typedef struct {
    GalerkinSolver *solver;
    const Eigenproblem *eigenproblem;
    int requested_count;
    PatchTree *tree;
    ModeSolution coarse;
    EigenvalueEstimates eigenvalues;
} ModeLoop;

// Replaces the modes, which are the start vectors, by the eigenvectors.
static StageStatus solve_modes(const ModeLoop *loop, ModeSolution *solution, double tolerance) {
    HybridOperator *op = &solution->op;
    StageStatus status =
        hybrid_operator_create(&solution->arena, &solution->system, solution->spectrum.shift, op);
    if (status != STAGES_SUCCEEDED)
        return status;
    size_t size = op->base.size;
    for (size_t i = 0; i < size * (size_t)solution->modes.count; i++)
        solution->modes.values[i] *= op->scales[i % size];
    EigenRequest request = {.target = loop->eigenproblem->target,
                            .count = loop->requested_count,
                            .guard_count = GUARD_COUNT + loop->requested_count / 4,
                            .tolerance = fmin(fmax(tolerance, 1e-13), 1e-3),
                            .start = solution->modes.values,
                            .start_count = solution->modes.count};
    Eigenpairs pairs;
    if (!eigen_solve(&solution->arena, &op->base, request, &pairs))
        return thread_pool_is_cancelled(solution->system.mesh->pattern.pool) ? STAGES_CANCELLED
                                                                             : STAGES_DIVERGED;
    if (pairs.count < loop->requested_count)
        return STAGES_UNSUPPORTED;
    spectrum_store_pairs(&solution->spectrum, size, request, &pairs);
    for (size_t i = 0; i < size * (size_t)pairs.count; i++)
        pairs.vectors[i] /= op->scales[i % size];
    solution->modes = (FieldModes){solution->system.mesh, pairs.vectors, pairs.count};
    // The mean over the modes would let one of many fail the tolerance, and the sum is too strict.
    double sizes[MAX_WEAK_FIELDS];
    for (int field = 0; field < solution->system.mesh->field_count; field++)
        sizes[field] = op->sizes[field] * pow(request.count, 0.25);
    solution->indicators = indicators_compute(
        &solution->arena, (FieldModes){solution->system.mesh, pairs.vectors, request.count},
        solution->system.pins, sizes);
    return status;
}

static void record_modes(ModeLoop *loop, const ModeSolution *solution, ModeEstimate *estimate) {
    const HybridMesh *mesh = solution->system.mesh;
    Arena scratch = {0};
    FieldModes normalised;
    OrthonormalModes modes = hybrid_modes_normalise(
        &scratch, &solution->op, solution->modes,
        (EigenvectorSet){loop->requested_count, solution->spectrum.eigenvalues,
                         estimate->residual_errors, loop->eigenproblem->is_complex, nullptr},
        &normalised);
    PatchOutcome outcome = {.contradiction.condition = -1};
    outcome.solution = fields_export_eigenvectors(&outcome.arena, normalised);
    outcome.terms = ARENA_ARRAY(&outcome.arena, TermMisfit, mesh->problem->info->term_count);
    double squares[MAX_WEAK_FIELDS] = {0}, sizes[MAX_WEAK_FIELDS];
    fields_add_squares((FieldModes){mesh, normalised.values, 1}, 0, 1, squares);
    for (int field = 0; field < mesh->field_count; field++)
        sizes[field] =
            solution->op.sizes[field] * fields_get_relative_norm(mesh, squares, solution->op.sizes);
    mesh->problem->unknowns->values[0] = creal(solution->spectrum.eigenvalues[modes.sources[0]]);
    misfits_add(mesh, outcome.solution, sizes, outcome.terms);
    galerkin_locate_error(solution->indicators, outcome.location);
    modes_record_outcome(&loop->solver->patches, &outcome, &solution->spectrum, modes, estimate,
                         &loop->eigenvalues);
    arena_free(&scratch);
}

static StageStatus estimate_error(ModeLoop *loop, ModeEstimate *estimate) {
    const ModeSolution *coarse = &loop->coarse;
    ModeSolution fine = {.system =
                             galerkin_create_system(loop->solver, loop->tree, DEGREE_INCREASE),
                         .spectrum.shift = coarse->spectrum.shift};
    const HybridMesh *mesh = fine.system.mesh;
    fine.system.kind = coarse->system.kind;
    fine.system.memory_limit -= coarse->system.mesh->bytes;
    fine.modes = (FieldModes){
        mesh, ARENA_ARRAY(&fine.arena, double, mesh->unknown_count * coarse->modes.count),
        coarse->modes.count};
    fields_add_coarse(coarse->modes, 1, fine.modes);
    for (int i = 0; i < fine.modes.count; i++)
        fields_set_traces(mesh, fine.modes.values + mesh->unknown_count * i);
    StageStatus status = solve_modes(loop, &fine, 1e-4 * coarse->indicators.total);
    if (status == STAGES_SUCCEEDED) {
        *estimate = modes_estimate_errors(loop->eigenproblem, &coarse->spectrum, &fine.spectrum,
                                          fine.indicators.total / coarse->indicators.total);
        record_modes(loop, &fine, estimate);
    }
    galerkin_free_system(&fine.system);
    arena_free(&fine.arena);
    return status;
}

// The shift must lie apart from the eigenvalues on the scale of their spacing.
static StageStatus solve_round(ModeLoop *loop) {
    ModeSolution *coarse = &loop->coarse;
    Spectrum *spectrum = &coarse->spectrum;
    double tolerance = 1e-3 * coarse->indicators.total;
    StageStatus status = STAGES_SUCCEEDED;
    for (int i = 0; i <= MAX_SHIFT_CHANGES && status == STAGES_SUCCEEDED; i++) {
        double shift = eigen_choose_shift(spectrum->eigenvalues, spectrum->count,
                                          loop->eigenproblem->target, spectrum->shift, true);
        if (i > 0 && shift == spectrum->shift)
            break;
        spectrum->shift = shift;
        arena_free(&coarse->arena);
        coarse->modes = (FieldModes){};
        status = solve_modes(loop, coarse, tolerance);
    }
    if (status == STAGES_SUCCEEDED && !isfinite(loop->solver->patches.best.error)) {
        ModeEstimate estimate = modes_assume_errors(spectrum);
        record_modes(loop, coarse, &estimate);
    }
    stage_system_reset(&coarse->system);
    return status;
}

static PatchStatus refine_to_tolerance(ModeLoop *loop) {
    PatchSolver *patches = &loop->solver->patches;
    ThreadPool *pool = patches->context->thread_pool;
    double calibration = 0.1; // the estimated error over the indicator
    double next_flops = MIN_CHECKED_FLOPS, least_error = INFINITY;
    for (int stagnant_count = 0; stagnant_count < MAX_STAGNANT_ESTIMATES;) {
        StageStatus status = solve_round(loop);
        if (status != STAGES_SUCCEEDED)
            return galerkin_translate_failure(loop->solver, status);
        double total = loop->coarse.indicators.total;
        if (!solver_report_round(patches, total))
            return PATCHES_HALTED;
        if (calibration * total <= galerkin_predict_tolerance(patches, 3) ||
            thread_pool_get_flops(pool) > next_flops) {
            ModeEstimate estimate;
            status = estimate_error(loop, &estimate);
            if (status != STAGES_SUCCEEDED)
                return galerkin_translate_failure(loop->solver, status);
            if (estimate.complex_index >= 0)
                modes_report_complex_eigenvalue(patches, &loop->coarse.spectrum,
                                                estimate.complex_index);
            if (estimate.complex_index >= 0 || galerkin_is_done(patches))
                return PATCHES_REACHED_TARGET;
            stagnant_count = estimate.error < 0.7 * least_error ? 0 : stagnant_count + 1;
            least_error = fmin(least_error, estimate.error);
            calibration = fmin(1.5 * estimate.error / total, 100 * calibration);
            next_flops = ESTIMATE_INTERVAL * thread_pool_get_flops(pool);
        }
        double target = fmin(galerkin_predict_tolerance(patches, 3) / calibration, total);
        if (!adaptation_refine(loop->tree, loop->coarse.indicators, target, patches->degrees, true))
            break;
        if (loop->tree->is_too_complex)
            return PATCHES_OUT_OF_MEMORY;
        hybrid_mesh_update(loop->coarse.system.mesh);
    }
    return PATCHES_STAGNATED;
}

PatchStatus galerkin_run_modes(GalerkinSolver *solver) {
    PatchSolver *patches = &solver->patches;
    const Eigenproblem *eigenproblem = &patches->problem->info->eigenproblem;
    ModeLoop loop = {.solver = solver,
                     .eigenproblem = eigenproblem,
                     .requested_count = eigenproblem_count_real_modes(eigenproblem),
                     .tree = galerkin_create_tree(solver),
                     .coarse.indicators.total = 1};
    PatchStatus status = PATCHES_OUT_OF_MEMORY;
    if (!loop.tree->is_too_complex) {
        loop.coarse.system = galerkin_create_system(solver, loop.tree, 0);
        HybridMesh *mesh = loop.coarse.system.mesh;
        while (mesh->unknown_count <
               (size_t)UNKNOWNS_PER_MODE * (loop.requested_count + GUARD_COUNT)) {
            tree_split(loop.tree, loop.tree->root, (1U << mesh->space_count) - 1);
            hybrid_mesh_update(mesh);
        }
        loop.coarse.spectrum.shift =
            eigenproblem->target - FIRST_SHIFT * hybrid_modes_estimate_scale(mesh);
        status = refine_to_tolerance(&loop);
    }
    modes_report_eigenvalues(patches, &loop.eigenvalues);
    galerkin_free_system(&loop.coarse.system);
    arena_free(&loop.coarse.arena);
    tree_free(loop.tree);
    return status;
}
