// Creates cells, and sets their polynomials.
#pragma once

#include "runtime/patches/discretisation.h"

// Sets each field's orders, and its column to 0 or -1, from the equations that hold at `point`.
void cell_analyse_fields(const Discretisation *discretisation, const double *point,
                         CellField *fields);

void cell_initialise(Arena *arena, const Discretisation *discretisation, TreeNode *leaf, int part,
                     PatchElement *cell);

// Projects the polynomials of a cell that contains this one.
void cell_transfer(const Discretisation *discretisation, const PatchElement *source,
                   PatchElement *cell);

// Copy one of the cell's modes to its coefficients, and back.
void cell_load_mode(const Discretisation *discretisation, PatchElement *cell, int mode);
void cell_store_mode(const Discretisation *discretisation, PatchElement *cell, int mode);

// Writes the first `count` modes as vectors of the cell's unknowns, `stride` apart.
void cell_expand_modes(const Discretisation *discretisation, const PatchElement *cell, int count,
                       double *unknowns, size_t stride);

// Projects the start state, or the problem's guess.
void cell_set_first_guess(const Discretisation *discretisation, PatchElement *cell);

// Adds `factor` times a vector of the cell's unknowns to `coefficients`.
void cell_add_step(const PatchElement *cell, int field_count, double factor, const double *step,
                   double *coefficients);

// Adds the squared coefficients in the cell's orthonormal basis, over the fields' scales. In a cut
// cell that basis is only roughly in order of degree.
void cell_compute_energies(const PatchElement *cell, int field_count, double *energies);

// The mean and the variance over the cell of one polynomial.
void cell_compute_moments(const PatchElement *cell, const double *coefficients, double *mean,
                          double *variance);

// A derivative of a stored solution at each point. 0 where the field does not exist.
void patches_sample(const PatchSolution *solution, const PatchChannel *channel,
                    const PointSet *points, int fixed_axis, double *values);
