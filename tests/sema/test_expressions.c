#include "tests/sema/sema_fixture.h"

#include <string.h>

typedef struct {
    const char *text;
    double expected;
} Value;

static const double x = 0.3, y = 0.5, t = 0.7;

static void assert_values(SemaFixture *fixture, const char *problem, const Value *values,
                          size_t count) {
    compile_valid(fixture, problem);
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        Tensor tensor = expression_in(fixture, values[i].text);
        double actual = tensor.count == 1 ? value_of(fixture, tensor.items[0]) : NAN;
        if (!(fabs(actual - values[i].expected) <= 1e-9 * (1 + fabs(values[i].expected)))) {
            print_error("%s is %.17g, not %.17g\n", values[i].text, actual, values[i].expected);
            failures++;
        }
    }
    if (failures > 0)
        diagnostics_print(&fixture->diagnostics, stderr);
    assert_int_equal(failures, 0);
}

static void arithmetic_and_functions(void **state) {
    const Value values[] = {
        {"1/2", 0.5},
        {"8/4/2", 1},
        {"8 - 4 - 2", 2},
        {"1/x*y", y / x},
        {"y/2/x", y / 2 / x},
        {"-x^2", -x * x},
        {"x^-2", 1 / (x * x)},
        {"2^3^2", 512},
        {"(-x)^n", -x * x * x},
        {"2*-x", -2 * x},
        {"+x", x},
        {"π + e", M_PI + M_E},
        {"sin(x) + 2*cos(x) + 3*tan(x)", sin(x) + 2 * cos(x) + 3 * tan(x)},
        {"asin(x) + 2*acos(x) + 3*atan(x)", asin(x) + 2 * acos(x) + 3 * atan(x)},
        {"sinh(x) + 2*cosh(x) + 3*tanh(x)", sinh(x) + 2 * cosh(x) + 3 * tanh(x)},
        {"exp(x) + 2*log(x) + 3*sqrt(x)", exp(x) + 2 * log(x) + 3 * sqrt(x)},
        {"abs(-x) + 2*sign(-x) + 3*floor(-x)", x - 5},
        {"atan2(y, -x)", atan2(y, -x)},
        {"sech(x)", 1 / cosh(x)},
        {"erf(x)", erf(x)},
        {"min(y, x, 1) + 10*max(x, y)", x + 10 * y},
        {"if(x < y, 1, 2)", 1},
        {"if(x > y, 1, 2)", 2},
        {"if(y <= 0.5 and y >= 0.5, 1, 2)", 1},
        {"if(not x < 1 and y < 0 or x < 1, 1, 2)", 1},
        {"if(0 < y < 0.4, 1, 2)", 2},
        {"if(x > 1, sqrt(x - 1), 3)", 3},
        {"if(near, 1, 2)", 1},
        {"if(inside(disk((0, 0), 0.6)), 1, 2)", 1},
        {"if(inside(rect((0, 0), (1, 1)) - disk((0.3, 0.5), 0.1)), 1, 2)", 2},
        {"sum(i in 1..n, i*x)", 6 * x},
        {"sum(i in 2..1, x)", 0},
        {"sum(i in 1..3, sum(j in 1..i, j))", 10},
        {"sum(i in 1..n, if(i < n, (1, 2, 3)[i + 1], 0))", 5},
        {"sum(i in -1..1, (i, 1))[2]", 3},
        {"twice(twice(x))", 4 * x},
        {"twice((x, y))[2]", 2 * y},
        {"shifted(1)", 1 + y},
        {"c[2]", 4},
    };
    assert_values(*state,
                  PLANE "param n = 3, c = (n, n + 1)\nlet near = x < 0.4\n"
                        "let twice(a) = 2*a, shifted(x) = x + y",
                  values, COUNT_OF(values));
}

static void vectors_and_matrices(void **state) {
    const Value values[] = {
        {"((1, 2) + 3*(4, 5) - (1, 1)/2)[2]", 16.5},
        {"(0 - (1, 2))[2]", -2},
        {"A[2][1]", 3},
        {"dot((1, 2), (3, 4))", 11},
        {"dot(A, (5, 6))[1]", 17},
        {"dot((5, 6), A)[1]", 23},
        {"dot(A, B)[2][3]", 3 * 3 + 4 * 6},
        {"transpose(B)[3][1]", 3},
        {"trace(A)", 5},
        {"sym(A)[1][2]", 2.5},
        {"(A - 2*identity)[2][2]", 2},
        {"identity[1][2]", 0},
        {"norm((3, 4))", 5},
        {"norm(A)", sqrt(30)},
        {"norm(-x)", x},
        {"if(x > 1, (1, 2), 0)[2]", 0},
    };
    assert_values(*state, PLANE "let A = ((1, 2), (3, 4)), B = ((1, 2, 3), (4, 5, 6))", values,
                  COUNT_OF(values));
}

