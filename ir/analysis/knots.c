#include "ir/analysis/knots.h"

#include "ir/interpret.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double *values;
    size_t count;
} KnotList;

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// Maps the knots back through the lookup's argument. That of a periodic spline is wrapped, so the
// affine map is taken at both ends of the axis.
static void add_knots(Arena *arena, const Problem *problem, const Expr *lookup, int axis,
                      KnotList *list) {
    const Axis *range = &problem->info.domain.axes[axis];
    const Expr *argument = lookup->operands[0];
    for (int i = 0; i < problem->table_law_count; i++)
        if (problem->table_laws[i].knots == lookup->array)
            argument = argument->operands[0]->operands[0]; // without its clamp
    problem_fold_params(problem, &argument, 1);
    const Expr *slope = expr_derivative(problem->graph, argument,
                                        expr_symbol(problem->graph, SYMBOL_COORDINATE, axis));
    if (slope->op != OP_NUMBER || slope->number == 0)
        return;
    for (int end = 0; end < 2; end++) {
        double point[MAX_AXES] = {0};
        point[axis] = end ? range->high : range->low;
        double offset =
            interpret(argument, &(Environment){.coordinates = point}) - slope->number * point[axis];
        for (size_t i = 0; i < lookup->array->count; i++) {
            double knot = (lookup->array->values[i] - offset) / slope->number;
            if (knot > range->low && knot < range->high)
                ARENA_PUSH(arena, double, list->values, list->count) = knot;
        }
    }
}

NumberArray problem_list_knots(Arena *arena, const Problem *problem, int axis) {
    Arena scratch = {0};
    ExprList roots = {0};
    for (int t = 0; t < problem->info.term_count; t++)
        for (int k = 0; k < problem->info.terms[t].output_count; k++)
            ARENA_PUSH(&scratch, const Expr *, roots.items, roots.count) =
                problem->terms[t].residuals[k];
    ExprList nodes = expr_nodes(&scratch, roots.items, roots.count, false);
    KnotList list = {0};
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op == OP_INTERVAL && node->axes == axis_bit(axis) && expr_is_known(node))
            add_knots(&scratch, problem, node, axis, &list);
    }
    if (list.values)
        qsort(list.values, list.count, sizeof(double), compare_doubles);
    const Axis *range = &problem->info.domain.axes[axis];
    double *knots = ARENA_ARRAY(arena, double, list.count + 1);
    size_t count = 0;
    for (size_t i = 0; list.values && i < list.count; i++)
        if (count == 0 || list.values[i] - knots[count - 1] > 1e-13 * (range->high - range->low))
            knots[count++] = list.values[i];
    arena_free(&scratch);
    return (NumberArray){knots, count};
}
