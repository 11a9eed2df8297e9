// Lowers syntax to expressions, shapes, sets and terms. A function that fails has reported the
// error.
#pragma once

#include "sema/scope.h"

// ---- Tensors (tensor.c). One without items stands for a failure.

enum { RANK_CONDITION = -1 };

static const Tensor NO_TENSOR = {0};

static inline bool tensor_failed(Tensor tensor) {
    return tensor.items == nullptr;
}

const Expr **allocate_items(Scope *scope, int count);
Tensor tensor_scalar(Scope *scope, const Expr *item);
Tensor tensor_vector(const Expr *const *items, int count);
Tensor tensor_matrix(const Expr *const *items, int rows, int columns);
Tensor tensor_like(Tensor shape, const Expr *const *items);
Tensor tensor_copy(Scope *scope, Tensor tensor, const Expr ***items);

// The union of the items' `contains`, and of their `axes`.
uint32_t tensor_contains(Tensor tensor);
AxisMask tensor_axes(Tensor tensor);

// "a number", "a vector of 2", "a 2 by 3 matrix" or "a condition".
const char *tensor_describe(Scope *scope, Tensor tensor);

// Whether they have one shape, after widening a plain 0 to the shape of the other.
bool tensor_match(Scope *scope, Tensor *a, Tensor *b);

// ---- Expressions (lower_expr.c)

// What an expression may read, as bits of Expr.contains.
enum {
    READS_COORDINATE = 1U << SYMBOL_COORDINATE,
    READS_NORMAL = 1U << SYMBOL_NORMAL,
    READS_COLUMN = 1U << SYMBOL_COLUMN,
    READS_DUMMY = 1U << SYMBOL_DUMMY,
    READS_IMAGINARY = 1U << SYMBOL_IMAGINARY,
    READS_SOLUTION = CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN,
};

Tensor lower_any(const LoweringContext *context, const Node *node); // it may be a condition
Tensor lower_value(const LoweringContext *context, const Node *node);
const Expr *lower_condition(const LoweringContext *context, const Node *node);

// `what` names the expression's role in messages.
const Expr *lower_scalar(const LoweringContext *context, const Node *node, const char *what);
const Expr *require_scalar(const LoweringContext *context, Tensor tensor, Span span,
                           const char *what);
bool forbid_dependencies(const LoweringContext *context, Tensor tensor, uint32_t reads, Span span,
                         const char *what);

bool require_components(const LoweringContext *context, Span span, int rows, int columns);
Tensor add_tensors(const LoweringContext *context, const Node *node, const Tensor *parts,
                   int count);

// The same tensor with each from[i] replaced by to[i].
Tensor substitute(const LoweringContext *context, Span span, Tensor tensor, const Expr *const *from,
                  const Expr *const *to, int count);

// The number of distinct nodes below the roots.
size_t count_nodes(const Expr *const *roots, int count);

// ---- Constants (lower_constant.c)

// Params in a CONSTANT_STRUCTURAL cannot change once the problem is compiled.
typedef enum { CONSTANT_PLAIN, CONSTANT_STRUCTURAL } ConstantUse;

bool evaluate_constants(const LoweringContext *context, Tensor tensor, Span span, const char *what,
                        ConstantUse use, double *values);
bool evaluate_integer(const LoweringContext *context, Tensor tensor, Span span, const char *what,
                      int *value);
bool lower_constant(const LoweringContext *context, const Node *node, const char *what,
                    ConstantUse use, double *value);
bool lower_integer(const LoweringContext *context, const Node *node, const char *what, int *value);

// `A[index]`. The index may depend on coordinates.
Tensor lower_index(const LoweringContext *context, const Node *node);

// `i in first..last`. `usage` is the message for any other node.
bool lower_index_range(const LoweringContext *context, const Node *node, const char *usage,
                       int *first, int *last);

// `[low, high]`, with low below high.
bool lower_interval(const LoweringContext *context, const Node *node, double *low, double *high);
void mark_structural(Scope *scope, const Expr *expr);

// The steps that the interpreter takes over the roots, of which any may be nullptr.
size_t estimate_evaluation_cost(const Expr *const *roots, int count);

// ---- Names (lower_name.c)

Tensor lower_name(const LoweringContext *context, const Node *node);

// The field or `let` whose derivative the name spells, or nullptr.
const Binding *find_derivative_base(const LoweringContext *context, const char *name);
bool report_undeclared(const LoweringContext *context, const Node *node);

// Returns false after reporting that the left side of a term, as in `nu = 0.1`, lacks its
// declaration.
bool check_not_assignment(const LoweringContext *context, const Node *left);

// Whether every name in the body of a function is declared.
bool check_function(const LoweringContext *context, const Item *item);

// ---- Calls (lower_call.c, lower_builtin.c, lower_calculus.c, lower_line_integral.c)

typedef struct {
    const LoweringContext *context;
    Scope *scope;
    Graph *graph;
    const char *name;
    Span span;
    const Node *const *nodes;
    const Tensor *arguments; // unless the built-in reads its nodes itself
    int count;
} Call;

