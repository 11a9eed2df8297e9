// The automatic solver's status and messages on ill-posed and on borderline problems.
#include "tests/runtime/solve_fixture.h"

static void assert_not_converged(const char *text, const char *message) {
    get_error_and_free(solve_with_network(text), SOLVE_NOT_CONVERGED);
    assert_contains(take_messages(), message);
}

static void missing_condition_is_not_unique(void **) {
    assert_not_converged("time t in [0, 2]; field y; y_tt = -y; y = 1 at t = 0", "not unique");
    assert_not_converged("domain x in [0, 1]; time t in [0, 0.2]; field u\n"
                         "u_t = u_xx + 1; u = 0 on boundary",
                         "not unique");
}

#define ROD "domain x in [0, 1]; time t in [0, 1]; field u\n"
#define SQUARE "domain x in [0, 1], y in [0, 1]; field u\n"

static void null_space_is_found_about_simple_solutions(void **) {
    static const char *const problems[] = {
        ROD "u_t = u_xx; u = 0 on boundary",

        ROD "u_tt = u_xx; u = 0 on boundary; u = 0 at t = 0",
        ROD "u_t + u_x = 0; u = x at t = 0; solve { tolerance = 1e-4 }",
        SQUARE "laplace(u) = 0; u = 20 on boundary except y = 1",
        SQUARE "laplace(u) + 2*pi^2*u = 0; u = 0 on boundary",

        SQUARE "laplace(laplace(u)) = 0; u = x on boundary",
    };
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        assert_not_converged(problems[i], "not unique");
}

static void unique_simple_solution_converges(void **) {
    static const char *const problems[] = {
        ROD "u_t = u_xx; u = 20 on boundary; u = 20 at t = 0; exact u = 20",
        ROD "u_t + (x - 0.5)*u_x = 0; u = 1 at t = 0; exact u = 1",
        ROD "u_t = u_xx; u = 1 at t = 0; u_x = 0 on x = 0; integral(u) = 1; exact u = 1",
        SQUARE "laplace(u) + 60*u = 60; u = 1 on boundary; exact u = 1",
        "time t in [0, 1]; field y; t*y_t + y = 2*t; exact y = t",
    };
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        assert_near(get_error_and_free(solve_with_network(problems[i]), SOLVE_CONVERGED), 0, 1e-6);
}

static void eigenproblem_needs_normalisation(void **) {
    assert_not_converged(
        "domain x in [0, 1]; field u; unknown E = 10; -u_xx = E*u; u = 0 on boundary",
        "normalise it");
}

static void unique_zero_solution_converges(void **) {
    Model *model = solve_with_network("domain x in [0, 1]; field u; u_xx = u; u = 0 on boundary");
    assert_near(evaluate_at(model, "u", (double[]){0.3}), 0, 1e-8);
    get_error_and_free(model, SOLVE_CONVERGED);
}

#define NARROW "\nnetwork { depth = 2; width = 7 }"

static void contradiction_names_terms_and_location(void **) {
    get_error_and_free(
        solve_with_network("domain x in [0, 1]; field u; u_xx = 0\n"
                           "ends: u = x on boundary; other: u = 0.5 at x = 1" NARROW),
        SOLVE_NOT_CONVERGED);
    const char *messages = take_messages();
    assert_contains(messages, "ends");
    assert_contains(messages, "other");
    assert_contains(messages, "at x = 1");
    assert_contains(messages, "contradict");
}

// A steep network makes such residuals look small beside their response to its weights.
static void contradictory_derivative_conditions_do_not_converge(void **) {
    static const char *const problems[] = {
        "u_xx = 0; u = x on boundary; u_x = 1.05 on boundary",
        "u_xx + u = 0; u = x on boundary; u_x = 1.15 at x = 0",
        "u_xx = 0; u = 0 at x = 0; u_x = 1 at x = 1; u_x = 1.05 at x = 1"};
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        assert_not_converged(
            arena_format(scratch_arena(), "domain x in [0, 1]; field u; %s" NARROW, problems[i]),
            "exceeds tolerance");
}

static void problem_without_solution_does_not_converge(void **) {
    assert_not_converged(
        "domain x in [0, 1]; field u; u_xx + 4*exp(u) = 0; u = 0 on boundary" NARROW,
        "exceeds tolerance");
    assert_not_converged("domain x in [0, 1]; field u; u_xx = 1; dn(u) = 0 on boundary" NARROW,
                         "exceeds tolerance");
}

static void layer_between_training_points_is_located(void **) {
    assert_not_converged(
        "domain x in [0, 1]; field u; u_x = 200*sech(200*(x - 0.45))^2; u = -1 at x = 0\n"
        "u_x = 0 at x = 1; sample { pde = 8; method = grid; every = 0 }" NARROW,
        "at x = 0.4");
}

static void free_constant_is_a_note(void **) {
    Model *model =
        solve_with_network("domain x in [0, 1]; field p; let slope = p_x; exact slope = sin(pi*x)\n"
                           "p_xx = pi*cos(pi*x); dn(p) = 0 on boundary");
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 1e-6);
    assert_contains(take_messages(), "determined up to a constant");
}

