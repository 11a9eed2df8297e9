#include "parser/parse.h"
#include "support/text.h"
#include "tests/testing.h"

#include <string.h>

static Source source_of(const char *text) {
    return (Source){"test.pde", text, strlen(text)};
}

// As (kind child ...), with each chain's operators.
static void write_tree(FILE *stream, const Node *node) {
    static const char *const operators[] = {"",   "+ ", "- ",  "* ", "/ ",
                                            "& ", "< ", "<= ", "> ", ">= "};
    static const char *const heads[NODE_SERIES + 1] = {
        [NODE_TUPLE] = "tuple ",      [NODE_LIST] = "list ",    [NODE_EMPTY] = "empty",
        [NODE_CALL] = "call ",        [NODE_INDEX] = "index ",  [NODE_NEGATE] = "neg ",
        [NODE_POWER] = "pow ",        [NODE_AND] = "and ",      [NODE_OR] = "or ",
        [NODE_EXCEPT] = "except ",    [NODE_NOT] = "not ",      [NODE_INSIDE] = "inside ",
        [NODE_BOUNDARY] = "boundary", [NODE_SLICE] = "slice ",  [NODE_ON] = "on ",
        [NODE_RANGE] = "range ",      [NODE_COLUMN] = "column "};
    fputs(operators[node->chain_operator], stream);
    if (node->kind <= NODE_STRING) {
        fputs(node->kind == NODE_NUMBER ? number_text(node->number).text : node->text, stream);
        return;
    }
    fprintf(stream, "(%s%s", heads[node->kind] ? heads[node->kind] : "",
            node->text ? node->text : "");
    for (int i = 0; i < node->count; i++) {
        fputs(i > 0 || node->text ? " " : "", stream);
        write_tree(stream, node->children[i]);
    }
    fputs(")", stream);
}

