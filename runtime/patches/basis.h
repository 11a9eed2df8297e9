// Legendre products on a box, and their tables at sets of collocation points.
#pragma once

#include "geometry/cut/quadrature.h"

// The products whose exponents have a norm of at most `degree`, by total degree. The norm is
// Euclidean, but with three axes it is the sum, which halves the size.
typedef struct {
    int degree, size;
    uint8_t (*exponents)[MAX_PATCH_AXES];
} PolynomialSpace;

// In the axes of a bit mask. Unless `is_euclidean`, a lower degree gives a prefix.
PolynomialSpace space_create(Arena *arena, unsigned axes, int degree, bool is_euclidean);

// One for each degree up to MAX_PATCH_DEGREE.
const PolynomialSpace *spaces_create(Arena *arena, int axis_count);

// The position of a product in the dense array of a PatchCell.
int space_get_dense_index(const PolynomialSpace *space, int index);

// Arrays have rows of `stride` values, of which those past `count` repeat the last.
typedef struct {
    int axis_count, count, stride;
    double *coordinates;
    double *root_weights; // their squares sum to 1
    double measure;
    // Orthonormal columns of `count` values: the weighted polynomials of low degree, then the edge
    // moments, which complete the span of the moments of their tangential derivatives.
    double *moments;
    int moment_count, edge_moment_count;
    // A component has a row for each point or, with modal rows, for each column of `moments`, which
    // then go on to span all traces.
    int row_count;
    bool has_modal_rows;
} PointSet;

// The polynomials on a facet between two cells.
typedef struct {
    int degree; // or 0 for other points
    bool has_edge_moments;
} TraceSpace;

// Without moments.
PointSet *points_copy_rule(Arena *arena, int axis_count, CutRule rule);

// The moments are polynomials in the axes of a bit mask.
PointSet *points_create(Arena *arena, int axis_count, CutRule rule, unsigned axes,
                        TraceSpace traces);

// The one-dimensional factors of a basis and their derivatives, at each point.
typedef struct {
    const PolynomialSpace *space;
    const PointSet *points;
    double *factors[MAX_PATCH_AXES]; // [order][exponent][point]; one allocation, from malloc
} BasisTable;

BasisTable basis_tabulate(const PolynomialSpace *space, const AxisBox *box, const PointSet *points,
                          const uint8_t *max_orders);
void basis_free(BasisTable *table);

// values[point] = the derivative `orders` of the polynomial with these coefficients.
void basis_evaluate(const BasisTable *table, const uint8_t *orders, const double *coefficients,
                    double *values);

// matrix[point + index * leading] += weights[point] * the derivative `orders` of product `index`.
void basis_accumulate(const BasisTable *table, const uint8_t *orders, const double *weights,
                      double *matrix, size_t leading);

// The coefficients (space->size x *rank) of a basis that is orthonormal on the points. It omits the
// combinations that nearly vanish there, as many do on a small part of the box.
double *basis_orthonormalise(Arena *arena, const PolynomialSpace *space, const AxisBox *box,
                             const PointSet *points, int *rank);

// Gram-Schmidt, twice, of column `index` against those before it. Only the first `rows` of each
// column's `length` values enter the products. False if less than `tolerance` of it is left.
bool orthonormalise_column(double *columns, int index, int rows, int length, double tolerance);
