// `vary` on patches: interpolation between separate solves.
#include "model/model.h"
#include "tests/api/models.h"

#include <math.h>

#define LAYER_PROBLEM                                                                              \
    "domain x in [0, 1]; vary nu in [1e-3, 1]; field u; u_x = nu*u_xx; u = x on boundary\n"        \
    "let U = (exp((x - 1)/nu) - exp(-1/nu))/(1 - exp(-1/nu)); exact u = U\n"

// The known answers are met within the tolerance, and within ten times the estimate.
static Model *solve_to_tolerance(const char *text, double tolerance) {
    Model *model = compile_model(arena_format(
        scratch_arena(), "%s\nsolve { tolerance = %g; time_limit = 600 }", text, tolerance));
    pdec_status status = pdec_solve(model, nullptr, scratch_messages());
    const char *messages = take_messages();
    const Summary *summary = &model->run.summary;
    if (status != PDEC_CONVERGED)
        fail_msg("%s\ndid not converge\n%s", text, messages);
    assert_true(summary->error_count > 0);
    for (int i = 0; i < summary->error_count; i++)
        if (!(summary->errors[i].error <= fmin(tolerance, 10 * summary->estimated_error) + 1e-12))
            fail_msg("%s\nhas error %g and estimate %g", text, summary->errors[i].error,
                     summary->estimated_error);
    return model;
}

// Returns the member count.
static size_t assert_interpolates(const char *text, double tolerance) {
    Model *model = solve_to_tolerance(text, tolerance);
    assert_non_null(model->run.solution->family);
    size_t member_count = model->run.solution->family->member_count;
    pdec_model_free(model);
    return member_count;
}

static void steady_and_marched_problems_meet_their_known_answers(void **) {
    assert_interpolates("domain (x, y) in disk((0, 0), 1); vary m in [1, 2]; field u\n"
                        "laplace(u) = m^2*u; u = exp(m*x) on boundary; exact u = exp(m*x)",
                        1e-6);
    assert_interpolates("domain x in [0, 1]; time t in [0, 0.2]; vary a in [0.5, 1]; field u\n"
                        "u_t = a*u_xx; u = sin(pi*x) at t = 0; u = 0 on boundary\n"
                        "exact u = exp(-a*pi^2*t)*sin(pi*x)",
                        1e-5);
    assert_interpolates("domain x in [0, 1], y in [0, 1], z in [0, 1]; vary K in [2, 3]; field u\n"
                        "let U = y + if(x < 0.5, K*x, K/2 + x - 0.5); exact u = U\n"
                        "div(if(x < 0.5, 1, K)*grad(u)) = 0; u = U on boundary",
                        1e-4);
    assert_interpolates("time t in [0, 2]; vary r in [1, 2], y0 in [0.2, 0.3]; field y in [0, 1]\n"
                        "y_t = r*y*(1 - y); y = y0 at t = 0\n"
                        "exact y = 1/(1 + (1/y0 - 1)*exp(-r*t))",
                        1e-5);
}

static void each_decade_has_a_small_relative_error(void **) {
    Model *model = solve_to_tolerance("domain x in [0, 1]; vary k in [1e-3, 1e3]; field u\n"
                                      "-k*u_xx = 2; u = 0 on boundary; exact u = x*(1 - x)/k",
                                      1e-8);
    for (int exponent = -3; exponent <= 3; exponent++) {
        double k = pow(10, exponent);
        assert_near(evaluate_at(model, "k*u", (double[]){0.5, k}), 0.25, 1e-6);
    }
    pdec_model_free(model);
}

static void a_linear_dependence_takes_few_solves(void **) {
    assert_in_range(assert_interpolates("domain x in [0, 1]; vary q in [1, 1000]; field u\n"
                                        "u_xx = 2*q; u = q*x on boundary; exact u = q*x^2",
                                        1e-8),
                    4, 6);
}

static void jumps_kinks_and_narrow_peaks_of_the_parameter_are_resolved(void **) {
    assert_in_range(assert_interpolates("domain x in [0, 1]; vary c in [-1, 2]; field u\n"
                                        "let g = if(c < 0.3, 1, 2) + abs(c - 1); u_xx = 2*g\n"
                                        "u = g*x on boundary; exact u = g*x^2",
                                        1e-8),
                    12, 15);
    assert_interpolates("domain x in [0, 1]; vary c in [0, 1]; field u\n"
                        "let U = x + exp(-((c - 0.3)^2 + (x - 0.4)^2)/0.01^2); exact u = U\n"
                        "u_xx = laplace(U); u = U on boundary",
                        1e-4);
    assert_interpolates("domain x in [0, 1]; vary c in [0, 1]; field u; u_xx = 0; u = 0 at x = 0\n"
                        "u = 1 at x = 1 where c < 0.5; u_x = 3 at x = 1 where c >= 0.5\n"
                        "exact u = if(c < 0.5, 1, 3)*x",
                        1e-8);
}

// The solution is 0 up to l = pi^2, and then grows like a square root.
static void a_bifurcation_is_not_missed(void **) {
    Model *model =
        compile_model("domain x in [0, 1]; vary l in [2, 11]; field u; guess u = sin(pi*x)\n"
                      "u_xx + l*(u - u^3) = 0; u = 0 on boundary\n"
                      "solve { tolerance = 1e-3; time_limit = 600 }");
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    assert_near(evaluate_at(model, "u", (double[]){0.5, 9}), 0, 1e-4);
    // The amplitude a satisfies sqrt(l (1 - a^2/2)) = 2 K(m), with m = a^2/(2 - a^2).
    assert_near(evaluate_at(model, "u", (double[]){0.5, 11}), 0.369283, 1e-3);
    pdec_model_free(model);
}

