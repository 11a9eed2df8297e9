// Balls of more than three dimensions as domains, against closed forms.
#include "tests/api/models.h"

#include <math.h>

static void poisson_equation_is_solved_and_saved([[maybe_unused]] void **state) {
    pdec_model *model =
        solve_model("domain x[4] in ball((1, 0, 0, -2), 1); field u\n"
                    "let y = x - (1, 0, 0, -2)\n"
                    "-laplace(u) = 8; u + dn(u) = 2*y[1] - 2 on boundary\n"
                    "network { kind = mlp; depth = 1; width = 16 }\n"
                    "sample { pde = 200; bc = 200 }; train gauss_newton { steps = 40 }");
    assert_true(pdec_save(model, "ball.pdec", scratch_messages()));
    pdec_model_free(model);
    model = load_model("ball.pdec");
    const double inner[] = {1.3, -0.2, 0.5, -1.9}, outer[] = {1.6, 0.6, 0.6, -2};
    assert_near(evaluate_at(model, "u - (1 - dot(y, y) + y[1])", inner), 0, 5e-3);
    double value = 0;
    assert_true(!pdec_evaluate(model, "u", 1, outer, &value, scratch_messages()) || isnan(value));
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(poisson_equation_is_solved_and_saved)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
