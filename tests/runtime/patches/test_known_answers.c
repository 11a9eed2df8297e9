// Problems with known answers, one for each thing that the language can say.
#include "tests/runtime/patches/patch_fixture.h"

static void reaches_ten_digits_on_smooth_and_singular_problems(void **) {
    assert_solves("domain x in [0, 1], y in [0, 1]; field u\n"
                  "let U = exp(x)*sin(5*y); exact u = U\n"
                  "laplace(u) + u = laplace(U) + U; u = U on boundary",
                  1e-10);
    assert_solves("domain (x, y) in rect((-1, -1), (1, 1)) - rect((0, -1), (1, 0)); field u\n"
                  "let U = (x^2 + y^2)^(1/3)*cos(2/3*atan2(-x - y, y - x)); exact u = U\n"
                  "laplace(u) = 0; u = U on boundary",
                  1e-10);
}

static void solves_equations_of_high_order(void **) {
    assert_solves(
        "domain x in [0, 2]; field u; exact u = sin(3*x)\n"
        "diff(u, x, 8) = 3^8*sin(3*x)\n"
        "(u, u_x, u_xx, u_xxx) = (sin(3*x), 3*cos(3*x), -9*sin(3*x), -27*cos(3*x)) on boundary",
        1e-8);
    assert_solves("domain (x, y) in ellipse((0, 0), (1.5, 1)); field w\n"
                  "let W = sin(x)*exp(y/2); exact w = W\n"
                  "laplace(laplace(w)) = laplace(laplace(W)); (w, dn(w)) = (W, dn(W)) on boundary",
                  1e-7);
}

static void solves_a_thin_oblique_part(void **) {
    assert_solves(
        "param c = cos(0.5), s = sin(0.5), w = 0.005\n"
        "domain (x, y) in polygon((0, 0), (c, s), (c - w*s, s + w*c), (-w*s, w*c)); field T\n"
        "let U = cosh(3*(c*x + s*y)); exact T = U\n"
        "laplace(T) = 9*T; dn(T) = dn(U) on boundary",
        1e-7);
}

static void solves_a_slender_beam(void **) {
    assert_solves("use elasticity; param E = 7e10, nu = 0.3, c = 0.005\n"
                  "domain x in [0, 1], y in [-c, c]; field u, v\n"
                  "let u0 = -1e-3*x*y; let v0 = 1e-3*(x^2 + nu*y^2)/2; exact u = u0; exact v = v0\n"
                  "let S = plane_stress((u, v), E, nu); div(S) = 0\n"
                  "(u, v) = (u0, v0) on x = 0; traction(S) = (-1e-3*E*y, 0) on x = 1\n"
                  "traction(S) = 0 on y = c or y = -c",
                  1e-7);
}

static void conserves_flux_between_materials(void **) {
    assert_solves("domain (x, y) in disk((0, 0), 1); field T; let r2 = x^2 + y^2\n"
                  "-div(if(r2 < 0.25, 400, 0.2)*grad(T)) = 4; T = 0 on boundary\n"
                  "exact T = (1 - max(r2, 0.25))/0.2 + max(0.25 - r2, 0)/400",
                  1e-8);
    assert_solves("domain x in [0, 2*pi], y in [-1, 1]; periodic x; field u\n"
                  "let s = y - 0.3*sin(x); let k = if(s < 0, 1, 50); let U = sin(s)*(2 + cos(x))\n"
                  "-div(k*grad(u)) = -laplace(U); u = U/k on boundary; exact u = U/k",
                  1e-7);
}

static void solves_a_flow_with_a_free_pressure(void **) {
    assert_solves(
        "use fluids; param l = 20 - sqrt(400 + 4*pi^2)\n"
        "domain x in [-0.5, 1], y in [-0.5, 0.5]; field u, v, p\n"
        "let u0 = 1 - exp(l*x)*cos(2*pi*y); let v0 = l/(2*pi)*exp(l*x)*sin(2*pi*y)\n"
        "navier_stokes((u, v), p, 1/40) = 0; div((u, v)) = 0; (u, v) = (u0, v0) on boundary\n"
        "exact u = u0; exact v = v0",
        1e-6);
}

