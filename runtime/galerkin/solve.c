#include "runtime/galerkin/solve.h"

#include "runtime/galerkin/solver.h"
#include "runtime/parallel/rank_memory.h"

#include <math.h>
#include <string.h>

// Of the coarser solution, in two and three dimensions.
static const DegreeRange DEGREES[] = {{4, 6, 10}, {3, 3, 8}};

// The indicators may miss a part of the error, so two degrees are taken to gain at most this ratio.
static constexpr double MIN_DECAY_RATIO = 0.03;

// With its margin, the default tolerance stays at 1e-3 up to this work.
static constexpr double DEFAULT_MARGIN = 2.5;
static constexpr double PLATEAU_TOLERANCE = 4e-4;
static constexpr double PLATEAU_FLOPS = 8e11;

// Without a tolerance, outputs get no more work than this.
static constexpr double MAX_OUTPUT_FLOPS = 4e11;

// Cuts follow a small region, so leaves need only be narrow enough for them to be found.
static constexpr double REGION_WIDENING = 32;

// The problem as its tree sees it.
static const PatchProblem *restrict_to_space(Arena *arena, const PatchProblem *problem,
                                             ProblemInfo *info) {
    PatchProblem *spatial = ARENA_COPY(arena, PatchProblem, problem, 1);
    info->domain.axis_count = info->domain.space_count;
    spatial->info = info;
    spatial->march_axis = -1;
    while (spatial->plane_count > 0 &&
           spatial->planes[spatial->plane_count - 1].axis == problem->march_axis)
        spatial->plane_count--; // they are sorted by axis
    return spatial;
}

static SmallFeature *relax_features(Arena *arena, const PatchProblem *problem) {
    const ProblemInfo *info = problem->info;
    SmallFeature *features =
        ARENA_COPY(arena, SmallFeature, info->small_features, info->small_feature_count);
    bool has_exact_cuts = !problem->weak_form->has_moving_edges;
    for (int i = 0; i < problem->level_count; i++)
        has_exact_cuts &= problem->levels[i].degree == 1 || problem->levels[i].degree == 2;
    for (SmallFeature *feature = features; feature < features + info->small_feature_count;
         feature++) {
        double *resolution =
            ARENA_COPY(arena, double, feature->resolution, info->domain.axis_count);
        for (int axis = 0; axis < info->domain.axis_count && feature->is_region && has_exact_cuts;
             axis++)
            resolution[axis] *= REGION_WIDENING;
        feature->resolution = resolution;
    }
    return features;
}

PatchTree *galerkin_create_tree(GalerkinSolver *solver) {
    const Domain *domain = solver->patches.map->domain;
    AxisBox box = {};
    for (int axis = 0; axis < domain->axis_count; axis++) {
        box.low[axis] = domain->axes[axis].low;
        box.high[axis] = domain->axes[axis].high;
    }
    PatchTree *tree = solver_create_tree(&solver->patches, box);
    Arena scratch = {0};
    LeafList leaves = tree_list_leaves(&scratch, tree->root);
    double volume = 0;
    for (int i = 0; i < leaves.count; i++)
        if (leaves.items[i]->parts->volume > 1.01 * volume) {
            volume = leaves.items[i]->parts->volume;
            memcpy(solver->gauge_point, leaves.items[i]->parts->point, sizeof solver->gauge_point);
        }
    arena_free(&scratch);
    return tree;
}

bool galerkin_fits_memory(const GalerkinSolver *solver, const PatchTree *tree) {
    return !tree->is_too_complex &&
           hybrid_mesh_estimate_bytes(tree, 0) + hybrid_mesh_estimate_bytes(tree, DEGREE_INCREASE) <
               solver->patches.memory_limit / 2;
}

StageSystem galerkin_create_system(const GalerkinSolver *solver, PatchTree *tree,
                                   int degree_offset) {
    return (StageSystem){.mesh = hybrid_mesh_create(solver->patches.problem, tree,
                                                    solver->patches.context->thread_pool,
                                                    degree_offset),
                         .gauge_point = solver->gauge_point,
                         .memory_limit = solver->patches.memory_limit};
}

void galerkin_free_system(StageSystem *system) {
    stage_system_reset(system);
    hybrid_mesh_free(system->mesh);
}

