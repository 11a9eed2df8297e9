#include "lexer/scan.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define KEYWORDS(X)                                                                                \
    X(param, DECLARE) X(let, DECLARE) X(domain, DECLARE) X(time, DECLARE) X(vary, DECLARE)         \
    X(field, DECLARE) X(unknown, DECLARE) X(shape, DECLARE) X(data, DECLARE) X(periodic, DECLARE)  \
    X(exact, DECLARE) X(reference, DECLARE) X(use, DECLARE)                                        \
    X(network, BLOCK) X(loss, BLOCK) X(sample, BLOCK) X(solve, BLOCK) X(train, TRAIN)              \
    X(in, IN) X(on, ON) X(at, AT) X(where, WHERE) X(weight, WEIGHT) X(and, AND) X(or, OR)          \
    X(not, NOT) X(except, EXCEPT) X(boundary, BOUNDARY) X(inside, INSIDE) X(inf, NUMBER)
// clang-format on
#define KEYWORD_TEXT(word, kind) #word,
#define KEYWORD_KIND(word, kind) TOKEN_##kind,

static const char *const keywords[] = {KEYWORDS(KEYWORD_TEXT)};
static const int keyword_kinds[] = {KEYWORDS(KEYWORD_KIND)};

// Symbols from other languages and from word processors, with the replacement to suggest.
static const struct {
    const char *signs, *advice;
} unsupported_symbols[] = {
    {" == ", "an equation has a single `=`, and a condition compares with `<`, `<=`, `>` or `>=`"},
    {" != ≠ ", "a condition compares with `<`, `<=`, `>` or `>=`"},
    {" && ", "write `and`"},
    {" || ", "write `or`"},
    {" | ", "write `abs(x)` for a magnitude, and `or` between conditions"},
    {" ! ~ ¬ ", "write `not` before a condition; a comment starts with `#`"},
    {" // /* % ", "a comment starts with `#`"},
    {" ... \\ ", "a line continues after an operator or inside brackets, with no further mark"},
    {" .* × · ⋅ ∗ ∙ ", "multiply with `*`"},
    {" ./ ÷ ∕ ⁄ ", "divide with `/`"},
    {" .^ ² ³ ¹ ⁰ ⁴ ⁵ ⁶ ⁷ ⁸ ⁹ ⁻ ", "a power is written with `^`, as in `x^2`"},
    {" ₀ ₁ ₂ ₃ ₄ ₅ ₆ ₇ ₈ ₉ ", "write plain digits in a name, as in `u0`"},
    {" ' ′ ″ ", "a derivative names its coordinate, as in `u_x` or `diff(u, x)`"},
    {" “ ” „ ‘ ’ « » ", "it is a curly quote; write the straight `\"`"},
    {" – — ‐ ‑ ‒ ", "it is a dash; write the minus sign `-`"},
    {" ≤ ", "write `<=`"},
    {" ≥ ", "write `>=`"},
    {" ∂ ", "write `u_x` or `diff(u, x)`"},
    {" ∇ ∆ ", "write `grad(u)`, `div(U)` or `laplace(u)`"},
    {" ∫ ", "write `integral(f)` or `integral(f, s, a, b)`"},
    {" ∑ ", "write `sum(i in 1..n, f)`"},
    {" √ ", "write `sqrt(x)`"},
    {" ∞ ", "write `inf`"},
    {" ∈ ", "write `in`"},
    {" : ", "a label is one word, as in `left: u = 0 on x = 0`, and a range is `1..10`"},
};

const char *const *lexer_keywords(size_t *count) {
    *count = COUNT_OF(keywords);
    return keywords;
}

bool token_is_keyword(const Token *token) {
    if (token->kind == TOKEN_NUMBER)
        return token->text != nullptr;
    return token->kind >= TOKEN_DECLARE && token->kind <= TOKEN_INSIDE;
}

static char *copy_matched_text(const Scan *scan) {
    return arena_copy_string(scan->arena, scan->span.source->text + scan->span.begin,
                             scan->span.end - scan->span.begin);
}

