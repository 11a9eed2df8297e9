#include "runtime/patches/rows.h"

#include "runtime/linalg/multifrontal.h"
#include "runtime/patches/blocks.h"
#include "runtime/patches/scaling.h"

#include <cblas.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

bool block_has_entry(const RowBlock *block, const PatchEntry *entry) {
    const PatchChannel *channel = &block->term->channels[entry->channel];
    const PatchElement *cell = block->cells[channel->side];
    return cell && cell->fields[channel->field].column >= 0;
}

// A channel of the continuity term matters only along the normal, and below the block's orders.
static bool needs_channel(const RowBlock *block, const PatchChannel *channel, int max_order) {
    if (block->term->kind != PATCH_TERM_CONTINUITY)
        return true;
    int order = 0;
    for (int axis = 0; axis < block->points->axis_count; axis++) {
        const double *normals =
            block->normals ? block->normals + axis * block->points->stride : nullptr;
        if (channel->orders[axis] &&
            (!normals || (normals[0] == 0 && normals[block->points->count - 1] == 0)))
            return false;
        order += channel->orders[axis];
    }
    for (int i = 0; i < block->component_count; i++)
        if (block->components[i] == channel->field * max_order + order)
            return true;
    return false;
}

static void tabulate_side(const Discretisation *discretisation, BlockValues *values, int side) {
    const RowBlock *block = values->block;
    uint8_t max_orders[MAX_PATCH_AXES] = {0};
    for (const PatchChannel *channel = block->term->channels;
         channel < block->term->channels + block->term->channel_count; channel++)
        if (channel->side == side &&
            needs_channel(block, channel, discretisation->problem->max_order))
            for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
                max_orders[axis] = channel->orders[axis] > max_orders[axis] ? channel->orders[axis]
                                                                            : max_orders[axis];
    AxisBox box = block->cells[side]->part->box;
    for (int axis = 0; axis < MAX_PATCH_AXES && side; axis++) {
        box.low[axis] -= block->shift[axis];
        box.high[axis] -= block->shift[axis];
    }
    values->tables[side] =
        basis_tabulate(block->cells[side]->space, &box, block->points, max_orders);
}

static void evaluate_channels(const Discretisation *discretisation, BlockValues *values) {
    const RowBlock *block = values->block;
    size_t stride = (size_t)block->points->stride;
    for (int i = 0; i < block->term->channel_count; i++) {
        const PatchChannel *channel = &block->term->channels[i];
        const PatchElement *cell = block->cells[channel->side];
        double *row = values->channels + i * stride;
        if (!cell && block->fixed_channels)
            memcpy(row, block->fixed_channels + i * stride, stride * sizeof *row);
        if (!cell || cell->fields[channel->field].column < 0 ||
            !needs_channel(block, channel, discretisation->problem->max_order))
            continue;
        if (!values->tables[channel->side].factors[0])
            tabulate_side(discretisation, values, channel->side);
        basis_evaluate(&values->tables[channel->side], channel->orders,
                       cell->coefficients + channel->field * cell->space->size, row);
    }
}

// Subtracts a fraction of the residual of the constant base values: a Newton homotopy.
static void unload_residuals(const Discretisation *discretisation, const BlockValues *values) {
    const PatchTerm *term = values->block->term;
    size_t stride = (size_t)values->block->points->stride;
    size_t input_count = (size_t)(values->outputs - values->inputs);
    double *inputs = matrix_allocate(input_count + term->kernel->output_count * stride, false);
    double *channels = inputs + (values->channels - values->inputs),
           *outputs = inputs + input_count;
    memcpy(inputs, values->inputs, input_count * sizeof *inputs);
    for (size_t i = 0; i < term->channel_count * stride; i++) {
        const PatchChannel *channel = &term->channels[i / stride];
        bool is_value = channel->orders[0] + channel->orders[1] + channel->orders[2] == 0;
        channels[i] = is_value ? discretisation->base_values[channel->field] : 0;
    }
    term->kernel->function(inputs, outputs, stride);
    cblas_daxpy(term->component_count * (int)stride, -discretisation->unloading, outputs, 1,
                values->outputs, 1);
    free(inputs);
}

