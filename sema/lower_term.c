// Equations and conditions.
#include "sema/lower.h"

#include <string.h>

// A complex term may have a part that is identically 0, as `1i*u = 0` has for a real u.
static Tensor remove_zero_components(Scope *scope, Tensor residual) {
    const Expr **items = allocate_items(scope, residual.count);
    int count = 0;
    for (int i = 0; i < residual.count; i++)
        if (!expr_is(residual.items[i], 0))
            items[count++] = residual.items[i];
    return tensor_vector(items, count);
}

static Tensor lower_residual(const LoweringContext *context, const Statement *statement) {
    Scope *scope = context->scope;
    if (!statement->set && !statement->region && !check_not_assignment(context, statement->left))
        return NO_TENSOR;
    Tensor left = lower_value(context, statement->left);
    Tensor right = lower_value(context, statement->right);
    if (tensor_failed(left) || tensor_failed(right))
        return NO_TENSOR;
    if (!tensor_match(scope, &left, &right)) {
        scope_error(context, statement->span, "the left side is %s, but the right side is %s",
                    tensor_describe(scope, left), tensor_describe(scope, right));
        return NO_TENSOR;
    }
    graph_set_span(scope->graph, statement->span);
    const Expr **items = allocate_items(scope, left.count);
    for (int i = 0; i < left.count; i++)
        items[i] = expr_subtract(scope->graph, left.items[i], right.items[i]);
    Tensor residual = tensor_split_complex(scope, tensor_like(left, items));
    if (residual.is_complex)
        residual = remove_zero_components(scope, residual);
    if (!scope_count_steps(context, statement->span, 0) ||
        !forbid_dependencies(context, residual, CONTAINS_EXTREMUM, statement->span, "a term"))
        return NO_TENSOR;
    if (tensor_contains(residual) & READS_SOLUTION)
        return residual;
    scope_error(context, statement->span,
                "this equation reads no field and no unknown%s, so there is nothing to solve for",
                (tensor_contains(left) & READS_SOLUTION) ? " once it is simplified" : "");
    return NO_TENSOR;
}

// Lowers `where` or `weight`, if it is there.
static bool lower_clause(const LoweringContext *context, const Node *node, bool is_where,
                         const Expr **result) {
    if (!node)
        return true;
    *result =
        is_where ? lower_condition(context, node) : lower_real_scalar(context, node, "a weight");
    if (!*result)
        return false;
    jumps_remove_markers(context->scope->jumps, result, 1);
    if (is_where)
        mark_structural(context->scope, *result);
    return forbid_dependencies(context, tensor_scalar(context->scope, *result),
                               READS_SOLUTION | CONTAINS_EXTREMUM, node->span,
                               is_where ? "`where`" : "a weight");
}

// How the uses of fields in a residual treat each axis.
typedef struct {
    AxisMask fixed;    // some use reads it at a constant
    AxisMask followed; // some use reads it at arguments that depends on the coordinates
    bool after_start;  // some use reads time elsewhere than at its start
} FieldUses;

static void record_field_use(Scope *scope, const Expr *field, FieldUses *uses) {
    const Expr *field_arguments = field->operands[0];
    Environment constants = {.params = scope->param_values};
    for (int axis = 0; axis < field_arguments->count; axis++) {
        const Expr *argument = field_arguments->operands[axis];
        if (!(scope->fields[field->index].axes & axis_bit(axis)))
            continue;
        bool constant = expr_is_constant(argument);
        uses->fixed |= constant ? axis_bit(axis) : 0;
        uses->followed |= argument->axes ? axis_bit(axis) : 0;
        const Axis *range = &scope->axes[axis];
        if (range->role == AXIS_TIME)
            uses->after_start |=
                !constant || snap_to_ends(range, interpret(argument, &constants)) != range->low;
    }
}

static TermKind infer_term_kind(Scope *scope, Tensor residual) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, residual.items, residual.count, true);
    FieldUses uses = {0};
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            record_field_use(scope, nodes.items[i], &uses);
    arena_free(&scratch);
    int time = domain_time_axis(scope_domain(scope));
    if (time >= 0 && (uses.fixed & axis_bit(time)) && !uses.after_start)
        return TERM_IC;
    return (uses.fixed & ~uses.followed) || !tensor_axes(residual) ? TERM_BC : TERM_PDE;
}

