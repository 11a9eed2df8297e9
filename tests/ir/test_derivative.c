#include "tests/ir/ir_fixture.h"
#include "tests/ir/random_expr.h"

#include <string.h>

// Field 0 is sin(a + 2 b) of its arguments (a, b).
static double read_wave(FieldReader *reader, int field, Partial partial, int side,
                        const double *arguments, int count) {
    (void)reader;
    assert_true(field == 0 && side == 0 && count == 2);
    double factor = 1;
    for (int i = 0; i < partial.order; i++)
        factor *= 1 + partial.axes[i];
    return factor * sin(arguments[0] + 2 * arguments[1] + partial.order * M_PI_2);
}

static double with_wave(const Expr *expr, const double *point, int axis, double step) {
    double moved[] = {point[0], point[1], point[2]};
    moved[axis] += step;
    return interpret(
        expr,
        &(Environment){.coordinates = moved, .fields = &(FieldReader){read_wave}, .line_nodes = 6});
}

static const Expr *wave_at(Graph *graph, const Expr *a, const Expr *b) {
    return expr_field(graph, 0, (Partial){0},
                      expr_field_arguments(graph, (const Expr *[]){a, b}, 2, 0));
}

static void derivatives_agree_with_differences(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *product = expr_multiply(graph, fixture->x, fixture->z);
    const Expr *swept = expr_multiply(graph, expr_symbol(graph, SYMBOL_DUMMY, 0), fixture->y);
    const Expr *leaves[] = {fixture->x,
                            fixture->y,
                            fixture->z,
                            wave_at(graph, fixture->x, fixture->y),
                            wave_at(graph, product, wave_at(graph, fixture->y, fixture->x)),
                            expr_integral(graph, wave_at(graph, swept, fixture->z), 0, nullptr)};
    ExprGenerator generator = {graph, {2}, leaves, nullptr, COUNT_OF(leaves), true};
    for (int trial = 0; trial < 300; trial++) {
        const Expr *expr = random_expr(&generator, 1 + trial % 4).expr;
        double point[3], h = 1e-6;
        for (int i = 0; i < 3; i++)
            point[i] = 2 * random_uniform(&generator.random) - 1;
        for (int order = 1; order <= 3; order++) {
            int axis = (int)(random_bits(&generator.random) % 3);
            const Expr *derivative = expr_derivative(graph, expr, leaves[axis]);
            double expected =
                (with_wave(expr, point, axis, h) - with_wave(expr, point, axis, -h)) / (2 * h);
            double size = 1 + fabs(expected) + fabs(with_wave(expr, point, axis, 0));
            assert_near(with_wave(derivative, point, axis, 0), expected, 1e-6 * size);
            expr = derivative;
        }
    }
}

static void no_nan_leaks_from_a_branch_or_a_logarithm(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *x = fixture->x, *zero = expr_number(graph, 0);
    for (int swap = 0; swap < 2; swap++) {
        const Expr *ramp = expr_call(graph, FUNCTION_MAX, swap ? x : zero, swap ? zero : x);
        const Expr *expr = expr_power(graph, ramp, expr_number(graph, 1.5));
        expr = expr_partial(graph, expr, (Partial){.order = 3});
        assert_near(value_at(expr, -1, 0, 0), 0, 0);
        assert_near(value_at(expr, 0, 0, 0), 0, 0);
        assert_near(value_at(expr, 4, 0, 0), -0.375 / 8, 1e-15);
    }
    const Expr *power = expr_power(graph, x, fixture->y);
    assert_near(value_at(expr_derivative(graph, power, x), -2, 3, 0), 12, 0);
    assert_near(value_at(expr_derivative(graph, power, fixture->y), 0, 3, 0), 0, 0);
}

static void high_orders_and_many_axes_stay_small(void **state) {
    IrFixture *fixture = *state;
    Graph *graph = fixture->graph;
    const Expr *xyz = expr_product(graph, (const Expr *[]){fixture->x, fixture->y, fixture->z}, 3);
    const Expr *expr =
        expr_call(graph, FUNCTION_TANH, expr_call(graph, FUNCTION_EXP, xyz, nullptr), nullptr);
    expr_partial(graph, expr, (Partial){8, {0, 0, 0, 1, 1, 1, 2, 2}});
    assert_in_range(graph_size(graph), 100, 20000);

    const Expr *terms[50];
    for (int axis = 0; axis < 50; axis++)
        terms[axis] =
            expr_call(graph, FUNCTION_SIN, expr_symbol(graph, SYMBOL_COORDINATE, axis), nullptr);
    const Expr *product = expr_product(graph, terms, 50);
    for (uint8_t axis = 0; axis < 50; axis++)
        terms[axis] = expr_partial(graph, product, (Partial){2, {axis, axis}});
    assert_ptr_equal(expr_sum(graph, terms, 50), expr_scale(graph, -50, product));
}

static void the_order_of_a_field_is_limited(void **state) {
    IrFixture *fixture = *state;
    const Expr *field = wave_at(fixture->graph, fixture->x, fixture->y);
    field = expr_partial(fixture->graph, field, (Partial){.order = MAX_DERIVATIVE_ORDER});
    assert_int_equal(field->partial.order, MAX_DERIVATIVE_ORDER);
    expr_derivative(fixture->graph, field, fixture->y);
    assert_non_null(strstr(graph_get_error(fixture->graph), "order 8"));
}

static void a_field_can_be_the_variable(void **state) {
    IrFixture *fixture = *state;
    const Expr *field = wave_at(fixture->graph, fixture->x, fixture->y);
    const Expr *square = expr_multiply(fixture->graph, field, field);
    assert_ptr_equal(expr_sensitivity(fixture->graph, square, field),
                     expr_scale(fixture->graph, 2, field));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(derivatives_agree_with_differences),
        IR_TEST(no_nan_leaks_from_a_branch_or_a_logarithm),
        IR_TEST(high_orders_and_many_axes_stay_small),
        IR_TEST(the_order_of_a_field_is_limited),
        IR_TEST(a_field_can_be_the_variable),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
