// What sets mean, on boxes and on shapes.
#include "tests/geometry/fixtures.h"

static const Sampler *create_sampler(const Domain *domain, const Set *set) {
    return sampler_create(get_test_arena(), domain, set);
}

static void assert_set(const Domain *domain, const Set *set, int dimension, double measure) {
    const Sampler *sampler = create_sampler(domain, set);
    assert_non_null(sampler);
    assert_int_equal(sampler_dimension(sampler), dimension);
    assert_near(sampler_measure(sampler), measure, 1e-8 * measure);
}

static void assert_row(const double *row, int width, const double *expected) {
    for (int i = 0; i < width; i++)
        assert_near(row[i], expected[i], 1e-12);
}

static void sets_of_a_box(void **state) {
    (void)state;
    Domain d = with_axis(with_axis(make_domain(nullptr), AXIS_SPACE, 0, 2), AXIS_SPACE, 0, 1);
    assert_set(&d, set_domain(), 2, 2);
    assert_set(&d, set_boundary(), 1, 6);
    assert_set(&d, set_except(set_boundary(), set_boundary_slice(Y, 1)), 1, 4);
    assert_set(&d, set_or(set_boundary_slice(X, 0), set_boundary_slice(X, 2)), 1, 2);
    assert_set(&d, set_or(set_boundary(), set_boundary_slice(X, 0)), 1, 6);
    assert_set(&d, set_except(set_boundary(), set_slice(X, 1)), 1, 6);
    assert_set(&d, set_boundary_slice(X, 1), 0, 2);
    assert_set(&d, set_slice(X, 1), 1, 1);
    assert_set(&d, set_and(set_boundary_slice(X, 0), set_boundary_slice(Y, 0)), 0, 1);
    assert_null(create_sampler(&d, set_slice(X, 2.001)));
    assert_null(create_sampler(&d, set_and(set_slice(X, 0), set_slice(X, 1))));
    assert_null(create_sampler(&d, set_except(set_boundary_slice(X, 0), set_boundary())));
    assert_null(create_sampler(&d, set_and(set_boundary_slice(X, 1), set_slice(Y, 0.5))));
    assert_true(sampler_on_boundary(create_sampler(&d, set_slice(X, 0))));
    assert_false(sampler_on_boundary(create_sampler(&d, set_slice(X, 1))));
    assert_int_equal(sampler_free_axes(create_sampler(&d, set_boundary_slice(X, 0))), 1 << Y);
}

static void faces_have_their_own_normals(void **state) {
    (void)state;
    Domain d = unit_cube(2);
    const double *rows = draw_points(&d, set_boundary(), SAMPLE_RANDOM, 128);
    for (int axis = 0; axis < 2; axis++) {
        for (int end = 0; end < 2; end++) {
            assert_int_equal(count_between(&d, rows, 128, axis, end, end), 32);
            assert_int_equal(count_between(&d, rows, 128, 2 + axis, 2 * end - 1, 2 * end - 1), 32);
        }
    }
    assert_row(draw_points(&d, set_and(set_boundary_slice(X, 1), set_boundary_slice(Y, 0)),
                           SAMPLE_SOBOL, 1),
               4, (double[]){1, 0, 1, 0});
    assert_int_equal(count_between(&d, draw_points(&d, set_boundary_slice(X, 0), SAMPLE_SOBOL, 50),
                                   50, 2, -1, -1),
                     50);
}

static void time_and_varied_axes_are_not_boundary(void **state) {
    (void)state;
    Domain d = with_axis(with_axis(unit_cube(1), AXIS_TIME, 0, 3), AXIS_VARIED, 1, 6);
    assert_set(&d, set_boundary(), 2, 30);
    assert_set(&d, set_slice(1, 0), 2, 5);
    assert_set(&d, set_and(set_boundary(), set_slice(1, 0)), 1, 10);
    assert_false(sampler_on_boundary(create_sampler(&d, set_slice(1, 0))));

    Domain line = with_axis(make_domain(nullptr), AXIS_TIME, 1, 5);
    assert_set(&line, set_domain(), 1, 4);
    assert_set(&line, set_slice(0, 1), 0, 1);
    assert_null(create_sampler(&line, set_boundary()));
    assert_null(create_sampler(&line, set_slice(0, 0)));
}

static void periodic_axes_have_no_boundary(void **state) {
    (void)state;
    Domain line = with_period(unit_cube(1), X), square = with_period(unit_cube(2), X);
    Domain cell =
        with_period(make_domain(shape_difference(rect(0, 0, 1, 1), disk(0.5, 0.5, 0.25))), X);
    assert_null(create_sampler(&line, set_boundary()));
    assert_set(&square, set_boundary(), 1, 2);
    assert_set(&cell, set_boundary(), 1, 2 + M_PI / 2);
}

