// `eigenvalue lambda[6] near 100`, the values of single modes, and the checks of an eigenproblem.
#include "ir/modes.h"
#include "sema/lower.h"

#include <math.h>

static Eigenproblem *get_eigenproblem(Scope *scope) {
    return &scope->problem->info.eigenproblem;
}

static bool check_only_unknown(const LoweringContext *context, const Binding *binding) {
    Scope *scope = context->scope;
    for (int i = 0; i < scope->binding_count; i++) {
        const Binding *other = scope->bindings[i];
        if (other == binding || other->kind != NAME_UNKNOWN ||
            (other->is_eigenvalue && other->order > binding->order))
            continue;
        scope_error(context, binding->span,
                    other->is_eigenvalue
                        ? "a problem has only one `eigenvalue`; `lambda[6]` asks for six values"
                        : "a problem with an `eigenvalue` cannot have an `unknown`");
        report_note(scope->diagnostics, other->span, "`%s` is declared here", other->name);
        return false;
    }
    return true;
}

bool define_eigenvalue(const LoweringContext *context, Binding *binding) {
    Scope *scope = context->scope;
    const Item *item = binding->item;
    Eigenproblem eigenproblem = {.mode_count = 1, .span = item->span};
    const Node *count = item->target->kind == NODE_INDEX ? item->target->children[1] : nullptr;
    if (!check_only_unknown(context, binding) ||
        (count && !lower_integer(context, count, "a count of modes", &eigenproblem.mode_count)) ||
        (item->near && !lower_constant(context, item->near, "the value after `near`",
                                       CONSTANT_STRUCTURAL, &eigenproblem.target)))
        return false;
    if (count && (eigenproblem.mode_count < 1 || eigenproblem.mode_count > MAX_MODES))
        return scope_error(context, count->span, "the count of modes is %d, but must be 1 to %d",
                           eigenproblem.mode_count, MAX_MODES);
    *get_eigenproblem(scope) = eigenproblem;
    for (int mode = 0; mode <= eigenproblem.mode_count; mode++)
        ARENA_PUSH(scope->arena, Unknown, scope->unknowns, scope->problem->info.unknown_count) =
            (Unknown){mode ? arena_format(scope->arena, "%s[%d]", binding->name, mode)
                           : binding->name,
                      eigenproblem.target,
                      -INFINITY,
                      INFINITY,
                      0,
                      0};
    graph_set_span(scope->graph, binding->span);
    binding->value = tensor_scalar(scope, expr_symbol(scope->graph, SYMBOL_UNKNOWN, 0));
    return true;
}

bool is_eigenvalue(Scope *scope, Tensor tensor) {
    return get_eigenproblem(scope)->mode_count > 0 && tensor.rank == 0 &&
           tensor.items[0] == expr_symbol(scope->graph, SYMBOL_UNKNOWN, 0);
}

Tensor select_mode(const LoweringContext *context, Tensor value, int mode, Span span) {
    Scope *scope = context->scope;
    int count = get_eigenproblem(scope)->mode_count;
    if (count == 0)
        scope_error(context, span, "there are no modes, since no `eigenvalue` is declared before");
    else if (mode < 1 || mode > count)
        scope_error(context, span, "there is no mode %d: they are counted from 1 to %d", mode,
                    count);
    else if (scope_count_steps(context, span, count_nodes(value.items, value.count)))
        return tensor_select_mode(scope->graph, value, mode);
    return NO_TENSOR;
}

Tensor call_mode(const Call *call) {
    int mode = 0;
    Span span = call->nodes[1]->span;
    return evaluate_integer(call->context, call->arguments[1], span, "a mode", &mode)
               ? select_mode(call->context, call->arguments[0], mode, span)
               : NO_TENSOR;
}

static bool reads_eigenvalue(const Expr *expr) {
    return expr_has_symbol(expr, SYMBOL_UNKNOWN);
}

static bool is_of_given_mode(const Expr *node) {
    return node->op == OP_FIELD
               ? field_get_mode(node) > 0
               : node->op == OP_SYMBOL && reads_eigenvalue(node) && node->index > 0;
}

