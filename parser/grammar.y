%require "3.8"
%define api.pure full
%define api.prefix {pdec_grammar_}
%define api.token.prefix {GRAMMAR_}
%define api.value.type union
%define api.location.type {Span}
%define parse.error custom
%define parse.lac full
%locations
%param {Parser *parser}
%expect 0

%code requires {
#include "parser/parser.h"
}

%code {
#define YYMAXDEPTH (10 * MAX_NESTING)
#define YYLLOC_DEFAULT(span, parts, count)                                                         \
    ((span) = (Span){YYRHSLOC(parts, count).source,                                                \
                     (count) ? YYRHSLOC(parts, 1).begin : YYRHSLOC(parts, 0).end,                  \
                     YYRHSLOC(parts, count).end})

#define LEAF(kind, token) node_leaf(parser, NODE_##kind, token)
#define NODE(kind, span, first, second) node_new(parser, NODE_##kind, span, first, second)
#define CHAIN(kind, left, op, right) node_chain(parser, NODE_##kind, left, op, right)
#define STATEMENT (parser->statement)

static int yylex(YYSTYPE *value, Span *span, Parser *parser);
static void yyerror(const Span *span, Parser *parser, const char *message);
}

%token FOR_STATEMENT FOR_EXPRESSION FOR_SETTING
%token <const Token *> NUMBER IMAGINARY NAME STRING LABEL COLUMN DECLARE BLOCK
%token TRAIN IN ON AT WHERE WEIGHT AND OR NOT EXCEPT BOUNDARY INSIDE COLUMNS NEAR
%token LESS_EQUAL GREATER_EQUAL RANGE END INVALID

%type <Node *> name target parameters value range key setting
%type <Node *> set set_union set_overlap set_atom regions coordinate
%type <Node *> expression conjunction negation comparison sum product signed power postfix primary
%type <Node *> call argument tuple list entry
%type <ChainOperator> comparator adder multiplier

%%

goal
    : FOR_STATEMENT statement           { (void)yynerrs; } /* clang warns if it is never read */
    | FOR_EXPRESSION expression         { parser->node = $2; }
    | FOR_SETTING setting               { parser->node = $2; }
    ;

statement
    : DECLARE items                     { STATEMENT.kind = find_declaration_kind($1->text); }
    | block '{' settings '}'            { STATEMENT.kind = STATEMENT_BLOCK; }
    | LABEL term                        { STATEMENT.label = LEAF(NAME, $1); }
    | term
    ;

name: NAME                              { $$ = LEAF(NAME, $1); };

/* Declarations share one form; check_declaration knows which parts each may have. */

items: item | items ',' item;

item
    : target value range                { add_item(parser, @$, $1, $2, $3); }
    | target value IN sum IN sum {
        add_item(parser, @$, $1, $2, $4);
        STATEMENT.items[STATEMENT.item_count - 1].second_range = $6;
    }
    | target NEAR sum {
        add_item(parser, @$, $1, nullptr, nullptr);
        STATEMENT.items[STATEMENT.item_count - 1].near = $3;
    }
    | name '(' name IN sum ')' value range {
        add_item(parser, @$, NODE(CALL, @$, $1, $3), $7, $8);
        STATEMENT.items[STATEMENT.item_count - 1].argument_range = $5;
    }
    | target value COLUMNS parameters ')' {
        add_item(parser, @$, $1, $2, nullptr);
        $4->span.end = @$.end;
        STATEMENT.items[STATEMENT.item_count - 1].columns = $4;
    }
    ;

target
    : name
    | STRING                            { $$ = LEAF(STRING, $1); }
    | name '[' sum ']'                  { $$ = NODE(INDEX, @$, $1, $3); }
    | parameters ')'                    { $$ = $1; $$->span = @$; }
    ;

parameters
    : name '(' name                     { $$ = NODE(CALL, @$, $1, $3); }
    | '(' name                          { $$ = NODE(TUPLE, @$, $2, nullptr); }
    | parameters ',' name               { $$ = node_append(parser, $1, $3); }
    ;

value: %empty { $$ = nullptr; } | '=' expression { $$ = $2; };
range: %empty { $$ = nullptr; } | IN sum { $$ = $2; };

/* Blocks */

block
    : BLOCK                             { STATEMENT.label = LEAF(NAME, $1); }
    | TRAIN name                        { STATEMENT.label = $2; STATEMENT.trains = true; }
    ;

settings: assignment | settings END assignment;

