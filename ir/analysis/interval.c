#include "ir/analysis/interval.h"

#include "ir/node_map.h"

#include <math.h>

static constexpr Interval UNBOUNDED = {-(double)INFINITY, (double)INFINITY};

struct IntervalEvaluator {
    ExprList nodes;
    Interval *ranges; // of each node
    int *operands;    // the indices in `nodes` of the operands of each node in turn, then the roots
    int root_count;
};

IntervalEvaluator *interval_evaluator_create(Arena *arena, const Expr *const *roots,
                                             int root_count) {
    ExprList nodes = expr_nodes(arena, roots, root_count, false);
    Arena scratch = {0};
    NodeMap indices = {.arena = &scratch};
    int *operands = nullptr, count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        node_map_add(&indices, node_key(node))->number = i;
        for (int k = 0; k < node->count; k++)
            ARENA_PUSH(arena, int, operands, count) =
                node_map_add(&indices, node_key(node->operands[k]))->number;
    }
    for (int i = 0; i < root_count; i++)
        ARENA_PUSH(arena, int, operands, count) =
            node_map_add(&indices, node_key(roots[i]))->number;
    arena_free(&scratch);
    IntervalEvaluator *evaluator = ARENA_NEW(arena, IntervalEvaluator);
    *evaluator =
        (IntervalEvaluator){nodes, ARENA_ARRAY(arena, Interval, nodes.count), operands, root_count};
    return evaluator;
}

int interval_evaluator_get_size(const IntervalEvaluator *evaluator) {
    return evaluator->nodes.count;
}

static Interval sort_bounds(double a, double b) {
    return a < b ? (Interval){a, b} : (Interval){b, a};
}

