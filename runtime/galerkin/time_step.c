#include "runtime/galerkin/time_step.h"

#include "abi/patch_evaluation.h"
#include "runtime/galerkin/stage_iteration.h"
#include "support/assume.h"

#include <cblas.h>

// A Jacobian that contracts by less is renewed in the next step.
static constexpr double MAX_REUSED_CONTRACTION = 0.3;

static bool has_rates(const HybridMesh *mesh) {
    for (int field = 0; field < mesh->field_count; field++)
        if (mesh->form->fields[field].time_order > 1)
            return true;
    return false;
}

static void project_state(Trajectory *trajectory) {
    StageSystem *system = &trajectory->system;
    const HybridMesh *mesh = system->mesh;
    Arena *arena = &trajectory->mesh_arena;
    arena_free(arena);
    trajectory->is_projected = true;
    for (int order = 0; order <= has_rates(mesh); order++) {
        system->initial[order] = ARENA_ARRAY(arena, double, mesh->unknown_count);
        fields_project(mesh, trajectory->sources[order], system->initial[order]);
    }
    trajectory->values = ARENA_ARRAY(arena, double, count_stage_unknowns(system));
    trajectory->modes = (FieldModes){
        mesh, ARENA_ARRAY(arena, double, count_stage_unknowns(system) + mesh->unknown_count),
        count_stages(system) + 1};
}

void trajectory_start(Trajectory *trajectory, const GalerkinSolver *solver, PatchTree *tree,
                      int degree_offset, int stage_count) {
    const PatchProblem *problem = solver->patches.problem;
    *trajectory = (Trajectory){.system = galerkin_create_system(solver, tree, degree_offset),
                               .rule = radau_create(stage_count)};
    trajectory->system.rule = &trajectory->rule;
    for (int order = 0; order < MAX_TIME_ORDER; order++)
        trajectory->sources[order] =
            (FieldSource){nullptr, problem->weak_form->initial, order, MAX_TIME_ORDER,
                          problem->info->domain.axes[problem->march_axis].low};
    project_state(trajectory);
}

void trajectory_free(Trajectory *trajectory) {
    galerkin_free_system(&trajectory->system);
    arena_free(&trajectory->source_arena);
    arena_free(&trajectory->mesh_arena);
}

static void guess_stages(Trajectory *trajectory, const FieldModes *guess) {
    const StageSystem *system = &trajectory->system;
    FieldModes modes = trajectory->modes;
    size_t n = system->mesh->unknown_count;
    bool uses_guess = guess && !system->mesh->form->has_constant_jacobian;
    if (uses_guess) {
        memset(modes.values, 0, (size_t)guess->count * n * sizeof(double));
        fields_add_coarse(*guess, 1, modes);
    }
    for (int stage = 0; stage < count_stages(system); stage++) {
        double *values =
                   memcpy(trajectory->values + stage * n, system->initial[0], n * sizeof(double)),
               table[MAX_STAGES + 1];
        if (!uses_guess)
            continue;
        legendre_tabulate(guess->count - 1, 0, 2 * system->rule->nodes[stage] - 1, 2, table);
        cblas_dgemv(CblasColMajor, CblasNoTrans, (int)n, guess->count, 1, modes.values, (int)n,
                    table, 1, 0, values, 1);
        fields_set_traces(system->mesh, values);
    }
}

// Traces, and fields without a time derivative, need not be continuous at the start of a step. So
// their polynomials pass through the stages alone.
static void compute_modes(Trajectory *trajectory) {
    const HybridMesh *mesh = trajectory->system.mesh;
    const RadauRule *rule = &trajectory->rule;
    int n = (int)mesh->unknown_count;
    Arena scratch = {0};
    double *start = ARENA_ARRAY(&scratch, double, n), *modes = trajectory->modes.values;
    cblas_dgemv(CblasColMajor, CblasNoTrans, n, rule->stage_count, 1, trajectory->values, n,
                rule->extrapolation, 1, 0, start, 1);
    for (int i = 0; i < mesh->cell_count; i++) {
        const HybridCell *cell = mesh->cells[i];
        for (int k = 0; k < mesh->field_count * cell->local_count; k++)
            if (cell->positions[k] >= 0 && mesh->form->fields[k / cell->local_count].time_order > 0)
                start[cell->entries[cell->positions[k]]] =
                    trajectory->system.initial[0][cell->entries[cell->positions[k]]];
    }
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, rule->stage_count + 1,
                rule->stage_count, 1, trajectory->values, n, rule->to_modes[0] + 1, MAX_STAGES + 1,
                0, modes, n);
    cblas_dger(CblasColMajor, n, rule->stage_count + 1, 1, start, 1, rule->to_modes[0],
               MAX_STAGES + 1, modes, n);
    arena_free(&scratch);
}