Tensor lower_call(const LoweringContext *context, const Node *node);

// The arguments of a call, lowered. Returns nullptr if any fails.
const Tensor *lower_arguments(const Call *call);

NameList list_builtin_names(Arena *arena);
bool is_builtin(const char *name);
Tensor lower_builtin_value(const LoweringContext *context, const Node *name);
Tensor call_builtin(Call call);

// Whether it is a coordinate, or the variable of an integral.
bool is_variable(Tensor tensor);
bool require_order(const LoweringContext *context, Span span, int order);
Tensor differentiate(const LoweringContext *context, Span span, Tensor tensor,
                     const Expr *variable);

// Returns false after reporting that there is no space for `name` to work in.
bool require_space(const LoweringContext *context, Span span, const char *name);

// The symbols of a kind, by axis.
const Expr **make_axis_symbols(Scope *scope, SymbolKind kind, int count);

Tensor call_diff(const Call *call);
Tensor call_grad(const Call *call);
Tensor call_div(const Call *call);
Tensor call_curl(const Call *call);
Tensor call_laplace(const Call *call);
Tensor call_advect(const Call *call);
Tensor call_dn(const Call *call);
Tensor call_integral(const Call *call);

// The integral along `variable` from `low` to `high`, in terms of a `dummy` that runs over [0, 1].
Tensor lower_line_integral(const Call *call, Tensor integrand, const Expr *variable,
                           const Expr *dummy, const Expr *low, const Expr *high);

Tensor call_mod(const Call *call);
Tensor call_with_order(const Call *call); // Bessel functions and `polygamma`
Tensor call_delta(const Call *call);

// Returns false after reporting that the tensor contains a `delta` on a surface.
bool forbid_delta(const LoweringContext *context, Tensor tensor, Span span, const char *what);

Tensor call_mean(const Call *call);
Tensor call_extremum(const Call *call);

// ---- Complex values (lower_complex.c)

// Whether an item contains the imaginary unit.
bool tensor_is_complex(Tensor tensor);

// Converts to real items, with `is_complex` set. tensor_split_complex leaves a tensor whose
// imaginary part is 0 real, and tensor_join_parts is the inverse of both.
Tensor tensor_interleave_parts(Scope *scope, Tensor tensor);
Tensor tensor_split_complex(Scope *scope, Tensor tensor);
Tensor tensor_join_parts(Scope *scope, Tensor tensor);

Tensor require_real(const LoweringContext *context, Tensor tensor, Span span, const char *what);
const Expr *lower_real_scalar(const LoweringContext *context, const Node *node, const char *what);

// `re`, `im`, `conj` and `arg`.
Tensor call_complex_part(const Call *call);

// ---- Shapes and sets (lower_shape.c, lower_set.c)

NameList list_shape_names(Arena *arena);
bool is_shape_name(const char *name);
const Shape *lower_shape(const LoweringContext *context, const Node *node);

// The shape, which must fit in space, and the condition that the point is inside it.
const Expr *lower_region(const LoweringContext *context, const Node *node, const Shape **shape);
bool require_shape_fits(const LoweringContext *context, Span span, const Shape *shape);

// The cost of one geometry query, in lowering steps. `shape` may be nullptr.
size_t estimate_shape_cost(const Shape *shape);

// Returns the shape, flattened if it has an imported surface, or nullptr after reporting an error.
const Shape *validate_shape(const LoweringContext *context, Span span, const Shape *shape);

// lower_import.c. The first two do not validate their results.

const Shape *import_shape(const LoweringContext *context, const Node *path);

// A polygon from a table of vertices.
const Shape *load_outline(const LoweringContext *context, const Node *path);

// `SHAPE.name`: a region or, only if `is_set`, a group of faces.
const Shape *lower_group(const LoweringContext *context, const Node *node, bool is_set);

// The position of a flat face of an imported surface that a slice misses by single-precision
// rounding, or else `value`.
double snap_to_facets(const Shape *shape, int axis, double value);

// The axis of `x` or `x[2]`, or -1.
int lower_axis(const LoweringContext *context, const Node *node);
bool lower_slice(const LoweringContext *context, const Node *node, int *axis, double *value);

// Snaps `value` to an end of the axis if they differ only by rounding.
double snap_to_ends(const Axis *axis, double value);

// The dimension of the set, or -1 if it has no points.
int get_set_dimension(const LoweringContext *context, const Set *set);

// A set that has points. `at` keeps the inner points of slices.
const Set *lower_set(const LoweringContext *context, const Node *node, bool at);
const Set *create_set(Arena *arena, Set set);
bool set_fixes(const Set *set, int axis, double value);

// Whether the set, which may be nullptr, lies within the boundary; if not, reports that it has no
// normal.
bool require_normal(const LoweringContext *context, Span span, const Set *set);

// ---- Regions (lower_region.c)

