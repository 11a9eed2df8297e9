// The expression graph. Nodes are scalar, immutable and hash-consed, so equal expressions are the
// same pointer. Constructors simplify. Vectors and matrices are arrays of nodes.
#pragma once

#include "abi/domain.h"
#include "support/diagnostics.h"

enum { MAX_DERIVATIVE_ORDER = 8, MAX_GRAPH_NODES = 500000, MAX_GRAPH_DEPTH = 2000 };

typedef enum {
    OP_NUMBER,
    OP_SYMBOL,
    OP_SUM,     // two or more operands, like terms collected; a number comes first
    OP_PRODUCT, // two or more operands, like factors collected; a number comes first
    OP_POWER,   // base, exponent; a / b is a * b^-1
    OP_CALL,    // `function` of one or two operands
    OP_LESS,    // conditions are 1 or 0, and have no derivative
    OP_LESS_EQUAL,
    OP_NOT,
    OP_AND,
    OP_OR,
    OP_IF,              // condition, then, else
    OP_FIELD_ARGUMENTS, // the arguments of a field, one per axis; `index` is its side
    OP_FIELD,    // field `index`, differentiated by `partial`; its operand is OP_FIELD_ARGUMENTS
    OP_INTEGRAL, // of its one operand; see expr_integral
    OP_ELEMENT,  // `array` indexed by its operand, an integer in range; no derivative
    OP_INTERVAL, // the last i in [0, count - 2] with array[i] <= operand, or 0; no derivative
} Op;

typedef enum {
    SYMBOL_COORDINATE, // by axis
    SYMBOL_NORMAL,     // by axis
    SYMBOL_PARAM,
    SYMBOL_UNKNOWN,
    SYMBOL_COLUMN,      // an extra column of the term's table
    SYMBOL_DUMMY,       // bound by an integral
    SYMBOL_SCALING,     // kernels only: the scalings, read as an array of doubles
    SYMBOL_LOCAL,       // kernels only: a value that the generator supplies
    SYMBOL_JUMP_MARKER, // marks a derivative of a possible jump; none remains in a Problem
    SYMBOL_IMAGINARY,   // the imaginary unit; none remains in a Problem
} SymbolKind;

// Each has the name of the C library's function, but for sign, abs, min, max and those from gamma
// on. Of the last five, the first operand is the order, a number.
// clang-format off
#define EXPR_FUNCTIONS(X) \
    X(SIN, sin, 1) X(COS, cos, 1) X(TAN, tan, 1) X(ASIN, asin, 1) X(ACOS, acos, 1) \
    X(ATAN, atan, 1) X(ATAN2, atan2, 2) X(SINH, sinh, 1) X(COSH, cosh, 1) X(TANH, tanh, 1) \
    X(EXP, exp, 1) X(LOG, log, 1) X(SQRT, sqrt, 1) X(ABS, abs, 1) X(SIGN, sign, 1) \
    X(FLOOR, floor, 1) X(MIN, min, 2) X(MAX, max, 2) X(ERF, erf, 1) X(ERFC, erfc, 1) \
    X(LOG10, log10, 1) X(ASINH, asinh, 1) X(ACOSH, acosh, 1) X(ATANH, atanh, 1) X(GAMMA, gamma, 1) \
    X(POLYGAMMA, polygamma, 2) X(BESSELJ, besselj, 2) X(BESSELY, bessely, 2) \
    X(BESSELI, besseli, 2) X(BESSELK, besselk, 2)
// clang-format on

#define EXPR_FUNCTION_ENUM(NAME, name, arity) FUNCTION_##NAME,
typedef enum { EXPR_FUNCTIONS(EXPR_FUNCTION_ENUM) FUNCTION_COUNT } Function;

const char *function_name(Function function);
Function function_find(const char *name); // FUNCTION_COUNT if there is none
int function_arity(Function function);
double function_value(Function function, double a, double b);

typedef double SpecialFunction(double a, double b);

