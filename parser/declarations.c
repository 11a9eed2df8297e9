// Which parts each kind of declaration takes.
#include "parser/parser.h"

#include <string.h>

typedef enum { NEVER, MAYBE, ALWAYS } Presence;

enum {
    PLAIN = 1U << NODE_NAME,
    CALLED = 1U << NODE_CALL,
    INDEXED = 1U << NODE_INDEX,
    GROUPED = 1U << NODE_TUPLE,
    QUOTED = 1U << NODE_STRING,
};

static const struct {
    const char *word;
    unsigned targets;
    Presence value, range;
    const char *advice;
} forms[] = {
    [STATEMENT_PARAM] = {"param", PLAIN, ALWAYS, NEVER,
                         "write it as in `param nu = 0.01, k = 2`; a range is `vary nu in [0, 1]`"},
    [STATEMENT_LET] = {"let", PLAIN | CALLED, ALWAYS, NEVER,
                       "write it as in `let f = sin(x)` or `let g(a, b) = a*b`"},
    [STATEMENT_DOMAIN] = {"domain", PLAIN | INDEXED | GROUPED, NEVER, ALWAYS,
                          "write it as in `domain x in [0, 1], y in [0, 2]` or "
                          "`domain (x, y) in disk((0, 0), 1)`"},
    [STATEMENT_TIME] = {"time", PLAIN, NEVER, ALWAYS, "write it as in `time t in [0, 1]`"},
    [STATEMENT_VARY] = {"vary", PLAIN, NEVER, ALWAYS, "write it as in `vary nu in [0.01, 0.1]`"},
    [STATEMENT_FIELD] = {"field", PLAIN | CALLED | GROUPED, NEVER, MAYBE,
                         "write it as in `field u, v`, `field q(x)`, `field c in [0, inf]` or "
                         "`field (u, v) in fluid`"},
    [STATEMENT_UNKNOWN] = {"unknown", PLAIN | CALLED, ALWAYS, MAYBE,
                           "write it with a first guess, as in `unknown D = 0.5`, "
                           "`unknown D = 0.5 in [0, 1]` or `unknown k(s in [300, 600]) = 10`; an "
                           "unknown function of the coordinates may be a `field`"},
    [STATEMENT_COMPLEX_FIELD] = {"complex field", PLAIN | CALLED | GROUPED, NEVER, MAYBE,
                                 "write it as in `complex field p` or `complex field q(x)`"},
    [STATEMENT_COMPLEX_UNKNOWN] = {"complex unknown", PLAIN, ALWAYS, NEVER,
                                   "write it as in `complex unknown z = 1 + 2i`"},
    [STATEMENT_EIGENVALUE] = {"eigenvalue", PLAIN | INDEXED, NEVER, NEVER,
                              "write it as in `eigenvalue lambda`, `eigenvalue lambda[6]` or "
                              "`eigenvalue lambda[6] near 100`"},
    [STATEMENT_OUTPUT] = {"output", PLAIN, ALWAYS, NEVER,
                          "write it as in `output heat = integral(dn(T) on boundary)`"},
    [STATEMENT_GUESS] = {"guess", PLAIN, ALWAYS, NEVER, "write it as in `guess u = sin(pi*x)`"},
    [STATEMENT_SHAPE] = {"shape", PLAIN, ALWAYS, NEVER,
                         "write it as in `shape hole = disk((0, 0), 0.2)`"},
    [STATEMENT_DATA] =
        {"data", PLAIN, ALWAYS, NEVER,
         "write it as in `data obs = \"obs.csv\"` or `data obs = \"obs.dat\" columns (x, t, u)`"},
    [STATEMENT_PERIODIC] = {"periodic", PLAIN | INDEXED, NEVER, NEVER,
                            "write it as in `periodic x`"},
    [STATEMENT_EXACT] = {"exact", PLAIN | CALLED, ALWAYS, NEVER,
                         "write it as in `exact u = sin(x)`"},
    [STATEMENT_REFERENCE] = {"reference", QUOTED, NEVER, NEVER,
                             "write it as in `reference \"ref.csv\"`"},
    [STATEMENT_USE] = {"use", PLAIN | QUOTED, NEVER, NEVER,
                       "write it as in `use fluids` or `use \"common.pde\"`"},
};

StatementKind find_declaration_kind(const char *word) {
    for (size_t kind = 0; kind < COUNT_OF(forms); kind++)
        if (strcmp(word, forms[kind].word) == 0)
            return (StatementKind)kind;
    return STATEMENT_TERM;
}

const char *get_declaration_advice(StatementKind kind) {
    return forms[kind].advice;
}

static bool matches_presence(const Node *part, Presence presence) {
    return presence == MAYBE || (part != nullptr) == (presence == ALWAYS);
}

static const char *validate_item(StatementKind kind, const Item *item) {
    if (!(forms[kind].targets >> item->target->kind & 1U))
        return "cannot take this form";
    if (item->argument_range && kind != STATEMENT_UNKNOWN)
        return "takes no range for an argument";
    if (kind == STATEMENT_UNKNOWN && item->target->kind == NODE_CALL && !item->argument_range)
        return "needs one argument and its range for a function";
    if (item->argument_range && item->range)
        return "takes no bounds for a function";
    if (!matches_presence(item->value, forms[kind].value))
        return item->value ? "takes no `=`" : "needs `=` and a value here";
    if (!matches_presence(item->range, forms[kind].range))
        return item->range ? "takes no `in`" : "needs `in` and a range here";
    if (item->second_range && kind != STATEMENT_FIELD)
        return "takes only one `in`";
    if (kind == STATEMENT_COMPLEX_FIELD && item->range && item->range->kind == NODE_LIST)
        return "takes no bounds";
    if (item->second_range &&
        (item->range->kind == NODE_LIST) == (item->second_range->kind == NODE_LIST))
        return "takes at most one region and one pair of bounds";
    if (item->columns && kind != STATEMENT_DATA)
        return "takes no `columns`";
    if (item->columns && item->columns->kind != NODE_TUPLE)
        return "lists its columns in brackets";
    if (kind == STATEMENT_DATA && item->value && item->value->kind != NODE_STRING)
        return "needs a file's name in double quotes";
    return nullptr;
}

bool check_declaration(const Statement *statement, Diagnostics *diagnostics) {
    for (int i = 0; i < statement->item_count; i++) {
        const char *error = validate_item(statement->kind, &statement->items[i]);
        if (error)
            return report_error(diagnostics, statement->items[i].span, "`%s` %s: %s",
                                forms[statement->kind].word, error, forms[statement->kind].advice);
    }
    return true;
}
