#include "runtime/patches/scaling.h"

#include "runtime/patches/equilibration.h"

#include <math.h>

// A derivative along an axis counts as this number over the leaf's width.
static constexpr double WAVENUMBER = 6;

static double compute_rms(const PointSet *points, const double *values) {
    double largest = 0, sum = 0;
    for (int i = 0; i < points->count; i++)
        largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    double scale = largest > 0 ? 1 / largest : 0;
    for (int i = 0; i < points->count; i++) {
        double value = values[i] * scale * points->root_weights[i];
        sum += value * value;
    }
    return largest * sqrt(sum);
}

static int get_total_order(const PatchChannel *channel) {
    return channel->orders[0] + channel->orders[1] + channel->orders[2];
}

double scaling_compute_entry_symbol(const BlockValues *values, int index) {
    const RowBlock *block = values->block;
    const PatchEntry *entry = &block->term->entries[index];
    if (!block_has_entry(block, entry))
        return 0;
    const PatchChannel *channel = &block->term->channels[entry->channel];
    double symbol = compute_rms(block->points, values->derivatives + index * block->points->stride);
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        for (int k = 0; k < channel->orders[axis]; k++)
            symbol *= WAVENUMBER / box_get_width(&block->cells[channel->side]->leaf->box, axis);
    return symbol;
}

MassTerm scaling_find_mass_term(const Discretisation *discretisation, const BlockValues *values,
                                int component) {
    const PatchTerm *term = values->block->term;
    const PatchTree *tree = discretisation->tree;
    MassTerm mass = {.entry = -1};
    double largest = 0;
    for (int e = 0; e < term->entry_count; e++) {
        const PatchChannel *channel = &term->channels[term->entries[e].channel];
        int order = get_total_order(channel);
        for (int axis = 0; axis < tree->map->domain->space_count; axis++) {
            int removed = order - order % 2;
            if (term->entries[e].component != component || removed == 0 ||
                channel->orders[axis] < removed)
                continue;
            double size = scaling_compute_entry_symbol(values, e) *
                          values->block->cells[0]->fields[channel->field].scale;
            if (size <= largest)
                continue;
            largest = size;
            mass = (MassTerm){e, *channel,
                              (removed % 4 ? -1 : 1) * pow(tree->lengths[axis], -removed)};
            mass.channel.orders[axis] -= (uint8_t)removed;
        }
    }
    return mass;
}

// The ratio of a destabilising reaction term to the pseudo-time term of its equation is a growth
// rate. In a linear equation it is also a power of a wavenumber.
static void measure_reaction(const Discretisation *discretisation, const BlockValues *values,
                             int component) {
    const PatchTerm *term = values->block->term;
    const PointSet *points = values->block->points;
    PatchElement *cell = values->block->cells[0];
    MassTerm mass = scaling_find_mass_term(discretisation, values, component);
    for (int e = 0; e < term->entry_count && mass.entry >= 0 && get_total_order(&mass.channel) == 0;
         e++) {
        const PatchChannel *channel = &term->channels[term->entries[e].channel];
        if (term->entries[e].component != component || channel->field != mass.channel.field ||
            get_total_order(channel) > 0)
            continue;
        double smallest = INFINITY;
        for (int i = 0; i < points->count; i++) {
            double rate = -values->derivatives[e * points->stride + i] /
                          (mass.factor * values->derivatives[mass.entry * points->stride + i]);
            cell->growth_rate = fmax(cell->growth_rate, rate);
            smallest = rate > 0 ? fmin(smallest, rate) : 0;
        }
        int order = get_total_order(&term->channels[term->entries[mass.entry].channel]);
        cell->wavenumber = fmax(cell->wavenumber, pow(smallest * fabs(mass.factor), 1.0 / order));
    }
}