// A projected state violates the discrete constraints, and the step corrects that by an impulse in
// the multipliers. Subtracts the expansion of the delta function that explains their highest mode.
static void remove_impulses(FieldModes modes) {
    const HybridMesh *mesh = modes.mesh;
    int top = modes.count - 2;
    for (int k = 0; k < mesh->cell_count * mesh->field_count; k++) {
        const HybridCell *cell = mesh->cells[k / mesh->field_count];
        int field = k % mesh->field_count;
        for (int mode = 0; mode <= top && mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER;
             mode++) {
            double factor = ((top - mode) % 2 ? 1 : -1) * sqrt((2.0 * mode + 1) / (2 * top + 1));
            double *target = modes_get_coefficients(modes, mode, cell, field);
            const double *highest = modes_get_coefficients(modes, top, cell, field);
            for (int i = 0; i < cell->multiplier_size; i++)
                target[i] += factor * highest[i];
        }
    }
}

static void follow_tree(Trajectory *trajectory) {
    if (!trajectory->is_outdated)
        return;
    stage_system_reset(&trajectory->system);
    hybrid_mesh_update(trajectory->system.mesh);
    project_state(trajectory);
    trajectory->is_outdated = false;
}

const PatchSolution *trajectory_export_start(Arena *arena, Trajectory *trajectory, double end) {
    follow_tree(trajectory);
    FieldModes state = {trajectory->system.mesh, trajectory->system.initial[0], 1};
    return fields_export(arena, state, (double[]){trajectory->system.start, end});
}

StageStatus trajectory_solve_step(Trajectory *trajectory, const double interval[2],
                                  const FieldModes *guess, double tolerance) {
    StageSystem *system = &trajectory->system;
    if (thread_pool_poll_cancelled(system->mesh->pattern.pool, 0))
        return STAGES_CANCELLED;
    follow_tree(trajectory);
    double step = interval[1] - interval[0];
    if (!system->mesh->form->has_constant_jacobian &&
        (system->contraction > MAX_REUSED_CONTRACTION || fabs(step - system->step) > 1e-9 * step))
        system->is_linearised = false;
    system->start = interval[0];
    system->step = step;
    guess_stages(trajectory, guess);
    StageStatus status = stages_solve(system, trajectory->values, tolerance);
    if (status == STAGES_SUCCEEDED)
        compute_modes(trajectory);
    if (status == STAGES_SUCCEEDED && trajectory->is_projected)
        remove_impulses(trajectory->modes);
    return status;
}

void trajectory_accept_step(Trajectory *trajectory) {
    StageSystem *system = &trajectory->system;
    size_t n = system->mesh->unknown_count, last = count_stage_unknowns(system) - n;
    arena_free(&trajectory->source_arena);
    trajectory->is_projected = false;
    if (has_rates(system->mesh)) {
        double *rates = ARENA_ARRAY(&trajectory->source_arena, double, last + n);
        stage_system_differentiate(system, trajectory->values, system->initial[0], rates);
        memcpy(system->initial[1], rates + last, n * sizeof(double));
    }
    memcpy(system->initial[0], trajectory->values + last, n * sizeof(double));
    for (int order = 0; order <= has_rates(system->mesh); order++)
        trajectory->sources[order].solution =
            fields_export(&trajectory->source_arena,
                          (FieldModes){system->mesh, system->initial[order], 1}, nullptr);
}

TimeError trajectory_estimate_time_error(const Trajectory *trajectory, const double *sizes) {
    FieldModes modes = trajectory->modes;
    ASSUME(modes.count >= 5 && modes.count <= MAX_STAGES + 1);
    double tails[MAX_STAGES + 1][MAX_WEAK_FIELDS] = {0}; // the squares from each mode on
    for (int mode = modes.count > 5 ? modes.count - 5 : 1; mode < modes.count; mode++)
        fields_add_squares(modes, mode, 1, tails[mode]);
    TimeError error = {};
    for (int field = 0; field < modes.mesh->field_count; field++) {
        int top = modes.count - (modes.mesh->form->fields[field].time_order > 0 ? 1 : 2);
        double two = tails[top - 1][field], four = tails[top > 3 ? top - 3 : 1][field];
        double decay = two > 0 ? fmin(sqrt(two / (four - two)), 1) : 0;
        double size = sqrt(decay * (tails[top][field] + 0.25 * decay * two)) / sizes[field];
        if (size > error.size)
            error = (TimeError){size, decay};
    }
    return error;
}
