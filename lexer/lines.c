// Line continuation. Brackets are paired first, so that an unclosed one invalidates only its own
// line.
#include "lexer/scan.h"

#include <string.h>

typedef struct {
    Token **open; // innermost last
    int count;
} Brackets;

static bool is_one_of(const Token *token, const char *characters) {
    return token->kind <= TOKEN_LAST_CHARACTER && strchr(characters, token->kind) != nullptr;
}

static bool is_line_end(const Token *token) {
    return token->kind == TOKEN_END && token->span.source->text[token->span.begin] != ';';
}

static bool is_continuation_token(const Token *token) {
    return is_one_of(token, "+-*/^&=<>,") || token->kind == TOKEN_LESS_EQUAL ||
           token->kind == TOKEN_GREATER_EQUAL || token->kind == TOKEN_AND ||
           token->kind == TOKEN_OR || token->kind == TOKEN_EXCEPT;
}

static bool begins_statement(const TokenList *tokens, int at) {
    int kind = tokens->items[at].kind;
    int next = at + 1 < tokens->count ? tokens->items[at + 1].kind : TOKEN_END;
    if (kind == TOKEN_DECLARE)
        return next == TOKEN_NAME || next == TOKEN_STRING || next == '(';
    return (kind == TOKEN_BLOCK && next == '{') || (kind == TOKEN_TRAIN && next == TOKEN_NAME);
}

static void invalidate_token(Token *token, const char *message) {
    token->kind = TOKEN_INVALID;
    token->text = message;
}

// Invalidates the open brackets, from the innermost, while they are among `kinds`.
static void report_unclosed_brackets(Brackets *brackets, const char *kinds) {
    while (brackets->count > 0 && is_one_of(brackets->open[brackets->count - 1], kinds)) {
        Token *token = brackets->open[--brackets->count];
        static const char *const messages[] = {['('] = "this `(` is never closed: a `)` is missing",
                                               ['['] = "this `[` is never closed: a `]` is missing",
                                               ['{'] =
                                                   "this `{` is never closed: a `}` is missing"};
        invalidate_token(token, messages[token->kind]);
    }
}

static void close_bracket(Brackets *brackets, Token *closer) {
    if (closer->kind == '}')
        report_unclosed_brackets(brackets, "([");
    Token *opener = brackets->count > 0 ? brackets->open[brackets->count - 1] : nullptr;
    if (!opener || (opener->kind == '{' && closer->kind != '}')) {
        invalidate_token(closer, "this bracket closes nothing");
        return;
    }
    brackets->count--;
    if ((opener->kind == '(') != (closer->kind == ')')) {
        invalidate_token(opener, opener->kind == '(' ? "this `(` is closed by a `]`"
                                                     : "this `[` is closed by a `)`");
        invalidate_token(closer, opener->text);
    }
}

static void pair_brackets(Arena *arena, TokenList *tokens) {
    Brackets brackets = {ARENA_ARRAY(arena, Token *, tokens->count), 0};
    for (int i = 0; i < tokens->count; i++) {
        Token *token = &tokens->items[i];
        if (is_one_of(token, "([{"))
            brackets.open[brackets.count++] = token;
        else if (is_one_of(token, ")]}"))
            close_bracket(&brackets, token);
        else if (i > 0 && is_line_end(token - 1) && begins_statement(tokens, i))
            report_unclosed_brackets(&brackets, "([{");
    }
    tokens->is_incomplete = brackets.count > 0;
    report_unclosed_brackets(&brackets, "([{");
}

void join_lines(Arena *arena, TokenList *tokens) {
    pair_brackets(arena, tokens);
    int depth = 0, retained = 0;
    for (int i = 0; i < tokens->count; i++) {
        Token token = tokens->items[i];
        depth += is_one_of(&token, "([") - is_one_of(&token, ")]");
        if (is_line_end(&token) && retained > 0) {
            bool last = i + 1 == tokens->count;
            bool continues = depth > 0 || is_continuation_token(&tokens->items[retained - 1]);
            if (continues && (last || !begins_statement(tokens, i + 1)))
                continue;
        }
        while (token.kind == '{' && retained > 0 && is_line_end(&tokens->items[retained - 1]))
            retained--;
        tokens->items[retained++] = token;
    }
    tokens->count = retained;
    tokens->is_incomplete |= retained > 0 && is_continuation_token(&tokens->items[retained - 1]);
}
