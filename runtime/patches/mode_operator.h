// The shift-invert operator of an eigenproblem on one discretisation, by least squares.
#pragma once

#include "runtime/eigen/eigenpairs.h"
#include "runtime/patches/norms.h"

// A vector has the unknowns of each cell, scaled so that its norm is that of the fields.
typedef struct {
    ShiftInvertOperator base;
    Discretisation *discretisation;
    double *column_scales;
    double *rows, *image, *correction; // scratch
    int step_count;                    // of iterative refinement in each solve
} ModeOperator;

// The size of the eigenvalue at which its part of the equations equals the rest, on the coarsest
// cells.
double mode_operator_estimate_scale(Discretisation *discretisation);

// Factors the system. `has_new_shift` discards the factors that cells have kept. Solves get the
// relative `accuracy`. False if that fails or is cancelled.
bool mode_operator_create(Arena *arena, Discretisation *discretisation, double shift,
                          bool has_new_shift, double accuracy, ModeOperator *op);

// The cells' first `count` modes, as columns.
double *mode_operator_gather(Arena *arena, const ModeOperator *op, int count);

// Makes the vectors the cells' modes. Sets the indicators to the root sum of squares over the
// modes, where those from `requested_count` on have `guard_weight`. Each cell's coefficients and
// residual become those of its worst mode, which refinement follows.
void mode_operator_scatter(ModeOperator *op, const Eigenpairs *pairs, int requested_count,
                           double guard_weight);

// The norms of the current coefficients, with all fields measured against the whole mode.
const FieldNorms *mode_measure_fields(Arena *arena, const Discretisation *discretisation);
