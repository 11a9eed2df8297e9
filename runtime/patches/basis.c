#include "runtime/patches/basis.h"

#include "support/assume.h"

#include "abi/patch_problem.h"
#include "runtime/linalg/multifrontal.h"

#include <cblas.h>
#include <lapack.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Moments up to this total degree carry the conservation laws. By the number of axes, from 1.
static const int MOMENT_DEGREES[MAX_PATCH_AXES] = {3, 3, 2};

// Pivoted QR assumes that coefficients decay by this factor with each degree, and drops the
// products that then add less than RANK_TOLERANCE.
static constexpr double COEFFICIENT_DECAY = 0.5;
static constexpr double RANK_TOLERANCE = 1e-12;

PolynomialSpace space_create(Arena *arena, unsigned axes, int degree, bool is_euclidean) {
    PolynomialSpace space = {.degree = degree};
    int limits[MAX_PATCH_AXES], capacity = 1;
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        limits[axis] = axes >> axis & 1U ? degree : 0;
        capacity *= limits[axis] + 1;
    }
    space.exponents = arena_alloc(arena, (size_t)capacity, sizeof *space.exponents);
    for (int total = 0; total <= (is_euclidean ? 2 : 1) * degree; total++)
        for (int k = 0; k <= limits[2]; k++)
            for (int j = 0; j <= limits[1]; j++) {
                int i = total - j - k;
                if (i >= 0 && i <= limits[0] && i * i + j * j + k * k <= degree * degree)
                    memcpy(space.exponents[space.size++],
                           (uint8_t[]){(uint8_t)i, (uint8_t)j, (uint8_t)k}, MAX_PATCH_AXES);
            }
    return space;
}

const PolynomialSpace *spaces_create(Arena *arena, int axis_count) {
    PolynomialSpace *spaces = ARENA_ARRAY(arena, PolynomialSpace, MAX_PATCH_DEGREE + 1);
    for (int degree = 0; degree <= MAX_PATCH_DEGREE; degree++)
        spaces[degree] = space_create(arena, (1U << axis_count) - 1, degree, axis_count < 3);
    return spaces;
}

int space_get_dense_index(const PolynomialSpace *space, int index) {
    const uint8_t *k = space->exponents[index];
    return k[0] + (space->degree + 1) * (k[1] + (space->degree + 1) * k[2]);
}

// legendre_tabulate() with the points along the vector lanes.
VECTORISED static void tabulate_axis(int degree, int max_order, double low, double slope,
                                     const double *restrict x, int stride, double *restrict table) {
    size_t order_stride = (size_t)(degree + 1) * (size_t)stride;
    for (int j = 0; j <= max_order; j++) {
        double *row = table + j * order_stride, previous_root = 0;
        for (int i = 0; i < stride; i++)
            row[i] = j == 0;
        for (int k = 1; k <= degree; k++, row += stride) {
            double root = k / sqrt(4.0 * k * k - 1), scale = 1 / root;
            const double *before = k > 1 ? row - stride : row,
                         *lower = j ? row - order_stride : row;
#pragma omp simd
            for (int i = 0; i < stride; i++)
                row[stride + i] = (((x[i] - low) * slope - 1) * row[i] + j * slope * lower[i] -
                                   previous_root * before[i]) *
                                  scale;
            previous_root = root;
        }
    }
}

BasisTable basis_tabulate(const PolynomialSpace *space, const AxisBox *box, const PointSet *points,
                          const uint8_t *max_orders) {
    size_t order_stride = (size_t)(space->degree + 1) * (size_t)points->stride, total = 0;
    for (int axis = 0; axis < points->axis_count; axis++)
        total += (max_orders[axis] + 1U) * order_stride;
    BasisTable table = {space, points, {matrix_allocate(total, false)}};
    for (int axis = 0; axis < points->axis_count; axis++) {
        if (axis > 0)
            table.factors[axis] =
                table.factors[axis - 1] + (max_orders[axis - 1] + 1U) * order_stride;
        double width = box_get_width(box, axis);
        tabulate_axis(space->degree, max_orders[axis], box->low[axis], width > 0 ? 2 / width : 0,
                      points->coordinates + axis * points->stride, points->stride,
                      table.factors[axis]);
    }
    return table;
}

void basis_free(BasisTable *table) {
    free(table->factors[0]);
    table->factors[0] = nullptr;
}

// An axis that is not used gives the constant 1. NULL if the derivative of the factor is 0.
static inline const double *get_factor(const BasisTable *table, const uint8_t *orders, int index,
                                       int axis) {
    if (axis >= table->points->axis_count)
        return table->factors[0];
    int exponent = table->space->exponents[index][axis];
    ASSUME(table->factors[axis]);
    return exponent < orders[axis]
               ? nullptr
               : table->factors[axis] +
                     (orders[axis] * (table->space->degree + 1) + exponent) * table->points->stride;
}