BlockValues block_evaluate(const Discretisation *discretisation, const RowBlock *block,
                           bool needs_residuals) {
    const PatchTerm *term = block->term;
    size_t stride = (size_t)block->points->stride, length = discretisation->axis_count * stride;
    size_t input_count = 2 * length + term->channel_count * stride;
    BlockValues values = {.block = block};
    values.inputs = matrix_allocate(input_count + term->kernel->output_count * stride, false);
    values.channels = values.inputs + 2 * length;
    values.outputs = values.inputs + input_count;
    values.derivatives = values.outputs + term->component_count * stride;
    memset(values.inputs, 0, input_count * sizeof(double));
    memcpy(values.inputs, block->points->coordinates, length * sizeof(double));
    if (block->normals)
        memcpy(values.inputs + length, block->normals, length * sizeof(double));
    bool is_continuity = term->kind == PATCH_TERM_CONTINUITY;
    if (needs_residuals || !(discretisation->problem->is_linear || is_continuity))
        evaluate_channels(discretisation, &values);
    term->kernel->function(values.inputs, values.outputs, stride);
    if (needs_residuals && discretisation->unloading != 0 && !is_continuity)
        unload_residuals(discretisation, &values);
    return values;
}

void block_free_values(BlockValues *values) {
    basis_free(&values->tables[0]);
    basis_free(&values->tables[1]);
    free(values->inputs);
}

// Converts one component's values at the points to its rows, and raises the
// weight of the moments. Without modal rows, `rows` is `values`.
static void convert_to_rows(const RowBlock *block, int index, const double *values, double *rows,
                            int column_count, int leading) {
    const PointSet *points = block->points;
    int count = points->count, moment_count = block->moment_counts[index];
    double gain = block->moment_weight / block->weight;
    if (points->has_modal_rows) {
        cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, points->row_count, column_count, count,
                    1, points->moments, count, values, count, 0, rows, leading);
        for (int j = 0; j < column_count; j++)
            cblas_dscal(moment_count, gain, rows + (size_t)j * leading, 1);
    } else if (column_count == 1) {
        for (const double *moment = points->moments;
             moment < points->moments + moment_count * count; moment += count)
            cblas_daxpy(count, (gain - 1) * cblas_ddot(count, moment, 1, rows, 1), moment, 1, rows,
                        1);
    } else {
        double *moments = matrix_allocate((size_t)moment_count * column_count, false);
        cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, moment_count, column_count, count,
                    gain - 1, points->moments, count, rows, leading, 0, moments, moment_count);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, count, column_count, moment_count, 1,
                    points->moments, count, moments, moment_count, 1, rows, leading);
        free(moments);
    }
}

// Weights the values of each of a term's components, which it overwrites, and writes the block's
// part of `all_rows`.
static void write_rows(const RowBlock *block, double *outputs, double *all_rows) {
    const PointSet *points = block->points;
    for (int c = 0; c < block->component_count; c++) {
        double *residuals = outputs + block->components[c] * points->stride;
        double *rows = all_rows + block->row_offset + c * points->row_count;
        double *weighted = points->has_modal_rows ? residuals : rows;
        for (int i = 0; i < points->count; i++)
            weighted[i] = block->weight * block->scales[c] * points->root_weights[i] * residuals[i];
        convert_to_rows(block, c, weighted, rows, 1, points->row_count);
    }
}

typedef struct {
    const Discretisation *discretisation;
    double *rows;
    const PatchSolution *const *previous; // as in rows_differentiate_by_unknowns()
    atomic_bool failed;
} RowTask;

static void compute_cell_residual(void *context, int index, int) {
    const RowTask *task = context;
    const PatchElement *cell = task->discretisation->cells[index];
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        if (block->cells[0] != cell)
            continue;
        BlockValues values = block_evaluate(task->discretisation, block, true);
        write_rows(block, values.outputs, task->rows);
        block_free_values(&values);
    }
}

