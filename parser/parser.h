// What the bison grammar and the rest of the parser share.
#pragma once

#include "lexer/lexer.h"
#include "parser/parse.h"

typedef enum { GOAL_STATEMENT, GOAL_EXPRESSION, GOAL_SETTING } Goal;

// Statements are parsed one at a time, so an error in one cannot spread to the next.
typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    Goal goal;
    const Token *tokens;
    int count;
    int read; // how many the grammar has taken, counting the goal before them and the end after
    Span end; // just past the last token
    bool too_deep;
    Statement statement; // the result, or else:
    const Node *node;
} Parser;

// Returns false after reporting an error.
bool parser_run(Parser *parser);

// The grammar's actions.
Node *node_leaf(Parser *parser, NodeKind kind, const Token *token);
Node *node_new(Parser *parser, NodeKind kind, Span span, Node *first, Node *second);
Node *node_append(Parser *parser, Node *parent, Node *child);
Node *node_chain(Parser *parser, NodeKind kind, Node *left, ChainOperator chain_operator,
                 Node *right);
void add_item(Parser *parser, Span span, Node *target, const Node *value, const Node *range);

// Reports why the last token read cannot stand there. `expected` is in words, or nullptr.
void report_syntax_error(const Parser *parser, const char *expected);

// The kind of statement that the word begins, or STATEMENT_TERM.
StatementKind find_declaration_kind(const char *word);

// The statement keyword that `word` is probably a misspelling of, or nullptr.
const char *suggest_keyword(const char *word);

// "write it as in ...", for a declaration.
const char *get_declaration_advice(StatementKind kind);

// Whether each item has the parts that its kind of declaration takes. Returns false after
// reporting.
bool check_declaration(const Statement *statement, Diagnostics *diagnostics);
