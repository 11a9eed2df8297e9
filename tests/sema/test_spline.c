#include "sema/spline.h"
#include "support/random.h"
#include "tests/ir/ir_fixture.h"

enum { MAX_ROWS = 512 };

typedef struct {
    double x[MAX_ROWS], y[MAX_ROWS], k[MAX_ROWS];
    size_t count;
    bool unlimited;
} Rows;

static void add_row(Rows *rows, double x, double y, double k) {
    rows->x[rows->count] = x;
    rows->y[rows->count] = y;
    rows->k[rows->count++] = k;
}

// Over the unit square.
static const Expr *interpolate(IrFixture *fixture, const Rows *rows, bool periodic) {
    Axis axes[] = {{"x", AXIS_SPACE, 0, 1, periodic, {0}}, {"y", AXIS_SPACE, 0, 1, false, {0}}};
    Table table = {.name = "k.csv",
                   .column_names = (const char *[]){"x", "y", "k"},
                   .column_count = 3,
                   .row_count = rows->count,
                   .columns = (const double *[]){rows->x, rows->y, rows->k}};
    return spline_interpolate(fixture->graph, &(Domain){axes, 2, 2, nullptr},
                              &(SplineRequest){&table, 2, .unlimited = rows->unlimited},
                              &fixture->diagnostics);
}

static double bicubic(double x, double y) {
    return (x * x * x - 2 * x + 1) * (y * y * y + y * y - 3) + x * x * y;
}

static void unlimited_splines_reproduce_cubics_on_an_uneven_shuffled_grid(void **state) {
    static const double xs[] = {0.35, 0, 1, 0.1, 0.8, 0.4}, ys[] = {1, 0.2, 0, 0.7};
    IrFixture *fixture = *state;
    Rows rows = {.unlimited = true};
    for (int i = 0; i < 24; i++) {
        int cell = i * 7 % 24;
        add_row(&rows, xs[cell / 4], ys[cell % 4], bicubic(xs[cell / 4], ys[cell % 4]));
    }
    const Expr *spline = interpolate(fixture, &rows, false);
    const Expr *mixed = expr_partial(fixture->graph, spline, (Partial){3, {0, 0, 1}});
    Random random = {4};
    for (int i = 0; i < 30; i++) {
        double x = i ? random_uniform(&random) : 1, y = random_uniform(&random);
        assert_near(value_at(spline, x, y, 0), bicubic(x, y), 1e-12);
        assert_near(value_at(mixed, x, y, 0), 6 * x * (3 * y * y + 2 * y) + 2, 1e-9);
    }
}

static void two_and_three_rows_give_a_line_and_a_parabola(void **state) {
    Rows rows = {.x = {0, 1, 0.25}, .k = {0, 1, 0.0625}, .count = 2};
    assert_near(value_at(interpolate(*state, &rows, false), 0.6, 0.3, 0), 0.6, 1e-15);
    rows.count = 3;
    assert_near(value_at(interpolate(*state, &rows, false), 0.6, 0.3, 0), 0.36, 1e-15);
}

static void periodic_data_close_smoothly(void **state) {
    IrFixture *fixture = *state;
    // With the last point, without it, and at the centres of cells.
    for (int layout = 0; layout < 3; layout++) {
        Rows rows = {0};
        for (int i = 0; i < 20 + (layout == 0); i++) {
            double x = (i + 0.5 * (layout == 2)) / 20;
            add_row(&rows, x, 0, sin(2 * M_PI * x + 1));
        }
        const Expr *spline = interpolate(fixture, &rows, true);
        for (int i = 0; i <= 70; i++)
            assert_near(value_at(spline, i / 70.0, 0, 0), sin(2 * M_PI * i / 70 + 1), 5e-5);
        const Expr *curvature = expr_partial(fixture->graph, spline, (Partial){.order = 2});
        assert_near(value_at(curvature, 1e-12, 0, 0), value_at(curvature, 1 - 1e-12, 0, 0), 1e-8);
    }
}

