// Declarations other than coordinates.
#include "sema/lower.h"
#include "support/text.h"

#include <math.h>
#include <string.h>

void declare_names(ScopedStatement *scoped) {
    static const NameKind kinds[] = {
        [STATEMENT_PARAM] = NAME_PARAM,
        [STATEMENT_LET] = NAME_LET,
        [STATEMENT_DOMAIN] = NAME_COORDINATE,
        [STATEMENT_TIME] = NAME_COORDINATE,
        [STATEMENT_VARY] = NAME_COORDINATE,
        [STATEMENT_FIELD] = NAME_FIELD,
        [STATEMENT_UNKNOWN] = NAME_UNKNOWN,
        [STATEMENT_SHAPE] = NAME_SHAPE,
        [STATEMENT_DATA] = NAME_TABLE,
        [STATEMENT_OUTPUT] = NAME_LET,
        [STATEMENT_EIGENVALUE] = NAME_UNKNOWN,
        [STATEMENT_COMPLEX_FIELD] = NAME_FIELD,
        [STATEMENT_COMPLEX_UNKNOWN] = NAME_UNKNOWN,
    };
    const Statement *statement = scoped->statement;
    for (int i = 0; i < statement->item_count && statement_declares(statement); i++) {
        const Item *item = &statement->items[i];
        NameKind kind = statement->has_syntax_error ? NAME_NONE : kinds[statement->kind];
        if (kind == NAME_LET && item->target->kind == NODE_CALL)
            kind = NAME_FUNCTION;
        for (int k = 0; k < item->name_count; k++) {
            Binding *binding = scope_declare(&scoped->context, item->names[k], kind, item);
            if (!binding)
                continue;
            binding->is_complex = statement->kind == STATEMENT_COMPLEX_FIELD ||
                                  statement->kind == STATEMENT_COMPLEX_UNKNOWN;
            binding->is_eigenvalue = statement->kind == STATEMENT_EIGENVALUE;
            scoped->name_count++;
        }
    }
}

static const Expr *add_param(Scope *scope, Param param) {
    int index = scope->problem->param_count, count = index;
    ARENA_PUSH(scope->arena, double, scope->param_values, count) = param.value;
    ARENA_PUSH(scope->arena, Param, scope->params, scope->problem->param_count) = param;
    return expr_symbol(scope->graph, SYMBOL_PARAM, index);
}

static bool define_param(const LoweringContext *context, Binding *binding) {
    Scope *scope = context->scope;
    const Node *node = binding->item->value, *override = find_param_override(scope, binding->name);
    Tensor value = lower_value(context, node);
    if (override && !tensor_failed(value)) {
        Tensor given = lower_value(context, node = override);
        if (!tensor_failed(given) && !tensor_match(scope, &value, &given))
            return scope_error(context, node->span, "`%s` is %s, but this is %s", binding->name,
                               tensor_describe(scope, value), tensor_describe(scope, given));
        value = given;
    }
    value = tensor_split_complex(scope, value);
    double *numbers = ARENA_ARRAY(scope->arena, double, value.count + 1);
    // An integral is evaluated here, once, so the params in it become structural.
    bool integrates = !tensor_failed(value) && (tensor_contains(value) & CONTAINS_INTEGRAL);
    if (!evaluate_constants(context, value, node->span, "a param",
                            integrates ? CONSTANT_STRUCTURAL : CONSTANT_PLAIN, numbers))
        return false;
    const Expr **items = allocate_items(scope, value.count);
    for (int i = 0; i < value.count; i++) {
        Param param = {component_name(scope->arena, binding->name, value, i), numbers[i],
                       value.items[i], false};
        if (override || integrates)
            param.definition = expr_number(scope->graph, numbers[i]);
        items[i] = add_param(scope, param);
    }
    binding->value = tensor_join_parts(scope, tensor_like(value, items));
    return scope_count_steps(context, node->span, 16 * (size_t)value.count);
}

