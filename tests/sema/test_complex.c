#include "ir/print.h"
#include "sema/check.h"
#include "tests/sema/sema_fixture.h"

#include <complex.h>

static double complex evaluate_complex(SemaFixture *fixture, const char *text) {
    Tensor tensor = expression_in(fixture, text);
    if (tensor.count != (tensor.is_complex ? 2 : 1)) {
        diagnostics_print(&fixture->diagnostics, stderr);
        fail_msg("%s is not a number", text);
    }
    return value_of(fixture, tensor.items[0]) +
           (tensor.is_complex ? I * value_of(fixture, tensor.items[1]) : 0);
}

static void functions_agree_with_the_c_library(void **state) {
    static const double complex offsets[] = {0.4 + 0.7 * I, -1.9 + 0.2 * I, -0.8 - 2 * I,
                                             1.5 - 0.1 * I};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        char text[200];
        snprintf(text, sizeof text, LINE "param c = %g + 1i*(%g), n = 3; let z = x + c",
                 creal(offsets[i]), cimag(offsets[i]));
        compile_valid(*state, text);
        double complex z = 0.3 + offsets[i];
        const struct {
            const char *text;
            double complex expected;
        } cases[] = {
            {"1i*1i", -1},
            {"2.5e1i", 25 * I},
            {"z*z*x/(z + 1i)", z * z * 0.3 / (z + I)},
            {"z^5 + z^-3", cpow(z, 5) + cpow(z, -3)},
            {"z^n + z^0.3", cpow(z, 3) + cpow(z, 0.3)},
            {"z^z + 2^z", cpow(z, z) + cpow(2, z)},
            {"exp(z)", cexp(z)},
            {"log(z)", clog(z)},
            {"sqrt(z)", csqrt(z)},
            {"sin(z)", csin(z)},
            {"cos(z)", ccos(z)},
            {"tan(z)", ctan(z)},
            {"sinh(z)", csinh(z)},
            {"sech(z)", 1 / ccosh(z)},
            {"tanh(z)", ctanh(z)},
            {"tanh(900 + z)", 1},
            {"asin(z)", casin(z)},
            {"acos(z)", cacos(z)},
            {"atan(z)", catan(z)},
            {"abs(z)^2", z * conj(z)},
            {"norm((z, 1i))^2", z * conj(z) + 1},
            {"arg(z)", carg(z)},
            {"conj(z) + 2*re(z) + 3*im(z)", conj(z) + 2 * creal(z) + 3 * cimag(z)},
            {"if(z*conj(z) > 0, z, 1)", z},
            {"dot((z, 1), (z, 1i))", z * z + I},
            {"diff(sqrt(z)*exp(z), x)", cexp(z) * (csqrt(z) + 0.5 / csqrt(z))},
            {"integral(exp(1i*s*c), s, 0, 1)", (cexp(I * offsets[i]) - 1) / (I * offsets[i])},
            {"mean(z)", 0.5 + offsets[i]},
        };
        for (size_t k = 0; k < COUNT_OF(cases); k++) {
            double complex actual = evaluate_complex(*state, cases[k].text);
            if (!(cabs(actual - cases[k].expected) < 1e-12 * (1 + cabs(actual))))
                fail_msg("%s is %g%+gi at z = %g%+gi", cases[k].text, creal(actual), cimag(actual),
                         creal(z), cimag(z));
        }
    }
}

static void declarations_become_pairs_of_real_ones(void **state) {
    SemaFixture *fixture = *state;
    fixture->overrides[0] = "k=2 - 1i";
    const ProblemInfo *info = compile_valid(
        fixture,
        "param k = 3; domain x in [0, 1]; complex field p, q; complex unknown z = 1 + 2i\n"
        "p_xx + k*z*p = q; re(p) = 1 on x = 0; 1i*re(q) = 0; guess q = 1i*x; output P = (p, 1)");
    const Problem *problem = fixture->problem;
    assert_int_equal(info->field_count, 4);
    assert_string_equal(info->fields[3].name, "im(q)");
    assert_string_equal(info->unknowns[0].name, "re(z)");
    assert_near(info->unknowns[1].guess, 2, 0);
    assert_string_equal(problem->params[1].name, "im(k)");
    assert_near(problem->params[1].value, -1, 0);
    assert_true(info->terms[0].output_count == 2 && info->terms[1].output_count == 1 &&
                info->terms[2].output_count == 1);
    double complex p = exp(0.3) + I * exp(0.6), q = exp(0.9) + I * exp(1.2);
    double complex expected = exp(0.3) + 4 * I * exp(0.6) + (2 - I) * (7 + 11 * I) * p - q;
    assert_near(value_of(fixture, problem->terms[0].residuals[0]), creal(expected), 1e-12);
    assert_near(value_of(fixture, problem->terms[0].residuals[1]), cimag(expected), 1e-12);
    assert_near(value_of(fixture, problem->guesses[3]), 0.3, 0);
    assert_string_equal(component_name(&fixture->arena, "P", problem->outputs[0].value, 1),
                        "im(P[1])");
    const char *printed =
        print_tensor(&fixture->arena, problem, expression_in(fixture, "p_x*(1 - 1i)"));
    assert_near(cabs(evaluate_complex(fixture, printed) - (exp(0.3) + 2 * I * exp(0.6)) * (1 - I)),
                0, 1e-12);
}

#define LAYERS                                                                                     \
    "domain x in [-1, 1]; complex field p; let k = if(x < 0, 1, 2 + 1i); 1i*div(k*grad(p)) = 0\n"

static void complex_materials_conserve_their_flux(void **state) {
    SemaFixture *fixture = *state;
    for (int is_right = 0; is_right < 2; is_right++) {
        const ProblemInfo *info = compile_valid(fixture, is_right ? LAYERS "exact p = x/k"
                                                                  : LAYERS "exact p = x/conj(k)");
        assert_true(info->terms[1].on_interface && info->terms[1].output_count == 2);
        const ExactCheck *checks =
            check_exact_solution(&fixture->arena, fixture->problem, &fixture->diagnostics);
        assert_int_equal(checks[1].outcome, is_right ? EXACT_HOLDS : EXACT_FAILS);
    }
}

static void complex_values_are_rejected_where_order_matters(void **state) {
#define WAVE "domain x in [0, 1]; complex field p; field u\n"
    static const ErrorCase cases[] = {
        {WAVE "u = if(p < 1, 1, 0)", "2:8: error: a side of a comparison must be real"},
        {WAVE "u = max(p, 1)", "the argument of `max` must be real"},
        {WAVE "u = erf(1i*x)", "the argument of `erf` must be real"},
        {WAVE "u = 1 weight 1i", "a weight must be real"},
        {WAVE "u(1i) = 1", "a coordinate must be real"},
        {WAVE "u = integral(s, s, 0, 1i)", "must be real"},
        {WAVE "output m = maximum(p)", "must be real"},
        {WAVE "exact u = 1i", "must be real"},
        {WAVE "guess u = 1i", "must be real"},
        {WAVE "unknown a = 1i", "must be real"},
        {"domain x in [0, 1i]", "a bound must be real"},
        {"domain x in [0, 1]; complex field p in [0, 1]", "takes no bounds"},
    };
    assert_error_cases(*state, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(functions_agree_with_the_c_library),
        SEMA_TEST(declarations_become_pairs_of_real_ones),
        SEMA_TEST(complex_materials_conserve_their_flux),
        SEMA_TEST(complex_values_are_rejected_where_order_matters),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