static TermKind classify_term(Scope *scope, const Statement *statement, const Term *term,
                              Tensor residual) {
    if (term->table)
        return TERM_DATA;
    if (!statement->set)
        return infer_term_kind(scope, residual);
    int time = domain_time_axis(scope_domain(scope));
    return time >= 0 && set_fixes(term->set, time, scope->axes[time].low) ? TERM_IC : TERM_BC;
}

static bool check_label(const LoweringContext *context, const Node *label) {
    Scope *scope = context->scope;
    for (int i = 0; label && i < scope->problem->info.term_count; i++)
        if (strcmp(scope->terms[i].label, label->text) == 0) {
            scope_error(context, label->span, "another term already has the label `%s`",
                        label->text);
            report_note(scope->diagnostics, scope->terms[i].span, "it is this one");
            return false;
        }
    return true;
}

// Checks that the term's points can give what it reads, and notes the axes that it depends on.
static bool check_reads(const LoweringContext *context, bool on_table, Term *term,
                        const TermExprs *exprs) {
    Tensor residual = tensor_vector(exprs->residuals, term->output_count);
    uint32_t contains = tensor_contains(residual);
    term->free_axes = tensor_axes(residual);
    const Expr *const clauses[] = {exprs->where, exprs->weight};
    for (size_t i = 0; i < COUNT_OF(clauses); i++) {
        contains |= clauses[i] ? clauses[i]->contains : 0;
        term->free_axes |= clauses[i] ? clauses[i]->axes : 0;
    }
    if ((contains & READS_COLUMN) && !on_table)
        return scope_error(context, term->span,
                           "a table's column has values only at its rows: add `on` and the "
                           "table's name, or write `interpolate(obs.k)`");
    if (!(contains & READS_NORMAL))
        return true;
    term->free_axes |= first_axes(scope_domain(context->scope)->space_count);
    return require_normal(context, term->span, on_table ? nullptr : term->set);
}

bool lower_term(const ScopedStatement *scoped) {
    const LoweringContext *context = &scoped->context;
    const Statement *statement = scoped->statement;
    Scope *scope = context->scope;
    if (statement->has_syntax_error)
        return false;
    if (scope->problem->info.term_count == MAX_TERMS)
        return scope_overflow(context, statement->span, MAX_TERMS, "terms");
    bool on_table = statement->set && find_set_table(context, statement->set);
    bool valid = check_label(context, statement->label);
    Tensor residual = lower_residual(context, statement);
    Term term = {.span = statement->span, .output_count = residual.count, .weight = 1};
    term.set = statement->set && !on_table ? lower_set(context, statement->set, statement->at)
                                           : create_set(scope->arena, (Set){.kind = SET_DOMAIN});
    TermExprs exprs = {.residuals = residual.items};
    valid &= lower_clause(context, statement->where, true, &exprs.where);
    if (statement->region) {
        const Expr *inside = lower_region(context, statement->region, nullptr);
        valid &= inside != nullptr;
        if (inside)
            exprs.where =
                exprs.where ? expr_condition(scope->graph, OP_AND, inside, exprs.where) : inside;
    }
    valid &= lower_clause(context, statement->weight, false, &exprs.weight);
    if (!valid || tensor_failed(residual) || !term.set ||
        !restrict_to_fields(context, statement->span, residual, &term.set, &exprs.where) ||
        !check_reads(context, on_table, &term, &exprs) ||
        (on_table && !lower_rows(context, statement, &term, &exprs)) ||
        !check_points(context, statement, &term, &exprs))
        return false;
    term.kind = classify_term(scope, statement, &term, residual);
    if (term.kind != TERM_PDE &&
        !forbid_delta(context, residual, statement->span, "part of a condition"))
        return false;
    int position = ++scope->kind_counts[term.kind], count = scope->problem->info.term_count;
    term.label = statement->label
                     ? statement->label->text
                     : arena_format(scope->arena, "%s %d", term_kind_name(term.kind), position);
    ARENA_PUSH(scope->arena, TermExprs, scope->term_exprs, count) = exprs;
    ARENA_PUSH(scope->arena, Term, scope->terms, scope->problem->info.term_count) = term;
    return true;
}
