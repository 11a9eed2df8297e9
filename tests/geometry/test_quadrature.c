// Integrals with known values.
#include "tests/geometry/fixtures.h"

typedef struct {
    int of_axis[MAX_AXES];
} Powers;

// The integral of the product of the space coordinates, each raised to its power.
static double moment(const Domain *domain, const Set *set, size_t budget, Powers powers) {
    Quadrature rule = quadrature_create_on_set(get_test_arena(), domain, set, budget);
    assert_in_range(rule.count, 1, 1.5 * (double)budget);
    double sum = 0;
    for (size_t i = 0; i < rule.count; i++) {
        const double *row = rule.points + i * (size_t)domain_point_width(domain);
        double product = rule.weights[i];
        assert_true(product > 0 && domain_contains(domain, row, 0));
        for (int axis = 0; axis < domain->space_count; axis++)
            product *= pow(row[axis], powers.of_axis[axis]);
        sum += product;
    }
    return sum;
}

static void gauss_rules_are_exact_to_their_degree(void **state) {
    (void)state;
    for (int count = 1; count <= 200; count += 1 + count / 4) {
        Quadrature rule = quadrature_create_on_interval(get_test_arena(), (size_t)count);
        double sum = 0;
        for (int i = 0; i < count; i++)
            sum += rule.weights[i] * pow(rule.points[i], 2 * count - 1);
        assert_near(2 * count * sum, 1, 1e-11);
    }
}

static void boxes(void **state) {
    (void)state;
    Domain line = with_axis(unit_cube(1), AXIS_TIME, 0, 7), square = unit_cube(2);
    assert_near(moment(&line, set_domain(), 100, (Powers){{40}}), 1.0 / 41, 1e-14);
    assert_near(moment(&line, set_boundary(), 100, (Powers){{0}}), 2, 0);
    assert_near(moment(&square, set_domain(), 100, (Powers){{9, 4}}), 1.0 / 50, 1e-14);
    assert_near(moment(&square, set_boundary(), 40, (Powers){{2, 0}}), 5.0 / 3, 1e-14);
    assert_near(moment(&square, set_slice(X, 0.5), 10, (Powers){{1, 3}}), 1.0 / 8, 1e-14);
    assert_int_equal(quadrature_create_on_set(get_test_arena(), &square, set_slice(X, 2), 10).count,
                     0);
}

static void many_dimensions(void **state) {
    (void)state;
    Domain d = unit_cube(20);
    assert_near(moment(&d, set_domain(), 1024, (Powers){{[3] = 2, [17] = 1}}), 1.0 / 6, 1e-3);
}

static void curved_shapes(void **state) {
    (void)state;
    const Shape *bore = disk(0, 0, 1);
    Domain ring = make_domain(shape_difference(disk(0, 0, 2), bore)),
           unit_ball = make_domain(ball(0, 0, 0, 1));
    Domain rod = with_axis(make_domain(bore), AXIS_SPACE, 0, 2);
    assert_near(moment(&ring, set_domain(), 600, (Powers){{2, 2}}), 63 * M_PI / 24, 1e-9);
    assert_near(moment(&ring, set_shape_boundary(bore), 32, (Powers){{4, 0}}), 3 * M_PI / 4, 1e-12);
    assert_near(moment(&unit_ball, set_domain(), 4000, (Powers){{2, 0, 2}}), 4 * M_PI / 105, 1e-9);
    assert_near(moment(&unit_ball, set_boundary(), 600, (Powers){{2, 2, 0}}), 4 * M_PI / 15, 1e-7);
    assert_near(moment(&rod, set_domain(), 2000, (Powers){{0, 2, 1}}), M_PI / 2, 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GEOMETRY_TEST(gauss_rules_are_exact_to_their_degree),
        GEOMETRY_TEST(boxes),
        GEOMETRY_TEST(many_dimensions),
        GEOMETRY_TEST(curved_shapes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
