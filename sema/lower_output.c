// Statements that give values to declared names: `exact`, `guess` and `output`.
#include "ir/modes.h"
#include "sema/lower.h"

#include <string.h>

static bool check_exact(const LoweringContext *context, const Item *item, const Binding *binding,
                        Exact *exact) {
    Scope *scope = context->scope;
    for (int i = 0; i < scope->problem->exact_count; i++, scope->steps++)
        if (strcmp(scope->exacts[i].name, exact->name) == 0)
            return scope_error(context, item->target->span, "`%s` already has an exact value",
                               exact->name);
    if (!tensor_match(scope, &exact->actual, &exact->expected))
        return scope_error(context, item->value->span, "`%s` is %s, but this is %s", exact->name,
                           tensor_describe(scope, exact->actual),
                           tensor_describe(scope, exact->expected));
    if (tensor_is_complex(exact->actual)) {
        exact->actual = tensor_interleave_parts(scope, exact->actual);
        exact->expected = tensor_interleave_parts(scope, exact->expected);
    } else {
        exact->expected = require_real(context, exact->expected, item->value->span,
                                       "the exact value of a real quantity");
        if (tensor_failed(exact->expected))
            return false;
    }
    uint32_t pointwise = READS_NORMAL | READS_COLUMN;
    if (!forbid_dependencies(context, exact->actual, pointwise, item->target->span,
                             "what has an exact value") ||
        !forbid_dependencies(context, exact->expected,
                             pointwise | READS_SOLUTION | CONTAINS_EXTREMUM, item->value->span,
                             "an exact value"))
        return false;
    AxisMask extra = tensor_axes(exact->expected) & ~tensor_axes(exact->actual);
    if (extra && binding && binding->kind != NAME_LET)
        return scope_error(context, item->value->span, "this depends on %s, and `%s` does not",
                           scope_axis_names(scope, extra), exact->name);
    return true;
}

void lower_exact(const LoweringContext *context, const Item *item) {
    Scope *scope = context->scope;
    const char *name = item->target->text;
    const Binding *binding = scope_find(context, name);
    NameKind kind = scope_name_kind(context, name);
    if (kind != NAME_NONE && kind != NAME_FIELD && kind != NAME_LET && kind != NAME_UNKNOWN) {
        scope_error(context, item->target->span,
                    "`exact` is for a field, a `let` or an unknown, and `%s` is %s", name,
                    name_kind_describe(kind));
        return;
    }
    Exact exact = {.name = name, .actual = lower_value(context, item->target), .span = item->span};
    exact.expected = lower_value(context, item->value);
    if (!tensor_failed(exact.actual) && !tensor_failed(exact.expected) &&
        check_exact(context, item, binding, &exact))
        ARENA_PUSH(scope->arena, Exact, scope->exacts, scope->problem->exact_count) = exact;
}

void lower_guess(const LoweringContext *context, const Item *item) {
    Scope *scope = context->scope;
    const char *name = item->target->text, *what = "a guess";
    Span span = item->value->span;
    const Binding *binding = scope_find(context, name);
    NameKind kind = scope_name_kind(context, name);
    if (kind != NAME_NONE && kind != NAME_FIELD) {
        scope_error(context, item->target->span, "`guess` is for a field, and `%s` is %s", name,
                    name_kind_describe(kind));
        return;
    }
    Tensor field = lower_value(context, item->target), value = lower_value(context, item->value);
    if (tensor_failed(field) || !require_scalar(context, value, span, what))
        return;
    if (!binding) {
        scope_error(context, item->target->span, "`guess` is for a field, not for its derivative");
        return;
    }
    value = binding->is_complex ? tensor_interleave_parts(scope, value)
                                : require_real(context, value, span, "the guess of a real field");
    if (tensor_failed(value) || !forbid_dependencies(context, value,
                                                     READS_SOLUTION | READS_NORMAL | READS_COLUMN |
                                                         CONTAINS_EXTREMUM | CONTAINS_INTEGRAL,
                                                     span, what))
        return;
    AxisMask extra = tensor_axes(value) & ~scope->fields[binding->index].axes;
    if (extra)
        scope_error(context, span, "this depends on %s, and `%s` does not",
                    scope_axis_names(scope, extra), name);
    else if (scope->guesses[binding->index])
        scope_error(context, item->target->span, "`%s` already has a guess", name);
    for (int k = 0; k < value.count; k++) {
        scope->guesses[binding->index + k] = value.items[k];
        jumps_remove_markers(scope->jumps, &scope->guesses[binding->index + k], 1);
    }
}

Tensor prepare_evaluation(const LoweringContext *context, Tensor value, Span span,
                          const char *what) {
    Scope *scope = context->scope;
    if (tensor_failed(value) ||
        !forbid_dependencies(context, value, READS_NORMAL | READS_COLUMN, span, what))
        return NO_TENSOR;
    const Expr **items = nullptr;
    value = tensor_copy(scope, tensor_split_complex(scope, value), &items);
    jumps_remove_markers(scope->jumps, items, value.count);
    value.rank = value.rank == RANK_CONDITION ? 0 : value.rank;
    Term term = {.span = span,
                 .output_count = value.count,
                 .free_axes = tensor_axes(value),
                 .set = &(Set){.kind = SET_DOMAIN}};
    return check_points(context, nullptr, &term, &(TermExprs){.residuals = items}) ? value
                                                                                   : NO_TENSOR;
}

void add_output(const LoweringContext *context, const Binding *binding) {
    Scope *scope = context->scope;
    Tensor value =
        prepare_evaluation(context, binding->value, binding->item->value->span, "an output");
    if (tensor_failed(value))
        return;
    int count = scope->problem->info.eigenproblem.mode_count;
    bool is_modal = false;
    for (int i = 0; i < value.count && count > 1; i++)
        is_modal |= expr_select_mode(scope->graph, value.items[i], 1) != value.items[i];
    // The first mode of a number keeps the name, so that it does not depend on the count.
    for (int mode = 1; mode <= (is_modal ? count : 1); mode++) {
        NamedOutput output = {binding->name, value, binding->item->span};
        if (is_modal && (mode > 1 || tensor_axes(value)))
            output.name = format_mode_name(scope->arena, binding->name, mode);
        if (mode > 1)
            output.value = select_mode(context, value, mode, output.span);
        if (!tensor_failed(output.value))
            ARENA_PUSH(scope->arena, NamedOutput, scope->outputs, scope->problem->output_count) =
                output;
    }
}
