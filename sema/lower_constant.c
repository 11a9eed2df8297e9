// Expressions whose values are needed while compiling.
#include "ir/interpret.h"
#include "sema/lower.h"
#include "support/text.h"

#include <math.h>

// The number of points at which the interpreter evaluates the most deeply nested integrand.
static double estimate_quadrature_cost(const Expr *expr) {
    enum { NODES_PER_INTEGRAL = 32 };
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, false);
    double cost = 1;
    for (int i = 0; i < nodes.count && cost < MAX_LOWERING_STEPS; i++)
        if (nodes.items[i]->op == OP_INTEGRAL)
            cost += (nodes.items[i]->set ? NODES_PER_INTEGRAL * NODES_PER_INTEGRAL
                                         : NODES_PER_INTEGRAL) *
                    estimate_quadrature_cost(nodes.items[i]->operands[0]);
    arena_free(&scratch);
    return cost;
}

size_t estimate_evaluation_cost(const Expr *const *roots, int count) {
    double repeats = 1;
    for (int i = 0; i < count; i++)
        if (roots[i] && (roots[i]->contains & CONTAINS_INTEGRAL))
            repeats = fmax(repeats, estimate_quadrature_cost(roots[i]));
    return (size_t)fmin(repeats * (double)count_nodes(roots, count), 1e12);
}

void mark_structural(Scope *scope, const Expr *expr) {
    if (scope->finished || !expr_has_symbol(expr, SYMBOL_PARAM))
        return;
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, true);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_SYMBOL && nodes.items[i]->symbol == SYMBOL_PARAM)
            scope->params[nodes.items[i]->index].structural = true;
    arena_free(&scratch);
}

bool evaluate_constants(const LoweringContext *context, Tensor tensor, Span span, const char *what,
                        ConstantUse use, double *values) {
    Scope *scope = context->scope;
    uint32_t varying = READS_SOLUTION | READS_COORDINATE | READS_NORMAL | READS_COLUMN |
                       CONTAINS_EXTREMUM | (scope->open_integrals > 0 ? READS_DUMMY : 0);
    if (tensor_is_complex(tensor))
        tensor = require_real(context, tensor, span, what);
    if (tensor_failed(tensor))
        return false;
    if (tensor_contains(tensor) & varying)
        return forbid_dependencies(context, tensor, varying, span,
                                   arena_format(scope->arena, "%s must be constant, and", what));
    Environment environment = {.params = scope->param_values, .domain = scope_domain(scope)};
    for (int i = 0; i < tensor.count; i++) {
        const Expr *item = tensor.items[i];
        size_t cost = item->op == OP_NUMBER ? 0 : estimate_evaluation_cost(&item, 1);
        if (!scope_count_steps(context, span, cost))
            return false;
        // A constant integral is evaluated once, so it uses a fine rule unless it is nested.
        environment.line_nodes = cost < 100 * count_nodes(&item, 1) ? 1024 : 0;
        jumps_remove_markers(scope->jumps, &item, 1);
        values[i] = item->op == OP_NUMBER ? item->number : interpret(item, &environment);
        if (isnan(values[i]) || (isinf(values[i]) && !context->allows_infinity))
            return scope_error(context, span, "%s is %s", what,
                               isnan(values[i]) ? "not a number" : "infinite");
        if (use == CONSTANT_STRUCTURAL)
            mark_structural(scope, item);
    }
    return true;
}

bool lower_constant(const LoweringContext *context, const Node *node, const char *what,
                    ConstantUse use, double *value) {
    Tensor tensor = lower_value(context, node);
    return require_scalar(context, tensor, node->span, what) &&
           evaluate_constants(context, tensor, node->span, what, use, value);
}

bool evaluate_integer(const LoweringContext *context, Tensor tensor, Span span, const char *what,
                      int *value) {
    double real = 0;
    if (!require_scalar(context, tensor, span, what) ||
        !evaluate_constants(context, tensor, span, what, CONSTANT_STRUCTURAL, &real))
        return false;
    if (fabs(real) > 1e9)
        return scope_error(context, span, "%s is too large: %s", what, number_text(real).text);
    if (fabs(real - round(real)) > 1e-9)
        return scope_error(context, span, "%s must be an integer, but this is %s", what,
                           number_text(real).text);
    *value = (int)round(real);
    return true;
}

bool lower_integer(const LoweringContext *context, const Node *node, const char *what, int *value) {
    return evaluate_integer(context, lower_value(context, node), node->span, what, value);
}

bool lower_index_range(const LoweringContext *context, const Node *node, const char *usage,
                       int *first, int *last) {
    if (node->kind != NODE_RANGE)
        return scope_error(context, node->span, "%s", usage);
    return lower_integer(context, node->children[0], "the start of a range", first) &&
           lower_integer(context, node->children[1], "the end of a range", last);
}

bool lower_interval(const LoweringContext *context, const Node *node, double *low, double *high) {
    if (node->kind != NODE_LIST || node->count != 2 || node->children[0]->kind == NODE_EMPTY ||
        node->children[1]->kind == NODE_EMPTY)
        return scope_error(context, node->span,
                           "a range is two bounds in square brackets, as in `[0, 1.5]`");
    bool has_low = lower_constant(context, node->children[0], "a bound", CONSTANT_STRUCTURAL, low);
    if (!lower_constant(context, node->children[1], "a bound", CONSTANT_STRUCTURAL, high) ||
        !has_low)
        return false;
    if (*low >= *high)
        return scope_error(
            context, node->span,
            "this range is empty: its lower bound %s is not below its upper bound %s",
            number_text(*low).text, number_text(*high).text);
    if (isfinite(*low) && isfinite(*high) && isinf(*high - *low))
        return scope_error(context, node->span, "this range is too wide for double precision");
    return true;
}
