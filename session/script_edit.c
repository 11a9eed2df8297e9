#include "session/script_edit.h"

#include "lexer/lexer.h"

#include <string.h>

// The key of a statement that declares no name is its keyword and its target.
static const char *get_keyword(StatementKind kind) {
    switch (kind) {
    case STATEMENT_PERIODIC:
        return "periodic ";
    case STATEMENT_EXACT:
        return "exact ";
    case STATEMENT_GUESS:
        return "guess ";
    case STATEMENT_REFERENCE:
        return "reference ";
    case STATEMENT_USE:
        return "use ";
    default:
        return "";
    }
}

static bool has_item_list(const Statement *statement) {
    return statement && statement->kind < STATEMENT_TERM;
}

static const char *format_item_key(Arena *arena, const Statement *statement, const Item *item,
                                   int name) {
    bool declares = statement_declares(statement);
    return arena_format(arena, "%s%s", get_keyword(statement->kind),
                        declares ? item->names[name]->text
                                 : span_copy_text(arena, item->target->span));
}

static int count_keys(const Statement *statement, const Item *item) {
    return statement_declares(statement) ? item->name_count : 1;
}

typedef struct {
    int entry, item; // -1 for none
} ItemLocation;

static ItemLocation find_item(const Script *script, const char *key) {
    for (int i = 0; i < script->count; i++) {
        const Statement *statement = script->entries[i].statement;
        for (int k = 0; has_item_list(statement) && k < statement->item_count; k++)
            for (int name = 0; name < count_keys(statement, &statement->items[k]); name++)
                if (strcmp(format_item_key(script->arena, statement, &statement->items[k], name),
                           key) == 0)
                    return (ItemLocation){i, k};
    }
    return (ItemLocation){-1, -1};
}

static int find_labelled(const Script *script, StatementKind kind, const char *label) {
    for (int i = script->count - 1; i >= 0; i--) {
        const Statement *statement = script->entries[i].statement;
        if (statement && statement->kind == kind && statement->label &&
            strcmp(statement->label->text, label) == 0)
            return i;
    }
    return -1;
}

// Removes an item, and returns the index for its replacement.
static int remove_item(Script *script, ItemLocation location) {
    if (script->entries[location.entry].statement->item_count > 1)
        script_split(script, location.entry);
    script_remove(script, location.entry + location.item);
    return location.entry + location.item;
}

static void move_entry(Script *script, int from, int to) {
    ScriptEntry entry = script->entries[from];
    script_remove(script, from);
    script_insert(script, to, entry);
}

// The entry after `index` that declares `name`, or -1.
static int find_later_declaration(const Script *script, int index, const char *name,
                                  const Problem *current) {
    const char *suffix = strrchr(name, '_');
    if (suffix && problem_name_kind(current, name) == NAME_NONE)
        name = arena_copy_string(script->arena, name, (size_t)(suffix - name));
    int declaration = find_item(script, name).entry;
    NameKind kind = problem_name_kind(current, name);
    if (declaration >= 0 || kind == NAME_NONE || kind == NAME_BUILTIN)
        return declaration > index ? declaration : -1;
    for (int i = index + 1; i < script->count; i++)
        if (script->entries[i].statement && script->entries[i].statement->kind == STATEMENT_USE)
            return i;
    return -1;
}

// Moves the entry's later dependencies before it, recursively, and returns its new index. A cycle
// leaves a name undeclared, which the compiler reports.
static int hoist_dependencies(Script *script, int index, const Problem *current, int *moves_left) {
    Source source = {"", script->entries[index].text, strlen(script->entries[index].text)};
    Diagnostics discarded = {0};
    TokenList tokens = {0};
    tokenize(script->arena, &source, &tokens, &discarded);
    diagnostics_free(&discarded);
    for (int i = 0; i < tokens.count; i++) {
        const Token *token = &tokens.items[i];
        int from = 0;
        while (token->kind == TOKEN_NAME && *moves_left > 0 &&
               (from = find_later_declaration(script, index, token->text, current)) >= 0) {
            --*moves_left;
            move_entry(script, from, index);
            hoist_dependencies(script, index, current, moves_left);
            while (script->entries[index].text != source.text)
                index = (index + 1) % script->count;
        }
    }
    return index;
}

static bool is_coordinates(const Statement *statement) {
    return statement && (statement->kind == STATEMENT_DOMAIN || statement->kind == STATEMENT_TIME ||
                         statement->kind == STATEMENT_VARY);
}

// New coordinates join the earlier ones, since fields and operators depend on them all.
static int find_insertion_index(const Script *script, const Statement *statement) {
    int last = -1;
    for (int i = 0; i < script->count; i++)
        if (is_coordinates(script->entries[i].statement))
            last = i;
    return is_coordinates(statement) && last >= 0 ? last + 1 : script->count;
}

static int replace_item(Script *script, ScriptEntry entry) {
    const Statement *statement = entry.statement;
    int index = -1;
    for (int name = 0; name < count_keys(statement, statement->items); name++) {
        ItemLocation location =
            find_item(script, format_item_key(script->arena, statement, statement->items, name));
        if (location.entry < 0)
            continue;
        int before = script->count;
        int removed_index = remove_item(script, location);
        if (index < 0)
            index = removed_index;
        else if (removed_index < index)
            index += script->count - before;
    }
    if (index < 0)
        index = find_insertion_index(script, statement);
    script_insert(script, index, entry);
    return index;
}