double rows_compute_residual(const Discretisation *discretisation, double *rows) {
    discretisation_for_each_cell(discretisation, compute_cell_residual,
                                 &(RowTask){.discretisation = discretisation, .rows = rows});
    int count = (int)element_system_count_rows(&discretisation->system);
    return sqrt(cblas_ddot(count, rows, 1, rows, 1));
}

// The continuity term is linear and homogeneous, so its derivative is its value at the sensitivity.
static void differentiate_window_start(const RowTask *task, const BlockValues *values) {
    const Discretisation *discretisation = task->discretisation;
    const RowBlock *block = values->block;
    size_t stride = (size_t)block->points->stride;
    for (int j = 0; j < discretisation->problem->info->unknown_count; j++) {
        memset(values->channels, 0, block->term->channel_count * stride * sizeof(double));
        block_sample_previous_window(block, task->previous[j], discretisation->problem->march_axis,
                                     values->channels);
        block->term->kernel->function(values->inputs, values->outputs, stride);
        write_rows(block, values->outputs,
                   task->rows + j * element_system_count_rows(&discretisation->system));
    }
}

static void differentiate_term(const RowTask *task, const BlockValues *values) {
    const PatchTerm *term = values->block->term;
    size_t stride = (size_t)values->block->points->stride;
    double *outputs = matrix_allocate(term->unknown_kernel->output_count * stride, false);
    term->unknown_kernel->function(values->inputs, outputs, stride);
    for (int i = 0; i < term->unknown_count; i++)
        write_rows(values->block, outputs + i * stride * term->component_count,
                   task->rows + term->unknowns[i] *
                                    element_system_count_rows(&task->discretisation->system));
    free(outputs);
}

static void differentiate_cell(void *context, int index, int) {
    const RowTask *task = context;
    const PatchElement *cell = task->discretisation->cells[index];
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        if (block->cells[0] != cell || !(block->fixed_channels || block->term->unknown_kernel))
            continue;
        BlockValues values = block_evaluate(task->discretisation, block, true);
        if (block->fixed_channels)
            differentiate_window_start(task, &values);
        else
            differentiate_term(task, &values);
        block_free_values(&values);
    }
}

void rows_differentiate_by_unknowns(const Discretisation *discretisation,
                                    const PatchSolution *const *previous, double *columns) {
    discretisation_for_each_cell(
        discretisation, differentiate_cell,
        &(RowTask){.discretisation = discretisation, .rows = columns, .previous = previous});
}

// Where one component's rows go in a cell's Jacobian by Legendre coefficients.
typedef struct {
    const Discretisation *discretisation;
    const PatchElement *cell;
    BlockValues *values;
    int side, index; // of the cell in the block, and of the component
    double *rows;
    size_t leading;
} RowTarget;

// Adds factor * derivatives * the channel of each basis function to the columns of one field.
// Returns whether that is anything but 0.
static bool add_derivative(const RowTarget *target, PatchChannel channel, double factor,
                           const double *derivatives, double *matrix, size_t leading) {
    const RowBlock *block = target->values->block;
    const PointSet *points = block->points;
    double *weights = target->values->inputs; // the kernel has run, so its inputs are free
    bool is_zero = true;
    factor *= block->weight * block->scales[target->index];
    for (int i = 0; i < points->count; i++) {
        weights[i] = factor * points->root_weights[i] * derivatives[i];
        is_zero &= weights[i] == 0;
    }
    if (is_zero)
        return false;
    if (!target->values->tables[target->side].factors[0])
        tabulate_side(target->discretisation, target->values, target->side);
    basis_accumulate(&target->values->tables[target->side], channel.orders, weights, matrix,
                     leading);
    return true;
}

