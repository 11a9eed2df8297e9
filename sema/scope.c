#include "sema/lower.h"
#include "support/text.h"

#include <string.h>

bool scope_is_exhausted(Scope *scope) {
    scope->exhausted |= scope->diagnostics->error_count >= scope->error_limit;
    return scope->exhausted;
}

bool scope_error(const LoweringContext *context, Span span, const char *format, ...) {
    Scope *scope = context->scope;
    if (scope_is_exhausted(scope))
        return false;
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vformat(scope->arena, format, arguments);
    va_end(arguments);
    const Node *call = context->library_call;
    if (call)
        report_error(scope->diagnostics, call->span, "in the library's `%s`: %s", call->text,
                     message);
    else
        report_error(scope->diagnostics, span, "%s", message);
    return false;
}

bool scope_overflow(const LoweringContext *context, Span span, int limit, const char *things) {
    scope_error(context, span, "the problem exceeds the limit of %d %s", limit, things);
    context->scope->exhausted = true;
    return false;
}

bool scope_count_steps(const LoweringContext *context, Span span, size_t steps) {
    Scope *scope = context->scope;
    scope->steps += steps;
    const char *error = graph_get_error(scope->graph);
    if (error)
        scope_error(context, span, "%s", error);
    else if (scope->steps > MAX_LOWERING_STEPS)
        scope_error(context, span,
                    "this is too large: expanding the problem's `let`s, functions and sums exceeds "
                    "the limit of %d steps",
                    MAX_LOWERING_STEPS);
    else if (scope->depth > MAX_LOWERING_DEPTH)
        scope_error(context, span,
                    "expressions and calls are nested more deeply than the limit of %d levels",
                    MAX_LOWERING_DEPTH);
    else
        return !scope_is_exhausted(scope);
    scope->exhausted = true;
    return false;
}

static Binding **get_bucket(Scope *scope, const char *name) {
    uint32_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return &scope->buckets[hash % NAME_BUCKETS];
}

// The latest visible declaration by the user, or else by the library.
static Binding *find_in(const LoweringContext *context, const char *name, bool library) {
    for (Binding *binding = *get_bucket(context->scope, name); binding; binding = binding->next)
        if (binding->order < context->visible_count && binding->library == library &&
            strcmp(binding->name, name) == 0)
            return binding;
    return nullptr;
}

Binding *scope_find(const LoweringContext *context, const char *name) {
    // The user's names hide others from the user, but must not change what the library means.
    Binding *own = find_in(context, name, context->library);
    if (own || (context->library && is_builtin(name)))
        return own;
    return find_in(context, name, !context->library);
}

NameKind scope_name_kind(const LoweringContext *context, const char *name) {
    const Binding *binding = scope_find(context, name);
    if (binding)
        return binding->kind;
    return is_builtin(name) ? NAME_BUILTIN : NAME_NONE;
}

const Local *scope_find_local(const LoweringContext *context, const char *name) {
    const Local *local = context->locals;
    for (; local && strcmp(local->name, name) != 0; local = local->next)
        context->scope->steps++;
    return local;
}

Binding *scope_declare(const LoweringContext *context, const Node *name, NameKind kind,
                       const Item *item) {
    Scope *scope = context->scope;
    LoweringContext end = scope_end(scope);
    const Binding *earlier = context->library ? nullptr : find_in(&end, name->text, false);
    if (earlier && kind == NAME_NONE)
        return nullptr;
    if (earlier && earlier->kind != NAME_NONE && !scope->exhausted) {
        scope_error(context, name->span, "`%s` is already declared, as %s", name->text,
                    name_kind_describe(earlier->kind));
        report_note(scope->diagnostics, earlier->span, "it was declared here");
        return nullptr;
    }
    if (scope->binding_count == MAX_NAMES)
        scope_overflow(context, name->span, MAX_NAMES, "names");
    if (scope->exhausted)
        return nullptr;
    Binding **bucket = get_bucket(scope, name->text);
    Binding *binding = ARENA_NEW(scope->arena, Binding);
    *binding = (Binding){.name = name->text,
                         .kind = kind,
                         .span = name->span,
                         .order = scope->binding_count,
                         .library = context->library,
                         .item = item,
                         .state = kind == NAME_NONE ? BINDING_FAILED : BINDING_PENDING,
                         .next = *bucket};
    *bucket = binding;
    ARENA_PUSH(scope->arena, Binding *, scope->bindings, scope->binding_count) = binding;
    return binding;
}

LoweringContext scope_end(Scope *scope) {
    return (LoweringContext){.scope = scope, .visible_count = scope->binding_count};
}

LoweringContext scope_at(Scope *scope, const Binding *binding) {
    return (LoweringContext){
        .scope = scope, .visible_count = binding->order, .library = binding->library};
}

NameList scope_names(Arena *arena, const LoweringContext *context) {
    NameList names = {0};
    for (const Local *local = context->locals; local; local = local->next)
        ARENA_PUSH(arena, const char *, names.items, names.count) = local->name;
    for (int i = 0; i < context->visible_count; i++) {
        const Binding *binding = context->scope->bindings[i];
        if (binding->kind != NAME_NONE && scope_find(context, binding->name) == binding)
            ARENA_PUSH(arena, const char *, names.items, names.count) = binding->name;
    }
    NameList builtins = list_builtin_names(arena);
    for (int i = 0; i < builtins.count; i++)
        if (!scope_find(context, builtins.items[i]))
            ARENA_PUSH(arena, const char *, names.items, names.count) = builtins.items[i];
    return names;
}

const char *name_kind_describe(NameKind kind) {
    static const char *const words[] = {
        [NAME_NONE] = "not declared",
        [NAME_PARAM] = "a param",
        [NAME_LET] = "a `let`",
        [NAME_FUNCTION] = "a function",
        [NAME_COORDINATE] = "a coordinate",
        [NAME_FIELD] = "a field",
        [NAME_UNKNOWN] = "an unknown",
        [NAME_SHAPE] = "a shape",
        [NAME_TABLE] = "a table",
        [NAME_BUILTIN] = "built in",
    };
    return words[kind];
}

const char *scope_axis_names(Scope *scope, AxisMask axes) {
    Text text;
    FILE *stream = text_open(&text);
    const char *separator = "";
    for (int axis = 0; axis < scope_domain(scope)->axis_count; axis++)
        if (axes & axis_bit(axis)) {
            fprintf(stream, "%s%s", separator, scope->axes[axis].name);
            separator = ", ";
        }
    return text_close(&text, scope->arena);
}
