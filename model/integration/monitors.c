#include "model/integration/monitors.h"

#include <math.h>

typedef struct {
    Arena *arena;
    const Problem *problem;
    const Solution *solution;
    int dimension;
    MonitorList list;
} MonitorCollector;

static const double zero = 0;

static void push_monitor(MonitorCollector *collector, const Expr *expr, Monitor monitor) {
    MonitorList *list = &collector->list;
    int count = list->exprs.count;
    ARENA_PUSH(collector->arena, Monitor, list->items, count) = monitor;
    ARENA_PUSH(collector->arena, const Expr *, list->exprs.items, list->exprs.count) = expr;
}

static void add_monitor(MonitorCollector *collector, const Expr *expr, Monitor monitor) {
    const MonitorList *list = &collector->list;
    if (!expr_has_symbol(expr, SYMBOL_DUMMY))
        return;
    for (int i = 0; i < list->exprs.count; i++)
        if (list->exprs.items[i] == expr && list->items[i].kind == monitor.kind &&
            list->items[i].thresholds.values == monitor.thresholds.values &&
            list->items[i].high == monitor.high)
            return;
    // A level set of the solution may be noise, which no subdivision resolves.
    monitor.must_resolve &= !(expr->contains & CONTAINS_FIELD);
    push_monitor(collector, expr, monitor);
}

const Expr *expr_sum_magnitudes(Graph *graph, const Expr *expr) {
    if (expr->op != OP_SUM)
        return expr_call(graph, FUNCTION_ABS, expr, nullptr);
    const Expr *sum = expr_number(graph, 0);
    for (int i = 0; i < expr->count; i++)
        sum = expr_add(graph, sum, expr_sum_magnitudes(graph, expr->operands[i]));
    return sum;
}

// On a set that lies in the surface itself, the level is rounding error, which must not count as
// crossing it.
static void add_level_set(MonitorCollector *collector, const Expr *level) {
    Graph *graph = collector->problem->graph;
    const Expr *rounding = expr_scale(graph, 1e-12, expr_sum_magnitudes(graph, level));
    const Expr *is_zero =
        expr_condition(graph, OP_LESS, expr_call(graph, FUNCTION_ABS, level, nullptr), rounding);
    add_monitor(collector, expr_if(graph, is_zero, expr_number(graph, 0), level),
                (Monitor){MONITOR_THRESHOLD, {&zero, 1}, .must_resolve = true});
}

// An exponential with the peaks of a power, or else the power itself. For a large n, b^n is about
// exp(n (b^2 - 1) / 2) where |b| is near 1.
static const Expr *approximate_power(const Problem *problem, const Expr *power) {
    constexpr double min_exponent = 50;
    Graph *graph = problem->graph;
    const Expr *operands[] = {power->operands[0], power->operands[1]};
    for (int i = 0; i < 2; i++)
        if (expr_is_constant(operands[i]))
            problem_fold_params(problem, &operands[i], 1);
    const Expr *base = operands[0], *exponent = operands[1];
    if (base->op == OP_NUMBER && base->number > 0)
        return expr_call(graph, FUNCTION_EXP, expr_scale(graph, log(base->number), exponent),
                         nullptr);
    if (exponent->op != OP_NUMBER || fabs(exponent->number) < min_exponent)
        return power;
    const Expr *excess =
        expr_subtract(graph, expr_multiply(graph, base, base), expr_number(graph, 1));
    return expr_call(graph, FUNCTION_EXP, expr_scale(graph, exponent->number / 2, excess), nullptr);
}

// A transition or a peak lies where the function has not saturated to rounding error.
static void add_scale_monitor(MonitorCollector *collector, const Expr *node) {
    if (node->op == OP_POWER)
        node = approximate_power(collector->problem, node);
    Monitor monitor = {
        .kind = MONITOR_SCALE, .low = -36, .high = 36, .max_range = 40, .must_resolve = true};
    if (expr_is_call(node, FUNCTION_ERF) || expr_is_call(node, FUNCTION_ERFC))
        monitor = (Monitor){
            .kind = MONITOR_SCALE, .low = -6, .high = 6, .max_range = 12, .must_resolve = true};
    else if (!expr_is_call(node, FUNCTION_EXP) && !expr_is_call(node, FUNCTION_TANH) &&
             !expr_is_call(node, FUNCTION_COSH))
        return;
    add_monitor(collector, node->operands[0], monitor);
}

static const Expr *substitute_arguments(const Problem *problem, const Expr *expr,
                                        const Expr *arguments) {
    const Expr *coordinates[MAX_AXES];
    for (int axis = 0; axis < arguments->count; axis++)
        coordinates[axis] = expr_symbol(problem->graph, SYMBOL_COORDINATE, axis);
    expr_replace(problem->graph, &expr, 1, coordinates, arguments->operands, arguments->count);
    return expr;
}

static void add_network_monitors(MonitorCollector *collector, const Expr *arguments) {
    const Problem *problem = collector->problem;
    const Solution *solution = collector->solution;
    for (int i = problem->material_count; i < problem->info.input_feature_count; i++) {
        const Expr *feature = substitute_arguments(problem, problem->input_features[i], arguments);
        ExprList nodes = expr_nodes(collector->arena, &feature, 1, false);
        for (int k = 0; k < nodes.count; k++)
            add_scale_monitor(collector, nodes.items[k]);
    }
    if (solution->window_count == 1)
        return;
    double *ends = ARENA_ARRAY(collector->arena, double, solution->window_count);
    for (int i = 0; i < solution->window_count; i++)
        ends[i] = solution->windows[i].high;
    add_monitor(collector, arguments->operands[solution->window_axis],
                (Monitor){MONITOR_THRESHOLD,
                          {ends, (size_t)solution->window_count - 1},
                          .must_resolve = true});
}

static void add_field_monitors(MonitorCollector *collector, const Expr *arguments) {
    const Problem *problem = collector->problem;
    for (int i = 0; i < problem->material_count; i++)
        add_level_set(collector,
                      substitute_arguments(problem, problem->input_features[i], arguments));
    if (!collector->solution->patches) {
        add_network_monitors(collector, arguments);
        return;
    }
    for (int axis = 0; axis < arguments->count; axis++)
        push_monitor(collector, arguments->operands[axis], (Monitor){.kind = MONITOR_ARGUMENT});
}

MonitorList monitors_collect(Arena *arena, const Problem *problem, const Solution *solution,
                             const Expr *integrand, int dimension) {
    MonitorCollector collector = {
        .arena = arena, .problem = problem, .solution = solution, .dimension = dimension};
    ExprList nodes = expr_nodes(arena, &integrand, 1, false);
    for (int i = 0; dimension > 0 && i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (!expr_has_symbol(node, SYMBOL_DUMMY))
            continue;
        const Expr *level = expr_switch_level(problem->graph, node);
        if (expr_is_call(node, FUNCTION_FLOOR))
            add_monitor(&collector, node->operands[0],
                        (Monitor){MONITOR_INTEGER, .must_resolve = true});
        else if (level)
            add_level_set(&collector, level);
        else if (node->op ==
                 OP_INTERVAL) // a spline is smooth enough to leave its knots unresolved in a plane
            add_monitor(&collector, node->operands[0],
                        (Monitor){MONITOR_THRESHOLD, *node->array, .must_resolve = dimension == 1});
        else if (node->op == OP_FIELD_ARGUMENTS)
            add_field_monitors(&collector, node);
        else
            add_scale_monitor(&collector, node);
    }
    return collector.list;
}
