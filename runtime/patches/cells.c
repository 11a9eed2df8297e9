#include "runtime/patches/cells.h"

#include "abi/patch_evaluation.h"
#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

// A leaf's rows have the weight sqrt(relative size). Their low moments, which carry conservation,
// have a constant weight instead, or at most MAX_MOMENT_GAIN times the weight of the rest.
static const double MOMENT_WEIGHTS[MAX_PATCH_AXES] = {30, 300, 1000}; // by the number of axes
static constexpr double MAX_MOMENT_GAIN = 3e4;

static const uint8_t NO_ORDERS[MAX_PATCH_AXES] = {0};

void cell_analyse_fields(const Discretisation *discretisation, const double *point,
                         CellField *fields) {
    const PatchProblem *problem = discretisation->problem;
    Arena scratch = {0};
    const double *guards = kernel_evaluate_point(&scratch, problem->regions, point);
    for (int i = 0; i < discretisation->field_count; i++) {
        fields[i] = (CellField){.column = -1, .scale = 1};
        memcpy(fields[i].orders, problem->fields[i].min_orders, sizeof fields[i].orders);
    }
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        if (term->kind != PATCH_TERM_INTERIOR || !guard_holds(guards, term->guard))
            continue;
        for (const PatchEntry *entry = term->entries; entry < term->entries + term->entry_count;
             entry++) {
            const PatchChannel *channel = &term->channels[entry->channel];
            CellField *field = &fields[channel->field];
            if (!guard_holds(guards, entry->guard))
                continue;
            field->column = 0;
            for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
                if (channel->orders[axis] > field->orders[axis])
                    field->orders[axis] = channel->orders[axis];
        }
    }
    arena_free(&scratch);
}

// Whether a component of an equation has no derivative along some axis.
static bool has_algebraic_axis(const PatchProblem *problem, int axis_count) {
    for (const PatchTerm *term = problem->terms; term < problem->terms + problem->term_count;
         term++) {
        unsigned axes = 0;
        for (int i = 0; i < term->entry_count && term->kind == PATCH_TERM_INTERIOR; i++) {
            for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
                axes |= (unsigned)(term->channels[term->entries[i].channel].orders[axis] > 0)
                        << axis;
            if (i + 1 < term->entry_count &&
                term->entries[i + 1].component == term->entries[i].component)
                continue;
            if (axes != (1U << axis_count) - 1)
                return true;
            axes = 0;
        }
    }
    return false;
}

// With degree + 1 points an algebraic equation would be interpolated, and show no residual. Two
// more show its error of either parity.
static int count_interior_points(const Discretisation *discretisation, const PatchElement *cell) {
    if (has_algebraic_axis(discretisation->problem, discretisation->axis_count))
        return cell->space->degree + 3;
    return cell->space->degree +
           (cell->leaf->cut_count > 0 || discretisation->axis_count == 1 ? 2 : 1);
}

static const PointSet *create_interior(Arena *arena, const Discretisation *discretisation,
                                       const PatchElement *cell) {
    const TreeNode *leaf = cell->leaf;
    Arena scratch = {0};
    CutBox cut = {discretisation->tree->map->gauss,
                  cell->part->box,
                  leaf->cuts,
                  leaf->cut_count,
                  count_interior_points(discretisation, cell),
                  false};
    CutRule rule = cut_box_integrate(&scratch, &cut, -1);
    int count = 0;
    for (int i = 0; i < rule.count; i++)
        if (cut_get_signs(leaf->cuts, leaf->cut_count, rule.nodes[i].x) == cell->part->signs)
            rule.nodes[count++] = rule.nodes[i];
    if (count == 0) {
        rule.nodes[count] = (CutNode){.weight = cell->part->volume};
        memcpy(rule.nodes[count++].x, cell->part->point, sizeof cell->part->point);
    }
    rule.count = count;
    const PointSet *points = points_create(arena, discretisation->axis_count, rule,
                                           (1U << discretisation->axis_count) - 1, (TraceSpace){});
    arena_free(&scratch);
    return points;
}

