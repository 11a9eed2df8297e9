// Runs the terms' kernels at the points of a cell or of a facet on the boundary, and tests their
// outputs against the basis.
#pragma once

#include "runtime/galerkin/hybrid_mesh.h"

enum { MAX_STAGES = 8 };

// The unknowns at several times, and their time derivatives. Each is `count` vectors in a row.
typedef struct {
    int count;
    double times[MAX_STAGES];
    const double *derivatives[MAX_TIME_ORDER + 1]; // NULL for 0
} StageValues;

// Their part in one cell. A column has the local unknowns, the gradient and the jumps. There is one
// for each time derivative, field and stage, with the stage fastest.
typedef struct {
    const HybridMesh *mesh;
    const HybridCell *cell;
    const StageValues *stages;
    int row_count;
    double *columns;
} CellState;

CellState cell_gather_state(Arena *arena, const HybridMesh *mesh, const HybridCell *cell,
                            const StageValues *stages);

static inline double *state_get_column(const CellState *state, int time_order, int field) {
    return state->columns + (size_t)state->row_count * state->stages->count *
                                (time_order * state->mesh->field_count + field);
}

// The row of a face's first jump.
static inline int state_locate_jump(const CellState *state, const CellFace *face) {
    return state->row_count - state->cell->local_count + face->offset;
}

// The points of a cell, or of one of its faces on the boundary.
typedef struct {
    const CellState *state;
    const CellFace *face; // or NULL
    const PointSet *points;
    const double *table;
    int function_count; // in the table
} Site;

Site site_create(const CellState *state, const CellFace *face);

// A field's value (derivative 0) or its gradient along axis derivative - 1.
typedef struct {
    int field, derivative;
} Quantity;

// Its coefficients are `count` rows of the state, for that many functions of the site's table.
typedef struct {
    int first_row, first_function, count;
} Expansion;

Expansion site_expand(const Site *site, Quantity quantity);

Quantity channel_get_quantity(const HybridMesh *mesh, const PatchChannel *channel);

static inline int channel_get_time_order(const HybridMesh *mesh, const PatchChannel *channel) {
    return channel->orders[mesh->space_count];
}

// The kernel's outputs. A row has `points->stride` values for each stage in turn.
double *site_evaluate(Arena *arena, const Site *site, const PatchTerm *term);

// Integrates row k, which it overwrites, against the test functions of quantities[k], and adds the
// results to the rows of `residual`, which is like the state's columns.
void site_integrate(Arena *arena, const Site *site, double *rows, const Quantity *quantities,
                    int count, const CellState *residual);

// Adds the integral of test * coefficients * trial to an element matrix.
void site_add_product(const Site *site, Quantity test, const double *coefficients, Quantity trial,
                      double *matrix);

// Adds `factor` times a block of local unknowns, from these on, to an element matrix.
typedef struct {
    int field, first, count;
} LocalRange;

void cell_add_block(const HybridCell *cell, LocalRange rows, LocalRange columns, double factor,
                    const double *block, double *matrix);

// The guards of the problem at a point of space and a time.
const double *evaluate_guards_at(Arena *arena, const HybridMesh *mesh, const double *point,
                                 double time);

// The largest absolute value, with its sign.
double find_largest(const double *values, int count);

// Whether the values differ only by rounding.
bool is_constant_row(const double *values, int count);
