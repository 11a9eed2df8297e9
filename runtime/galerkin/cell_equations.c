#include "runtime/galerkin/cell_equations.h"

#include "runtime/galerkin/boundary.h"
#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static Quantity get_test_quantity(const HybridMesh *mesh, int component) {
    return (Quantity){component / (1 + mesh->space_count), component % (1 + mesh->space_count)};
}

static void measure_coefficients(Arena *scratch, const Site *site,
                                 FieldCoefficients *coefficients) {
    const HybridMesh *mesh = site->state->mesh;
    const PatchTerm *term = &mesh->form->volume;
    const double *rows =
        site_evaluate(scratch, site, term) + term->component_count * site->points->stride;
    // Between the first axis of each field's flux or gradient and each other field.
    double couplings[MAX_WEAK_FIELDS][MAX_WEAK_FIELDS] = {0};
    for (int k = 0; k < term->entry_count; k++, rows += site->points->stride) {
        const PatchChannel *channel = &term->channels[term->entries[k].channel];
        Quantity test = get_test_quantity(mesh, term->entries[k].component),
                 trial = channel_get_quantity(mesh, channel);
        FieldCoefficients *own = &coefficients[test.field];
        double largest = find_largest(rows, site->points->count);
        int order = channel_get_time_order(mesh, channel),
            axis = test.derivative + trial.derivative - 1;
        if (test.field != trial.field && test.derivative * trial.derivative == 0 && axis >= 0)
            couplings[test.field][trial.field] = largest;
        else if (test.field == trial.field && axis < 0)
            own->inertia[order] = largest;
        else if (test.field == trial.field && order == 0 && test.derivative == trial.derivative)
            own->diffusion[test.derivative - 1] = largest;
        else if (test.field == trial.field && order == 0 && test.derivative * trial.derivative == 0)
            own->speeds[axis] += fabs(largest);
    }
    for (int field = 0; field < mesh->field_count; field++)
        for (int j = 0;
             j < mesh->field_count && mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER; j++)
            if (couplings[field][j] * couplings[j][field] != 0)
                coefficients[field].compliance =
                    -couplings[field][j] * couplings[j][field] / coefficients[j].diffusion[0];
}

// Any positive penalty is stable for diffusion. Transport needs its speed, as in upwinding.
static double compute_penalty(const HybridMesh *mesh, const HybridCell *cell,
                              const HybridFacet *facet, int field) {
    const FieldCoefficients *own = &cell->coefficients[field];
    double penalty = 0;
    for (int axis = 0; axis < mesh->space_count; axis++)
        penalty +=
            facet->normal_squares[axis] * fabs(own->diffusion[axis]) * cell->space->degree /
                box_get_width(&cell->part->box, axis) +
            sqrt(facet->normal_squares[axis]) * own->speeds[axis] * mesh->form->has_advection;
    return is_diffusive(mesh, field) ? copysign(penalty, own->diffusion[0]) : 0;
}

static bool has_inner_term(const HybridMesh *mesh, const HybridFacet *facet) {
    for (const PatchTerm *term = mesh->problem->terms;
         term < mesh->problem->terms + mesh->problem->term_count; term++)
        if (term->kind == PATCH_TERM_FACET && facet_is_in_set(&facet->sample, term->set))
            return true;
    return false;
}

bool cell_linearise(const HybridMesh *mesh, HybridCell *cell, const StageValues *state) {
    Arena scratch = {0}, *arena = &cell->linear_arena;
    arena_free(arena);
    memset((void *)cell->matrices, 0, sizeof cell->matrices);
    CellState local = cell_gather_state(&scratch, mesh, cell, state);
    Site site = site_create(&local, nullptr);
    cell->coefficients = ARENA_ARRAY(arena, FieldCoefficients, mesh->field_count);
    measure_coefficients(&scratch, &site, cell->coefficients);
    bool is_valid = true;
    for (CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++) {
        face->penalties = ARENA_ARRAY(arena, double, mesh->field_count);
        for (int field = 0; field < mesh->field_count; field++)
            face->penalties[field] = compute_penalty(mesh, cell, face->facet, field);
        if (!face->facet->cells[1]) {
            site = site_create(&local, face);
            face->boundary = boundary_linearise(arena, &site);
        }
        is_valid &=
            face->facet->cells[1] ? !has_inner_term(mesh, face->facet) : face->boundary != nullptr;
    }
    arena_free(&scratch);
    return is_valid;
}