static void scale_fields(void *context, int index, int) {
    const Discretisation *discretisation = context;
    PatchElement *cell = discretisation->cells[index];
    int field_count = discretisation->field_count;
    if (cell->element.jacobian)
        return;
    cell->fields[0].scale = discretisation->field_scales[0];
    if (field_count == 1)
        return;
    Arena scratch = {0};
    int row_count = 0;
    for (int k = 0; k < cell->blocks.count; k++)
        row_count += cell->blocks.items[k]->term->kind == PATCH_TERM_INTERIOR
                         ? cell->blocks.items[k]->component_count
                         : 0;
    double *symbols = ARENA_ARRAY(&scratch, double, row_count *field_count), *row = symbols;
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        if (block->term->kind != PATCH_TERM_INTERIOR)
            continue;
        BlockValues values = block_evaluate(discretisation, block, false);
        for (int c = 0; c < block->component_count; c++, row += field_count)
            for (int e = 0; e < block->term->entry_count; e++)
                if (block->term->entries[e].component == block->components[c])
                    row[block->term->channels[block->term->entries[e].channel].field] +=
                        scaling_compute_entry_symbol(&values, e);
        block_free_values(&values);
    }
    int *orders = ARENA_ARRAY(&scratch, int, field_count);
    double *scales = ARENA_COPY(&scratch, double, discretisation->field_scales, field_count);
    for (int field = 0; field < field_count; field++)
        for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
            if (cell->fields[field].orders[axis] > orders[field])
                orders[field] = cell->fields[field].orders[axis];
    equilibrate_fields(&scratch, symbols, row_count, field_count, orders, scales);
    for (int field = 0; field < field_count; field++)
        cell->fields[field].scale = scales[field];
    arena_free(&scratch);
}

static double compute_symbol(const BlockValues *values, int component) {
    const RowBlock *block = values->block;
    const PatchTerm *term = block->term;
    double sums[2] = {0, 0};
    for (int e = 0; e < term->entry_count; e++) {
        const PatchChannel *channel = &term->channels[term->entries[e].channel];
        if (term->entries[e].component == component && block->cells[channel->side])
            sums[channel->side] += scaling_compute_entry_symbol(values, e) *
                                   block->cells[channel->side]->fields[channel->field].scale;
    }
    return fmax(sums[0], sums[1]);
}

// With one axis the system is square, so weights matter only to rounding. The flux rows of a small
// cell would vanish with its width to the power of their order, so they get the domain's units.
double scaling_get_flux_gain(const Discretisation *discretisation, const RowBlock *block,
                             int component) {
    if (discretisation->axis_count > 1 || discretisation->problem->max_order <= 2)
        return 1;
    int order = 0;
    for (const PatchEntry *entry = block->term->entries;
         entry < block->term->entries + block->term->entry_count; entry++)
        if (entry->component == component &&
            block->term->channels[entry->channel].orders[0] > order)
            order = block->term->channels[entry->channel].orders[0];
    double size = fmin(block->cells[0]->weight, block->cells[block->cells[1] != nullptr]->weight);
    return pow(size * size, -fmax(order - (block->term->kind == PATCH_TERM_INTERIOR), 0)) /
           block->moment_weight;
}

static void scale_blocks(void *context, int index, int) {
    const Discretisation *discretisation = context;
    PatchElement *cell = discretisation->cells[index];
    if (cell->element.jacobian)
        return;
    cell->growth_rate = cell->wavenumber = 0;
    for (int k = 0; k < cell->blocks.count; k++) {
        RowBlock *block = cell->blocks.items[k];
        if (block->cells[0] != cell ||
            (block->is_scaled && block->cells[1] && block->cells[1]->element.jacobian))
            continue;
        BlockValues values = block_evaluate(discretisation, block, false);
        for (int c = 0; c < block->component_count; c++) {
            int component = block->components[c];
            double symbol = compute_symbol(&values, component);
            // A row that no field changes counts in full, unless it holds already.
            if (symbol == 0)
                symbol =
                    compute_rms(block->points, values.outputs + component * block->points->stride);
            block->scales[c] =
                symbol > 0 ? scaling_get_flux_gain(discretisation, block, component) / symbol : 0;
            if (block->term->kind == PATCH_TERM_INTERIOR)
                measure_reaction(discretisation, &values, component);
        }
        block->is_scaled = true;
        block_free_values(&values);
    }
}

void scaling_update_rows(const Discretisation *discretisation) {
    discretisation_for_each_cell(discretisation, scale_fields, (void *)discretisation);
    discretisation_for_each_cell(discretisation, scale_blocks, (void *)discretisation);
}