static void derivatives_leave_time_out_of_space(void **state) {
    const double u = exp(x + 2 * y + 3 * t), v = exp(2 * x + 3 * y + 4 * t);
    const Value values[] = {
        {"u", u},
        {"u_ttx", 9 * u},
        {"v_xy", 6 * v},
        {"v_x_y", 6 * v},
        {"w_xx", 6 * x * y},
        {"U_y[2]", 3 * v},
        {"diff(u*v, x)", 3 * u * v},
        {"diff(v, x, y)", 6 * v},
        {"diff(v, x, 8)", 256 * v},
        {"diff(v, x, 2, t, 2)", 64 * v},
        {"diff(u, x, 0)", u},
        {"grad(u)[2]", 2 * u},
        {"grad(U)[1][2]", 2 * u},
        {"grad(U)[2][1]", 2 * v},
        {"div(U)", u + 3 * v},
        {"div(((u, v), (0, u)))[1]", u + 3 * v},
        {"curl(U)", 2 * v - 2 * u},
        {"curl(u)[2]", -u},
        {"laplace(u)", 5 * u},
        {"laplace(U)[2]", 13 * v},
        {"advect(U, u)", u * u + 2 * u * v},
        {"advect(U, U)[2]", 2 * u * v + 3 * v * v},
        {"dot(grad(U), U)[2]", 2 * u * v + 3 * v * v},
        {"ddr(w, y)", x * x * x},
        {"second(u*x, t)", 9 * u * x},
        {"q_t", 0},
    };
    assert_values(*state,
                  "time t in [0, 1]\n" PLANE "field q(x)\nlet U = (u, v), w = x^3*y\n"
                  "let ddr(f, r) = diff(f, r), second(f, r) = f_rr",
                  values, COUNT_OF(values));
}

static void derivatives_in_other_spaces(void **state) {
    const Value solid[] = {{"curl((y*z^2, x^2, 5*y))[1]", 5},
                           {"curl((y*z^2, x^2, 5*y))[2]", 2 * y * t},
                           {"curl((y*z^2, x^2, 5*y))[3]", 2 * x - t * t}};
    assert_values(*state, "domain x in [0, 1], y in [0, 1], z in [0, 1]", solid, COUNT_OF(solid));
    const Value many[] = {{"laplace(dot(x, x))", 20},
                          {"diff(x[2]^2, x[2])", 2 * y},
                          {"sum(i in 1..3, x[i])", x + y + t}};
    assert_values(*state, "param d = 10; domain x[d] in [0, 1]", many, COUNT_OF(many));
    const Value named[] = {{"V_tau", 3 * exp(x + 2 * y + 3 * t)},
                           {"V_tauSa", 6 * exp(x + 2 * y + 3 * t)}};
    assert_values(*state, "domain S in [0, 1], a in [0, 1]; time tau in [0, 1]; field V", named,
                  COUNT_OF(named));
    const Value line[] = {{"div(x*grad(u))", (1 + x) * exp(x)},
                          {"grad(u) + 1", exp(x) + 1},
                          {"advect(u, u)", exp(2 * x)}};
    assert_values(*state, LINE, line, COUNT_OF(line));
}

static void fields_at_other_arguments(void **state) {
    const double time = 0.5, nu = 0.7;
    const Value values[] = {
        {"u(0, t, nu)", exp(2 * time + 3 * nu)},
        {"u(0, t)", exp(2 * time + 3 * nu)},
        {"v_x(1, t/2, 0)", 2 * exp(2 + 1.5 * time)},
        {"diff(u(x/2, 0, 0), x)", exp(x / 2) / 2},
        {"q(1)", exp(4)},
        {"w(1, 0, 0)", M_E + 1},
        {"w_x(1, 0, 0)", M_E + 1},
        {"g(1)", sin(1)},
        {"g(1, t)", sin(1)},
        {"grad(u)(0, 0, 0)", 1},
        {"u((0, 1), 0)", exp(2)},
        {"start(u + t)", exp(x + 3 * nu)},
        {"u(t, t, 0)", exp(3 * time)},
    };
    assert_values(*state,
                  "vary nu in [0, 1]\n" EVOLVING "field q(t)\nlet w = u + x, g = sin(x)\n"
                  "let start(f) = f(x, 0, nu)",
                  values, COUNT_OF(values));
}