static void add_penalty_residual(const CellState *state, const CellFace *face,
                                 const CellState *residual) {
    int first = state_locate_jump(state, face), count = face->facet->trace_size,
        stage_count = state->stages->count;
    for (int column = 0; column < state->mesh->field_count * stage_count; column++) {
        double factor = face->penalties[column / stage_count] * face->facet->points->measure;
        for (int k = column * state->row_count, i = 0; i < count; i++, k++)
            residual->columns[face->offset + k] = factor * state->columns[first + k];
    }
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, state->cell->size,
                state->mesh->field_count * stage_count, count, -1,
                face->facet->projections[face->side], count, residual->columns + face->offset,
                state->row_count, 1, residual->columns, state->row_count);
}

static CellState sum_residual(Arena *arena, const CellState *state, bool has_conditions) {
    const HybridMesh *mesh = state->mesh;
    const HybridCell *cell = state->cell;
    CellState sums = *state;
    int column_count = mesh->field_count * state->stages->count;
    sums.columns = ARENA_ARRAY(arena, double, state->row_count *column_count);
    const PatchTerm *volume = &mesh->form->volume;
    Quantity *quantities = ARENA_ARRAY(arena, Quantity, volume->component_count);
    for (int k = 0; k < volume->component_count; k++)
        quantities[k] = get_test_quantity(mesh, k);
    Site site = site_create(state, nullptr);
    site_integrate(arena, &site, site_evaluate(arena, &site, volume), quantities,
                   volume->component_count, &sums);
    for (const CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++) {
        add_penalty_residual(state, face, &sums);
        if (face->boundary && has_conditions) {
            site = site_create(state, face);
            boundary_add_residual(arena, &site, &sums);
        }
    }
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, cell->local_count, column_count,
                cell->gradient_rows, 1, cell->gradient, cell->gradient_rows,
                sums.columns + cell->local_count, sums.row_count, 1, sums.columns, sums.row_count);
    return sums;
}

CellState cell_compute_fluxes(Arena *arena, const CellState *state) {
    return sum_residual(arena, state, false);
}

void cell_compute_residual(const HybridMesh *mesh, const HybridCell *cell,
                           const StageValues *stages, double *residual) {
    Arena scratch = {0};
    CellState state = cell_gather_state(&scratch, mesh, cell, stages),
              sums = sum_residual(&scratch, &state, true);
    int column_count = mesh->field_count * stages->count,
        size = cell->element.column_count + cell->element.shared_row_count;
    for (int column = 0; column < column_count; column++) {
        const int *positions = cell->positions + column / stages->count * cell->local_count;
        for (int k = 0; k < cell->local_count && positions[k] >= 0; k++)
            residual[column % stages->count * size + positions[k]] =
                sums.columns[column * sums.row_count + k];
    }
    arena_free(&scratch);
}

// With the projection P, the jump is [-P, I] times the cell's and the face's unknowns.
static void add_penalty_jacobian(Arena *scratch, const HybridMesh *mesh, const HybridCell *cell,
                                 const CellFace *face, double *matrix) {
    int n = cell->size, count = face->facet->trace_size;
    const double *projection = face->facet->projections[face->side], one = 1;
    double *gram = ARENA_ARRAY(scratch, double, n *(n + count)), *transpose = gram + n * n;
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, count, 1, projection, count,
                projection, count, 0, gram, n);
    cblas_domatcopy(CblasColMajor, CblasTrans, count, n, 1, projection, count, transpose, n);
    for (int field = 0; field < mesh->field_count; field++) {
        if (!is_diffusive(mesh, field))
            continue;
        double factor = face->penalties[field] * face->facet->points->measure;
        LocalRange own = {field, 0, n}, traces = {field, face->offset, count};
        cell_add_block(cell, own, own, factor, gram, matrix);
        cell_add_block(cell, traces, own, -factor, projection, matrix);
        cell_add_block(cell, own, traces, -factor, transpose, matrix);
        for (LocalRange unknown = {field, face->offset, 1}; unknown.first < face->offset + count;
             unknown.first++)
            cell_add_block(cell, unknown, unknown, factor, &one, matrix);
    }
}

