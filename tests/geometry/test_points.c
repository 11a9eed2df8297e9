// How drawn points are spread.
#include "tests/geometry/fixtures.h"

static void points_are_determined_by_the_seed(void **state) {
    (void)state;
    Domain d = unit_cube(2);
    const Sampler *sampler = sampler_create(get_test_arena(), &d, set_boundary());
    for (int method = SAMPLE_RANDOM; method <= SAMPLE_GRID; method++) {
        double rows[3][40];
        for (uint64_t i = 0; i < 3; i++)
            sampler_draw_points(sampler, (SampleMethod)method, (Random){i / 2}, 10, rows[i]);
        assert_memory_equal(rows[0], rows[1], sizeof rows[0]);
        assert_int_equal(column_mean(&d, rows[0], 10, X, 1) == column_mean(&d, rows[2], 10, X, 1),
                         method == SAMPLE_GRID);
    }
}

static void any_point_count_is_sampled(void **state) {
    (void)state;
    Domain d = with_axis(make_domain(shape_difference(rect(0, 0, 4, 1), disk(1, 0.5, 0.1))),
                         AXIS_TIME, 0, 1);
    static const size_t counts[] = {0, 1, 2, 5, 17, 100, 2001};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        for (int method = SAMPLE_RANDOM; method <= SAMPLE_GRID; method++) {
            const double *rows = draw_points(&d, set_or(set_boundary(), set_slice(2, 0)),
                                             (SampleMethod)method, counts[i]);
            for (size_t j = 0; j < counts[i]; j++)
                assert_true(domain_contains(&d, rows + 5 * j, 0));
        }
    }
}

static void a_grid_is_the_centres_of_cells(void **state) {
    (void)state;
    Domain d = unit_cube(2);
    const double *rows = draw_points(&d, set_domain(), SAMPLE_GRID, 25);
    for (int i = 0; i < 25; i++) {
        int column = i / 5;
        assert_near(rows[4 * i + X], 0.1 + 0.2 * column, 1e-15);
        assert_near(rows[4 * i + Y], 0.1 + 0.2 * (i % 5), 1e-15);
    }
}

// The most points in any of the cells that cut two axes into these numbers of ranges.
static int get_max_cell_count(const double *rows, int count, int width, const int axes[2],
                              const int ranges[2]) {
    int cells[1024] = {0}, max_count = 0;
    for (const double *row = rows; row < rows + count * width; row += width) {
        int cell = (int)(row[axes[0]] * ranges[0]) * ranges[1] + (int)(row[axes[1]] * ranges[1]);
        max_count = ++cells[cell] > max_count ? cells[cell] : max_count;
    }
    return max_count;
}

static void sobol_points_are_stratified_in_50_dimensions(void **state) {
    (void)state;
    enum { AXES = 50, COUNT = 1024 };
    Domain d = unit_cube(AXES);
    const double *rows = draw_points(&d, set_domain(), SAMPLE_SOBOL, COUNT);
    for (int across = 1; across <= COUNT; across *= 2)
        assert_int_equal(get_max_cell_count(rows, COUNT, 2 * AXES, (int[]){X, Y},
                                            (int[]){across, COUNT / across}),
                         1);
    for (int a = 0; a < AXES; a++) {
        assert_int_equal(
            get_max_cell_count(rows, COUNT, 2 * AXES, (int[]){a, a}, (int[]){COUNT, 1}), 1);
        for (int b = 0; b < a; b++)
            assert_int_equal(
                get_max_cell_count(rows, COUNT, 2 * AXES, (int[]){a, b}, (int[]){2, 2}), COUNT / 4);
    }
}

static double error_of_mean_product(const Sampler *sampler, SampleMethod method, int axes) {
    enum { COUNT = 2048, DRAWS = 16 };
    double *rows = ARENA_ARRAY(get_test_arena(), double, COUNT * 2 * axes), squares = 0;
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        sampler_draw_points(sampler, method, (Random){seed}, COUNT, rows);
        double mean = 0;
        for (int i = 0; i < COUNT; i++) {
            double product = 1;
            for (int axis = 0; axis < axes; axis++)
                product *= 1 + 0.1 * (rows[2 * axes * i + axis] - 0.5);
            mean += product / COUNT;
        }
        squares += (mean - 1) * (mean - 1);
    }
    return sqrt(squares / DRAWS);
}

static void sobol_error_is_below_monte_carlo_error_in_50_dimensions(void **state) {
    (void)state;
    Domain d = unit_cube(50);
    const Sampler *sampler = sampler_create(get_test_arena(), &d, set_domain());
    assert_true(5 * error_of_mean_product(sampler, SAMPLE_SOBOL, 50) <
                error_of_mean_product(sampler, SAMPLE_RANDOM, 50));
}

static void round_shapes_are_uniform(void **state) {
    (void)state;
    enum { COUNT = 4096 };
    Domain flat = make_domain(disk(0, 0, 1)), unit_ball = make_domain(ball(0, 0, 0, 1));
    Domain oval = make_domain(ellipse(0, 0, 50, 1));
    for (int method = SAMPLE_RANDOM; method <= SAMPLE_GRID; method++) {
        double error = method == SAMPLE_RANDOM ? 0.02 : 0.002;
        const double *plate = draw_points(&flat, set_domain(), (SampleMethod)method, COUNT);
        const double *ball_points =
            draw_points(&unit_ball, set_domain(), (SampleMethod)method, COUNT);
        const double *sphere_points =
            draw_points(&unit_ball, set_boundary(), (SampleMethod)method, COUNT);
        for (int axis = 0; axis < 3; axis++) {
            assert_near(column_mean(&flat, plate, COUNT, axis % 2, 2), 0.25, error);
            assert_near(column_mean(&unit_ball, ball_points, COUNT, axis, 2), 0.2, error);
            assert_near(column_mean(&unit_ball, sphere_points, COUNT, axis, 2), 1.0 / 3, error);
        }
        // By length, not by angle, which would give a third.
        const double *rim = draw_points(&oval, set_boundary(), (SampleMethod)method, COUNT);
        assert_near(count_between(&oval, rim, COUNT, X, -25, 25), 0.5 * COUNT, error * COUNT);
    }
}

