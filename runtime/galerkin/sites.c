#include "runtime/galerkin/sites.h"

#include "runtime/galerkin/cell_basis.h"
#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

CellState cell_gather_state(Arena *arena, const HybridMesh *mesh, const HybridCell *cell,
                            const StageValues *stages) {
    CellState state = {mesh, cell, stages, 2 * cell->local_count - cell->size + cell->gradient_rows,
                       nullptr};
    int order_count = mesh->form->initial ? MAX_TIME_ORDER + 1 : 1, used_count = 0;
    state.columns = ARENA_ARRAY(
        arena, double, (size_t)state.row_count * stages->count * mesh->field_count * order_count);
    for (; used_count < order_count && stages->derivatives[used_count]; used_count++)
        for (int field = 0; field < mesh->field_count; field++)
            for (size_t stage = 0; stage < (size_t)stages->count; stage++) {
                const double *vector =
                    stages->derivatives[used_count] + stage * mesh->unknown_count;
                const int *positions = cell->positions + field * cell->local_count;
                double *column =
                    state_get_column(&state, used_count, field) + stage * state.row_count;
                for (int k = 0; k < cell->local_count && positions[k] >= 0; k++)
                    column[k] = vector[cell->entries[positions[k]]];
            }
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, cell->gradient_rows,
                used_count * mesh->field_count * stages->count, cell->local_count, 1,
                cell->gradient, cell->gradient_rows, state.columns, state.row_count, 0,
                state.columns + cell->local_count, state.row_count);
    int column_count = mesh->field_count * stages->count;
    for (const CellFace *face = cell->faces; face < cell->faces + cell->face_count; face++) {
        int count = face->facet->trace_size;
        double *jumps = state.columns + state_locate_jump(&state, face);
        cblas_domatcopy(CblasColMajor, CblasNoTrans, count, column_count, 1,
                        state.columns + face->offset, state.row_count, jumps, state.row_count);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, count, column_count, cell->size, -1,
                    face->facet->projections[face->side], count, state.columns, state.row_count, 1,
                    jumps, state.row_count);
    }
    return state;
}

Site site_create(const CellState *state, const CellFace *face) {
    const HybridCell *cell = state->cell;
    if (!face)
        return (Site){state, nullptr, cell->points, cell->table, cell->size};
    return (Site){state, face, face->facet->points, face->facet->table,
                  cell->size + face->facet->trace_size};
}

Expansion site_expand(const Site *site, Quantity quantity) {
    const HybridCell *cell = site->state->cell;
    if (quantity.derivative > 0)
        return (Expansion){cell->local_count + (quantity.derivative - 1) * cell->gradient_size, 0,
                           cell->gradient_size};
    if (site->face && is_diffusive(site->state->mesh, quantity.field))
        return (Expansion){site->face->offset, cell->size, site->face->facet->trace_size};
    return (Expansion){0, 0, count_coefficients(site->state->mesh, cell, quantity.field)};
}

Quantity channel_get_quantity(const HybridMesh *mesh, const PatchChannel *channel) {
    Quantity quantity = {channel->field, 0};
    for (int axis = 0; axis < mesh->space_count; axis++)
        quantity.derivative += channel->orders[axis] * (axis + 1);
    return quantity;
}

double *site_evaluate(Arena *arena, const Site *site, const PatchTerm *term) {
    const CellState *state = site->state;
    const HybridMesh *mesh = state->mesh;
    int axis_count = mesh->problem->info->domain.axis_count, stage_count = state->stages->count,
        n = site->function_count;
    size_t stride = (size_t)site->points->stride, length = stride * stage_count;
    double *inputs = matrix_allocate(length * (2 * axis_count + term->channel_count), false);
    for (int stage = 0; stage < stage_count; stage++) {
        double *row = inputs + stage * stride;
        for (int axis = 0; axis < mesh->space_count; axis++) {
            memcpy(row + axis * length, site->points->coordinates + axis * stride,
                   stride * sizeof *row);
            if (site->face)
                memcpy(row + (axis_count + axis) * length,
                       site->face->facet->normals + axis * stride, stride * sizeof *row);
        }
        for (size_t i = 0; i < stride && axis_count > mesh->space_count; i++)
            row[mesh->space_count * length + i] = state->stages->times[stage];
    }
    double *coefficients = ARENA_ARRAY(arena, double, n * term->channel_count * stage_count);
    for (int i = 0; i < term->channel_count; i++) {
        const PatchChannel *channel = &term->channels[i];
        Expansion expansion = site_expand(site, channel_get_quantity(mesh, channel));
        const double *column =
            state_get_column(state, channel_get_time_order(mesh, channel), channel->field);
        for (int stage = 0; stage < stage_count; stage++)
            memcpy(coefficients + (i * stage_count + stage) * n + expansion.first_function,
                   column + stage * state->row_count + expansion.first_row,
                   (size_t)expansion.count * sizeof *column);
    }
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, (int)stride,
                term->channel_count * stage_count, n, 1, site->table, (int)stride, coefficients, n,
                0, inputs + 2 * axis_count * length, (int)stride);
    double *outputs = ARENA_ARRAY(arena, double, length * term->kernel->output_count);
    term->kernel->function(inputs, outputs, length);
    free(inputs);
    return outputs;
}

