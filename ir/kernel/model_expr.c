#include "ir/kernel/model_expr.h"

#include <math.h>

static const Expr *make_offset_symbol(Graph *graph, int scaling) {
    return expr_symbol(graph, SYMBOL_SCALING, 2 * scaling);
}

static const Expr *make_scale_symbol(Graph *graph, int scaling) {
    return expr_symbol(graph, SYMBOL_SCALING, 2 * scaling + 1);
}

static const Expr *standardise(Graph *graph, const Expr *value, int scaling) {
    return expr_divide(graph, expr_subtract(graph, value, make_offset_symbol(graph, scaling)),
                       make_scale_symbol(graph, scaling));
}

static const Expr *make_absolute_feature(const Problem *problem, int interface, int side) {
    Graph *graph = problem->graph;
    const Expr *level = problem->input_features[interface];
    problem_fold_params(problem, &level, 1);
    const Expr *negated = expr_scale(graph, -1, level);
    if (side == interface + 1 || side == -(interface + 1))
        return side > 0 ? level : negated;
    return expr_if(graph, expr_condition(graph, OP_LESS, level, expr_number(graph, 0)), negated,
                   level);
}

const Expr *model_input(const Problem *problem, NetworkInput input, int side) {
    Graph *graph = problem->graph;
    if (input.kind == INPUT_FEATURE)
        return standardise(graph, make_absolute_feature(problem, input.index, side),
                           scaling_of_input_feature(&problem->info, input.index));
    const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, input.index);
    if (input.kind == INPUT_LINEAR)
        return standardise(graph, x, input.index);
    const Axis *axis = &problem->info.domain.axes[input.index];
    const Expr *angle = expr_scale(graph, 2 * M_PI / (axis->high - axis->low),
                                   expr_subtract(graph, x, expr_number(graph, axis->low)));
    Function wave = input.kind == INPUT_COS ? FUNCTION_COS : FUNCTION_SIN;
    return expr_scale(graph, M_SQRT2, expr_call(graph, wave, angle, nullptr));
}

const Expr *model_apply_bounds(Graph *graph, const Expr *v, double low, double high) {
    if (isfinite(low) && isfinite(high)) {
        const Expr *rise =
            expr_add(graph, expr_number(graph, 1), expr_call(graph, FUNCTION_TANH, v, nullptr));
        return expr_add(graph, expr_number(graph, low), expr_scale(graph, (high - low) / 2, rise));
    }
    if (isfinite(low))
        return expr_add(graph, expr_number(graph, low), expr_call(graph, FUNCTION_EXP, v, nullptr));
    if (isfinite(high))
        return expr_subtract(graph, expr_number(graph, high),
                             expr_call(graph, FUNCTION_EXP, v, nullptr));
    return v;
}

static const Expr *apply_bounds(Graph *graph, const Expr *raw, int scaling, double low,
                                double high) {
    const Expr *v = expr_add(graph, make_offset_symbol(graph, scaling),
                             expr_multiply(graph, make_scale_symbol(graph, scaling), raw));
    return model_apply_bounds(graph, v, low, high);
}

const Expr *model_field(const Problem *problem, int field, const Expr *raw) {
    const Field *declared = &problem->info.fields[field];
    return apply_bounds(problem->graph, raw, scaling_of_field(&problem->info, field), declared->low,
                        declared->high);
}

const Expr *model_unknown(const Problem *problem, int unknown, const Expr *raw) {
    const Unknown *declared = &problem->info.unknowns[unknown];
    return apply_bounds(problem->graph, raw, scaling_of_unknown(&problem->info, unknown),
                        declared->low, declared->high);
}
