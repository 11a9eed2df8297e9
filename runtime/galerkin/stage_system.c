#include "runtime/galerkin/stage_system.h"

#include "runtime/galerkin/cell_equations.h"
#include "runtime/linalg/distributed_traces.h"
#include "runtime/linalg/multifrontal.h"
#include "support/assume.h"
#include "support/random.h"

#include <cblas.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// A multiplier has no traces, so a cell alone does not determine its mean. The factors relax its
// constraint by these fractions of its Schur complement, and iteration removes their effect.
static constexpr double VISCOUS_RELAXATION = 1e-8;
static constexpr double INERTIAL_RELAXATION = 1e-4;

// Relative to the response of diffusion across the domain.
static constexpr double MAX_REGULAR_RESPONSE = 1e10;

// A kernel and the loops around it take as long as this many operations for each point and output.
static constexpr double KERNEL_FLOPS = 60;

// Substitution is bound by memory, and takes as long as this many operations for each byte.
static constexpr double SUBSTITUTION_FLOPS = 2;

typedef struct {
    const StageSystem *system;
    StageValues stages;
    double complex shift;
    double **rows; // by cell or by factor
    Range own;     // the cells of this rank
    atomic_bool is_unsupported;
} StageTask;

static size_t get_element_size(const HybridCell *cell) {
    return (size_t)cell->element.column_count + (size_t)cell->element.shared_row_count;
}

static int count_factors(const StageSystem *system) {
    return (count_stages(system) + 1) / 2;
}

static int get_max_time_order(const HybridMesh *mesh) {
    int order = 0;
    for (int field = 0; field < mesh->field_count; field++)
        order = mesh->form->fields[field].time_order > order ? mesh->form->fields[field].time_order
                                                             : order;
    return order;
}

void stage_system_reset(StageSystem *system) {
    for (size_t i = 0; i < COUNT_OF(system->factors); i++) {
        frontal_solver_free(system->factors[i]);
        system->factors[i] = nullptr;
    }
    arena_free(&system->arena);
    system->is_linearised = false;
    system->bytes = system->rank_bytes = 0;
}

void stage_system_differentiate(const StageSystem *system, const double *values,
                                const double *initial, double *rates) {
    size_t n = system->mesh->unknown_count;
    int count = count_stages(system);
    double *changes = matrix_allocate(n * count, false);
    for (size_t stage = 0; stage < (size_t)count; stage++)
        for (size_t i = 0; i < n; i++)
            changes[stage * n + i] = values[stage * n + i] - initial[i];
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, (int)n, count, count, 1 / system->step,
                changes, (int)n, system->rule->differentiation[0], MAX_STAGES, 0, rates, (int)n);
    free(changes);
}

static StageValues create_stages(Arena *arena, const StageSystem *system, const double *values) {
    StageValues stages = {.count = count_stages(system), .derivatives = {values}};
    for (int stage = 0; stage < stages.count && system->rule; stage++) // data may jump at the end
        stages.times[stage] =
            system->start + system->step * fmin(system->rule->nodes[stage], 1 - 1e-11);
    for (int order = 0; order < get_max_time_order(system->mesh); order++) {
        double *rates = ARENA_ARRAY(arena, double, count_stage_unknowns(system));
        stage_system_differentiate(system, stages.derivatives[order], system->initial[order],
                                   rates);
        stages.derivatives[order + 1] = rates;
    }
    return stages;
}

static StageValues get_linearised_state(const StageSystem *system) {
    return (StageValues){1,
                         {system->linearised_time},
                         {system->linearised[0], system->linearised[1], system->linearised[2]}};
}

// A march keeps the Jacobians, since each step size and eigenvalue needs another sum of them.
static void linearise_cell(void *context, int index, int thread) {
    StageTask *task = context;
    const HybridMesh *mesh = task->system->mesh;
    HybridCell *cell = mesh->cells[index];
    if (!cell_linearise(mesh, cell, &task->stages)) {
        task->is_unsupported = true;
    } else if (task->system->rule && range_contains(task->own, (size_t)index) &&
               !thread_pool_poll_cancelled(mesh->pattern.pool, thread)) {
        for (int order = 0; order <= get_max_time_order(mesh); order++)
            cell->matrices[order] = ARENA_ARRAY(&cell->linear_arena, double,
                                                get_element_size(cell) * get_element_size(cell));
        cell_add_jacobians(mesh, cell, &task->stages, cell->matrices);
    }
}

