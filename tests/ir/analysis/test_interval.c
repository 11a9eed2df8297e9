#include "ir/analysis/interval.h"
#include "tests/ir/ir_fixture.h"
#include "tests/ir/random_expr.h"

static Interval bound_on_box(IrFixture *fixture, const Expr *expr, const Interval *box) {
    Interval range;
    interval_evaluator_run(interval_evaluator_create(&fixture->arena, &expr, 1), nullptr, box,
                           &range);
    return range;
}

static void bounds_enclose_the_values_of_random_expressions(void **state) {
    IrFixture *fixture = *state;
    const Expr *leaves[] = {fixture->x, fixture->y, fixture->z};
    ExprGenerator generator = {fixture->graph, {7}, leaves, nullptr, COUNT_OF(leaves), true};
    Random *random = &generator.random;
    for (int trial = 0; trial < 1000; trial++) {
        const Expr *expr = random_expr(&generator, 1 + trial % 4).expr;
        Interval box[3];
        for (int axis = 0; axis < 3; axis++) {
            box[axis].low = 6 * random_uniform(random) - 4;
            box[axis].high = box[axis].low + pow(10, 1 - 3 * random_uniform(random));
        }
        Interval range = bound_on_box(fixture, expr, box);
        for (int sample = 0; sample < 10; sample++) {
            double p[3];
            for (int axis = 0; axis < 3; axis++)
                p[axis] = box[axis].low + random_uniform(random) * (box[axis].high - box[axis].low);
            double value = value_at(expr, p[0], p[1], p[2]), tolerance = 1e-9 * (1 + fabs(value));
            assert_true(range.low - tolerance <= value && value <= range.high + tolerance);
            Interval point =
                bound_on_box(fixture, expr, (Interval[]){{p[0], p[0]}, {p[1], p[1]}, {p[2], p[2]}});
            assert_near(point.low, value, tolerance);
            assert_near(point.high, value, tolerance);
        }
    }
}

static void single_occurrences_give_exact_ranges(void **state) {
    IrFixture *fixture = *state;
    Problem *problem = compile_or_fail(fixture, "domain x in [-1, 2], y in [0, 4]; field u");
    const struct {
        const char *text;
        Interval expected;
    } cases[] = {
        {"x^2 - y", {-4, 4}},
        {"x^3", {-1, 8}},
        {"sin(x)", {sin(-1), 1}},
        {"cos(y)", {-1, 1}},
        {"1/x", {-INFINITY, INFINITY}},
        {"1/y", {0.25, INFINITY}},
        {"1/x^2", {0.25, INFINITY}},
        {"sqrt(x)", {0, M_SQRT2}},
        {"2^x", {0.5, 4}},
        {"tan(x)", {-INFINITY, INFINITY}},
        {"atan2(y, x)", {0, M_PI}},
        {"tanh(u)", {-1, 1}},
        {"if(x < 3 and not y < 0, y, 9)", {0, 4}},
        {"if(x < 0 or y > 5, y, 9)", {0, 9}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Interval actual =
            bound_on_box(fixture, parse_or_fail(fixture, problem, cases[i].text).items[0],
                         (Interval[]){{-1, 2}, {0, 4}});
        assert_near(atan(actual.low), atan(cases[i].expected.low), 1e-15);
        assert_near(atan(actual.high), atan(cases[i].expected.high), 1e-15);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(bounds_enclose_the_values_of_random_expressions),
        IR_TEST(single_occurrences_give_exact_ranges),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
