#include "runtime/patches/coverage.h"

#include "runtime/patches/scaling.h"

#include <cblas.h>
#include <math.h>

// A principal part that is a smaller fraction of its symbol is degenerate, as on an axis of
// symmetry.
static constexpr double MIN_PRINCIPAL_FRACTION = 1e-7;

// Sets the coefficients of each field's highest normal derivative, relative to the whole symbol.
static void compute_principal_row(const BlockValues *values, int component, int field_count,
                                  double *row) {
    const RowBlock *block = values->block;
    const PatchTerm *term = block->term;
    const PatchElement *cell = block->cells[0];
    double symbol = 0;
    for (int e = 0; e < term->entry_count; e++) {
        const PatchChannel *channel = &term->channels[term->entries[e].channel];
        if (term->entries[e].component != component)
            continue;
        double part = scaling_compute_entry_symbol(values, e) * cell->fields[channel->field].scale;
        symbol += part;
        part = copysign(part, values->derivatives[e * block->points->stride]);
        int order = 0;
        for (int axis = 0; axis < block->points->axis_count; axis++) {
            part *=
                pow(block->normals[axis * block->points->stride] *
                        box_get_width(&cell->leaf->box, axis) / box_get_width(&cell->leaf->box, 0),
                    channel->orders[axis]);
            order += channel->orders[axis];
        }
        row[channel->field] += order >= 2 ? part : 0;
    }
    for (int field = 0; field < field_count; field++)
        row[field] = isfinite(symbol) && symbol > 0 ? row[field] / symbol : 0;
}

static int compute_principal_rank(const Discretisation *discretisation, const RowBlock *gap,
                                  int *field) {
    const PatchElement *cell = gap->cells[0];
    int n = discretisation->field_count, rank = 0;
    Arena scratch = {0};
    double *rows = ARENA_ARRAY(&scratch, double, (n + 1) * n);
    for (int k = 0; k < cell->blocks.count; k++) {
        RowBlock block = *cell->blocks.items[k];
        if (block.term->kind != PATCH_TERM_INTERIOR)
            continue;
        block.points = gap->points;
        block.normals = gap->normals;
        BlockValues values = block_evaluate(discretisation, &block, false);
        for (int c = 0; c < block.component_count && rank < n; c++) {
            double *row = rows + rank * n;
            cblas_dscal(n, 0, row, 1);
            compute_principal_row(&values, block.components[c], n, row);
            for (int i = 0; i < rank; i++) // Gram-Schmidt
                cblas_daxpy(n, -cblas_ddot(n, rows + i * n, 1, row, 1), rows + i * n, 1, row, 1);
            double norm = cblas_dnrm2(n, row, 1);
            if (norm <= MIN_PRINCIPAL_FRACTION)
                continue;
            *field = (int)cblas_idamax(n, row, 1);
            cblas_dscal(n, 1 / norm, row, 1);
            rank++;
        }
        block_free_values(&values);
    }
    arena_free(&scratch);
    return rank;
}

bool coverage_find_missing_condition(const Discretisation *discretisation, double *location,
                                     int *field) {
    for (int i = 0; i < discretisation->blocks.count; i++) {
        const RowBlock *block = discretisation->blocks.items[i];
        int candidate = 0;
        if (!block->is_gap ||
            compute_principal_rank(discretisation, block, &candidate) <= block->condition_count)
            continue;
        *field = candidate;
        for (int axis = 0; axis < discretisation->axis_count; axis++)
            location[axis] = block->points->coordinates[axis * block->points->stride];
        return true;
    }
    return false;
}
