#include "runtime/galerkin/flux_recovery.h"

#include "runtime/galerkin/cell_equations.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

// Constraints that are more nearly dependent are met only on average.
static constexpr double RANK_TOLERANCE = 1e-3;

// Of the surface of its cell. The flux through a smaller face is negligible, and poorly determined.
static constexpr double MIN_FACE_FRACTION = 1e-3;

typedef struct {
    FieldModes solution, result;
} Recovery;

// One cell's constraints on the change of its coefficients, by rows.
typedef struct {
    Arena *arena;
    const CellState *state; // whose gradient is that of the cell's polynomials
    double *rows, *values;
    int row_count, column_count;
} Constraints;

static void use_own_gradient(const CellState *state) {
    const HybridCell *cell = state->cell;
    int n = cell->gradient_size;
    for (int field = 0; field < state->mesh->field_count; field++) {
        double *column = state_get_column(state, 0, field);
        for (int axis = 0; axis < state->mesh->space_count; axis++)
            cblas_dgemv(CblasColMajor, CblasNoTrans, n, cell->size, 1,
                        cell->derivatives + axis * n * cell->size, n, column, 1, 0,
                        column + cell->local_count + axis * n, 1);
    }
}

// The integrals of normal[axis] * values * each function of the gradient's basis.
static double *integrate_normal_moments(Arena *arena, const Site *site, int axis,
                                        const double *values) {
    const PointSet *points = site->points;
    int count = site->state->cell->gradient_size;
    double *weights = ARENA_ARRAY(arena, double, points->count + count),
           *moments = weights + points->count;
    for (int i = 0; i < points->count; i++)
        weights[i] = points->measure * points->root_weights[i] * points->root_weights[i] *
                     site->face->facet->normals[axis * points->stride + i] * values[i];
    cblas_dgemv(CblasColMajor, CblasTrans, points->count, count, 1, site->table, points->stride,
                weights, 1, 0, moments, 1);
    return moments;
}

static void constrain_flux(Constraints *constraints, const Site *site, const double *outputs,
                           int field, double flux) {
    const HybridMesh *mesh = site->state->mesh;
    const HybridCell *cell = site->state->cell;
    const PatchTerm *term = &mesh->form->volume;
    int first = (1 + mesh->space_count) * field + 1, stride = site->points->stride,
        n = cell->gradient_size;
    double *row = constraints->rows + constraints->row_count * constraints->column_count;
    for (int axis = 0; axis < mesh->space_count; axis++)
        flux -= *integrate_normal_moments(constraints->arena, site, axis,
                                          outputs + (first + axis) * stride);
    for (int k = 0; k < term->entry_count; k++) {
        Quantity trial = channel_get_quantity(mesh, &term->channels[term->entries[k].channel]);
        int axis = term->entries[k].component - first;
        if (axis >= 0 && axis < mesh->space_count && trial.derivative > 0)
            cblas_dgemv(CblasColMajor, CblasTrans, n, cell->size, 1,
                        cell->derivatives + (trial.derivative - 1) * n * cell->size, n,
                        integrate_normal_moments(constraints->arena, site, axis,
                                                 outputs + (term->component_count + k) * stride),
                        1, 1, row + trial.field * cell->size, 1);
    }
    constraints->values[constraints->row_count++] = flux;
}

static void constrain_face(Constraints *constraints, const CellFace *face,
                           const CellState *fluxes) {
    const CellState *state = constraints->state;
    const HybridMesh *mesh = state->mesh;
    Site site = site_create(state, face);
    const double *outputs = site_evaluate(constraints->arena, &site, &mesh->form->volume);
    for (int field = 0; field < mesh->field_count; field++) {
        if (!is_diffusive(mesh, field))
            continue;
        constrain_flux(constraints, &site, outputs, field,
                       state_get_column(fluxes, 0, field)[face->offset]);
        double *row = constraints->rows + constraints->row_count * constraints->column_count;
        cblas_dcopy(state->cell->size, face->facet->projections[0], face->facet->trace_size,
                    row + field * state->cell->size, 1);
        constraints->values[constraints->row_count++] =
            state_get_column(state, 0, field)[state_locate_jump(state, face)];
    }
}

// Leaves the solution of least norm in `values`.
static bool solve_constraints(const Constraints *constraints) {
    int m = constraints->row_count, n = constraints->column_count, rank = 0;
    for (int i = 0; i < m; i++) {
        double norm = cblas_dnrm2(n, constraints->rows + i * n, 1), scale = norm > 0 ? 1 / norm : 0;
        cblas_dscal(n, scale, constraints->rows + i * n, 1);
        constraints->values[i] *= scale;
    }
    return LAPACKE_dgelsy(LAPACK_ROW_MAJOR, m, n, 1, constraints->rows, n, constraints->values, 1,
                          ARENA_ARRAY(constraints->arena, int, n), RANK_TOLERANCE, &rank) == 0;
}

static void recover_cell(void *context, int index, int) {
    const Recovery *recovery = context;
    const HybridMesh *mesh = recovery->solution.mesh;
    const HybridCell *cell = mesh->cells[index];
    int face_count = cell->face_count - cell->element.link_count,
        row_count = 2 * face_count * mesh->field_count;
    if (face_count == 0)
        return;
    Arena scratch = {0};
    StageValues values = {.count = 1, .derivatives = {recovery->solution.values}};
    CellState state = cell_gather_state(&scratch, mesh, cell, &values),
              fluxes = cell_compute_fluxes(&scratch, &state);
    use_own_gradient(&state);
    Constraints constraints = {
        .arena = &scratch, .state = &state, .column_count = mesh->field_count * cell->size};
    constraints.rows = ARENA_ARRAY(&scratch, double, row_count *constraints.column_count);
    constraints.values = ARENA_ARRAY(&scratch, double, row_count + constraints.column_count);
    double area = 0;
    for (int i = 0; i < cell->face_count; i++)
        area += cell->faces[i].facet->points->measure;
    for (int i = 0; i < face_count; i++)
        if (cell->faces[i].facet->points->measure > MIN_FACE_FRACTION * area)
            constrain_face(&constraints, &cell->faces[i], &fluxes);
    bool is_solved = constraints.row_count > 0 && solve_constraints(&constraints);
    for (int field = 0; field < mesh->field_count && is_solved; field++)
        cblas_daxpy(count_coefficients(mesh, cell, field), 1,
                    constraints.values + field * cell->size, 1,
                    modes_get_coefficients(recovery->result, 0, cell, field), 1);
    arena_free(&scratch);
}

FieldModes fields_recover_fluxes(Arena *arena, FieldModes solution) {
    const HybridMesh *mesh = solution.mesh;
    Recovery recovery = {
        solution, {mesh, ARENA_COPY(arena, double, solution.values, mesh->unknown_count), 1}};
    thread_pool_run_tasks(mesh->pattern.pool, mesh->cell_count, recover_cell, &recovery);
    return recovery.result;
}
