// Transforms and patterns, against the measures and centroids of the shapes that they give.
#include "tests/sema/sema_fixture.h"

typedef struct {
    const char *shape;
    double measure, centroid[3];
} ShapeCase;

static void assert_shapes(SemaFixture *fixture, const char *coordinates, const ShapeCase *cases,
                          size_t count, double tolerance) {
    for (size_t i = 0; i < count; i++) {
        char text[300];
        snprintf(text, sizeof text, "param n = 4; domain %s in %s; let X = %s", coordinates,
                 cases[i].shape, coordinates);
        compile_valid(fixture, text);
        assert_near(value_of(fixture, expression_in(fixture, "integral(1)").items[0]),
                    cases[i].measure, tolerance);
        Tensor centroid = expression_in(fixture, "mean(X)");
        for (int axis = 0; axis < centroid.count; axis++)
            assert_near(value_of(fixture, centroid.items[axis]), cases[i].centroid[axis],
                        tolerance);
    }
}

static void planar_shapes_move_turn_and_repeat(void **state) {
    const ShapeCase cases[] = {
        {"translate(rect((0, 0), (2, 1)) - disk((1, 0.5), 0.25), (3, -1))",
         2 - M_PI / 16,
         {4, -0.5}},
        {"rotate(rect((0, -1), (4, 1)), pi/6)", 8, {sqrt(3), 1}},
        {"rotate(rect((0, 0), (4, 1)), pi/2)", 4, {-0.5, 2}},
        {"rotate(disk((2, 0), 1), -pi/6)", M_PI, {sqrt(3), -1}},
        {"rotate(ellipse((1, 0), (2, 1)), pi/2) & rect((-1, -1), (1, 3))", 2 * M_PI, {0, 1}},
        {"scale(polygon((0, 0), (1, 0), (0, 1)), 3)", 4.5, {1, 1}},
        {"union(i in 1..n, disk((i, 0), 0.25))", M_PI / 4, {2.5, 0}},
        {"union(i in 0..2, union(j in 1..2, rotate(disk((j, 0), 0.1), 2*pi*i/3)))",
         0.06 * M_PI,
         {0, 0}},
    };
    assert_shapes(*state, "(x, y)", cases, COUNT_OF(cases), 1e-4);
}

static void solids_move_and_turn(void **state) {
    const ShapeCase cases[] = {
        {"rotate(box((0, 0, 0), (1, 2, 3)), pi/2, (2, 0, 0))", 6, {0.5, -1.5, 1}},
        {"rotate(box((0, -1, 0), (4, 1, 1)), pi/6)", 8, {sqrt(3), 1, 0.5}},
        {"rotate(box((0, 0, 0), (1, 1, 1)), 1, (1, 1, 1))", 1, {0.5, 0.5, 0.5}},
        {"rotate(ball((1, 0, 0), 1), 2*pi/3, (1, 1, 1))", 4 * M_PI / 3, {0, 1, 0}},
        {"translate(scale(cylinder((0, 0, 0), (0, 0, 1), 0.5), 2), (1, 1, 1))",
         2 * M_PI,
         {1, 1, 2}},
    };
    assert_shapes(*state, "(x, y, z)", cases, COUNT_OF(cases), 1e-3);
}

static void invalid_transforms_are_reported(void **state) {
#define SHAPE "shape S = disk((0, 0), 1), T = "
    static const ErrorCase cases[] = {
        {SHAPE "translate(S, (1, 2, 3))", "the offset must be a vector of 2"},
        {SHAPE "translate(S)", "`translate(S, (1, 0))`"},
        {SHAPE "rotate(S, 1, (0, 0, 1))", "without an axis"},
        {SHAPE "rotate(ball((0, 0, 0), 1), 1, (0, 0, 0))", "cannot be 0"},
        {SHAPE "rotate(ellipse((0, 0), (2, 1)), 1)", "multiple of pi/2"},
        {SHAPE "scale(S, 0)", "must be positive"},
        {SHAPE "union(S, S)", "`union(i in 1..5, SHAPE)`"},
        {SHAPE "union(i in 1..1e8, S)", "1 to 256 copies"},
        {SHAPE "union(i in 1..200, union(j in 1..200, S))", "parts"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(planar_shapes_move_turn_and_repeat),
        SEMA_TEST(solids_move_and_turn),
        SEMA_TEST(invalid_transforms_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
