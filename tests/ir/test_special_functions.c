// Against closed forms, identities and libm; their derivatives against finite differences.
#include "abi/special_functions.h"
#include "ir/analysis/interval.h"
#include "tests/ir/ir_fixture.h"

static const double arguments[] = {1e-6, 0.01, 0.7, 2.5, 9, 31, 140};

static void assert_relative(double actual, double expected, double tolerance) {
    assert_near(actual / expected, 1, tolerance);
}

static void half_integer_orders_are_elementary([[maybe_unused]] void **state) {
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        double x = arguments[i], scale = sqrt(M_2_PI / x);
        assert_relative(special_besselj(0.5, x), scale * sin(x), 1e-13);
        assert_relative(special_besselj(-0.5, x), scale * cos(x), 1e-13);
        assert_relative(special_bessely(-0.5, x), scale * sin(x), 1e-13);
        assert_relative(special_bessely(1.5, x), -scale * (cos(x) / x + sin(x)), 1e-13);
        assert_relative(special_besseli(0.5, x), scale * sinh(x), 1e-13);
        assert_relative(special_besseli(-0.5, x), scale * cosh(x), 1e-13);
        assert_relative(special_besselk(-1.5, x), M_PI_2 * scale * exp(-x) * (1 + 1 / x), 1e-13);
    }
}

static void the_hankel_integral_agrees_with_libm([[maybe_unused]] void **state) {
    static const int orders[] = {0, 1, -3, 8, 30};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        for (size_t k = 0; k < COUNT_OF(orders); k++) {
            double complex actual = special_hankel(orders[k], arguments[i]);
            assert_relative(creal(actual), jn(orders[k], arguments[i]), 1e-11);
            assert_relative(cimag(actual), yn(orders[k], arguments[i]), 1e-11);
        }
}

static void wronskians_hold_for_any_order([[maybe_unused]] void **state) {
    static const double orders[] = {0, 0.2, 2.0 / 3, -0.3, 3, 7.4, 25};
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        for (size_t k = 0; k < COUNT_OF(orders); k++) {
            double x = arguments[i], n = orders[k];
            assert_relative(special_besseli(n, x) * special_besselk(n + 1, x) +
                                special_besseli(n + 1, x) * special_besselk(n, x),
                            1 / x, 1e-13);
            assert_relative(special_besselj(n + 1, x) * special_bessely(n, x) -
                                special_besselj(n, x) * special_bessely(n + 1, x),
                            M_2_PI / x, 1e-12);
        }
    assert_true(isinf(special_besselk(0, 0)) && isnan(special_besselk(0, -1)) &&
                isnan(special_besselk(0, NAN)));
    assert_true(special_besselk(1, INFINITY) == 0 && isinf(special_besseli(0, 1e9)) &&
                special_besseli(2, 0) == 0);
}

static void polygamma_has_its_known_values([[maybe_unused]] void **state) {
    assert_relative(special_polygamma(0, 1), -0.57721566490153286, 1e-14);
    assert_relative(special_polygamma(1, 0.5), M_PI * M_PI / 2, 1e-14);
    assert_relative(special_polygamma(3, 1), pow(M_PI, 4) / 15, 1e-14);
    assert_relative(special_polygamma(1, -0.5), M_PI * M_PI / 2 + 4, 1e-14);
}

static void values_derivatives_and_bounds_are_consistent(void **state) {
    IrFixture *fixture = *state;
    Problem *problem = compile_or_fail(fixture, "domain x in [0, 1]");
    const double x = 0.7, h = 1e-5;
    const struct {
        const char *text;
        double expected;
    } cases[] = {
        {"erfc(x)", erfc(x)},
        {"log10(x)", log10(x)},
        {"asinh(x)", asinh(x)},
        {"acosh(1 + x)", acosh(1 + x)},
        {"atanh(x)", atanh(x)},
        {"mod(-4*x, 1.5)", 0.2},
        {"gamma(-2*x)", tgamma(-2 * x)},
        {"besselj(0, 3*x)", j0(3 * x)},
        {"bessely(1, x)", y1(x)},
        {"besselj(2/3, x)", special_besselj(2.0 / 3, x)},
        {"besseli(0, x)", special_besseli(0, x)},
        {"besselk(1, x)", special_besselk(1, x)},
        {"re(hankel1(0, x)) + im(hankel2(1, x))", j0(x) - y1(x)},
        {"im(asinh(x + 1i) + acosh(-x + 1i) + atanh(x - 1i) + log10(1i - x))",
         cimag(casinh(x + I) + cacosh(I - x) + catanh(x - I) + clog(I - x) / M_LN10)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Expr *expr = parse_or_fail(fixture, problem, cases[i].text).items[0];
        assert_relative(value_at(expr, x, 0, 0), cases[i].expected, 1e-13);
        Interval range;
        interval_evaluator_run(interval_evaluator_create(&fixture->arena, &expr, 1), nullptr,
                               &(Interval){0.6, 0.72}, &range);
        assert_true(range.low <= cases[i].expected && cases[i].expected <= range.high);
        for (int order = 1; order <= 4; order++) {
            double expected = (value_at(expr, x + h, 0, 0) - value_at(expr, x - h, 0, 0)) / (2 * h);
            expr = expr_partial(problem->graph, expr, (Partial){.order = 1});
            assert_near(value_at(expr, x, 0, 0), expected, 1e-7 * (1 + fabs(expected)));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(half_integer_orders_are_elementary),
        cmocka_unit_test(the_hankel_integral_agrees_with_libm),
        cmocka_unit_test(wronskians_hold_for_any_order),
        cmocka_unit_test(polygamma_has_its_known_values),
        IR_TEST(values_derivatives_and_bounds_are_consistent),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