// The implementation in abi/special_functions.h, or nullptr for a function of libm.
SpecialFunction *function_get_special(Function function);

// A partial derivative as a sorted multi-index of axes. Unused entries are 0.
typedef struct {
    uint8_t order;
    uint8_t axes[MAX_DERIVATIVE_ORDER];
} Partial;

// One order higher along `axis`. The order must be below the limit.
Partial partial_along(Partial partial, int axis);

// Orders by total order, then by axes, as strcmp does.
int partial_compare(Partial a, Partial b);

typedef struct {
    const double *values;
    size_t count;
} NumberArray;

// What an expression contains, anywhere below it. Bit `kind` stands for each SymbolKind.
enum {
    CONTAINS_FIELD = 1U << 16,
    CONTAINS_INTEGRAL = 1U << 17,
    CONTAINS_SWITCH = 1U << 18,    // a comparison, sign or floor of coordinates and of no field
    CONTAINS_THRESHOLD = 1U << 19, // a comparison, sign or floor of a field
    CONTAINS_EXTREMUM = 1U << 20,  // an OP_INTEGRAL with REDUCTION_MAXIMUM or REDUCTION_MINIMUM
};

// How OP_INTEGRAL combines the values of its operand.
typedef enum { REDUCTION_INTEGRAL, REDUCTION_MAXIMUM, REDUCTION_MINIMUM } Reduction;

typedef struct Expr {
    Op op;
    uint32_t id; // creation index, so operands have lower ids (a topological order)
    double number;
    SymbolKind symbol;
    Function function;
    Reduction reduction;
    int index;
    Partial partial;
    const NumberArray *array;
    const Set *set;
    int count;
    const struct Expr *const *operands;
    uint32_t contains;
    int depth;     // 1 for a leaf
    AxisMask axes; // the coordinates that it depends on
    Span span;     // first source location; not part of the node's identity
} Expr;

typedef struct Graph Graph;

Graph *graph_create(Arena *arena);
Arena *graph_arena(Graph *graph);
uint32_t graph_size(const Graph *graph);

// Sets the span of new nodes. Derivatives and rewrites inherit the span of their origin.
void graph_set_span(Graph *graph, Span span);

// The message of the exceeded limit (nodes, depth, derivative order, work), or nullptr. Until the
// error is cleared, constructors return a placeholder node at once.
const char *graph_get_error(const Graph *graph);
void graph_clear_error(Graph *graph);

// Bounds the work between these two calls, since a small graph can be costly to transform.
// Exceeding the limit sets the error, and the second call clears any error.
void graph_begin_work_limit(Graph *graph);
void graph_end_work_limit(Graph *graph);

// The remaining work, which callers may decrement.
int64_t *graph_work_left(Graph *graph);

const Expr *expr_number(Graph *graph, double value);
const Expr *expr_symbol(Graph *graph, SymbolKind kind, int index);
const Expr *expr_sum(Graph *graph, const Expr *const *terms, int count);
const Expr *expr_product(Graph *graph, const Expr *const *factors, int count);
const Expr *expr_add(Graph *graph, const Expr *a, const Expr *b);
const Expr *expr_subtract(Graph *graph, const Expr *a, const Expr *b);
const Expr *expr_multiply(Graph *graph, const Expr *a, const Expr *b);
const Expr *expr_divide(Graph *graph, const Expr *a, const Expr *b);
const Expr *expr_scale(Graph *graph, double factor, const Expr *a);
const Expr *expr_power(Graph *graph, const Expr *base, const Expr *exponent);

// `b` is nullptr for a function of one argument.
const Expr *expr_call(Graph *graph, Function function, const Expr *a, const Expr *b);

// `op` is a comparison or a logical operation; `b` is nullptr for OP_NOT.
const Expr *expr_condition(Graph *graph, Op op, const Expr *a, const Expr *b);
const Expr *expr_if(Graph *graph, const Expr *condition, const Expr *then, const Expr *otherwise);

