// Shapes with known measures, and shapes that are refused.
#include "tests/geometry/fixtures.h"

#include <string.h>

static void assert_measures_within(const Shape *shape, double inside, double perimeter,
                                   double error) {
    Domain domain = make_domain(shape);
    assert_near(measure_set(&domain, set_domain()), inside, error * inside);
    assert_near(measure_set(&domain, set_boundary()), perimeter, error * perimeter);
}

static void assert_measures(const Shape *shape, double inside, double perimeter) {
    assert_measures_within(shape, inside, perimeter, 1e-8);
}

static void assert_invalid(const Shape *shape, const char *expected) {
    const char *error = shape_validate(get_test_arena(), shape);
    assert_string_equal(error && strstr(error, expected) ? expected : "another answer", expected);
}

static void primitives(void **state) {
    (void)state;
    assert_measures(rect(3, 1, 1, 2), 2, 6);
    assert_measures(disk(1, -2, 3), 9 * M_PI, 6 * M_PI);
    assert_measures(ellipse(0, 0, 2, 1), 2 * M_PI, 9.688448220547675);
    assert_measures(polygon(3, (double[]){0, 0, 4, 0, 0, 3}), 6, 12);
    assert_measures(polygon(3, (double[]){0, 0, 0, 3, 4, 0}), 6, 12);
    assert_measures(polygon(5, (double[]){0, 0, 1, 0, 2, 0, 2, 1, 0, 1}), 2, 6);
    assert_measures(box(0, 0, 0, 1, 2, 3), 6, 22);
    assert_measures(ball(1, 2, 3, 2), 32 * M_PI / 3, 16 * M_PI);
    assert_measures(cylinder(0, 0, 0, 0, 3, 0, 1), 3 * M_PI, 8 * M_PI);
    assert_measures_within(cylinder(0, 0, 0, 1, 2, 2, 1), 3 * M_PI, 8 * M_PI, 1e-5);
}

static void overlaps_in_2d(void **state) {
    (void)state;
    const Shape *left = disk(0, 0, 1), *right = disk(1, 0, 1);
    double lens = 2 * M_PI / 3 - sqrt(3) / 2;
    assert_measures(shape_intersection(left, right), lens, 4 * M_PI / 3);
    assert_measures(shape_union(left, right), 2 * M_PI - lens, 8 * M_PI / 3);
    assert_measures(shape_difference(left, right), M_PI - lens, 2 * M_PI);
    assert_measures(shape_union(left, disk(5, 0, 1)), 2 * M_PI, 4 * M_PI);
}

static void overlaps_in_3d(void **state) {
    (void)state;
    const Shape *unit_ball = ball(0, 0, 0, 1), *upright = cylinder(0, 0, -2, 0, 0, 2, 0.6);
    assert_measures(shape_intersection(unit_ball, ball(1, 0, 0, 1)), 5 * M_PI / 12, 2 * M_PI);
    assert_measures(shape_intersection(unit_ball, box(0, 0, 0, 2, 2, 2)), M_PI / 6, 5 * M_PI / 4);
    // A cap cut off along each axis, since the three are not handled alike.
    assert_measures(shape_intersection(unit_ball, box(0.5, -2, -2, 2, 2, 2)), 5 * M_PI / 24,
                    7 * M_PI / 4);
    assert_measures(shape_intersection(unit_ball, box(-2, 0.5, -2, 2, 2, 2)), 5 * M_PI / 24,
                    7 * M_PI / 4);
    assert_measures(shape_intersection(unit_ball, box(-2, -2, 0.5, 2, 2, 2)), 5 * M_PI / 24,
                    7 * M_PI / 4);
    // Beads, and Steinmetz's solid.
    assert_measures(shape_difference(unit_ball, upright), M_PI * pow(1.6, 3) / 6, 5.12 * M_PI);
    assert_measures_within(shape_difference(unit_ball, cylinder(-2, 0, 0, 2, 0, 0, 0.6)),
                           M_PI * pow(1.6, 3) / 6, 5.12 * M_PI, 1e-3);
    assert_measures_within(shape_intersection(upright, cylinder(-2, 0, 0, 2, 0, 0, 0.6)),
                           16 * 0.216 / 3, 16 * 0.36, 1e-4);
}

