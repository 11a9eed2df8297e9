// Symbolic differentiation. Every derivative in the compiler comes from these rules.
#include "ir/graph.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_MEMOISED_DERIVATIVES = 6 * MAX_GRAPH_NODES };

static const Expr *make_call(Graph *graph, Function function, const Expr *a) {
    return expr_call(graph, function, a, nullptr);
}

static const Expr *make_power(Graph *graph, const Expr *base, double exponent) {
    return expr_power(graph, base, expr_number(graph, exponent));
}

// 1 + sign * a^2
static const Expr *add_one_to_square(Graph *graph, double sign, const Expr *a) {
    return expr_add(graph, expr_number(graph, 1), expr_scale(graph, sign, make_power(graph, a, 2)));
}

// outer * inner. Where an `if` makes the inner derivative 0, the outer one may be infinite, as in
// sqrt(max(x, 0)), so it moves inside that `if`.
static const Expr *apply_chain_rule(Graph *graph, const Expr *outer, const Expr *inner) {
    if (expr_is(inner, 0))
        return inner;
    if (inner->op != OP_IF || !(expr_is(inner->operands[1], 0) || expr_is(inner->operands[2], 0)))
        return expr_multiply(graph, outer, inner);
    const Expr *then = apply_chain_rule(graph, outer, inner->operands[1]);
    return expr_if(graph, inner->operands[0], then,
                   apply_chain_rule(graph, outer, inner->operands[2]));
}

// The derivative of a function of one argument, by that argument.
static const Expr *differentiate_unary(Graph *graph, const Expr *value) {
    const Expr *a = value->operands[0];
    switch (value->function) {
    case FUNCTION_SIN:
        return make_call(graph, FUNCTION_COS, a);
    case FUNCTION_COS:
        return expr_scale(graph, -1, make_call(graph, FUNCTION_SIN, a));
    case FUNCTION_TAN:
        return add_one_to_square(graph, 1, value);
    case FUNCTION_ASIN:
    case FUNCTION_ACOS:
        return expr_divide(graph, expr_number(graph, value->function == FUNCTION_ASIN ? 1 : -1),
                           make_call(graph, FUNCTION_SQRT, add_one_to_square(graph, -1, a)));
    case FUNCTION_ATAN:
        return make_power(graph, add_one_to_square(graph, 1, a), -1);
    case FUNCTION_SINH:
        return make_call(graph, FUNCTION_COSH, a);
    case FUNCTION_COSH:
        return make_call(graph, FUNCTION_SINH, a);
    case FUNCTION_TANH:
        return add_one_to_square(graph, -1, value);
    case FUNCTION_EXP:
        return value;
    case FUNCTION_LOG:
        return make_power(graph, a, -1);
    case FUNCTION_SQRT:
        return expr_scale(graph, 0.5, make_power(graph, value, -1));
    case FUNCTION_ABS:
        return make_call(graph, FUNCTION_SIGN, a);
    case FUNCTION_LOG10:
        return expr_scale(graph, M_LOG10E, make_power(graph, a, -1));
    case FUNCTION_ASINH:
        return make_power(graph, add_one_to_square(graph, 1, a), -0.5);
    case FUNCTION_ACOSH:
        return make_power(graph, expr_add(graph, make_power(graph, a, 2), expr_number(graph, -1)),
                          -0.5);
    case FUNCTION_ATANH:
        return make_power(graph, add_one_to_square(graph, -1, a), -1);
    case FUNCTION_GAMMA:
        return expr_multiply(graph, value,
                             expr_call(graph, FUNCTION_POLYGAMMA, expr_number(graph, 0), a));
    case FUNCTION_ERF:
    case FUNCTION_ERFC:
        return expr_scale(
            graph, value->function == FUNCTION_ERF ? M_2_SQRTPI : -M_2_SQRTPI,
            make_call(graph, FUNCTION_EXP, expr_scale(graph, -1, make_power(graph, a, 2))));
    default: // sign and floor
        return expr_number(graph, 0);
    }
}

