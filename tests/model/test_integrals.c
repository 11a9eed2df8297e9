// Adaptive integrals in evaluated expressions, against closed forms.
#include "tests/api/patch_models.h"

typedef struct {
    const char *integral, *expected;
} IntegralCase;

static void assert_integrals(pdec_model *model, const IntegralCase *cases, size_t count,
                             const double *point, double tolerance) {
    for (size_t i = 0; i < count; i++) {
        take_messages();
        double expected = evaluate_at(model, cases[i].expected, point);
        double actual = evaluate_at(model, cases[i].integral, point);
        const char *messages = take_messages();
        if (!(fabs(actual - expected) <= tolerance * fabs(expected)) || *messages)
            fail_msg("%s is %.15g, expected %.15g\n%s", cases[i].integral, actual, expected,
                     messages);
    }
    pdec_model_free(model);
}

static void line_integrals_resolve_peaks_kinks_and_singularities(void **state) {
    (void)state;
    static const IntegralCase cases[] = {
        {"integral(exp(-s^2), s, -100, 100)", "sqrt(pi)"},
        {"integral(exp(-(s - 1234*x)^2), s, -1e4, 1e5)", "sqrt(pi)"},
        {"integral(1/cosh(s - 77)^2, s, 0, 1e4)", "2"},
        {"integral(1/(1 + s^2), s, 0, 1e9)", "atan(1e9)"},
        {"integral(abs(sin(s)), s, 0, 100*pi)", "200"},
        {"integral(1 + 1e6*s^1e6, s, 0, 1)", "1 + 1e6/(1e6 + 1)"},
        {"integral(floor(s^2), s, 0, 2)", "5 - sqrt(2) - sqrt(3)"},
        {"integral(if((s - x)^2 < 1e-8, 1, 0), s, 0, 1)", "2e-4"},
        {"integral(sin(1000*s), s, 0, 1)", "(1 - cos(1000))/1000"},
        {"integral(cos(s)/sqrt(sin(s)), s, 0, 1)", "2*sqrt(sin(1))"},
        {"integral(integral(if(r^2 + s^2 < x^2, 1, 0), s, 0, 1), r, 0, 1)", "pi*x^2/4"},
        {"integral(interpolate(pulse.f))", "1e-5"},
    };
    write_text("pulse.csv", "x,f\n0,0\n0.2,0\n0.4,0\n0.40001,1\n0.40002,0\n0.6,0\n1,0\n");
    assert_integrals(
        compile_model("domain x in [0, 1]; field u; data pulse = \"pulse.csv\"; u = 1"), cases,
        COUNT_OF(cases), (double[]){0.7}, 1e-9);
}

static void plane_integrals_follow_shapes(void **state) {
    (void)state;
    static const IntegralCase cases[] = {
        {"integral(1)", "1 - pi/25"},
        {"integral(if(inside(disk((0.13, 0.81), 0.003)), x, 0))", "0.13*pi*0.003^2"},
        {"integral(if(inside(disk((0.5, 0.5), 0.3)), 1, 0))", "0.05*pi"},
        {"integral(if(inside(polygon((0.1, 0.1), (0.2, 0.12), (0.12, 0.15))), 1, 0))", "0.0023"},
        {"integral(exp(-((x - 0.8)^2 + (y - 0.1)^2)/1e-8))", "1e-8*pi"},
        {"integral(if(x < 0.1 and y < 0.1, 1/sqrt(x^2 + y^2), 0))", "0.2*log(1 + sqrt(2))"},
        {"integral(max(x + y - 1.8, 0) on boundary)", "0.04"},
        {"integral(max((x - 0.5)^2 + (y - 0.5)^2, 0.04) on boundary)", "4/3 + 0.016*pi"},
        {"integral(abs(normal[1]) on boundary)", "2.8"},
    };
    assert_integrals(
        compile_model(
            "domain (x, y) in rect((0, 0), (1, 1)) - disk((0.5, 0.5), 0.2); field u; u = 1"),
        cases, COUNT_OF(cases), (double[]){0, 0}, 1e-9);
}

