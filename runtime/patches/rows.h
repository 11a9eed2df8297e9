// Evaluates row blocks: their residuals, and each cell's Jacobian.
#pragma once

#include "runtime/patches/discretisation.h"

// A block's kernel with its inputs and outputs, in rows of points->stride.
typedef struct {
    const RowBlock *block;
    BasisTable tables[2];
    double *inputs, *channels, *outputs, *derivatives; // one allocation, from malloc
} BlockValues;

// Without `needs_residuals`, only the derivatives are meaningful.
BlockValues block_evaluate(const Discretisation *discretisation, const RowBlock *block,
                           bool needs_residuals);
void block_free_values(BlockValues *values);

// Whether the entry belongs to a row of the block, and reads one of its cells.
bool block_has_entry(const RowBlock *block, const PatchEntry *entry);

// Sets `rows` to all weighted residuals, and returns their norm.
double rows_compute_residual(const Discretisation *discretisation, double *rows);

// Sets column j of `columns`, which start as 0, to the derivative of those residuals by unknown j.
// A window that continues another needs that one's sensitivity to each unknown in `previous`.
void rows_differentiate_by_unknowns(const Discretisation *discretisation,
                                    const PatchSolution *const *previous, double *columns);

// Scales and assembles the cells that have no Jacobian, and factors the system. False if the pool
// was cancelled, or if a derivative is not finite.
bool rows_linearise(Discretisation *discretisation);