static void keep_larger(double *largest, double value) {
    *largest = fabs(value) > fabs(*largest) ? value : *largest;
}

// False unless each field diffuses with one sign, forwards in time.
static bool summarise_coefficients(StageSystem *system, int field) {
    const HybridMesh *mesh = system->mesh;
    FieldCoefficients *largest = &system->largest[field];
    *largest = (FieldCoefficients){};
    ASSUME(mesh->space_count <= MAX_PATCH_AXES);
    double sign = mesh->cells[0]->coefficients[field].diffusion[0];
    int time_order = mesh->form->fields[field].time_order;
    bool is_valid = true;
    for (int i = 0; i < mesh->cell_count; i++) {
        const FieldCoefficients *own = &mesh->cells[i]->coefficients[field];
        for (int axis = 0; axis < mesh->space_count && is_diffusive(mesh, field); axis++) {
            is_valid &= !(own->diffusion[axis] * sign <= 0);
            keep_larger(&largest->diffusion[0], own->diffusion[axis]);
        }
        for (int order = 0; order <= MAX_TIME_ORDER; order++)
            keep_larger(&largest->inertia[order], own->inertia[order]);
        keep_larger(&largest->compliance, own->compliance);
        is_valid &= time_order == 0 || !(own->inertia[time_order] * sign < 0);
        is_valid &= mesh->form->fields[field].kind != WEAK_FIELD_MULTIPLIER || own->compliance != 0;
    }
    return is_valid;
}

static StageStatus linearise(StageSystem *system, const double *values) {
    const HybridMesh *mesh = system->mesh;
    Arena scratch = {0};
    arena_free(&system->arena);
    StageValues stages = create_stages(&scratch, system, values);
    size_t middle = (size_t)(stages.count - 1) / 2;
    for (int order = 0; order <= MAX_TIME_ORDER; order++)
        system->linearised[order] =
            stages.derivatives[order]
                ? ARENA_COPY(&system->arena, double,
                             stages.derivatives[order] + middle * mesh->unknown_count,
                             mesh->unknown_count)
                : nullptr;
    system->linearised_time = stages.times[middle];
    arena_free(&scratch);
    StageTask task = {.system = system, .stages = get_linearised_state(system)};
    task.own = element_system_get_own_range(&mesh->pattern);
    thread_pool_run_tasks(mesh->pattern.pool, mesh->cell_count, linearise_cell, &task);
    system->pins = pins_create(&system->arena, mesh, system->gauge_point);
    bool is_valid = !task.is_unsupported && system->pins.is_valid;
    double scale = 0, flops = 0;
    for (int field = 0; field < mesh->field_count; field++) {
        is_valid &= summarise_coefficients(system, field);
        scale = fmax(scale, fabs(system->largest[field].diffusion[0]));
    }
    for (int field = 0; field < mesh->field_count; field++)
        system->row_scales[field] =
            copysign(pow(mesh->tree->lengths[0], 2 - mesh->space_count) / scale,
                     system->largest[field].diffusion[0]);
    for (int i = 0; i < mesh->cell_count; i++)
        flops += (mesh->cells[i]->gradient_size + 60.0) * pow(mesh->cells[i]->local_count, 2) *
                 mesh->form->volume.entry_count;
    thread_pool_add_flops(mesh->pattern.pool, flops);
    system->is_linearised = is_valid;
    system->factored_step = NAN;
    return is_valid ? STAGES_SUCCEEDED : STAGES_UNSUPPORTED;
}

static double get_pin_stiffness(const StageSystem *system, const Pin *pin) {
    const FieldCoefficients *largest = &system->largest[pin->field];
    return system->mesh->volume *
           (largest->compliance + largest->diffusion[0] / pow(system->mesh->tree->lengths[0], 2));
}

