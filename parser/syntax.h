// The syntax tree. sema/ resolves its names.
#pragma once

#include "support/diagnostics.h"

typedef enum {
    NODE_NUMBER,    // `number`, which is infinite for `inf`
    NODE_IMAGINARY, // `number` times i
    NODE_NAME,      // `text`
    NODE_STRING,    // `text`, without its quotes
    NODE_TUPLE,     // ( ), around one child or more
    NODE_LIST,      // [ ]
    NODE_EMPTY,     // a missing entry of a list
    NODE_CALL,      // what is called, then the arguments
    NODE_INDEX,     // a[b]
    NODE_COLUMN,    // a.text
    NODE_NEGATE,    // -a
    NODE_POWER,     // a^b
    NODE_SUM,       // a chain joined by + and -
    NODE_PRODUCT,   // a chain joined by *, / and &
    NODE_COMPARE,   // a chain joined by <, <=, > and >=
    NODE_AND,       // a chain of conditions or sets
    NODE_OR,        // a chain of conditions or sets
    NODE_EXCEPT,    // a chain of sets
    NODE_NOT,       // not a
    NODE_INSIDE,    // inside(a)
    NODE_BOUNDARY,  // the set, of the domain or of its one child
    NODE_INTERFACE, // the set text(a, b)
    NODE_SLICE,     // the set a = b
    NODE_ON,        // a on b, where b is a set
    NODE_AT,        // a at b
    NODE_IN,        // a in b, where b is a shape
    NODE_RANGE,     // text in a..b
    NODE_SERIES,    // a setting's value with commas and no brackets
} NodeKind;

typedef enum {
    JOIN_NONE,
    JOIN_PLUS,
    JOIN_MINUS,
    JOIN_TIMES,
    JOIN_DIVIDE,
    JOIN_OVERLAP,
    JOIN_LESS,
    JOIN_LESS_EQUAL,
    JOIN_GREATER,
    JOIN_GREATER_EQUAL,
} ChainOperator;

// Chains are flat, so that a long sum is not a deep tree.
typedef struct Node {
    NodeKind kind;
    ChainOperator chain_operator; // in a chain, the operator before this operand
    Span span;
    const char *text;
    double number;
    const char *unit; // of a NODE_NUMBER, or nullptr
    struct Node **children;
    int count;
    int depth;
} Node;

typedef enum {
    STATEMENT_PARAM,
    STATEMENT_LET,
    STATEMENT_DOMAIN,
    STATEMENT_TIME,
    STATEMENT_VARY,
    STATEMENT_FIELD,
    STATEMENT_UNKNOWN,
    STATEMENT_COMPLEX_FIELD,
    STATEMENT_COMPLEX_UNKNOWN,
    STATEMENT_EIGENVALUE,
    STATEMENT_OUTPUT,
    STATEMENT_SHAPE,
    STATEMENT_DATA, // those up to here declare names
    STATEMENT_PERIODIC,
    STATEMENT_EXACT,
    STATEMENT_GUESS,
    STATEMENT_REFERENCE,
    STATEMENT_USE,
    STATEMENT_TERM,
    STATEMENT_BLOCK,
} StatementKind;

// One entry of a comma list, `target [= value] [in range]`, or of a block, `target = value`.
typedef struct {
    Span span;
    const Node *target; // u, q(x), x[10], (x, y) or "file"
    const Node *value, *range;
    const Node *near;           // the value after that word
    const Node *second_range;   // of `field c in pellet in [0, 1]`
    const Node *argument_range; // of `k(s in RANGE)`
    const Node *columns;        // the names after `columns`
    const Node *const *names;   // the name or string of the target; of (x, y), both
    int name_count;
} Item;

typedef struct {
    StatementKind kind;
    Span span; // without a comment or `;` after it
    // After a syntax error, the items are the names that the statement may have declared.
    bool has_syntax_error;
    const Node *label; // a term's, or nullptr; a block's name, which for `train adam` is "adam"
    bool trains;       // the block begins with `train`
    Item *items;
    int item_count;
    const Node *left, *right; // of a term; so are the rest, which may be nullptr
    const Node *set, *region, *where, *weight;
    bool at; // the set follows `at`, not `on`
} Statement;

typedef struct {
    Statement *statements;
    int count;
    bool has_units; // some number carries a unit
} SyntaxTree;

static inline bool statement_declares(const Statement *statement) {
    return statement->kind <= STATEMENT_DATA;
}
