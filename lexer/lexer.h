// Text to tokens. Line ends that a statement continues over are dropped here.
#pragma once

#include "support/diagnostics.h"

enum { MAX_SOURCE_BYTES = 1 << 20 };

// clang-format off
#define TOKEN_KINDS(X)                                                                             \
    X(NUMBER) X(NAME) X(STRING)                                                                    \
    X(IMAGINARY) /* a number and its `i` */                                                        \
    X(LABEL)     /* a word and its colon */                                                        \
    X(COLUMN)    /* a dot and its word */                                                          \
    X(DECLARE)   /* param, let and the like */                                                     \
    X(BLOCK)     /* network, loss, sample or solve */                                              \
    X(TRAIN) X(IN) X(ON) X(AT) X(WHERE) X(WEIGHT)                                                  \
    X(AND) X(OR) X(NOT) X(EXCEPT) X(BOUNDARY) X(INSIDE)                                            \
    X(COLUMNS)   /* that word, after a string */                                                   \
    X(NEAR)      /* that word, after the name of an eigenvalue */                                  \
    X(LESS_EQUAL) X(GREATER_EQUAL) X(RANGE)                                                        \
    X(END)       /* a line end or `;` */                                                           \
    X(INVALID)   /* its text is the error message */
// clang-format on

// Punctuation has its character as its kind.
#define TOKEN_ENUM(kind) TOKEN_##kind,
enum { TOKEN_LAST_CHARACTER = 127, TOKEN_KINDS(TOKEN_ENUM) };

typedef struct {
    int kind;
    Span span;
    const char *text; // of a word or string; π is spelt "pi"
    double number;
    const char *unit; // of a number, without its brackets; or nullptr
} Token;

typedef struct {
    Token *items;
    int count;
    bool is_incomplete; // another line could complete it
} TokenList;

// Returns false after reporting a source that is too large or not UTF-8. Other errors become
// TOKEN_INVALID.
bool tokenize(Arena *arena, const Source *source, TokenList *tokens, Diagnostics *diagnostics);

// The words that cannot be names.
const char *const *lexer_keywords(size_t *count);

// Whether it is one of those words.
bool token_is_keyword(const Token *token);