// The products of the gradient's components with each other, which constant coefficients share.
typedef struct {
    Arena *arena;
    const HybridCell *cell;
    double *products[MAX_PATCH_AXES][MAX_PATCH_AXES];
    double *sums[MAX_TIME_ORDER + 1][MAX_WEAK_FIELDS]; // by trial field, for one test field
} Stiffness;

static void add_stiffness(Stiffness *stiffness, int test_axis, int trial_axis, double factor,
                          double **sum) {
    const HybridCell *cell = stiffness->cell;
    int n = cell->local_count, rows = cell->gradient_size;
    double **product = &stiffness->products[test_axis][trial_axis],
           *transpose = stiffness->products[trial_axis][test_axis];
    if (!*product) {
        *product = ARENA_ARRAY(stiffness->arena, double, n *n);
        if (transpose)
            cblas_domatcopy(CblasColMajor, CblasTrans, n, n, 1, transpose, n, *product, n);
        else
            cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, rows, cell->points->measure,
                        cell->gradient + test_axis * rows, cell->gradient_rows,
                        cell->gradient + trial_axis * rows, cell->gradient_rows, 1, *product, n);
    }
    if (!*sum)
        *sum = matrix_allocate((size_t)n * n, true);
    cblas_daxpy(n * n, factor, *product, 1, *sum, 1);
}

static void flush_stiffness(Stiffness *stiffness, int field, double *const *matrices) {
    int n = stiffness->cell->local_count;
    for (int order = 0; order <= MAX_TIME_ORDER; order++)
        for (int j = 0; j < MAX_WEAK_FIELDS; j++) {
            double **sum = &stiffness->sums[order][j];
            if (*sum)
                cell_add_block(stiffness->cell, (LocalRange){field, 0, n}, (LocalRange){j, 0, n}, 1,
                               *sum, matrices[order]);
            free(*sum);
            *sum = nullptr;
        }
}

static void add_volume_jacobians(Arena *scratch, const Site *site, double *const *matrices) {
    const HybridMesh *mesh = site->state->mesh;
    const PatchTerm *term = &mesh->form->volume;
    const double *rows =
        site_evaluate(scratch, site, term) + term->component_count * site->points->stride;
    Stiffness stiffness = {.arena = scratch, .cell = site->state->cell};
    for (int k = 0; k < term->entry_count; k++, rows += site->points->stride) {
        const PatchChannel *channel = &term->channels[term->entries[k].channel];
        Quantity test = get_test_quantity(mesh, term->entries[k].component),
                 trial = channel_get_quantity(mesh, channel);
        int order = channel_get_time_order(mesh, channel);
        if (test.derivative > 0 && trial.derivative > 0 &&
            is_constant_row(rows, site->points->count))
            add_stiffness(&stiffness, test.derivative - 1, trial.derivative - 1, rows[0],
                          &stiffness.sums[order][trial.field]);
        else
            site_add_product(site, test, rows, trial, matrices[order]);
        if (k + 1 == term->entry_count ||
            get_test_quantity(mesh, term->entries[k + 1].component).field != test.field)
            flush_stiffness(&stiffness, test.field, matrices);
    }
}

void cell_add_jacobians(const HybridMesh *mesh, const HybridCell *cell, const StageValues *state,
                        double *const *matrices) {
    Arena scratch = {0};
    CellState local = cell_gather_state(&scratch, mesh, cell, state);
    Site site = site_create(&local, nullptr);
    add_volume_jacobians(&scratch, &site, matrices);
    for (const CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++) {
        add_penalty_jacobian(&scratch, mesh, cell, face, matrices[0]);
        if (face->boundary) {
            site = site_create(&local, face);
            boundary_add_jacobian(&scratch, &site, matrices);
        }
    }
    arena_free(&scratch);
}
