// The state of lowering: the declared names, and the problem as far as it is built.
#pragma once

#include "ir/analysis/probe.h"
#include "ir/passes/jumps.h"
#include "parser/parse.h"
#include "sema/compile.h"
#include "sema/steep_ranges.h"
#include "sema/units.h"

enum {
    MAX_NAMES = 10000,
    MAX_FIELDS = 256, // and as many unknowns
    MAX_TERMS = 1000,
    MAX_COMPONENTS = 4096,
    MAX_LOWERING_DEPTH = 600,
    MAX_LOWERING_STEPS = 3000000,
    NAME_BUCKETS = 1024,
};

// Bindings are resolved lazily. So `domain` can use a `let` as a bound, while every other `let` is
// lowered after the coordinates are numbered.
typedef enum { BINDING_PENDING, BINDING_RESOLVED, BINDING_FAILED } BindingState;

typedef struct Binding {
    const char *name;
    NameKind kind; // NAME_NONE if it comes from a statement with a syntax error
    Span span;
    int order; // how many names were declared before it
    bool library;
    bool is_complex;    // of a field or unknown, which is then two real ones
    bool is_eigenvalue; // of an unknown
    const Item *item;
    BindingState state;
    Tensor value;
    const Shape *shape;
    const Table *table;
    AxisRole role; // of a coordinate; `index` counts within that role until all are known
    int index;     // of a field or unknown, or the first axis
    int axis_count;
    struct Binding *next; // in its bucket, latest first
} Binding;

// An argument of a function, or the variable of a sum or integral.
typedef struct Local {
    const char *name;
    Tensor value;
    const struct Local *next;
} Local;

// The lexical environment of a syntax node.
typedef struct {
    Scope *scope;
    const Local *locals;
    int visible_count;        // bindings with a lower `order` are visible
    bool library;             // the node is in the standard library
    const Node *library_call; // the user's call into the library, where errors are reported
    bool allows_infinity, in_sum;
} LoweringContext;

typedef struct {
    const Statement *statement;
    LoweringContext context;
    int name_count; // it declares the bindings from `context.visible_count` on
} ScopedStatement;

// A column that an expression reads. Terms renumber the ones that they use.
typedef struct {
    const Binding *table;
    int column;
    const Expr *spline; // once it has been interpolated
    const Expr *law,
        *law_argument; // its spline against another column, in coordinate 0, and that column
} ColumnUse;

typedef struct {
    Tensor of, gradient;
} GradientUse;

// From `--set name=value` or `--set block.name=value`.
typedef struct {
    const char *block, *name;
    const Node *value;
} Override;

struct Scope {
    Arena *arena;
    Graph *graph;
    Jumps *jumps;
    Diagnostics *diagnostics;
    Loader *loader;
    Problem *problem;
    bool format1, is_partial; // see ProblemInput

    Binding **bindings;
    int binding_count;
    Binding *buckets[NAME_BUCKETS];
    NameList undeclared; // each is reported once
    Override *overrides;
    int override_count;

    // The problem's arrays, while they grow.
    Axis axes[MAX_AXES];
    Param *params;
    double *param_values;
    Field *fields;
    Unknown *unknowns;
    Term *terms;
    TermExprs *term_exprs;
    const Expr *guesses[MAX_FIELDS];
    NamedOutput *outputs;
    Exact *exacts;
    Reference *references;

    UnitSystem units;
    bool has_units; // some number in the source has one, so tables are converted to SI
    TableLaw *table_laws;
    SteepRangeList steep_ranges;
    ColumnUse *columns;
    int column_count;
    GradientUse *gradients;
    int gradient_count;
    int dummy_count, open_integrals;
    size_t table_cells;
    int kind_counts[TERM_KIND_COUNT];
    Span network_size; // where its depth or width was last given

    bool axes_known, finished;
    int shape_axis_count; // of the domain's shape, known before the shape is; or 0
    Span span;            // of what is being lowered
    size_t steps;
    int depth, error_limit;
    bool exhausted; // a limit was exceeded and reported, so all further lowering fails at once
};

// Whether a limit was exceeded, including that on the number of errors.
bool scope_is_exhausted(Scope *scope);

// Reports an error in the user's own text. Always returns false.
bool scope_error(const LoweringContext *context, Span span, const char *format,
                 ...) DIAGNOSTIC_FORMAT;

// Reports that the problem has more than `limit` `things`, and stops lowering. Returns false.
bool scope_overflow(const LoweringContext *context, Span span, int limit, const char *things);

// Charges `steps` against the limit, and checks the graph for an error. Returns false once a limit
// is exceeded.
bool scope_count_steps(const LoweringContext *context, Span span, size_t steps);

// Returns nullptr after reporting that the name is taken.
Binding *scope_declare(const LoweringContext *context, const Node *name, NameKind kind,
                       const Item *item);

// The declaration that the name stands for here, or nullptr. Locals come before it, built-ins
// after.
Binding *scope_find(const LoweringContext *context, const char *name);
NameKind scope_name_kind(const LoweringContext *context, const char *name);
const Local *scope_find_local(const LoweringContext *context, const char *name);

// The context after the last statement, and that of a declaration.
LoweringContext scope_end(Scope *scope);
LoweringContext scope_at(Scope *scope, const Binding *binding);

// The declared and built-in names that are visible here.
NameList scope_names(Arena *arena, const LoweringContext *context);

// "a param", "a field", and so on.
const char *name_kind_describe(NameKind kind);

static inline const Domain *scope_domain(const Scope *scope) {
    return &scope->problem->info.domain;
}

// "x, y, t"
const char *scope_axis_names(Scope *scope, AxisMask axes);
