// Name resolution: locals, declarations, built-ins, and derivatives such as `u_xx`.
#include "sema/lower.h"
#include "stdlib/stdlib.h"

#include <string.h>

enum { MAX_DERIVATIVE_NAME_LENGTH = 120 };

// A name split into a base and a suffix of coordinates.
typedef struct {
    char base[MAX_DERIVATIVE_NAME_LENGTH + 1];
    const Expr *variables[MAX_DERIVATIVE_NAME_LENGTH];
    int count;
} DerivativeName;

static const char *copy_substring(char *buffer, const char *text, size_t length) {
    memcpy(buffer, text, length);
    buffer[length] = '\0';
    return buffer;
}

static const Expr *find_variable(const LoweringContext *context, const char *name) {
    const Local *local = scope_find_local(context, name);
    if (local)
        return is_variable(local->value) ? local->value.items[0] : nullptr;
    const Binding *binding = scope_find(context, name);
    bool is_axis =
        binding && binding->kind == NAME_COORDINATE && binding->state == BINDING_RESOLVED;
    return is_axis && binding->value.rank == 0 ? binding->value.items[0] : nullptr;
}

// Reads the suffix as coordinates, preferring long names, so that `V_tau` is one derivative.
static bool parse_derivative_suffix(const LoweringContext *context, const char *suffix,
                                    DerivativeName *spelling) {
    size_t length = strlen(suffix);
    size_t next[MAX_DERIVATIVE_NAME_LENGTH + 1] = {0}; // where the name that starts here ends, or 0
    const Expr *starting[MAX_DERIVATIVE_NAME_LENGTH + 1] = {0};
    char buffer[MAX_DERIVATIVE_NAME_LENGTH + 1];
    context->scope->steps += length * length / 2;
    for (size_t from = length; from-- > 0;) {
        for (size_t to = length; to > from && !next[from]; to--) {
            if (to < length && !next[to])
                continue;
            starting[from] =
                find_variable(context, copy_substring(buffer, suffix + from, to - from));
            bool separates = from > 0 && to == from + 1 && to < length && suffix[from] == '_';
            if (starting[from] || separates)
                next[from] = to;
        }
    }
    spelling->count = 0;
    for (size_t at = 0; next[at]; at = next[at])
        if (starting[at])
            spelling->variables[spelling->count++] = starting[at];
    return spelling->count > 0;
}

static bool has_derivatives(const LoweringContext *context, const char *name) {
    const Binding *binding = scope_find(context, name);
    return scope_find_local(context, name) ||
           (binding && (binding->kind == NAME_FIELD || binding->kind == NAME_LET ||
                        binding->kind == NAME_NONE));
}

static bool parse_derivative_name(const LoweringContext *context, const char *name,
                                  DerivativeName *spelling) {
    if (strlen(name) > MAX_DERIVATIVE_NAME_LENGTH)
        return false;
    for (size_t cut = strlen(name); cut-- > 1 && context->scope->steps < MAX_LOWERING_STEPS;)
        if (name[cut] == '_' &&
            has_derivatives(context, copy_substring(spelling->base, name, cut)) &&
            parse_derivative_suffix(context, name + cut + 1, spelling))
            return true;
    return false;
}

const Binding *find_derivative_base(const LoweringContext *context, const char *name) {
    DerivativeName spelling;
    if (!parse_derivative_name(context, name, &spelling) ||
        scope_find_local(context, spelling.base))
        return nullptr;
    return scope_find(context, spelling.base);
}

