// Calls of the user's functions, and fields and `let`s at other arguments.
#include "sema/lower.h"

#include <string.h>

const Tensor *lower_arguments(const Call *call) {
    Tensor *arguments = ARENA_ARRAY(call->scope->arena, Tensor, call->count + 1);
    bool valid = true;
    for (int i = 0; i < call->count; i++) {
        arguments[i] = lower_value(call->context, call->nodes[i]);
        valid &= !tensor_failed(arguments[i]);
    }
    return valid ? arguments : nullptr;
}

static Tensor call_function(const Call *call, Binding *function, const Node *callee) {
    const LoweringContext *context = call->context;
    const Node *head = function->item->target;
    if (call->count != head->count - 1) {
        scope_error(context, call->span, "`%.*s` takes %d argument%s, but has %d here",
                    (int)(head->span.end - head->span.begin),
                    head->span.source->text + head->span.begin, head->count - 1,
                    head->count == 2 ? "" : "s", call->count);
        return NO_TENSOR;
    }
    LoweringContext body = scope_at(call->scope, function);
    body.in_sum = context->in_sum;
    body.allows_infinity = context->allows_infinity;
    if (function->library)
        body.library_call = context->library_call ? context->library_call : callee;
    Local *locals = ARENA_ARRAY(call->scope->arena, Local, call->count);
    bool valid = resolve_binding(context, function, callee);
    for (int i = 0; i < call->count; i++) {
        locals[i] =
            (Local){head->children[i + 1]->text, lower_any(context, call->nodes[i]), body.locals};
        body.locals = &locals[i];
        valid &= !tensor_failed(locals[i].value);
    }
    if (!valid)
        return NO_TENSOR;
    int errors = call->scope->diagnostics->error_count;
    Tensor value = lower_any(&body, function->item->value);
    if (call->scope->diagnostics->error_count > errors && !function->library && !context->locals)
        report_note(call->scope->diagnostics, call->span, "`%s` is called here", function->name);
    return value;
}

static int count_axes(AxisMask axes) {
    return __builtin_popcountll(axes);
}

// The axes that `count` arguments stand for, or none. Varied parameters may be left out.
static AxisMask match_argument_axes(const Domain *domain, AxisMask axes, int count) {
    AxisMask unvaried =
        axes & first_axes(domain->space_count + (domain_time_axis(domain) >= 0 ? 1 : 0));
    if (count == count_axes(axes))
        return axes;
    return count == count_axes(unvaried) ? unvaried : 0;
}

static bool is_swapped(const Domain *domain, const Expr *const *to, const Expr *const *from) {
    int time = domain_time_axis(domain);
    for (int axis = 0; axis < domain->space_count && time >= 0; axis++) {
        bool space_moved = !(to[axis]->axes & axis_bit(axis));
        bool time_moved = !(to[time]->axes & axis_bit(time));
        bool crossed = (to[axis]->axes & axis_bit(time)) && (to[time]->axes & axis_bit(axis));
        if (space_moved && time_moved &&
            (crossed || to[axis] == from[time] || to[time] == from[axis]))
            return true;
    }
    return false;
}

static Tensor report_missing_operator(const Call *call, const char *reason) {
    scope_error(call->context, call->span, "%s; to multiply, write `*` before the `(`", reason);
    return NO_TENSOR;
}

