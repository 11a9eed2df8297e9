// Each operator against a closed form. Every statement of a case must hold for its `exact` answers.
#include "sema/check.h"
#include "stdlib/stdlib.h"
#include "tests/ir/ir_fixture.h"

#include <string.h>

#define SQUARE "domain x in [0, 1], y in [0, 1]\n"

static void assert_identities(IrFixture *fixture, const char *text) {
    const Problem *problem = compile_or_fail(fixture, text);
    const ExactCheck *checks =
        check_exact_solution(&fixture->arena, problem, &fixture->diagnostics);
    assert_reported(fixture, nullptr);
    assert_true(problem->info.term_count > 0);
    for (int i = 0; i < problem->info.term_count; i++) {
        assert_int_equal(checks[i].outcome, EXACT_HOLDS);
        assert_near(checks[i].relative, 0, 1e-12);
    }
}

static void fluids_describe_the_taylor_green_vortex(void **state) {
    assert_identities(*state, SQUARE
                      "time t in [0, 1]; use fluids; param nu = 0.3; field psi, p\n"
                      "let F = exp(-2*nu*t); let U = stream_velocity(psi); let w = vorticity(U)\n"
                      "exact psi = sin(x)*sin(y)*F; exact p = (cos(2*x) + cos(2*y))*F^2/4\n"
                      "U = (sin(x)*cos(y), -cos(x)*sin(y))*F\n"
                      "w = 2*psi\n"
                      "U_t + navier_stokes(U, p, nu) = 0\n"
                      "w_t + vorticity_transport(w, U, nu) = 0\n"
                      "stokes(U, p, nu) = -div(fluid_stress(U, p, nu))\n"
                      "fluid_traction(U, p, nu) = (0, 2*nu*U_y[2] - p) on y = 1");
}

static void a_pulled_bar_has_one_stress(void **state) {
#define BAR "use elasticity; param E = 200, nu = 0.3, s = 7; field u; exact u = s*x/E\n"
    assert_identities(
        *state, SQUARE BAR
        "let S = plane_stress((u, -nu*s*y/E), E, nu)\n"
        "S = ((s, 0), (0, 0)); von_mises_plane_stress(S) = s; traction(S) = (s, 0) on x = 1\n"
        "let P = plane_strain(((1 - nu^2)*u, -nu*(1 + nu)*s*y/E), E, nu)\n"
        "P = ((s, 0), (0, 0)); von_mises_plane_strain(P, nu) = s*sqrt(1 - nu + nu^2)\n"
        "von_mises_plane_stress(plane_stress((0, u), E, nu)) = sqrt(3)*s/(2 + 2*nu)");
    assert_identities(
        *state,
        "domain x in [0, 1], y in [0, 1], z in [0, 1]\n" BAR
        "let S = solid_stress((u, -nu*s*y/E, -nu*s*z/E), E, nu)\n"
        "S = ((s, 0, 0), (0, 0, 0), (0, 0, 0)); von_mises(S) = s\n"
        "von_mises(solid_stress((0, z, u), E, nu)) = shear_modulus(E, nu)*sqrt(3 + 3*(s/E)^2)");
}

static void a_heated_wall_loses_what_it_makes(void **state) {
    assert_identities(*state,
                      SQUARE "use heat; field T; exact T = 20 + 6/5 + (1 - x^2)*6/4\n"
                             "conduction(T, 2) + 6 = 0; heat_flux(T, 2) = (6*x, 0)\n"
                             "heat_out(T, 2) = 6 on x = 1; robin(T, 2, 5, 20) = 0 on x = 1\n"
                             "radiation(T, 0.5, 0) = 0.5*5.670374419e-8*21.2^4 on x = 1");
}

static void a_wave_leaves_through_an_absorbing_edge(void **state) {
    assert_identities(*state, SQUARE
                      "time t in [0, 1]; use waves; field u; exact u = sin(x - 3*t)\n"
                      "wave(u, 3, t) = 0; absorbing(u, 3, t) = 0 on x = 1; helmholtz(u, 1) = 0\n"
                      "wave_energy(u, 3, t) = 9*cos(x - 3*t)^2; wave_flux(u, 3, t) = "
                      "(3*wave_energy(u, 3, t), 0)\n"
                      "sommerfeld(u, -cos(x - 3*t), 1) = 0 on x = 1");
}