assignment
    : %empty
    | key '=' setting                   { add_item(parser, @$, $1, $3, nullptr); }
    ;

key: name | DECLARE                     { $$ = LEAF(NAME, $1); };

setting
    : sum
    | BLOCK                             { $$ = LEAF(NAME, $1); } /* ansatz = network */
    | setting ',' sum                   { $$ = CHAIN(SERIES, $1, JOIN_NONE, $3); }
    ;

/* Terms and sets */

term: sum '=' sum term_set filter weight {
        STATEMENT.kind = STATEMENT_TERM;
        STATEMENT.left = $1;
        STATEMENT.right = $3;
    };

term_set
    : %empty
    | ON set                            { STATEMENT.set = $2; }
    | IN sum                            { STATEMENT.region = $2; }
    | AT set                            { STATEMENT.set = $2; STATEMENT.at = true; }
    ;

filter: %empty | WHERE expression       { STATEMENT.where = $2; };
weight: %empty | WEIGHT sum             { STATEMENT.weight = $2; };

set
    : set_union
    | set EXCEPT set_union              { $$ = CHAIN(EXCEPT, $1, JOIN_NONE, $3); }
    ;

set_union
    : set_overlap
    | set_union OR set_overlap          { $$ = CHAIN(OR, $1, JOIN_NONE, $3); }
    ;

set_overlap
    : set_atom
    | set_overlap AND set_atom          { $$ = CHAIN(AND, $1, JOIN_NONE, $3); }
    ;

set_atom
    : name
    | name COLUMN                       { $$ = NODE(COLUMN, @$, $1, nullptr); $$->text = $2->text; }
    | BOUNDARY                          { $$ = NODE(BOUNDARY, @$, nullptr, nullptr); }
    | BOUNDARY '(' sum ')'              { $$ = NODE(BOUNDARY, @$, $3, nullptr); }
    | regions ')'                       { $$ = $1; $$->span = @$; }
    | coordinate '=' sum                { $$ = NODE(SLICE, @$, $1, $3); }
    | '(' set ')'                       { $$ = NODE(TUPLE, @$, $2, nullptr); }
    ;

regions
    : name '(' sum                      { $$ = NODE(INTERFACE, @$, $3, nullptr); $$->text = $1->text; }
    | regions ',' sum                   { $$ = node_append(parser, $1, $3); }
    ;

coordinate
    : name
    | name '[' sum ']'                  { $$ = NODE(INDEX, @$, $1, $3); }
    ;

/* Expressions, from the loosest binding to the tightest */

expression
    : conjunction
    | expression OR conjunction         { $$ = CHAIN(OR, $1, JOIN_NONE, $3); }
    ;

conjunction
    : negation
    | conjunction AND negation          { $$ = CHAIN(AND, $1, JOIN_NONE, $3); }
    ;

negation
    : comparison
    | NOT negation                      { $$ = NODE(NOT, @$, $2, nullptr); }
    ;

comparison: sum | comparison comparator sum { $$ = CHAIN(COMPARE, $1, $2, $3); };
sum: product | sum adder product            { $$ = CHAIN(SUM, $1, $2, $3); };
product: signed | product multiplier signed { $$ = CHAIN(PRODUCT, $1, $2, $3); };

comparator
    : '<'                               { $$ = JOIN_LESS; }
    | '>'                               { $$ = JOIN_GREATER; }
    | LESS_EQUAL                        { $$ = JOIN_LESS_EQUAL; }
    | GREATER_EQUAL                     { $$ = JOIN_GREATER_EQUAL; }
    ;

adder: '+' { $$ = JOIN_PLUS; } | '-' { $$ = JOIN_MINUS; };
multiplier: '*' { $$ = JOIN_TIMES; } | '/' { $$ = JOIN_DIVIDE; } | '&' { $$ = JOIN_OVERLAP; };

signed
    : power
    | '-' signed                        { $$ = NODE(NEGATE, @$, $2, nullptr); }
    | '+' signed                        { $$ = $2; $$->span = @$; }
    ;

power
    : postfix
    | postfix '^' signed                { $$ = NODE(POWER, @$, $1, $3); }
    ;

postfix
    : primary
    | postfix '(' ')'                   { $$ = NODE(CALL, @$, $1, nullptr); }
    | call ')'                          { $$ = $1; $$->span = @$; }
    | postfix '[' sum ']'               { $$ = NODE(INDEX, @$, $1, $3); }
    | name COLUMN                       { $$ = NODE(COLUMN, @$, $1, nullptr); $$->text = $2->text; }
    ;