static const char *hint_for_suffix(const LoweringContext *context, const char *name) {
    Scope *scope = context->scope;
    const char *suffix = strrchr(name, '_');
    if (!suffix || !suffix[1])
        return nullptr;
    const char *base = arena_copy_string(scope->arena, name, (size_t)(suffix++ - name));
    const Binding *binding = scope_find(context, base);
    DerivativeName spelling;
    bool is_suffix = parse_derivative_suffix(context, suffix, &spelling);
    if (!has_derivatives(context, base)) {
        if (!is_suffix)
            return nullptr;
        if (!binding)
            return arena_format(scope->arena,
                                "it would be a derivative of `%s`, but there is no "
                                "field or `let` of that name before it",
                                base);
        return arena_format(
            scope->arena,
            "only a field or a plain `let` takes a suffix, and `%s` "
            "is %s; write `diff(%s, ...)`",
            base, name_kind_describe(binding->kind),
            binding->kind == NAME_FUNCTION ? arena_format(scope->arena, "%s(...)", base) : base);
    }
    const Domain *domain = scope_domain(scope);
    LoweringContext end = scope_end(scope);
    if (parse_derivative_suffix(&end, suffix, &spelling))
        return "its coordinate is declared only later";
    if (strchr(suffix, 't') && domain_time_axis(domain) < 0)
        return "there is no coordinate `t`; declare it with `time t in [0, 1]`";
    if (domain->axis_count == 0)
        return "there are no coordinates; declare them with `domain x in [0, 1]`";
    return arena_format(scope->arena, "`%s` does not spell coordinates, which are %s%s", suffix,
                        scope_axis_names(scope, first_axes(domain->axis_count)),
                        strchr(scope->axes[0].name, '[') ? "; write `diff(u, x[1])`" : "");
}

static const char *hint_for_synonym(const LoweringContext *context, const char *name) {
    static const char *const synonyms[][2] = {
        {" ln ", "`log`, which is the natural logarithm"},
        {" lg ", "`log10`"},
        {" log2 ", "`log(x)/log(2)`"},
        {" arcsin ", "`asin`"},
        {" arccos ", "`acos`"},
        {" arctan ", "`atan`"},
        {" arctan2 ", "`atan2`"},
        {" pow power ", "`^`"},
        {" cot ", "`1/tan(x)`"},
        {" sec ", "`1/cos(x)`"},
        {" ceil ", "`-floor(-x)`"},
        {" sgn ", "`sign`"},
        {" heaviside Heaviside step piecewise ", "`if(COND, a, b)`"},
        {" lap laplacian Laplacian Δ Δu del2 nabla2 ", "`laplace(u)`"},
        {" gradient nabla ", "`grad`"},
        {" divergence ", "`div`"},
        {" rot ", "`curl`"},
        {" derivative deriv dx dt dy du ", "`diff(u, x)` or `u_x`"},
        {" int integrate ", "`integral`"},
        {" tr ", "`trace`"},
        {" eye ", "`identity`"},
        {" circle disc ", "`disk`"},
        {" rectangle square ", "`rect`"},
        {" sphere ", "`ball`"},
        {" infinity Inf Infinity ", "`inf`"},
        {" boundry boundaries Boundary ", "`boundary`"},
    };
    Arena *arena = context->scope->arena;
    const char *spaced = arena_format(arena, " %s ", name);
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strstr(synonyms[i][0], spaced))
            return arena_format(arena, "did you mean %s?", synonyms[i][1]);
    if (strcmp(name, "t") == 0 && domain_time_axis(scope_domain(context->scope)) < 0)
        return "time is declared with `time t in [0, 1]`";
    return nullptr;
}

static const char *hint_for_module(const LoweringContext *context, const char *name) {
    Arena *arena = context->scope->arena;
    const char *declaration = arena_format(arena, "\nlet %s(", name);
    size_t count = 0;
    const char *const *modules = stdlib_names(&count);
    for (size_t i = 0; i < count; i++)
        if (strstr(stdlib_module(modules[i])->text, declaration))
            return arena_format(arena, "the library has it after `use %s`", modules[i]);
    return nullptr;
}

static bool names_value(const LoweringContext *context, const char *name) {
    return scope_find(context, name) || scope_find_local(context, name) ||
           strcmp(name, "pi") == 0 || strcmp(name, "π") == 0;
}

