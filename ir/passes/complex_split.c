#include "ir/passes/complex_split.h"

#include "ir/graph.h"

#include <math.h>

// Larger exponents use the polar form in place of repeated squaring.
enum { MAX_EXPANDED_POWER = 64 };

const Expr *complex_join(Graph *graph, ComplexExpr parts) {
    return expr_add(graph, parts.re,
                    expr_multiply(graph, expr_symbol(graph, SYMBOL_IMAGINARY, 0), parts.im));
}

static ComplexExpr make_number(Graph *graph, double re, double im) {
    return (ComplexExpr){expr_number(graph, re), expr_number(graph, im)};
}

static const Expr *make_call(Graph *graph, Function function, const Expr *a) {
    return expr_call(graph, function, a, nullptr);
}

static ComplexExpr add(Graph *graph, ComplexExpr a, ComplexExpr b) {
    return (ComplexExpr){expr_add(graph, a.re, b.re), expr_add(graph, a.im, b.im)};
}

static ComplexExpr multiply(Graph *graph, ComplexExpr a, ComplexExpr b) {
    return (ComplexExpr){
        expr_subtract(graph, expr_multiply(graph, a.re, b.re), expr_multiply(graph, a.im, b.im)),
        expr_add(graph, expr_multiply(graph, a.re, b.im), expr_multiply(graph, a.im, b.re))};
}

// (re + i im) * z
static ComplexExpr scale(Graph *graph, double re, double im, ComplexExpr z) {
    return multiply(graph, make_number(graph, re, im), z);
}

const Expr *complex_square_modulus(Graph *graph, ComplexExpr z) {
    const Expr *two = expr_number(graph, 2);
    return expr_add(graph, expr_power(graph, z.re, two), expr_power(graph, z.im, two));
}

static ComplexExpr invert(Graph *graph, ComplexExpr z) {
    const Expr *square = complex_square_modulus(graph, z);
    return (ComplexExpr){expr_divide(graph, z.re, square),
                         expr_divide(graph, expr_scale(graph, -1, z.im), square)};
}

static ComplexExpr convert_from_polar(Graph *graph, const Expr *modulus, const Expr *angle) {
    return (ComplexExpr){expr_multiply(graph, modulus, make_call(graph, FUNCTION_COS, angle)),
                         expr_multiply(graph, modulus, make_call(graph, FUNCTION_SIN, angle))};
}

static ComplexExpr split_call(Graph *graph, Function function, ComplexExpr z);

static ComplexExpr raise_to_integer(Graph *graph, ComplexExpr z, int n) {
    if (n < 0)
        return invert(graph, raise_to_integer(graph, z, -n));
    if (n == 0)
        return make_number(graph, 1, 0);
    ComplexExpr half = raise_to_integer(graph, z, n / 2), square = multiply(graph, half, half);
    return n % 2 ? multiply(graph, square, z) : square;
}

static ComplexExpr raise_to_power(Graph *graph, ComplexExpr z, ComplexExpr exponent) {
    if (!expr_is(exponent.im, 0))
        return split_call(graph, FUNCTION_EXP,
                          multiply(graph, exponent, split_call(graph, FUNCTION_LOG, z)));
    double n = exponent.re->number;
    if (exponent.re->op == OP_NUMBER && n == floor(n) && fabs(n) <= MAX_EXPANDED_POWER)
        return raise_to_integer(graph, z, (int)n);
    return convert_from_polar(
        graph,
        expr_power(graph, complex_square_modulus(graph, z), expr_scale(graph, 0.5, exponent.re)),
        expr_multiply(graph, exponent.re, expr_call(graph, FUNCTION_ATAN2, z.im, z.re)));
}

// `even` and `odd` are cosh and sinh for cosh(z), and the reverse for sinh(z).
static ComplexExpr split_hyperbolic(Graph *graph, Function even, Function odd, ComplexExpr z) {
    return (ComplexExpr){
        expr_multiply(graph, make_call(graph, even, z.re), make_call(graph, FUNCTION_COS, z.im)),
        expr_multiply(graph, make_call(graph, odd, z.re), make_call(graph, FUNCTION_SIN, z.im))};
}

// The addition theorem, which does not overflow.
static ComplexExpr split_tanh(Graph *graph, ComplexExpr z) {
    const Expr *t = make_call(graph, FUNCTION_TANH, z.re);
    const Expr *c = make_call(graph, FUNCTION_COS, z.im), *s = make_call(graph, FUNCTION_SIN, z.im);
    return multiply(graph, (ComplexExpr){expr_multiply(graph, t, c), s},
                    invert(graph, (ComplexExpr){c, expr_multiply(graph, t, s)}));
}

// log(z + sqrt(z^2 + 1))
static ComplexExpr split_asinh(Graph *graph, ComplexExpr z) {
    ComplexExpr square = add(graph, multiply(graph, z, z), make_number(graph, 1, 0));
    return split_call(graph, FUNCTION_LOG, add(graph, z, split_call(graph, FUNCTION_SQRT, square)));
}

// log(z + sqrt(z + 1) sqrt(z - 1))
static ComplexExpr split_acosh(Graph *graph, ComplexExpr z) {
    ComplexExpr above = split_call(graph, FUNCTION_SQRT, add(graph, z, make_number(graph, 1, 0)));
    ComplexExpr below = split_call(graph, FUNCTION_SQRT, add(graph, z, make_number(graph, -1, 0)));
    return split_call(graph, FUNCTION_LOG, add(graph, z, multiply(graph, above, below)));
}