static void seams_are_not_boundary(void **state) {
    (void)state;
    const Shape *square = rect(0, 0, 1, 1), *cube = box(0, 0, 0, 1, 1, 1);
    assert_measures(shape_union(square, rect(1, 0, 2, 1)), 2, 6);
    assert_measures(shape_union(square, rect(1, 0.5, 2, 3)), 3.5, 10);
    assert_measures(shape_union(square, square), 1, 4);
    assert_measures(shape_union(square, disk(1, 0.5, 0.5)), 1 + M_PI / 8, 3 + M_PI / 2);
    assert_measures(shape_union(shape_difference(square, disk(0.5, 0.5, 0.2)), disk(0.5, 0.5, 0.2)),
                    1, 4);
    assert_measures(shape_union(cube, box(1, 0, 0, 2, 1, 1)), 2, 10);
    assert_measures(shape_union(cylinder(0, 0, 0, 1, 0, 0, 1), cylinder(1, 0, 0, 3, 0, 0, 1)),
                    3 * M_PI, 8 * M_PI);
    Domain pair = make_domain(shape_union(square, rect(1, 0, 2, 1)));
    assert_true(domain_contains(&pair, (double[]){1, 0.5}, 0));
    assert_near(measure_set(&pair, set_shape_boundary(square)), 3, 1e-12);
}

static void coinciding_edges_leave_no_sliver(void **state) {
    (void)state;
    const Shape *notched = shape_difference(rect(0, 0, 0.1 + 0.2, 1), rect(0.1, 0.5, 0.3, 1));
    assert_measures(notched, 0.2, 2.6);
    assert_measures(shape_union(rect(0, 0, 0.3, 1), rect(0.1 + 0.2, 0, 1, 1)), 1, 4);
    assert_measures(shape_difference(box(0, 0, 0, 2, 2, 1), cylinder(1, 1, 0, 1, 1, 1, 0.5)),
                    4 - M_PI / 4, 16 + M_PI / 2);
    Domain d = make_domain(notched);
    assert_false(domain_contains(&d, (double[]){0.2, 1}, 1e-3));
    assert_false(domain_contains(&d, (double[]){0.3, 1}, 1e-3));
}

static void cusps_belong_to_the_shape(void **state) {
    (void)state;
    const Shape *corners = shape_difference(rect(-1, -1, 1, 1), disk(0, 0, 1));
    assert_measures(corners, 4 - M_PI, 8 + 2 * M_PI);
    Domain d = make_domain(corners),
           hollow = make_domain(shape_difference(ball(0, 0, 0, 4), ball(-1, 0, 0, 3)));
    assert_true(domain_contains(&d, (double[]){1, 0}, 0));
    assert_true(domain_contains(&d, (double[]){1e-6, -1}, 0));
    assert_false(domain_contains(&d, (double[]){0.99, 0}, 1e-3));
    assert_true(hollow.axes[X].low == -4);
}

static void a_tangent_face_gets_no_points(void **state) {
    (void)state;
    const Shape *block = box(0.1, -0.2, 0, 0.7, 0.6, 0.6);
    Domain d = make_domain(shape_difference(block, cylinder(0.3, 0.3, 0.7, 0.5, 0.3, 0.7, 0.1)));
    const double *rows = draw_points(&d, set_boundary(), SAMPLE_SOBOL, 500);
    assert_int_equal(count_between(&d, rows, 500, Z, 0.6 - 1e-9, 1),
                     count_between(&d, rows, 500, 3 + Z, 1, 1));
}

static void measures_are_invariant_to_scale_and_translation(void **state) {
    (void)state;
    static const double cases[][2] = {{1e-9, 0}, {1e9, 0}, {1, 1e6}, {1e-3, -50}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double unit = cases[i][0], start = cases[i][1], end = start + 2 * unit;
        assert_measures_within(shape_difference(rect(start, start, end, end), disk(end, end, unit)),
                               (4 - M_PI / 4) * unit * unit, (6 + M_PI / 2) * unit, 1e-7);
        assert_measures_within(
            shape_difference(box(start, start, start, end, end, end), ball(end, end, end, unit)),
            (8 - M_PI / 6) * pow(unit, 3), (24 - M_PI / 4) * unit * unit, 1e-7);
    }
}