static bool lower_bounds(const LoweringContext *context, const Node *range, double *low,
                         double *high) {
    LoweringContext unbounded = *context;
    unbounded.allows_infinity = true;
    *low = -INFINITY;
    *high = INFINITY;
    return !range || lower_interval(&unbounded, range, low, high);
}

static bool lower_field_axes(const LoweringContext *context, const Node *target, AxisMask *axes) {
    Scope *scope = context->scope;
    AxisMask all = first_axes(scope_domain(scope)->axis_count);
    *axes = target->kind == NODE_CALL ? 0 : all;
    for (int i = 1; i < target->count && target->kind == NODE_CALL; i++) {
        AxisMask group = lower_axis_group(context, target->children[i]);
        if (!group)
            return false;
        if ((group & (~group + 1)) <= *axes)
            return scope_error(context, target->children[i]->span,
                               "a field lists each of its coordinates once, in the order %s",
                               scope_axis_names(scope, all));
        *axes |= group;
    }
    return true;
}

// The real fields or unknowns that a binding declares: one, or two for a complex one.
static Tensor create_parts(Scope *scope, const Binding *binding, const Expr ***items) {
    int count = binding->is_complex ? 2 : 1;
    *items = allocate_items(scope, count);
    graph_set_span(scope->graph, binding->span);
    return (Tensor){.count = count, .items = *items, .is_complex = binding->is_complex};
}

// `(0, 1)` counts, so that the error is about the brackets of a range.
static bool is_bounds_syntax(const Node *node) {
    return node->kind == NODE_LIST || (node->kind == NODE_TUPLE && node->count > 1);
}

static bool define_field(const LoweringContext *context, Binding *binding) {
    Scope *scope = context->scope;
    ProblemInfo *info = &scope->problem->info;
    Field field = {0};
    const Item *item = binding->item;
    bool has_bounds_first = item->range && is_bounds_syntax(item->range);
    const Node *bounds = has_bounds_first ? item->range : item->second_range;
    const Node *region = has_bounds_first ? item->second_range : item->range;
    if (!lower_field_axes(context, item->target, &field.axes) ||
        !lower_bounds(context, bounds, &field.low, &field.high) ||
        (region && !lower_field_region(context, region, &field)))
        return false;
    const Expr **items = nullptr;
    Tensor parts = create_parts(scope, binding, &items);
    if (info->field_count + parts.count > MAX_FIELDS)
        return scope_overflow(context, binding->span, MAX_FIELDS, "fields");
    binding->index = info->field_count;
    for (int k = 0; k < parts.count; k++) {
        field.name = component_name(scope->arena, binding->name, parts, k);
        ARENA_PUSH(scope->arena, Field, scope->fields, info->field_count) = field;
        info->fields = scope->fields;
        items[k] = problem_field(scope->problem, binding->index + k);
    }
    binding->value = tensor_join_parts(scope, parts);
    return true;
}

static bool define_unknown(const LoweringContext *context, Binding *binding) {
    Scope *scope = context->scope;
    ProblemInfo *info = &scope->problem->info;
    const Item *item = binding->item;
    const char *what = "an initial guess";
    Tensor guess = lower_value(context, item->value);
    if (!require_scalar(context, guess, item->value->span, what))
        return false;
    guess = binding->is_complex ? tensor_interleave_parts(scope, guess) : guess;
    double guesses[2] = {0};
    Unknown unknown = {0};
    if (!evaluate_constants(context, guess, item->value->span, what, CONSTANT_PLAIN, guesses) ||
        !lower_bounds(context, item->range, &unknown.low, &unknown.high))
        return false;
    if (guesses[0] < unknown.low || guesses[0] > unknown.high)
        return scope_error(context, item->value->span,
                           "the initial guess %s is outside its bounds [%s, %s]",
                           number_text(guesses[0]).text, number_text(unknown.low).text,
                           number_text(unknown.high).text);
    const Expr **items = nullptr;
    Tensor parts = create_parts(scope, binding, &items);
    if (info->unknown_count + parts.count > MAX_FIELDS)
        return scope_overflow(context, binding->span, MAX_FIELDS, "unknowns");
    binding->index = info->unknown_count;
    for (int k = 0; k < parts.count; k++) {
        unknown.name = component_name(scope->arena, binding->name, parts, k);
        unknown.guess = guesses[k];
        ARENA_PUSH(scope->arena, Unknown, scope->unknowns, info->unknown_count) = unknown;
        items[k] = expr_symbol(scope->graph, SYMBOL_UNKNOWN, binding->index + k);
    }
    binding->value = tensor_join_parts(scope, parts);
    return true;
}

