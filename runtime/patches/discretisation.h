// The cells and row blocks of a tree at given degrees, and their least-squares system.
#pragma once

#include "runtime/linalg/element_system.h"
#include "runtime/patches/basis.h"
#include "runtime/patches/tree.h"

enum { MAX_CELL_MODES = 3 * MAX_MODES };

typedef struct RowBlock RowBlock;

typedef struct {
    RowBlock **items;
    int count;
} BlockList;

typedef struct {
    int column; // its first in the cell's element, or -1 if no equation there reads the field
    uint8_t orders[MAX_PATCH_AXES]; // the highest along each axis
    double scale;                   // the size that the row weights assume
} CellField;

// A part of a leaf, with a polynomial for each field.
typedef struct {
    Element element; // its unknowns are `rank` for each field; no Jacobian if that is outdated
    int index;       // in the system, or -1 if it has no field
    TreeNode *leaf;
    const LeafPart *part;
    const PolynomialSpace *space;
    const PointSet *interior;
    const double *transform; // to Legendre coefficients from unknowns, or NULL for the identity
    int rank;
    CellField *fields;
    // Legendre coefficients by field: the current ones, those of the Jacobian, and saved copies.
    double *coefficients, *linearised, *saved;
    double *modes;    // of an eigenproblem: the same for each mode, which refinement transfers too
    BlockList blocks; // all that read it
    uint64_t signature; // of that list
    double weight, moment_weight;
    double wavenumber; // of the waves that its equations admit everywhere in it, or 0

    double growth_rate; // of the fastest local instability, in units of the pseudo-time rate
} PatchElement;

// The rows of one term at one set of points: component by component, point by point.
struct RowBlock {
    const PatchTerm *term;
    const PointSet *points;
    const double *normals; // rows like the coordinates, or NULL
    PatchElement *cells[2];
    double shift[MAX_PATCH_AXES]; // from the points to the second cell, across a periodic end
    const double *fixed_channels; // of side 1, where there is no second cell; or NULL
    const double *guards;
    int component_count;
    int *components;    // of the term, that apply
    int *moment_counts; // by component
    double *scales;     // by component
    // A block without rows marks a facet of the boundary that may have too few conditions.
    bool is_gap;
    int condition_count;
    bool is_scaled;
    bool is_on_side; // of the domain, in space or in time
    double weight, moment_weight;
    size_t row_offset;
};

typedef struct LeafState LeafState;

// The solution of the previous window, or a first guess.
typedef struct {
    const PatchSolution *solution; // or NULL
    bool is_previous_window;
} StartState;

typedef struct {
    Arena arena;
    Arena index_arena; // of the lists that each update rebuilds
    const PatchProblem *problem;
    const PolynomialSpace *spaces;
    PatchTree *tree;
    int field_count, axis_count;
    int mode_count;    // in each cell: the problem's real modes, then guards for the next ones
    int degree_offset; // added to each leaf's degree
    StartState start;
    double (*gauge_points)[MAX_PATCH_AXES]; // by field: where one with a free constant is 0

    LeafState **states; // by node
    int state_count;
    uint64_t next_id;
    PatchElement **cells;
    int cell_count;
    BlockList blocks;
    ElementSystem system;
    double volume;

    double *field_scales; // the sizes from which each cell's scales follow
    double *scale_floors; // below which a field's variation does not count
    int rescale_count;
    double pseudo_time_rate;
    double unloading;    // the fraction of the residual at `base_values` that is subtracted
    double *base_values; // by field
    double *residual;    // the weighted rows, as of the last solve
    double residual_norm, indicator_norm;
} Discretisation;

// Its cells start from `source`, if that is not NULL, and otherwise from `start` or the guess.
Discretisation *discretisation_create(PatchTree *tree, const PolynomialSpace *spaces,
                                      ThreadPool *pool, int degree_offset, StartState start,
                                      const Discretisation *source);

// Follows changes of the tree. New cells start from the old ones.
void discretisation_update(Discretisation *discretisation);

void discretisation_free(Discretisation *discretisation);

// The cells of a leaf, one for each part.
PatchElement *discretisation_get_cells(const Discretisation *discretisation, const TreeNode *leaf);

// Runs function(context, cell index, thread) for each cell, on several threads if they are many.
void discretisation_for_each_cell(const Discretisation *discretisation, TaskFunction *function,
                                  void *context);

int discretisation_get_highest_degree(const Discretisation *discretisation);

// Gives the leaves the degrees of the cells, so that `degree_offset` is 0.
void discretisation_adopt_degrees(Discretisation *discretisation);

static inline size_t cell_count_coefficients(const Discretisation *discretisation,
                                             const PatchElement *cell) {
    return (size_t)discretisation->field_count * (size_t)cell->space->size;
}

// Discards the Jacobian and factors of a cell.
void cell_invalidate(PatchElement *cell);

static inline int block_count_rows(const RowBlock *block) {
    return block->component_count * block->points->row_count;
}

static inline bool guard_holds(const double *guards, PatchGuard guard) {
    return guard == NO_GUARD || guards[guard] != 0;
}
