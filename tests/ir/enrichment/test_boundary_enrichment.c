// Detection of singularities and boundary layers, and their enrichment functions.
#include "tests/ir/ir_fixture.h"

#define SQUARE "domain x in [0, 1], y in [0, 1]; field u; laplace(u) = 0\n"
#define ROD "domain x in [0, 1]; time t in [0, 1]; field u; u_t = u_xx\n"
#define LINE "domain x in [0, 1]; field u; u = x on boundary\n"

static void assert_inputs(IrFixture *fixture, const char *text, int count) {
    const Problem *problem = compile_or_fail(fixture, text);
    if (problem->info.input_feature_count != count)
        fail_msg("%d inputs, not %d, for\n%s", problem->info.input_feature_count, count, text);
}

static void smooth_data_are_not_enriched(void **state) {
    static const char *const texts[] = {
        SQUARE "u = sin(pi*x) on y = 1; u = 0 on boundary except y = 1",
        SQUARE "u = 1 on y = 1; u = 0 on y = 0; dn(u) = 0 on x = 0 or x = 1",
        ROD "u = sin(pi*x) at t = 0; u = 0 on boundary",
        ROD "u = 300 + cos(pi*x) at t = 0; dn(u) = 0 on boundary",
        LINE "u_xx + 1e6*u = 0",
        LINE "u_xx = u_x",
        "domain (x, y) in rect((-1, -1), (1, 1)) - rect((0, 0), (1, 1)); field u; u = 1",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_inputs(*state, texts[i], 0);
        assert_null(compile_or_fail(*state, texts[i])->terms[0].weight);
    }
}

static void each_jump_gets_a_direction_and_each_kink_a_distance_too(void **state) {
    assert_inputs(*state, SQUARE "u = 1 on y = 1; u = 0 on boundary except y = 1", 2);
    assert_inputs(*state, ROD "u(x, 0) = 1; u(0, t) = 0; u(1, t) = 1", 1);
    assert_inputs(*state, ROD "u = 0 at t = 0; dn(u) = 1 - u on x = 0; u = 0 on x = 1", 2);
    assert_inputs(*state, ROD "u = if(x < 0.5, 1, 0) at t = 0; dn(u) = 0 on boundary", 1);
    assert_inputs(*state, ROD "u = min(x, 1 - x) at t = 0; u = 0 on boundary", 2);
    assert_inputs(*state, ROD "u = 0 at t = 0; u = if(t > 0.5, 1, 0) on x = 0; u(1, t) = 0", 1);
    assert_inputs(*state,
                  "domain (x, y) in disk((0, 0), 1); time t in [0, 1]; field u\n"
                  "u_t = laplace(u); u = 1 at t = 0; u = 0 on boundary",
                  1);
}

static void hyperbolic_problems_and_train_blocks_are_not_enriched(void **state) {
    assert_inputs(*state,
                  "domain x in [0, 1]; time t in [0, 1]; field u\n"
                  "u_tt = u_xx; (u, u_t) = (1, 0) at t = 0; u = 0 on boundary",
                  0);
    assert_inputs(*state, ROD "u = 1 at t = 0; u = 0 on boundary; train adam {}", 0);
}

static void an_explicit_weight_replaces_the_singularity_weight(void **state) {
    const Problem *weighted = compile_or_fail(*state, ROD "u = 1 at t = 0; u = 0 on boundary");
    assert_near(value_at(weighted->terms[0].weight, 0, 0, 0), 0, 1e-20);
    assert_near(value_at(weighted->terms[0].weight, 0.5, 1, 0), 1, 0.1);
    const Problem *own =
        compile_or_fail(*state, "domain x in [0, 1]; time t in [0, 1]; field u\n"
                                "u_t = u_xx weight 1 + x; u = 1 at t = 0; u = 0 on boundary");
    assert_near(value_at(own->terms[0].weight, 0, 0, 0), 1, 0);
}

// A jump at the face would decouple its condition from the interior.
static void enrichment_is_continuous_at_the_face_before_a_jump_in_time(void **state) {
    const Problem *problem = compile_or_fail(
        *state, ROD "u = 0 at t = 0; dn(u) = if(t > 0.5, 1, 0) on x = 0; u(1, t) = 0");
    assert_int_equal(problem->info.input_feature_count, 2);
    for (int i = 0; i < 2; i++) {
        const Expr *input = problem->input_features[i];
        const Expr *slope = expr_derivative(problem->graph, input,
                                            expr_symbol(problem->graph, SYMBOL_COORDINATE, 0));
        assert_near(value_at(input, 0, 0.2, 0), value_at(input, 1e-7, 0.2, 0), 1e-5);
        assert_near(value_at(slope, 0, 0.2, 0), value_at(slope, 1e-7, 0.2, 0), 1e-5);
    }
}

static void the_angle_at_a_reentrant_corner_is_continuous_inside(void **state) {
    const Problem *problem =
        compile_or_fail(*state, "domain (x, y) in rect((-2, -2), (2, 2)) - rect((-1, -1), (1, 1))\n"
                                "field u; laplace(u) = 1; u = 0 on boundary");
    assert_int_equal(problem->info.input_feature_count, 8);
    for (int i = 0; i < 8; i++)
        for (int step = 0; step < 600; step++) {
            const Expr *input = problem->input_features[i];
            double a = step * M_PI / 300, b = a + M_PI / 300;
            assert_near(value_at(input, 1.9 * cos(a), 1.9 * sin(a), 0),
                        value_at(input, 1.9 * cos(b), 1.9 * sin(b), 0), 0.1);
        }
}

static void the_boundary_layer_is_at_the_outflow(void **state) {
    const Axis *axis = compile_or_fail(*state, LINE "2*u_x = 1e-3*u_xx")->info.domain.axes;
    assert_near(axis->layers[0], 0, 0);
    assert_near(axis->layers[1], 5e-4, 1e-6);
    axis = compile_or_fail(*state, LINE "u = 1e-6*u_xx")->info.domain.axes;
    assert_near(axis->layers[0], 1e-3, 1e-6);
    assert_near(axis->layers[1], 1e-3, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(smooth_data_are_not_enriched),
        IR_TEST(each_jump_gets_a_direction_and_each_kink_a_distance_too),
        IR_TEST(hyperbolic_problems_and_train_blocks_are_not_enriched),
        IR_TEST(an_explicit_weight_replaces_the_singularity_weight),
        IR_TEST(enrichment_is_continuous_at_the_face_before_a_jump_in_time),
        IR_TEST(the_angle_at_a_reentrant_corner_is_continuous_inside),
        IR_TEST(the_boundary_layer_is_at_the_outflow),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