// `uxx` for `u_xx`, or `xy` for `x*y`.
static const char *hint_for_joined_names(const LoweringContext *context, const char *name) {
    DerivativeName spelling;
    for (size_t cut = strlen(name); cut-- > 1;) {
        const char *first = copy_substring(spelling.base, name, cut);
        const Binding *binding = scope_find(context, first);
        bool derivative = binding && binding->kind == NAME_FIELD &&
                          parse_derivative_suffix(context, name + cut, &spelling);
        if (derivative || (names_value(context, first) && names_value(context, name + cut)))
            return arena_format(context->scope->arena, "did you mean `%s%c%s`?", first,
                                derivative ? '_' : '*', name + cut);
    }
    return nullptr;
}

static const char *hint_for_spelling(const LoweringContext *context, const char *name) {
    Arena scratch = {0};
    NameList names = scope_names(&scratch, context);
    const char *closest = find_closest_name(name, names.items, (size_t)names.count);
    arena_free(&scratch);
    return closest ? arena_format(context->scope->arena, "did you mean `%s`?", closest) : nullptr;
}

// A long name that is close to a declared one is more likely misspelt than anything else.
static const char *hint_for_long_spelling(const LoweringContext *context, const char *name) {
    const char *suffix = strrchr(name, '_');
    return suffix && strlen(suffix) > 4 ? hint_for_spelling(context, name) : nullptr;
}

// Each name is reported once. `advice` is given if nothing more likely is known.
static bool report_name(const LoweringContext *context, const Node *node, const char *advice) {
    static const char *(*const hints[])(const LoweringContext *, const char *) = {
        hint_for_long_spelling, hint_for_suffix,       hint_for_synonym,
        hint_for_module,        hint_for_joined_names, hint_for_spelling,
    };
    Scope *scope = context->scope;
    const char *name = node->text, *hint = advice;
    for (int i = 0; i < scope->undeclared.count; i++)
        if (strcmp(scope->undeclared.items[i], name) == 0)
            return false;
    if (scope->exhausted)
        return false;
    ARENA_PUSH(scope->arena, const char *, scope->undeclared.items, scope->undeclared.count) = name;
    LoweringContext end = scope_end(scope);
    const Binding *later = scope_find(&end, name);
    if (later && later->kind != NAME_NONE) {
        scope_error(context, node->span, "`%s` is used before it is declared", name);
        report_note(scope->diagnostics, later->span, "it is declared here");
        return false;
    }
    if (strlen(name) > MAX_DERIVATIVE_NAME_LENGTH)
        return scope_error(context, node->span, "this name is not declared");
    for (size_t i = 0; i < COUNT_OF(hints) && !hint; i++)
        hint = hints[i](context, name);
    return scope_error(context, node->span, "`%s` is not declared%s%s", name, hint ? ": " : "",
                       hint ? hint : "");
}

bool report_undeclared(const LoweringContext *context, const Node *node) {
    return report_name(context, node, nullptr);
}

bool check_not_assignment(const LoweringContext *context, const Node *left) {
    const Node *name = left->kind == NODE_CALL ? left->children[0] : left;
    if (name->kind != NODE_NAME || scope_find(context, name->text) || is_builtin(name->text) ||
        strchr(name->text, '_') || strlen(name->text) > MAX_DERIVATIVE_NAME_LENGTH ||
        hint_for_joined_names(context, name->text) ||
        (strlen(name->text) > 3 && hint_for_spelling(context, name->text)) ||
        hint_for_synonym(context, name->text) || hint_for_module(context, name->text))
        return true;
    return report_name(
        context, name,
        arena_format(context->scope->arena,
                     "an unknown function is declared with `field %s`, a constant with "
                     "`param %s = ...`, and an expression with `let`",
                     name->text, name->text));
}