// The part of the domain inside `region`; nullptr if their dimensions differ, or if the domain's
// boundary cuts a hyperball.
const Shape *clip_region(Scope *scope, const Shape *region);

// Sets field->region. The field's axes must be set.
bool lower_field_region(const LoweringContext *context, const Node *node, Field *field);

// The sets `boundary(a)`, where `node` is the shape, and `interface(a, b)`.
const Set *lower_region_boundary(const LoweringContext *context, const Node *node);
const Set *lower_interface(const LoweringContext *context, const Node *node);

// Narrows `set` or `where`, which may be nullptr, to where all fields that `value` reads exist.
// Fields in a branch of an `if` do not count.
bool restrict_to_fields(const LoweringContext *context, Span span, Tensor value, const Set **set,
                        const Expr **where);

// The same for the shape of a quadrature, where nullptr stands for the domain. Clears `is_exact`
// if a field's region cannot be part of the shape.
const Shape *intersect_field_regions(Scope *scope, Tensor value, const Shape *shape,
                                     bool *is_exact);

// ---- Declarations (lower_declaration.c, lower_output.c, lower_domain.c)

void declare_names(ScopedStatement *scoped);

// Resolves the binding if it is pending. `use` is the referring node, or nullptr.
bool resolve_binding(const LoweringContext *context, Binding *binding, const Node *use);
void lower_declaration(const ScopedStatement *scoped);

void lower_exact(const LoweringContext *context, const Item *item);
void lower_guess(const LoweringContext *context, const Item *item);
void add_output(const LoweringContext *context, const Binding *binding);

// A value as `eval` and outputs need it: real components without jump markers, defined at any
// point.
Tensor prepare_evaluation(const LoweringContext *context, Tensor value, Span span,
                          const char *what);

bool lower_axes(const ScopedStatement *scoped);
void order_axes(Scope *scope);

// The axes of `x`, of `x[2]`, or of all of `x[10]`. None on failure.
AxisMask lower_axis_group(const LoweringContext *context, const Node *node);
void lower_periodic(const LoweringContext *context, const Item *item);

// ---- Eigenproblems (lower_eigenvalue.c)

bool define_eigenvalue(const LoweringContext *context, Binding *binding);
bool is_eigenvalue(Scope *scope, Tensor tensor);

// The value in one mode, from 1, which stands at `span`.
Tensor select_mode(const LoweringContext *context, Tensor value, int mode, Span span);
Tensor call_mode(const Call *call);

// Checks the published problem, if it has an eigenvalue.
bool check_eigenproblem(Scope *scope);

// ---- Tables (load_table.c, lower_table.c, lower_interpolate.c)

// `path` is a string node. The second reads a table with no header, and names its columns.
const Table *load_table(Scope *scope, const Node *path);
const Table *load_table_with_names(const LoweringContext *context, const Node *path,
                                   const Node *names);

Tensor lower_column(const LoweringContext *context, const Node *node);
Tensor call_interpolate(const Call *call);
void lower_exact_function(const LoweringContext *context, const Item *item);
bool define_unknown_function(const LoweringContext *context, Binding *binding);
Tensor call_unknown_function(const Call *call, Binding *binding, const Node *callee);
void lower_reference(const LoweringContext *context, const Item *item);

// The table that a set names, or nullptr.
Binding *find_set_table(const LoweringContext *context, const Node *set);

// Returns the term its rows, and numbers the columns that it reads.
bool lower_rows(const LoweringContext *context, const Statement *statement, Term *term,
                TermExprs *exprs);

// ---- Terms (lower_term.c, lower_points.c)

bool lower_term(const ScopedStatement *scoped);

// For a row of coordinates, normal and extra columns.
Environment make_point_environment(const Scope *scope, const double *point);

// Whether the point is in the domain, judging by the axes in `known`.
bool is_point_in_domain(const Domain *domain, const double *coordinates, AxisMask known,
                        double tolerance);

// Checks at sample points that `where` is satisfiable, `weight` is non-negative, and no field is
// evaluated outside the domain. `statement` is nullptr for a bare expression.
bool check_points(const LoweringContext *context, const Statement *statement, const Term *term,
                  const TermExprs *exprs);

// ---- Settings (lower_settings.c)

void read_overrides(Scope *scope, const char *const *texts, int count);

// The value that `--set` gives a param, or nullptr.
const Node *find_param_override(const Scope *scope, const char *name);

// Applies the blocks in order, then the overrides. Weight lists are checked against the terms only
// if `terms_complete`.
void lower_settings(Scope *scope, const ScopedStatement *blocks, int count, bool terms_complete);

// ---- Modules (modules.c)

typedef struct {
    ScopedStatement *statements; // in order, each module's where it is first used, without blocks
    int count;
    ScopedStatement *blocks; // in order of increasing precedence
    int block_count;
} StatementList;

// Parses the source and its modules, and declares their names. Returns false on an unrecoverable
// error.
bool read_modules(Scope *scope, const Source *source, StatementList *statement_list);
