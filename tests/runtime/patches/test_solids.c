// Steady problems in three dimensions, which go to the Galerkin solver.
#include "tests/runtime/patches/patch_fixture.h"

#define CUBE "domain x in [0, 1], y in [0, 1], z in [0, 1]\n"

static void solves_with_each_kind_of_condition(void **) {
    assert_solves(CUBE
                  "field u; let U = sin(2*x + y)*exp(z); exact u = U\n"
                  "laplace(u) + u_xy + 3*u_z = laplace(U) + U_xy + 3*U_z\n"
                  "u = U on x = 0; dn(u) = dn(U) on y = 0\n"
                  "dn(u) + 0.3*u_z + u = dn(U) + 0.3*U_z + U on boundary except (x = 0 or y = 0)",
                  1e-5);
}

static void wraps_periodic_axes(void **) {
    assert_solves("domain x in [0, 1], y in [0, 1], z in [0, 2*pi]; periodic z; field u\n"
                  "exact u = exp(x)*sin(z + 1); laplace(u) = 0; u = exp(x)*sin(z + 1) on boundary",
                  1e-3);
}

static void conserves_flux_across_a_curved_interface(void **) {
    assert_solves(
        "domain (x, y, z) in box((0, 0, 0), (1, 1, 1)); field T; let r2 = x^2 + y^2 + z^2\n"
        "let U = (1 - max(r2, 0.25))/0.2 + max(0.25 - r2, 0)/400; exact T = U\n"
        "-div(if(r2 < 0.25, 400, 0.2)*grad(T)) = 6; T = U on boundary",
        1e-5);
}

static void applies_a_sheet_source(void **) {
    assert_solves(CUBE "field u; -laplace(u) = delta(x - 0.3); exact u = min(0.7*x, 0.3*(1 - x))\n"
                       "u = 0 on x = 0 or x = 1; dn(u) = 0 on boundary except (x = 0 or x = 1)",
                  1e-8);
}

static void bends_a_slender_beam(void **) {
    assert_solves("use elasticity; param nu = 0.3, c = 0.005\n"
                  "domain x in [0, 1], y in [-c, c], z in [-c, c]; field u, v, w\n"
                  "let U = 1e-3*(-x*y, (x^2 + nu*(y^2 - z^2))/2, nu*y*z); exact v = U[2]\n"
                  "let S = solid_stress((u, v, w), 7e10, nu); div(S) = 0; (u, v, w) = U on x = 0\n"
                  "traction(S) = (-7e7*y, 0, 0) on x = 1\n"
                  "traction(S) = 0 on boundary except (x = 0 or x = 1)",
                  1e-6);
}

static void slides_along_planes_of_symmetry(void **) {
    assert_solves("use elasticity\n" CUBE "field u, v, w\n"
                  "let U = (u, v, w), S = solid_stress(U, 2, 0.25), t = traction(S); div(S) = 0\n"
                  "dot(U, normal) = 0 on x = 0 or y = 0 or z = 0\n"
                  "t - dot(t, normal)*normal = 0 on x = 0 or y = 0 or z = 0\n"
                  "t = -normal on x = 1 or y = 1 or z = 1; exact U = -(x, y, z)/4",
                  1e-6);
}

static void drives_a_flow_by_its_pressures(void **) {
    assert_solves("use fluids; domain (x, y, z) in cylinder((0, 0, 0), (0, 0, 2e-3), 1e-3)\n"
                  "field u, v, w, p; let U = (u, v, w); stokes(U, p, 1e-3) = 0; div(U) = 0\n"
                  "U = 0 on boundary except (z = 0 or z = 2e-3); (u, v) = 0 on z = 0 or z = 2e-3\n"
                  "p = 10 on z = 0; p = 0 on z = 2e-3\n"
                  "exact w = 1.25e6*(1e-6 - x^2 - y^2), p = 10 - 5000*z",
                  1e-3);
}