static void scales_fields_of_very_different_sizes(void **) {
    assert_solves("domain x in [0, 1e-6]; field a, b; let s = 1e6*x\n"
                  "a_xx = -1e12*1e20*b; b_xx = -1e12*1e-20*a\n"
                  "(a, b) = (1e10*sin(s), 1e-10*sin(s)) on boundary\n"
                  "exact a = 1e10*sin(s); exact b = 1e-10*sin(s)",
                  1e-9);
}

static void applies_conditions_at_points_and_on_slices(void **) {
    assert_solves("domain x in [-30, 30]; field y; exact y = cos(2*x)\n"
                  "y_xx + 4*y = 0; y(0) = 1; y_x(0) = 0",
                  1e-8);
    assert_solves("domain x in [0, 1], y in [0, 1]; field u\n"
                  "let U = exp(x)*cos(y); exact u = U\n"
                  "laplace(u) = 0; dn(u) = dn(U) on boundary; u = U at x = 0.3 and y = 0.7",
                  1e-8);
}

static void restricts_terms_by_where_and_weight(void **) {
    assert_solves("domain x in [0, 1], y in [0, 1]; field u\n"
                  "let U = exp(x)*cos(y); exact u = U\n"
                  "laplace(u) = 0 weight 1 + x; u = U on boundary except y = 0\n"
                  "u = U on y = 0 where x < 0.3; dn(u) = 0 on y = 0 weight if(x < 0.3, 0, 2)",
                  1e-8);
}

static void solves_for_a_field_of_fewer_coordinates(void **) {
    assert_solves("domain x in [0, 1]; time t in [0, 1]; field u, m(t)\n"
                  "u_t = u_xx; m_t = -u_x(1, t)/cos(1); u(1, t) = m*sin(1); u(0, t) = 0\n"
                  "u = sin(x) at t = 0; m = 1 at t = 0\n"
                  "exact u = exp(-t)*sin(x); exact m = exp(-t)",
                  1e-7);
}

static void keeps_bounded_fields_within_their_bounds(void **) {
    assert_solves("time t in [0, 40]; field n in [0, 1]\n"
                  "n_t = n*(1 - n); n(0) = 1e-12; exact n = 1/(1 + (1e12 - 1)*exp(-t))",
                  1e-8);
    assert_solves("time t in [0, 2]; field c in [0, inf]\n"
                  "c_t = 1 - c^2; c(0) = 0; exact c = tanh(t)",
                  1e-8);
}

static void marches_fronts_and_waves(void **) {
    assert_solves("domain x in [0, 1]; time t in [0, 0.5]; field u\n"
                  "let U = 0.5 - 0.5*tanh((x - 0.3 - t/2)/0.08); exact u = U\n"
                  "u_t + u*u_x = 0.02*u_xx; u = U at t = 0; u = U on boundary",
                  1e-6);
    assert_solves(
        "domain x in [0, 1]; periodic x; time t in [0, 3]; field u\n"
        "u_tt = u_xx; (u, u_t) = (sin(2*pi*x), 0) at t = 0; exact u = sin(2*pi*x)*cos(2*pi*t)",
        1e-7);
}

static void resolves_layers_and_small_features(void **) {
    assert_solves("domain x in [0, 1]; field u; u_x = 1e-7*u_xx + 1; u = 0 on boundary\n"
                  "exact u = x - exp((x - 1)/1e-7)",
                  1e-8);
    assert_solves(
        "time t in [0, 3e7]; field c; c_t = if(1.2e7 < t < 1.2e7 + 60, 1/60, 0); c(0) = 1\n"
        "exact c = 1 + min(max(t - 1.2e7, 0)/60, 1)",
        1e-8);
    assert_solves(
        "domain x in [0, 1]; field u; u_x = exp(-((x - 0.31)/1e-5)^2)/1e-5; u(1) = sqrt(pi)\n"
        "exact u = sqrt(pi)/2*(1 + erf((x - 0.31)/1e-5))",
        1e-8);
}

