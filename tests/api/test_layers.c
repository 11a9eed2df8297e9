// Indices that depend on coordinates, against closed forms.
#include "tests/api/models.h"

#define WALL "domain x in [0, 3]; field u; param A = (1, 2, 4)\n"

static void layers_get_their_interfaces([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(WALL "div(A[floor(x) + 1]*grad(u)) = 0; u = x on boundary");
    assert_near(evaluate_at(model, "u", (double[]){1}), 3 / 1.75, 1e-10);
    assert_near(evaluate_at(model, "A[floor(x) + 1]", (double[]){3}), 4, 0);
    assert_near(evaluate_at(model, "A[mod(floor(2*x), 2) + 1]", (double[]){2.7}), 2, 0);
    assert_near(evaluate_at(model, "A[if(x < 2, 3, floor(x))]", (double[]){2.5}), 2, 0);
    pdec_model_free(model);
}

static void a_matrix_takes_two_such_indices([[maybe_unused]] void **state) {
    pdec_model *model = solve_converged(
        "domain (x, y) in disk((0, 0), 1); field u; laplace(u) = 0; u = 0 on boundary\n"
        "param K = ((1, 2), (3, 4)), A = (5, 6)");
    const double point[] = {0.5, -0.5};
    assert_near(evaluate_at(model, "K[floor(x) + 2][floor(y) + 2]", point), 3, 0);
    assert_near(evaluate_at(model, "A[floor(2*norm((x, y))) + 1]", point), 6, 0);
    pdec_model_free(model);
}

static void mistakes_name_their_cause([[maybe_unused]] void **state) {
    static const char *const cases[][2] = {
        {WALL "u = A[floor(x)]", "no component 0, which the index gives at x = 0."},
        {WALL "u = A[x + 1]", "must be an integer by `floor` or `if`"},
        {WALL "u = A[floor(x)/2 + 1]", "an index must be"},
        {WALL "u = A[floor(1e6*x) + 1]", "more than 10000 steps"},
        {WALL "u = A[floor(u) + 1]", "an index must be constant"},
        {WALL "time t in [0, 1]; u = 1 at x = 1 + t", "map the domain"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(pdec_compile_text(cases[i][0], nullptr, nullptr, scratch_messages()));
        const char *messages = take_messages();
        if (!strstr(messages, cases[i][1]))
            fail_msg("%s", messages);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(layers_get_their_interfaces),
        scratch_test(a_matrix_takes_two_such_indices),
        scratch_test(mistakes_name_their_cause),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