static bool evaluate_binding(const LoweringContext *context, Binding *binding) {
    Scope *scope = context->scope;
    const Node *value = binding->item->value;
    switch (binding->kind) {
    case NAME_PARAM:
        return define_param(context, binding);
    case NAME_LET:
        binding->value = lower_any(context, value);
        return !tensor_failed(binding->value);
    case NAME_FUNCTION:
        return binding->library || check_function(context, binding->item);
    case NAME_FIELD:
        return define_field(context, binding);
    case NAME_UNKNOWN:
        if (binding->item->argument_range)
            return define_unknown_function(context, binding);
        return (binding->is_eigenvalue ? define_eigenvalue : define_unknown)(context, binding);
    case NAME_SHAPE:
        binding->shape = lower_shape(context, value);
        return binding->shape != nullptr;
    case NAME_TABLE:
        binding->table = binding->item->columns
                             ? load_table_with_names(context, value, binding->item->columns)
                             : load_table(scope, value);
        return binding->table != nullptr;
    default:
        return false;
    }
}

bool resolve_binding(const LoweringContext *context, Binding *binding, const Node *use) {
    Scope *scope = context->scope;
    if (binding->state != BINDING_PENDING)
        return binding->state == BINDING_RESOLVED;
    LoweringContext own = scope_at(scope, binding);
    if (binding->library)
        own.library_call = context->library_call ? context->library_call : use;
    int errors = scope->diagnostics->error_count;
    bool known = evaluate_binding(&own, binding);
    // The library's `let`s are lowered only when used, so each use must see the error again.
    if (known || !binding->library || binding->kind != NAME_LET)
        binding->state = known ? BINDING_RESOLVED : BINDING_FAILED;
    if (use && !scope->axes_known && !scope->exhausted && binding->kind == NAME_LET &&
        scope->diagnostics->error_count > errors)
        report_note(scope->diagnostics, use->span, "`%s` is needed as a constant here",
                    binding->name);
    return known;
}

static bool check_not_derivative(Scope *scope, const Binding *binding) {
    LoweringContext end = scope_end(scope);
    const Binding *base =
        binding->kind == NAME_NONE ? nullptr : find_derivative_base(&end, binding->name);
    if (!base || base->library || base->kind == NAME_NONE)
        return scope_count_steps(&end, binding->span, 0);
    return scope_error(&end, binding->span,
                       "`%s` already means a derivative of `%s`, and cannot be declared",
                       binding->name, base->name);
}

void lower_declaration(const ScopedStatement *scoped) {
    const LoweringContext *context = &scoped->context;
    const Statement *statement = scoped->statement;
    for (int i = 0; i < scoped->name_count && !context->scope->exhausted; i++) {
        Binding *binding = context->scope->bindings[context->visible_count + i];
        if (!binding->library && !check_not_derivative(context->scope, binding))
            binding->state = BINDING_FAILED;
        else if (!binding->library || binding->kind != NAME_LET)
            resolve_binding(context, binding, nullptr);
        if (statement->kind == STATEMENT_OUTPUT && binding->state == BINDING_RESOLVED)
            add_output(context, binding);
    }
    for (int i = 0; i < statement->item_count && statement->kind == STATEMENT_EXACT; i++)
        (statement->items[i].target->kind == NODE_CALL ? lower_exact_function : lower_exact)(
            context, &statement->items[i]);
    for (int i = 0; i < statement->item_count && statement->kind == STATEMENT_GUESS; i++)
        lower_guess(context, &statement->items[i]);
}