static void a_small_hole_in_a_large_plate_gets_points(void **state) {
    (void)state;
    const Shape *hole = disk(0, 0, 1e-3);
    Domain d = make_domain(shape_difference(rect(-100, -100, 100, 100), hole));
    assert_near(measure_set(&d, set_shape_boundary(hole)), 2e-3 * M_PI, 1e-12);
    const double *rows = draw_points(&d, set_shape_boundary(hole), SAMPLE_GRID, 100);
    for (const double *row = rows; row < rows + 400; row += 4) {
        assert_near(row[X], -1e-3 * row[2 + X], 1e-15);
        assert_near(row[Y], -1e-3 * row[2 + Y], 1e-15);
    }
    assert_int_equal(count_between(&d, rows, 100, Y, 0, 1), 50);
    rows = draw_points(&d, set_boundary(), SAMPLE_RANDOM, 100);
    assert_int_equal(count_between(&d, rows, 100, X, -1e-3, 1e-3), 4);
}

static void a_thin_channel_is_sampled_by_measure(void **state) {
    (void)state;
    enum { COUNT = 20000 };
    const Shape *tanks = shape_union(rect(-1, 0, 0, 1), rect(100, 0, 101, 1));
    Domain d = make_domain(shape_union(tanks, rect(0, 0.5, 100, 0.5001)));
    assert_near(
        count_between(&d, draw_points(&d, set_domain(), SAMPLE_SOBOL, COUNT), COUNT, X, 0, 100),
        COUNT * 0.01 / 2.01, 2);

    Domain ring = make_domain(shape_difference(disk(0, 0, 1), disk(0, 0, 1 - 1e-5)));
    const double *rows = draw_points(&ring, set_domain(), SAMPLE_SOBOL, COUNT);
    for (const double *row = rows; row < rows + 4 * COUNT; row += 4)
        assert_near(hypot(row[X], row[Y]), 1 - 0.5e-5, 0.50001e-5);
    assert_near(count_between(&ring, rows, COUNT, X, -0.5, 0.5), COUNT / 3.0, 0.003 * COUNT);
}

static void no_normal_is_averaged_at_a_corner(void **state) {
    (void)state;
    Domain d = make_domain(shape_difference(rect(-1, -1, 1, 1), rect(0, 0, 1, 1)));
    const Set *sets[] = {set_boundary(),
                         set_and(set_boundary_slice(X, 0), set_boundary_slice(Y, 0)),
                         set_boundary_slice(X, 1), set_and(set_slice(X, 1), set_slice(Y, 0))};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        const double *rows = draw_points(&d, sets[i], SAMPLE_GRID, 64);
        for (const double *row = rows; row < rows + 4 * 64; row += 4)
            assert_true(fabs(row[2 + X]) + fabs(row[2 + Y]) == 1 && row[2 + X] * row[2 + Y] == 0);
    }
}

static void a_shape_times_intervals_is_uniform_in_each(void **state) {
    (void)state;
    enum { COUNT = 4096, T = 3, NORMAL = 4 };
    Domain d = with_axis(with_axis(make_domain(disk(0, 0, 1)), AXIS_SPACE, 0, 3), AXIS_TIME, 2, 4);
    const double *rows = draw_points(&d, set_boundary(), SAMPLE_SOBOL, COUNT);
    assert_near(count_between(&d, rows, COUNT, NORMAL + Z, 1, 1), COUNT / 8.0, 1);
    assert_near(column_mean(&d, rows, COUNT, T, 1), 3, 1e-3);
    for (const double *row = rows; row < rows + 7 * COUNT; row += 7) {
        bool capped = row[Z] == 0 || row[Z] == 3;
        assert_near(row[NORMAL + X], capped ? 0 : row[X], 1e-14);
        assert_near(row[NORMAL + Z], capped ? row[Z] / 1.5 - 1 : 0, 0);
    }
    rows = draw_points(&d, set_domain(), SAMPLE_SOBOL, COUNT);
    double mixed = 0;
    for (const double *row = rows; row < rows + 7 * COUNT; row += 7)
        mixed += row[Y] * row[Y] * row[Z] * row[T] / COUNT;
    assert_near(mixed, 0.25 * 1.5 * 3, 5e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GEOMETRY_TEST(points_are_determined_by_the_seed),
        GEOMETRY_TEST(any_point_count_is_sampled),
        GEOMETRY_TEST(a_grid_is_the_centres_of_cells),
        GEOMETRY_TEST(sobol_points_are_stratified_in_50_dimensions),
        GEOMETRY_TEST(sobol_error_is_below_monte_carlo_error_in_50_dimensions),
        GEOMETRY_TEST(round_shapes_are_uniform),
        GEOMETRY_TEST(a_small_hole_in_a_large_plate_gets_points),
        GEOMETRY_TEST(a_thin_channel_is_sampled_by_measure),
        GEOMETRY_TEST(no_normal_is_averaged_at_a_corner),
        GEOMETRY_TEST(a_shape_times_intervals_is_uniform_in_each),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