// (log(1 + z) - log(1 - z)) / 2
static ComplexExpr split_atanh(Graph *graph, ComplexExpr z) {
    ComplexExpr one = make_number(graph, 1, 0);
    ComplexExpr above = split_call(graph, FUNCTION_LOG, add(graph, one, z));
    ComplexExpr below = split_call(graph, FUNCTION_LOG, add(graph, one, scale(graph, -1, 0, z)));
    return scale(graph, 0.5, 0, add(graph, above, scale(graph, -1, 0, below)));
}

bool complex_supports_function(Function function) {
    return (function <= FUNCTION_ABS && function != FUNCTION_ATAN2) ||
           (function >= FUNCTION_LOG10 && function <= FUNCTION_ATANH);
}

// The circular functions are the hyperbolic ones of i z.
static ComplexExpr split_call(Graph *graph, Function function, ComplexExpr z) {
    switch (function) {
    case FUNCTION_EXP:
        return convert_from_polar(graph, make_call(graph, FUNCTION_EXP, z.re), z.im);
    case FUNCTION_LOG:
        return (ComplexExpr){
            expr_scale(graph, 0.5,
                       make_call(graph, FUNCTION_LOG, complex_square_modulus(graph, z))),
            expr_call(graph, FUNCTION_ATAN2, z.im, z.re)};
    case FUNCTION_SQRT:
        return raise_to_power(graph, z, make_number(graph, 0.5, 0));
    case FUNCTION_ABS:
        return (ComplexExpr){make_call(graph, FUNCTION_SQRT, complex_square_modulus(graph, z)),
                             expr_number(graph, 0)};
    case FUNCTION_COSH:
        return split_hyperbolic(graph, FUNCTION_COSH, FUNCTION_SINH, z);
    case FUNCTION_SINH:
        return split_hyperbolic(graph, FUNCTION_SINH, FUNCTION_COSH, z);
    case FUNCTION_TANH:
        return split_tanh(graph, z);
    case FUNCTION_COS:
        return split_call(graph, FUNCTION_COSH, scale(graph, 0, 1, z));
    case FUNCTION_SIN:
        return scale(graph, 0, -1, split_call(graph, FUNCTION_SINH, scale(graph, 0, 1, z)));
    case FUNCTION_TAN:
        return scale(graph, 0, -1, split_tanh(graph, scale(graph, 0, 1, z)));
    case FUNCTION_LOG10:
        return scale(graph, M_LOG10E, 0, split_call(graph, FUNCTION_LOG, z));
    case FUNCTION_ASINH:
        return split_asinh(graph, z);
    case FUNCTION_ACOSH:
        return split_acosh(graph, z);
    case FUNCTION_ATANH:
        return split_atanh(graph, z);
    case FUNCTION_ASIN:
        return scale(graph, 0, -1, split_asinh(graph, scale(graph, 0, 1, z)));
    case FUNCTION_ACOS:
        return add(graph, make_number(graph, M_PI_2, 0),
                   scale(graph, -1, 0, split_call(graph, FUNCTION_ASIN, z)));
    case FUNCTION_ATAN:
        return scale(graph, 0, -1, split_atanh(graph, scale(graph, 0, 1, z)));
    default:
        return make_number(graph, NAN, NAN);
    }
}

typedef struct {
    Graph *graph;
    NodeMap re, im;
} ComplexSplitter;

static ComplexExpr split_node(ComplexSplitter *splitter, const Expr *expr);

static ComplexExpr split_operation(ComplexSplitter *splitter, const Expr *expr) {
    Graph *graph = splitter->graph;
    const Expr **re = ARENA_ARRAY(splitter->re.arena, const Expr *, 2 * expr->count);
    const Expr **im = re + expr->count;
    for (int k = 0; k < expr->count; k++) {
        ComplexExpr part = split_node(splitter, expr->operands[k]);
        re[k] = part.re;
        im[k] = part.im;
    }
    ComplexExpr result = {re[0], im[0]};
    switch (expr->op) {
    case OP_PRODUCT:
        for (int k = 1; k < expr->count; k++)
            result = multiply(graph, result, (ComplexExpr){re[k], im[k]});
        return result;
    case OP_POWER:
        return raise_to_power(graph, result, (ComplexExpr){re[1], im[1]});
    case OP_CALL:
        return split_call(graph, expr->function, result);
    case OP_IF:
        im[0] = re[0];
        [[fallthrough]];
    case OP_SUM:
    case OP_INTEGRAL:
        return (ComplexExpr){expr_rebuild(graph, expr, re), expr_rebuild(graph, expr, im)};
    default:
        return (ComplexExpr){expr_rebuild(graph, expr, re), expr_number(graph, 0)};
    }
}

static ComplexExpr split_node(ComplexSplitter *splitter, const Expr *expr) {
    Graph *graph = splitter->graph;
    if (!expr_is_complex(expr))
        return (ComplexExpr){expr, expr_number(graph, 0)};
    if (expr->op == OP_SYMBOL || !graph_count_work(graph, 1))
        return make_number(graph, 0, 1);
    const NodeEntry *known = node_map_find(&splitter->re, node_key(expr));
    if (known)
        return (ComplexExpr){known->expr, node_map_add(&splitter->im, node_key(expr))->expr};
    Span before = graph_adopt_span(graph, expr);
    ComplexExpr result = split_operation(splitter, expr);
    graph_set_span(graph, before);
    node_map_add(&splitter->re, node_key(expr))->expr = result.re;
    node_map_add(&splitter->im, node_key(expr))->expr = result.im;
    return result;
}

ComplexExpr complex_split(Graph *graph, const Expr *expr) {
    Arena scratch = {0};
    ComplexExpr result =
        split_node(&(ComplexSplitter){graph, {.arena = &scratch}, {.arena = &scratch}}, expr);
    arena_free(&scratch);
    return result;
}
