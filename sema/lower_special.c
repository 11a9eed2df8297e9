// Built-in functions beyond the elementary ones: `mod`, the Bessel functions and `delta`.
#include "ir/passes/complex_split.h"
#include "sema/lower.h"

#include <math.h>
#include <string.h>

enum { MAX_ORDER = 100 };

// The width of a point source, relative to the shortest of its coordinates.
static constexpr double POINT_SOURCE_WIDTH = 2e-4;

static const Expr *get_real_argument(const Call *call, int index) {
    const char *what = arena_format(call->scope->arena, "the argument of `%s`", call->name);
    Span span = call->nodes[index]->span;
    return require_scalar(
        call->context, require_real(call->context, call->arguments[index], span, what), span, what);
}

Tensor call_mod(const Call *call) {
    const Expr *value = get_real_argument(call, 0), *period = get_real_argument(call, 1);
    if (!value || !period)
        return NO_TENSOR;
    const Expr *count =
        expr_call(call->graph, FUNCTION_FLOOR, expr_divide(call->graph, value, period), nullptr);
    return tensor_scalar(
        call->scope, expr_subtract(call->graph, value, expr_multiply(call->graph, period, count)));
}

static const Expr *lower_order(const Call *call) {
    const char *what = arena_format(call->scope->arena, "the order of `%s`", call->name);
    Span span = call->nodes[0]->span;
    double order = 0;
    if (!require_scalar(call->context, call->arguments[0], span, what) ||
        !evaluate_constants(call->context, call->arguments[0], span, what, CONSTANT_STRUCTURAL,
                            &order))
        return nullptr;
    if (fabs(order) > MAX_ORDER) {
        scope_error(call->context, span, "%s must be between -%d and %d", what, MAX_ORDER,
                    MAX_ORDER);
        return nullptr;
    }
    return expr_number(call->graph, order);
}

Tensor call_with_order(const Call *call) {
    const Expr *order = lower_order(call), *x = get_real_argument(call, 1);
    if (!order || !x)
        return NO_TENSOR;
    Function function = function_find(call->name);
    if (function < FUNCTION_COUNT)
        return tensor_scalar(call->scope, expr_call(call->graph, function, order, x));
    ComplexExpr hankel = {.re = expr_call(call->graph, FUNCTION_BESSELJ, order, x)};
    hankel.im = expr_scale(call->graph, strcmp(call->name, "hankel1") == 0 ? 1 : -1,
                           expr_call(call->graph, FUNCTION_BESSELY, order, x));
    return tensor_scalar(call->scope, complex_join(call->graph, hankel));
}

// A Gaussian mollifier whose second moments vanish, so the far field has an error of order width^4.
static const Expr *make_point_source(const Call *call, Tensor offset) {
    Graph *graph = call->graph;
    const Domain *domain = scope_domain(call->scope);
    double width = INFINITY;
    for (int axis = 0; axis < domain->space_count; axis++)
        if (tensor_axes(offset) & axis_bit(axis))
            width = fmin(width,
                         POINT_SOURCE_WIDTH * (domain->axes[axis].high - domain->axes[axis].low));
    const Expr *exponent = expr_number(graph, 0);
    for (int i = 0; i < offset.count; i++)
        exponent = expr_add(graph, exponent,
                            expr_scale(graph, -1 / (width * width),
                                       expr_power(graph, offset.items[i], expr_number(graph, 2))));
    const Expr *correction = expr_add(graph, exponent, expr_number(graph, 1 + offset.count / 2.0));
    const Expr *gaussian = expr_call(graph, FUNCTION_EXP, exponent, nullptr);
    return expr_scale(graph, pow(sqrt(M_PI) * width, -offset.count),
                      expr_multiply(graph, correction, gaussian));
}

Tensor call_delta(const Call *call) {
    const char *what = "the argument of `delta`";
    Span span = call->nodes[0]->span;
    Tensor offset = require_real(call->context, call->arguments[0], span, what);
    if (tensor_failed(offset) || !require_space(call->context, call->span, call->name) ||
        !forbid_dependencies(call->context, offset,
                             READS_SOLUTION | READS_NORMAL | READS_COLUMN | READS_DUMMY |
                                 CONTAINS_INTEGRAL,
                             span, what))
        return NO_TENSOR;
    int space = scope_domain(call->scope)->space_count;
    bool is_valid = offset.rank < 2 && offset.count <= 3 &&
                    __builtin_popcountll(tensor_axes(offset) & first_axes(space)) >= offset.count;
    for (int i = 0; i < offset.count; i++)
        is_valid &= (offset.items[i]->axes & first_axes(space)) != 0;
    if (!is_valid) {
        scope_error(call->context, span,
                    "%s must depend on space, as in `delta(x - a)` or `delta((x, y) - (a, b))`; an "
                    "impulse in time is a short pulse with `if`",
                    what);
        return NO_TENSOR;
    }
    return tensor_scalar(call->scope, offset.count > 1
                                          ? make_point_source(call, offset)
                                          : jumps_create_delta(call->scope->jumps, offset.items[0],
                                                               space, call->span));
}

bool forbid_delta(const LoweringContext *context, Tensor tensor, Span span, const char *what) {
    return !jumps_contain_delta(context->scope->jumps, tensor.items, tensor.count) ||
           scope_error(context, span, "`delta` is a source in an equation, and cannot be %s", what);
}
