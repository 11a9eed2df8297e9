// A problem's text as a list of statements and comments, which can be edited and joined again.
#pragma once

#include "parser/syntax.h"

typedef struct {
    const char *text;
    const char *comment;        // on the same line, with the blanks before it
    const Statement *statement; // nullptr for lines of comments and blank lines
    Span origin;                // where it, or the statement that it replaced, was first read
    size_t offset;              // in the text that script_join last gave
} ScriptEntry;

typedef struct {
    Arena *arena;
    ScriptEntry *entries;
    int count;
} Script;

// Returns false after reporting errors of syntax.
bool script_parse(Script *script, Arena *arena, const Source *source, Diagnostics *diagnostics);

Source script_join(Script *script, const char *name);

void script_insert(Script *script, int index, ScriptEntry entry);
void script_remove(Script *script, int index);

// Splits a declaration of several items into one entry for each.
void script_split(Script *script, int index);

// The statement that holds this offset of the joined text, or -1.
int script_find_entry(const Script *script, size_t offset);

const char *span_copy_text(Arena *arena, Span span);

// Replaces a span of the entry's statement and parses it again. The old syntax nodes stay valid.
void entry_splice(Arena *arena, ScriptEntry *entry, Span part, const char *text);

// Removes one of several items of a list, or any item of a block.
void entry_remove_item(Arena *arena, ScriptEntry *entry, int item);
