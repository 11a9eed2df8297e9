// What the flex scanner and the rest of the lexer share.
#pragma once

#include "lexer/lexer.h"

typedef struct {
    Arena *arena;
    Span span; // of the text just matched
    TokenList tokens;
} Scan;

// Appends every token of scan->span.source. False, with the span on it, at a byte that is no text.
bool scan_source(Scan *scan);

// Each appends a token for the text just matched.
Token *scan_token(Scan *scan, int kind);
void scan_word(Scan *scan);
Token *scan_number(Scan *scan);
void scan_invalid(Scan *scan, const char *message);
void scan_unexpected(Scan *scan);

// A token whose text is `length` bytes of the match, from `skip` on.
void scan_part(Scan *scan, int kind, size_t skip, size_t length);

// Pairs the brackets, and drops the line ends that a statement continues over.
void join_lines(Arena *arena, TokenList *tokens);