// A clause that says why a residual has no place in an eigenproblem, or nullptr.
static const char *find_defect(Arena *arena, const Problem *problem, const Expr *residual) {
    Graph *graph = problem->graph;
    problem_fold_params(problem, &residual, 1);
    ExprList nodes = expr_nodes(arena, &residual, 1, false), fields = {0}, zeros = {0};
    const Expr *eigenvalue = expr_symbol(graph, SYMBOL_UNKNOWN, 0);
    bool is_affine = !reads_eigenvalue(expr_derivative(graph, residual, eigenvalue));
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (is_of_given_mode(node))
            return "reads one given mode, which only outputs can";
        if (node->op == OP_INTEGRAL && (node->contains & READS_SOLUTION))
            return "has an integral of a field, which an eigenproblem cannot; modes are "
                   "normalised without one";
        is_affine &= !(expr_is_step(node) && reads_eigenvalue(node));
        if (node->op != OP_FIELD)
            continue;
        if ((residual->contains & CONTAINS_THRESHOLD) ||
            (expr_sensitivity(graph, residual, node)->contains & CONTAINS_FIELD))
            return "is not linear in the fields";
        ARENA_PUSH(arena, const Expr *, fields.items, fields.count) = node;
        ARENA_PUSH(arena, const Expr *, zeros.items, zeros.count) = expr_number(graph, 0);
    }
    expr_replace(graph, &residual, 1, fields.items, zeros.items, fields.count);
    if (!expr_is(residual, 0))
        return "is not homogeneous: it must hold when the fields are 0, and modes are normalised "
               "without a condition";
    const char *name = problem->info.unknowns[0].name;
    return is_affine ? nullptr
                     : arena_format(arena,
                                    "is not affine in `%s`; where it has `%s^2`, declare the "
                                    "square as the eigenvalue",
                                    name, name);
}

static bool check_terms(const LoweringContext *context) {
    Scope *scope = context->scope;
    const Problem *problem = scope->problem;
    Arena scratch = {0};
    bool is_valid = true, is_read = false;
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &scope->terms[i];
        const Expr **residuals =
            ARENA_COPY(&scratch, const Expr *, problem->terms[i].residuals, term->output_count);
        jumps_remove_markers(scope->jumps, residuals, term->output_count);
        const char *defect = term->table ? "fits a table, which an eigenproblem cannot" : nullptr;
        for (int k = 0; k < term->output_count && !defect; k++) {
            is_read |= term->weight > 0 && reads_eigenvalue(problem->terms[i].residuals[k]);
            defect = find_defect(&scratch, problem, residuals[k]);
        }
        if (defect && term->weight > 0)
            is_valid = scope_error(context, term->span, "term '%s' %s", term->label, defect);
    }
    arena_free(&scratch);
    return is_valid && (is_read || scope->is_partial ||
                        scope_error(context, get_eigenproblem(scope)->span,
                                    "no term uses the eigenvalue `%s`", scope->unknowns[0].name));
}

static bool check_declarations(const LoweringContext *context) {
    Scope *scope = context->scope;
    const Domain *domain = scope_domain(scope);
    Eigenproblem *eigenproblem = get_eigenproblem(scope);
    if (domain->axis_count > domain->space_count)
        return scope_error(context, eigenproblem->span,
                           "an eigenproblem has only coordinates of space, and `%s` is not one; "
                           "`--sweep` covers a range of a `param`",
                           domain->axes[domain->space_count].name);
    const Binding *first = nullptr;
    for (int i = 0; i < scope->binding_count; i++) {
        const Binding *binding = scope->bindings[i];
        if (binding->kind != NAME_FIELD)
            continue;
        const Field *field = &scope->fields[binding->index];
        first = first ? first : binding;
        if (isfinite(field->low) || isfinite(field->high))
            return scope_error(context, binding->span,
                               "a field of an eigenproblem cannot have bounds");
        if (binding->is_complex != first->is_complex)
            return scope_error(context, binding->span,
                               "the fields of an eigenproblem are all real or all complex");
        eigenproblem->is_complex = binding->is_complex;
    }
    return true;
}

bool check_eigenproblem(Scope *scope) {
    LoweringContext end = scope_end(scope);
    return get_eigenproblem(scope)->mode_count == 0 ||
           (check_declarations(&end) && check_terms(&end));
}