// Axes that the field does not depend on have the argument 0. `side` is 0, or k + 1 or -(k + 1) for
// the limit from where the level of interface k is positive or negative. See also ir/modes.h.
const Expr *expr_field_arguments(Graph *graph, const Expr *const *arguments, int count, int side);
const Expr *expr_field(Graph *graph, int field, Partial partial, const Expr *field_arguments);

// Without a set, dummy `first_dummy` runs over [0, 1]. With one, the dummies from `first_dummy` on
// are the columns of a point (domain_point_width()), of which space and the normal run over it.
const Expr *expr_integral(Graph *graph, const Expr *integrand, int first_dummy, const Set *set);

// The same with any reduction. An extremum needs a set, has no derivative, and occurs in no term.
const Expr *expr_reduce(Graph *graph, Reduction reduction, const Expr *operand, int first_dummy,
                        const Set *set);

// `op` is OP_ELEMENT or OP_INTERVAL.
const Expr *expr_lookup(Graph *graph, Op op, const NumberArray *array, const Expr *operand);
double lookup_value(Op op, const NumberArray *array, double operand);

// A node with the operation and attributes of `like` and new operands, simplified.
const Expr *expr_rebuild(Graph *graph, const Expr *like, const Expr *const *operands);

static inline bool expr_is(const Expr *expr, double number) {
    return expr->op == OP_NUMBER && expr->number == number;
}

static inline bool expr_has_symbol(const Expr *expr, SymbolKind kind) {
    return (expr->contains >> kind & 1U) != 0;
}

// Whether it consists only of numbers and params.
static inline bool expr_is_constant(const Expr *expr) {
    return !(expr->contains & ~(1U << SYMBOL_PARAM));
}

// Whether it depends only on coordinates and params, and so can be evaluated before solving.
static inline bool expr_is_known(const Expr *expr) {
    return !(expr->contains & ~(1U << SYMBOL_COORDINATE | 1U << SYMBOL_PARAM | CONTAINS_SWITCH));
}

static inline bool expr_is_call(const Expr *expr, Function function) {
    return expr->op == OP_CALL && expr->function == function;
}

// Whether the node itself is a comparison, a sign or a floor.
static inline bool expr_is_step(const Expr *expr) {
    return expr->op == OP_LESS || expr->op == OP_LESS_EQUAL || expr_is_call(expr, FUNCTION_SIGN) ||
           expr_is_call(expr, FUNCTION_FLOOR);
}

// The level-set function whose zero set separates the branches of a comparison, sign, abs, min or
// max. nullptr for other nodes.
const Expr *expr_switch_level(Graph *graph, const Expr *expr);

// The derivative with respect to a symbol, through field arguments and integrals. Memoised. The
// untaken branch of an `if` does not affect the result.
const Expr *expr_derivative(Graph *graph, const Expr *expr, const Expr *symbol);

// The derivative along each coordinate of `partial` in turn.
const Expr *expr_partial(Graph *graph, const Expr *expr, Partial partial);

// The derivative with respect to any node, such as a field's, treated as a symbol. Not memoised.
const Expr *expr_sensitivity(Graph *graph, const Expr *expr, const Expr *node);

// Simultaneous substitution of to[i] for from[i] in each root. Replacements are not searched again.
// Here and in expr_nodes, null roots are skipped.
void expr_replace(Graph *graph, const Expr **roots, int root_count, const Expr *const *from,
                  const Expr *const *to, int count);

// The same for one node in one root.
const Expr *expr_substitute(Graph *graph, const Expr *root, const Expr *from, const Expr *to);

typedef struct {
    const Expr **items;
    int count;
} ExprList;

// The nodes below the roots in topological order, operands first. Visits integrands only if
// `enter_integrals` is set.
ExprList expr_nodes(Arena *arena, const Expr *const *roots, int root_count, bool enter_integrals);