static void steps_and_plateaus_do_not_overshoot(void **state) {
    static const Rows cases[] = {
        {.x = {0, 0.03, 0.0301, 0.36, 0.3601, 1}, .k = {0, 0, 100, 100, 0, 0}, .count = 6},
        {.x = {0, 0.2, 0.4, 0.6, 0.8, 1}, .k = {0.04, 0.04, 0.04, 50, 50, 50}, .count = 6},
        {.x = {0, 0.2, 0.4, 0.6, 0.8, 1}, .k = {0, 50, 100, 100, 50, 0}, .count = 6},
        {.x = {0, 0.01, 0.99, 1}, .k = {0, 100, 100, 0}, .count = 4},
        {.x = {0, 0.001, 1}, .k = {0, 100, 0}, .count = 3},
        {.x = {0, 0.25, 0.5, 0.75, 1}, .k = {0, 0, 7, 0, 0}, .count = 5},
        {.x = {0, 0.1, 0.2, 0.21, 0.6, 1}, .k = {0, 1, 2, 90, 91, 500}, .count = 6},
    };
    for (size_t c = 0; c < 2 * COUNT_OF(cases); c++) {
        const Rows *rows = &cases[c / 2];
        const Expr *spline = interpolate(*state, rows, c % 2);
        for (size_t i = 0; i + 1 < rows->count; i++)
            for (int step = 0; step <= 20; step++) {
                double x = rows->x[i] + step * (rows->x[i + 1] - rows->x[i]) / 20;
                assert_near(value_at(spline, x, 0, 0), (rows->k[i] + rows->k[i + 1]) / 2,
                            fabs(rows->k[i + 1] - rows->k[i]) / 2 + 1e-11);
            }
    }
}

static void a_step_does_not_disturb_a_ramp(void **state) {
    Rows rows = {0};
    for (int i = 0; i <= 20; i++)
        add_row(&rows, i / 20.0, 0, i / 20.0 + (i > 10 ? 1000 : 0));
    const Expr *spline = interpolate(*state, &rows, false);
    for (int i = 0; i <= 50; i++)
        assert_near(value_at(spline, i / 100.0, 0, 0), i / 100.0, 1e-10);
}

// Each value is at least those below it and to its left, with plateaus and steps of all sizes.
static void monotone_grids_stay_within_their_corners(void **state) {
    enum { SIDE = 6 };
    IrFixture *fixture = *state;
    static const double knots[SIDE] = {0, 0.1, 0.11, 0.5, 0.8, 1};
    Random random = {3};
    for (int trial = 0; trial < 20; trial++) {
        Rows rows = {0};
        for (int i = 0; i < SIDE * SIDE; i++) {
            double base = fmax(i % SIDE ? rows.k[i - 1] : 0, i >= SIDE ? rows.k[i - SIDE] : 0);
            double rise = pow(10, 4 * random_uniform(&random) - 2);
            add_row(&rows, knots[i % SIDE], knots[i / SIDE],
                    base + (random_uniform(&random) < 0.5 ? rise : 0));
        }
        const Expr *spline = interpolate(fixture, &rows, false);
        Interpreter *interpreter = interpreter_create(&fixture->arena, &spline, 1);
        for (int sample = 0; sample < 2000; sample++) {
            int i = sample % (SIDE - 1), j = sample / (SIDE - 1) % (SIDE - 1);
            double point[] = {knots[i] + random_uniform(&random) * (knots[i + 1] - knots[i]),
                              knots[j] + random_uniform(&random) * (knots[j + 1] - knots[j])};
            double low = rows.k[j * SIDE + i], high = rows.k[(j + 1) * SIDE + i + 1], value = NAN;
            interpreter_run(interpreter, &(Environment){.coordinates = point}, &value);
            assert_near(value, (low + high) / 2, (high - low) / 2 + 1e-9);
        }
    }
}

