#include "tests/ir/random_expr.h"

static int pick(ExprGenerator *generator, size_t count) {
    return (int)(random_bits(&generator->random) % count);
}

static RandomExpr number(const ExprGenerator *generator, double value) {
    return (RandomExpr){expr_number(generator->graph, value), value};
}

static RandomExpr leaf(ExprGenerator *generator) {
    static const double numbers[] = {-2, -1, 0.5, 1, 3, 0.37, M_PI, 1.0 / 3};
    if (pick(generator, 5) == 0)
        return number(generator, numbers[pick(generator, COUNT_OF(numbers))]);
    int i = pick(generator, (size_t)generator->leaf_count);
    return (RandomExpr){generator->leaves[i], generator->values ? generator->values[i] : 0};
}

static RandomExpr call(const ExprGenerator *generator, Function function, RandomExpr a,
                       RandomExpr b) {
    return (RandomExpr){expr_call(generator->graph, function, a.expr,
                                  function_arity(function) > 1 ? b.expr : nullptr),
                        function_value(function, a.value, b.value)};
}

static RandomExpr add(const ExprGenerator *generator, RandomExpr a, RandomExpr b) {
    return (RandomExpr){expr_add(generator->graph, a.expr, b.expr), a.value + b.value};
}

static RandomExpr multiply(const ExprGenerator *generator, RandomExpr a, RandomExpr b) {
    return (RandomExpr){expr_multiply(generator->graph, a.expr, b.expr), a.value * b.value};
}

static RandomExpr power(const ExprGenerator *generator, RandomExpr a, RandomExpr b) {
    return (RandomExpr){expr_power(generator->graph, a.expr, b.expr), pow(a.value, b.value)};
}

// In [-0.8, 0.8].
static RandomExpr small(const ExprGenerator *generator, RandomExpr a) {
    return multiply(generator, number(generator, 0.8), call(generator, FUNCTION_SIN, a, a));
}

// At least 1.
static RandomExpr positive(const ExprGenerator *generator, RandomExpr a) {
    return add(generator, number(generator, 1), multiply(generator, a, a));
}

static RandomExpr smooth_call(ExprGenerator *generator, RandomExpr a, RandomExpr b) {
    Function function = (Function)pick(generator, FUNCTION_ABS + 1);
    switch (function) {
    case FUNCTION_LOG:
    case FUNCTION_SQRT:
        return call(generator, function, positive(generator, a), b);
    case FUNCTION_ATAN2:
        return call(generator, function, a, positive(generator, b));
    case FUNCTION_SIN:
    case FUNCTION_COS:
    case FUNCTION_TANH:
    case FUNCTION_ATAN:
        return call(generator, function, a, b);
    default:
        return call(generator, function == FUNCTION_ABS ? FUNCTION_ERF : function,
                    small(generator, a), b);
    }
}

// The shift keeps equal operands, and integer, away from the switch.
static RandomExpr nonsmooth_call(ExprGenerator *generator, RandomExpr a, RandomExpr b) {
    static const Function functions[] = {FUNCTION_ABS, FUNCTION_SIGN, FUNCTION_FLOOR, FUNCTION_MIN,
                                         FUNCTION_MAX};
    Graph *graph = generator->graph;
    RandomExpr shifted = add(generator, a, number(generator, 0.1234));
    int choice = pick(generator, COUNT_OF(functions) + 3);
    if (choice < (int)COUNT_OF(functions))
        return call(generator, functions[choice], shifted, b);
    const Expr *less = expr_condition(graph, OP_LESS, shifted.expr, b.expr);
    const Expr *below = expr_condition(graph, OP_LESS_EQUAL, shifted.expr, expr_number(graph, 0));
    const Expr *above = expr_condition(graph, OP_NOT, below, nullptr);
    bool either = choice % 2, is_less = shifted.value < b.value, is_above = shifted.value > 0;
    const Expr *condition = expr_condition(graph, either ? OP_OR : OP_AND, less, above);
    bool holds = either ? is_less || is_above : is_less && is_above;
    return (RandomExpr){expr_if(graph, condition, a.expr, b.expr), holds ? a.value : b.value};
}

RandomExpr random_expr(ExprGenerator *generator, int depth) {
    if (depth == 0)
        return leaf(generator);
    Graph *graph = generator->graph;
    RandomExpr a = random_expr(generator, depth - 1);
    RandomExpr b = random_expr(generator, pick(generator, (size_t)depth));
    switch (pick(generator, generator->nonsmooth ? 11 : 9)) {
    case 0:
        return add(generator, a, b);
    case 1:
        return (RandomExpr){expr_subtract(graph, a.expr, b.expr), a.value - b.value};
    case 2:
    case 3:
        return multiply(generator, a, b);
    case 4:
        b = positive(generator, b);
        return (RandomExpr){expr_divide(graph, a.expr, b.expr), a.value / b.value};
    case 5:
        a = depth > 1 ? small(generator, a) : a;
        return power(generator, a, number(generator, pick(generator, 4)));
    case 6:
        a = positive(generator, a);
        return power(generator, a,
                     pick(generator, 2) ? small(generator, b) : number(generator, -1.5));
    case 7:
    case 8:
        return smooth_call(generator, a, b);
    default:
        return nonsmooth_call(generator, a, b);
    }
}