// What the factors add to the reaction coefficient of a field in a cell.
static double get_relaxation(const StageSystem *system, const HybridCell *cell, int field,
                             double rate) {
    double length = system->mesh->tree->lengths[0], inertia = 0;
    for (int j = 0; j < system->mesh->field_count; j++) {
        const FieldCoefficients *other = &cell->coefficients[j];
        if (is_diffusive(system->mesh, j))
            inertia = fmax(inertia,
                           system->pseudo_time_rate +
                               rate * (fabs(other->inertia[1]) + rate * fabs(other->inertia[2])) *
                                   length * length / fabs(other->diffusion[0]));
    }
    const FieldCoefficients *own = &cell->coefficients[field];
    return own->compliance / (1 / VISCOUS_RELAXATION + inertia / INERTIAL_RELAXATION) +
           system->pseudo_time_rate * own->diffusion[0] / (length * length);
}

static void add_springs(const StageTask *task, const HybridCell *cell, size_t width,
                        double *matrix) {
    const StageSystem *system = task->system;
    size_t size = get_element_size(cell);
    for (int field = 0; field < system->mesh->field_count; field++) {
        size_t first = (size_t)cell->positions[field * cell->local_count],
               count = (size_t)count_coefficients(system->mesh, cell, field);
        double *block = matrix + first * (size + 1) * width;
        double diagonal =
            cell->points->measure * get_relaxation(system, cell, field, cabs(task->shift));
        for (size_t i = 0; i < count; i++)
            block[i * (size + 1) * width] += diagonal;
        for (const Pin *pin = system->pins.items; pin < system->pins.items + system->pins.count;
             pin++)
            for (size_t j = 0; j < count && pin->cell == cell && pin->field == field; j++)
                cblas_daxpy((int)count, get_pin_stiffness(system, pin) * pin->basis[j], pin->basis,
                            1, block + j * size * width, (int)width);
    }
}

// The row scale of each position in the element, `width` times each, from malloc.
static double *list_row_scales(const StageSystem *system, const HybridCell *cell, size_t width) {
    double *scales = matrix_allocate(get_element_size(cell) * width, false);
    for (int k = 0; k < system->mesh->field_count * cell->local_count; k++)
        for (size_t part = 0; part < width && cell->positions[k] >= 0; part++)
            scales[cell->positions[k] * width + part] = system->row_scales[k / cell->local_count];
    return scales;
}

VECTORISED static void add_complex_multiple(size_t count, double complex factor,
                                            const double *restrict real, double *restrict sum) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        sum[2 * i] += creal(factor) * real[i];
        sum[2 * i + 1] += cimag(factor) * real[i];
    }
}

VECTORISED static void scale_rows(size_t rows, size_t columns, const double *restrict scales,
                                  double *restrict matrix) {
    for (size_t j = 0; j < columns; j++, matrix += rows)
#pragma omp simd
        for (size_t i = 0; i < rows; i++)
            matrix[i] *= scales[i];
}

static void assemble_element(void *context, int index, double *matrix) {
    const StageTask *task = context;
    const StageSystem *system = task->system;
    const HybridCell *cell = system->mesh->cells[index];
    size_t size = get_element_size(cell), width = system->rule ? 2 : 1;
    if (!system->rule)
        cell_add_jacobians(system->mesh, cell, &task->stages, &matrix);
    double complex power = 1;
    for (int order = 0; order <= MAX_TIME_ORDER && cell->matrices[order];
         order++, power *= task->shift)
        add_complex_multiple(size * size, power, cell->matrices[order], matrix);
    add_springs(task, cell, width, matrix);
    double *scales = list_row_scales(system, cell, width);
    scale_rows(size * width, size, scales, matrix);
    free(scales);
}

// The first kind to try.
static MatrixKind get_cheapest_kind(const StageSystem *system) {
    for (int field = 0; field < system->mesh->field_count; field++)
        if (system->mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER)
            return system->rule ? MATRIX_COMPLEX : MATRIX_SADDLE_POINT;
    return system->rule ? MATRIX_COMPLEX_SYMMETRIC : MATRIX_POSITIVE_DEFINITE;
}