static Interval get_hull(Interval a, Interval b) {
    return (Interval){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

static Interval clamp_to(Interval a, double low, double high) {
    return (Interval){fmin(fmax(a.low, low), high), fmin(fmax(a.high, low), high)};
}

// An infinite bound stands for large finite values, so its product with 0 is 0.
static double multiply_bounds(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

static Interval multiply(Interval a, Interval b) {
    return get_hull(sort_bounds(multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high)),
                    sort_bounds(multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)));
}

static Interval bound_abs(Interval a) {
    Interval ends = sort_bounds(fabs(a.low), fabs(a.high));
    return (Interval){a.low < 0 && a.high > 0 ? 0 : ends.low, ends.high};
}

static Interval bound_monotone(Function function, Interval a) {
    return sort_bounds(function_value(function, a.low, 0), function_value(function, a.high, 0));
}

// Whether `a` contains offset + k * period for some integer k.
static bool contains_periodic_point(Interval a, double offset, double period) {
    return ceil((a.low - offset) / period) <= floor((a.high - offset) / period);
}

// Sine or cosine, which has a maximum at `peak`.
static Interval bound_sinusoid(Function function, Interval a, double peak) {
    Interval range = bound_monotone(function, a);
    return (Interval){contains_periodic_point(a, peak + M_PI, 2 * M_PI) ? -1 : range.low,
                      contains_periodic_point(a, peak, 2 * M_PI) ? 1 : range.high};
}

static Interval bound_atan2(Interval y, Interval x) {
    if (y.low <= 0 && y.high >= 0 && x.low <= 0)
        return (Interval){y.low < 0 ? -M_PI : 0, M_PI};
    return get_hull(sort_bounds(atan2(y.low, x.low), atan2(y.low, x.high)),
                    sort_bounds(atan2(y.high, x.low), atan2(y.high, x.high)));
}

static Interval bound_power(Interval base, Interval exponent) {
    double n = exponent.low;
    if (n != exponent.high) {
        if (base.low < 0) // defined at integer exponents
            return UNBOUNDED;
        return bound_monotone(FUNCTION_EXP, multiply(exponent, bound_monotone(FUNCTION_LOG, base)));
    }
    if (n != floor(n))
        base = clamp_to(base, 0, INFINITY);
    else if (fmod(n, 2) == 0)
        base = bound_abs(base);
    else if (n < 0 && base.low < 0 && base.high >= 0)
        return UNBOUNDED;
    if (n == 2)
        return (Interval){base.low * base.low, base.high * base.high};
    return sort_bounds(pow(base.low + 0.0, n), pow(base.high, n));
}

static Interval bound_call(Function function, Interval a, Interval b) {
    switch (function) {
    case FUNCTION_SIN:
        return bound_sinusoid(function, a, M_PI_2);
    case FUNCTION_COS:
        return bound_sinusoid(function, a, 0);
    case FUNCTION_TAN:
        return contains_periodic_point(a, M_PI_2, M_PI) ? UNBOUNDED : bound_monotone(function, a);
    case FUNCTION_ASIN:
    case FUNCTION_ACOS:
    case FUNCTION_ATANH:
        return bound_monotone(function, clamp_to(a, -1, 1));
    case FUNCTION_ACOSH:
        return bound_monotone(function, clamp_to(a, 1, INFINITY));
    case FUNCTION_LOG:
    case FUNCTION_LOG10:
    case FUNCTION_SQRT:
        return bound_monotone(function, clamp_to(a, 0, INFINITY));
    case FUNCTION_ABS:
    case FUNCTION_COSH:
        return bound_monotone(function, bound_abs(a));
    case FUNCTION_ATAN2:
        return bound_atan2(a, b);
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        return (Interval){function_value(function, a.low, b.low),
                          function_value(function, a.high, b.high)};
    case FUNCTION_ATAN:
    case FUNCTION_SINH:
    case FUNCTION_TANH:
    case FUNCTION_EXP:
    case FUNCTION_SIGN:
    case FUNCTION_FLOOR:
    case FUNCTION_ERF:
    case FUNCTION_ERFC:
    case FUNCTION_ASINH:
        return bound_monotone(function, a);
    default: // the special functions are bounded only at a point
        if (b.low != b.high)
            return UNBOUNDED;
        return (Interval){function_value(function, a.low, b.low),
                          function_value(function, a.low, b.low)};
    }
}

static Interval bound_element(const NumberArray *array, Interval index) {
    index = clamp_to(index, 0, (double)array->count - 1);
    Interval range = {INFINITY, -INFINITY};
    for (size_t i = (size_t)index.low; i <= (size_t)index.high; i++)
        range = get_hull(range, (Interval){array->values[i], array->values[i]});
    return range;
}

static Interval bound_symbol(const Expr *symbol, const double *params, const Interval *box) {
    if (symbol->symbol == SYMBOL_COORDINATE)
        return box[symbol->index];
    if (symbol->symbol == SYMBOL_PARAM && params)
        return (Interval){params[symbol->index], params[symbol->index]};
    return symbol->symbol == SYMBOL_NORMAL ? (Interval){-1, 1} : UNBOUNDED;
}

static Interval bound_operation(const Expr *node, const Interval *ranges, const int *operands) {
    Interval a = ranges[operands[0]], b = ranges[operands[node->count - 1]];
    switch (node->op) {
    case OP_SUM:
        for (int k = 1; k < node->count; k++)
            a = (Interval){a.low + ranges[operands[k]].low, a.high + ranges[operands[k]].high};
        return a;
    case OP_PRODUCT:
        for (int k = 1; k < node->count; k++)
            a = multiply(a, ranges[operands[k]]);
        return a;
    case OP_POWER:
        return bound_power(a, b);
    case OP_CALL:
        return bound_call(node->function, a, b);
    case OP_LESS:
        return (Interval){a.high < b.low, a.low < b.high};
    case OP_LESS_EQUAL:
        return (Interval){a.high <= b.low, a.low <= b.high};
    case OP_NOT:
        return (Interval){1 - a.high, 1 - a.low};
    case OP_AND:
        return (Interval){a.low * b.low, a.high * b.high};
    case OP_OR:
        return (Interval){a.low + b.low > 0, a.high + b.high > 0};
    case OP_IF:
        if (a.low != a.high)
            return get_hull(ranges[operands[1]], b);
        return a.low != 0 ? ranges[operands[1]] : b;
    case OP_ELEMENT:
        return bound_element(node->array, a);
    case OP_INTERVAL:
        return (Interval){lookup_value(OP_INTERVAL, node->array, a.low),
                          lookup_value(OP_INTERVAL, node->array, a.high)};
    default:
        return UNBOUNDED;
    }
}

void interval_evaluator_run(IntervalEvaluator *evaluator, const double *params, const Interval *box,
                            Interval *ranges) {
    const int *operands = evaluator->operands;
    for (int i = 0; i < evaluator->nodes.count; i++) {
        const Expr *node = evaluator->nodes.items[i];
        Interval range = {node->number, node->number};
        if (node->op == OP_SYMBOL)
            range = bound_symbol(node, params, box);
        else if (node->count > 0)
            range = bound_operation(node, evaluator->ranges, operands);
        evaluator->ranges[i] = range.low <= range.high ? range : UNBOUNDED;
        operands += node->count;
    }
    for (int i = 0; i < evaluator->root_count; i++)
        ranges[i] = evaluator->ranges[operands[i]];
}