// `to` is no longer than `from`.
static void replace_all(char *text, const char *from, const char *to) {
    size_t from_length = strlen(from), to_length = strlen(to);
    char *out = text;
    for (const char *in = text; *in;) {
        if (strncmp(in, from, from_length) == 0) {
            for (size_t i = 0; i < to_length; i++)
                *out++ = to[i];
            in += from_length;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

Token *scan_token(Scan *scan, int kind) {
    Token *token = &ARENA_PUSH(scan->arena, Token, scan->tokens.items, scan->tokens.count);
    *token = (Token){.kind = kind, .span = scan->span};
    return token;
}

void scan_word(Scan *scan) {
    char *word = copy_matched_text(scan);
    replace_all(word, "\u00b5", "\u03bc"); // the micro sign of keyboards looks the same as mu
    Token *token = scan_token(scan, TOKEN_NAME);
    token->text = strcmp(word, "π") == 0 ? "pi" : word;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcmp(word, keywords[i]) == 0)
            token->kind = keyword_kinds[i];
    if (token->kind == TOKEN_NUMBER)
        token->number = INFINITY;
}

Token *scan_number(Scan *scan) {
    char *digits = copy_matched_text(scan);
    replace_all(digits, "−", "-");
    // A program that links the library may have set a locale with decimal commas.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    Token *token = scan_token(scan, TOKEN_NUMBER);
    token->number = strtod_l(digits, nullptr, plain);
    freelocale(plain);
    const char *unit = strchr(digits, '[');
    if (unit)
        token->unit = arena_copy_string(scan->arena, unit + 1, strlen(unit) - 2);
    return token;
}

void scan_part(Scan *scan, int kind, size_t skip, size_t length) {
    char *text =
        arena_copy_string(scan->arena, scan->span.source->text + scan->span.begin + skip, length);
    if (kind == TOKEN_LABEL) {
        replace_all(text, "\u00a0", " ");
        text[strcspn(text, " \t")] = '\0';
    }
    scan_token(scan, kind)->text = text;
}

void scan_invalid(Scan *scan, const char *message) {
    scan_token(scan, TOKEN_INVALID)->text = message;
}

static const char *describe_unexpected(Arena *arena, const char *sign) {
    if ((unsigned char)sign[0] < ' ' || sign[0] == '\x7f')
        return arena_format(arena, "unexpected control character (code %d)", sign[0]);
    char spaced[8];
    (void)snprintf(spaced, sizeof spaced, " %s ", sign);
    for (size_t i = 0; i < COUNT_OF(unsupported_symbols); i++)
        if (strstr(unsupported_symbols[i].signs, spaced))
            return arena_format(arena, "unexpected `%s`: %s", sign, unsupported_symbols[i].advice);
    return arena_format(arena, "unexpected character `%s`", sign);
}

void scan_unexpected(Scan *scan) {
    const TokenList *tokens = &scan->tokens;
    // Only a statement's first error is reported, so a run of them needs one token.
    if (tokens->count == 0 || tokens->items[tokens->count - 1].kind != TOKEN_INVALID)
        scan_invalid(scan, describe_unexpected(scan->arena, copy_matched_text(scan)));
}

static bool report_encoding(Span span, Diagnostics *diagnostics) {
    const Source *source = span.source;
    if (memchr(source->text, '\0', source->length))
        return report_error(diagnostics, (Span){source, 0, 0},
                            "this file is UTF-16 or is not text: save it as UTF-8");
    return report_error(diagnostics, span,
                        "the byte 0x%02X is not valid UTF-8: save the file as UTF-8",
                        (unsigned char)source->text[span.begin]);
}

static bool is_word(const Token *token, int kind, const char *text) {
    return token->kind == kind && strcmp(token->text, text) == 0;
}

// `loss` and `sample` are common names, so they are keywords only before a brace or a key.
static void mark_block_words_as_names(TokenList *tokens) {
    const Token *end = tokens->items + tokens->count;
    for (Token *token = tokens->items; token < end; token++) {
        if (!is_word(token, TOKEN_BLOCK, "loss") && !is_word(token, TOKEN_BLOCK, "sample"))
            continue;
        const Token *next = token + 1;
        while (next < end && next->kind == TOKEN_END)
            next++;
        bool starts_statement = token == tokens->items || token[-1].kind == TOKEN_END;
        if (next == end ||
            !(next->kind == '{' || (starts_statement && token[1].kind == TOKEN_NAME)))
            token->kind = TOKEN_NAME;
    }
}

static bool is_near_clause(const Token *previous, const Token *token) {
    return is_word(token, TOKEN_NAME, "near") &&
           (previous->kind == TOKEN_NAME || previous->kind == ']');
}

static bool is_contextual_declaration(const Token *token) {
    return is_word(token, TOKEN_NAME, "guess") || is_word(token, TOKEN_NAME, "output") ||
           is_word(token, TOKEN_NAME, "eigenvalue");
}

// `guess`, `output`, `eigenvalue`, `near`, `complex` and `columns` are keywords only where a name
// would be a syntax error. `complex field` becomes one token.
static void mark_contextual_keywords(TokenList *tokens) {
    int count = 0;
    bool declares_eigenvalue = false;
    for (int i = 0; i < tokens->count; i++) {
        Token token = tokens->items[i];
        const Token *next = &tokens->items[i + 1];
        if (i + 1 < tokens->count && (count == 0 || tokens->items[count - 1].kind == TOKEN_END)) {
            bool is_field = is_word(next, TOKEN_DECLARE, "field");
            if (next->kind == TOKEN_NAME && is_contextual_declaration(&token)) {
                token.kind = TOKEN_DECLARE;
            } else if (is_word(&token, TOKEN_NAME, "complex") &&
                       (is_field || is_word(next, TOKEN_DECLARE, "unknown"))) {
                token.kind = TOKEN_DECLARE;
                token.text = is_field ? "complex field" : "complex unknown";
                token.span.end = tokens->items[++i].span.end;
            }
        }
        if (count > 0 && tokens->items[count - 1].kind == TOKEN_STRING &&
            is_word(&token, TOKEN_NAME, "columns"))
            token.kind = TOKEN_COLUMNS;
        if (token.kind == TOKEN_DECLARE || token.kind == TOKEN_END)
            declares_eigenvalue = is_word(&token, TOKEN_DECLARE, "eigenvalue");
        if (declares_eigenvalue && is_near_clause(&tokens->items[count - (count > 0)], &token))
            token.kind = TOKEN_NEAR;
        tokens->items[count++] = token;
    }
    tokens->count = count;
}

bool tokenize(Arena *arena, const Source *source, TokenList *tokens, Diagnostics *diagnostics) {
    *tokens = (TokenList){0};
    if (source->length > MAX_SOURCE_BYTES)
        return report_error(diagnostics, (Span){0},
                            "%s is larger than the limit of 1 MiB; measurements belong in a table",
                            source->name);
    Scan scan = {.arena = arena, .span = {.source = source}};
    if (!scan_source(&scan))
        return report_encoding(scan.span, diagnostics);
    mark_block_words_as_names(&scan.tokens);
    mark_contextual_keywords(&scan.tokens);
    join_lines(arena, &scan.tokens);
    *tokens = scan.tokens;
    return true;
}
