// Eigenproblems, against closed forms.
#include "model/model.h"
#include "tests/api/models.h"

#include <math.h>

#define STRING "domain x in [0, pi]; field u; "

typedef struct {
    const char *text;
    double tolerance; // relative to the last eigenvalue
    double expected[4];
} SpectrumCase;

static void eigenvalues_come_in_order_with_multiplicities([[maybe_unused]] void **state) {
    static const SpectrumCase cases[] = {
        {STRING "eigenvalue l[3] near 100; -u_xx = l*u; u = 0 on boundary", 1e-8, {81, 100, 121}},
        {"domain x in [0, 2*pi]; periodic x; field u; eigenvalue l[4]; -u_xx = l*u",
         1e-8,
         {0, 1, 1, 4}},
        {"domain x in [0, 1]; field w; eigenvalue l[3]; w_xxxx = l*w\n"
         "w_xx = 0 on boundary; w_xxx = 0 on boundary",
         1e-7,
         {0, 0, 500.5639017404}},
        {STRING "eigenvalue P[2]; u_xxxx + P*u_xx = 0; u = 0 on boundary; u_xx = 0 on boundary",
         1e-8,
         {1, 4}},
        {STRING "eigenvalue l[2]; -u_xx + 2*u_x = l*u; u = 0 on boundary", 1e-8, {2, 5}},
        {"domain x in [0, 2*pi]; periodic x; complex field u; eigenvalue l[2]\n"
         "-u_xx - 0.5i*u_x + u/16 = l*u",
         1e-8,
         {0.0625, 0.5625}},
        {"domain (x, y) in disk((0, 0), 1); field u; eigenvalue s[3]; laplace(u) = 0\n"
         "dn(u) = s*u on boundary; solve { tolerance = 1e-4 }",
         1e-5,
         {0, 1, 1}},
        {"domain x in [0, pi], y in [0, pi], z in [0, pi]; field u; eigenvalue l[4]\n"
         "-laplace(u) = l*u; dn(u) = 0 on boundary; solve { tolerance = 1e-2 }",
         1e-4,
         {0, 1, 1, 1}},
    };
    for (const SpectrumCase *item = cases; item < cases + COUNT_OF(cases); item++) {
        pdec_model *model = solve_converged(item->text);
        int count = pdec_get_mode_count(model);
        for (int mode = 1; mode <= count; mode++) {
            pdec_eigenvalue eigenvalue = pdec_get_eigenvalue(model, mode);
            double scale = item->expected[count - 1];
            assert_near(eigenvalue.value, item->expected[mode - 1], item->tolerance * scale);
            assert_near(eigenvalue.value, item->expected[mode - 1],
                        eigenvalue.error + 1e-10 * scale);
        }
        if (count == 4) { // the modes of a multiple eigenvalue are orthonormal too
            const double point[] = {1, 1, 1};
            // The tolerance of a volume integral is a hundredth of the solution's error.
            double tolerance = fmax(1e-8, model->run.summary.estimated_error / 100);
            assert_near(evaluate_at(model, "integral(mode(u, 2)*mode(u, 3))", point), 0, tolerance);
            assert_near(evaluate_at(model, "integral(mode(u, 3)^2)", point), 1, tolerance);
        }
        pdec_model_free(model);
    }
}

static void a_saved_model_keeps_every_mode([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(STRING "eigenvalue l[3]; -u_xx = 4*l*u; u = 0 on boundary\n"
                                               "output ratio = l[3]/l[1]");
    assert_true(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
    model = load_model("model.safetensors");
    const double point = 0.3;
    assert_near(evaluate_at(model, "ratio", &point), 9, 1e-8);
    assert_near(evaluate_at(model, "u", &point), sin(point) / sqrt(2 * M_PI), 1e-8);
    assert_true(pdec_set_mode(model, 2, nullptr));
    assert_near(evaluate_at(model, "u", &point), sin(2 * point) / sqrt(2 * M_PI), 1e-8);
    assert_near(evaluate_at(model, "l", &point), 1, 1e-8);
    assert_false(pdec_set_mode(model, 4, scratch_messages()));
    assert_non_null(strstr(format_json(model), "\"eigenvalue_errors\""));
    pdec_model_free(model);
}

static void a_complex_eigenvalue_is_an_error([[maybe_unused]] void **state) {
    pdec_model *model = compile_model("domain x in [0, 2*pi]; periodic x; field u\n"
                                      "eigenvalue l[3]; -u_xx + u_x = l*u");
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_FAILED);
    assert_non_null(strstr(take_messages(), "is complex, about 1 ± 1i"));
    pdec_model_free(model);
}

static void a_missing_condition_is_not_converged([[maybe_unused]] void **state) {
    pdec_model *model = compile_model(STRING "eigenvalue l[2]; -u_xx = l*u; u = 0 on x = 0");
    assert_int_not_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(eigenvalues_come_in_order_with_multiplicities),
        scratch_test(a_saved_model_keeps_every_mode),
        scratch_test(a_complex_eigenvalue_is_an_error),
        scratch_test(a_missing_condition_is_not_converged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
