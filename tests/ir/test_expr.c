#include "ir/print.h"
#include "tests/ir/ir_fixture.h"
#include "tests/ir/random_expr.h"

#include <string.h>

static const Expr *raise_to_power(Graph *graph, const Expr *base, double exponent) {
    return expr_power(graph, base, expr_number(graph, exponent));
}

static void simplifying_keeps_the_value(void **state) {
    IrFixture *fixture = *state;
    const Expr *leaves[] = {fixture->x, fixture->y, fixture->z};
    double point[3];
    ExprGenerator generator = {fixture->graph, {1}, leaves, point, 3, true};
    for (int trial = 0; trial < 1500; trial++) {
        for (int i = 0; i < 3; i++)
            point[i] = random_normal(&generator.random);
        RandomExpr made = random_expr(&generator, 1 + trial % 5);
        assert_near(value_at(made.expr, point[0], point[1], point[2]), made.value,
                    1e-10 * (1 + fabs(made.value)));
    }
}

static void like_parts_are_collected(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *x = fixture->x, *y = fixture->y, *sum = expr_add(graph, x, y);
    assert_ptr_equal(sum, expr_add(graph, y, x));
    assert_ptr_equal(expr_subtract(graph, sum, x), y);
    assert_true(expr_is(expr_subtract(graph, sum, sum), 0));
    assert_ptr_equal(expr_add(graph, x, x), expr_scale(graph, 2, x));
    assert_ptr_equal(expr_divide(graph, expr_multiply(graph, x, y), x), y);
    assert_ptr_equal(expr_multiply(graph, x, raise_to_power(graph, x, 2)),
                     raise_to_power(graph, x, 3));
    assert_ptr_equal(expr_add(graph, expr_scale(graph, 3, sum), expr_scale(graph, -2, sum)), sum);
    assert_int_equal(expr_scale(graph, 2, sum)->op, OP_PRODUCT);
}

static void roots_of_squares_keep_their_sign(void **state) {
    IrFixture *fixture = *state;
    const Expr *square = raise_to_power(fixture->graph, fixture->x, 2);
    assert_near(value_at(raise_to_power(fixture->graph, square, 0.5), -3, 0, 0), 3, 0);
    assert_near(value_at(raise_to_power(fixture->graph, square, 1.5), -3, 0, 0), 27, 1e-13);
    const Expr *product = expr_multiply(fixture->graph, fixture->x, fixture->y);
    assert_near(value_at(raise_to_power(fixture->graph, product, 1.5), -1, -4, 0), 8, 1e-13);
}

static void integer_quotients_are_exact(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *quotient = expr_divide(graph, fixture->x, fixture->y), *n = expr_number(graph, 49);
    assert_true(expr_is(expr_divide(graph, n, n), 1));
    expr_replace(graph, &quotient, 1, (const Expr *[]){fixture->x, fixture->y},
                 (const Expr *[]){n, n}, 2);
    assert_true(expr_is(quotient, 1));
}

static void replacing_is_simultaneous_and_takes_no_memory(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *from[] = {fixture->x, fixture->y}, *to[] = {fixture->y, fixture->x};
    const Expr *expr = expr_subtract(graph, fixture->x, raise_to_power(graph, fixture->y, 2));
    expr_replace(graph, &expr, 1, from, to, 2);
    assert_near(value_at(expr, 3, 1, 0), -8, 0);
    size_t bytes = fixture->arena.bytes;
    for (int i = 0; i < 1000; i++)
        expr_replace(graph, &expr, 1, from, to, 2);
    assert_int_equal(fixture->arena.bytes, bytes);
}

static void operand_order_is_independent_of_creation_order(void **state) {
    IrFixture *fixture = *state;
    const char *texts[2];
    for (int round = 0; round < 2; round++) {
        Graph *graph = graph_create(&fixture->arena);
        const Expr *leaves[3];
        for (int i = 0; i < 3; i++)
            leaves[round ? 2 - i : i] = expr_symbol(graph, SYMBOL_COORDINATE, round ? 2 - i : i);
        for (int i = 0; i < 50 * round; i++)
            random_expr(&(ExprGenerator){graph, {(uint64_t)i}, leaves, nullptr, 3, true}, 3);
        const Expr *expr =
            random_expr(&(ExprGenerator){graph, {77}, leaves, nullptr, 3, true}, 6).expr;
        texts[round] =
            print_expr(&fixture->arena, nullptr, expr_derivative(graph, expr, leaves[0]));
    }
    assert_string_equal(texts[0], texts[1]);
}

static void depth_is_limited_and_walks_survive_it(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *deep = fixture->x;
    while (deep->depth < MAX_GRAPH_DEPTH)
        deep = expr_call(graph, FUNCTION_SIN, deep, nullptr);
    assert_null(graph_get_error(graph));
    assert_near(value_at(deep, 1, 0, 0), sqrt(3.0 / MAX_GRAPH_DEPTH), 1e-3);
    assert_non_null(strstr(print_expr(&fixture->arena, nullptr, deep), "sin(x0)"));
    expr_replace(graph, &deep, 1, &fixture->x, &fixture->y, 1);
    assert_int_equal(deep->axes, 2);

    expr_call(graph, FUNCTION_SIN, deep, nullptr);
    assert_non_null(strstr(graph_get_error(graph), "nested"));
    graph_clear_error(graph);
    assert_int_equal(expr_add(graph, fixture->x, fixture->y)->op, OP_SUM);
}

static void the_origin_of_a_nan_is_located(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *root = expr_call(graph, FUNCTION_SQRT, fixture->x, nullptr);
    const Expr *inverse = raise_to_power(graph, fixture->y, -1);
    const Expr *test = expr_condition(graph, OP_LESS, fixture->z, expr_number(graph, 0));
    const Expr *expr =
        expr_if(graph, test, expr_scale(graph, 2, root), expr_scale(graph, 2, inverse));
    assert_ptr_equal(
        interpret_find_non_finite(expr, &(Environment){.coordinates = (double[]){-1, 0, -1}}),
        root);
    assert_ptr_equal(
        interpret_find_non_finite(expr, &(Environment){.coordinates = (double[]){-1, 0, 1}}),
        inverse);
    assert_null(
        interpret_find_non_finite(expr, &(Environment){.coordinates = (double[]){-1, 1, 1}}));

    const Expr *offset = expr_subtract(graph, fixture->x, expr_symbol(graph, SYMBOL_DUMMY, 0));
    const Expr *inner = expr_call(graph, FUNCTION_LOG, offset, nullptr);
    const Expr *integral = expr_integral(graph, expr_add(graph, inner, fixture->y), 0, nullptr);
    assert_ptr_equal(
        interpret_find_non_finite(integral, &(Environment){.coordinates = (double[]){0.5, 0}}),
        inner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(simplifying_keeps_the_value),
        IR_TEST(like_parts_are_collected),
        IR_TEST(roots_of_squares_keep_their_sign),
        IR_TEST(integer_quotients_are_exact),
        IR_TEST(replacing_is_simultaneous_and_takes_no_memory),
        IR_TEST(operand_order_is_independent_of_creation_order),
        IR_TEST(depth_is_limited_and_walks_survive_it),
        IR_TEST(the_origin_of_a_nan_is_located),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