static void solves_a_nonlinear_law(void **) {
    assert_solves(CUBE "field T; div((1 + T)*grad(T)) = 0; exact T = sqrt(1 + 3*x) - 1\n"
                       "T = 0 on x = 0; (1 + T)*dn(T) + T^4 = 2.5 on x = 1\n"
                       "dn(T) = 0 on boundary except (x = 0 or x = 1)",
                  1e-4);
}

static void fixes_a_constant_at_a_point(void **) {
    assert_solves(CUBE "field u; laplace(u) = 2; dn(u) = 2*x*normal[1] on boundary\n"
                       "u = 3 at x = 0 and y = 1 and z = 0; exact u = 3 + x^2",
                  1e-8);
}

static void refines_until_an_output_meets_the_tolerance(void **) {
    pdec_model *model =
        solve_on_patches(CUBE "field u; laplace(u) = 0; u = exp(2*x)*sin(2*y) on boundary\n"
                              "output slope = integral(dn(u) on x = 1)",
                         1e-5);
    const OutputValue *slope = model->run.summary.outputs;
    double expected = exp(2) * (1 - cos(2));
    assert_true(slope->error <= 1e-5 * expected);
    assert_near(slope->value, expected, 3 * slope->error);
    pdec_model_free(model);
}

static void balances_a_load_at_a_singular_clamp(void **) {
    pdec_model *model = solve_on_patches(
        "use elasticity; domain x in [0, 2], y in [0, 1], z in [0, 1]; field u, v, w\n"
        "let S = solid_stress((u, v, w), 2e11, 0.3); div(S) = 0; (u, v, w) = 0 on x = 0\n"
        "traction(S) = (0, 0, -1e6*max(normal[1], 0)) on boundary except x = 0\n"
        "output reaction = integral(traction(S)[3] on x = 0)",
        0.05);
    assert_near(model->run.summary.outputs->value, 1e6, 1);
    pdec_model_free(model);
}

static void declines_conditions_that_do_not_fit_the_fields(void **) {
    const char *const conditions[] = {"(u, dn(u)) = 0 on boundary",
                                      "(u, w) = 0 on boundary; (u, w) = (1, 0) on x = 0",
                                      "u = 0 on boundary; w = 0 on boundary where x > 0.01"};
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        pdec_model *model = compile_model(arena_format(
            scratch_arena(),
            CUBE "time t in [0, 1]; field u, w; u_t = laplace(u) + w; w_t = laplace(w) + 1\n"
                 "(u, w) = 0 at t = 0; %s; solve { ansatz = patches }",
            conditions[i]));
        assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_FAILED);
        assert_contains(take_messages(), "patches cannot solve this problem");
        pdec_model_free(model);
    }
}

static void leaves_an_unstable_equilibrium(void **) {
    assert_solves(
        CUBE "field u; laplace(u) + 5*u*(40 - u) = 0; dn(u) = 0 on boundary; exact u = 40", 1e-6);
}

static void refuses_a_body_that_is_not_held(void **) {
    assert_refuses("use elasticity\n" CUBE
                   "field u, v, w; let S = solid_stress((u, v, w), 1, 0.3)\n"
                   "div(S) = 0; traction(S) = -normal on boundary",
                   "not unique");
}

static void refuses_a_source_that_cannot_leave(void **) {
    assert_refuses(CUBE "field u; laplace(u) = 1; dn(u) = 0 on boundary", "inconsistent");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(solves_with_each_kind_of_condition),
        scratch_test(wraps_periodic_axes),
        scratch_test(conserves_flux_across_a_curved_interface),
        scratch_test(applies_a_sheet_source),
        scratch_test(bends_a_slender_beam),
        scratch_test(slides_along_planes_of_symmetry),
        scratch_test(drives_a_flow_by_its_pressures),
        scratch_test(solves_a_nonlinear_law),
        scratch_test(fixes_a_constant_at_a_point),
        scratch_test(refines_until_an_output_meets_the_tolerance),
        scratch_test(balances_a_load_at_a_singular_clamp),
        scratch_test(declines_conditions_that_do_not_fit_the_fields),
        scratch_test(leaves_an_unstable_equilibrium),
        scratch_test(refuses_a_body_that_is_not_held),
        scratch_test(refuses_a_source_that_cannot_leave),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