static void unreachable_tolerance_does_not_converge(void **) {
    assert_not_converged("domain x in [0, 1]; field u; u_x = cos(x); u = 0 at x = 0\n"
                         "solve { tolerance = 1e-15 }" NARROW,
                         "exceeds tolerance 1.0e-15");
}

static void ratio_of_unknowns_is_not_identifiable(void **) {
    write_measurements("obs.csv", 50, 1, 0.01, 1);
    assert_not_converged(
        MEASURED "unknown m = 2, k = 3; m*u_xx + k*u = 0; (u, u_x) = (0, 1) at x = 0" NARROW,
        "make it a param");
}

static void autocorrelated_misfit_does_not_converge(void **) {
    write_measurements("obs.csv", 100, 1, 0.01, 1);
    assert_not_converged(MEASURED "unknown a = 1; u_x = a; u = 0 at x = 0" NARROW,
                         "autocorrelated");
}

static void non_finite_residual_reports_its_location(void **) {
    Model *model =
        solve_with_network("domain x in [-1, 1]; field u; u_xx = log(x); u = 0 on boundary");
    assert_false(model_is_solved(model));
    assert_contains(take_messages(), "x = -");
    pdec_model_free(model);
}

static void missing_component_on_one_face_is_not_unique(void **) {
    assert_not_converged("domain x in [0, 2], y in [0, 1]; field u, v; let U = (u, v)\n"
                         "let stress = 2*sym(grad(U)) + div(U)*identity; div(stress) = 0\n"
                         "dot(stress, normal) = 0 on y = 0 or y = 1; U = 0 on x = 0\n"
                         "stress[1][1] = 1 on x = 2; solve { tolerance = 1e-2 }",
                         "not unique");
}

static void sparse_data_do_not_replace_a_condition(void **) {
    write_text("obs.csv", "x,y,u\n0.3,0.4,0.12\n0.5,0.7,0.35\n0.8,0.2,0.16\n");
    assert_not_converged(SQUARE "data obs = \"obs.csv\"; laplace(u) = 0; u = obs.u on obs\n"
                                "u = x*y on boundary except x = 1; solve { tolerance = 1e-3 }",
                         "not unique");
}

static void condition_that_the_equation_forbids_names_both_terms(void **) {
    assert_not_converged("time t in [0, 5]; field y; motion: y_tt + y = 0\n"
                         "(y, y_t) = (1, 0) at t = 0; rest: y_tt = 0 at t = 0",
                         "term 'rest' contradicts term 'motion'");
    Model *model = solve_with_network("time t in [0, 2]; field y; exact y = cos(t); y_tt + y = 0\n"
                                      "(y, y_t, y_tt) = (1, 0, -1) at t = 0");
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 1e-6);
}

// Each source is too narrow for a uniform point to fall on it, and changes the solution by about 1.
static void small_features_enter_the_error_estimate(void **) {
    static const char *const problems[] = {
        "domain (x, y) in disk((0, 0), 1); field u; u = 0 on boundary\n"
        "-laplace(u) = 1 + exp(-((x - 0.31)^2 + (y + 0.22)^2)/1e-6)/(pi*1e-6)",
        SQUARE "laplace(u) = 0; u = 0 on boundary except y = 0\n"
               "u = sin(pi*x) + 1e5*exp(-((x - 0.3)/1e-5)^2) on y = 0"};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        Model *model =
            solve_with_network(arena_format(scratch_arena(),
                                            "%s\nnetwork { depth = 2; width = 6 }; sample { pde = "
                                            "128 }; train gauss_newton { steps = 20 }",
                                            problems[i]));
        assert_true(model->run.summary.estimated_error > 0.3);
        assert_contains(take_messages(), "training ended with an estimated relative error");
        pdec_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(missing_component_on_one_face_is_not_unique),
        scratch_test(sparse_data_do_not_replace_a_condition),
        scratch_test(condition_that_the_equation_forbids_names_both_terms),
        scratch_test(small_features_enter_the_error_estimate),
        scratch_test(missing_condition_is_not_unique),
        scratch_test(null_space_is_found_about_simple_solutions),
        scratch_test(unique_simple_solution_converges),
        scratch_test(eigenproblem_needs_normalisation),
        scratch_test(unique_zero_solution_converges),
        scratch_test(contradiction_names_terms_and_location),
        scratch_test(contradictory_derivative_conditions_do_not_converge),
        scratch_test(problem_without_solution_does_not_converge),
        scratch_test(layer_between_training_points_is_located),
        scratch_test(free_constant_is_a_note),
        scratch_test(unreachable_tolerance_does_not_converge),
        scratch_test(ratio_of_unknowns_is_not_identifiable),
        scratch_test(autocorrelated_misfit_does_not_converge),
        scratch_test(non_finite_residual_reports_its_location),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