static bool fits_memory(StageSystem *system) {
    double bytes = frontal_solver_estimate_bytes(system->factors[0], system->kind);
    system->bytes = count_factors(system) * bytes;
    double share = frontal_solver_get_memory_share(system->factors[0]);
    system->rank_bytes = share * system->bytes;
    return system->mesh->bytes + system->rank_bytes + (system->rule ? share * bytes : 0) <
           system->memory_limit;
}

StageStatus stage_system_factor(StageSystem *system, const double *values) {
    ThreadPool *pool = system->mesh->pattern.pool;
    if (system->is_linearised && fabs(system->factored_step - system->step) <= 1e-9 * system->step)
        return STAGES_SUCCEEDED;
    for (int i = 0; i < count_factors(system) && !system->factors[i]; i++)
        system->factors[i] = frontal_solver_create(&system->mesh->pattern);
    system->kind =
        system->kind == MATRIX_POSITIVE_DEFINITE ? get_cheapest_kind(system) : system->kind;
    if (!fits_memory(system))
        return STAGES_OUT_OF_MEMORY;
    StageStatus status = system->is_linearised ? STAGES_SUCCEEDED : linearise(system, values);
    StageTask task = {.system = system, .stages = get_linearised_state(system)};
    system->factored_step = NAN;
    for (int i = 0; i < count_factors(system) && status == STAGES_SUCCEEDED; i++) {
        task.shift = system->rule ? system->rule->eigenvalues[i] / system->step : 0;
        if (!frontal_solver_factor(system->factors[i], system->kind, assemble_element, &task))
            status = thread_pool_is_cancelled(pool) ? STAGES_CANCELLED : STAGES_DIVERGED;
    }
    if (status == STAGES_DIVERGED && !matrix_needs_lu(system->kind)) {
        system->kind = system->rule ? MATRIX_COMPLEX : MATRIX_REAL;
        return stage_system_factor(system, values);
    }
    system->factored_step = status == STAGES_SUCCEEDED ? system->step : NAN;
    system->contraction = 1;
    return status;
}

static void compute_cell_residual(void *context, int index, int) {
    const StageTask *task = context;
    const StageSystem *system = task->system;
    const HybridMesh *mesh = system->mesh;
    if (!range_contains(task->own, (size_t)index))
        return;
    const HybridCell *cell = mesh->cells[index];
    size_t size = get_element_size(cell);
    double *residual = task->rows[index], *scales = list_row_scales(system, cell, 1);
    cell_compute_residual(mesh, cell, &task->stages, residual);
    for (size_t stage = 0; stage < (size_t)task->stages.count; stage++, residual += size) {
        for (const Pin *pin = system->pins.items; pin < system->pins.items + system->pins.count;
             pin++)
            if (pin->cell == cell)
                cblas_daxpy(
                    count_coefficients(mesh, cell, pin->field),
                    get_pin_stiffness(system, pin) *
                        pin_get_deviation(mesh, pin,
                                          task->stages.derivatives[0] + stage * mesh->unknown_count,
                                          task->stages.times[stage]),
                    pin->basis, 1, residual + cell->positions[pin->field * cell->local_count], 1);
        scale_rows(size, 1, scales, residual);
    }
    free(scales);
}

