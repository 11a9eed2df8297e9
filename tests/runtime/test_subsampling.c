// The automatic solver on more rows than it factors.
#include "tests/runtime/solve_fixture.h"

// Each term gets its own share of the Gram subsample, which must not outgrow the training points.
static void many_terms_with_a_long_table_are_solved(void **) {
    write_measurements("obs.csv", 4000, 1, 0, 1);
    const char *text =
        MEASURED "exact u = sin(x); network { depth = 1; width = 6 }; solve { tolerance = 1e-3 }\n";
    for (int i = 0; i < 12; i++)
        text = arena_format(scratch_arena(), "%s%d*(u_xx + u) = 0\n", text, i + 1);
    assert_near(get_error_and_free(solve_with_network(text), SOLVE_CONVERGED), 0, 2e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(many_terms_with_a_long_table_are_solved)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
