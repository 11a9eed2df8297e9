// Blocks of settings, lists of weights, and `--set`.
#include "sema/lower.h"
#include "support/text.h"

#include <math.h>
#include <string.h>

// The last value given to a key such as `bc`.
typedef struct {
    const Node *node;
    double *values;
    int count;
} Weights;

static const char *copy_trimmed(Arena *arena, const char *begin, const char *end) {
    while (begin < end && *begin == ' ')
        begin++;
    while (end > begin && end[-1] == ' ')
        end--;
    return arena_copy_string(arena, begin, (size_t)(end - begin));
}

static void read_override(Scope *scope, const char *text) {
    Arena *arena = scope->arena;
    const char *equals = strchr(text, '=');
    if (!equals) {
        report_error(
            scope->diagnostics, (Span){0},
            "`--set %s` has no value: write it as in `--set nu=0.02` or `--set adam.steps=100`",
            text);
        return;
    }
    const char *name = copy_trimmed(arena, text, equals);
    Source *source = ARENA_NEW(arena, Source);
    *source = (Source){arena_format(arena, "--set %s", name), arena_format(arena, "%s", equals + 1),
                       strlen(equals + 1)};
    if (strncmp(name, "train.", strlen("train.")) == 0)
        name += strlen("train.");
    const char *dot = strchr(name, '.');
    Override override = {dot ? copy_trimmed(arena, name, dot) : nullptr, dot ? dot + 1 : name,
                         parse_setting(arena, source, scope->diagnostics)};
    // The parser spells a name as it does in a file, where two characters may stand for one letter.
    Diagnostics ignored = {0};
    const Source *key = ARENA_COPY(arena, Source, &((Source){"", name, strlen(name)}), 1);
    const Node *parsed = dot ? nullptr : parse_expression(arena, key, &ignored);
    diagnostics_free(&ignored);
    if (parsed && parsed->kind == NODE_NAME)
        override.name = parsed->text;
    if (override.value)
        ARENA_PUSH(arena, Override, scope->overrides, scope->override_count) = override;
}

void read_overrides(Scope *scope, const char *const *texts, int count) {
    for (int i = 0; i < count; i++)
        read_override(scope, texts[i]);
}

const Node *find_param_override(const Scope *scope, const char *name) {
    for (int i = scope->override_count; i-- > 0;)
        if (!scope->overrides[i].block && strcmp(scope->overrides[i].name, name) == 0)
            return scope->overrides[i].value;
    return nullptr;
}

static const char *hint_for_override(Scope *scope, const char *name) {
    NameList names = {0};
    for (int i = 0; i < scope->binding_count; i++)
        if (scope->bindings[i]->kind == NAME_PARAM)
            ARENA_PUSH(scope->arena, const char *, names.items, names.count) =
                scope->bindings[i]->name;
    size_t count = 0;
    const SettingKey *keys = settings_list_keys(&count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(keys[i].name, name) == 0)
            return arena_format(scope->arena, "did you mean `%s.%s`?", keys[i].block, name);
    const char *closest = find_closest_name(name, names.items, (size_t)names.count);
    if (closest)
        return arena_format(scope->arena, "did you mean `%s`?", closest);
    return "`--set` takes the name of a `param`, or a setting such as `solve.seed`";
}

static void check_param_override(Scope *scope, const char *name) {
    LoweringContext end = scope_end(scope);
    const Binding *binding = scope_find(&end, name);
    if (!binding)
        scope_error(&end, (Span){0}, "`--set %s`: the problem has no param `%s`; %s", name, name,
                    hint_for_override(scope, name));
    else if (binding->kind != NAME_PARAM && binding->kind != NAME_NONE)
        scope_error(&end, binding->span, "`--set` changes only params and settings, and `%s` is %s",
                    name, name_kind_describe(binding->kind));
}

// `what` names the entry in messages, which replace those about the expression itself.
static bool lower_weight(const LoweringContext *context, const Node *node, const char *what,
                         double *value) {
    Scope *scope = context->scope;
    if (scope->exhausted)
        return false;
    LoweringContext lenient = *context;
    lenient.allows_infinity = true;
    Diagnostics *diagnostics = scope->diagnostics, details = {0};
    scope->diagnostics = &details;
    bool known = lower_constant(&lenient, node, "it", CONSTANT_PLAIN, value);
    bool exhausted = scope->exhausted;
    scope->diagnostics = diagnostics;
    scope->exhausted = false; // so that the limit is reported below
    if (!known)
        scope_error(context, node->span, "%s is not a number%s%s", what, details.count ? ": " : "",
                    details.count ? details.items[0].message : "");
    diagnostics_free(&details);
    scope->exhausted |= exhausted;
    if (known && *value < 0)
        return scope_error(context, node->span, "%s is negative; a weight of 0 switches a term off",
                           what);
    return known && (isfinite(*value) || scope_error(context, node->span, "%s is infinite", what));
}

static bool lower_entry(const LoweringContext *context, const char *key, const Node *list, int i,
                        double *value) {
    const Node *entry = list->children[i];
    const char *what = arena_format(context->scope->arena, "entry %d of `%s`", i + 1, key);
    if (entry->kind != NODE_EMPTY)
        return lower_weight(context, entry, what, value);
    if (i + 1 == list->count)
        return scope_error(context, entry->span, "the list `%s` has a trailing comma", key);
    return scope_error(context, entry->span, "%s is empty", what);
}