PatchStatus galerkin_translate_failure(GalerkinSolver *solver, StageStatus status) {
    solver->is_unsupported |= status == STAGES_UNSUPPORTED;
    if (status == STAGES_CANCELLED)
        return PATCHES_HALTED;
    return status == STAGES_OUT_OF_MEMORY ? PATCHES_OUT_OF_MEMORY : PATCHES_NEWTON_FAILED;
}

double galerkin_estimate_error(double change, double coarse_indicator, double fine_indicator) {
    return solver_extrapolate_error(change,
                                    fmax(fine_indicator / coarse_indicator, MIN_DECAY_RATIO));
}

double galerkin_predict_tolerance(const PatchSolver *patches, double work_factor) {
    double tolerance = solver_predict_tolerance(patches, work_factor);
    double work =
        work_factor * thread_pool_get_flops(patches->context->thread_pool) / PLATEAU_FLOPS;
    return patches->context->settings->solve.tolerance.given
               ? tolerance
               : fmin(tolerance, PLATEAU_TOLERANCE * fmax(work * work * work, 1));
}

bool galerkin_is_done(PatchSolver *patches) {
    patches->final_tolerance =
        galerkin_predict_tolerance(patches, patches->work_factor) *
        (patches->context->settings->solve.tolerance.given ? 1 : DEFAULT_MARGIN);
    return patches->best.error <= patches->final_tolerance;
}

double galerkin_get_error(const PatchSolver *patches) {
    const SolveContext *context = patches->context;
    bool heeds_outputs = context->settings->solve.tolerance.given ||
                         thread_pool_get_flops(context->thread_pool) < MAX_OUTPUT_FLOPS;
    heeds_outputs &= patches->best.error <=
                     DEFAULT_MARGIN * galerkin_predict_tolerance(patches, patches->work_factor);
    return heeds_outputs ? fmax(solver_include_outputs(patches, 0), patches->best.error)
                         : patches->best.error;
}

Variations galerkin_create_variations(Arena *arena, const PatchSolution *difference, double ratio) {
    return (Variations){ARENA_COPY(arena, const PatchSolution *, &difference, 1), 1,
                        solver_extrapolate_error(1, fmax(ratio, MIN_DECAY_RATIO))};
}

double galerkin_measure_pins(const StageSystem *system, const double *values, const double *sizes) {
    const double *last = values + count_stage_unknowns(system) - system->mesh->unknown_count;
    double largest = 0;
    for (const Pin *pin = system->pins.items; pin < system->pins.items + system->pins.count; pin++)
        largest =
            fmax(largest,
                 fabs(pin_get_deviation(system->mesh, pin, last, system->start + system->step)) /
                     (sizes ? sizes[pin->field] : 1));
    return largest;
}

void galerkin_locate_error(Indicators indicators, double *location) {
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        location[axis] = box_get_centre(&indicators.items->leaf->parts->box, axis);
}

static PatchStatus run_solver(GalerkinSolver *solver) {
    const PatchProblem *problem = solver->patches.problem;
    if (problem->info->eigenproblem.mode_count > 0)
        return galerkin_run_modes(solver);
    return problem->march_axis >= 0 ? galerkin_run_march(solver) : galerkin_run_steady(solver);
}

SolveResult galerkin_solve(Arena *arena, const SolveRequest *request, const PatchProblem *problem,
                           bool *is_supported, Diagnostics *diagnostics) {
    SolveContext context;
    if (!context_start(&context, arena, request, DEFAULT_TIME_LIMIT, diagnostics))
        return context_finish(&context);
    Arena scratch = {0};
    GalerkinSolver solver = {.spatial = ARENA_COPY(&scratch, ProblemInfo, problem->info, 1)};
    solver.spatial->small_features = solver.features = relax_features(&scratch, problem);
    solver.patches =
        solver_create(&scratch, &context, restrict_to_space(&scratch, problem, solver.spatial));
    solver.patches.problem = problem;
    solver.patches.memory_limit =
        ranks_agree_on_memory_limit(context.thread_pool, solver.patches.memory_limit);
    solver.patches.degrees = DEGREES[problem->info->domain.space_count - 2];
    PatchStatus status = run_solver(&solver);
    *is_supported = !solver.is_unsupported;
    if (*is_supported && context.halt != HALT_FAILED)
        solver_conclude(&solver.patches, status);
    else
        context.halt = HALT_FAILED;
    arena_free(&solver.patches.best.arena);
    arena_free(&scratch);
    return context_finish(&context);
}