// The derivative by the argument of a function with an order, from the neighbouring orders.
static const Expr *differentiate_by_recurrence(Graph *graph, const Expr *value) {
    Function function = value->function;
    double order = value->operands[0]->number;
    const Expr *above =
        expr_call(graph, function, expr_number(graph, order + 1), value->operands[1]);
    if (function == FUNCTION_POLYGAMMA)
        return above;
    const Expr *below =
        expr_call(graph, function, expr_number(graph, order - 1), value->operands[1]);
    below = expr_scale(graph, function == FUNCTION_BESSELK ? -0.5 : 0.5, below);
    return expr_add(graph, below,
                    expr_scale(graph, function == FUNCTION_BESSELI ? 0.5 : -0.5, above));
}

// In each rule below, `d` holds the derivatives of the node's operands.
static const Expr *apply_call_rule(Graph *graph, const Expr *expr, const Expr *const *d) {
    if (expr->count == 1)
        return expr_is(d[0], 0) ? d[0]
                                : apply_chain_rule(graph, differentiate_unary(graph, expr), d[0]);
    if (function_get_special(expr->function))
        return apply_chain_rule(graph, differentiate_by_recurrence(graph, expr), d[1]);
    const Expr *a = expr->operands[0], *b = expr->operands[1];
    if (expr->function == FUNCTION_ATAN2) {
        const Expr *cross_product = apply_chain_rule(graph, b, d[0]);
        cross_product = expr_subtract(graph, cross_product, apply_chain_rule(graph, a, d[1]));
        const Expr *square = make_power(graph, a, 2);
        return expr_divide(graph, cross_product, expr_add(graph, square, make_power(graph, b, 2)));
    }
    // A tie goes to a constant operand, whose derivative is never infinite.
    Op test = expr_is(d[0], 0) ? OP_LESS_EQUAL : OP_LESS;
    const Expr *selects_first = expr->function == FUNCTION_MIN ? expr_condition(graph, test, a, b)
                                                               : expr_condition(graph, test, b, a);
    return expr_if(graph, selects_first, d[0], d[1]);
}

static const Expr *apply_power_rule(Graph *graph, const Expr *expr, const Expr *const *d) {
    const Expr *base = expr->operands[0], *exponent = expr->operands[1];
    const Expr *parts[] = {d[0], d[1]};
    if (!expr_is(d[0], 0)) {
        const Expr *lower =
            expr_power(graph, base, expr_add(graph, exponent, expr_number(graph, -1)));
        parts[0] = apply_chain_rule(graph, expr_multiply(graph, exponent, lower), d[0]);
    }
    if (!expr_is(d[1], 0)) {
        const Expr *zero = expr_number(graph, 0);
        const Expr *growth = expr_multiply(graph, expr, make_call(graph, FUNCTION_LOG, base));
        // 0^b stays 0 as b changes, though the logarithm is infinite there.
        const Expr *nonzero =
            expr_condition(graph, OP_LESS, zero, make_call(graph, FUNCTION_ABS, base));
        parts[1] = apply_chain_rule(graph, expr_if(graph, nonzero, growth, zero), d[1]);
    }
    return expr_sum(graph, parts, 2);
}

// Overwrites `d` with the terms.
static const Expr *apply_product_rule(Graph *graph, const Expr *expr, const Expr **d) {
    const Expr **factors = SCRATCH_ARRAY(const Expr *, expr->count);
    for (int i = 0; i < expr->count; i++)
        factors[i] = expr->operands[i];
    for (int i = 0; i < expr->count; i++) {
        if (expr_is(d[i], 0) || graph->error)
            continue;
        factors[i] = d[i];
        d[i] = expr_product(graph, factors, expr->count);
        factors[i] = expr->operands[i];
    }
    free((void *)factors);
    return expr_sum(graph, d, expr->count);
}