void cell_initialise(Arena *arena, const Discretisation *discretisation, TreeNode *leaf, int part,
                     PatchElement *cell) {
    const PolynomialSpace *space =
        &discretisation->spaces[leaf->degree + discretisation->degree_offset];
    int count = discretisation->field_count * space->size;
    *cell =
        (PatchElement){.index = -1,
                       .leaf = leaf,
                       .part = &leaf->parts[part],
                       .space = space,
                       .rank = space->size,
                       .fields = ARENA_ARRAY(arena, CellField, discretisation->field_count),
                       .coefficients = ARENA_ARRAY(arena, double, count),
                       .linearised = ARENA_ARRAY(arena, double, count),
                       .modes = ARENA_ARRAY(arena, double, count * discretisation->mode_count),
                       .saved = ARENA_ARRAY(arena, double, count),
                       .weight = sqrt(tree_get_relative_size(discretisation->tree, &leaf->box))};
    cell->moment_weight =
        fmin(MOMENT_WEIGHTS[discretisation->axis_count - 1], MAX_MOMENT_GAIN * cell->weight);
    cell->interior = create_interior(arena, discretisation, cell);
    if (leaf->cut_count > 0)
        cell->transform =
            basis_orthonormalise(arena, space, &cell->part->box, cell->interior, &cell->rank);
    cell_analyse_fields(discretisation, cell->part->point, cell->fields);
    for (CellField *field = cell->fields; field < cell->fields + discretisation->field_count;
         field++)
        if (field->column == 0) {
            field->column = cell->element.column_count;
            cell->element.column_count += cell->rank;
        }
}

static void add_unknowns(const PatchElement *cell, double factor, const double *unknowns,
                         double *coefficients) {
    int size = cell->space->size;
    if (cell->transform)
        cblas_dgemv(CblasColMajor, CblasNoTrans, size, cell->rank, factor, cell->transform, size,
                    unknowns, 1, 1, coefficients, 1);
    else
        cblas_daxpy(size, factor, unknowns, 1, coefficients, 1);
}

void cell_add_step(const PatchElement *cell, int field_count, double factor, const double *step,
                   double *coefficients) {
    for (int i = 0; i < field_count; i++)
        if (cell->fields[i].column >= 0)
            add_unknowns(cell, factor, step + cell->fields[i].column,
                         coefficients + i * cell->space->size);
}

// The weighted values of the cell's orthonormal basis at its interior points, from malloc.
static double *tabulate_unknowns(const PatchElement *cell) {
    const PointSet *points = cell->interior;
    int m = points->count, n = cell->space->size;
    double *matrix = matrix_allocate((size_t)m * n, true);
    BasisTable table = basis_tabulate(cell->space, &cell->part->box, points, NO_ORDERS);
    basis_accumulate(&table, NO_ORDERS, points->root_weights, matrix, (size_t)m);
    basis_free(&table);
    if (!cell->transform)
        return matrix;
    double *orthonormal = matrix_allocate((size_t)m * cell->rank, false);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, cell->rank, n, 1, matrix, m,
                cell->transform, n, 0, orthonormal, m);
    free(matrix);
    return orthonormal;
}

// Expands values at the interior points, which it overwrites, less `offset`.
static void expand_about(const PatchElement *cell, const double *basis, double offset,
                         double *values, double *unknowns) {
    int m = cell->interior->count;
    for (int i = 0; i < m; i++)
        values[i] = (values[i] - offset) * cell->interior->root_weights[i];
    // The last columns are inexact, so each takes only what the earlier ones have left.
    for (int k = 0; k < cell->rank; k++, basis += m) {
        unknowns[k] = cblas_ddot(m, basis, 1, values, 1);
        cblas_daxpy(m, -unknowns[k], basis, 1, values, 1);
    }
}