static void integrals(void **state) {
    const Value values[] = {
        {"integral(u)", (M_E - 1) * (exp(4) - 1) / 2 * exp(3 * t)},
        {"integral(x*integral(x))", 1},
        {"x*integral(1)", 2 * x},
        {"integral((1, y))[2]", 2},
        {"integral(1 on boundary)", 6},
        {"integral(y on x = 1)", 2},
        {"integral(x at y = 1)", 0.5},
        {"integral(dot((x, y), normal) on boundary)", 4},
        {"integral(dn(x^2) on x = 1)", 4},
        {"integral(s^2, s, 1, 2)", 7. / 3},
        {"integral(s*x, s, 0, t)", x * t * t / 2},
        {"diff(integral(s*t, s, 0, t), t)", 1.5 * t * t},
        {"integral(integral(r, r, 0, s), s, 0, 1)", 1. / 6},
        {"integral(diff(u(s, 0, 0), s), s, 0, x)", exp(x) - 1},
        {"integral(u, x, 0, x)", (exp(x) - 1) * exp(2 * y + 3 * t)},
        {"along(x*y, y)", x / 2},
        {"Z", 1. / 3},
    };
    assert_values(
        *state,
        "param Z = integral(s^2, s, 0, 1)\ndomain x in [0, 1], y in [0, 2]; time t in [0, 1]\n"
        "field u\nlet along(f, r) = integral(f, r, 0, 1)",
        values, COUNT_OF(values));
}

static void integrals_keep_their_digits_at_kinks_and_poles(void **state) {
    const Value values[] = {
        {"integral(exp(-abs(x - s)), s, 0, 1)", 2 - exp(-x) - exp(x - 1)},
        {"integral(exp(-abs(x - s)), s, 1, 0)", exp(-x) + exp(x - 1) - 2},
        {"integral(abs(x - s), s, 1, 2)", 1.5 - x},
        {"integral(min(x, s)*(1 - max(x, s)), s, 0, 1)", x * (1 - x) / 2},
        {"diff(integral(if(s < x, s*(1 - x), x*(1 - s)), s, 0, 1), x, 2)", -1},
        {"integral(if(abs(x - s) < width, s, 0), s, 0, 1)", 0.2 * x},
        {"integral(if(s < 0, 1, s), s, y - 1, y)", 1 - y + y * y / 2},
        {"integral(abs(x - y), x, 0, 1)", 0.25},
        {"integral(s/sqrt(y - s), s, 0, y)", 4 * pow(y, 1.5) / 3},
        {"diff(integral(s/sqrt(y - s), s, 0, y), y)", 2 * sqrt(y)},
        {"integral((2*y - 2*s)^(width - 1), s, 0, y)", 5 * pow(2 * y, 0.1)},
        {"integral(1/sqrt(s - x), s, x, x)", 0},
        {"integral(1/sqrt(s)/sqrt(1 - s), s, 0, 1)", M_PI},
        {"integral(abs(x - s)^-0.5, s, 0, 1)", 2 * sqrt(x) + 2 * sqrt(1 - x)},
        {"Z", sqrt(M_PI)},
    };
    assert_values(*state, "param width = 0.1, Z = integral(exp(-s^2), s, -30, 30)\n" PLANE, values,
                  COUNT_OF(values));
    assert_near(value_of(*state, expression_in(*state, "integral(log(s), s, 0, 1)").items[0]), -1,
                1e-7);
}

static void a_second_normal_derivative_works_on_shapes(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, "domain (x, y) in disk((0, 0), 1); field u; dn(dn(u)) = 0 on boundary");
    assert_near(value_of(fixture, fixture->problem->terms[0].residuals[0]),
                pow(0.6 + 2 * 0.8, 2) * exp(x + 2 * y), 1e-12);
}

static void names_hide_built_ins_and_the_library(void **state) {
    const Value values[] = {{"before", M_E},
                            {"e", 2},
                            {"diff + gamma + rate", 12},
                            {"polar_div", 6},
                            {"polar_laplace(x^2, x, y)", 4},
                            {"shared", 9},
                            {"interpolate(k.k)", 1 + 2 * x}};
    assert_values(*state,
                  PLANE
                  "let before = e\nparam e = 2, diff = 3, gamma = 4, rate = 5, polar_div = 6\n"
                  "use polar\nuse \"param shared = e + 7\"\nuse \"param shared = e + 7\"\n"
                  "data k = \"x,k|0,1|0.25,1.5|0.5,2|1,3\"",
                  values, COUNT_OF(values));
    SemaFixture *fixture = *state;
    assert_int_equal(problem_name_kind(fixture->problem, "e"), NAME_PARAM);
    assert_int_equal(problem_name_kind(fixture->problem, "sin"), NAME_BUILTIN);
    assert_int_equal(problem_name_kind(fixture->problem, "polar_grad"), NAME_FUNCTION);
    assert_int_equal(problem_name_kind(fixture->problem, "absent"), NAME_NONE);
    NameList names = problem_names(&fixture->arena, fixture->problem);
    int actual = 0;
    for (int i = 0; i < names.count; i++)
        actual += !strcmp(names.items[i], "diff") + !strcmp(names.items[i], "u") +
                  !strcmp(names.items[i], "erf");
    assert_int_equal(actual, 3);
}