static void expressions_bind_as_documented(void **state) {
    static const char *const cases[][2] = {
        {"1 + 2*x - y/3", "(1 + (2 * x) - (y / 3))"},
        {"-x^2", "(neg (pow x 2))"},
        {"x^-2", "(pow x (neg 2))"},
        {"2^3^4", "(pow 2 (pow 3 4))"},
        {"a - (b - c)", "(a - (tuple (b - c)))"},
        {"a + b & c - d", "(a + (b & c) - d)"},
        {"x**2 − π", "((pow x 2) - pi)"},
        {"1.e3 + .5 + 2. + 1E−2", "(1000 + 0.5 + 2 + 0.01)"},
        {"ν_x + \u00b5", "(ν_x + \u03bc)"},
        {"not a < 1 and b >= 2 or inside(s)", "(or (and (not (a < 1)) (b >= 2)) (inside s))"},
        {"sum(i in 1..10, x[i])", "(call sum (range i 1 10) (index x i))"},
        {"A[1][2]", "(index (index A 1) 2)"},
        {"obs.time + obs.\"a b\"", "((column time obs) + (column a b obs))"},
        {"f(u on x = 0 and y = 1 or boundary except s)",
         "(call f (on u (except (or (and (slice x 0) (slice y 1)) (boundary)) s)))"},
        {"[1, , 2]", "(list 1 (empty) 2)"},
        {"[]", "(list )"},
        {"(1,\n 2) + # why\n\n 3\n", "((tuple 1 2) + 3)"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {0};
        Diagnostics diagnostics = {0};
        Source source = source_of(cases[i][0]);
        const Node *node = parse_expression(&arena, &source, &diagnostics);
        diagnostics_print(&diagnostics, stderr);
        assert_non_null(node);
        Text text;
        write_tree(text_open(&text), node);
        assert_string_equal(text_close(&text, &arena), cases[i][1]);
        arena_free(&arena);
    }
}

static void assert_spans(Span span, const char *text) {
    assert_int_equal(span.end - span.begin, strlen(text));
    assert_memory_equal(span.source->text + span.begin, text, strlen(text));
}

static void statements_have_their_kinds_names_and_spans(void **state) {
    (void)state;
    Source source = source_of("\xef\xbb\xbfparam a = 1,\r\n b = 2 # two\r\n\r\n"
                              "domain\u00a0(x, y) in s, z[3] in [0, 1]; field q(x)\n"
                              "\tdata : q = 0 at x = 0 or\n x = 1 where y < 1 weight 2\n"
                              "train adam\n{\n steps = 1\n\n data = 2; }");
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    SyntaxTree program;
    assert_true(parse_program(&arena, &source, &program, &diagnostics));
    assert_int_equal(program.count, 5);
    const Statement *statements = program.statements;
    assert_int_equal(statements[0].kind, STATEMENT_PARAM);
    assert_spans(statements[0].span, "param a = 1,\r\n b = 2");
    assert_spans(statements[0].items[1].span, "b = 2");
    assert_int_equal(statements[1].kind, STATEMENT_DOMAIN);
    assert_string_equal(statements[1].items[0].names[1]->text, "y");
    assert_string_equal(statements[1].items[1].names[0]->text, "z");
    assert_int_equal(statements[2].items[0].name_count, 1);
    assert_spans(statements[2].items[0].span, "q(x)");
    assert_string_equal(statements[3].label->text, "data");
    assert_true(statements[3].at);
    assert_spans(statements[3].where->span, "y < 1");
    assert_spans(statements[3].weight->span, "2");
    assert_int_equal(statements[4].kind, STATEMENT_BLOCK);
    assert_string_equal(statements[4].label->text, "adam");
    assert_int_equal(statements[4].item_count, 2);
    arena_free(&arena);
}

static void typed_text_is_classified(void **state) {
    static const struct {
        const char *text;
        TextKind form;
    } cases[] = {
        {"", TEXT_STATEMENTS},
        {"# note\n", TEXT_STATEMENTS},
        {"field u", TEXT_STATEMENTS},
        {"u = 0 on x = 0", TEXT_STATEMENTS},
        {"u = )", TEXT_STATEMENTS},
        {"diff(x^3, x)\n", TEXT_EXPRESSION},
        {"integral(u on x = 0)", TEXT_EXPRESSION},
        {"2x", TEXT_EXPRESSION},
        {"u = (1,\n", TEXT_INCOMPLETE},
        {"u = 1 + # more\n", TEXT_INCOMPLETE},
        {"u = 0 on boundary except", TEXT_INCOMPLETE},
        {"network {\n depth = 2\n", TEXT_INCOMPLETE},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Source source = source_of(cases[i].text);
        if (classify_text(&source) != cases[i].form)
            fail_msg("%s", cases[i].text);
    }
}

static void assert_one_error(Source source, const char *fragment) {
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    SyntaxTree program;
    assert_false(parse_program(&arena, &source, &program, &diagnostics));
    if (diagnostics.count != 1 || !strstr(diagnostics.items[0].rendered, fragment)) {
        diagnostics_print(&diagnostics, stderr);
        print_error("expected only: %s\n", fragment);
        fail();
    }
    diagnostics_free(&diagnostics);
    arena_free(&arena);
}

static void each_syntax_error_gets_one_specific_message(void **state) {
    static const char *const cases[][2] = {
        {"u = 2x", "1:6: error: an operator is missing: to multiply, write `2*x`"},
        {"ν = 2π", "1:6: error: an operator is missing: to multiply, write `2*π`"},
        {"u = sin x", "write `sin(x)`"},
        {"u == 0", "a single `=`"},
        {"u'' = 0", "`u_x` or `diff(u, x)`"},
        {"data d = “a.csv”", "curly quote"},
        {"data d = 'a.csv'", "double quotes"},
        {"data d = a.csv", "double quotes"},
        {"data d = \"a.csv\nu = 1", "no closing"},
        {"u = 2 × x", "multiply with `*`"},
        {"u = x²", "`x^2`"},
        {"u = 1 – x", "minus sign"},
        {"u = 1d-3", "`1e-3`"},
        {"% note", "starts with `#`"},
        {"u = x \x01", "control character"},
        {"u = sin(x\nv = (1)\nw = 2", "1:8: error: this `(` is never closed"},
        {"u = sin(x))\nv = 1", "1:11: error: this bracket closes nothing"},
        {"domain x in [0, 1)", "closed by a `)`"},
        {"network { depth = 2\n width = 3\nfield u", "`{` is never closed"},
        {"loss { bc = [1, 2 }", "`[` is never closed"},
        {"let f =\nfield u", "1:8: error: expected a value"},
        {"Field u", "did you mean `field`?"},
        {"feild u", "did you mean `field`?"},
        {"const a = 1", "did you mean `param`?"},
        {"adam { steps = 1 }", "did you mean `train adam`?"},
        {"netwrok { depth = 1 }", "did you mean `network`?"},
        {"optimiser { depth = 1 }", "the blocks are"},
        {"train { steps = 1 }", "names its optimiser"},
        {"x in [0, 1]", "`domain x in [0, 1]`"},
        {"param weight = 1", "`weight` is a reserved word"},
        {"field data", "`data` is a reserved word"},
        {"let inf = 1", "`inf` is a reserved word"},
        {"u = 2*time", "`time` is a reserved word"},
        {"param a = 0,5", "decimal point"},
        {"u = 0 at x = 0,5", "decimal point"},
        {"u = 0 at x = 0, y = 0", "joined with `and`"},
        {"u = 0 at (x, y) = (0, 0)", "joined with `and`"},
        {"u = 0 on x < 1", "follows `where`"},
        {"u = 0 on boundary at t = 0", "one `on` or `at`"},
        {"u = 0 weight 2 on boundary", "in the order"},
        {"u = 0 where x = 1", "`where` compares"},
        {"u = 0 for x < 1", "`on`, `at` or `where`"},
        {"u = if(x = 0, 1, 2)", "a condition compares"},
        {"u = v = 0", "one `=`"},
        {"u = A[1, 2]", "`A[i][j]`"},
        {"u_xx + u", "needs `=`"},
        {"u = 1\n  + x", "2:3: error: this line begins with `+`"},
        {"u = 1\n  on boundary", "begins with `on`"},
        {"u = 0 on", "expected a set"},
        {"network { depth = 2, width = 3 }", "separated by `;`"},
        {"network { depth: 2 }", "`key = value`"},
        {"loss { bc = 1 1 }", "needs brackets"},
        {"loss { bc = [1, 2x] }", "entry 2"},
        {"field u v", "`field u, v`"},
        {"field u = 1", "`field` takes no `=`"},
        {"unknown D", "first guess"},
        {"domain x, y in [0, 1]", "needs `in`"},
        {"param a = 1 in [0, 2]", "`vary"},
        {"# caf\xe9\nfield u", "1:6: error: the byte 0xE9 is not valid UTF-8"},
        {"u = \xed\xa0\x80", "not valid UTF-8"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_one_error(source_of(cases[i][0]), cases[i][1]);
    assert_one_error((Source){"test.pde", "\xff\xfeu\0=\0", 6}, "UTF-16");
}

// An equation with `count` of `open`, an x, and `count` of `close`.
static Source nested(Arena *arena, const char *open, const char *close, int count) {
    Text text;
    FILE *stream = text_open(&text);
    fputs("u = ", stream);
    for (int i = 0; i <= count; i++)
        fputs(i < count ? open : "x", stream);
    for (int i = 0; i < count; i++)
        fputs(close, stream);
    return source_of(text_close(&text, arena));
}

static void size_and_nesting_are_limited(void **state) {
    static const char *const nests[][2] = {
        {"(", ")"}, {"-", ""}, {"2^", ""}, {"", "[1]"}, {"f(", ")"}};
    (void)state;
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(nests); i++)
        for (int count = MAX_NESTING + 1; count < 30000; count *= 100)
            assert_one_error(nested(&arena, nests[i][0], nests[i][1], count), "nested more deeply");
    assert_one_error(nested(&arena, "1 +      ", "", 120000), "limit of 1 MiB");

    Source chain = nested(&arena, "1 + ", "", 20000);
    SyntaxTree program;
    assert_true(parse_program(&arena, &chain, &program, &(Diagnostics){0}));
    assert_int_equal(program.statements[0].right->count, 20001);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_bind_as_documented),
        cmocka_unit_test(statements_have_their_kinds_names_and_spans),
        cmocka_unit_test(typed_text_is_classified),
        cmocka_unit_test(each_syntax_error_gets_one_specific_message),
        cmocka_unit_test(size_and_nesting_are_limited),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