void site_integrate(Arena *arena, const Site *site, double *rows, const Quantity *quantities,
                    int count, const CellState *residual) {
    const PointSet *points = site->points;
    int stage_count = residual->stages->count, n = site->function_count;
    for (size_t j = 0; j < (size_t)count * stage_count; j++)
        for (int i = 0; i < points->count; i++)
            rows[i + j * points->stride] *= points->root_weights[i] * points->root_weights[i];
    double *moments = ARENA_ARRAY(arena, double, n * count * stage_count);
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, count * stage_count, points->count,
                points->measure, site->table, points->stride, rows, points->stride, 0, moments, n);
    for (int k = 0; k < count; k++) {
        Expansion expansion = site_expand(site, quantities[k]);
        double *column = state_get_column(residual, 0, quantities[k].field) + expansion.first_row;
        for (int stage = 0; stage < stage_count;
             stage++, column += residual->row_count, moments += n)
            for (int i = 0; i < expansion.count; i++)
                column[i] += moments[expansion.first_function + i];
    }
}

void cell_add_block(const HybridCell *cell, LocalRange rows, LocalRange columns, double factor,
                    const double *block, double *matrix) {
    size_t size = (size_t)cell->element.column_count + (size_t)cell->element.shared_row_count;
    const int *row_positions = cell->positions + rows.field * cell->local_count + rows.first;
    const int *column_positions =
        cell->positions + columns.field * cell->local_count + columns.first;
    for (int j = 0; j < columns.count; j++, block += rows.count) {
        double *column = matrix + column_positions[j] * size;
        for (int i = 0; i < rows.count; i++)
            column[row_positions[i]] += factor * block[i];
    }
}

static LocalRange get_range(const HybridCell *cell, Quantity quantity, Expansion expansion) {
    return quantity.derivative > 0
               ? (LocalRange){quantity.field, 0, cell->local_count}
               : (LocalRange){quantity.field, expansion.first_row, expansion.count};
}

// The integrals of the products of two expansions' functions with the coefficients, from malloc.
static double *integrate_products(const Site *site, Expansion test, const double *coefficients,
                                  Expansion trial) {
    const PointSet *points = site->points;
    double *weights = matrix_allocate((size_t)points->count, false);
    double *products = matrix_allocate((size_t)test.count * trial.count, false);
    for (int i = 0; i < points->count; i++)
        weights[i] =
            points->measure * points->root_weights[i] * points->root_weights[i] * coefficients[i];
    multiply_tables(points, site->table + (size_t)test.first_function * points->stride, test.count,
                    weights, site->table + (size_t)trial.first_function * points->stride,
                    trial.count, products);
    free(weights);
    return products;
}

void site_add_product(const Site *site, Quantity test, const double *coefficients, Quantity trial,
                      double *matrix) {
    const HybridCell *cell = site->state->cell;
    Expansion left = site_expand(site, test), right = site_expand(site, trial);
    LocalRange rows = get_range(cell, test, left), columns = get_range(cell, trial, right);
    bool is_constant = left.first_function == right.first_function &&
                       (!site->face || left.first_function > 0) &&
                       is_constant_row(coefficients, site->points->count);
    if (is_constant && coefficients[0] == 0)
        return;
    double *block = is_constant ? matrix_allocate((size_t)left.count * columns.count, true)
                                : integrate_products(site, left, coefficients, right);
    const double *trial_rows = cell->gradient + right.first_row - cell->local_count;
    int common = left.count < right.count ? left.count : right.count;
    for (int j = 0; j < columns.count && is_constant; j++)
        for (int i = 0; i < common; i++)
            block[i + j * left.count] =
                trial.derivative > 0 ? trial_rows[i + j * cell->gradient_rows] : i == j;
    if (!is_constant && trial.derivative > 0) {
        double *product = matrix_allocate((size_t)left.count * columns.count, false);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, left.count, columns.count,
                    right.count, 1, block, left.count, trial_rows, cell->gradient_rows, 0, product,
                    left.count);
        free(block);
        block = product;
    }
    if (test.derivative > 0) {
        double *product = matrix_allocate((size_t)rows.count * columns.count, false);
        cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, rows.count, columns.count, left.count,
                    1, cell->gradient + left.first_row - cell->local_count, cell->gradient_rows,
                    block, left.count, 0, product, rows.count);
        free(block);
        block = product;
    }
    cell_add_block(cell, rows, columns, is_constant ? site->points->measure * coefficients[0] : 1,
                   block, matrix);
    free(block);
}

const double *evaluate_guards_at(Arena *arena, const HybridMesh *mesh, const double *point,
                                 double time) {
    const PointwiseKernel *kernel = mesh->problem->regions;
    double inputs[MAX_SOLUTION_AXES * POINTWISE_TILE];
    double *outputs = ARENA_ARRAY(arena, double, kernel->output_count *POINTWISE_TILE);
    for (int i = 0; i < MAX_SOLUTION_AXES * POINTWISE_TILE; i++)
        inputs[i] = i < mesh->space_count * POINTWISE_TILE ? point[i / POINTWISE_TILE] : time;
    if (kernel->output_count > 0)
        kernel->function(inputs, outputs, POINTWISE_TILE);
    for (int i = 0; i < kernel->output_count; i++)
        outputs[i] = outputs[i * POINTWISE_TILE];
    return outputs;
}

double find_largest(const double *values, int count) {
    return values[cblas_idamax(count, values, 1)];
}

bool is_constant_row(const double *values, int count) {
    for (int i = 1; i < count; i++)
        if (!(fabs(values[i] - values[0]) <= 4 * DBL_EPSILON * fabs(values[0])))
            return false;
    return true;
}