static Tensor get_binding_value(const LoweringContext *context, Binding *binding,
                                const Node *node) {
    const char *advice = nullptr;
    if (binding->kind == NAME_FUNCTION)
        advice = "give it its arguments in `( )`";
    else if (binding->kind == NAME_UNKNOWN && binding->item->argument_range)
        advice = "it is a function, so give it its argument in `( )`";
    else if (binding->kind == NAME_SHAPE)
        advice = "it can follow `on`, or stand in `inside( )`";
    else if (binding->kind == NAME_TABLE)
        advice = "name one of its columns after a dot";
    else if (!context->scope->axes_known && binding->kind >= NAME_COORDINATE)
        advice = "a `param`, a bound or a shape must be constant; an expression in it is a `let`";
    if (!advice)
        return resolve_binding(context, binding, node) ? binding->value : NO_TENSOR;
    scope_error(context, node->span, "`%s` is %s: %s", binding->name,
                name_kind_describe(binding->kind), advice);
    return NO_TENSOR;
}

static Tensor lower_derivative(const LoweringContext *context, const Node *node) {
    DerivativeName spelling;
    if (!parse_derivative_name(context, node->text, &spelling)) {
        if (scope_count_steps(context, node->span, 0))
            report_undeclared(context, node);
        return NO_TENSOR;
    }
    Node base = {.kind = NODE_NAME, .span = node->span, .text = spelling.base};
    if (!require_order(context, node->span, spelling.count))
        return NO_TENSOR;
    Tensor value = lower_value(context, &base);
    for (int i = 0; i < spelling.count && !tensor_failed(value); i++)
        value = differentiate(context, node->span, value, spelling.variables[i]);
    return value;
}

Tensor lower_name(const LoweringContext *context, const Node *node) {
    const Local *local = scope_find_local(context, node->text);
    if (local)
        return local->value;
    Binding *binding = scope_find(context, node->text);
    if (binding)
        return get_binding_value(context, binding, node);
    return is_builtin(node->text) ? lower_builtin_value(context, node)
                                  : lower_derivative(context, node);
}

// The name that a call of `sum` or `integral` binds, or nullptr.
static const char *get_bound_name(const Node *node) {
    if (node->kind != NODE_CALL || node->count < 3)
        return nullptr;
    if (node->children[1]->kind == NODE_RANGE)
        return node->children[1]->text;
    const Node *callee = node->children[0];
    bool integrates = callee->kind == NODE_NAME && strcmp(callee->text, "integral") == 0;
    return integrates && node->children[2]->kind == NODE_NAME ? node->children[2]->text : nullptr;
}

static bool check_names(const LoweringContext *context, const Node *node) {
    LoweringContext inner = *context;
    Local local = {.name = get_bound_name(node), .next = context->locals};
    if (local.name)
        inner.locals = &local;
    bool valid = scope_count_steps(context, node->span, 1);
    for (int i = 0; i < node->count && valid; i++)
        valid = check_names(&inner, node->children[i]);
    if (node->kind != NODE_NAME || !valid)
        return valid;
    if (scope_find_local(context, node->text) || scope_find(context, node->text) ||
        is_builtin(node->text))
        return true;
    // Whether a suffix spells coordinates depends on the arguments.
    for (const char *cut = strchr(node->text, '_'); cut; cut = strchr(cut + 1, '_')) {
        char buffer[MAX_DERIVATIVE_NAME_LENGTH + 1];
        size_t length = (size_t)(cut - node->text);
        if (length <= MAX_DERIVATIVE_NAME_LENGTH &&
            has_derivatives(context, copy_substring(buffer, node->text, length)))
            return true;
    }
    return report_undeclared(context, node);
}

bool check_function(const LoweringContext *context, const Item *item) {
    LoweringContext body = *context;
    for (int i = 1; i < item->target->count; i++) {
        const Node *parameter = item->target->children[i];
        if (!scope_count_steps(context, parameter->span, 1))
            return false;
        if (scope_find_local(&body, parameter->text))
            return scope_error(context, parameter->span, "two arguments are named `%s`",
                               parameter->text);
        Local *local = ARENA_NEW(context->scope->arena, Local);
        *local = (Local){.name = parameter->text, .next = body.locals};
        body.locals = local;
    }
    return check_names(&body, item->value);
}