// A constant is taken out first, so that it stays exact, and is returned.
static double expand_values(const PatchElement *cell, const double *basis, double *values,
                            double *unknowns) {
    double offset = values[cell->interior->count / 2];
    expand_about(cell, basis, offset, values, unknowns);
    return offset;
}

// Sets `polynomials` from rows of values, which run through the fields again and again.
static void project_values(const Discretisation *discretisation, const PatchElement *cell,
                           double *values, int row_count, double *polynomials) {
    double *basis = tabulate_unknowns(cell), *unknowns = matrix_allocate((size_t)cell->rank, false);
    for (int row = 0; row < row_count; row++) {
        double *coefficients = polynomials + row * cell->space->size;
        if (cell->fields[row % discretisation->field_count].column < 0)
            continue;
        coefficients[0] =
            expand_values(cell, basis, values + row * cell->interior->stride, unknowns);
        add_unknowns(cell, 1, unknowns, coefficients);
    }
    free(unknowns);
    free(basis);
}

void cell_compute_energies(const PatchElement *cell, int field_count, double *energies) {
    int size = cell->space->size;
    double *basis = cell->transform ? tabulate_unknowns(cell) : nullptr;
    double *unknowns = matrix_allocate((size_t)size + (size_t)cell->interior->stride, true);
    BasisTable table =
        basis ? basis_tabulate(cell->space, &cell->part->box, cell->interior, NO_ORDERS)
              : (BasisTable){};
    for (int field = 0; field < field_count; field++) {
        const double *coefficients = cell->coefficients + field * size;
        if (basis) {
            basis_evaluate(&table, NO_ORDERS, coefficients, unknowns + size);
            expand_values(cell, basis, unknowns + size, unknowns);
        }
        for (int k = 0; k < size; k++)
            energies[k] += pow((basis ? unknowns : coefficients)[k] / cell->fields[field].scale, 2);
    }
    basis_free(&table);
    free(unknowns);
    free(basis);
}

// Both spaces list their products in the same order, so the smaller is a subsequence.
static void copy_coefficients(const PolynomialSpace *smaller, const double *from,
                              const PolynomialSpace *larger, double *to, int row_count) {
    for (int i = 0, k = 0; i < larger->size && k < smaller->size; i++) {
        if (memcmp(larger->exponents[i], smaller->exponents[k], MAX_PATCH_AXES) != 0)
            continue;
        for (int row = 0; row < row_count; row++)
            to[row * larger->size + i] = from[row * smaller->size + k];
        k++;
    }
}

// Transfers `row_count` polynomials, which run through the fields again and again.
static void transfer_polynomials(const Discretisation *discretisation, const PatchElement *source,
                                 const double *from, const PatchElement *cell, double *to,
                                 int row_count) {
    if (source->part == cell->part && source->space->degree <= cell->space->degree) {
        copy_coefficients(source->space, from, cell->space, to, row_count);
        return;
    }
    int stride = cell->interior->stride;
    double *values = matrix_allocate((size_t)row_count * stride, false);
    BasisTable table = basis_tabulate(source->space, &source->part->box, cell->interior, NO_ORDERS);
    for (int row = 0; row < row_count; row++)
        basis_evaluate(&table, NO_ORDERS, from + row * source->space->size, values + row * stride);
    basis_free(&table);
    project_values(discretisation, cell, values, row_count, to);
    free(values);
}

void cell_transfer(const Discretisation *discretisation, const PatchElement *source,
                   PatchElement *cell) {
    int field_count = discretisation->field_count;
    if (discretisation->mode_count > 0)
        transfer_polynomials(discretisation, source, source->modes, cell, cell->modes,
                             discretisation->mode_count * field_count);
    else
        transfer_polynomials(discretisation, source, source->coefficients, cell, cell->coefficients,
                             field_count);
}

void cell_load_mode(const Discretisation *discretisation, PatchElement *cell, int mode) {
    size_t count = cell_count_coefficients(discretisation, cell);
    memcpy(cell->coefficients, cell->modes + (size_t)mode * count, count * sizeof(double));
}

