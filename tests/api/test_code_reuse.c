// A sweep of a param on patches generates machine code once.
#include "model/model.h"
#include "tests/api/scratch.h"

static const char problem[] = "param k = 2.1\ndomain x in [0, 1]\nfield u\n"
                              "u_xx = k^2*u\nu = exp(k*x) on boundary\n";

static void solve_and_check(pdec_model *model, double k) {
    pdec_set_threads(model, 1);
    assert_true(pdec_set(model, arena_format(scratch_arena(), "k=%g", k), scratch_messages()));
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_CONVERGED);
    double value = 0;
    assert_true(pdec_evaluate(model, "u", 1, &(double){0.5}, &value, scratch_messages()));
    assert_near(value, exp(k / 2), 1e-5);
}

static void new_values_reuse_the_code_and_change_the_solution(void **) {
    pdec_model *first = pdec_compile_text(problem, nullptr, nullptr, scratch_messages());
    pdec_model *second = pdec_compile_text(problem, nullptr, nullptr, scratch_messages());
    solve_and_check(first, 0); // the term in k vanishes, so the code differs
    for (int i = 0; i < 5; i++)
        solve_and_check(first, 2.1 + 0.3 * i);
    assert_int_equal(first->patch_code.miss_count, 2);
    pdec_reuse_code(second, first);
    pdec_model_free(first);
    solve_and_check(second, 4.5);
    assert_int_equal(second->patch_code.miss_count, 2);
    pdec_model_free(second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(new_values_reuse_the_code_and_change_the_solution)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