// The negated residual.
static void compute_load(Arena *scratch, const StageSystem *system, const double *values,
                         double *load) {
    const HybridMesh *mesh = system->mesh;
    StageTask task = {.system = system,
                      .stages = create_stages(scratch, system, values),
                      .rows = ARENA_ARRAY(scratch, double *, mesh->cell_count),
                      .own = element_system_get_own_range(&mesh->pattern)};
    double flops = 0;
    for (int i = 0; i < mesh->cell_count; i++) {
        const HybridCell *cell = mesh->cells[i];
        task.rows[i] = ARENA_ARRAY(scratch, double, get_element_size(cell) * task.stages.count);
        flops += cell->points->count * (KERNEL_FLOPS + 4.0 * cell->size) *
                 mesh->form->volume.kernel->output_count * task.stages.count;
    }
    thread_pool_run_tasks(mesh->pattern.pool, mesh->cell_count, compute_cell_residual, &task);
    thread_pool_add_flops(mesh->pattern.pool, flops + SUBSTITUTION_FLOPS * system->bytes);
    memset(load, 0, count_stage_unknowns(system) * sizeof *load);
    for (int i = 0; i < mesh->cell_count; i++) {
        const double *residual = task.rows[i];
        for (size_t stage = 0; stage < (size_t)task.stages.count; stage++)
            for (size_t k = 0; k < get_element_size(mesh->cells[i]); k++)
                load[stage * mesh->unknown_count + mesh->cells[i]->entries[k]] -= *residual++;
    }
    element_system_sum_over_ranks(&mesh->pattern, load, count_stage_unknowns(system));
}

// `rows[0]` holds the load of each stage, and the others get the complex solutions.
static void solve_eigenvalue(void *context, int index, int) {
    const StageTask *task = context;
    const StageSystem *system = task->system;
    int n = (int)system->mesh->unknown_count;
    double *vector = task->rows[1 + index];
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, 2, n, count_stages(system), 1,
                (const double *)system->rule->left[index], 2, task->rows[0], n, 0, vector, 2);
    frontal_solver_solve(system->factors[index], vector);
}

void stage_system_compute_correction(const StageSystem *system, const double *values,
                                     double *correction) {
    Arena scratch = {0};
    compute_load(&scratch, system, values, correction);
    size_t n = system->mesh->unknown_count;
    if (system->rule) {
        double *rows[1 + MAX_STAGES / 2] = {correction};
        for (int k = 0; k < count_factors(system); k++)
            rows[1 + k] = ARENA_ARRAY(&scratch, double, 2 * n);
        StageTask task = {.system = system, .rows = rows};
        bool is_collective = element_system_is_distributed(&system->mesh->pattern);
        for (int k = 0; k < count_factors(system) && is_collective; k++)
            solve_eigenvalue(&task, k, 0);
        if (!is_collective)
            thread_pool_run_tasks(system->mesh->pattern.pool, count_factors(system),
                                  solve_eigenvalue, &task);
        memset(correction, 0, count_stage_unknowns(system) * sizeof *correction);
        for (int k = 0; k < count_factors(system); k++)
            for (size_t stage = 0; stage < (size_t)count_stages(system); stage++) {
                double complex factor = 2 * system->rule->right[k][stage];
                for (size_t i = 0; i < n; i++)
                    correction[stage * n + i] +=
                        creal(factor) * rows[1 + k][2 * i] - cimag(factor) * rows[1 + k][2 * i + 1];
            }
    } else {
        frontal_solver_solve(system->factors[0], correction);
    }
    arena_free(&scratch);
}

int stage_system_find_null_field(const StageSystem *system, const HybridCell **peak) {
    const HybridMesh *mesh = system->mesh;
    Random random = {1};
    double largest = MAX_REGULAR_RESPONSE * pow(mesh->tree->lengths[0], 2);
    int null_field = -1;
    for (int field = 0; field < mesh->field_count; field++) {
        if (!is_diffusive(mesh, field))
            continue;
        double *vector = matrix_allocate(mesh->unknown_count, true), diffusion = INFINITY;
        for (int i = 0; i < mesh->cell_count; i++) {
            const HybridCell *cell = mesh->cells[i];
            diffusion = fmin(diffusion, fabs(cell->coefficients[field].diffusion[0]));
            vector[locate_coefficients(cell, field)] =
                system->row_scales[field] * cell->points->measure * random_uniform(&random);
        }
        frontal_solver_solve(system->factors[0], vector);
        for (int i = 0; i < mesh->cell_count; i++) {
            double response = diffusion * fabs(vector[locate_coefficients(mesh->cells[i], field)]);
            if (response > largest) {
                largest = response;
                null_field = field;
                *peak = mesh->cells[i];
            }
        }
        free(vector);
    }
    return null_field;
}
