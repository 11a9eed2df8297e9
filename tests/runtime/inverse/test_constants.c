// Unknown numbers, against independent least-squares fits and known answers.
#include "tests/runtime/inverse/fit_fixture.h"

#define PATCHES "ansatz = patches"

static double decay_sine(const double *p, double x, double t) {
    return p[0] * exp(-p[1] * M_PI * M_PI * t) * sin(M_PI * x) + p[2];
}

static double grow_logistically(const double *p, double, double t) {
    return p[1] / (1 + (p[1] / p[2] - 1) * exp(-p[0] * t));
}

static double oscillate(const double *p, double, double t) {
    double frequency = sqrt(p[0] - p[1] * p[1] / 4);
    return exp(-p[1] / 2 * t) * (p[2] * cos(frequency * t) + p[3] * sin(frequency * t));
}

// The temperature of a wall with the conductivity 1 + p[0] u and the source p[1].
static double heat_wall(const double *p, double x, double) {
    return (sqrt(1 + p[0] * p[1] * x * (1 - x)) - 1) / p[0];
}

static double heat_plate(const double *p, double x, double y) {
    return (sqrt(1 + p[0] * p[1] * sin(M_PI * x) * sin(M_PI * y) / (M_PI * M_PI)) - 1) / p[0];
}

static const Experiment WALL = {heat_wall, 2, {2, 30}, 100, 0.02, 0};
#define WALL_PROBLEM                                                                               \
    "domain x in [0, 1]; field u; unknown b = 1, q = 10\n"                                         \
    "-div((1 + b*u)*grad(u)) = q; u = 0 on boundary; u = obs.u on obs\n"

#define HEAT_PROBLEM                                                                               \
    "domain x in [0, 1]; time t in [0, 1]; field u; unknown a = 1, D = 3, bias = 0\n"              \
    "u_t = D*u_xx; u = 0 on boundary; u = a*sin(pi*x) at t = 0; u + bias = obs.u on obs\n"

static void steady_fit_matches_least_squares(void **) {
    ReferenceFit reference = write_experiment("obs.csv", WALL);
    assert_matches_reference(solve_inverse(WALL_PROBLEM, "", PDEC_CONVERGED), &reference, 0.01);
    reference = write_experiment("obs.csv", (Experiment){heat_plate, 2, {2, 30}, 100, 0.01, 0});
    assert_matches_reference(
        solve_inverse("domain x in [0, 1]; time t in [0, 1]; field u; unknown b = 1, q = 10\n"
                      "-diff((1 + b*u)*u_x, x) - diff((1 + b*u)*u_t, t) = q*sin(pi*x)*sin(pi*t)\n"
                      "u = 0 on boundary; u = 0 at t = 0 or t = 1; u = obs.u on obs",
                      PATCHES, PDEC_CONVERGED),
        &reference, 0.01);
}

static void network_matches_least_squares(void **) {
    ReferenceFit reference = write_experiment("obs.csv", WALL);
    assert_matches_reference(
        solve_inverse(WALL_PROBLEM, "ansatz = network; tolerance = 1e-3", PDEC_CONVERGED),
        &reference, 0.25);
}

// The first step would make the diffusivity negative, and `bias` is in no equation.
static void marched_fit_matches_least_squares(void **) {
    ReferenceFit reference =
        write_experiment("obs.csv", (Experiment){decay_sine, 3, {5, 0.2, 0.3}, 200, 0.05, 0});
    assert_matches_reference(solve_inverse(HEAT_PROBLEM, PATCHES, PDEC_CONVERGED), &reference,
                             0.01);
}

static void uneven_noise_gets_robust_errors(void **) {
    ReferenceFit reference =
        write_experiment("obs.csv", (Experiment){decay_sine, 3, {5, 0.4, 0.3}, 2000, 0, 0.05});
    assert_true(reference.robust_errors[0] > 2 * reference.standard_errors[0]);
    memcpy(reference.standard_errors, reference.robust_errors, sizeof reference.robust_errors);
    assert_matches_reference(solve_inverse(HEAT_PROBLEM, PATCHES, PDEC_CONVERGED), &reference,
                             0.05);
}

