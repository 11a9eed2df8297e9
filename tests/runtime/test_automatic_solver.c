// The automatic solver against known answers.
#include "tests/runtime/solve_fixture.h"

static double solve_to_tolerance(double tolerance, const char *problem) {
    const char *text =
        arena_format(scratch_arena(), "%s\nsolve { tolerance = %g }", problem, tolerance);
    return get_error_and_free(solve_with_network(text), SOLVE_CONVERGED);
}

static void accuracy_is_independent_of_units(void **) {
    const double lengths[] = {6e-6, 6, 6000};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const char *text = arena_format(scratch_arena(),
                                        "param L = %g; domain x in [L, 2*L]; field M\n"
                                        "exact M = (x - L)*(2*L - x)/2\n"
                                        "M_xx = -1; M = 0 on boundary",
                                        lengths[i]);
        assert_near(get_error_and_free(solve_with_network(text), SOLVE_CONVERGED), 0, 1e-7);
    }
}

static void small_variation_on_large_offset_is_resolved(void **) {
    assert_near(solve_to_tolerance(1e-6, "domain x in [0, 1]; field p; let ripple = p - 1e5\n"
                                         "exact ripple = sin(3*x)\n"
                                         "p_xx = -9*sin(3*x); p = 1e5 + sin(3*x) on boundary"),
                0, 3e-6);
}

static void each_kind_of_term_reaches_tolerance(void **) {
    static const char *const problems[] = {
        // A shape with a flux condition.
        "shape hole = disk((0, 0), 1); domain (x, y) in disk((0, 0), 2) - hole; field u\n"
        "exact u = x + x/(x^2 + y^2)\n"
        "laplace(u) = 0; dn(u) = 0 on hole; u = 1.25*x on boundary except hole",
        // Two materials.
        "domain x in [0, 1]; field T; let k = if(x < 0.5, 1, 9)\n"
        "exact T = if(x < 0.5, 1.8*x, 0.8 + 0.2*x)\n"
        "div(k*grad(T)) = 0; T = x on boundary",
        // A root of a bounded field.
        "time t in [0, 1]; field h in [0, inf]; exact h = (1 - t/4)^2\n"
        "h_t = -sqrt(h)/2; h = 1 at t = 0",
        // The same with no bounds, where random weights give a NaN.
        "time t in [0, 1]; field h; exact h = (0.1 + t)^2\n"
        "h_t = 2*sqrt(h); h = 0.01 at t = 0",
        // An integral that the first rule cannot resolve.
        "domain x in [0, 1]; field u; exact u = x\n"
        "u = x + integral(u(s)*sin(150*s), s, 0, 1) - (sin(150) - 150*cos(150))/150^2",
        // An eigenvalue.
        "domain x in [0, 1]; field u; unknown E = 8; exact E = pi^2\n"
        "-u_xx = E*u; u = 0 on boundary; integral(u^2) = 1",
    };
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        assert_near(solve_to_tolerance(1e-4, problems[i]), 0, 2e-4);
}

static void benchmark_problems_reach_tolerance(void **) {
    static const char *const names[] = {"general/slider_bearing", "general/dead_core",
                                        "general/boundary_layer", "general/pendulum",
                                        "nonsmooth/hot_edge",     "nonsmooth/two_bodies_touch",
                                        "applied/l_shape",        "applied/outbreak"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = arena_format(scratch_arena(), "use \"%s/bench/problems/%s.pde\"",
                                        PDEC_SOURCE_DIR, names[i]);
        assert_near(solve_to_tolerance(1e-4, text), 0, 2e-4);
    }
}

static void long_evolution_is_marched_in_both_directions(void **) {
    Model *model =
        solve_with_network("domain x in [-100, 150]; field y; exact y = cos(x)\n"
                           "y_xx + y = 0; (y, y_x) = (1, 0) at x = 0; solve { tolerance = 1e-4 }");
    assert_true(model->run.solution->window_count > 2);
    assert_true(pdec_set(model, "solve.seed=2", nullptr));
    int windows = model->run.solution->window_count;
    pdec_solve(model, nullptr, scratch_messages());
    assert_int_equal(model->run.solution->window_count, windows);
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 2e-4);
}

#define WAVE "domain x in [0, 3]; field u; exact u = sin(x); u_xx = -u; u = sin(x) on boundary\n"

static void every_given_setting_is_kept(void **) {
    Model *model = solve_with_network(
        WAVE "network { kind = mlp; depth = 2; width = 90; activation = swish }\n"
             "sample { pde = 70; method = grid }; loss { norm = huber }\n"
             "solve { tolerance = 1e-4 }");
    Architecture expected = {NETWORK_MLP, 2, 90, ACTIVATION_SWISH, 0};
    assert_true(architectures_equal(model->run.solution->layout->architecture, expected));
    assert_int_equal(model->run.summary.terms[0].points, 70);
    assert_contains(model->run.summary.settings, "method = grid");
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 2e-4);
}

static void chosen_settings_are_valid_input(void **) {
    Model *model = solve_with_network(WAVE);
    const char *text = arena_format(scratch_arena(), WAVE "%s", model->run.summary.settings);
    pdec_model_free(model);
    assert_near(get_error_and_free(solve_with_network(text), SOLVE_CONVERGED), 0, 1e-7);
}

