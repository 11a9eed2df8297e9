// One solution of the forward problem, and the linear model of the observations about it.
#pragma once

#include "runtime/inverse/observations.h"
#include "runtime/inverse/regression.h"
#include "runtime/patches/solver.h"

typedef struct {
    PatchSolver solver; // whose `best.arena` owns the arrays
    PatchStatus status;
    double *values;    // of the unknowns
    double *residuals; // of the observations; NULL if there is no usable solution
    double flops, step_count;
} Iterate;

// Runs `solver` with these unknowns.
Iterate iterate_create(PatchSolver solver, const Observations *observations, const double *values);
void iterate_free(Iterate *iterate);

// The solution after a step of the unknowns, to first order.
Solution iterate_extrapolate(Arena *arena, const Iterate *iterate, const double *step);

typedef struct {
    Arena arena;
    const Iterate *iterate;
    int unknown_count, field_count;
    double *jacobian; // of the residuals, by columns
    // For each unknown, the sensitivity of each field at sample points, relative to its size; and
    // the root mean square of that for the most sensitive field.
    double *field_samples, *field_effects;
} LinearModel;

// The caller frees its arena.
LinearModel linear_model_create(const Iterate *iterate, const Observations *observations);

// The relative root mean square change of the worst field, over `count` independent steps. `steps`
// has a row for each unknown.
double linear_model_measure_fields(const LinearModel *model, const double *steps, int count);