static void missing_initial_values_are_fitted(void **) {
    ReferenceFit reference =
        write_experiment("obs.csv", (Experiment){grow_logistically, 3, {8, 5e9, 1e8}, 60, 1e8, 0});
    assert_matches_reference(solve_inverse("time t in [0, 1]; field u; unknown r = 3, K = 1e9\n"
                                           "u_t = r*u*(1 - u/K); u = obs.u on obs",
                                           PATCHES, PDEC_CONVERGED),
                             &reference, 0.02);
    // Six periods, from a first guess with less than one.
    reference =
        write_experiment("obs.csv", (Experiment){oscillate, 4, {1500, 2, 1, 0.5}, 300, 0.03, 0});
    assert_matches_reference(solve_inverse("time t in [0, 1]; field u; unknown k = 30, c = 1\n"
                                           "u_tt + c*u_t + k*u = 0; u = obs.u on obs",
                                           PATCHES, PDEC_CONVERGED),
                             &reference, 0.02);
}

static void estimates_include_the_noise(void **) {
    write_experiment("obs.csv", WALL);
    Model *model =
        solve_inverse(WALL_PROBLEM "output peak = u(0.5), product = b*q", "", PDEC_CONVERGED);
    const Summary *summary = &model->run.summary;
    // The mean of 100 rows has an error of 0.002, and u a standard deviation of 0.3.
    assert_near(log(summary->estimated_error / (2 * sqrt(2) * 0.002 / 0.3)), 0, 0.5);
    assert_near(log(summary->outputs[0].error / 0.003), 0, 0.5);
    assert_near(summary->outputs[0].value, heat_wall(WALL.truth, 0.5, 0),
                3 * summary->outputs[0].error);
    assert_contains(take_messages(), "taken as noise");
    pdec_model_free(model);
}

static void conditions_fix_unknowns(void **) {
    static const char *const problems[] = {
        "domain x in [0, 1]; field u; unknown q = 1; exact q = 8\n"
        "u(0.5) = 1; -u_xx = q; u = 0 on boundary",
        "domain x in [0, 1]; field u; unknown q = 0; exact q = 4e9\n"
        "-u_xx = q; u_x(0) = 2e9; u(0) = 0; u(1) = 0",
        "domain x in [0, 1]; field u; unknown k = 1; exact k = 4\n"
        "u_xx = k*u; u(0) = 1; u(1) = exp(2); integral(u) = (exp(2) - 1)/2",
        "time t in [0, 2]; field y; unknown v = 1, g = 1; exact v = 10; exact g = 10\n"
        "y_tt = -g; y(0) = 0; y_t(0) = v; y(2) = 0; y(1) = 5",
        // The pressure gradient that drives a given flow rate through a pipe.
        "domain (x, y) in disk((0, 0), 1); field w; unknown G = 1; exact G = 8/pi\n"
        "-laplace(w) = G; w = 0 on boundary; integral(w) = 1",
    };
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        Model *model = solve_inverse(problems[i], PATCHES, PDEC_CONVERGED);
        for (int k = 0; k < model->run.summary.error_count; k++)
            assert_near(model->run.summary.errors[k].error, 0, 1e-8);
        assert_true(isnan(model->run.summary.unknowns[0].standard_error));
        pdec_model_free(model);
    }
}

