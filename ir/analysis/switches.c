#include "ir/analysis/switches.h"

#include <math.h>

enum { MAX_SPLITS = 2000, MAX_FLOOR_STEPS = 64 };

static bool is_of_coordinates(const Expr *expr) {
    return expr->axes && !(expr->contains & CONTAINS_FIELD);
}

bool is_coordinate_comparison(const Expr *expr) {
    return (expr->op == OP_LESS || expr->op == OP_LESS_EQUAL) && is_of_coordinates(expr);
}

// A node that chooses between two smooth pieces.
typedef struct {
    const Expr *node, *condition, *then, *otherwise;
} Choice;

static const Expr *expose_comparison(Switches *switches, Op op, const Expr *a, const Expr *b);

static Choice find_choice(Switches *switches, const Expr *node) {
    Graph *graph = switches->probe->problem->graph;
    const Expr *const *operands = node->operands;
    if (node->op == OP_IF && operands[0]->axes)
        return (Choice){node, operands[0], operands[1], operands[2]};
    if (node->axes && expr_is_call(node, FUNCTION_ABS))
        return (Choice){node,
                        expose_comparison(switches, OP_LESS, expr_number(graph, 0), operands[0]),
                        operands[0], expr_scale(graph, -1, operands[0])};
    bool minimum = expr_is_call(node, FUNCTION_MIN);
    if (node->axes && (minimum || expr_is_call(node, FUNCTION_MAX)))
        return (Choice){node, expose_comparison(switches, OP_LESS, operands[0], operands[1]),
                        operands[!minimum], operands[minimum]};
    return (Choice){0};
}

static const Expr *expose_comparison(Switches *switches, Op op, const Expr *a, const Expr *b) {
    Graph *graph = switches->probe->problem->graph;
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, (const Expr *[]){a, b}, 2, false);
    Choice choice = {0};
    for (int i = 0; i < nodes.count && !choice.node && !switches->limit_exceeded; i++)
        choice = find_choice(switches, nodes.items[i]);
    arena_free(&scratch);
    if (!choice.node)
        return expr_condition(graph, op, a, b);

    switches->limit_exceeded |= ++switches->split_count > MAX_SPLITS;
    const Expr *cases[2];
    for (int i = 0; i < 2; i++) {
        const Expr *sides[] = {a, b};
        expr_replace(graph, sides, 2, &choice.node, i ? &choice.otherwise : &choice.then, 1);
        const Expr *when =
            i ? expr_condition(graph, OP_NOT, choice.condition, nullptr) : choice.condition;
        cases[i] = expr_condition(graph, OP_AND, when,
                                  expose_comparison(switches, op, sides[0], sides[1]));
    }
    return expr_condition(graph, OP_OR, cases[0], cases[1]);
}

// 1 where the value has reached `threshold`, and else `below`.
static const Expr *make_unit_step(Switches *switches, const Expr *value, double threshold,
                                  double below) {
    Graph *graph = switches->probe->problem->graph;
    const Expr *reached =
        expose_comparison(switches, OP_LESS_EQUAL, expr_number(graph, threshold), value);
    const Expr *one = expr_number(graph, 1);
    return expr_if(graph, reached, one, expr_number(graph, below));
}

// Rewrites floor as a sum of unit steps over the sampled range of `value`, with a margin of 1.
static const Expr *expose_floor(Switches *switches, const Expr *value) {
    Graph *graph = switches->probe->problem->graph;
    const double *values = probe_values(switches->probe, value, switches->samples);
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < switches->samples.count; i++) {
        low = fmin(low, floor(values[i]) - 1);
        high = fmax(high, floor(values[i]) + 1);
    }
    const Expr *terms[MAX_FLOOR_STEPS + 1] = {expr_number(graph, low)};
    int count = 1;
    switches->limit_exceeded |= high - low > MAX_FLOOR_STEPS;
    for (; count <= high - low && count <= MAX_FLOOR_STEPS; count++)
        terms[count] = make_unit_step(switches, value, low + count, 0);
    return expr_sum(graph, terms, count);
}

const Expr *switches_expose(Switches *switches, const Expr *expr) {
    if (!(expr->contains & CONTAINS_SWITCH))
        return expr;
    const NodeEntry *known = node_map_find(&switches->exposed, node_key(expr));
    if (known)
        return known->expr;
    Graph *graph = switches->probe->problem->graph;
    const Expr **operands = ARENA_ARRAY(switches->exposed.arena, const Expr *, expr->count);
    for (int i = 0; i < expr->count; i++)
        operands[i] = switches_expose(switches, expr->operands[i]);
    const Expr *result = nullptr;
    if (is_coordinate_comparison(expr))
        result = expose_comparison(switches, expr->op, operands[0], operands[1]);
    else if (is_of_coordinates(expr) && expr_is_call(expr, FUNCTION_SIGN))
        result = make_unit_step(switches, operands[0], 0, -1);
    else if (is_of_coordinates(expr) && expr_is_call(expr, FUNCTION_FLOOR))
        result = expose_floor(switches, operands[0]);
    else
        result = expr_rebuild(graph, expr, operands);
    node_map_add(&switches->exposed, node_key(expr))->expr = result;
    return result;
}

// A distance is not differentiable at its centre, but its square is. If the level is slope *
// (sqrt(square) - radius), returns slope * (square - radius * abs(radius)), else nullptr.
static const Expr *remove_square_root(Graph *graph, const Expr *level, const Expr *distance) {
    const Expr *slope = expr_sensitivity(graph, level, distance), *zero = expr_number(graph, 0);
    level = expr_substitute(graph, level, distance, zero);
    if ((slope->axes | level->axes) & distance->axes)
        return nullptr;
    const Expr *minus_radius = expr_divide(graph, level, slope);
    const Expr *size = expr_call(graph, FUNCTION_ABS, minus_radius, nullptr);
    const Expr *offset = expr_multiply(graph, minus_radius, size);
    return expr_multiply(graph, slope, expr_add(graph, distance->operands[0], offset));
}

const Expr *comparison_level(Graph *graph, const Expr *comparison) {
    const Expr *level = expr_switch_level(graph, comparison);
    if (comparison->op == OP_LESS)
        level = expr_scale(graph, -1, level);
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &level, 1, false);
    const Expr *smoother = nullptr;
    for (int i = 0; i < nodes.count && !smoother; i++)
        if (nodes.items[i]->axes && expr_is_call(nodes.items[i], FUNCTION_SQRT))
            smoother = remove_square_root(graph, level, nodes.items[i]);
    arena_free(&scratch);
    return smoother ? smoother : level;
}