static void complex_waves_are_absorbed(void **state) {
    // With k = 2, the condition on a straight edge is exact where k_x = k - k_y^2/(2*k).
    assert_identities(*state, SQUARE "use waves; complex field p; exact p = exp(1i*(1.75*x + y))\n"
                                     "absorbing_second_order(p, 2, 0) = 0 on x = 1");
    // On a circle it annihilates the first two terms of any outgoing wave's expansion.
    assert_identities(
        *state, "domain (x, y) in disk((0, 0), 2); use waves; complex field p\n"
                "let r = norm((x, y)); exact p = exp(3i*r)*(1 + 1i*x/r^2 + y^2/r^2)/sqrt(r)\n"
                "absorbing_second_order(p, 3, 0.5) = (laplace(p) + 9*p)/(6i - 1) on boundary");
    assert_identities(
        *state,
        SQUARE "use waves; complex field p; let s = pml_stretch(x, 0, 0.5, 0.5, 3)\n"
               "exact p = exp(3i*x - 4*log(1e6)*max(x - 0.5, 0)^3)\n"
               "pml_helmholtz(p, 3, s, 1) = 0; pml_diff(p, x, s) = 3i*p; abs(p) = 1e-3 on x = 1");
}

static void polar_operators_match_cartesian_ones(void **state) {
    assert_identities(
        *state,
        "domain r in [1, 2], θ in [0, 3]; use polar; field f\n"
        "let x = r*cos(θ), y = r*sin(θ); exact f = x^2*y\n"
        "let turned(a, b) = (a*cos(θ) + b*sin(θ), b*cos(θ) - a*sin(θ)); let F = turned(f, x*y)\n"
        "polar_grad(f, r, θ) = turned(2*x*y, x^2); polar_laplace(f, r, θ) = 2*y\n"
        "polar_div(F, r, θ) = 2*x*y + x; polar_curl(F, r, θ) = y - x^2\n"
        "polar_vector_laplace(F, r, θ) = turned(2*y, 0)\n"
        "polar_advect(turned(1, 2), F, r, θ) = turned(2*x*y + 2*x^2, y + 2*x)");
}

static void axisymmetric_operators_describe_hills_vortex(void **state) {
    assert_identities(
        *state,
        "domain r in [0.1, 1], z in [0, 1]; use axisymmetric; field psi, f\n"
        "exact psi = r^2*(1 - r^2 - z^2); exact f = 1/sqrt(r^2 + z^2)\n"
        "let U = axi_stream_velocity(psi, r)\n"
        "U = (2*r*z, 2 - 4*r^2 - 2*z^2); axi_div(U + (f, 0), r) = f_r + f/r; axi_curl(U) = 10*r\n"
        "axi_vector_laplace(U, r) + (f, 20) = (f, 0); axi_laplace(f, r) = 0");
}

static void presets_differ_in_network_and_weighting(void **state) {
    static const char *const names[] = {"pinn", "ia_pinn", "iaw_pinn", "i_pinn"};
    IrFixture *fixture = *state;
    for (int i = 0; i < 4; i++) {
        const char *text = arena_format(&fixture->arena, SQUARE "field u; u = 1; use %s", names[i]);
        Settings settings = compile_or_fail(fixture, text)->info.settings;
        assert_int_equal(int_or(settings.network.kind, -1), i % 2 ? NETWORK_GATED : NETWORK_MLP);
        assert_int_equal(int_or(settings.loss.weighting, -1),
                         i / 2 ? WEIGHTING_BOUNDED : WEIGHTING_FIXED);
        assert_int_equal(settings.adam.steps.value, 40000);
        assert_int_equal(settings.sample.ic.value, 128);
        assert_false(settings.lbfgs.present);
    }
}

static void all_modules_can_be_used_at_once(void **state) {
    IrFixture *fixture = *state;
    size_t count = 0;
    const char *const *names = stdlib_names(&count), *text = "";
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(strlen(stdlib_module(names[i])->text), stdlib_module(names[i])->length);
        text = arena_format(&fixture->arena, "%suse %s\n", text, names[i]);
    }
    compile_or_fail(fixture, text);
    assert_reported(fixture, nullptr);
    assert_null(stdlib_module("fluid"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(fluids_describe_the_taylor_green_vortex),
        IR_TEST(a_pulled_bar_has_one_stress),
        IR_TEST(a_heated_wall_loses_what_it_makes),
        IR_TEST(a_wave_leaves_through_an_absorbing_edge),
        IR_TEST(complex_waves_are_absorbed),
        IR_TEST(polar_operators_match_cartesian_ones),
        IR_TEST(axisymmetric_operators_describe_hills_vortex),
        IR_TEST(presets_differ_in_network_and_weighting),
        IR_TEST(all_modules_can_be_used_at_once),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
