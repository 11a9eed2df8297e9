#include "parser/parser.h"

#include <string.h>

static Parser create_parser(Arena *arena, const Source *source, const Token *tokens, int count,
                            Diagnostics *diagnostics) {
    uint32_t end = count > 0 ? tokens[count - 1].span.end : 0;
    return (Parser){.arena = arena,
                    .diagnostics = diagnostics,
                    .tokens = tokens,
                    .count = count,
                    .end = {source, end, end}};
}

// How many tokens from `first` on belong to one statement.
static int get_statement_length(const TokenList *tokens, int first) {
    const Token *items = tokens->items;
    int braces = 0, at = first;
    bool unclosed = false; // the lines of a block without its `}` are no statements of their own
    for (; at < tokens->count; at++) {
        int kind = items[at].kind;
        braces += (kind == '{') - (kind == '}');
        unclosed |=
            kind == TOKEN_INVALID && items[at].span.source->text[items[at].span.begin] == '{';
        bool assigns = at + 2 < tokens->count && items[at + 2].kind == '=';
        if (kind == TOKEN_END && braces <= 0 && !(unclosed && assigns))
            break;
    }
    return at - first;
}

// Error recovery: declares the names of an invalid statement, so that their uses cause no further
// errors.
static Statement recover_statement(Parser *parser) {
    const Token *first = parser->tokens;
    const char *word = first->kind == TOKEN_DECLARE ? first->text : nullptr;
    if (first->kind == TOKEN_NAME && parser->count > 1) {
        word = first[1].kind == TOKEN_IN ? "domain" : nullptr;
        if (first[1].kind == TOKEN_NAME || first[1].kind == TOKEN_STRING)
            word = suggest_keyword(first->text);
    }
    parser->statement = (Statement){.kind = word ? find_declaration_kind(word) : STATEMENT_TERM,
                                    .has_syntax_error = true};
    for (int i = 0; i < parser->count && statement_declares(&parser->statement); i++)
        if (first[i].kind == TOKEN_NAME)
            add_item(parser, first[i].span, node_leaf(parser, NODE_NAME, &first[i]), nullptr,
                     nullptr);
    return parser->statement;
}

static Statement parse_statement(Parser *parser) {
    bool parsed =
        parser_run(parser) && (parser->statement.kind >= STATEMENT_TERM ||
                               check_declaration(&parser->statement, parser->diagnostics));
    Statement statement = parsed ? parser->statement : recover_statement(parser);
    statement.span = (Span){parser->end.source, parser->tokens[0].span.begin, parser->end.end};
    return statement;
}

bool parse_program(Arena *arena, const Source *source, SyntaxTree *program,
                   Diagnostics *diagnostics) {
    *program = (SyntaxTree){0};
    TokenList tokens;
    if (!tokenize(arena, source, &tokens, diagnostics))
        return false;
    for (int i = 0; i < tokens.count; i++)
        program->has_units |= tokens.items[i].unit != nullptr;
    int errors = 0;
    for (int first = 0; first < tokens.count && errors < MAX_ERRORS; first++) {
        int length = get_statement_length(&tokens, first);
        if (length == 0)
            continue;
        Parser parser = create_parser(arena, source, &tokens.items[first], length, diagnostics);
        Statement statement = parse_statement(&parser);
        ARENA_PUSH(arena, Statement, program->statements, program->count) = statement;
        errors += statement.has_syntax_error;
        first += length;
    }
    return errors == 0;
}

static const Node *parse_node(Arena *arena, const Source *source, Goal goal,
                              Diagnostics *diagnostics) {
    TokenList tokens;
    if (!tokenize(arena, source, &tokens, diagnostics))
        return nullptr;
    int first = 0;
    while (tokens.count > 0 && tokens.items[tokens.count - 1].kind == TOKEN_END)
        tokens.count--;
    while (first < tokens.count && tokens.items[first].kind == TOKEN_END)
        first++;
    if (first == tokens.count) {
        report_error(diagnostics, (Span){source, 0, 0}, "expected a value, but found nothing");
        return nullptr;
    }
    Parser parser =
        create_parser(arena, source, &tokens.items[first], tokens.count - first, diagnostics);
    parser.goal = goal;
    return parser_run(&parser) ? parser.node : nullptr;
}

const Node *parse_expression(Arena *arena, const Source *source, Diagnostics *diagnostics) {
    return parse_node(arena, source, GOAL_EXPRESSION, diagnostics);
}

const Node *parse_setting(Arena *arena, const Source *source, Diagnostics *diagnostics) {
    return parse_node(arena, source, GOAL_SETTING, diagnostics);
}

static TextKind classify_tokens(const TokenList *tokens) {
    if (tokens->is_incomplete)
        return TEXT_INCOMPLETE;
    TextKind form = TEXT_STATEMENTS;
    for (int i = 0; i < tokens->count; i++) {
        int kind = tokens->items[i].kind;
        // The `=` of a slice in `integral(u on x = 0)` makes no statement.
        if (kind == TOKEN_ON || kind == TOKEN_AT)
            break;
        if (kind == '=' || kind == TOKEN_LABEL || (kind >= TOKEN_DECLARE && kind <= TOKEN_TRAIN))
            return TEXT_STATEMENTS;
        if (kind != TOKEN_END)
            form = TEXT_EXPRESSION;
    }
    return form;
}

TextKind classify_text(const Source *source) {
    Arena arena = {0};
    Diagnostics ignored = {0};
    TokenList tokens;
    TextKind form =
        tokenize(&arena, source, &tokens, &ignored) ? classify_tokens(&tokens) : TEXT_STATEMENTS;
    diagnostics_free(&ignored);
    arena_free(&arena);
    return form;
}

const char *const *reserved_words(size_t *count) {
    return lexer_keywords(count);
}
