#include "tests/sema/sema_fixture.h"

#define TERMS                                                                                      \
    EVOLVING                                                                                       \
    "u_t = u_xx\nleft: u = 0 on x = 0\nu = x at t = 0\nu = 1 on x = 1\nv = u\n"

static void later_values_beat_modules_and_set_beats_all(void **state) {
    SemaFixture *fixture = *state;
    *fixture = (SemaFixture){.overrides = {"network.width=9", "lbfgs.steps=1e2",
                                           "train.adam.rate=0.5", "loss.norm=mae"}};
    const Settings *settings =
        &compile_valid(
             fixture,
             "param n = 2\nnetwork { depth = 1; width = 8 }\nnetwork { depth = 2*n }\n"
             "use \"network { depth = 3; activation = sin }|use i_pinn\"\ntrain adam { steps = 5 }")
             ->settings;
    assert_int_equal(settings->network.depth.value, 4);
    assert_int_equal(settings->network.width.value, 9);
    assert_int_equal(settings->network.activation.value, ACTIVATION_SIN);
    assert_int_equal(settings->network.kind.value, NETWORK_GATED);
    assert_int_equal(settings->loss.norm.value, NORM_MAE);
    assert_true(settings->adam.steps.value == 5 && settings->adam.rate.value == 0.5);
    assert_true(settings->lbfgs.present && settings->lbfgs.steps.value == 100);
    assert_false(settings->gauss_newton.present || settings->solve.seed.given);
}

static void the_last_preset_wins(void **state) {
    const Settings *settings =
        &compile_valid(*state, "use pinn; use i_pinn; train lbfgs {}")->settings;
    assert_int_equal(settings->network.kind.value, NETWORK_GATED);
    assert_true(settings->lbfgs.present);
    settings = &compile_valid(*state, "use i_pinn; use pinn")->settings;
    assert_int_equal(settings->network.kind.value, NETWORK_MLP);
    assert_int_equal(settings->loss.weighting.value, WEIGHTING_FIXED);
}

static void assert_weights(const ProblemInfo *info, const double *weights, int count) {
    assert_int_equal(info->term_count, count);
    for (int i = 0; i < count; i++)
        assert_near(info->terms[i].weight, weights[i], 0);
}

static void weights_go_to_terms_in_the_order_written(void **state) {
    SemaFixture *fixture = *state;
    const char *text =
        "loss { bc = [7] }\nloss { pde = 2; bc = [3, 1/2]; ic = [0]; data = 4 }\n" TERMS;
    assert_weights(compile_valid(fixture, text), (double[]){2, 3, 0, 0.5, 2}, 5);
    assert_weights(compile_valid(fixture,
                                 LINE "div(if(x < 0.5, 1, 2)*grad(u)) = 0; u = 0 on boundary\n"
                                      "loss { bc = [5]; ic = [] }"),
                   (double[]){1, 5, 1}, 3);
    fixture->overrides[0] = "loss.bc=[8, 9]";
    fixture->overrides[1] = "loss.pde=[5, 6]";
    assert_weights(compile_valid(fixture, text), (double[]){5, 8, 0, 9, 6}, 5);
}

static void invalid_settings_are_reported(void **state) {
    static const ErrorCase error_cases[] = {
        {TERMS "loss { bc = [1, 2, 3] }",
         "`bc` has 3 weights, but the problem has 2 bc terms: position 1 is "
         "`left: u = 0 on x = 0`, 2 is `u = 1 on x = 1`"},
        {TERMS "loss { ic = [] }", "has 0 weights, but the problem has 1 ic term"},
        {TERMS "loss { bc = 1, 2 }", "need square brackets"},
        {TERMS "loss { bc = (1, 2) }", "need square brackets"},
        {TERMS "loss { ic = 1 }", "need square brackets"},
        {TERMS "loss { bc = [, 2] }", "entry 1 of `bc` is empty"},
        {TERMS "loss { bc = [1, 2,] }", "trailing comma"},
        {TERMS "loss { bc = [1, -2] }", "entry 2 of `bc` is negative"},
        {TERMS "loss { bc = [inf, 2] }", "entry 1 of `bc` is infinite"},
        {TERMS "loss { bc = [1, nan] }", "entry 2 of `bc` is not a number"},
        {TERMS "loss { bc = [1, x] }", "entry 2 of `bc` is not a number"},
        {TERMS "loss { bc = [\"a\", 1] }", "entry 1 of `bc` is not a number"},
        {TERMS "loss { pde = -1 }", "`pde` is negative"},
        {"network { dept = 3 }", "`depth`"},
        {"network { depth = 2.5 }", "an integer"},
        {"network { depth = [1] }", "not a list"},
        {"network { activation = tahn }", "`tanh`"},
        {"network { kind = 1 }", "gated"},
        {"train adma { steps = 1 }", "adam"},
        {"train network { depth = 1 }", "names its optimiser"},
        {"train adam { rate = 0,1 }", "decimal point"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(later_values_beat_modules_and_set_beats_all),
        SEMA_TEST(the_last_preset_wins),
        SEMA_TEST(weights_go_to_terms_in_the_order_written),
        SEMA_TEST(invalid_settings_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
