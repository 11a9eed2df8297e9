#include "ir/analysis/evolution.h"

#include <math.h>

// The part of the axis on which a term holds.
typedef struct {
    enum { SUPPORT_WHOLE_AXIS, SUPPORT_POINT, SUPPORT_OTHER } kind;
    double value;
    bool has_memory; // it holds all along the axis, and reads fields elsewhere on it
} AxisSupport;

static AxisSupport merge_supports(AxisSupport a, AxisSupport b) {
    return a.kind == b.kind && a.value == b.value ? a : (AxisSupport){.kind = SUPPORT_OTHER};
}

static AxisSupport get_set_support(const Domain *domain, const Set *set, int axis) {
    if (set->kind == SET_SLICE && set->axis == axis)
        return (AxisSupport){.kind = SUPPORT_POINT, .value = set->value};
    if ((set->kind == SET_BOUNDARY || set->kind == SET_REGION_BOUNDARY) &&
        axis < domain->space_count)
        return (AxisSupport){.kind = SUPPORT_OTHER};
    if (!set->left)
        return (AxisSupport){.kind = SUPPORT_WHOLE_AXIS};
    AxisSupport left = get_set_support(domain, set->left, axis);
    AxisSupport right = get_set_support(domain, set->right, axis);
    if (set->kind == SET_AND && (left.kind == SUPPORT_POINT || right.kind == SUPPORT_POINT))
        return left.kind == SUPPORT_POINT ? left : right;
    return set->kind == SET_EXCEPT ? left : merge_supports(left, right);
}

// Also raises `orders` to the number of derivatives along the axis that the term takes.
static AxisSupport get_term_support(Arena *arena, const Problem *problem, int index, int axis,
                                    int *orders) {
    const Term *term = &problem->info.terms[index];
    if (term->table)
        return (AxisSupport){.kind = SUPPORT_OTHER};
    AxisSupport of_set = get_set_support(&problem->info.domain, term->set, axis);
    const Expr **residuals =
        ARENA_COPY(arena, const Expr *, problem->terms[index].residuals, term->output_count);
    problem_fold_params(problem, residuals, term->output_count);
    ExprList nodes = expr_nodes(arena, residuals, term->output_count, true);
    AxisSupport support = of_set;
    bool first = true;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_FIELD)
            continue;
        const Expr *argument = node->operands[0]->operands[axis];
        AxisSupport here = {.kind = SUPPORT_OTHER};
        if (argument == expr_symbol(problem->graph, SYMBOL_COORDINATE, axis))
            here = of_set;
        else if (argument->op == OP_NUMBER)
            here = (AxisSupport){.kind = SUPPORT_POINT, .value = argument->number};
        support = first ? here : merge_supports(support, here);
        first = false;
        int order = 0;
        for (int k = 0; k < node->partial.order; k++)
            order += node->partial.axes[k] == axis;
        if (here.kind == SUPPORT_WHOLE_AXIS && order > orders[node->index])
            orders[node->index] = order;
    }
    if (support.kind == SUPPORT_OTHER && of_set.kind == SUPPORT_WHOLE_AXIS)
        return (AxisSupport){.kind = SUPPORT_WHOLE_AXIS, .has_memory = true};
    return support;
}

Evolution evolution_analyse(Arena *arena, const Problem *problem) {
    const ProblemInfo *info = &problem->info;
    const Evolution none = {.axis = -1};
    int axis = info->domain.axis_count == 1 ? 0 : domain_time_axis(&info->domain);
    if (axis < 0 || info->domain.axes[axis].periodic || info->unknown_count > 0)
        return none;
    for (int field = 0; field < info->field_count; field++)
        if (!(info->fields[field].axes >> axis & 1U))
            return none;

    int *orders = ARENA_ARRAY(arena, int, info->field_count);
    bool *at_start = ARENA_ARRAY(arena, bool, info->term_count);
    Evolution evolution = {.axis = axis, .start = NAN, .at_start = at_start};
    bool has_memory = false;
    for (int i = 0; i < info->term_count; i++) {
        if (info->terms[i].weight == 0)
            continue;
        AxisSupport support = get_term_support(arena, problem, i, axis, orders);
        has_memory |= support.has_memory;
        at_start[i] = support.kind == SUPPORT_POINT;
        if (at_start[i] && isnan(evolution.start))
            evolution.start = support.value;
        if (support.kind == SUPPORT_OTHER || (at_start[i] && support.value != evolution.start))
            return none;
    }
    if (has_memory)
        return evolution.start == info->domain.axes[axis].low ? evolution : none;
    for (int field = 0; field < info->field_count; field++)
        for (Partial partial = {0}; partial.order < orders[field];
             partial = partial_along(partial, axis))
            ARENA_PUSH(arena, const Expr *, evolution.state.items, evolution.state.count) =
                expr_partial(problem->graph, problem_field(problem, field), partial);
    return isnan(evolution.start) || evolution.state.count == 0 ? none : evolution;
}
