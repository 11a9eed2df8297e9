#include "sema/check.h"
#include "tests/ir/ir_fixture.h"

#define LINE "domain x in [0, 1]; field u\n"
#define STRIP "domain x in [0, 1]; time t in [0, 1]; field u\n"
#define SQUARE "domain x in [0, 1], y in [0, 1]; field u\n"
#define POLAR "domain r in [0, 1], theta in [0, 2*pi]; periodic theta; field u\n"

static void check_problem(IrFixture *fixture, const char *text, const char *warning) {
    const Problem *problem = compile_or_fail(fixture, text);
    check_well_posedness(problem, &fixture->diagnostics);
    check_exact_solution(&fixture->arena, problem, &fixture->diagnostics);
    assert_reported(fixture, warning);
}

static void missing_conditions_are_reported(void **state) {
    static const char *const cases[][2] = {
        {STRIP "u_tt = u_xx; u = x at t = 0; u = x on boundary", "both u and u_t at t = 0"},
        {STRIP "u_t = u_xx; u = 0 on boundary", "no initial condition"},
        {STRIP "u_t = u_xx; u = x at t = 0", "no boundary condition"},
        {STRIP "u_t = u_xx; u(x, 0) = x; u(0, t) = 0", "only 1 boundary condition"},
        {LINE "u_x = u", "no boundary condition"},
        {LINE "u_xx = log(x - 0.5); u = 0 on boundary", "pde 1 is Inf or NaN at x ="},
        {LINE "param n = 0; u_xx = 1/n; u = 0 on boundary", "pde 1 is Inf or NaN"},
        {LINE "u_xx = sqrt(-1); u = 0 on boundary", "pde 1 is Inf or NaN"},
        {LINE "u_xx = 1; u/x = 1 on boundary", "bc 1 is Inf or NaN at x = 0"},
        {LINE "u_xxxx = 1; u = 0 on boundary", "order 4 in x but has only 2"},
        {LINE "u_xx = 1; u = 0 on x = 0; u = 0 on x = 1; loss { bc = [1, 0] }", "only 1"},
        {SQUARE "laplace(u) = 1", "the whole boundary"},
        {SQUARE "laplace(u) = 1; u = 0 on boundary except x = 1", "for example at x = 1, y ="},
        {LINE "field v; u_xx = 1; u = 0 on boundary; v = 0 on boundary", "uses the field v"},
        {LINE "unknown D = 1; u_xx = 1; u = 0 on boundary", "uses the unknown D"},
        {LINE "field v; u_xx = v; u = 0 on boundary", "2 fields share 1 equation,"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_problem(*state, cases[i][0], cases[i][1]);
}

static void well_posed_problems_give_no_warning(void **state) {
    static const char *const texts[] = {
        STRIP "u_tt = u_xx; (u, u_t) = (x, 0) at t = 0; u = x on boundary",
        STRIP "u_t = u_xx; u = x on boundary or t = 0",
        STRIP "u_t + u_xx = 0; u = x at t = 1; u(0, t) = u(1, t); u_x(0, t) = u_x(1, t)",
        STRIP "periodic x; u_t + u_xxx = 0; u = sin(2*pi*x) at t = 0",
        STRIP "u_t + x*u_x = 0; u = x at t = 0",
        STRIP "field w; w = u_t; w_t = u_xx; (u, u_t) = 0 at t = 0; u = t^3 on boundary",
        STRIP "unknown D = 1; data obs = \"x,t,u/0.5,0.5,1\"; u_t = D*u_xx; u = obs.u on obs",
        LINE "u_xx + u_x/x = 1; u = 0 on x = 1",
        LINE "u_xx = log(u - 5) + if(x > 0.5, sqrt(x - 0.5), 0); u = 9 on boundary",
        LINE "diff(x*u_x, x) = x; u = 0 on x = 1",
        LINE "u_xx = -u; (u, u_x) = (1, 0) at x = 0.5",
        LINE "unknown k = 9; u_xx + k*u = 0; u = 0 on boundary; integral(u^2) = 1",
        SQUARE "laplace(u) = 1; u(0, y) = u(1, y); u_x(0, y) = u_x(1, y); u = 0 on y = 0 or y = 1",
        SQUARE "u_x = u_yy; u = 0 on boundary except x = 1",
        SQUARE "u_xx = u_yy; (u, u_y) = (x, 0) on y = 0; u = x on x = 0 or x = 1",
        POLAR "use polar; polar_laplace(u, r, theta) = 0; u = sin(theta) on r = 1",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_problem(*state, texts[i], nullptr);
}

static void exact_solutions_are_checked(void **state) {
#define HEAT                                                                                       \
    STRIP                                                                                          \
    "u = 0 on boundary; u = 1e9*sin(pi*x) at t = 0; exact u = 1e9*sin(pi*x)*exp(-pi^2*t)\n"
    check_problem(*state, HEAT "u_t = u_xx", nullptr);
    check_problem(*state, HEAT "u_t = u_xx; u(1, t) = 0; u_x(0.5, t) = 0", nullptr);
    check_problem(*state, HEAT "u_t = 1.01*u_xx", "does not satisfy pde 1");
    check_problem(*state, HEAT "unknown D = 5; exact D = 1; u_t = D*u_xx", nullptr);
    check_problem(*state, HEAT "unknown D = 5; u_t = D*u_xx", nullptr);
    check_problem(*state, HEAT "unknown D = 1; exact D = 2; u_t = D*u_xx", "does not satisfy");
    check_problem(*state, SQUARE "laplace(u) = -pi^2*u; dn(u) = 0 on boundary; exact u = cos(pi*x)",
                  nullptr);
    check_problem(*state, LINE "u = x where x < 0.5; exact u = min(x, 0.5)", nullptr);
    check_problem(*state,
                  "time t in [0, 5]; field y; y_t + y = integral(exp(s - t)*y(s), s, 0, t)\n"
                  "y = 1 at t = 0; exact y = exp(-t)*cosh(t)",
                  nullptr);
}

static void a_failed_check_gives_the_largest_residual(void **state) {
    IrFixture *fixture = *state;
    const Problem *problem =
        compile_or_fail(fixture, LINE "field v; u = 2 on boundary; v = u; exact u = 2 + x");
    const ExactCheck *checks =
        check_exact_solution(&fixture->arena, problem, &fixture->diagnostics);
    assert_int_equal(checks[0].outcome, EXACT_FAILS);
    assert_near(checks[0].residual, 1, 1e-15);
    assert_near(checks[0].point[0], 1, 0);
    assert_int_equal(checks[1].outcome, EXACT_NOT_CHECKED);
}

static void too_many_channels_are_refused(void **state) {
    IrFixture *fixture = *state;
    Architecture small = {.depth = 2, .width = 8};
    const char *text = "domain x[%d] in [0, 1]; field u; norm(grad(grad(u))) = 1";
    assert_true(
        check_channel_limit(compile_or_fail(fixture, arena_format(&fixture->arena, text, 5)), small,
                            &fixture->diagnostics));
    assert_false(
        check_channel_limit(compile_or_fail(fixture, arena_format(&fixture->arena, text, 23)),
                            small, &fixture->diagnostics));
    assert_reported(fixture, "256 derivative channels");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IR_TEST(too_many_channels_are_refused),
        IR_TEST(missing_conditions_are_reported),
        IR_TEST(well_posed_problems_give_no_warning),
        IR_TEST(exact_solutions_are_checked),
        IR_TEST(a_failed_check_gives_the_largest_residual),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