static void solve_is_reproducible_and_ignores_exact(void **) {
    double values[2];
    for (int i = 0; i < 2; i++) {
        Model *model = solve_with_network(i ? WAVE
                                            : "domain x in [0, 3]; field u; exact u = x\n"
                                              "u_xx = -u; u = sin(x) on boundary");
        values[i] = evaluate_at(model, "u", (double[]){1});
        pdec_model_free(model);
    }
    assert_memory_equal(&values[0], &values[1], sizeof *values);
}

// u = a sin(x) is linear in a, so least squares gives a standard error of noise / sqrt(n / 2).
static void standard_error_matches_least_squares(void **) {
    const int counts[] = {200, 20000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        write_measurements("obs.csv", counts[i], 2e5, 4e3, i);
        Model *model = solve_with_network(
            MEASURED "unknown a = 1e4; u_xx = -a*sin(x); (u, u_x) = (0, a) at x = 0");
        UnknownEstimate estimate = model->run.summary.unknowns[0];
        double expected = 4e3 / sqrt(counts[i] / 2.0);
        assert_near(estimate.standard_error, expected, 0.3 * expected);
        assert_near(estimate.value, 2e5, 3.5 * expected);
        assert_contains(take_messages(), "taken as noise");
        // The field is proportional to the unknown, so its estimate must cover that noise.
        assert_true(model->run.summary.estimated_error > expected / 2e5);
        get_error_and_free(model, SOLVE_CONVERGED);
    }
}

static void unknown_source_does_not_fit_noise(void **) {
    write_measurements("obs.csv", 200, 1, 0.05, 1);
    Model *model =
        solve_with_network(MEASURED "field q; exact q = sin(x); -u_xx = q; u = sin(x) on boundary");
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 0.25);
}

static void poor_initial_guess_does_not_collapse_to_zero(void **) {
    Model *model =
        solve_with_network("use \"" PDEC_SOURCE_DIR "/bench/problems/applied/ringing_spring.pde\"");
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 0.03);
}

// The field is thousands of times larger than the residual of a constant suggests.
static void flux_driven_field_leaves_its_first_guess(void **) {
    assert_near(solve_to_tolerance(1e-3, "domain x in [0, 1], y in [0, 1]; field T\n"
                                         "exact T = if(x < 0.1, 0.95 - 5*x^2, 1 - x)\n"
                                         "-laplace(T) = if(x < 0.1, 10, 0); T = 0 on x = 1\n"
                                         "dn(T) = 0 on boundary except x = 1"),
                0, 1e-3);
}

static void narrow_pulse_is_resolved(void **) {
    assert_near(solve_to_tolerance(1e-3, "time t in [0, 1]; field c; exact c = if(t < 0.4, 1, 2)\n"
                                         "c_t = if(0.4 < t < 0.4 + 1e-5, 1e5, 0); c = 1 at t = 0"),
                0, 1e-2);
}

static void tight_tolerance_passes_the_cholesky_limit(void **) {
    assert_near(solve_to_tolerance(2e-11, WAVE), 0, 2e-11);
}

static void tangent_step_reaches_tight_tolerance_in_two_coordinates(void **) {
    Model *model = solve_with_network(
        "domain x in [0, 1], y in [0, 1]; field u; let g = exp(x*y)*cos(3*x + y^2); exact u = g\n"
        "laplace(u) = laplace(g); u = g on boundary\n"
        "network { activation = sin }; solve { tolerance = 1e-11; time_limit = 1000 }");
    double estimated_error = model->run.summary.estimated_error;
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, estimated_error);
    assert_near(estimated_error, 0, 1e-11);
}

static void trigonometric_sum_is_solved_by_a_shallow_network(void **) {
    Model *model = solve_with_network(
        "domain x in [0, 2]; field u; let g = sin(5*x); exact u = g\n"
        "u_xx = g_xx; u = g on boundary; solve { tolerance = 5e-14; time_limit = 1000 }");
    assert_int_equal(model->run.solution->layout->architecture.depth, 1);
    assert_near(get_error_and_free(model, SOLVE_CONVERGED), 0, 5e-14);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(flux_driven_field_leaves_its_first_guess),
        scratch_test(narrow_pulse_is_resolved),
        scratch_test(tight_tolerance_passes_the_cholesky_limit),
        scratch_test(tangent_step_reaches_tight_tolerance_in_two_coordinates),
        scratch_test(trigonometric_sum_is_solved_by_a_shallow_network),
        scratch_test(accuracy_is_independent_of_units),
        scratch_test(small_variation_on_large_offset_is_resolved),
        scratch_test(each_kind_of_term_reaches_tolerance),
        scratch_test(benchmark_problems_reach_tolerance),
        scratch_test(long_evolution_is_marched_in_both_directions),
        scratch_test(every_given_setting_is_kept),
        scratch_test(chosen_settings_are_valid_input),
        scratch_test(solve_is_reproducible_and_ignores_exact),
        scratch_test(standard_error_matches_least_squares),
        scratch_test(poor_initial_guess_does_not_collapse_to_zero),
        scratch_test(unknown_source_does_not_fit_noise),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