static double evaluate_smooth_case(int index, double x, double y) {
    const double values[] = {sin(M_PI * x) * sin(M_PI * y),
                             cos(M_PI * x) * cos(2 * M_PI * y),
                             sin(5 * x + 3 * y + 1),
                             exp(-8 * (pow(x - 0.43, 2) + pow(y - 0.6, 2))),
                             exp(x) * y * y,
                             1 + x * y};
    return values[index];
}

static double get_smooth_case_error(IrFixture *fixture, int index, int intervals, bool unlimited) {
    Rows rows = {.unlimited = unlimited};
    for (int i = 0; i <= intervals; i++)
        for (int j = 0; j <= intervals; j++) {
            double x = (double)i / intervals, y = (double)j / intervals;
            add_row(&rows, x, y, evaluate_smooth_case(index, x, y));
        }
    const Expr *spline = interpolate(fixture, &rows, false);
    Interpreter *interpreter = interpreter_create(&fixture->arena, &spline, 1);
    Random random = {1};
    // Case 2 has extrema within the end intervals, where its rows are monotone.
    double error = 0, margin = index == 2 ? 2.0 / intervals : 0;
    for (int sample = 0; sample < 3000; sample++) {
        double point[2], value = NAN;
        for (int axis = 0; axis < 2; axis++)
            point[axis] = margin + (1 - 2 * margin) * random_uniform(&random);
        interpreter_run(interpreter, &(Environment){.coordinates = point}, &value);
        error = fmax(error, fabs(value - evaluate_smooth_case(index, point[0], point[1])));
    }
    return error;
}

static void smooth_data_keep_their_accuracy(void **state) {
    for (int index = 0; index < 6; index++)
        for (int intervals = 19; intervals <= 20; intervals++)
            assert_near(get_smooth_case_error(*state, index, intervals, false), 0,
                        2 * get_smooth_case_error(*state, index, intervals, true) + 1e-14);
}

static void invalid_tables_are_reported(void **state) {
    static const struct {
        Rows rows;
        const char *message;
    } cases[] = {
        {{{0, 1, 1}, {0}, {1, 2, 3}, 3, false},
         "lines 2 and 3 of k.csv give different values at x = 1"},
        {{{0, 1, 0}, {0, 0, 1}, {0}, 3, false}, "no value at x = 1, y = 1"},
        {{{0, 0.4, 0.8}, {0}, {0}, 3, false}, "covers x from 0 to 0.8"},
        {{{0, 0.4, 1}, {0.3, 1, 0}, {0}, 3, false}, "scattered"},
        {{{0, NAN, 1}, {0}, {0}, 3, false}, "k.csv:2: column 'x'"},
        {{{0}, {0}, {0}, 1, false}, "two or more different values"},
        {{{0, 1}, {0}, {NAN, NAN}, 2, false}, "is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(interpolate(*state, &cases[i].rows, false));
        assert_reported(*state, cases[i].message);
    }
}

static void an_empty_cell_in_one_dimension_is_skipped(void **state) {
    Rows rows = {.x = {0, 0.5, 1}, .k = {0, NAN, 2}, .count = 3};
    assert_near(value_at(interpolate(*state, &rows, false), 0.5, 0, 0), 1, 1e-15);
    assert_reported(*state, "skipped");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(unlimited_splines_reproduce_cubics_on_an_uneven_shuffled_grid),
        IR_TEST(two_and_three_rows_give_a_line_and_a_parabola),
        IR_TEST(periodic_data_close_smoothly),
        IR_TEST(steps_and_plateaus_do_not_overshoot),
        IR_TEST(a_step_does_not_disturb_a_ramp),
        IR_TEST(monotone_grids_stay_within_their_corners),
        IR_TEST(smooth_data_keep_their_accuracy),
        IR_TEST(invalid_tables_are_reported),
        IR_TEST(an_empty_cell_in_one_dimension_is_skipped),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