static void follows_the_stable_branch(void **) {
    assert_solves("domain x in [0, 1]; field T\n"
                  "T_xx = 0; -T_x = 100 on x = 0; -T_x = 1e-8*(T^4 - 300^4) on x = 1\n"
                  "exact T = (1e10 + 300^4)^0.25 + 100*(1 - x)",
                  1e-9);
    assert_solves(
        "domain x in [0, 1]; field n; n_xx + 40*n*(1 - n) + 0.4 = 0; n_x = 0 on boundary\n"
        "exact n = (1 + sqrt(1.04))/2",
        1e-9);
}

static void follows_a_guess_to_another_branch(void **) {
    assert_solves(
        "domain x in [0, 1]; field n; guess n = -0.1\n"
        "n_xx + 40*n*(1 - n) + 0.4 = 0; n_x = 0 on boundary; exact n = (1 - sqrt(1.04))/2",
        1e-9);
}

static void continues_in_the_load(void **) {
    assert_solves(
        "domain x in [0, 1]; field u; u_xx = 400*sinh(u); u = 20 on x = 0; u = 0 on x = 1\n"
        "let g = tanh(5)*exp(-20*x); exact u = 2*log((1 + g)/(1 - g))",
        1e-7);
}

static void follows_a_waveform_of_many_periods(void **) {
    assert_solves(
        "time t in [0, 100]; field q; q_t = if(mod(t, 0.5) < 0.1, 1, -0.25); q = 0 at t = 0\n"
        "exact q = min(mod(t, 0.5), 0.125 - 0.25*mod(t, 0.5))",
        1e-9);
}

static void resolves_an_aliased_source(void **) {
    assert_solves("domain x in [0, 1]; field u; let U = sin(1000*(x + 0.3*x^2)); exact u = U\n"
                  "u_xx = laplace(U); u = U on boundary",
                  1e-6);
}

static void refines_along_an_axis_without_derivatives(void **) {
    assert_solves("domain x in [0, 1], y in [0, 1]; field u; let U = tanh(60*(x - 0.5))\n"
                  "exact u = U; u = U",
                  1e-3);
    assert_solves("domain x in [0, 1]; time t in [0, 1]; field u; let k = 2 + tanh(60*(x - 0.4))\n"
                  "exact u = exp(-k*t); u_t = -k*u; u = 1 at t = 0",
                  1e-7);
}

static void leaves_an_unstable_equilibrium(void **) {
    assert_solves("domain x in [0, 1], y in [0, 1]; field u; exact u = 40\n"
                  "laplace(u) + 5*u*(40 - u) = 0; dn(u) = 0 on boundary",
                  1e-6);
    pdec_model *model = solve_on_patches(
        "domain x in [0, 1]; field u; u_xx + 60*u*(1 - u) = 0; u = 0 on boundary", 1e-6);
    assert_true(evaluate_at(model, "u", (double[]){0.5}) > 0.9);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(leaves_an_unstable_equilibrium),
        scratch_test(reaches_ten_digits_on_smooth_and_singular_problems),
        scratch_test(solves_equations_of_high_order),
        scratch_test(solves_a_thin_oblique_part),
        scratch_test(solves_a_slender_beam),
        scratch_test(conserves_flux_between_materials),
        scratch_test(solves_a_flow_with_a_free_pressure),
        scratch_test(scales_fields_of_very_different_sizes),
        scratch_test(applies_conditions_at_points_and_on_slices),
        scratch_test(restricts_terms_by_where_and_weight),
        scratch_test(solves_for_a_field_of_fewer_coordinates),
        scratch_test(keeps_bounded_fields_within_their_bounds),
        scratch_test(marches_fronts_and_waves),
        scratch_test(resolves_layers_and_small_features),
        scratch_test(follows_the_stable_branch),
        scratch_test(follows_a_guess_to_another_branch),
        scratch_test(continues_in_the_load),
        scratch_test(refines_along_an_axis_without_derivatives),
        scratch_test(follows_a_waveform_of_many_periods),
        scratch_test(resolves_an_aliased_source),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
