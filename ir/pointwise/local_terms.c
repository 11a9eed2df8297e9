// Decides whether each term reads the fields at one point, and moves conditions such as
// u(0, t) = 1 onto their slices.
#include "ir/pointwise/builder.h"

#include <math.h>

const Expr *pointwise_get_field(const PointwiseBuilder *builder, int field, Partial partial,
                                int side) {
    const Expr *arguments[MAX_SOLUTION_AXES];
    int count = builder->domain->axis_count;
    for (int axis = 0; axis < count; axis++)
        arguments[axis] = expr_symbol(builder->graph, SYMBOL_COORDINATE, axis);
    return expr_field(builder->graph, field, partial,
                      expr_field_arguments(builder->graph, arguments, count, side));
}

// Merges a field's arguments into `common`. False if they differ, or if one is neither its own
// coordinate nor a number.
static bool merge_arguments(const PointwiseBuilder *builder, const Expr *field,
                            const Expr **common) {
    for (int axis = 0; axis < builder->domain->axis_count; axis++) {
        const Expr *argument = field->operands[0]->operands[axis];
        if (!(builder->problem->info.fields[field->index].axes & axis_bit(axis)))
            continue;
        if ((common[axis] && common[axis] != argument) ||
            (argument->op != OP_NUMBER &&
             argument != expr_symbol(builder->graph, SYMBOL_COORDINATE, axis)))
            return false;
        common[axis] = argument;
    }
    return true;
}

static const Set *restrict_set(const PointwiseBuilder *builder, const Set *set, int axis,
                               double value) {
    const Axis *range = &builder->domain->axes[axis];
    if (range->periodic)
        value -=
            (range->high - range->low) * floor((value - range->low) / (range->high - range->low));
    Set *slice = ARENA_ARRAY(builder->arena, Set, 2);
    slice[0] = (Set){.kind = SET_SLICE, .axis = axis, .value = value};
    slice[1] = (Set){.kind = SET_AND, .left = set, .right = slice};
    return &slice[set->kind != SET_DOMAIN];
}

static bool localise_fields(PointwiseBuilder *builder, LocalTerm *local) {
    ExprList nodes = expr_nodes(builder->arena, local->residuals, local->component_count, false);
    const Expr **localised = ARENA_ARRAY(builder->arena, const Expr *, nodes.count);
    const Expr **blanks = ARENA_ARRAY(builder->arena, const Expr *, nodes.count);
    const Expr *common[MAX_SOLUTION_AXES] = {0};
    bool on_interface = builder->problem->info.terms[local->source].on_interface;
    int count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_FIELD)
            continue;
        int side = node->operands[0]->index;
        if (!merge_arguments(builder, node, common) || (side && !on_interface))
            return false;
        localised[count] = pointwise_get_field(builder, node->index, node->partial, side > 0);
        blanks[count] = expr_symbol(builder->graph, SYMBOL_COLUMN, count);
        nodes.items[count++] = node;
    }
    const Expr **data =
        ARENA_COPY(builder->arena, const Expr *, local->residuals, local->component_count);
    expr_replace(builder->graph, data, local->component_count, nodes.items, blanks, count);
    AxisMask data_axes = local->where ? local->where->axes : 0;
    for (int i = 0; i < local->component_count; i++)
        data_axes |= data[i]->axes;
    for (int axis = 0; axis < builder->domain->axis_count; axis++) {
        if (!common[axis] || common[axis]->op != OP_NUMBER)
            continue;
        if (data_axes & axis_bit(axis))
            return false;
        local->set = restrict_set(builder, local->set, axis, common[axis]->number);
    }
    expr_replace(builder->graph, local->residuals, local->component_count, nodes.items, localised,
                 count);
    return true;
}

// Positive weights do not change the solution of a consistent problem, so only steps to 0 count.
static const Expr *get_where(const PointwiseBuilder *builder, const TermExprs *exprs) {
    const Expr *clauses[] = {exprs->where, exprs->weight};
    problem_fold_params(builder->problem, clauses, 2);
    if (!clauses[1] || (clauses[1]->axes && !(clauses[1]->contains & CONTAINS_SWITCH)))
        return clauses[0];
    const Expr *is_positive =
        expr_condition(builder->graph, OP_LESS, expr_number(builder->graph, 0), clauses[1]);
    return clauses[0] ? expr_condition(builder->graph, OP_AND, clauses[0], is_positive)
                      : is_positive;
}

// The tree follows the switches in the coordinates, and the sensitivities omit their motion.
static bool has_moving_switch(const PointwiseBuilder *builder, const Expr *residual) {
    if (!expr_has_symbol(residual, SYMBOL_UNKNOWN))
        return false;
    ExprList nodes = expr_nodes(builder->arena, &residual, 1, false);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->axes && expr_has_symbol(node, SYMBOL_UNKNOWN) &&
            (expr_is_step(node) ||
             (!(node->contains & CONTAINS_FIELD) && expr_switch_level(builder->graph, node))))
            return true;
    }
    return false;
}

static bool localise_term(PointwiseBuilder *builder, int index) {
    const Term *term = &builder->problem->info.terms[index];
    const TermExprs *exprs = &builder->problem->unweighted_terms[index];
    if (term->table)
        return pointwise_refuse(builder, term->span, "term '%s' fits a table", term->label);
    LocalTerm local = {
        index, ARENA_COPY(builder->arena, const Expr *, exprs->residuals, term->output_count),
        term->output_count, get_where(builder, exprs), term->set};
    problem_fold_params(builder->problem, local.residuals, local.component_count);
    for (int i = 0; i < local.component_count; i++) {
        if (local.residuals[i]->contains & CONTAINS_INTEGRAL)
            return pointwise_refuse(builder, term->span, "term '%s' has an integral", term->label);
        if (has_moving_switch(builder, local.residuals[i]))
            return pointwise_refuse(builder, term->span,
                                    "an `unknown` moves a jump or kink of term '%s'", term->label);
    }
    if (local.where && expr_has_symbol(local.where, SYMBOL_NORMAL))
        return pointwise_refuse(builder, term->span, "the `where` of term '%s' reads the normal",
                                term->label);
    if (!localise_fields(builder, &local))
        return pointwise_refuse(builder, term->span, "term '%s' reads fields at other arguments",
                                term->label);
    ARENA_PUSH(builder->arena, LocalTerm, builder->local_terms, builder->local_term_count) = local;
    return true;
}

bool pointwise_localise_terms(PointwiseBuilder *builder) {
    const ProblemInfo *info = &builder->problem->info;
    for (int i = 0; i < info->term_count; i++)
        if (info->terms[i].weight > 0 && !localise_term(builder, i))
            return false;
    return true;
}
