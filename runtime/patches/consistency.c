#include "runtime/patches/consistency.h"

#include "runtime/linalg/multifrontal.h"
#include "runtime/patches/rows.h"

#include <math.h>
#include <stdlib.h>

// An unweighted residual counts above this fraction of the size of its equation's parts.
static constexpr double MAX_RELATIVE_RESIDUAL = 1e-3;

// It may do so on this fraction of a side, as next to a corner at which the data disagree.
static constexpr double MAX_VIOLATED_FRACTION = 0.05;

// Root mean squares over the points of one component of a block.
typedef struct {
    double residual, parts;
} ComponentSize;

typedef struct {
    TermMisfit residual;
    ComponentSize *sizes; // NULL for a block that is not measured
} BlockSizes;

typedef struct {
    const Discretisation *discretisation;
    const FieldNorms *norms;
    BlockSizes **blocks; // by cell, and by position in its list
} ConsistencyTask;

// The size of an entry's part of the residual, if the field varied on the scale of the domain.
static double get_nominal_channel(const ConsistencyTask *task, const PatchChannel *channel) {
    double value = task->norms[channel->field].size;
    for (int axis = 0; axis < task->discretisation->axis_count; axis++)
        value /= pow(task->discretisation->tree->lengths[axis], channel->orders[axis]);
    return value;
}

static void measure_component(const ConsistencyTask *task, const BlockValues *values, int c,
                              TermMisfit *own, ComponentSize *size) {
    const RowBlock *block = values->block;
    const PatchTerm *term = block->term;
    const PointSet *points = block->points;
    double unit = norms_get_row_unit(task->discretisation, task->norms);
    for (int i = 0; i < points->count; i++) {
        double residual = values->outputs[block->components[c] * points->stride + i];
        double weight = points->root_weights[i] * points->root_weights[i];
        double misfit = isfinite(residual) ? fabs(residual) * block->scales[c] / unit : INFINITY;
        size->residual += weight * residual * residual;
        own->misfit += points->measure * weight * misfit;
        if (!(misfit > own->largest_misfit))
            continue;
        own->largest_misfit = misfit;
        own->largest_residual = residual;
        for (int axis = 0; axis < points->axis_count; axis++)
            own->location[axis] = points->coordinates[axis * points->stride + i];
    }
    own->square += points->measure * size->residual;
    size->residual = sqrt(size->residual);
    for (int e = 0; e < term->entry_count; e++) {
        int channel = term->entries[e].channel;
        if (term->entries[e].component != block->components[c])
            continue;
        double nominal = get_nominal_channel(task, &term->channels[channel]);
        for (int i = 0; i < points->count; i++)
            size->parts += points->root_weights[i] * points->root_weights[i] *
                           fabs(values->derivatives[e * points->stride + i]) *
                           (nominal + fabs(values->channels[channel * points->stride + i]));
    }
}

static void measure_cell(void *context, int index, int) {
    const ConsistencyTask *task = context;
    const PatchElement *cell = task->discretisation->cells[index];
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        BlockSizes *own = &task->blocks[index][k];
        if (!own->sizes)
            continue;
        BlockValues values = block_evaluate(task->discretisation, block, true);
        for (int c = 0; c < block->component_count; c++)
            measure_component(task, &values, c, &own->residual, &own->sizes[c]);
        block_free_values(&values);
    }
}

static void add_residual(TermMisfit *total, const TermMisfit *part, const PointSet *points) {
    TermMisfit sum = part->largest_misfit > total->largest_misfit ? *part : *total;
    sum.measure = total->measure + points->measure;
    sum.square = total->square + part->square;
    sum.misfit = total->misfit + part->misfit;
    sum.point_count = total->point_count + (size_t)points->count;
    *total = sum;
}

static bool is_condition(const RowBlock *block) {
    return block->term->kind == PATCH_TERM_FACET && !block->cells[1];
}

// With one axis, all conditions count together. With more, an initial state may have as many as the
// order, and a side of space half as many.
static bool has_excess_conditions(const Discretisation *discretisation, const PatchElement *cell,
                                  const RowBlock *facet) {
    bool is_ordinary = discretisation->axis_count == 1;
    BlockList blocks = is_ordinary ? discretisation->blocks : cell->blocks;
    int count = 0, order_sum = 0, time = domain_time_axis(discretisation->tree->map->domain);
    for (int k = 0; k < blocks.count; k++)
        if (is_condition(blocks.items[k]) &&
            (is_ordinary || blocks.items[k]->points == facet->points))
            count += blocks.items[k]->component_count;
    bool is_initial = !facet->normals && facet->is_on_side && time >= 0;
    for (int field = 0; field < discretisation->field_count; field++) {
        int order = 0;
        for (int axis = 0; axis < discretisation->axis_count; axis++)
            if ((is_ordinary || is_initial == (axis == time)) &&
                cell->fields[field].orders[axis] > order)
                order = cell->fields[field].orders[axis];
        order_sum += cell->fields[field].column >= 0 ? order : 0;
    }
    return count > (is_ordinary || is_initial ? order_sum : (order_sum + 1) / 2);
}