// Only `K` is interpolated: cut cells follow the interface that `a` moves.
static void a_parameter_that_moves_an_interface_stays_a_coordinate(void **) {
    Model *model = solve_to_tolerance(
        "domain x in [0, 1]; vary K in [2, 3], a in [0.4, 0.6]; field u\n"
        "div(if(x < a, 1, K)*grad(u)) = 0; u = x on boundary; let q = 1/(a + (1 - a)/K)\n"
        "exact u = if(x < a, q*x, q*(a + (x - a)/K))",
        1e-5);
    assert_int_equal(model->run.solution->family->sampled_count, 1);
    assert_int_equal(model->run.solution->family->sampled_axes[0], 1);
    pdec_model_free(model);
}

static void a_moving_interface_in_a_plane_has_an_honest_estimate(void **) {
    assert_interpolates("domain x in [0, 1], y in [0, 1]; vary a in [0.4, 0.6]; field u\n"
                        "div(if(x < a, 1, 10)*grad(u)) = 0; u = x on x = 0 or x = 1\n"
                        "u_y = 0 on y = 0 or y = 1; let q = 1/(a + (1 - a)/10)\n"
                        "exact u = if(x < a, q*x, q*(a + (x - a)/10))",
                        3e-3);
}

static void terms_that_couple_parameter_values_are_solved_together(void **) {
    static const char *const texts[] = {
        "field u; u_k = x; u = 0 at k = 1; exact u = x*(k - 1)",
        "field u, q(x); u = k*q; q_x = 1; q = 0 at x = 0; exact u = k*x",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Model *model = solve_to_tolerance(
            arena_format(scratch_arena(), "domain x in [0, 1]; vary k in [1, 2]\n%s", texts[i]),
            1e-6);
        assert_null(model->run.solution->family);
        pdec_model_free(model);
    }
}

static void a_saved_model_gives_derivatives_and_integrals(void **) {
    Model *model = solve_to_tolerance(LAYER_PROBLEM, 1e-8);
    assert_true(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
    model = load_model("model.safetensors");
    static const char *const pairs[][2] = {
        {"u", "U"},
        {"nu*diff(u, nu)", "nu*diff(U, nu)"},
        {"nu^2*diff(diff(u, nu), nu)", "nu^2*diff(diff(U, nu), nu)"},
        {"nu^2*diff(u_x, nu)", "nu^2*diff(diff(U, x), nu)"},
        {"integral(u)/nu", "1 - 1/(nu*(exp(1/nu) - 1))"}};
    for (int exponent = -3; exponent <= 0; exponent++) {
        double nu = pow(10, exponent), point[] = {1 - nu / 2, nu};
        for (size_t i = 0; i < COUNT_OF(pairs); i++)
            assert_near(evaluate_at(model, pairs[i][0], point),
                        evaluate_at(model, pairs[i][1], point), i == 2 ? 1e-2 : 1e-4);
    }
    pdec_model_free(model);
}

static void an_interrupted_solve_keeps_its_members(void **) {
    Model *model = solve_to_tolerance(LAYER_PROBLEM, 1e-5);
    long step_count = model->run.summary.steps;
    double value = evaluate_at(model, "u", (double[]){0.99, 0.01});
    pdec_solve_options options = {
        .progress = stop_at_step, .context = &(long){step_count / 2}, .fresh = true};
    assert_int_equal(pdec_solve(model, &options, nullptr), PDEC_INTERRUPTED);
    assert_true(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
    model = load_model("model.safetensors");
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    assert_in_range(model->run.summary.steps, step_count, step_count + 10);
    assert_near(evaluate_at(model, "u", (double[]){0.99, 0.01}), value, 1e-12);
    pdec_model_free(model);
}

static const char *solve_without_convergence(const char *text, pdec_status expected) {
    Model *model = compile_model(
        arena_format(scratch_arena(), "domain x in [0, 1]; field u; %s\n%s", text,
                     "solve { ansatz = patches; tolerance = 1e-3; time_limit = 600 }"));
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), expected);
    pdec_model_free(model);
    return take_messages();
}

static void a_range_without_a_solution_is_not_converged(void **) {
    const char *messages = solve_without_convergence(
        "vary l in [0, 4]; u_xx + l*exp(u) = 0; u = 0 on boundary", PDEC_NOT_CONVERGED);
    assert_contains(messages, "the solve at l = 3.");
    assert_contains(messages, "no solution was found");
    assert_contains(solve_without_convergence("vary k in [3, 3.3]; u_xx + k^2*u = 0\n"
                                              "u = x on boundary",
                                              PDEC_NOT_CONVERGED),
                    "k = 3.14159");
    assert_contains(solve_without_convergence(
                        "vary k in [-1, 2]; u_xx = sqrt(k); u = 0 on boundary", PDEC_FAILED),
                    "k = -0.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(steady_and_marched_problems_meet_their_known_answers),
        scratch_test(each_decade_has_a_small_relative_error),
        scratch_test(a_linear_dependence_takes_few_solves),
        scratch_test(jumps_kinks_and_narrow_peaks_of_the_parameter_are_resolved),
        scratch_test(a_bifurcation_is_not_missed),
        scratch_test(a_parameter_that_moves_an_interface_stays_a_coordinate),
        scratch_test(a_moving_interface_in_a_plane_has_an_honest_estimate),
        scratch_test(terms_that_couple_parameter_values_are_solved_together),
        scratch_test(a_saved_model_gives_derivatives_and_integrals),
        scratch_test(an_interrupted_solve_keeps_its_members),
        scratch_test(a_range_without_a_solution_is_not_converged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
