// The optimisers, norms and weighting schemes of `train` blocks.
#include "tests/runtime/solve_fixture.h"

#define WAVE                                                                                       \
    "domain x in [0, 2]; field u; exact u = sin(x); u_xx = -sin(x); u = sin(x) on boundary\n"      \
    "network { depth = 2; width = 8 }\n"

static double get_error_with_settings(const char *settings) {
    return get_error_and_free(
        solve_with_network(arena_format(scratch_arena(), WAVE "%s", settings)), SOLVE_FINISHED);
}

static void each_optimiser_reaches_its_accuracy(void **) {
    assert_near(get_error_with_settings("train adam { steps = 3000; rate = 3e-3 }"), 0, 1e-2);
    assert_near(get_error_with_settings("train adam { steps = 300 }; train lbfgs { steps = 600 }"),
                0, 2e-4);
    assert_near(get_error_with_settings("train gauss_newton { steps = 40 }; sample { pde = 256 }"),
                0, 1e-7);
}

static void gauss_newton_converges_in_dual_form(void **) {
    assert_near(get_error_with_settings("network { width = 24 }; sample { pde = 64 }\n"
                                        "train gauss_newton { steps = 40 }"),
                0, 1e-7);
}

static void adam_trains_under_every_weighting_and_sampling(void **) {
    static const char *const settings[] = {
        "loss { weighting = fixed }; sample { method = grid }",
        "loss { weighting = bounded }; sample { method = sobol }",
        "loss { weighting = bounded }; sample { method = adaptive }",
        "loss { weighting = magnitude }; solve { scaling = auto }",
        "loss { weighting = gradient }; network { fourier = 4 }"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_near(get_error_with_settings(
                        arena_format(scratch_arena(),
                                     "%s; sample { pde = 64 }\n"
                                     "train adam { steps = 4000; rate = 5e-3; decay_every = 100 }",
                                     settings[i])),
                    0, 1e-3);
    // Unbounded weights oscillate once their variances approach 0, after about 600 steps.
    assert_near(
        get_error_with_settings("loss { weighting = uncertainty }; sample { pde = 64 }\n"
                                "train adam { steps = 500; rate = 1e-2; decay_every = 30 }"),
        0, 1e-2);
}

// Three terms pull a constant to 0, 1 and 10, and each norm has its own best compromise.
static void optimisers_find_the_minimum_of_each_norm_and_weight(void **) {
    static const struct {
        const char *loss;
        double minimiser;
    } cases[] = {{"norm = mse", 11.0 / 3},
                 {"norm = mse; bc = [1, 1, 3]", 31.0 / 5},
                 {"norm = mse; bc = [1, 1, 0]", 0.5},
                 {"norm = mae", 1},
                 {"norm = huber; huber_delta = 2", 1.5}};
    static const char *const stages[] = {"adam { steps = 3000; rate = 0.05; decay_every = 40 }",
                                         "gauss_newton { steps = 60 }"};
    for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(stages); i++) {
        Model *model = solve_with_network(arena_format(
            scratch_arena(),
            "domain x in [0, 1]; field u; u = 0 at x = 0; u = 1 at x = 0; u = 10 at x = 0\n"
            "network { kind = mlp; depth = 1; width = 2 }; loss { weighting = fixed; %s }; train "
            "%s",
            cases[i / 2].loss, stages[i % 2]));
        assert_near(evaluate_at(model, "u", (double[]){0}), cases[i / 2].minimiser, 2e-3);
        pdec_model_free(model);
    }
}

static void bounded_weights_respect_bound_and_user_ratio(void **) {
    Model *model =
        solve_with_network("domain x in [0, 1]; field u; u_xx = 0; u = 0 at x = 0; u = 1 at x = 1\n"
                           "network { depth = 1; width = 4 }; sample { pde = 32 }\n"
                           "loss { bound = 20; bc = [1, 5] }; train adam { steps = 4000 }");
    const TermState *terms = model->run.summary.terms;
    assert_near(terms[1].weight, 19.5, 0.5);
    assert_near(terms[2].weight / terms[1].weight, 5, 1e-9);
    pdec_model_free(model);
}

static void result_depends_only_on_seed(void **) {
    double values[3];
    for (int i = 0; i < 3; i++) {
        Model *model = solve_with_network(
            arena_format(scratch_arena(),
                         WAVE "solve { seed = %d }; train adam { steps = 200 }\n"
                              "train lbfgs { steps = 20 }; train gauss_newton { steps = 2 }",
                         i / 2));
        values[i] = evaluate_at(model, "u", (double[]){1});
        pdec_model_free(model);
    }
    assert_memory_equal(&values[0], &values[1], sizeof *values);
    assert_memory_not_equal(&values[0], &values[2], sizeof *values);
}

static void lbfgs_reports_termination_reason(void **) {
    Model *model =
        solve_with_network("domain x in [0, 1]; field u; u = 0 at x = 0; u = 1 at x = 0\n"
                           "network { depth = 1; width = 2 }; train lbfgs { steps = 500 }");
    assert_contains(model->run.summary.stopped, "L-BFGS");
    pdec_model_free(model);
}

static void error_estimate_covers_the_true_error(void **) {
    static const char *const stages[] = {
        "train adam { steps = 20 }", "train lbfgs { steps = 100 }",
        "network { width = 30 }; train gauss_newton { steps = 3 }; sample { pde = 64 }"};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        Model *model = solve_with_network(arena_format(scratch_arena(), WAVE "%s", stages[i]));
        double estimate = model->run.summary.estimated_error;
        double error = get_error_and_free(model, SOLVE_FINISHED);
        assert_true(estimate > error && estimate < 100 * error);
    }
}

static void common_factor_of_an_equation_is_not_identifiable(void **) {
    write_measurements("obs.csv", 50, 1, 0.01, 1);
    Model *model = solve_with_network(
        "domain x in [0, 3]; field u; unknown m = 2, k = 3; data obs = \"obs.csv\"\n"
        "m*u_xx + k*u = 0; u = obs.u on obs\n"
        "network { depth = 2; width = 8 }; sample { pde = 128 }; train gauss_newton { steps = 60 "
        "}");
    assert_false(model->run.summary.unknowns[0].determined);
    assert_false(model->run.summary.unknowns[1].determined);
    pdec_model_free(model);
}

static void identifiability_is_checked_for_a_large_network(void **) {
    write_measurements("obs.csv", 50, 1, 0.01, 1);
    Model *model = solve_with_network(
        "domain x in [0, 3]; field u; unknown a = 1, b = 1, c = 1; data obs = \"obs.csv\"\n"
        "u_x = (a + b)*cos(x) + c; u = obs.u on obs\n"
        "network { depth = 2; width = 80 }; sample { pde = 64 }; train gauss_newton { steps = 12 "
        "}");
    assert_false(model->run.summary.unknowns[0].determined);
    assert_true(model->run.summary.unknowns[2].determined);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(error_estimate_covers_the_true_error),
        scratch_test(common_factor_of_an_equation_is_not_identifiable),
        scratch_test(identifiability_is_checked_for_a_large_network),
        scratch_test(each_optimiser_reaches_its_accuracy),
        scratch_test(gauss_newton_converges_in_dual_form),
        scratch_test(adam_trains_under_every_weighting_and_sampling),
        scratch_test(optimisers_find_the_minimum_of_each_norm_and_weight),
        scratch_test(bounded_weights_respect_bound_and_user_ratio),
        scratch_test(result_depends_only_on_seed),
        scratch_test(lbfgs_reports_termination_reason),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
