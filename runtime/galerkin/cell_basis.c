#include "runtime/galerkin/cell_basis.h"

#include "runtime/galerkin/cut_rules.h"
#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A basis function with larger Legendre coefficients would be mostly rounding error.
static constexpr double MAX_COEFFICIENT_NORM = 1e8;

double *tabulate_products(Arena *arena, const PolynomialSpace *space, const AxisBox *box,
                          const PointSet *points) {
    const uint8_t orders[MAX_PATCH_AXES] = {0};
    double *values = ARENA_ARRAY(arena, double, (size_t)points->stride * space->size);
    double *ones = ARENA_ARRAY(arena, double, points->stride);
    for (int i = 0; i < points->stride; i++)
        ones[i] = 1;
    PointSet padded = *points;
    padded.count = points->stride;
    BasisTable table = basis_tabulate(space, box, &padded, orders);
    basis_accumulate(&table, orders, ones, values, (size_t)points->stride);
    basis_free(&table);
    return values;
}

// The upper triangle R of the weighted table's QR factorisation, as a square matrix.
static double *factor_table(Arena *scratch, const PointSet *points, const double *table, int n) {
    int rows = points->count > n ? points->count : n;
    double *matrix = ARENA_ARRAY(scratch, double, (size_t)rows *n);
    double *triangle = ARENA_ARRAY(scratch, double, n *n);
    for (size_t j = 0; j < (size_t)n; j++)
        for (int i = 0; i < points->count; i++)
            matrix[i + j * rows] = points->root_weights[i] * table[i + j * points->stride];
    matrix_triangularise(matrix, rows, n);
    for (size_t j = 0; j < (size_t)n; j++)
        memcpy(triangle + j * n, matrix + j * rows, (j + 1) * sizeof *matrix);
    return triangle;
}

OrthonormalBasis orthonormalise_products(Arena *arena, const PolynomialSpace *space,
                                         const AxisBox *box, const PointSet *points) {
    Arena scratch = {0};
    int n = space->size, size = 0, *indices = ARENA_ARRAY(arena, int, n);
    const double *products = tabulate_products(&scratch, space, box, points);
    const double *triangle = factor_table(&scratch, points, products, n);
    // Each column is R times a function's Legendre coefficients, and then those coefficients.
    double *columns = ARENA_ARRAY(&scratch, double, 2 * n * n);
    for (int j = 0; j < n; j++) {
        double *column = columns + 2 * n * size;
        memcpy(column, triangle + j * n, (size_t)n * sizeof *column);
        memset(column + n, 0, (size_t)n * sizeof *column);
        column[n + j] = 1;
        indices[size] = j;
        size += orthonormalise_column(columns, size, n, 2 * n, 0) &&
                cblas_dnrm2(n, column + n, 1) < MAX_COEFFICIENT_NORM;
    }
    double *to_legendre = ARENA_ARRAY(arena, double, n *size);
    double *from_legendre = ARENA_ARRAY(arena, double, size *n);
    double *table = ARENA_ARRAY(arena, double, (size_t)points->stride *size);
    for (int j = 0; j < size; j++)
        memcpy(to_legendre + j * n, columns + (2 * j + 1) * n, (size_t)n * sizeof *columns);
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, size, n, n, 1, columns, 2 * n, triangle, n,
                0, from_legendre, size);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, points->stride, size, n, 1, products,
                points->stride, to_legendre, n, 0, table, points->stride);
    arena_free(&scratch);
    return (OrthonormalBasis){size, indices, table, to_legendre, from_legendre};
}

double *cell_tabulate(Arena *arena, const HybridCell *cell, const PointSet *points) {
    double *products = tabulate_products(arena, cell->space, &cell->part->box, points);
    if (!cell->to_legendre)
        return products;
    double *table = ARENA_ARRAY(arena, double, (size_t)points->stride * cell->size);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, points->stride, cell->size,
                cell->space->size, 1, products, points->stride, cell->to_legendre,
                cell->space->size, 0, table, points->stride);
    return table;
}

void multiply_tables(const PointSet *points, const double *left, int left_count,
                     const double *weights, const double *right, int right_count, double *result) {
    size_t count = (size_t)points->count;
    double *weighted = matrix_allocate(count * left_count, false);
    for (size_t j = 0; j < (size_t)left_count; j++)
        for (size_t i = 0; i < count; i++)
            weighted[i + j * count] = weights[i] * left[i + j * points->stride];
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, left_count, right_count, points->count, 1,
                weighted, points->count, right, points->stride, 0, result, left_count);
    free(weighted);
}

