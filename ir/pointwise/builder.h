// The state that the files of the pointwise lowering share.
#pragma once

#include "ir/analysis/probe.h"
#include "ir/pointwise/lowering.h"

// A term with its params folded, and with every field read at the point itself.
typedef struct {
    int source;
    const Expr **residuals;
    int component_count;
    const Expr *where; // false also where the weight is 0; NULL if it always holds
    const Set *set;
} LocalTerm;

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Domain *domain;
    Graph *graph;
    const Probe *probe;
    LocalTerm *local_terms;
    int local_term_count;
    ExprList conditions, guards;
    PatchTerm *terms;
    PatchProblem *result;
    PatchField *fields;
    PatchLowering lowering;
    bool is_weak;          // for the Galerkin solver
    AxisMask ignored_axes; // by its tree: time
} PointwiseBuilder;

// Always false, so that a failing function can return it.
bool pointwise_refuse(PointwiseBuilder *builder, Span span, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const PointwiseKernel *pointwise_add_kernel(PointwiseBuilder *builder, ExprList outputs);

// A field at the point itself, as a function of all coordinates. `side` is as in
// OP_FIELD_ARGUMENTS.
const Expr *pointwise_get_field(const PointwiseBuilder *builder, int field, Partial partial,
                                int side);

// Fills `local_terms`. False after refusing a term that is not local.
bool pointwise_localise_terms(PointwiseBuilder *builder);

// Finds the conditions, levels, planes and outlines, once the terms are there.
bool pointwise_find_regions(PointwiseBuilder *builder);

// Whether every value that a condition prescribes lies strictly within its field's bounds.
bool pointwise_has_interior_data(const PointwiseBuilder *builder);

// Sets the kernel of the first guess.
void pointwise_add_guess(PointwiseBuilder *builder);

// The OP_FIELD nodes below the roots.
ExprList pointwise_list_fields(Arena *arena, const Expr *const *roots, int root_count);

// A term with its kernel, channels and entries, but without a location.
PatchTerm pointwise_differentiate_term(PointwiseBuilder *builder, const LocalTerm *local);

// Sets the problem's `weak_form`. False after refusing the problem.
bool pointwise_add_weak_form(PointwiseBuilder *builder);