static Weights lower_weights(const LoweringContext *context, TermKind kind, const Node *node) {
    Scope *scope = context->scope;
    const char *key = term_kind_name(kind);
    bool is_list = node->kind == NODE_LIST, valid = true;
    Weights weights = {.node = node, .count = is_list ? node->count : 1};
    weights.values = ARENA_ARRAY(scope->arena, double, weights.count + 1);
    if (is_list) {
        for (int i = 0; i < node->count && !scope->exhausted; i++)
            valid &= lower_entry(context, key, node, i, &weights.values[i]);
    } else if (kind == TERM_BC || kind == TERM_IC || node->kind == NODE_SERIES) {
        valid = scope_error(context, node->span,
                            "the weights of `%s` need square brackets, with one "
                            "entry for each %s term, as in `%s = [1, 10]`",
                            key, key, key);
    } else {
        valid = lower_weight(context, node, arena_format(scope->arena, "the weight `%s`", key),
                             weights.values);
    }
    return valid ? weights : (Weights){0};
}

static void report_length(Scope *scope, TermKind kind, const Weights *weights) {
    enum { MAX_SHOWN_LENGTH = 60 };
    const char *key = term_kind_name(kind);
    int count = scope->kind_counts[kind], position = 0;
    Text text;
    FILE *stream = text_open(&text);
    for (int i = 0; i < scope->problem->info.term_count; i++) {
        const Term *term = &scope->terms[i];
        if (term->kind != kind)
            continue;
        const char *written = term->span.source->text + term->span.begin;
        size_t length = strcspn(written, "\r\n#;");
        while (length > MAX_SHOWN_LENGTH || (written[length] & 0xc0) == 0x80 ||
               written[length - 1] == ' ')
            length--;
        fprintf(stream, "%s %d is `%.*s%s`", position == 0 ? ": position" : ",", position + 1,
                (int)length, written, length < term->span.end - term->span.begin ? " ..." : "");
        position++;
    }
    LoweringContext end = scope_end(scope);
    scope_error(&end, weights->node->span,
                "`%s` has %d weight%s, but the problem has %d %s term%s%s", key, weights->count,
                weights->count == 1 ? "" : "s", count, key, count == 1 ? "" : "s",
                text_close(&text, scope->arena));
}

static void apply_weights(Scope *scope, TermKind kind, const Weights *weights) {
    bool is_list = weights->node->kind == NODE_LIST;
    if (is_list && weights->count != scope->kind_counts[kind]) {
        report_length(scope, kind, weights);
        return;
    }
    int position = 0;
    for (int i = 0; i < scope->problem->info.term_count; i++)
        if (scope->terms[i].kind == kind)
            scope->terms[i].weight = weights->values[is_list ? position++ : 0];
}

static void set_key(const LoweringContext *context, const SettingKey *key, const Node *node,
                    Weights *weights) {
    Scope *scope = context->scope;
    Settings *settings = &scope->problem->info.settings;
    if (!key || !scope_count_steps(context, node->span, 1))
        return;
    LoweringContext lenient = *context;
    lenient.allows_infinity = true;
    double number = 0;
    if (key->type == SETTING_WEIGHTS) {
        for (int kind = 0; kind < TERM_KIND_COUNT; kind++)
            if (strcmp(key->name, term_kind_name((TermKind)kind)) == 0)
                weights[kind] = lower_weights(context, (TermKind)kind, node);
    } else if (key->type == SETTING_ENUM &&
               (node->kind == NODE_NAME || node->kind == NODE_STRING)) {
        settings_set_enum(settings, key, node->text, node->span, scope->diagnostics);
    } else if (node->kind == NODE_LIST) {
        scope_error(context, node->span, "`%s` takes one value here, not a list", key->name);
    } else if (lower_constant(&lenient, node, "a setting", CONSTANT_PLAIN, &number)) {
        settings_set_number(settings, key, number, node->span, scope->diagnostics);
        if (strcmp(key->name, "depth") == 0 || strcmp(key->name, "width") == 0)
            scope->network_size = node->span;
    }
}

static void lower_block(const ScopedStatement *scoped, Weights *weights) {
    Scope *scope = scoped->context.scope;
    const Statement *block = scoped->statement;
    const Node *name = block->label;
    if (!settings_open_block(&scope->problem->info.settings, name->text, name->span,
                             scope->diagnostics))
        return;
    for (int i = 0; i < block->item_count && !scope_is_exhausted(scope); i++) {
        const Item *item = &block->items[i];
        set_key(&scoped->context,
                settings_find_key(name->text, item->target->text, item->target->span,
                                  scope->diagnostics),
                item->value, weights);
    }
}

static void check_network_size(Scope *scope) {
    const Settings *settings = &scope->problem->info.settings;
    int depth = int_or(settings->network.depth, 1), width = int_or(settings->network.width, 1);
    LoweringContext end = scope_end(scope);
    if (depth * width * width > MAX_NETWORK_WEIGHTS)
        scope_error(&end, scope->network_size,
                    "%d layers of width %d exceed the limit of %d weights", depth, width,
                    MAX_NETWORK_WEIGHTS);
}

void lower_settings(Scope *scope, const ScopedStatement *blocks, int count, bool terms_complete) {
    Weights weights[TERM_KIND_COUNT] = {0};
    for (int i = 0; i < count && !scope_is_exhausted(scope); i++)
        lower_block(&blocks[i], weights);
    LoweringContext end = scope_end(scope);
    for (int i = 0; i < scope->override_count && !scope_is_exhausted(scope); i++) {
        const Override *override = &scope->overrides[i];
        if (override->block)
            set_key(
                &end,
                settings_find_key(override->block, override->name, (Span){0}, scope->diagnostics),
                override->value, weights);
        else
            check_param_override(scope, override->name);
    }
    check_network_size(scope);
    for (int kind = 0; kind < TERM_KIND_COUNT && terms_complete; kind++)
        if (weights[kind].node)
            apply_weights(scope, (TermKind)kind, &weights[kind]);
}