// `value` with its coordinates replaced by the arguments. A vector stands for several of them.
static Tensor evaluate_at_arguments(const Call *call, Tensor value, const Binding *field) {
    Scope *scope = call->scope;
    const Domain *domain = scope_domain(scope);
    const Tensor *arguments = lower_arguments(call);
    if (!arguments ||
        !forbid_delta(call->context, value, call->span, "evaluated at other arguments"))
        return NO_TENSOR;
    int count = 0;
    for (int i = 0; i < call->count; i++) {
        if (tensor_contains(arguments[i]) & CONTAINS_FIELD)
            return report_missing_operator(
                call, "the arguments of a field or `let` cannot depend on a field");
        count += count <= MAX_AXES ? arguments[i].count : 0;
    }
    AxisMask own = field ? scope->fields[field->index].axes : first_axes(domain->axis_count);
    AxisMask axes = match_argument_axes(domain, own, count);
    if (!axes && !field)
        axes = match_argument_axes(domain, tensor_axes(value), count);
    if (!axes)
        return report_missing_operator(
            call,
            arena_format(scope->arena, "`%s` is a function of (%s), but has %d argument%s here",
                         call->name, scope_axis_names(scope, own), count, count == 1 ? "" : "s"));
    const Expr **from = make_axis_symbols(scope, SYMBOL_COORDINATE, domain->axis_count);
    const Expr **to = make_axis_symbols(scope, SYMBOL_COORDINATE, domain->axis_count);
    AxisMask left = axes;
    for (int i = 0; i < call->count; i++) {
        Tensor real =
            require_real(call->context, arguments[i], call->nodes[i]->span, "a coordinate");
        if (tensor_failed(real))
            return NO_TENSOR;
        for (int k = 0; k < real.count; k++, left &= left - 1)
            to[__builtin_ctzll(left)] = real.items[k];
    }
    if (is_swapped(domain, to, from)) {
        scope_error(call->context, call->span,
                    "these arguments swap space and time: the order is `%s(%s)`", call->name,
                    scope_axis_names(scope, axes));
        return NO_TENSOR;
    }
    return substitute(call->context, call->span, value, from, to, domain->axis_count);
}

static Tensor call_value(const Call *call, const Node *callee, const Binding *binding) {
    const LoweringContext *context = call->context;
    if (callee->kind == NODE_NUMBER || callee->kind == NODE_IMAGINARY || callee->kind == NODE_TUPLE)
        return report_missing_operator(call, "an operator is missing");
    Tensor value = lower_value(context, callee);
    if (tensor_failed(value))
        return NO_TENSOR;
    if (!binding && callee->kind == NODE_NAME && !scope_find_local(context, callee->text))
        binding = find_derivative_base(context, callee->text);
    if (binding && binding->kind == NAME_FIELD)
        return evaluate_at_arguments(call, value, binding);
    // `x(1 - x)` and `sin(x)(1 - x)` are products that lack `*`.
    bool takes_arguments = callee->kind == NODE_NAME || (tensor_contains(value) & CONTAINS_FIELD);
    if (binding ? binding->kind == NAME_LET &&
                      (tensor_axes(value) || strcmp(binding->name, call->name) != 0)
                : takes_arguments && !(callee->kind == NODE_INDEX && is_variable(value)))
        return evaluate_at_arguments(call, value, nullptr);
    if (!binding)
        return report_missing_operator(call, "an operator is missing");
    return report_missing_operator(
        call,
        arena_format(call->scope->arena, "`%s` is %s%s, and takes no arguments", call->name,
                     binding->kind == NAME_LET ? "a constant" : name_kind_describe(binding->kind),
                     is_builtin(call->name) ? " that hides the built-in name" : ""));
}

Tensor lower_call(const LoweringContext *context, const Node *node) {
    const Node *callee = node->children[0];
    bool named = callee->kind == NODE_NAME;
    bool local = named && scope_find_local(context, callee->text);
    Binding *binding = named && !local ? scope_find(context, callee->text) : nullptr;
    Call call = {.context = context,
                 .scope = context->scope,
                 .graph = context->scope->graph,
                 .name = named ? callee->text : "this",
                 .span = node->span,
                 .nodes = (const Node *const *)node->children + 1,
                 .count = node->count - 1};
    if (binding && binding->kind == NAME_FUNCTION)
        return call_function(&call, binding, callee);
    if (binding && binding->kind == NAME_UNKNOWN && binding->item->argument_range)
        return call_unknown_function(&call, binding, callee);
    if (named && !local && !binding && is_builtin(callee->text))
        return call_builtin(call);
    return call_value(&call, callee, binding);
}