static void volume_integrals_find_small_regions(void **state) {
    (void)state;
    static const IntegralCase cases[] = {
        {"integral(if(inside(ball((0.4, 0.55, 0.5), 0.03)), u, 0))", "0.4*4/3*pi*0.03^3"},
        {"integral(if(inside(box((0.4, 0.4, 0.4), (0.5, 0.5, 0.5))), u, 0))", "0.45e-3"},
        {"integral(if(u > 0.7, 1, 0))", "0.3"},
    };
    PatchModelSpec spec = {.problem =
                               "domain x in [0, 1], y in [0, 1], z in [0, 1]; field u; u = x",
                           .fields = {"x"},
                           .degree = 1};
    assert_integrals(make_patch_model(spec), cases, COUNT_OF(cases), (double[]){0, 0, 0}, 1e-7);
}

static void integrals_follow_materials_and_leaves(void **state) {
    (void)state;
    PatchModelSpec spec = {.problem = "domain x in [0, 1], y in [0, 1]; field u; div(if(x < 0.3, "
                                      "1, 4)*grad(u)) = 0; u = x on boundary",
                           .fields = {"4*x"},
                           .depth = 2,
                           .degree = 1,
                           .above_cut = "0.9 + x",
                           .cut = 0.3};
    assert_integrals(make_patch_model(spec), &(IntegralCase){"integral(u_x^2)", "5.5"}, 1,
                     (double[]){0, 0}, 1e-12);
    // Only one leaf is not 0.
    spec = (PatchModelSpec){.problem = "domain x in [0, 1]; field u; u = 1",
                            .fields = {"if(floor(512*x) < 255 or x > 0.5, 0, 1)"},
                            .depth = 9};
    assert_integrals(make_patch_model(spec), &(IntegralCase){"integral(u)", "1/512"}, 1,
                     (double[]){0}, 1e-12);
}

static void many_dimensions_use_fixed_rules(void **state) {
    (void)state;
    assert_integrals(compile_model("domain x[4] in [0, 1]; field u; u = 1"),
                     &(IntegralCase){"integral(exp(x[1] + x[4]))", "(exp(1) - 1)^2"}, 1,
                     (double[4]){0}, 1e-10);
}

static void a_divergent_integral_warns(void **state) {
    (void)state;
    pdec_model *model = compile_model(SINE_PROBLEM);
    evaluate_at(model, "integral(1/sin(x))", (double[]){0});
    assert_contains(take_messages(), "the quadrature did not converge");
    pdec_model_free(model);
}

static void constant_integrals_in_terms_are_accurate(void **state) {
    (void)state;
    pdec_model *model = solve_model(
        "param a = 100; domain x in [0, 1]; field u; u_x = integral(exp(-s^2), s, -a, a); u = 1 at "
        "x = 0\n"
        "network { kind = mlp; depth = 1; width = 6 }; sample { pde = 32 }\n" QUICK_STAGE);
    assert_near(evaluate_at(model, "u", (double[]){1}), 1 + sqrt(M_PI), 1e-4);
    pdec_model_free(model);
}

static pdec_status solve_with_kernel(const char *kernel) {
    const char *text = arena_format(
        scratch_arena(),
        "domain x in [0, 1]; field u; u_x = 1 + integral(%s, s, -100, 100); u = 1 at x = 0\n"
        "network { kind = mlp; depth = 1; width = 6 }; solve { tolerance = 1e-4 }",
        kernel);
    pdec_model *model = compile_model(text);
    pdec_status status = pdec_solve(model, nullptr, scratch_messages());
    pdec_model_free(model);
    return status;
}

static void an_unresolved_integral_in_a_term_is_not_converged(void **state) {
    (void)state;
    assert_int_equal(solve_with_kernel("cos(x + s/100)/200"), PDEC_CONVERGED);
    assert_int_equal(solve_with_kernel("exp(-100*(s - x)^2)"), PDEC_NOT_CONVERGED);
    assert_contains(take_messages(), "does not resolve its integrand");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(line_integrals_resolve_peaks_kinks_and_singularities),
        scratch_test(plane_integrals_follow_shapes),
        scratch_test(volume_integrals_find_small_regions),
        scratch_test(integrals_follow_materials_and_leaves),
        scratch_test(many_dimensions_use_fixed_rules),
        scratch_test(a_divergent_integral_warns),
        scratch_test(constant_integrals_in_terms_are_accurate),
        scratch_test(an_unresolved_integral_in_a_term_is_not_converged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