void cell_store_mode(const Discretisation *discretisation, PatchElement *cell, int mode) {
    size_t count = cell_count_coefficients(discretisation, cell);
    memcpy(cell->modes + (size_t)mode * count, cell->coefficients, count * sizeof(double));
}

void cell_expand_modes(const Discretisation *discretisation, const PatchElement *cell, int count,
                       double *unknowns, size_t stride) {
    int size = cell->space->size, field_count = discretisation->field_count;
    double *basis = cell->transform ? tabulate_unknowns(cell) : nullptr;
    double *values = matrix_allocate((size_t)cell->interior->stride, false);
    BasisTable table =
        basis ? basis_tabulate(cell->space, &cell->part->box, cell->interior, NO_ORDERS)
              : (BasisTable){};
    for (int row = 0; row < count * field_count; row++) {
        int column = cell->fields[row % field_count].column;
        if (column < 0)
            continue;
        double *own = unknowns + (size_t)(row / field_count) * stride + column;
        if (basis) {
            basis_evaluate(&table, NO_ORDERS, cell->modes + row * size, values);
            expand_about(cell, basis, 0, values, own);
        } else {
            cblas_dcopy(size, cell->modes + row * size, 1, own, 1);
        }
    }
    basis_free(&table);
    free(values);
    free(basis);
}

void patches_sample(const PatchSolution *solution, const PatchChannel *channel,
                    const PointSet *points, int fixed_axis, double *values) {
    double previous[MAX_PATCH_AXES] = {NAN};
    for (int i = 0; i < points->stride; i++) {
        double point[MAX_PATCH_AXES] = {0};
        for (int axis = 0; axis < points->axis_count; axis++)
            point[axis] = axis == fixed_axis ? solution->high[axis]
                                             : points->coordinates[axis * points->stride + i];
        if (point[0] == previous[0] && point[1] == previous[1] && point[2] == previous[2]) {
            values[i] = values[i - 1];
            continue;
        }
        double value =
            patch_cell_evaluate(solution, patch_find_cell(solution, channel->field, point),
                                channel->field, channel->orders, point);
        values[i] = isnan(value) ? 0 : value;
        memcpy(previous, point, sizeof point);
    }
}

void cell_set_first_guess(const Discretisation *discretisation, PatchElement *cell) {
    const PointSet *points = cell->interior;
    const StartState *start = &discretisation->start;
    size_t count = (size_t)discretisation->field_count * points->stride;
    double *values = matrix_allocate(count, false);
    if (!start->solution)
        discretisation->problem->guess->function(points->coordinates, values,
                                                 (size_t)points->stride);
    for (int field = 0; field < discretisation->field_count && start->solution; field++)
        patches_sample(start->solution, &(PatchChannel){.field = field}, points,
                       start->is_previous_window ? discretisation->problem->march_axis : -1,
                       values + field * points->stride);
    for (size_t i = 0; i < count; i++)
        values[i] = isfinite(values[i]) ? values[i] : 0;
    project_values(discretisation, cell, values, discretisation->field_count, cell->coefficients);
    free(values);
}

void cell_compute_moments(const PatchElement *cell, const double *coefficients, double *mean,
                          double *variance) {
    if (!cell->transform) {
        *mean = coefficients[0];
        *variance = cblas_ddot(cell->space->size - 1, coefficients + 1, 1, coefficients + 1, 1);
        return;
    }
    const PointSet *points = cell->interior;
    double *values = matrix_allocate((size_t)points->stride, false);
    BasisTable table = basis_tabulate(cell->space, &cell->part->box, points, NO_ORDERS);
    basis_evaluate(&table, NO_ORDERS, coefficients, values);
    basis_free(&table);
    *mean = *variance = 0;
    for (int i = 0; i < points->count; i++)
        *mean += points->root_weights[i] * points->root_weights[i] * values[i];
    for (int i = 0; i < points->count; i++)
        *variance += pow(points->root_weights[i] * (values[i] - *mean), 2);
    free(values);
}