static void assemble_field(const RowTarget *target, int field, const MassTerm *mass) {
    const BlockValues *values = target->values;
    const RowBlock *block = values->block;
    const PatchTerm *term = block->term;
    const PointSet *points = block->points;
    int size = target->cell->space->size;
    size_t leading = points->has_modal_rows ? (size_t)points->count : target->leading;
    double *rows =
        target->rows +
        (size_t)(target->cell->fields[field].column / target->cell->rank) * size * target->leading;
    double *matrix = points->has_modal_rows ? nullptr : rows;
    bool is_read = false;
    for (int e = 0; e < term->entry_count; e++) {
        const PatchChannel *channel = &term->channels[term->entries[e].channel];
        if (term->entries[e].component != block->components[target->index] ||
            channel->side != target->side || channel->field != field)
            continue;
        const double *derivatives = values->derivatives + e * points->stride;
        matrix = matrix ? matrix : matrix_allocate(leading * size, true);
        is_read |= add_derivative(target, *channel, 1, derivatives, matrix, leading);
        if (e == mass->entry)
            add_derivative(target, mass->channel,
                           target->discretisation->pseudo_time_rate * mass->factor, derivatives,
                           matrix, leading);
    }
    if (is_read)
        convert_to_rows(block, target->index, matrix, rows, size, (int)target->leading);
    if (points->has_modal_rows)
        free(matrix);
}

static void assemble_component(const RowTarget *target) {
    const Discretisation *discretisation = target->discretisation;
    const RowBlock *block = target->values->block;
    MassTerm mass = {.entry = -1};
    if (discretisation->pseudo_time_rate > 0 && block->term->kind == PATCH_TERM_INTERIOR)
        mass = scaling_find_mass_term(discretisation, target->values,
                                      block->components[target->index]);
    for (int field = 0; field < discretisation->field_count; field++)
        if (target->cell->fields[field].column >= 0)
            assemble_field(target, field, &mass);
}

static void assemble_cell(void *context, int index, int thread) {
    RowTask *task = context;
    const Discretisation *discretisation = task->discretisation;
    PatchElement *cell = discretisation->cells[index];
    Element *element = &cell->element;
    if (element->jacobian || thread_pool_poll_cancelled(discretisation->system.pool, thread))
        return;
    size_t m = (size_t)element->local_row_count + (size_t)element->shared_row_count;
    int size = cell->space->size, present_count = element->column_count / cell->rank;
    double *matrix = matrix_allocate(m * present_count * size, true);
    RowTarget target = {.discretisation = discretisation, .cell = cell, .leading = m};
    double *next_rows[] = {matrix, matrix + element->local_row_count};
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        BlockValues values = block_evaluate(discretisation, block, false);
        target.values = &values;
        target.side = block->cells[1] == cell;
        for (target.index = 0; target.index < block->component_count; target.index++) {
            target.rows = next_rows[block->cells[1] != nullptr];
            assemble_component(&target);
            next_rows[block->cells[1] != nullptr] += block->points->row_count;
        }
        block_free_values(&values);
    }
    element->jacobian =
        cell->transform ? matrix_allocate(m * element->column_count, false) : matrix;
    for (int k = 0; k < present_count && cell->transform; k++)
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, (int)m, cell->rank, size, 1,
                    matrix + k * m * size, (int)m, cell->transform, size, 0,
                    element->jacobian + k * m * cell->rank, (int)m);
    if (cell->transform)
        free(matrix);
    if (!isfinite(cblas_dasum((int)m * element->column_count, element->jacobian, 1))) {
        task->failed = true;
        cell_invalidate(cell);
    }
    memcpy(cell->linearised, cell->coefficients,
           (size_t)discretisation->field_count * size * sizeof(double));
}

bool rows_linearise(Discretisation *discretisation) {
    bool is_current = discretisation->system.fronts != nullptr;
    for (int i = 0; i < discretisation->cell_count; i++)
        is_current &= discretisation->cells[i]->element.triangle != nullptr;
    if (is_current)
        return true;
    scaling_update_rows(discretisation);
    RowTask task = {.discretisation = discretisation};
    discretisation_for_each_cell(discretisation, assemble_cell, &task);
    bool succeeded = !task.failed && !thread_pool_is_cancelled(discretisation->system.pool) &&
                     element_system_factor(&discretisation->system);
    if (!succeeded)
        element_system_free(&discretisation->system);
    return succeeded;
}
