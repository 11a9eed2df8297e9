// Initial value problems in two and three dimensions, which go to the Galerkin solver.
#include "tests/runtime/patches/patch_fixture.h"

#define SQUARE "domain x in [0, 1], y in [0, 1]\n"

static void follows_a_wave_over_many_periods(void **) {
    assert_solves(SQUARE "time t in [0, 15]; field u; u_tt = laplace(u); u = 0 on boundary\n"
                         "let mode = sin(pi*x)*sin(pi*y); (u, u_t) = (mode, 0) at t = 0\n"
                         "exact u = mode*cos(sqrt(2)*pi*t)",
                  1e-3);
}

static void steps_to_jumps_in_time(void **) {
    assert_solves(SQUARE "time t in [0, 1]; field u; u = 0 at t = 0; dn(u) = 0 on boundary\n"
                         "u_t = laplace(u) + if(t > 0.4 and t < 0.4001, 1e4, 0)\n"
                         "exact u = 1e4*min(max(t - 0.4, 0), 1e-4)",
                  1e-6);
}

static void refines_along_a_moving_peak(void **) {
    assert_solves(SQUARE "time t in [0, 0.3]; field u\n"
                         "let U = exp(-((x - 0.3 - t)^2 + y^2)/0.02); exact u = U\n"
                         "u_t - laplace(u) = U_t - laplace(U); u = U at t = 0; u = U on boundary",
                  1e-3);
}

static void keeps_a_flow_incompressible(void **) {
    assert_solves(
        "use fluids\n" SQUARE "time t in [0, 1]; field u, v, p; let U = (u, v), a = x - t\n"
        "let E = (1, 0) + (sin(a)*cos(y), -cos(a)*sin(y))*exp(-0.1*t); exact U = E\n"
        "U_t + navier_stokes(U, p, 0.05) = 0; div(U) = 0; U = E on boundary; U = E at t = 0",
        1e-3);
}

static void couples_a_field_without_diffusion(void **) {
    assert_solves(SQUARE "time t in [0, 1]; field u, w; let c = cos(pi*x), E = c*exp(-t)\n"
                         "u_t = laplace(u)/pi^2 + u*w - E*c*(1 - exp(-t)); w_t = u\n"
                         "dn(u) = 0 on boundary; (u, w) = (c, 0) at t = 0\n"
                         "exact u = E, w = c - E",
                  1e-4);
}

static void saves_a_solution_of_four_coordinates(void **) {
    pdec_model *model = solve_on_patches(
        "domain x in [0, 1], y in [0, 1], z in [0, 1]; time t in [0, 0.5]; field u\n"
        "let U = exp(-1.5*t)*sin(x + y/2 + z/2); u_t = laplace(u); u = U at t = 0; u = U on "
        "boundary",
        1e-4);
    assert_int_equal(pdec_model_status(model), PDEC_CONVERGED);
    const char *path = "transient.safetensors";
    assert_true(pdec_save(model, path, scratch_messages()));
    pdec_model *loaded = load_model(path);
    const double point[] = {0.3, 0.8, 0.6, 0.4};
    double rate = evaluate_at(model, "u_t", point);
    assert_near(rate, -1.5 * exp(-0.6) * sin(1.0), 1e-4);
    assert_near(evaluate_at(loaded, "u_t", point), rate, 0);
    pdec_model_free(loaded);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(follows_a_wave_over_many_periods),
        scratch_test(steps_to_jumps_in_time),
        scratch_test(refines_along_a_moving_peak),
        scratch_test(keeps_a_flow_incompressible),
        scratch_test(couples_a_field_without_diffusion),
        scratch_test(saves_a_solution_of_four_coordinates),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
