// Reads fields of a PatchSolution at any point. Inline, since shared objects use it too.
#pragma once

#include "abi/patch_evaluation.h"
#include "abi/problem_info.h"

// Set the first five members, then move it. Reads at one point share the cell and its basis.
typedef struct {
    const PatchSolution *solution;
    const Domain *domain;
    const Field *fields;
    int first_field; // in `solution`, which is not 0 for a later mode of an eigenproblem
    uint8_t max_orders[MAX_SOLUTION_AXES]; // of the derivatives that will be read
    double point[MAX_SOLUTION_AXES];
    const PatchCell *cell;   // NULL until the first read, and outside the domain
    const Field *cell_field; // for which the cell was found
    PatchBasis basis;
} PatchCursor;

// Wraps periodic coordinates.
static inline void patch_cursor_move(PatchCursor *cursor, const double *point) {
    cursor->cell = NULL;
    for (int k = 0; k < cursor->solution->axis_count; k++) {
        const Axis *axis = &cursor->domain->axes[k];
        double x = point[k], period = axis->high - axis->low;
        bool wraps = axis->periodic && (x < axis->low || x > axis->high);
        cursor->point[k] = wraps ? x - period * floor((x - axis->low) / period) : x;
    }
}

static inline const PatchCell *patch_cursor_find_cell(const PatchCursor *cursor, int field) {
    // Twice what `eval` accepts as inside. Facets may be farther from the faces that replace them.
    const Shape *shape = cursor->domain->shape;
    const double max_distance = shape && shape->surface ? 2e-2 : 2e-3;
    const PatchSolution *solution = cursor->solution;
    const double *point = cursor->point;
    const PatchNode *node = solution->nodes;
    while (node->axis >= 0)
        node = &solution->nodes[node->children[point[node->axis] >= node->position]];
    const PatchCell *cell =
        node->cell_count == 1 && node->cut_count == 0 ? &solution->cells[node->first_cell] : NULL;
    for (int axis = 0; axis < solution->axis_count; axis++) {
        if (!isfinite(point[axis]))
            return NULL;
        if (cell && (point[axis] < cell->low[axis] || point[axis] > cell->high[axis]))
            cell = NULL;
    }
    if (cell && !isnan(*patch_cell_coefficients(solution, cell, field)))
        return cell;
    PatchSearch search = patch_search(solution, field, ~cursor->fields[field].axes, point);
    return search.best_distance <= max_distance ? search.best : NULL;
}

// The polynomial of `field`, before its bounds, differentiated orders[axis] times along each axis.
// NaN outside the domain, and where the field does not exist.
static inline double patch_cursor_read(PatchCursor *cursor, int field, const uint8_t *orders) {
    // A point just outside the domain may be many widths from a small cell, so the extrapolation of
    // the basis is limited.
    const double max_coordinate = 1.03125;
    const PatchSolution *solution = cursor->solution;
    const PatchCell *cell = cursor->cell;
    const Field *declaration = &cursor->fields[field];
    if (!cell || cursor->cell_field->axes != declaration->axes ||
        cursor->cell_field->region != declaration->region ||
        isnan(*patch_cell_coefficients(solution, cell, field))) {
        cell = cursor->cell = patch_cursor_find_cell(cursor, field);
        cursor->cell_field = declaration;
        if (!cell)
            return NAN;
        for (int axis = 0; axis < solution->axis_count; axis++) {
            double slope = 2 / (cell->high[axis] - cell->low[axis]);
            double s = (cursor->point[axis] - cell->low[axis]) * slope - 1;
            legendre_tabulate(patch_cell_get_degree(solution, cell, axis), cursor->max_orders[axis],
                              fabs(s) > max_coordinate ? copysign(max_coordinate, s) : s, slope,
                              cursor->basis.axes[axis]);
        }
    }
    return patch_cell_contract(solution, cell, cursor->first_field + field, orders, &cursor->basis);
}

// The value of a field with bounds, unless the solution maps them. NaN stays NaN.
static inline double field_clamp_value(const Field *field, double value) {
    if (value < field->low)
        return field->low;
    return value > field->high ? field->high : value;
}
