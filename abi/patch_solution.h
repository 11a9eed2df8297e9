// A piecewise polynomial solution on a k-d tree, in flat arrays without internal pointers.
//
// Surfaces ("cuts") divide each leaf of the tree into cells, and each cell has its own polynomials.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_PATCH_AXES = 3,    // of the tree that a solver refines
    MAX_SOLUTION_AXES = 4, // of a solution, which may join trees along one more axis
    MAX_PATCH_DEGREE = 24,
    MAX_LEAF_CUTS = 8,
    MAX_CUT_DEGREE = 8,
};

// Node 0 is the root, and children follow their parent.
typedef struct {
    int32_t axis;                                         // of the split, or -1 for a leaf
    int32_t children[2];                                  // below and above `position`
    int32_t first_cut, cut_count, first_cell, cell_count; // of a leaf; it may have no cell
    double position;
} PatchNode;

// The zero set of a polynomial in the leaf's coordinates, which run over [-1, 1].
typedef struct {
    int32_t degree;
    size_t offset; // in `values`, of (degree + 1)^axis_count monomial coefficients; axis 0 fastest
} PatchCut;

typedef struct {
    uint32_t signs; // bit k is set if cut k of the leaf is positive in the cell
    int32_t degree;
    double low[MAX_SOLUTION_AXES], high[MAX_SOLUTION_AXES]; // the basis box, which holds the cell
    // In `values`, of patch_cell_size() coefficients for each field; axis 0 fastest. The
    // basis is products of sqrt(2 k + 1) P_k, the Legendre polynomials with mean square 1 on the
    // box. The first coefficient is NaN where no equation determines the field.
    size_t offset;
} PatchCell;

typedef struct {
    int32_t axis_count, field_count;
    // If `simplex_axis_count` is 0, each exponent of a cell runs up to its degree. If it is 2 or 3,
    // the sum of that many first exponents does, and any further exponent runs up to `time_degree`.
    int32_t simplex_axis_count, time_degree;
    double low[MAX_SOLUTION_AXES], high[MAX_SOLUTION_AXES]; // the root's box
    const PatchNode *nodes;
    const PatchCut *cuts;
    const PatchCell *cells;
    const double *values;
    size_t node_count, cut_count, cell_count, value_count;
    // If true, a field with bounds is bounded_value() of its polynomial. If false, it is the
    // polynomial itself, clamped to the bounds.
    bool maps_bounds;
} PatchSolution;