call
    : postfix '(' argument              { $$ = NODE(CALL, @$, $1, $3); }
    | call ',' argument                 { $$ = node_append(parser, $1, $3); }
    ;

argument
    : expression
    | sum ON set                        { $$ = NODE(ON, @$, $1, $3); }
    | sum AT set                        { $$ = NODE(AT, @$, $1, $3); }
    | sum IN sum                        { $$ = NODE(IN, @$, $1, $3); }
    | sum IN sum RANGE sum {
        if ($1->kind != NODE_NAME) {
            report_error(parser->diagnostics, $1->span, "the index of a range must be a name");
            YYABORT;
        }
        $$ = NODE(RANGE, @$, $3, $5);
        $$->text = $1->text;
    }
    ;

primary
    : name
    | NUMBER                            { $$ = LEAF(NUMBER, $1); }
    | IMAGINARY                         { $$ = LEAF(IMAGINARY, $1); }
    | STRING                            { $$ = LEAF(STRING, $1); }
    | INSIDE '(' sum ')'                { $$ = NODE(INSIDE, @$, $3, nullptr); }
    | tuple ')'                         { $$ = $1; $$->span = @$; }
    | list ']' {
        $$ = $1;
        $$->span = @$;
        if ($$->count == 1 && $$->children[0]->kind == NODE_EMPTY)
            $$->count = 0;
    }
    ;

tuple
    : '(' expression                    { $$ = NODE(TUPLE, @$, $2, nullptr); }
    | tuple ',' expression              { $$ = node_append(parser, $1, $3); }
    ;

list
    : '[' entry                         { $$ = NODE(LIST, @$, $2, nullptr); }
    | list ',' entry                    { $$ = node_append(parser, $1, $3); }
    ;

entry: sum | %empty                     { $$ = NODE(EMPTY, @$, nullptr, nullptr); };

%%

static int yylex(YYSTYPE *value, Span *span, Parser *parser) {
#define TOKEN_CODE(kind) [TOKEN_##kind] = GRAMMAR_##kind,
    static const int codes[] = {TOKEN_KINDS(TOKEN_CODE)};
    static const int goals[] = {GRAMMAR_FOR_STATEMENT, GRAMMAR_FOR_EXPRESSION, GRAMMAR_FOR_SETTING};
    int at = parser->read++ - 1;
    *span = parser->end;
    if (at < 0)
        return goals[parser->goal];
    if (at >= parser->count)
        return GRAMMAR_YYEOF;
    const Token *token = &parser->tokens[at];
    *span = token->span;
    value->GRAMMAR_NAME = token;
    return token->kind <= TOKEN_LAST_CHARACTER ? token->kind : codes[token->kind];
}

// bison calls this only when its stack is full.
static void yyerror(const Span *span, Parser *parser, const char *message) {
    (void)span;
    (void)message;
    parser->too_deep = true;
}

static int yyreport_syntax_error(const yypcontext_t *context, Parser *parser) {
    // The first of these that could have come next describes what is missing.
    static const struct {
        int code;
        const char *words;
    } descriptions[] = {
        {GRAMMAR_NUMBER, "a value"},
        {GRAMMAR_BOUNDARY, "a set, such as `boundary` or `x = 0`"},
        {GRAMMAR_NAME, "a name"},
        {'{', "`{`"},
        {GRAMMAR_RANGE, "`..`"},
        {')', "`)`"},
        {']', "`]`"},
        {GRAMMAR_END, "`;` or a new line"},
        {GRAMMAR_YYEOF, nullptr},
        {'=', "`=`"},
        {'(', "`(`"},
    };
    yysymbol_kind_t expected[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, expected, YYNTOKENS);
    for (size_t i = 0; i < COUNT_OF(descriptions); i++)
        for (int j = 0; j < count; j++)
            if (expected[j] == YYTRANSLATE(descriptions[i].code)) {
                report_syntax_error(parser, descriptions[i].words);
                return 0;
            }
    report_syntax_error(parser, nullptr);
    return 0;
}

bool parser_run(Parser *parser) {
    int status = yyparse(parser);
    if (parser->too_deep && status != 1)
        return report_error(parser->diagnostics, parser->tokens[0].span,
                            "this is nested more deeply than the limit of %d levels", MAX_NESTING);
    return status == 0;
}
