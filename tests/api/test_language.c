// Whole solves of language features, against closed forms.
#include "tests/api/models.h"

static void assert_solution(const char *text, const char *error, const double *point) {
    pdec_model *model = compile_model(text);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    assert_near(evaluate_at(model, error, point), 0, 1e-7);
    pdec_model_free(model);
}

static void a_beam_carries_a_point_load([[maybe_unused]] void **state) {
    assert_solution(
        "domain x in [0, 1]; field w; w_xxxx = delta(x - 0.5); (w, w_xx) = 0 on boundary",
        "48*w - 1", (double[]){0.5});
}

static void a_sheet_source_varies_along_its_surface([[maybe_unused]] void **state) {
    assert_solution("domain x in [0, 1], y in [0, 1]; field u\n"
                    "-laplace(u) = sin(pi*y)*delta(x - 0.5); u = 0 on boundary",
                    "u - sin(pi*y)*sinh(pi*x)/(2*pi*cosh(pi/2))", (double[]){0.3, 0.4});
}

static void a_point_source_has_unit_mass_and_no_second_moment([[maybe_unused]] void **state) {
    pdec_model *model = compile_model(
        "domain x in [0, 1], y in [0, 2]; field u; shape near = disk((0.3, 0.2), 0.002)\n"
        "let q = delta((x, y) - (0.3, 0.2)); u = q");
    assert_near(evaluate_at(model, "integral(q*exp(50*(x - 0.3)) in near)", (double[]){0, 0}), 1,
                1e-8);
    pdec_model_free(model);
}

static void a_complex_field_is_a_hankel_function([[maybe_unused]] void **state) {
    assert_solution(
        "domain r in [1, 3]; complex field p; p_rr + p_r/r + 16*p = 0\n"
        "p = hankel1(0, 4*r) on r = 1; p_r*hankel1(0, 4*r) = -4*hankel1(1, 4*r)*p on r = 3",
        "abs(p - hankel1(0, 4*r))", (double[]){2.2});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_beam_carries_a_point_load),
        scratch_test(a_sheet_source_varies_along_its_surface),
        scratch_test(a_point_source_has_unit_mass_and_no_second_moment),
        scratch_test(a_complex_field_is_a_hankel_function),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