// `d` holds the derivatives of the field's arguments, and is overwritten.
static const Expr *apply_field_rule(Graph *graph, const Expr *field, const Expr **d) {
    const Expr *field_arguments = field->operands[0];
    for (int axis = 0; axis < field_arguments->count; axis++) {
        if (expr_is(d[axis], 0))
            continue;
        if (field->partial.order == MAX_DERIVATIVE_ORDER)
            return graph_set_error(graph, "a field's derivative exceeds the limit of order 8");
        Partial higher = partial_along(field->partial, axis);
        d[axis] = apply_chain_rule(graph, expr_field(graph, field->index, higher, field_arguments),
                                   d[axis]);
    }
    return expr_sum(graph, d, field_arguments->count);
}

static const Expr *apply_rule(Graph *graph, const Expr *expr, const Expr **d) {
    switch (expr->op) {
    case OP_SUM:
        return expr_sum(graph, d, expr->count);
    case OP_PRODUCT:
        return apply_product_rule(graph, expr, d);
    case OP_POWER:
        return apply_power_rule(graph, expr, d);
    case OP_CALL:
        return apply_call_rule(graph, expr, d);
    case OP_IF:
        return expr_if(graph, expr->operands[0], d[1], d[2]);
    case OP_FIELD:
        return apply_field_rule(graph, expr, d);
    default:
        if (expr->reduction != REDUCTION_INTEGRAL)
            return graph_set_error(graph, "a `maximum` or `minimum` cannot be differentiated");
        return expr_integral(graph, d[0], expr->index, expr->set);
    }
}

static bool may_depend_on(const Expr *expr, const Expr *symbol) {
    if (!expr_has_symbol(expr, symbol->symbol) || (symbol->axes & ~expr->axes) ||
        expr->id < symbol->id)
        return false;
    switch (expr->op) {
    case OP_SUM:
    case OP_PRODUCT:
    case OP_POWER:
    case OP_IF:
    case OP_FIELD:
        return true;
    case OP_CALL:
        return expr->function != FUNCTION_SIGN && expr->function != FUNCTION_FLOOR;
    case OP_INTEGRAL:
        return symbol->symbol != SYMBOL_DUMMY || symbol->index != expr->index;
    default:
        return false;
    }
}

const Expr *expr_derivative(Graph *graph, const Expr *expr, const Expr *symbol) {
    if (graph->error || !may_depend_on(expr, symbol))
        return expr_number(graph, expr == symbol);
    const NodeEntry *known = node_map_find(&graph->derivatives, node_pair_key(expr, symbol));
    if (known)
        return known->expr;
    if (graph->derivatives.count >= MAX_MEMOISED_DERIVATIVES)
        return graph_set_error(graph, "the derivatives exceed the limit of 3 million operations");

    const Expr *holder = expr->op == OP_FIELD ? expr->operands[0] : expr;
    const Expr **d = SCRATCH_ARRAY(const Expr *, holder->count);
    for (int i = 0; i < holder->count; i++)
        d[i] = expr_derivative(graph, holder->operands[i], symbol);
    Span before = graph_adopt_span(graph, expr);
    const Expr *result = apply_rule(graph, expr, d);
    graph->span = before;
    free((void *)d);
    if (!graph->error)
        node_map_add(&graph->derivatives, node_pair_key(expr, symbol))->expr = result;
    return result;
}

const Expr *expr_partial(Graph *graph, const Expr *expr, Partial partial) {
    for (int i = 0; i < partial.order; i++)
        expr = expr_derivative(graph, expr, expr_symbol(graph, SYMBOL_COORDINATE, partial.axes[i]));
    return expr;
}

const Expr *expr_sensitivity(Graph *graph, const Expr *expr, const Expr *node) {
    const Expr *placeholder = expr_symbol(graph, SYMBOL_LOCAL, INT_MAX);
    const Expr *rate =
        expr_derivative(graph, expr_substitute(graph, expr, node, placeholder), placeholder);
    return expr_substitute(graph, rate, placeholder, node);
}
