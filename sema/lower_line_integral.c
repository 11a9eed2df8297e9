// Rewrites integrals over an interval so that Gauss quadrature converges: splits them at kinks and
// jumps, and grades them towards a singular endpoint.
#include "sema/lower.h"

#include <math.h>

enum { MAX_CUTS = 4, MAX_NESTED_KINKS = 2 };

typedef struct {
    Scope *scope;
    Graph *graph;
    const Expr *integrand, *variable, *dummy;
    ExprList nodes;
    const Expr *roots[MAX_CUTS];
    int root_count;
} LineIntegral;

static bool depends_on_variable(const LineIntegral *line, const Expr *expr) {
    if (line->scope->steps > MAX_LOWERING_STEPS)
        return false;
    line->scope->steps += count_nodes(&expr, 1);
    return expr_substitute(line->graph, expr, line->variable, expr_number(line->graph, 0)) != expr;
}

// NaN unless it is made of numbers and params.
static double evaluate_constant(const LineIntegral *line, const Expr *expr) {
    return expr_is_constant(expr)
               ? interpret(expr, &(Environment){.params = line->scope->param_values})
               : NAN;
}

// The value of the variable at which the level is 0, if it is linear in it; or nullptr.
static const Expr *find_linear_root(const LineIntegral *line, const Expr *level,
                                    const Expr **slope) {
    Graph *graph = line->graph;
    if (level->contains & (READS_SOLUTION | CONTAINS_INTEGRAL | 1U << SYMBOL_JUMP_MARKER) ||
        !depends_on_variable(line, level))
        return nullptr;
    *slope = expr_derivative(graph, level, line->variable);
    if (!isnormal(evaluate_constant(line, *slope)))
        return nullptr;
    // A floor or an `if` has no slope, yet moves the root.
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &level, 1, false);
    bool steps = false;
    for (int i = 0; i < nodes.count && !steps; i++)
        steps = expr_is_step(nodes.items[i]) && depends_on_variable(line, nodes.items[i]);
    arena_free(&scratch);
    if (steps)
        return nullptr;
    const Expr *offset = expr_substitute(graph, level, line->variable, expr_number(graph, 0));
    return expr_divide(graph, offset, expr_scale(graph, -1, *slope));
}

static void collect_roots(LineIntegral *line, const Expr *level, int depth) {
    if (!depends_on_variable(line, level))
        return;
    const Expr *slope = nullptr, *root = find_linear_root(line, level, &slope);
    for (int i = 0; root && i < line->root_count; i++)
        if (line->roots[i] == root)
            return;
    if (root && line->root_count < MAX_CUTS)
        line->roots[line->root_count++] = root;
    if (root || depth == MAX_NESTED_KINKS)
        return;
    // abs(x - s) < r has a root on each side of the kink.
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &level, 1, false);
    const Expr *kink = nullptr;
    for (int i = 0; i < nodes.count; i++)
        kink =
            expr_is_call(nodes.items[i], FUNCTION_ABS) && depends_on_variable(line, nodes.items[i])
                ? nodes.items[i]
                : kink;
    arena_free(&scratch);
    for (int sign = -1; kink && sign <= 1; sign += 2)
        collect_roots(line,
                      expr_substitute(line->graph, level, kink,
                                      expr_scale(line->graph, sign, kink->operands[0])),
                      depth + 1);
}

// The base of a root, fractional power or logarithm, or nullptr. Near a zero of the base, the
// substitution s = d^grading_exponent regularises the integrand.
static const Expr *find_singular_base(const LineIntegral *line, const Expr *node,
                                      double *grading_exponent) {
    bool is_power = node->op == OP_POWER;
    if (!is_power && !expr_is_call(node, FUNCTION_SQRT) && !expr_is_call(node, FUNCTION_LOG))
        return nullptr;
    double exponent = expr_is_call(node, FUNCTION_SQRT) ? 0.5 : NAN;
    if (is_power)
        exponent = evaluate_constant(line, node->operands[1]);
    const Expr *base = node->operands[0];
    for (; expr_is_call(base, FUNCTION_SQRT) || expr_is_call(base, FUNCTION_ABS);
         base = base->operands[0])
        exponent *= base->function == FUNCTION_SQRT ? 0.5 : 1;
    if (exponent <= -1 || exponent == floor(exponent))
        return nullptr;
    // A logarithm or an unknown exponent takes an intermediate grading.
    *grading_exponent = isnan(exponent) ? 3 : 2;
    if (exponent < 0)
        *grading_exponent = fmin(1 / (1 + exponent), 20);
    return base;
}

static const Expr *make_integral(const LineIntegral *line, const Expr *integrand) {
    return expr_integral(line->graph, integrand, line->dummy->index, nullptr);
}

// One end of a piece: `root`, or else the limit of the integral that cuts it off.
typedef struct {
    const Expr *root, *shift; // the shift is exactly 0 where the root is within the limits
} Endpoint;

static const Expr *get_endpoint_value(const LineIntegral *line, Endpoint end) {
    return expr_add(line->graph, end.root, end.shift);
}

