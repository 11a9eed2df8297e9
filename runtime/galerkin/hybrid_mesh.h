// The unknowns of the hybrid high-order method (Di Pietro and Ern, 2015) on the leaves of a tree: a
// polynomial in each cell, and one on each facet for each diffusive field.
#pragma once

#include "abi/weak_form.h"
#include "runtime/linalg/frontal_solver.h"
#include "runtime/patches/basis.h"
#include "runtime/patches/tree.h"

typedef struct HybridCell HybridCell;

// Matrices are column-major. A table has a row of `points->stride` values for each function, and
// each basis has mean square 1.
typedef struct {
    HybridCell *cells[2]; // the second is NULL on the boundary
    FacetSample sample;
    AxisBox box;                           // which holds it
    const PointSet *points;                // just inside the first cell
    const double *normals;                 // rows like the coordinates, out of the first cell
    double normal_squares[MAX_PATCH_AXES]; // their means
    int trace_size;
    const double *table;          // on the boundary: the cell's basis, then the traces'
    const double *projections[2]; // from each cell's basis to the traces'
    // What a jump at each cell adds to the mean of its gradient's basis, for each axis in turn.
    const double *liftings[2];
    int link; // in the pattern, unless it is on the boundary
} HybridFacet;

typedef struct BoundaryOperator BoundaryOperator;

typedef struct {
    HybridFacet *facet;
    int side;
    int offset;                 // of its traces among the cell's local unknowns
    double *penalties;          // of the jump, by field
    BoundaryOperator *boundary; // or NULL
} CellFace;

// The coefficients of a field's own equation in a cell, at the last linearisation.
typedef struct {
    double diffusion[MAX_PATCH_AXES], speeds[MAX_PATCH_AXES];
    double inertia[MAX_TIME_ORDER + 1]; // of each time derivative; the first is the lowest reaction
    double compliance;                  // of a multiplier: the symbol of its Schur complement
} FieldCoefficients;

struct HybridCell {
    TreeNode *leaf;
    const LeafPart *part;
    const PolynomialSpace *space;
    const PointSet *points;
    const double *table;
    int size, gradient_size; // of its basis, and of the prefix that holds gradients
    int multiplier_size;     // of the prefix of one degree less
    const int *indices;      // in `space`, of the product from which each basis function was made
    const double *to_legendre, *from_legendre; // NULL if the basis is the products themselves
    const double *derivatives;                 // gradient_size x size, for each axis

    // From here on, each update of the mesh sets them.
    int index;
    CellFace *faces; // those on the boundary come first
    int face_count;
    int local_count;  // of a diffusive field's unknowns: the cell's, then each face's
    double *gradient; // from the local unknowns to the reconstructed gradient along each axis
    int gradient_rows;
    int *positions;  // in the element matrix, by field and local unknown; -1 if it has none
    size_t *entries; // in a vector, by position
    Element element;

    Arena linear_arena; // of what each linearisation sets
    FieldCoefficients *coefficients;
    double *matrices[MAX_TIME_ORDER + 1]; // the Jacobians by each time derivative, if kept
};

typedef struct HybridLeaf HybridLeaf;

typedef struct {
    Arena arena;
    Arena index_arena; // of what each update rebuilds
    const PatchProblem *problem;
    const WeakForm *form;
    PatchTree *tree;
    int space_count, field_count;
    double age; // the part that has passed of the time between two jumps in the data; 1 if steady
    int degree_offset; // added to each leaf's degree
    PolynomialSpace spaces[MAX_PATCH_DEGREE + 1];
    const double *box_tables[MAX_PATCH_DEGREE + 1]; // that the uncut cells of each degree share

    HybridLeaf **leaves; // by node
    int leaf_count;
    HybridCell **cells;
    int cell_count;
    Arena *pair_arenas;
    int pair_count;
    ElementSystem pattern;
    size_t unknown_count;
    double volume, bytes;
} HybridMesh;

HybridMesh *hybrid_mesh_create(const PatchProblem *problem, PatchTree *tree, ThreadPool *pool,
                               int degree_offset);

double hybrid_mesh_estimate_bytes(const PatchTree *tree, int degree_offset);

// Follows changes of the tree. Vectors of the old mesh become meaningless.
void hybrid_mesh_update(HybridMesh *mesh);

void hybrid_mesh_free(HybridMesh *mesh);

// The cells of a leaf, one for each part; NULL if it has none.
HybridCell *hybrid_mesh_get_cells(const HybridMesh *mesh, const TreeNode *leaf);

static inline bool is_diffusive(const HybridMesh *mesh, int field) {
    return mesh->form->fields[field].kind == WEAK_FIELD_DIFFUSIVE;
}

// Transport needs traces and gradients of the full degree to be stable. Diffusion does not.
static inline int get_trace_degree(const HybridMesh *mesh, const HybridCell *cell) {
    return cell->space->degree - !mesh->form->has_advection;
}

// The number of a field's coefficients in the cell.
static inline int count_coefficients(const HybridMesh *mesh, const HybridCell *cell, int field) {
    return mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER ? cell->multiplier_size
                                                                   : cell->size;
}

// The index of the first of them in a vector. They are consecutive.
static inline size_t locate_coefficients(const HybridCell *cell, int field) {
    return cell->entries[cell->positions[field * cell->local_count]];
}
