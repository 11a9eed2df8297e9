// Problems that have no unique solution, and the choice of the ansatz.
#include "tests/runtime/patches/patch_fixture.h"

static void refuses_missing_conditions(void **) {
    assert_refuses("domain x in [0, 1], y in [0, 1]; field u\n"
                   "laplace(u) = 1; u = 0 on boundary except x = 1",
                   "not unique");
    assert_refuses("domain x in [0, 1], y in [0, 1]; field u\n"
                   "laplace(u) = 1; u = 0 on boundary except y = 0\n"
                   "u = 0 on y = 0 where abs(x - 0.5) > 0.05",
                   "not unique: u can change near x = 0.5");
    assert_refuses("domain x in [0, 1]; time t in [0, 1]; field u\n"
                   "u_tt = u_xx; u = sin(pi*x) at t = 0; u = 0 on boundary",
                   "not unique");
    assert_refuses("domain x in [0, 1]; field u; u_xx + 4*pi^2*u = 0; u = 0 on boundary",
                   "not unique");
}

static void needs_no_condition_on_an_axis_of_symmetry(void **) {
    assert_solves("domain r in [0, 1]; time t in [0, 1]; field u\n"
                  "u_t = u_rr + 2*u_r/r; u = r^2 at t = 0; u = 1 + 6*t on r = 1; u_r = 0 on r = 0\n"
                  "exact u = r^2 + 6*t",
                  1e-8);
}

static void refuses_contradictions(void **) {
    assert_refuses("domain x in [0, 1], y in [0, 1]; field u\n"
                   "laplace(u) = 0; first: u = x on boundary; second: u = 0.01 on x = 0",
                   "'second' and 'first' contradict");
    assert_refuses("domain x in [0, 1], y in [0, 1]; field u\n"
                   "laplace(u) = 1 + x; dn(u) = 0 on boundary",
                   "inconsistent");
    assert_refuses("time t in [0, 5]; field y; y_tt + y = 0; (y, y_t, y_tt) = (1, 0, 0) at t = 0",
                   "'ic 1' and 'pde 1' contradict");
    // Refinement reaches the smallest leaves here, so that only their neighbours can be split.
    assert_refuses(
        "param L = 4.58e-5, D = 1.19e-6, S = 3.11; domain x in [0, L]; time t in [0, D]\n"
        "field u; let U = exp(-t/D)*sin(3*x/L + 1) + x/L*cos(2*t/D)\n"
        "(D*u_t - 0.3*L^2*u_xx)/S = D*U_t - 0.3*L^2*U_xx; u/S = U on boundary\n"
        "u/S = U at t = 0; u/S = U + 0.068 at t = 0",
        "'ic 2' and 'ic 1' contradict");
}

static void accepts_a_redundant_condition_that_holds(void **) {
    assert_solves("domain x in [0, 1], y in [0, 1]; field u\n"
                  "laplace(u) = 0; u = exp(x)*sin(y) on boundary; u_x = sin(y) on x = 0\n"
                  "exact u = exp(x)*sin(y)",
                  1e-8);
}

static void refuses_problems_without_a_solution(void **) {
    assert_refuses("time t in [0, 2]; field y; y_t = y^2; y(0) = 1",
                   "no solution was found beyond t = 1");
    assert_refuses("domain x in [0, 1]; field u; u_xx + 4*exp(u) = 0; u = 0 on boundary",
                   "no solution was found");
    assert_refuses("domain x in [0, 1]; field u in [0, inf]; u_xx = 8; u = 0.5 on boundary",
                   "passes the bounds");
}

static void names_what_patches_cannot_take(void **) {
    pdec_model *model = compile_model("time t in [0, 1]; field y; solve { ansatz = patches }\n"
                                      "memory: y_t = integral(y(s), s, 0, t); y(0) = 1");
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_FAILED);
    assert_contains(take_messages(), "term 'memory' has an integral");
    pdec_model_free(model);
}

static void selects_the_ansatz_by_structure_and_settings(void **) {
    static const char *const cases[][2] = {
        {"y_t = -y", "ansatz = patches"},
        {"y_t = -y; network { width = 6 }", "ansatz = network"},
        {"y_t = -y(t/2); solve { tolerance = 1e-3 }", "ansatz = network"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        pdec_model *model = compile_model(
            arena_format(scratch_arena(), "time t in [0, 1]; field y; y(0) = 1; %s", cases[i][0]));
        assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_CONVERGED);
        assert_contains(model->run.summary.settings, cases[i][1]);
        pdec_model_free(model);
    }
}

static void gives_the_same_bits_on_any_number_of_threads(void **) {
    double values[2];
    for (int i = 0; i < 2; i++) {
        pdec_model *model =
            compile_model("domain (x, y) in rect((0, 0), (2, 1)) - disk((1, 0.5), 0.2); field u\n"
                          "laplace(u) = 1; u = x on boundary; solve { tolerance = 1e-4 }");
        pdec_set_threads(model, 1 + 2 * i);
        assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_CONVERGED);
        values[i] = evaluate_at(model, "u", (double[]){0.3, 0.4});
        pdec_model_free(model);
    }
    assert_near(values[0], values[1], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(refuses_missing_conditions),
        scratch_test(needs_no_condition_on_an_axis_of_symmetry),
        scratch_test(refuses_contradictions),
        scratch_test(accepts_a_redundant_condition_that_holds),
        scratch_test(refuses_problems_without_a_solution),
        scratch_test(names_what_patches_cannot_take),
        scratch_test(selects_the_ansatz_by_structure_and_settings),
        scratch_test(gives_the_same_bits_on_any_number_of_threads),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