static void eigenvalue_is_the_nearest_to_its_first_guess(void **) {
    static const struct {
        double guess, mode;
        const char *condition;
        double amplitude;
    } cases[] = {{24, 1, "integral(u^2) = 2", 2},
                 {25, 2, "u_x(0) = -2*pi", 1},
                 {63, 2, "u(0.25) = 3", 3},
                 {205, 5, "integral(u^2) = 2", 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Model *model = solve_inverse(
            arena_format(
                scratch_arena(),
                "domain x in [0, 1]; field u; unknown E = %g\n-u_xx = E*u; u = 0 on boundary; %s",
                cases[i].guess, cases[i].condition),
            PATCHES, PDEC_CONVERGED);
        double x = 0.5 / cases[i].mode;
        assert_near(evaluate_at(model, "E", &x), pow(cases[i].mode * M_PI, 2), 1e-6);
        assert_near(evaluate_at(model, "abs(u)", &x), cases[i].amplitude, 1e-7);
        pdec_model_free(model);
    }
    // The second mode is 0 at that point.
    pdec_model_free(solve_inverse(
        "domain x in [0, 1]; field u; unknown E = 40\n-u_xx = E*u; u = 0 on boundary; u(0.5) = 1",
        PATCHES, PDEC_FAILED));
    assert_contains(take_messages(), "is an eigenvalue");
}

static void unidentifiable_unknowns_are_named(void **) {
    write_experiment("obs.csv", WALL);
    Model *model =
        solve_inverse("domain x in [0, 1]; field u; unknown k = 2, q = 10, b = 1\n"
                      "-div(k*(1 + b*u)*grad(u)) = q; u = 0 on boundary; u = obs.u on obs",
                      "", PDEC_NOT_CONVERGED);
    const UnknownEstimate *unknowns = model->run.summary.unknowns;
    assert_true(!unknowns[0].determined && !unknowns[1].determined && unknowns[2].determined);
    assert_contains(take_messages(), "do not determine 'q'");
    pdec_model_free(model);
    // A common factor of an equation has no effect at all.
    model = solve_inverse("domain x in [0, 1]; field u; unknown c = 2, q = 10\n"
                          "c*(div((1 + 2*u)*grad(u)) + q) = 0; u = 0 on boundary; u = obs.u on obs",
                          "", PDEC_NOT_CONVERGED);
    assert_true(!model->run.summary.unknowns[0].determined &&
                model->run.summary.unknowns[1].determined);
    pdec_model_free(model);
}

static void wrong_model_is_not_converged(void **) {
    write_experiment("obs.csv", WALL);
    pdec_model_free(solve_inverse("domain x in [0, 1]; field u; unknown q = 1\n"
                                  "-u_xx = q*x^4; u = 0 on boundary; u = obs.u on obs",
                                  PATCHES, PDEC_NOT_CONVERGED));
    assert_contains(take_messages(), "is autocorrelated");
    pdec_model_free(solve_inverse("domain x in [0, 1]; field u; unknown a = 1\n"
                                  "-u_xx = 1 + a^2; u = 0 on boundary; u(0.5) = -1",
                                  PATCHES, PDEC_NOT_CONVERGED));
    assert_contains(take_messages(), "no solution was found");
}

static void bounds_hold(void **) {
    write_experiment("obs.csv", WALL);
    Model *model =
        solve_inverse("domain x in [0, 1]; field u in [0, inf]; unknown b = 1 in [0, 1.5], q = 10\n"
                      "-div((1 + b*u)*grad(u)) = q; u = 0 on boundary; u = obs.u on obs",
                      PATCHES, PDEC_CONVERGED);
    assert_near(model->run.summary.unknowns[0].value, 1.4995, 5e-4);
    pdec_model_free(model);
}

static void data_cannot_replace_a_boundary_condition_on_patches(void **) {
    write_experiment("obs.csv", (Experiment){decay_sine, 3, {5, 0.2, 0.3}, 20, 0, 0});
    pdec_model_free(solve_inverse("domain x in [0, 1]; time t in [0, 1]; field u; unknown D = 1\n"
                                  "u_t = D*u_xx; u = obs.u on obs",
                                  PATCHES, PDEC_FAILED));
    assert_contains(take_messages(), "stand in for missing conditions");
}

static void saved_model_keeps_its_unknowns(void **) {
    write_experiment("obs.csv", WALL);
    Model *model = solve_inverse(WALL_PROBLEM, "", PDEC_CONVERGED);
    assert_true(pdec_save(model, "model.safetensors", scratch_messages()));
    Model *loaded = load_model("model.safetensors");
    const double x = 0.3;
    assert_near(evaluate_at(loaded, "b*u + q", &x), evaluate_at(model, "b*u + q", &x), 0);
    assert_near(loaded->run.summary.unknowns[1].standard_error,
                model->run.summary.unknowns[1].standard_error, 1e-12);
    pdec_model_free(loaded);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(steady_fit_matches_least_squares),
        scratch_test(network_matches_least_squares),
        scratch_test(marched_fit_matches_least_squares),
        scratch_test(uneven_noise_gets_robust_errors),
        scratch_test(missing_initial_values_are_fitted),
        scratch_test(estimates_include_the_noise),
        scratch_test(conditions_fix_unknowns),
        scratch_test(eigenvalue_is_the_nearest_to_its_first_guess),
        scratch_test(unidentifiable_unknowns_are_named),
        scratch_test(wrong_model_is_not_converged),
        scratch_test(bounds_hold),
        scratch_test(data_cannot_replace_a_boundary_condition_on_patches),
        scratch_test(saved_model_keeps_its_unknowns),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