static void a_slice_missed_by_rounding_is_the_bound(void **state) {
    (void)state;
    Domain d = with_axis(make_domain(nullptr), AXIS_SPACE, 0, 0.3),
           plate = make_domain(rect(0, 0, 0.3, 1));
    const double *row = draw_points(&d, set_boundary_slice(X, 0.1 + 0.2), SAMPLE_RANDOM, 1);
    assert_true(row[0] == 0.3 && row[1] == 1);
    row = draw_points(&plate, set_boundary_slice(X, 0.1 + 0.2), SAMPLE_RANDOM, 1);
    assert_true(row[0] == 0.3 && row[2] == 1);
}

static void many_axes(void **state) {
    (void)state;
    Domain d = unit_cube(MAX_AXES);
    assert_set(&d, set_boundary(), MAX_AXES - 1, 2 * MAX_AXES);
    assert_true(sampler_free_axes(create_sampler(&d, set_domain())) == UINT64_MAX);
    const double *rows = draw_points(&d, set_boundary(), SAMPLE_SOBOL, 256);
    assert_int_equal(count_between(&d, rows, 256, MAX_AXES - 1, 1, 1), 2);
}

static void every_part_gets_points(void **state) {
    (void)state;
    Domain d = unit_cube(2);
    const Set *point = set_and(set_slice(X, 0.5), set_slice(Y, 0.5));
    const double *rows =
        draw_points(&d, set_or(point, set_boundary_slice(X, 0)), SAMPLE_RANDOM, 100);
    assert_in_range(count_between(&d, rows, 100, X, 0.5, 0.5), 1, 5);

    Domain strip = with_axis(with_axis(make_domain(nullptr), AXIS_SPACE, 0, 1e4), AXIS_SPACE, 0, 1);
    rows = draw_points(&strip, set_boundary(), SAMPLE_RANDOM, 64);
    assert_int_equal(count_between(&strip, rows, 64, X, 0, 0), 4);

    // Seconds and metres cannot be compared, so neither part may starve the other.
    Domain hours = with_axis(unit_cube(1), AXIS_TIME, 0, 36000);
    rows = draw_points(&hours, set_or(set_boundary(), set_slice(1, 0)), SAMPLE_RANDOM, 90);
    assert_int_equal(count_between(&hours, rows, 90, 1, 0, 0), 30);
}

static void isolated_points_are_cycled(void **state) {
    (void)state;
    Domain d = unit_cube(1);
    assert_int_equal(
        sampler_point_count(create_sampler(&d, set_or(set_boundary(), set_slice(X, 0)))), 2);
    assert_row(draw_points(&d, set_boundary(), SAMPLE_RANDOM, 3), 6,
               (double[]){0, -1, 1, 1, 0, -1});
}

static void sets_of_a_quarter_ring(void **state) {
    (void)state;
    const Shape *bore = disk(0, 0, 1), *rim = disk(0, 0, 2);
    Domain d = make_domain(shape_intersection(shape_difference(rim, bore), rect(0, 0, 10, 10)));
    assert_set(&d, set_shape_boundary(bore), 1, M_PI / 2);
    assert_set(&d, set_except(set_boundary(), set_shape_boundary(bore)), 1, M_PI + 2);
    assert_set(&d, set_or(set_boundary_slice(X, 0), set_boundary_slice(Y, 0)), 1, 2);
    assert_set(&d, set_boundary_slice(X, 0.5), 0, 2);
    assert_set(&d, set_slice(X, 0.5), 1, sqrt(3.75) - sqrt(0.75));
    assert_true(sampler_on_boundary(create_sampler(&d, set_slice(X, 0))));
    assert_int_equal(sampler_free_axes(create_sampler(&d, set_boundary_slice(X, 0))), 1 << Y);
    assert_null(create_sampler(&d, set_and(set_slice(X, 0), set_slice(Y, 0))));
    // The corner takes the normal of the face that is named.
    const Set *corner = set_and(set_shape_boundary(bore), set_boundary_slice(X, 0));
    assert_set(&d, corner, 0, 1);
    assert_row(draw_points(&d, corner, SAMPLE_RANDOM, 1), 4, (double[]){0, 1, 0, -1});
}

static void tangent_slices(void **state) {
    (void)state;
    Domain round = make_domain(disk(0, 0, 1)), unit_ball = make_domain(ball(0, 0, 0, 1));
    Domain tip = make_domain(polygon(3, (double[]){0, 0, 2, 1, 0, 2}));
    Domain horizontal_cylinder = make_domain(cylinder(0, 0, 0, 3, 0, 0, 1));
    assert_row(draw_points(&round, set_boundary_slice(X, 1), SAMPLE_RANDOM, 1), 4,
               (double[]){1, 0, 1, 0});
    assert_set(&tip, set_boundary_slice(X, 2), 0, 1);
    assert_row(draw_points(&unit_ball, set_boundary_slice(Z, -1), SAMPLE_RANDOM, 1), 6,
               (double[]){0, 0, -1, 0, 0, -1});
    assert_set(&horizontal_cylinder, set_boundary_slice(Z, 1), 1, 3);
}