// A term in the cell whose unweighted residual is too large, preferably another condition; or -1.
static int find_violated_term(const PatchElement *cell, const BlockSizes *sizes,
                              const RowBlock *facet, double *const *mean_parts) {
    int found = -1;
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        if (!sizes[k].sizes ||
            (block->term->kind != PATCH_TERM_INTERIOR && block->points != facet->points))
            continue;
        const double *parts = mean_parts[block->term->index];
        for (int c = 0; c < block->component_count; c++)
            if (sizes[k].sizes[c].residual > MAX_RELATIVE_RESIDUAL * parts[block->components[c]] &&
                (found < 0 || block != facet))
                found = block->term->source;
    }
    return found;
}

static ViolatedCondition find_contradiction(Arena *arena, const ConsistencyTask *task,
                                            double *const *mean_parts, const double *measures) {
    const Discretisation *discretisation = task->discretisation;
    const PatchProblem *problem = discretisation->problem;
    double *violated = ARENA_ARRAY(arena, double, problem->term_count);
    ViolatedCondition found = {.condition = -1};
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        for (int k = 0; k < cell->blocks.count; k++) {
            const RowBlock *block = cell->blocks.items[k];
            if (!is_condition(block) || !has_excess_conditions(discretisation, cell, block))
                continue;
            int index = block->term->index;
            int equation = find_violated_term(cell, task->blocks[i], block, mean_parts);
            violated[index] += equation >= 0 ? block->points->measure : 0;
            if (equation < 0 || violated[index] <= MAX_VIOLATED_FRACTION * measures[index] ||
                (equation == block->term->source && found.condition >= 0))
                continue;
            found = (ViolatedCondition){block->term->source, equation, {}};
            for (int axis = 0; axis < discretisation->axis_count; axis++)
                found.location[axis] = block->points->coordinates[axis * block->points->stride];
        }
    }
    return found;
}

ViolatedCondition consistency_check(const Discretisation *discretisation, const FieldNorms *norms,
                                    TermMisfit *terms) {
    const PatchProblem *problem = discretisation->problem;
    Arena arena = {0};
    ConsistencyTask task = {discretisation, norms,
                            ARENA_ARRAY(&arena, BlockSizes *, discretisation->cell_count)};
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        task.blocks[i] = ARENA_ARRAY(&arena, BlockSizes, cell->blocks.count);
        for (int k = 0; k < cell->blocks.count; k++)
            if (cell->blocks.items[k]->term->source >= 0 && cell->blocks.items[k]->cells[0] == cell)
                task.blocks[i][k].sizes =
                    ARENA_ARRAY(&arena, ComponentSize, cell->blocks.items[k]->component_count);
    }
    discretisation_for_each_cell(discretisation, measure_cell, &task);
    double **mean_parts = ARENA_ARRAY(&arena, double *, problem->term_count);
    double *measures = ARENA_ARRAY(&arena, double, problem->term_count);
    for (int t = 0; t < problem->term_count; t++)
        mean_parts[t] = ARENA_ARRAY(&arena, double, problem->terms[t].component_count);
    for (int i = 0; i < discretisation->cell_count; i++)
        for (int k = 0; k < discretisation->cells[i]->blocks.count; k++) {
            const RowBlock *block = discretisation->cells[i]->blocks.items[k];
            const BlockSizes *own = &task.blocks[i][k];
            if (!own->sizes)
                continue;
            int t = block->term->index;
            add_residual(&terms[block->term->source], &own->residual, block->points);
            measures[t] += block->points->measure;
            for (int c = 0; c < block->component_count; c++)
                mean_parts[t][block->components[c]] += block->points->measure * own->sizes[c].parts;
        }
    for (int t = 0; t < problem->term_count; t++)
        for (int c = 0; c < problem->terms[t].component_count; c++)
            mean_parts[t][c] /= measures[t];
    ViolatedCondition found = find_contradiction(&arena, &task, mean_parts, measures);
    arena_free(&arena);
    return found;
}

double consistency_measure_bound_excess(const Discretisation *discretisation,
                                        const FieldNorms *norms) {
    const uint8_t orders[MAX_PATCH_AXES] = {0};
    double largest = 0;
    for (int index = 0;
         index < discretisation->field_count && !discretisation->problem->maps_bounds; index++) {
        const Field *field = &discretisation->problem->info->fields[index];
        double square = 0;
        for (int i = 0;
             i < discretisation->cell_count && (isfinite(field->low) || isfinite(field->high));
             i++) {
            const PatchElement *cell = discretisation->cells[i];
            const PointSet *points = cell->interior;
            double *values = matrix_allocate((size_t)points->stride, false);
            BasisTable table = basis_tabulate(cell->space, &cell->part->box, points, orders);
            basis_evaluate(&table, orders, cell->coefficients + index * cell->space->size, values);
            for (int k = 0; k < points->count && cell->fields[index].column >= 0; k++)
                square += points->measure *
                          pow(points->root_weights[k] *
                                  fmax(fmax(field->low - values[k], values[k] - field->high), 0),
                              2);
            basis_free(&table);
            free(values);
        }
        largest = fmax(largest, sqrt(square / discretisation->volume) / norms[index].size);
    }
    return largest;
}
