// A checked problem: its ProblemInfo for the runtime, and its expressions.
#pragma once

#include "abi/problem_info.h"
#include "ir/expr.h"

// A scalar (rank 0), vector (rank 1) or matrix by rows (rank 2).
typedef struct {
    int rank;
    int extents[2];
    int count;
    const Expr *const *items;
    bool is_complex; // `items` alternate real and imaginary parts, and `count` counts both
} Tensor;

// "u", "U[2]", "A[1][2]" or "im(U[2])"
const char *component_name(Arena *arena, const char *name, Tensor tensor, int item);

typedef struct {
    const char *name;
    double value;
    const Expr *definition; // in earlier params; a number if it has none or was overridden
    bool structural;        // it determines the domain, a set, a bound or a count
} Param;

typedef struct {
    const Expr *const *residuals; // Term.output_count of them
    const Expr *where;            // these three read no field or unknown, and may be nullptr
    const Expr *weight;
    const Expr *level;               // of a term on an interface
    const char *const *column_names; // of the table's extra columns, such as "obs.u"
} TermExprs;

// From `exact`: a known answer for a field, a `let` or an unknown.
typedef struct {
    const char *name;
    Tensor actual, expected;
    Span span;
} Exact;

// From `output`: a value to report. It is a number for each point of the axes that it depends on.
typedef struct {
    const char *name;
    Tensor value;
    Span span;
} NamedOutput;

// From `reference`: one column of known values.
typedef struct {
    const char *name;
    const Expr *actual;
    size_t count;
    const double *coordinates; // count x axis_count
    const double *expected;
} Reference;

// Whether the problem is an initial value problem along one axis, which permits time windows.
typedef struct {
    int axis; // time, or the only coordinate; -1 if it is not an initial value problem
    double start;
    const bool *at_start; // for each term: it holds only at `start`
    // The derivatives along `axis` that initialise a window. Empty if a term reads fields at other
    // times (a delay or an integral), which rules out a restart.
    ExprList state;
} Evolution;

// A range of a spline's argument where its table has a pulse or step, and the width that resolves
// it.
typedef struct {
    const NumberArray *knots; // the array of the spline's OP_INTERVAL node
    double low, high, resolution;
} SteepRange;

// From `interpolate(lab.k, lab.T, EXPR)`. The operand of its OP_INTERVAL node is
// min(max(EXPR, first knot), last knot).
typedef struct {
    const NumberArray *knots;
    const char *name; // "column 'T' of lab.csv"
    Span span;
} TableLaw;

// `factor` times the divergence of a flux, which has a component for each axis of space.
typedef struct {
    const Expr *factor;
    const Expr *const *flux;
} Divergence;

// A component of an equation, as the divergences of its piecewise fluxes plus the rest.
typedef struct {
    Divergence *piecewise;
    int piecewise_count;
    const Expr *rest;
} FluxForm;

// An unknown function is reported at this many evenly spaced arguments.
enum { BAND_POINT_COUNT = 101 };

// From `unknown k(s in [low, high])`.
typedef struct {
    const char *name, *argument;
    double low, high;
    int first;           // of its coefficients among the unknowns
    const double *exact; // BAND_POINT_COUNT values from `exact k(s) = ...`, or nullptr
} UnknownFunction;

// The result of counting equations and conditions.
typedef struct {
    bool is_underdetermined;
    const Diagnostic *warnings;
    int warning_count;
} WellPosedness;

// The problem's names, for expressions that are compiled later.
typedef struct Scope Scope;

typedef struct {
    Graph *graph;
    Scope *scope;
    ProblemInfo info;
    const TermExprs *terms;            // one for each of info.terms
    const TermExprs *unweighted_terms; // the same without the weights that enrichment adds
    const Param *params;
    int param_count;
    // Functions of coordinates and params; a network reads the absolute value of each. First the
    // level sets of the material interfaces, then the enrichment functions of ir/enrichment.
    const Expr *const *input_features;
    int material_count;
    uint32_t delta_interfaces;  // bit k: interface k carries a `delta`, so no `if` need mark it
    const Expr *const *guesses; // for each field, nullptr or a function of coordinates and params
    const UnknownFunction *unknown_functions;
    int unknown_function_count;
    const NamedOutput *outputs;
    int output_count;
    const Exact *exacts;
    int exact_count;
    const Reference *references;
    int reference_count;
    const TableLaw *table_laws;
    int table_law_count;
    const SteepRange *steep_ranges;
    int steep_range_count;
    const FluxForm *const *flux_forms;    // for each of the user's terms, by component; or nullptr
    const Divergence *smooth_divergences; // the other fluxes of fields in the source; no factors
    int smooth_divergence_count;
    Evolution evolution;
    WellPosedness well_posedness;
} Problem;

// The field evaluated at the coordinate symbols.
const Expr *problem_field(const Problem *problem, int field);

static inline bool problem_has_guess(const Problem *problem) {
    for (int i = 0; problem->guesses && i < problem->info.field_count; i++)
        if (problem->guesses[i])
            return true;
    return false;
}

// Appends to `input_features`.
void problem_add_input_features(Problem *problem, ExprList inputs);

// Substitutes each param's value in each of the roots.
void problem_fold_params(const Problem *problem, const Expr **roots, int root_count);