static void empty_shapes_are_refused(void **state) {
    (void)state;
    const Shape *square = rect(0, 0, 1, 1), *unit_ball = ball(0, 0, 0, 1);
    assert_invalid(disk(0, 0, -1), "empty");
    assert_invalid(rect(0, 0, 0, 1), "empty");
    assert_invalid(cylinder(1, 1, 1, 1, 1, 1, 1), "empty");
    assert_invalid(shape_difference(square, square), "empty");
    assert_invalid(shape_difference(disk(0.5, 0.5, 0.5), square), "empty");
    assert_invalid(shape_intersection(square, disk(5, 5, 1)), "empty");
    assert_invalid(shape_intersection(square, rect(1, 0, 2, 1)), "empty");
    assert_invalid(shape_difference(unit_ball, unit_ball), "empty");
    assert_invalid(shape_intersection(unit_ball, ball(2, 0, 0, 1)), "empty");
    assert_invalid(disk(0, 0, NAN), "finite");
}

static void invalid_polygons_are_rejected(void **state) {
    (void)state;
    assert_invalid(polygon(4, (double[]){0, 0, 1, 1, 1, 0, 0, 1}), "after vertices 1 and 3");
    assert_invalid(polygon(5, (double[]){0, 0, 2, 0, 2, 2, 1, 0, 0, 2}), "crosses itself");
    assert_invalid(polygon(3, (double[]){0, 0, 1, 1, 2, 2}), "crosses itself");
    assert_invalid(polygon(4, (double[]){0, 0, 1, 0, 0, 1, 0, 0}), "vertices 4 and 1");
    assert_invalid(polygon(2, (double[]){0, 0, 1, 0}), "three vertices");
}

static void huge_shapes_are_refused(void **state) {
    (void)state;
    const Shape *doubled = disk(0, 0, 1), *overlapping_disks = doubled;
    for (int i = 0; i < 60; i++)
        doubled = shape_union(doubled, doubled);
    for (int i = 0; i < 200; i++)
        overlapping_disks = shape_union(overlapping_disks, disk(0.5 * cos(i), 0.5 * sin(i), 1));
    assert_invalid(doubled, "more than 256 parts");
    assert_invalid(overlapping_disks, "too complex");
}

static void tolerance_admits_points_just_outside(void **state) {
    (void)state;
    Domain d = with_axis(make_domain(shape_difference(rect(0, 0, 2, 2), disk(1, 1, 0.5))),
                         AXIS_TIME, 0, 10);
    assert_true(domain_contains(&d, (double[]){1.499, 1, 10.005}, 1e-3));
    assert_true(domain_contains(&d, (double[]){-0.001, -0.001, 0}, 1e-3));
    assert_false(domain_contains(&d, (double[]){1.499, 1, 5}, 0));
    assert_false(domain_contains(&d, (double[]){1.49, 1, 5}, 1e-3));
    assert_false(domain_contains(&d, (double[]){0, 0, 10.02}, 1e-3));
    assert_false(domain_contains(&d, (double[]){NAN, 0, 0}, 1e-3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GEOMETRY_TEST(primitives),
        GEOMETRY_TEST(overlaps_in_2d),
        GEOMETRY_TEST(overlaps_in_3d),
        GEOMETRY_TEST(seams_are_not_boundary),
        GEOMETRY_TEST(coinciding_edges_leave_no_sliver),
        GEOMETRY_TEST(cusps_belong_to_the_shape),
        GEOMETRY_TEST(a_tangent_face_gets_no_points),
        GEOMETRY_TEST(measures_are_invariant_to_scale_and_translation),
        GEOMETRY_TEST(empty_shapes_are_refused),
        GEOMETRY_TEST(invalid_polygons_are_rejected),
        GEOMETRY_TEST(huge_shapes_are_refused),
        GEOMETRY_TEST(tolerance_admits_points_just_outside),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
