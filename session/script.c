#include "session/script.h"

#include "parser/parse.h"
#include "support/text.h"

#include <string.h>

const char *span_copy_text(Arena *arena, Span span) {
    return arena_copy_string(arena, span.source->text + span.begin, span.end - span.begin);
}

// An edit that leaves no statement gives an entry of plain text, which the compiler then refuses.
static void set_text(Arena *arena, ScriptEntry *entry, const char *text) {
    Source *source = ARENA_NEW(arena, Source);
    *source = (Source){"", text, strlen(text)};
    Diagnostics discarded = {0};
    SyntaxTree program;
    bool parsed = parse_program(arena, source, &program, &discarded) && program.count == 1;
    diagnostics_free(&discarded);
    entry->text = text;
    entry->statement = parsed ? program.statements : nullptr;
}

void script_insert(Script *script, int index, ScriptEntry entry) {
    ARENA_PUSH(script->arena, ScriptEntry, script->entries, script->count) = entry;
    memmove(script->entries + index + 1, script->entries + index,
            (size_t)(script->count - 1 - index) * sizeof entry);
    script->entries[index] = entry;
}

void script_remove(Script *script, int index) {
    memmove(script->entries + index, script->entries + index + 1,
            (size_t)(--script->count - index) * sizeof(ScriptEntry));
}

// Parses the text between two statements: the trailing comment of the first, then whole lines.
static void read_gap(Script *script, const char *at, const char *end) {
    for (bool after_statement = script->count > 0; at < end; after_statement = false) {
        const char *stop = at + strcspn(at, "\r\n");
        if (stop > end || (stop == end && *end))
            return;
        const char *comment = memchr(at, '#', (size_t)(stop - at));
        while (comment && comment > at && (comment[-1] == ' ' || comment[-1] == '\t'))
            comment--;
        const char *text =
            comment ? arena_copy_string(script->arena, comment, (size_t)(stop - comment)) : "";
        if (after_statement)
            script->entries[script->count - 1].comment = text;
        else
            script_insert(script, script->count, (ScriptEntry){.text = "", .comment = text});
        at = stop + (stop[0] == '\r' && stop[1] == '\n' ? 2 : 1);
    }
}

bool script_parse(Script *script, Arena *arena, const Source *source, Diagnostics *diagnostics) {
    *script = (Script){.arena = arena};
    SyntaxTree program;
    if (!parse_program(arena, source, &program, diagnostics))
        return false;
    size_t read = 0;
    for (int i = 0; i < program.count; i++) {
        const Statement *it = &program.statements[i];
        read_gap(script, source->text + read, source->text + it->span.begin);
        script_insert(
            script, script->count,
            (ScriptEntry){span_copy_text(arena, it->span), "", it, it->span, it->span.begin});
        read = it->span.end;
    }
    read_gap(script, source->text + read, source->text + source->length);
    return true;
}

Source script_join(Script *script, const char *name) {
    Text text;
    FILE *stream = text_open(&text);
    size_t length = 0;
    for (int i = 0; i < script->count; i++) {
        ScriptEntry *entry = &script->entries[i];
        entry->offset = length;
        length += (size_t)fprintf(stream, "%s%s\n", entry->text, entry->comment);
    }
    return (Source){name, text_close(&text, script->arena), length};
}

int script_find_entry(const Script *script, size_t offset) {
    int index = script->count - 1;
    while (index >= 0 &&
           (!script->entries[index].statement || script->entries[index].offset > offset))
        index--;
    return index;
}

void script_split(Script *script, int index) {
    ScriptEntry whole = script->entries[index];
    const Statement *statement = whole.statement;
    Span keyword = {statement->span.source, statement->span.begin, statement->items[0].span.begin};
    script_remove(script, index);
    for (int i = 0; i < statement->item_count; i++) {
        ScriptEntry part = {.comment = i == 0 ? whole.comment : "", .origin = whole.origin};
        set_text(script->arena, &part,
                 arena_format(script->arena, "%s%s", span_copy_text(script->arena, keyword),
                              span_copy_text(script->arena, statement->items[i].span)));
        script_insert(script, index + i, part);
    }
}

void entry_splice(Arena *arena, ScriptEntry *entry, Span part, const char *text) {
    uint32_t begin = entry->statement->span.begin;
    set_text(arena, entry,
             arena_format(arena, "%.*s%s%s", (int)(part.begin - begin), entry->text, text,
                          entry->text + (part.end - begin)));
}

void entry_remove_item(Arena *arena, ScriptEntry *entry, int item) {
    const Item *items = entry->statement->items;
    Span part = items[item].span;
    if (item + 1 < entry->statement->item_count)
        part.end = items[item + 1].span.begin;
    else if (item > 0)
        part.begin = items[item - 1].span.end;
    entry_splice(arena, entry, part, "");
}
