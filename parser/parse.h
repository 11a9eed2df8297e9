// Text to a syntax tree. The tree points into the source.
#pragma once

#include "parser/syntax.h"

enum { MAX_NESTING = 200, MAX_ERRORS = 20 };

// Returns false after reporting errors. The program then holds what could be read.
bool parse_program(Arena *arena, const Source *source, SyntaxTree *program,
                   Diagnostics *diagnostics);

// One expression and nothing else. Returns nullptr after reporting an error.
const Node *parse_expression(Arena *arena, const Source *source, Diagnostics *diagnostics);

// A setting's value: an expression, or several with commas. Returns nullptr after reporting an
// error.
const Node *parse_setting(Arena *arena, const Source *source, Diagnostics *diagnostics);

typedef enum {
    TEXT_STATEMENTS, // zero or more, valid or not
    TEXT_EXPRESSION, // it has no `=`, label or statement keyword; it may still be invalid
    TEXT_INCOMPLETE, // a bracket is open, or it ends with an operator
} TextKind;

// Classifies a REPL input.
TextKind classify_text(const Source *source);

// The reserved words, for completion.
const char *const *reserved_words(size_t *count);