// The integral from `end` over `length`, graded towards `end`; or nullptr if the integrand is not
// singular there.
static const Expr *integrate_graded_piece(const LineIntegral *line, Endpoint end,
                                          const Expr *length) {
    Graph *graph = line->graph;
    const Expr *from[MAX_CUTS + 1] = {line->variable}, *to[MAX_CUTS + 1];
    double grading_exponent = 0, own = 0;
    int count = 1;
    for (int i = 0; i < line->nodes.count && count <= MAX_CUTS; i++) {
        from[count] = find_singular_base(line, line->nodes.items[i], &own);
        if (from[count] && find_linear_root(line, from[count], &to[count]) == end.root) {
            grading_exponent = fmax(grading_exponent, own);
            count++;
        }
    }
    if (count == 1)
        return nullptr;
    const Expr *graded_offset = expr_multiply(
        graph, length, expr_power(graph, line->dummy, expr_number(graph, grading_exponent)));
    const Expr *offset = expr_add(graph, end.shift, graded_offset), *integrand = line->integrand;
    // Each base is expressed in the offset, to avoid cancellation against the root.
    to[0] = expr_add(graph, end.root, offset);
    for (int i = 1; i < count; i++)
        to[i] = expr_multiply(graph, to[i], offset);
    expr_replace(graph, &integrand, 1, from, to, count);
    integrand = expr_multiply(graph, integrand, expr_derivative(graph, graded_offset, line->dummy));
    const Expr *zero = expr_number(graph, 0);
    const Expr *has_length =
        expr_condition(graph, OP_LESS, zero, expr_call(graph, FUNCTION_ABS, length, nullptr));
    return make_integral(line, expr_if(graph, has_length, integrand, zero));
}

static const Expr *integrate_piece(const LineIntegral *line, Endpoint low, Endpoint high) {
    Graph *graph = line->graph;
    const Expr *start = get_endpoint_value(line, low);
    const Expr *length = expr_subtract(graph, get_endpoint_value(line, high), start);
    const Expr *up = integrate_graded_piece(line, low, length);
    const Expr *down = integrate_graded_piece(line, high, expr_scale(graph, -1, length));
    if (up && down)
        return expr_subtract(graph,
                             integrate_graded_piece(line, low, expr_scale(graph, 0.5, length)),
                             integrate_graded_piece(line, high, expr_scale(graph, -0.5, length)));
    if (up || down)
        return up ? up : expr_scale(graph, -1, down);
    const Expr *position = expr_add(graph, start, expr_multiply(graph, length, line->dummy));
    return expr_multiply(
        graph, length,
        make_integral(line, expr_substitute(graph, line->integrand, line->variable, position)));
}

static Endpoint make_breakpoint(Graph *graph, const Expr *root, const Expr *low, const Expr *high) {
    const Expr *to_low = expr_subtract(graph, low, root),
               *to_high = expr_subtract(graph, high, root);
    const Expr *minimum = expr_call(graph, FUNCTION_MIN, to_low, to_high);
    const Expr *maximum = expr_call(graph, FUNCTION_MAX, to_low, to_high);
    return (Endpoint){root,
                      expr_call(graph, FUNCTION_MAX, minimum,
                                expr_call(graph, FUNCTION_MIN, maximum, expr_number(graph, 0)))};
}

// Puts the cuts in rising order, wherever the coordinates are.
static void sort_cuts(const LineIntegral *line, Endpoint *cuts, int count) {
    const Expr *zero = expr_number(line->graph, 0);
    for (int i = 1; i < count; i++)
        for (int k = i; k > 0; k--) {
            const Expr *a = get_endpoint_value(line, cuts[k - 1]),
                       *b = get_endpoint_value(line, cuts[k]);
            cuts[k - 1] = (Endpoint){expr_call(line->graph, FUNCTION_MIN, a, b), zero};
            cuts[k] = (Endpoint){expr_call(line->graph, FUNCTION_MAX, a, b), zero};
        }
}

static const Expr *integrate_line(LineIntegral *line, const Expr *low, const Expr *high) {
    Graph *graph = line->graph;
    for (int i = 0; i < line->nodes.count; i++) {
        const Expr *level = expr_switch_level(graph, line->nodes.items[i]);
        if (level)
            collect_roots(line, level, 0);
    }
    Endpoint ends[MAX_CUTS + 2] = {{low, expr_number(graph, 0)}};
    int count = 1;
    for (int i = 0; i < line->root_count; i++)
        if (line->roots[i] != low && line->roots[i] != high)
            ends[count++] = make_breakpoint(graph, line->roots[i], low, high);
    sort_cuts(line, ends + 1, count - 1);
    ends[count] = (Endpoint){high, ends[0].shift};
    const Expr *pieces[MAX_CUTS + 1];
    for (int i = 0; i < count; i++)
        pieces[i] = integrate_piece(line, ends[i], ends[i + 1]);
    return expr_sum(graph, pieces, count);
}

Tensor lower_line_integral(const Call *call, Tensor integrand, const Expr *variable,
                           const Expr *dummy, const Expr *low, const Expr *high) {
    const Expr **items = allocate_items(call->scope, integrand.count);
    for (int i = 0; i < integrand.count; i++) {
        Arena scratch = {0};
        LineIntegral line = {call->scope,
                             call->graph,
                             integrand.items[i],
                             variable,
                             dummy,
                             expr_nodes(&scratch, &integrand.items[i], 1, false),
                             {0},
                             0};
        items[i] = integrate_line(&line, low, high);
        arena_free(&scratch);
        if (!scope_count_steps(call->context, call->span, count_nodes(&items[i], 1)))
            return NO_TENSOR;
    }
    return tensor_like(integrand, items);
}
