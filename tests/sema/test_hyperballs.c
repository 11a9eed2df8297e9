// The sets of balls of more than three dimensions, against closed forms.
#define HAS_SHAPES 1 // as a shared object with a shape is compiled

#include "backend/aot/embedded/containment.h"
#include "geometry/csg/shape.h"
#include "geometry/mesh.h"
#include "geometry/sampler.h"
#include "tests/sema/sema_fixture.h"

#define BALL "shape B = ball((1, 0, 0, -2), 2); domain x[4] in B"

static double compute_volume(int dimension, double radius) {
    return dimension < 2
               ? pow(2 * radius, dimension)
               : compute_volume(dimension - 2, radius) * 2 * M_PI * radius * radius / dimension;
}

// The mean square of any coordinate is r^2/(n + 2) in a ball, and r^2/n on a sphere.
static void assert_uniform_samples(Arena *arena, const Domain *domain, bool is_boundary) {
    enum { POINT_COUNT = 2048 };
    const int dimension = domain->space_count, width = domain_point_width(domain);
    const double measure = compute_volume(dimension, 2) * (is_boundary ? dimension / 2.0 : 1);
    const Set set = {.kind = is_boundary ? SET_BOUNDARY : SET_DOMAIN};
    const Sampler *sampler = sampler_create(arena, domain, &set);
    assert_near(sampler_measure(sampler) / measure, 1, 1e-12);
    assert_int_equal(sampler_dimension(sampler), dimension - is_boundary);
    double *points = ARENA_ARRAY(arena, double, POINT_COUNT *width);
    sampler_draw_points(sampler, SAMPLE_SOBOL, (Random){1}, POINT_COUNT, points);
    for (const double *row = points; row < points + POINT_COUNT * width; row += width) {
        assert_true(domain_contains(domain, row, 0));
        for (int axis = 0; axis < dimension; axis++)
            assert_near(row[dimension + axis], is_boundary ? (row[axis] - 1) / 2 : 0, 1e-14);
    }
    for (int axis = 0; axis < dimension; axis++) {
        double mean = 0, mean_square = 0;
        for (const double *row = points; row < points + POINT_COUNT * width; row += width) {
            mean += (row[axis] - 1) / POINT_COUNT;
            mean_square += pow(row[axis] - 1, 2) / POINT_COUNT;
        }
        assert_near(mean, 0, 0.02);
        assert_near(mean_square * (dimension + (is_boundary ? 0 : 2)) / 4, 1, 0.1);
    }
    Quadrature rule = quadrature_create_on_set(arena, domain, &set, POINT_COUNT);
    double total = 0;
    for (size_t i = 0; i < rule.count; i++)
        total += rule.weights[i];
    assert_near(total / measure, 1, 1e-11);
}

static void samples_are_uniform_in_any_dimension(void **state) {
    SemaFixture *fixture = *state;
    const int dimensions[] = {4, 5, 11, 64};
    for (size_t i = 0; i < COUNT_OF(dimensions); i++) {
        char text[100];
        snprintf(text, sizeof text, "domain x[%d] in ball(1, 2)", dimensions[i]);
        const Domain *domain = &compile_valid(fixture, text)->domain;
        assert_uniform_samples(&fixture->arena, domain, false);
        assert_uniform_samples(&fixture->arena, domain, true);
    }
}

static void integrals_match_closed_forms(void **state) {
    const double volume = compute_volume(4, 2), area = 2 * volume;
    const struct {
        const char *problem, *expression;
        double expected;
    } cases[] = {
        {BALL, "mean(x[2]^2*x[3]^2 + x[4])", 16.0 / 48 - 2},
        {BALL "; time t in [0, 3]; vary k in [1, 5]", "integral(1 on B)", area},
        {BALL, "integral(dot(x, normal) on boundary)", 4 * volume},
        {BALL, "integral(1 at x[2] = 1)", compute_volume(3, sqrt(3))},
        {BALL, "integral(normal[2] on x[2] = 1 and B)", 6 * M_PI},
        {BALL, "integral(x[4]^2 on x[1] = 1 and x[2] = 0 and x[3] = 0)", 16},
        {BALL, "integral(normal[1] on x[1] = 3)", 1},
        {BALL, "integral(1 in ball((1, 1, 0, -2), 0.5))", compute_volume(4, 0.5)},
        {BALL ", z in [0, 3]", "integral(1 on boundary)", 3 * area + 2 * volume},
        {BALL ", z in [0, 3]", "integral(z*normal[5] on boundary except B)", 3 * volume},
        {"domain x[6] in [-1, 1]", "integral(1 in ball(0, 0.1))/0.1^6", compute_volume(6, 1)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compile_valid(*state, cases[i].problem);
        Tensor integral = expression_in(*state, cases[i].expression);
        assert_int_equal(integral.count, 1);
        assert_near(value_of(*state, integral.items[0]), cases[i].expected, 1e-9);
    }
}

static void inside_tests_every_coordinate(void **state) {
    compile_valid(*state, "domain x[4] in [0, 1]");
    Tensor values = expression_in(*state, "(if(inside(ball((0.3, 0.5, 0.7, 0), 0.91)), 1, 0), "
                                          "if(inside(ball((0.3, 0.5, 0.7, 0), 0.89)), 1, 0))");
    assert_near(value_of(*state, values.items[0]), 1, 0);
    assert_near(value_of(*state, values.items[1]), 0, 0);
}

static void shared_objects_reject_points_outside(void **state) {
    const Domain *domain = &compile_valid(*state, BALL)->domain;
    assert_true(is_in_domain(domain, (double[]){2, 1, 1, -1}));
    assert_false(is_in_domain(domain, (double[]){2, 1, 1, -0.9}));
}

static void a_slice_has_a_circular_outline(void **state) {
    SemaFixture *fixture = *state;
    const Domain *domain = &compile_valid(fixture, BALL)->domain;
    Mesh mesh = mesh_create(&fixture->arena, domain, 0b1001, (double[]){0, 1, 1, 0}, 16);
    assert_true(mesh.outline_count > 0);
    for (size_t i = 0; i < 2 * mesh.outline_count; i++)
        assert_near(hypot(mesh.outline[2 * i] - 1, mesh.outline[2 * i + 1] + 2), M_SQRT2, 1e-9);
    for (size_t i = 0; i < mesh.point_count; i++)
        assert_true(domain_contains(domain, mesh.points + 4 * i, 1e-9));
}

static void unsupported_uses_are_errors(void **state) {
    const ErrorCase cases[] = {
        {"domain x[4] in ball(0, 2) - ball(0, 1)", "cannot be combined"},
        {"domain x[4] in scale(ball(0, 1), 2)", "cannot be transformed"},
        {"domain x[4] in ball(0, 0)", "the shape is empty"},
        {"domain x[65] in ball(0, 1)", "2 to 64 dimensions"},
        {"domain x[5] in ball((0, 0, 0, 0), 1)", "needs 4 coordinates"},
        {BALL "; field u in B", "a region has 2 or 3 dimensions"},
        {BALL "; shape C = ball(0, 1); field u; u = 0 on C", "no points"},
        {"domain x[4] in [0, 1]; shape C = ball(0, 1); field u; u = 0 on C",
         "only if it is the domain"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(samples_are_uniform_in_any_dimension), SEMA_TEST(integrals_match_closed_forms),
        SEMA_TEST(inside_tests_every_coordinate),        SEMA_TEST(a_slice_has_a_circular_outline),
        SEMA_TEST(shared_objects_reject_points_outside), SEMA_TEST(unsupported_uses_are_errors),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
