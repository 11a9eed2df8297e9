// Syntax error messages. Each hint recognises one common error from the surrounding tokens.
#include "parser/parser.h"

#include <string.h>

typedef struct {
    Arena *arena;
    const Token *first, *previous, *found, *next; // an END stands for what is not there
    const Token *begin, *end;                     // the statement
    int position;
    const char *expected;
} SyntaxError;

static const char *copy_token_text(const SyntaxError *context, const Token *token) {
    enum { MAX_TOKEN_LENGTH = 200 };
    uint32_t length = token->span.end - token->span.begin;
    return length > MAX_TOKEN_LENGTH
               ? "..."
               : arena_copy_string(context->arena, token->span.source->text + token->span.begin,
                                   length);
}

static bool is_among(const char *word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

// The last token of that kind before the error, or nullptr.
static const Token *find_earlier_token(const SyntaxError *context, int kind) {
    for (int i = context->position - 1; i >= 0; i--)
        if (context->begin[i].kind == kind)
            return &context->begin[i];
    return nullptr;
}

static bool expects(const SyntaxError *context, const char *words) {
    return context->expected && strcmp(context->expected, words) == 0;
}

static bool is_in_set(const SyntaxError *context) {
    return (find_earlier_token(context, TOKEN_ON) || find_earlier_token(context, TOKEN_AT)) &&
           !find_earlier_token(context, TOKEN_WHERE) && !find_earlier_token(context, TOKEN_WEIGHT);
}

static bool is_comparison(const Token *token) {
    return token->kind == '<' || token->kind == '>' || token->kind == TOKEN_LESS_EQUAL ||
           token->kind == TOKEN_GREATER_EQUAL;
}

const char *suggest_keyword(const char *word) {
    static const char *const synonyms[][2] = {
        {"const", "param"},       {"constant", "param"},
        {"parameter", "param"},   {"parameters", "param"},
        {"var", "field"},         {"variable", "field"},
        {"def", "let"},           {"function", "let"},
        {"import", "use"},        {"include", "use"},
        {"space", "domain"},      {"table", "data"},
        {"solver", "solve"},      {"adam", "train adam"},
        {"lbfgs", "train lbfgs"}, {"gauss_newton", "train gauss_newton"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcasecmp(word, synonyms[i][0]) == 0)
            return synonyms[i][1];
    size_t count = 0, starters = 0;
    const char *const *words = lexer_keywords(&count);
    while (strcmp(words[starters], "in") != 0)
        starters++;
    return strlen(word) > 2 ? find_closest_name(word, words, starters) : nullptr;
}

static const char *hint_for_misspelt_keyword(const SyntaxError *context) {
    if (context->first->kind != TOKEN_NAME)
        return nullptr;
    bool second = context->position == 1 &&
                  (context->found->kind == TOKEN_NAME || context->found->kind == TOKEN_STRING ||
                   context->found->kind == '{');
    const char *word = second ? suggest_keyword(context->first->text) : nullptr;
    if (word)
        return arena_format(context->arena, "`%s` begins no statement: did you mean `%s`?",
                            context->first->text, word);
    if (second && context->found->kind == '{' && strchr(context->first->text, 0)[-1] == '_')
        return "a derivative needs no braces: write it as in `u_xx`";
    if (second && context->found->kind == '{')
        return "the blocks are `network`, `loss`, `sample`, `solve` and `train`";
    if (context->position == 1 && context->found->kind == TOKEN_IN)
        return "a coordinate is declared as in `domain x in [0, 1]` or `time t in [0, 1]`";
    return nullptr;
}

static const char *hint_for_line_break(const SyntaxError *context) {
    static const int joining[] = {'*',       '/',      '^',         '=',
                                  TOKEN_ON,  TOKEN_AT, TOKEN_WHERE, TOKEN_WEIGHT,
                                  TOKEN_AND, TOKEN_OR, TOKEN_EXCEPT};
    bool continues = (context->first->kind == '+' || context->first->kind == '-') &&
                     context->found->kind == TOKEN_END && expects(context, "`=`");
    for (size_t i = 0; i < COUNT_OF(joining); i++)
        continues |= context->position == 0 && context->found->kind == joining[i];
    if (!continues)
        return nullptr;
    return arena_format(context->arena,
                        "this line begins with `%s`, but the line before has ended: a statement "
                        "continues only after an operator or inside brackets",
                        copy_token_text(context, context->first));
}

static const char *hint_for_reserved_word(const SyntaxError *context) {
    const Token *word = context->found;
    bool expects_name = expects(context, "a name");
    bool as_value = expects(context, "a value") && word->kind != TOKEN_NOT &&
                    (word->kind < TOKEN_IN || word->kind == TOKEN_WEIGHT);
    if (context->position == 1 && context->found->kind == '=')
        word = context->first;
    else if (!expects_name && !as_value)
        return nullptr;
    if (!token_is_keyword(word))
        return nullptr;
    return arena_format(context->arena, "`%s` is a reserved word, and cannot be a name",
                        word->text);
}

static const char *hint_for_decimal_comma(const SyntaxError *context) {
    const Token *comma = context->found->kind == ',' ? context->found : context->previous;
    if (comma->kind != ',' || comma == context->begin || comma + 1 == context->end)
        return nullptr;
    bool tight = comma[-1].span.end == comma->span.begin && comma[1].span.begin == comma->span.end;
    return tight && comma[-1].kind == TOKEN_NUMBER && comma[1].kind == TOKEN_NUMBER
               ? "a number has a decimal point, not a comma: write `0.5`"
               : nullptr;
}

static const char *hint_for_block(const SyntaxError *context) {
    if (context->first->kind == TOKEN_TRAIN && context->position == 1)
        return "`train` names its optimiser: `adam`, `lbfgs` or `gauss_newton`";
    if (!find_earlier_token(context, '{') || find_earlier_token(context, '}'))
        return nullptr;
    const Token *list = find_earlier_token(context, '['),
                *closer = find_earlier_token(context, ']');
    if (list && (!closer || closer < list)) {
        int entry = 1;
        for (int i = (int)(list - context->begin); i < context->position; i++)
            entry += context->begin[i].kind == ',';
        return arena_format(
            context->arena,
            "entry %d of this list is not a number; entries are separated by commas", entry);
    }
    if (context->found->kind == TOKEN_LABEL)
        return "a setting is written `key = value`";
    if (context->found->kind == TOKEN_NUMBER && context->previous->kind == TOKEN_NUMBER)
        return "a list of weights needs brackets and commas, as in `bc = [1, 10]`";
    if (context->found->kind == '=' ||
        (context->found->kind == TOKEN_NAME && context->next->kind == '='))
        return "settings are separated by `;` or by line ends";
    return nullptr;
}

static const char *hint_for_term(const SyntaxError *context) {
    int found = context->found->kind;
    if (found == ',' && expects(context, "`]`"))
        return "an entry of a matrix is written `A[i][j]`";
    if (is_in_set(context) && found == ',')
        return "slices are joined with `and`, as in `at x = 0 and y = 0`, or with `or`";
    if (is_in_set(context) &&
        (is_comparison(context->found) || found == TOKEN_INSIDE || found == TOKEN_IN))
        return "a condition follows `where`, as in `on boundary where x < 0.5`";
    if (found == '=' && expects(context, "`)`"))
        return "`=` cannot stand inside brackets: a condition compares with `<`, `<=`, `>` or "
               "`>=`, and a sum is written `sum(i in 1..10, ...)`";
    if (found == '=' && find_earlier_token(context, TOKEN_WHERE))
        return "`where` compares with `<`, `<=`, `>` or `>=`; a slice follows `on` or `at`";
    if (found == '=' && find_earlier_token(context, '=') && context->first->kind != TOKEN_DECLARE)
        return "an equation has one `=`: write each equation as a statement of its own, and put "
               "`on` or `at` before a slice";
    if ((found == TOKEN_ON || found == TOKEN_AT) && is_in_set(context))
        return "a term has one `on` or `at`: join sets with `and`, as in `on boundary and t = 0`";
    if ((found == TOKEN_ON || found == TOKEN_AT || found == TOKEN_WHERE) &&
        (find_earlier_token(context, TOKEN_WHERE) || find_earlier_token(context, TOKEN_WEIGHT)))
        return "the parts of a term come in the order `on` or `at`, `where`, `weight`";
    if (expects(context, "`=`") && !find_earlier_token(context, '=') &&
        context->first->kind != TOKEN_DECLARE &&
        (found == TOKEN_END || found == TOKEN_ON || found == TOKEN_AT ||
         is_comparison(context->found)))
        return "an equation needs `=` and a right side, as in `u_xx + u = 0`";
    return nullptr;
}

static const char *hint_for_missing_operator(const SyntaxError *context) {
    static const char *const functions[] = {"sin",  "cos",  "tan",     "sinh", "cosh",
                                            "tanh", "exp",  "log",     "sqrt", "grad",
                                            "div",  "curl", "laplace", "abs"};
    static const char *const prepositions[] = {"for", "if", "when", "with"};
    int before = context->previous->kind, found = context->found->kind;
    if ((before != TOKEN_NUMBER && before != TOKEN_NAME && before != ')' && before != ']') ||
        (found != TOKEN_NAME && found != TOKEN_NUMBER) ||
        (context->first->kind == TOKEN_DECLARE && !find_earlier_token(context, '=') &&
         !expects(context, "`]`")))
        return nullptr;
    const char *left = copy_token_text(context, context->previous),
               *right = copy_token_text(context, context->found);
    if (is_among(right, prepositions, COUNT_OF(prepositions)))
        return "a term is limited with `on`, `at` or `where`, and a choice is `if(COND, a, b)`";
    if (is_among(left, functions, COUNT_OF(functions)))
        return arena_format(context->arena,
                            "a function's argument goes in brackets: write `%s(%s)`", left, right);
    if (before == TOKEN_NUMBER && found == TOKEN_NUMBER)
        return "an operator or a comma is missing between these numbers";
    return arena_format(context->arena, "an operator is missing: to multiply, write `%s*%s`", left,
                        right);
}

static const char *format_generic_error(const SyntaxError *context) {
    const char *found =
        context->found->kind == TOKEN_END
            ? "the end of the statement"
            : arena_format(context->arena, "`%s`", copy_token_text(context, context->found));
    const char *message =
        context->expected
            ? arena_format(context->arena, "expected %s, but found %s", context->expected, found)
            : arena_format(context->arena, "did not expect %s", found);
    if (context->first->kind != TOKEN_DECLARE || find_earlier_token(context, '='))
        return message;
    return arena_format(context->arena, "%s: %s", message,
                        get_declaration_advice(find_declaration_kind(context->first->text)));
}

void report_syntax_error(const Parser *parser, const char *expected) {
    static const char *(*const hints[])(const SyntaxError *) = {
        hint_for_misspelt_keyword, hint_for_line_break,    hint_for_block,
        hint_for_reserved_word,    hint_for_decimal_comma, hint_for_term,
        hint_for_missing_operator, format_generic_error,
    };
    const Token nothing = {.kind = TOKEN_END, .span = parser->end};
    int position = parser->read - 2;
    SyntaxError context = {
        .arena = parser->arena,
        .first = parser->count > 0 ? parser->tokens : &nothing,
        .previous = position > 0 ? &parser->tokens[position - 1] : &nothing,
        .found = position < parser->count ? &parser->tokens[position] : &nothing,
        .next = position + 1 < parser->count ? &parser->tokens[position + 1] : &nothing,
        .begin = parser->tokens,
        .end = parser->tokens + parser->count,
        .position = position,
        .expected = expected,
    };
    const char *message = context.found->kind == TOKEN_INVALID ? context.found->text : nullptr;
    for (size_t i = 0; !message; i++)
        message = hints[i](&context);
    const Token *offending_token =
        hint_for_line_break(&context) || hint_for_misspelt_keyword(&context) ? context.first
                                                                             : context.found;
    report_error(parser->diagnostics, offending_token->span, "%s", message);
}