// The derivative along `axis` on the Legendre coefficients of a box of that width.
static double *differentiate_products(Arena *arena, const PolynomialSpace *space, int axis,
                                      double width) {
    int n = space->size;
    double *matrix = ARENA_ARRAY(arena, double, n *n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < j; i++) {
            const uint8_t *to = space->exponents[i], *from = space->exponents[j];
            int a = (axis + 1) % MAX_PATCH_AXES, b = (axis + 2) % MAX_PATCH_AXES;
            if (to[a] == from[a] && to[b] == from[b] && (from[axis] - to[axis]) % 2 == 1)
                matrix[i + j * n] = 2 / width * sqrt((2.0 * to[axis] + 1) * (2.0 * from[axis] + 1));
        }
    return matrix;
}

static const double *create_derivatives(Arena *arena, const HybridMesh *mesh,
                                        const HybridCell *cell) {
    Arena scratch = {0};
    int n = cell->space->size, rows = cell->gradient_size;
    double *derivatives = ARENA_ARRAY(arena, double, mesh->space_count * rows * cell->size);
    double *product = ARENA_ARRAY(&scratch, double, rows *n);
    for (int axis = 0; axis < mesh->space_count; axis++) {
        const double *matrix = differentiate_products(&scratch, cell->space, axis,
                                                      box_get_width(&cell->part->box, axis));
        double *result = derivatives + axis * rows * cell->size;
        for (int j = 0; j < n && !cell->to_legendre; j++)
            memcpy(result + j * rows, matrix + j * n, (size_t)rows * sizeof *result);
        if (!cell->to_legendre)
            continue;
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, rows, n, n, 1, cell->from_legendre,
                    cell->size, matrix, n, 0, product, rows);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, rows, cell->size, n, 1, product,
                    rows, cell->to_legendre, n, 0, result, rows);
    }
    arena_free(&scratch);
    return derivatives;
}

const double *tabulate_box(Arena *arena, const HybridMesh *mesh, int degree) {
    CutBox cut = {.gauss = mesh->tree->map->gauss, .point_count = count_rule_points(degree)};
    for (int axis = 0; axis < mesh->space_count; axis++)
        cut.box.high[axis] = 1;
    const PointSet *points =
        points_copy_rule(arena, mesh->space_count, cut_box_integrate(arena, &cut, -1));
    return tabulate_products(arena, &mesh->spaces[degree], &cut.box, points);
}

static int count_prefix(const HybridMesh *mesh, const HybridCell *cell, int degree) {
    int count = 0;
    while (count < cell->size && cell->indices[count] < mesh->spaces[degree].size)
        count++;
    return count;
}

void cell_create_basis(Arena *arena, const HybridMesh *mesh, TreeNode *leaf, int part,
                       HybridCell *cell) {
    Arena scratch = {0};
    int degree = leaf->degree + mesh->degree_offset;
    *cell = (HybridCell){.leaf = leaf, .part = &leaf->parts[part], .space = &mesh->spaces[degree]};
    cell->points = points_copy_rule(
        arena, mesh->space_count,
        integrate_part(&scratch, mesh->tree, leaf, cell->part, count_rule_points(degree)));
    arena_free(&scratch);
    if (leaf_is_cut(leaf)) {
        OrthonormalBasis basis =
            orthonormalise_products(arena, cell->space, &cell->part->box, cell->points);
        cell->size = basis.size;
        cell->indices = basis.indices;
        cell->table = basis.table;
        cell->to_legendre = basis.to_legendre;
        cell->from_legendre = basis.from_legendre;
    } else {
        int *indices = ARENA_ARRAY(arena, int, cell->space->size);
        for (; cell->size < cell->space->size; cell->size++)
            indices[cell->size] = cell->size;
        cell->indices = indices;
        cell->table = mesh->box_tables[degree];
    }
    cell->gradient_size = count_prefix(mesh, cell, get_trace_degree(mesh, cell));
    cell->multiplier_size = count_prefix(mesh, cell, degree - 1);
    cell->derivatives = create_derivatives(arena, mesh, cell);
}