static int replace_term(Script *script, ScriptEntry entry) {
    const Node *label = entry.statement->label;
    int index = label ? find_labelled(script, STATEMENT_TERM, label->text) : -1;
    if (index < 0) {
        script_insert(script, script->count, entry);
        return script->count - 1;
    }
    entry.origin = script->entries[index].origin;
    script->entries[index] = entry;
    return index;
}

ScriptEntry *script_find_setting(const Script *script, const char *block, const char *key,
                                 int *item) {
    for (int i = script->count - 1; i >= 0; i--) {
        const Statement *statement = script->entries[i].statement;
        if (!statement || statement->kind != STATEMENT_BLOCK ||
            strcmp(statement->label->text, block) != 0)
            continue;
        for (*item = statement->item_count - 1; *item >= 0; --*item)
            if (strcmp(statement->items[*item].target->text, key) == 0)
                return &script->entries[i];
    }
    return nullptr;
}

// Merges the values into the last block of that name, so that the text does not grow.
static int merge_block(Script *script, ScriptEntry entry) {
    Arena *arena = script->arena;
    const Statement *typed = entry.statement;
    int index = find_labelled(script, STATEMENT_BLOCK, typed->label->text);
    if (index < 0 || script->entries[index].statement->item_count == 0 ||
        script->entries[index].statement->trains != typed->trains) {
        script_insert(script, script->count, entry);
        return script->count - 1;
    }
    ScriptEntry *block = &script->entries[index];
    for (int i = 0; i < typed->item_count; i++) {
        const Item *item = &typed->items[i];
        int at = 0;
        bool known =
            script_find_setting(script, typed->label->text, item->target->text, &at) == block;
        Span part = block->statement->items[known ? at : block->statement->item_count - 1].span;
        if (!known)
            part.begin = part.end;
        entry_splice(
            arena, block, part,
            arena_format(arena, "%s%s", known ? "" : "; ", span_copy_text(arena, item->span)));
        if (!block->statement)
            break;
    }
    return index;
}

static bool redefines(const Script *script, const Statement *statement) {
    for (int i = 0; i < statement->item_count; i++) {
        const Item *item = &statement->items[i];
        for (int name = 0; name < count_keys(statement, item); name++)
            if (find_item(script, format_item_key(script->arena, statement, item, name)).entry >= 0)
                return true;
    }
    return false;
}

static void sort_dependencies(Script *script, int index, const Problem *current) {
    int moves_left = script->count;
    hoist_dependencies(script, index, current, &moves_left);
}

void script_add(Script *script, ScriptEntry entry, const Problem *current) {
    const Statement *statement = entry.statement;
    entry.origin = (Span){0};
    if (!statement) {
        if (*entry.comment)
            script_insert(script, script->count, entry);
    } else if (statement->kind == STATEMENT_TERM) {
        sort_dependencies(script, replace_term(script, entry), current);
    } else if (statement->kind == STATEMENT_BLOCK) {
        sort_dependencies(script, merge_block(script, entry), current);
    } else if (!redefines(script, statement)) {
        int index = find_insertion_index(script, statement);
        script_insert(script, index, entry);
        sort_dependencies(script, index, current);
    } else {
        Script parts = {.arena = script->arena};
        script_insert(&parts, 0, entry);
        script_split(&parts, 0);
        for (int i = 0; i < parts.count; i++)
            sort_dependencies(script, replace_item(script, parts.entries[i]), current);
    }
}

bool script_drop(Script *script, const char *name) {
    ItemLocation location = find_item(script, name);
    if (location.entry >= 0) {
        remove_item(script, location);
        return true;
    }
    static const char train[] = "train ";
    if (strncmp(name, train, strlen(train)) == 0)
        name += strlen(train);
    int count = script->count;
    for (int index; (index = find_labelled(script, STATEMENT_BLOCK, name)) >= 0;)
        script_remove(script, index);
    return script->count < count;
}

// The tokens of an entry's strings, which outside a block are all paths.
static TokenList list_paths(Arena *arena, const ScriptEntry *entry) {
    TokenList tokens = {0};
    if (!entry->statement || entry->statement->kind == STATEMENT_BLOCK)
        return tokens;
    Diagnostics discarded = {0};
    Source source = {"", entry->text, strlen(entry->text)};
    tokenize(arena, ARENA_COPY(arena, Source, &source, 1), &tokens, &discarded);
    diagnostics_free(&discarded);
    int count = 0;
    for (int i = 0; i < tokens.count; i++)
        if (tokens.items[i].kind == TOKEN_STRING)
            tokens.items[count++] = tokens.items[i];
    tokens.count = count;
    return tokens;
}

bool script_reads_files(const Script *script) {
    for (int i = 0; i < script->count; i++)
        if (list_paths(script->arena, &script->entries[i]).count > 0)
            return true;
    return false;
}

void script_rewrite_paths(Script *script,
                          const char *(*rewrite)(Arena *arena, const char *file, const char *path),
                          const char *file) {
    Arena *arena = script->arena;
    for (int i = 0; i < script->count; i++) {
        ScriptEntry *entry = &script->entries[i];
        TokenList paths = list_paths(arena, entry);
        for (int k = paths.count; k-- > 0 && entry->statement;) {
            Span span = paths.items[k].span;
            span.begin += entry->statement->span.begin;
            span.end += entry->statement->span.begin;
            entry_splice(arena, entry, span,
                         arena_format(arena, "\"%s\"", rewrite(arena, file, paths.items[k].text)));
        }
    }
}
