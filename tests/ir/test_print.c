#include "ir/print.h"
#include "tests/ir/ir_fixture.h"
#include "tests/ir/random_expr.h"

#include <string.h>

static void printed_text_is_conventional(void **state) {
    static const char *const cases[][2] = {
        {"diff(x^3, x)", "3*x^2"},
        {"laplace(u)", "u_xx + u_yy"},
        {"u_t - k*u_xx", nullptr},
        {"x/y", nullptr},
        {"1 - tanh(x)^2", nullptr},
        {"-x^2", nullptr},
        {"(-2)^x", nullptr},
        {"x^(-y)", nullptr},
        {"(x + 1)/y^2", nullptr},
        {"x/3", nullptr},
        {"2/x", nullptr},
        {"1e-8*x", nullptr},
        {"sin(2*pi*x)", nullptr},
        {"u_x(0, y, t)", nullptr},
        {"q(x/2)", nullptr},
        {"grad(q)", "(q_x, 0)"},
        {"identity", "((1, 0), (0, 1))"},
        {"if((x < 1 or y < 1) and not t <= 0, x, y)", nullptr},
        {"integral(u*x)", "integral(x*u)"},
        {"integral(dn(q) on boundary)", "integral(normal[1]*q_x on boundary)"},
    };
    IrFixture *fixture = *state;
    Problem *problem = compile_or_fail(
        fixture, "param k = 2; domain x in [0, 1], y in [0, 1]; time t in [0, 1]; field u, q(x)");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(
            print_tensor(&fixture->arena, problem, parse_or_fail(fixture, problem, cases[i][0])),
            cases[i][cases[i][1] != nullptr]);
}

static void printed_text_parses_back(void **state) {
    IrFixture *fixture = *state;
    Problem *problem = compile_or_fail(fixture, "domain x in [0, 1], y[2] in [0, 1]");
    Tensor leaves = parse_or_fail(fixture, problem, "(x, y[1], y[2])");
    ExprGenerator generator = {problem->graph, {3}, leaves.items, nullptr, 3, true};
    for (int trial = 0; trial < 400; trial++) {
        const Expr *expr = random_expr(&generator, 1 + trial % 4).expr;
        if (trial % 2)
            expr = expr_derivative(problem->graph, expr, leaves.items[0]);
        const Expr *read =
            parse_or_fail(fixture, problem, print_expr(&fixture->arena, problem, expr)).items[0];
        double expected = value_at(expr, 0.31, -0.77, 1.3);
        assert_near(value_at(read, 0.31, -0.77, 1.3), expected, 1e-11 * (1 + fabs(expected)));
    }
}

static void long_text_is_truncated(void **state) {
    IrFixture *fixture = *state;
    const Expr *expr = fixture->x;
    for (int i = 0; i < 200; i++)
        expr = expr_call(fixture->graph, FUNCTION_ATAN2, expr, expr);
    const char *text = print_expr(&fixture->arena, nullptr, expr);
    assert_in_range(strlen(text), MAX_PRINTED_BYTES, MAX_PRINTED_BYTES + 20);
    assert_string_equal(text + strlen(text) - 3, "...");
}

static void the_listing_names_shared_parts_and_compiles(void **state) {
    IrFixture *fixture = *state;
    const Problem *problem = compile_or_fail(
        fixture, "param k = 2; domain (x, y) in rect((0, 0), (2, 1)) - disk((1, 0.5), 0.2)\n"
                 "field u in [0, inf]; unknown D = 1\n"
                 "D*laplace(u) = sin(k*x) + u*sin(k*x) weight x\n"
                 "wall: u = 1 on boundary except (x = 0 or x = 2)");
    const char *listing = print_problem(&fixture->arena, problem);
    assert_non_null(strstr(listing, "let e1 = sin(k*x)\n"));
    assert_non_null(strstr(listing, "# wall: kind bc"));
    assert_int_equal(compile_or_fail(fixture, listing)->info.term_count, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(printed_text_is_conventional),
        IR_TEST(printed_text_parses_back),
        IR_TEST(long_text_is_truncated),
        IR_TEST(the_listing_names_shared_parts_and_compiles),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