VECTORISED void basis_evaluate(const BasisTable *table, const uint8_t *orders,
                               const double *coefficients, double *restrict values) {
    int stride = table->points->stride;
    memset(values, 0, (size_t)stride * sizeof *values);
    for (int index = table->space->size; index-- > 0;) {
        const double *a = get_factor(table, orders, index, 0),
                     *b = get_factor(table, orders, index, 1);
        const double *c = get_factor(table, orders, index, 2);
        double coefficient = coefficients[index];
        if (a && b && c && coefficient != 0)
#pragma omp simd
            for (int i = 0; i < stride; i++)
                values[i] += coefficient * a[i] * b[i] * c[i];
    }
}

VECTORISED void basis_accumulate(const BasisTable *table, const uint8_t *orders,
                                 const double *weights, double *restrict matrix, size_t leading) {
    int count = table->points->count;
    for (int index = 0; index < table->space->size; index++, matrix += leading) {
        const double *a = get_factor(table, orders, index, 0),
                     *b = get_factor(table, orders, index, 1);
        const double *c = get_factor(table, orders, index, 2);
        if (a && b && c)
#pragma omp simd
            for (int i = 0; i < count; i++)
                matrix[i] += weights[i] * a[i] * b[i] * c[i];
    }
}

bool orthonormalise_column(double *columns, int index, int rows, int length, double tolerance) {
    double *column = columns + index * length;
    for (int pass = 0; pass < 2; pass++)
        for (int k = 0; k < index; k++)
            cblas_daxpy(length, -cblas_ddot(rows, columns + k * length, 1, column, 1),
                        columns + k * length, 1, column, 1);
    double norm = sqrt(cblas_ddot(rows, column, 1, column, 1));
    for (int i = 0; i < length; i++)
        column[i] /= norm;
    return norm > tolerance;
}

// Orthonormal weighted polynomials on the points. Each column has `part_count` parts: its values,
// and then its derivatives along each axis.
static double *create_modes(Arena *arena, const PointSet *points, unsigned axes, int degree,
                            int part_count, int *mode_count) {
    PolynomialSpace space = space_create(arena, axes, degree, false);
    AxisBox box = {};
    for (int axis = 0; axis < points->axis_count; axis++) {
        const double *x = points->coordinates + axis * points->stride;
        box.low[axis] = box.high[axis] = x[0];
        for (int i = 0; i < points->count; i++) {
            box.low[axis] = x[i] < box.low[axis] ? x[i] : box.low[axis];
            box.high[axis] = x[i] > box.high[axis] ? x[i] : box.high[axis];
        }
    }
    uint8_t max_order = part_count > 1;
    BasisTable table =
        basis_tabulate(&space, &box, points, (uint8_t[]){max_order, max_order, max_order});
    int count = points->count, length = part_count * count;
    double *modes = ARENA_ARRAY(arena, double, space.size *length);
    for (int part = 0; part < part_count; part++)
        basis_accumulate(&table, (uint8_t[]){part == 1, part == 2, part == 3}, points->root_weights,
                         modes + part * count, (size_t)length);
    basis_free(&table);
    *mode_count = 0;
    for (int k = 0; k < space.size; k++) {
        memmove(modes + *mode_count * length, modes + k * length, (size_t)length * sizeof *modes);
        *mode_count += orthonormalise_column(modes, *mode_count, count, length, 1e-6);
    }
    return modes;
}

static void add_edge_moments(PointSet *points, unsigned axes, const double *modes, int mode_count) {
    int count = points->count, part_count = 1 + points->axis_count;
    for (int part = 1; part < part_count; part++)
        for (int k = 0; k < points->moment_count && (axes >> (part - 1) & 1U); k++) {
            int total = points->moment_count + points->edge_moment_count;
            double *column = points->moments + total * count;
            memset(column, 0, (size_t)count * sizeof *column);
            for (const double *mode = modes; mode < modes + mode_count * part_count * count;
                 mode += part_count * count)
                cblas_daxpy(
                    count,
                    cblas_ddot(count, points->moments + k * count, 1, mode + part * count, 1), mode,
                    1, column, 1);
            points->edge_moment_count += orthonormalise_column(
                points->moments, total, count, count, 1e-3 * cblas_dnrm2(count, column, 1));
        }
}