static void outlines_that_are_not_in_the_domain(void **state) {
    (void)state;
    const Set *inlet = set_shape_boundary(rect(-1, 0.25, 0, 0.5));
    Domain shape = make_domain(rect(0, 0, 1, 1)), square = unit_cube(2);
    assert_set(&shape, inlet, 1, 0.25);
    assert_set(&square, set_except(set_boundary(), inlet), 1, 3.75);
    assert_null(create_sampler(&shape, set_shape_boundary(disk(0.5, 0.5, 0.1))));
}

static void two_outlines_meet_in_corners_and_edges(void **state) {
    (void)state;
    const Shape *left = disk(0, 0, 1), *right = disk(1, 0, 1);
    const Shape *block = box(-2, -2, 0, 2, 2, 1), *bore = cylinder(0, 0, -1, 0, 0, 2, 1);
    Domain pair = make_domain(shape_union(left, right)),
           drilled = make_domain(shape_difference(block, bore));
    assert_set(&pair, set_and(set_shape_boundary(left), set_shape_boundary(right)), 0, 2);
    assert_set(&drilled, set_and(set_shape_boundary(block), set_shape_boundary(bore)), 1, 4 * M_PI);
}

static void an_extruded_shape_has_end_caps(void **state) {
    (void)state;
    const Shape *rim = disk(0, 0, 1);
    Domain d = with_axis(with_axis(make_domain(rim), AXIS_SPACE, 0, 3), AXIS_TIME, 0, 2);
    assert_set(&d, set_domain(), 4, 6 * M_PI);
    assert_set(&d, set_boundary(), 3, 16 * M_PI);
    assert_set(&d, set_shape_boundary(rim), 3, 12 * M_PI);
    assert_set(&d, set_boundary_slice(Z, 3), 3, 2 * M_PI);
    assert_set(&d, set_boundary_slice(Z, 1), 2, 4 * M_PI);
    assert_set(&d, set_boundary_slice(X, 0), 2, 20);
    assert_int_equal(count_between(&d, draw_points(&d, set_boundary_slice(Z, 3), SAMPLE_SOBOL, 20),
                                   20, 4 + Z, 1, 1),
                     20);
}

static void slices_of_a_solid(void **state) {
    (void)state;
    const Shape *bore = cylinder(0, 0, -1, 0, 0, 2, 0.5);
    Domain d = make_domain(shape_difference(box(-1, -1, 0, 1, 1, 1), bore));
    assert_set(&d, set_boundary_slice(Z, 1), 2, 4 - M_PI / 4);
    assert_set(&d, set_slice(Z, 0.5), 2, 4 - M_PI / 4);
    assert_set(&d, set_boundary_slice(Z, 0.5), 1, 8 + M_PI);
    assert_set(&d, set_shape_boundary(bore), 2, M_PI);
    assert_set(&d, set_and(set_shape_boundary(bore), set_boundary_slice(Z, 1)), 1, M_PI);
    assert_set(&d, set_and(set_shape_boundary(bore), set_boundary_slice(X, 0)), 1, 2);
    assert_set(
        &d, set_except(set_boundary(), set_or(set_boundary_slice(Z, 0), set_boundary_slice(Z, 1))),
        2, 8 + M_PI);
    assert_set(&d, set_and(set_slice(Y, 0), set_slice(Z, 0.5)), 1, 1);
    assert_set(&d, set_and(set_boundary_slice(Y, 0), set_boundary_slice(Z, 0.5)), 0, 4);
}

static void huge_sets_are_refused(void **state) {
    (void)state;
    const Set *corners = set_boundary(), *doubled = set_boundary();
    assert_null(set_validate(get_test_arena(), corners));
    for (int i = 0; i < 60; i++) {
        corners = set_and(corners, set_or(set_slice(i, 0), set_slice(i, 1)));
        doubled = set_and(doubled, doubled);
    }
    assert_non_null(set_validate(get_test_arena(), corners));
    assert_non_null(set_validate(get_test_arena(), doubled));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GEOMETRY_TEST(sets_of_a_box),
        GEOMETRY_TEST(faces_have_their_own_normals),
        GEOMETRY_TEST(time_and_varied_axes_are_not_boundary),
        GEOMETRY_TEST(periodic_axes_have_no_boundary),
        GEOMETRY_TEST(a_slice_missed_by_rounding_is_the_bound),
        GEOMETRY_TEST(many_axes),
        GEOMETRY_TEST(every_part_gets_points),
        GEOMETRY_TEST(isolated_points_are_cycled),
        GEOMETRY_TEST(sets_of_a_quarter_ring),
        GEOMETRY_TEST(tangent_slices),
        GEOMETRY_TEST(outlines_that_are_not_in_the_domain),
        GEOMETRY_TEST(two_outlines_meet_in_corners_and_edges),
        GEOMETRY_TEST(an_extruded_shape_has_end_caps),
        GEOMETRY_TEST(slices_of_a_solid),
        GEOMETRY_TEST(huge_sets_are_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
