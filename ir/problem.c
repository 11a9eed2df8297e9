#include "ir/problem.h"

const Expr *problem_field(const Problem *problem, int field) {
    Graph *graph = problem->graph;
    int count = problem->info.domain.axis_count;
    const Expr *arguments[MAX_AXES];
    for (int axis = 0; axis < count; axis++)
        arguments[axis] = problem->info.fields[field].axes & axis_bit(axis)
                              ? expr_symbol(graph, SYMBOL_COORDINATE, axis)
                              : expr_number(graph, 0);
    return expr_field(graph, field, (Partial){0}, expr_field_arguments(graph, arguments, count, 0));
}

void problem_add_input_features(Problem *problem, ExprList inputs) {
    Graph *graph = problem->graph;
    int before = problem->info.input_feature_count, count = before + inputs.count;
    const Expr **levels = ARENA_ARRAY(graph_arena(graph), const Expr *, count);
    AxisMask *axes = ARENA_ARRAY(graph_arena(graph), AxisMask, count);
    for (int k = 0; k < count; k++) {
        levels[k] = k < before ? problem->input_features[k] : inputs.items[k - before];
        axes[k] = levels[k]->axes;
    }
    problem->input_features = levels;
    problem->info.input_feature_axes = axes;
    problem->info.input_feature_count = count;
}

void problem_fold_params(const Problem *problem, const Expr **roots, int root_count) {
    Arena scratch = {0};
    int count = problem->param_count;
    const Expr **from = ARENA_ARRAY(&scratch, const Expr *, count + 1);
    const Expr **to = ARENA_ARRAY(&scratch, const Expr *, count + 1);
    for (int i = 0; i < count; i++) {
        from[i] = expr_symbol(problem->graph, SYMBOL_PARAM, i);
        to[i] = expr_number(problem->graph, problem->params[i].value);
    }
    expr_replace(problem->graph, roots, root_count, from, to, count);
    arena_free(&scratch);
}

const char *component_name(Arena *arena, const char *name, Tensor tensor, int item) {
    if (tensor.is_complex) {
        tensor.is_complex = false;
        return arena_format(arena, "%s(%s)", item % 2 ? "im" : "re",
                            component_name(arena, name, tensor, item / 2));
    }
    if (tensor.rank == 2)
        return arena_format(arena, "%s[%d][%d]", name, item / tensor.extents[1] + 1,
                            item % tensor.extents[1] + 1);
    return tensor.rank == 1 ? arena_format(arena, "%s[%d]", name, item + 1) : name;
}
