// Polynomial bases that are orthonormal on a cell or a facet, in order of degree.
#pragma once

#include "runtime/galerkin/hybrid_mesh.h"

typedef struct {
    int size;
    const int *indices;        // in the space, of the product that each function adds
    double *table;             // as in HybridCell
    const double *to_legendre; // space->size x size
    const double *from_legendre;
} OrthonormalBasis;

// The Legendre products of the box at the points.
double *tabulate_products(Arena *arena, const PolynomialSpace *space, const AxisBox *box,
                          const PointSet *points);

// It omits the products that add almost nothing on the points.
OrthonormalBasis orthonormalise_products(Arena *arena, const PolynomialSpace *space,
                                         const AxisBox *box, const PointSet *points);

// The cell's basis at other points.
double *cell_tabulate(Arena *arena, const HybridCell *cell, const PointSet *points);

// result (left_count x right_count) = left^T diag(weights) right, for two tables of the points.
// `weights` includes those of the rule.
void multiply_tables(const PointSet *points, const double *left, int left_count,
                     const double *weights, const double *right, int right_count, double *result);

// The points along each axis of a rule for a cell's polynomials, with one to spare for its data.
static inline int count_rule_points(int degree) {
    return degree + 2;
}

// The table of an uncut cell.
const double *tabulate_box(Arena *arena, const HybridMesh *mesh, int degree);

// Sets the members that do not depend on other cells.
void cell_create_basis(Arena *arena, const HybridMesh *mesh, TreeNode *leaf, int part,
                       HybridCell *cell);