// Completes the moments to a basis of the traces, where that has fewer members than there are
// points.
static void add_trace_modes(Arena *arena, Arena *scratch, PointSet *points, unsigned axes,
                            TraceSpace traces) {
    int count = points->count, part_count = traces.has_edge_moments ? 1 + points->axis_count : 1,
        mode_count = 0;
    const double *modes =
        create_modes(scratch, points, axes, traces.degree, part_count, &mode_count);
    double *columns = ARENA_ARRAY(arena, double, (mode_count + points->moment_count + 1) * count);
    points->moments =
        memcpy(columns, points->moments, (size_t)points->moment_count * count * sizeof *columns);
    if (traces.has_edge_moments)
        add_edge_moments(points, axes, modes, mode_count);
    if (points->axis_count < 3)
        return;
    points->row_count = points->moment_count + points->edge_moment_count;
    for (int k = 0; k < mode_count && points->row_count < mode_count; k++) {
        memcpy(columns + points->row_count * count, modes + k * part_count * count,
               (size_t)count * sizeof *modes);
        points->row_count += orthonormalise_column(columns, points->row_count, count, count, 1e-3);
    }
    points->has_modal_rows = true;
}

PointSet *points_copy_rule(Arena *arena, int axis_count, CutRule rule) {
    PointSet *points = ARENA_NEW(arena, PointSet);
    int stride = (rule.count + POINTWISE_TILE - 1) / POINTWISE_TILE * POINTWISE_TILE;
    *points = (PointSet){.axis_count = axis_count,
                         .count = rule.count,
                         .row_count = rule.count,
                         .stride = stride,
                         .coordinates = ARENA_ARRAY(arena, double, axis_count *stride),
                         .root_weights = ARENA_ARRAY(arena, double, stride)};
    for (int i = 0; i < rule.count; i++)
        points->measure += rule.nodes[i].weight;
    for (int i = 0; i < stride; i++) {
        const CutNode *node = &rule.nodes[i < rule.count ? i : rule.count - 1];
        for (int axis = 0; axis < axis_count; axis++)
            points->coordinates[axis * stride + i] = node->x[axis];
        points->root_weights[i] = sqrt(node->weight / points->measure);
    }
    return points;
}

PointSet *points_create(Arena *arena, int axis_count, CutRule rule, unsigned axes,
                        TraceSpace traces) {
    PointSet *points = points_copy_rule(arena, axis_count, rule);
    Arena scratch = {0};
    ASSUME(axis_count >= 1 && axis_count <= MAX_PATCH_AXES);
    const double *modes = create_modes(&scratch, points, axes, MOMENT_DEGREES[axis_count - 1], 1,
                                       &points->moment_count);
    points->moments = ARENA_COPY(arena, double, modes, points->moment_count *rule.count);
    if (traces.has_edge_moments || (traces.degree > 0 && axis_count > 2))
        add_trace_modes(arena, &scratch, points, axes, traces);
    arena_free(&scratch);
    return points;
}

double *basis_orthonormalise(Arena *arena, const PolynomialSpace *space, const AxisBox *box,
                             const PointSet *points, int *rank) {
    const uint8_t orders[MAX_PATCH_AXES] = {0};
    int m = points->count, n = space->size, rows = m > n ? m : n, work_size = 40 * (n + 1),
        info = 0;
    double *matrix = matrix_allocate((size_t)rows * n + 2 * (size_t)n + work_size, true);
    double *scales = matrix + (size_t)rows * n, *reflectors = scales + n;
    BasisTable table = basis_tabulate(space, box, points, orders);
    basis_accumulate(&table, orders, points->root_weights, matrix, (size_t)rows);
    basis_free(&table);
    for (int j = 0; j < n; j++) {
        const uint8_t *k = space->exponents[j];
        scales[j] = pow(COEFFICIENT_DECAY, k[0] + k[1] + k[2]);
        cblas_dscal(m, scales[j], matrix + (size_t)j * rows, 1);
    }
    // Blocked QR first reduces the slower pivoted one to a square matrix.
    matrix_triangularise(matrix, rows, n);
    for (int j = 0; j < n; j++)
        memset(matrix + (size_t)j * rows + j + 1, 0, (size_t)(n - j - 1) * sizeof *matrix);
    Arena scratch = {0};
    int *pivots = ARENA_ARRAY(&scratch, int, n);
    LAPACK_dgeqp3(&n, &n, matrix, &rows, pivots, reflectors, reflectors + n, &work_size, &info);
    *rank = 1;
    while (*rank < n && fabs(matrix[(size_t)*rank * (rows + 1)]) > RANK_TOLERANCE)
        ++*rank;
    LAPACK_dtrtri("U", "N", rank, matrix, &rows, &info);
    double *transform = ARENA_ARRAY(arena, double, n **rank);
    for (int j = 0; j < *rank; j++)
        for (int i = 0; i <= j; i++)
            transform[pivots[i] - 1 + j * n] = scales[pivots[i] - 1] * matrix[i + (size_t)j * rows];
    arena_free(&scratch);
    free(matrix);
    return transform;
}
