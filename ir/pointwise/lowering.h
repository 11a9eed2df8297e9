// Lowers a problem for the patch solver: each term as a function of the fields' derivatives at one
// point, with its derivatives by them.
#pragma once

#include "abi/patch_problem.h"
#include "ir/problem.h"

// The outputs read coordinates, normals, and channel i as SYMBOL_COLUMN i.
typedef struct {
    PointwiseKernel *kernel; // the back end sets its function
    ExprList outputs;
} PointwisePlan;

typedef struct {
    const PatchProblem *problem; // NULL if patches cannot take the problem
    const char *refusal;         // why not, as a clause
    Span span;
    PointwisePlan *plans;
    int plan_count;
} PatchLowering;

// With `may_map_bounds`, the bounded fields of a nonlinear problem are mapped to unbounded ones,
// unless a condition puts one on its bound.
PatchLowering pointwise_lower_problem(Arena *arena, const Problem *problem, bool may_map_bounds);

// The same for the Galerkin solver, with a WeakForm.
PatchLowering pointwise_lower_weak_form(Arena *arena, const Problem *problem);
