// Error estimates at the level of rounding, and those of outputs.
#include "tests/runtime/patches/patch_fixture.h"

// The load is 1e10 times the deflection, and its parts cancel.
static void estimate_covers_rounding(void **) {
    assert_solves("domain x in [0, 1]; field u\n"
                  "let w = exp(x)*cos(3*x) + (x - 0.3)*erf((x - 0.3)/0.0003); exact u = w\n"
                  "u_xxxx = w_xxxx; (u, u_x) = (w, w_x) on x = 0; (u, u_xx) = (w, w_xx) on x = 1",
                  1e-9);
}

#define PLATE                                                                                      \
    "domain x in [0, 1], y in [0, 1]; field u; let w = atan(6*(x + y/2 - 0.7))\n"                  \
    "laplace(u) = laplace(w); u = w on boundary\n"

static void outputs_meet_the_tolerance(void **) {
    constexpr double tolerance = 1e-4;
    pdec_model *model = solve_on_patches(
        PLATE "output curvature = u_xx(0.8, 0), flux = integral(dn(u) on y = 0)", tolerance);
    assert_int_equal(pdec_model_status(model), PDEC_CONVERGED);
    const double point[] = {0.8, 0};
    const double expected[] = {evaluate_at(model, "w_xx", point), -(atan(1.8) + atan(4.2)) / 2};
    for (int i = 0; i < 2; i++) {
        const OutputValue *output = &model->run.summary.outputs[i];
        assert_near(output->value, expected[i], 2 * output->error);
        assert_near(output->error, 0, tolerance * fabs(expected[i]));
    }
    pdec_model_free(model);
}

static void output_that_is_zero_by_symmetry_converges(void **) {
    pdec_model *model = solve_on_patches(
        "domain x in [-1, 1], y in [0, 1]; field u; laplace(u) = x; u = 0 on boundary\n"
        "output net = integral(dn(u) on y = 0)",
        1e-5);
    assert_int_equal(pdec_model_status(model), PDEC_CONVERGED);
    assert_near(model->run.summary.outputs[0].value, 0, 1e-6);
    pdec_model_free(model);
}

static void singular_output_is_not_converged(void **) {
    assert_refuses("domain x in [0, 1]; field u; u = sqrt(x) + x*u_x/100; u(1) = 1/0.995\n"
                   "output slope = u_x(0)",
                   "output 'slope'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(estimate_covers_rounding),
        scratch_test(outputs_meet_the_tolerance),
        scratch_test(output_that_is_zero_by_symmetry_converges),
        scratch_test(singular_output_is_not_converged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
