// Which solution the network finds where a problem has several.
#include "tests/runtime/solve_fixture.h"

static double solve_and_evaluate(const char *problem, const char *expression, double x) {
    Model *model = solve_with_network(
        arena_format(scratch_arena(), "%s\nsolve { tolerance = 1e-5 }", problem));
    assert_true(model_is_solved(model));
    assert_int_not_equal(pdec_model_status(model), PDEC_NOT_CONVERGED);
    double value = evaluate_at(model, expression, &x);
    pdec_model_free(model);
    return value;
}

static void radiating_surface_has_a_positive_temperature(void **) {
    double expected = pow(2e4 / 5e-8 + pow(280, 4), 0.25);
    assert_near(
        solve_and_evaluate("domain x in [0, 0.1]; field T; T_xx = 0; -20*T_x = 2e4 on x = 0\n"
                           "-20*T_x = 5e-8*(T^4 - 280^4) on x = 0.1",
                           "T", 0.1),
        expected, 1e-2);
}

// Both signs of the equation must lead to the same direction of pseudo-time.
static void population_reaches_its_stable_state(void **) {
    static const char *const equations[] = {"n_xx + n*(1 - n) = 0", "-n_xx = n*(1 - n)"};
    for (size_t i = 0; i < COUNT_OF(equations); i++) {
        const char *problem =
            arena_format(scratch_arena(), "domain x in [0, 14]; field n; %s; n = 0.05 on boundary",
                         equations[i]);
        assert_near(solve_and_evaluate(problem, "n", 7), 1, 1e-2);
    }
}

#define BRATU "domain x in [0, 1]; field u; u_xx + exp(u) = 0; u = 0 on boundary\n"

// The midpoint values are 2 log cosh(theta / 4), where theta = sqrt(2) cosh(theta / 4).
static void guess_selects_the_branch(void **) {
    assert_near(solve_and_evaluate(BRATU, "u", 0.5), 0.140539214, 1e-4);
    assert_near(solve_and_evaluate(BRATU "guess u = 4*sin(pi*x)", "u", 0.5), 4.091467246, 1e-4);
    assert_near(solve_and_evaluate(BRATU "guess u = 4*sin(pi*x); network { depth = 2; width = 8 }\n"
                                         "train gauss_newton { steps = 60 }; sample { pde = 128 }",
                                   "u", 0.5),
                4.091467246, 1e-2);
}

static void eigenvalue_is_the_nearest_to_its_first_guess(void **) {
    const double guesses[] = {20, 30, 75};
    for (size_t i = 0; i < COUNT_OF(guesses); i++) {
        const char *problem = arena_format(scratch_arena(),
                                           "domain x in [0, 1]; field u; unknown E = %g\n"
                                           "-u_xx = E*u; u = 0 on boundary; integral(u^2) = 1",
                                           guesses[i]);
        assert_near(solve_and_evaluate(problem, "E", 0), pow((double)(i + 1) * M_PI, 2), 1e-2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(radiating_surface_has_a_positive_temperature),
        scratch_test(population_reaches_its_stable_state),
        scratch_test(guess_selects_the_branch),
        scratch_test(eigenvalue_is_the_nearest_to_its_first_guess),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