static void a_wrong_expression_leaves_the_problem_usable(void **state) {
    SemaFixture *fixture = *state;
    compile_valid(fixture, LINE);
    static const char *const failures[] = {
        "w", "w", "u(2)", "dn(u)", "diff(u_xx, x, 8)", "", "u = 1", "sum(i in 1..1e8, i)"};
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        diagnostics_free(&fixture->diagnostics);
        assert_null(expression_in(fixture, failures[i]).items);
        assert_int_equal(fixture->diagnostics.error_count, 1);
        assert_near(value_of(fixture, expression_in(fixture, "v_xx(1)").items[0]), 4 * exp(2),
                    1e-12);
    }
}

static void invalid_names_are_reported(void **state) {
    static const ErrorCase error_cases[] = {
        {LINE "param viscosity = 1\nu = viscosty + viscosty",
         "4:5: error: `viscosty` is not declared: did you mean `viscosity`?"},
        {LINE "u = ln(x)", "`log`"},
        {LINE "u = Sin(x)", "did you mean `sin`?"},
        {LINE "u = PI", "did you mean `pi`?"},
        {LINE "laplacian(u) = 0", "`laplace(u)`"},
        {LINE "uxx = 0", "did you mean `u_xx`?"},
        {LINE "u = πx", "did you mean `π*x`?"},
        {LINE "u_yy = 0", "`yy` does not spell coordinates, which are x"},
        {LINE "u_t = 0", "`time t in [0, 1]`"},
        {LINE "u = t", "`time t in [0, 1]`"},
        {LINE "w_x = 0", "no field or `let` of that name"},
        {LINE "let f(a) = a\nu = f_x", "`diff(f(...), ...)`"},
        {LINE "u = polar_div(u)", "`use polar`"},
        {LINE "u = k\nparam k = 1", "before it is declared"},
        {LINE "let f(a) = f(a)", "before it is declared"},
        {LINE "let f(a) = a + oops", "`oops` is not declared"},
        {LINE "let f(a, a) = a", "two arguments"},
        {LINE "nu = 0.1\nu = nu", "`param nu = ...`"},
        {LINE "param u = 1", "already declared, as a field"},
        {LINE "let u_x = 1", "already means a derivative of `u`"},
        {"param w_xx = 1\n" LINE "let w = x", "already means a derivative of `w`"},
        {LINE "let f = oops\nu = f + f_x\nv = f", "`oops`"},
        {LINE "let f = 2x\nu = f + f_x\nloss { pde = [1] }", "`2*x`"},
        {"domain x in [0, 1]\nField u\nu_xx = u", "did you mean `field`?"},
        {"domain x in [0, 1\nfield u\nlaplace(u) = x", "never closed"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
}

static void invalid_expressions_are_reported(void **state) {
    static const ErrorCase error_cases[] = {
        {PLANE "u = (1, 2)", "the left side is a number, but the right side is a vector of 2"},
        {PLANE "grad(u) + 1 = 0", "a number cannot be added to a vector of 2"},
        {PLANE "(u, v)*grad(u) = 0", "`dot(a, b)`"},
        {PLANE "1/(u, v) = 0", "cannot divide"},
        {PLANE "grad(u)^2 = 1", "must be a number"},
        {PLANE "sin((u, v)) = 0", "`sin` needs a number"},
        {PLANE "((u, v), 1) = 0", "rows of one length"},
        {PLANE "[u, v] = 0", "`( )`, not `[ ]`"},
        {PLANE "(u, v)[0] = 0", "counted from 1 to 2"},
        {PLANE "(u, v)[1.5] = 0", "an integer"},
        {PLANE "(u, v)[x] = 0", "must be an integer by `floor`"},
        {PLANE "u[1] = 0", "no components"},
        {PLANE "u.x = 0", "only a table has columns"},
        {PLANE "dot((u, v), (1, 2, 3)) = 0", "cannot join"},
        {PLANE "trace((u, v)) = 0", "square matrix"},
        {PLANE "div(u) = 0", "`div` needs a vector"},
        {PLANE "grad(grad(grad(u))) = 0", "a number or a vector"},
        {PLANE "advect(u, v) = 0", "velocity"},
        {LINE "curl(u) = 0", "two or three"},
        {PLANE "let U = (u, v)\ndot(U, grad(U)) = 0", "`advect(U, U)`"},
        {PLANE "let G = grad((u, v))\ndot((u, v), G) = 0", "`advect(U, U)`"},
        {"domain r in [1, 2], θ in [0, 1]; field u; laplace(u) = 0", "`use polar`"},
        {"time t in [0, 1]; field u; grad(u) = 0", "no `domain`"},
        {LINE "u = (x < 1)", "`if(COND, 1, 0)`"},
        {LINE "u = if(x, 1, 2)", "a condition is needed"},
        {LINE "u = if(x < 1, (1, 2), 3)", "one branch"},
        {LINE "u = if(x < 1, 2)", "`if(COND, a, b)`"},
        {LINE "u = sin", "`sin(x)`"},
        {LINE "u = sum(x, 2)", "`sum(i in 1..10, EXPR)`"},
        {LINE "u = inf", "can only be a bound"},
        {LINE "u = 1e999", "too large"},
        {LINE "u = disk((0, 0), 1)", "makes a shape"},
        {LINE "u = 2(x + 1)", "write `*`"},
        {LINE "u = x(1 - x)", "write `*`"},
        {LINE "u = sin(x)(1 - x)", "write `*`"},
        {LINE "u = (1 + x)(1 - x)", "write `*`"},
        {LINE "u = pi(1 - x)", "write `*`"},
        {LINE "let c = 2\nu = c(1 - x)", "write `*`"},
        {LINE "u_x = u(1 - u)", "write `*`"},
        {LINE "param max = 1\nu = max(x, 1)", "hides the built-in"},
        {LINE "let f(a) = a\nu = f(1, 2)", "`f(a)` takes 1 argument, but has 2"},
        {LINE "use polar\nu = polar_grad(u, 1, x)", "4:5: error: in the library's `polar_grad`"},
        {LINE "diff(u, 2) = 0", "needs a coordinate"},
        {LINE "diff(u, x, -1) = 0", "negative"},
        {LINE "diff(u, x, 9) = 0", "limit of 8"},
        {LINE "u_xxxxxxxxx = 0", "limit of 8"},
        {LINE "diff(u_xxxxx, x, 4) = 0", "8"},
        {LINE "diff(if(x < 0.5, 1, 2)*u, x) = 0", "jump"},
        {"domain (x, y) in disk((0, 0), 1); field u; div(normal)*u = 0 on boundary",
         "normal of a shape"},
        {EVOLVING "u(0) = 0", "function of (x, t), but has 1 argument"},
        {EVOLVING "u(t, x) = 0", "swap space and time"},
        {EVOLVING "u(0, x) = 0", "swap space and time"},
        {EVOLVING "u(t, 0) = 0", "the order is `u(x, t)`"},
        {EVOLVING "integral(u on t = 0) = 0", "lies in space"},
        {EVOLVING "integral(u, x) = 0", "`integral(EXPR, s, a, b)`"},
        {EVOLVING "integral(dn(u)) = 0", "only on the boundary"},
        {"time t in [0, 1]; field u; integral(u) = 1", "`integral(EXPR, t, a, b)`"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
}

static void several_errors_are_reported_in_one_run(void **state) {
    SemaFixture *fixture = *state;
    assert_null(
        compile_text(fixture, LINE "u = 2x\nu = aa + bb\nv = (1, 2)\nnetwork { dept = 1 }"));
    assert_int_equal(fixture->diagnostics.error_count, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(arithmetic_and_functions),
        SEMA_TEST(vectors_and_matrices),
        SEMA_TEST(derivatives_leave_time_out_of_space),
        SEMA_TEST(derivatives_in_other_spaces),
        SEMA_TEST(fields_at_other_arguments),
        SEMA_TEST(integrals),
        SEMA_TEST(integrals_keep_their_digits_at_kinks_and_poles),
        SEMA_TEST(a_second_normal_derivative_works_on_shapes),
        SEMA_TEST(names_hide_built_ins_and_the_library),
        SEMA_TEST(a_wrong_expression_leaves_the_problem_usable),
        SEMA_TEST(invalid_names_are_reported),
        SEMA_TEST(invalid_expressions_are_reported),
        SEMA_TEST(several_errors_are_reported_in_one_run),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
