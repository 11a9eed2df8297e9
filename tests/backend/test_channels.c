// How many channels a term carries.
#include "ir/kernel/plan.h"
#include "tests/backend/kernel_fixture.h"

static int count_channels(const char *equation) {
    Arena arena = {0};
    const Problem *problem = compile_problem_text(
        &arena, arena_format(&arena,
                             "domain x in [0, 1], y in [0, 3]; time t in [0, 2]; field u, p\n"
                             "param k = 2; unknown D = 1; let U = (u_y, -u_x)\n%s",
                             equation));
    const Layout *layout =
        layout_create(&arena, &problem->info, (Architecture){.depth = 1, .width = 1});
    Diagnostics diagnostics = {0};
    PlanRequest request = {problem->terms[0].residuals, problem->info.terms[0].output_count, 0,
                           true};
    const Plan *plan = plan_create(&arena, problem, layout, request, &diagnostics);
    assert_non_null(plan);
    assert_int_equal(plan->network_call_count, 1);
    int count = plan->network_calls[0].space->count;
    arena_free(&arena);
    return count;
}

static void test_channel_counts_are_minimal([[maybe_unused]] void **state) {
    assert_int_equal(count_channels("u = 0 on boundary"), 1);
    assert_int_equal(count_channels("u_t + k*u_x = 0"), 2);
    assert_int_equal(count_channels("laplace(u) + k^2*u = sin(x)"), 4);
    assert_int_equal(count_channels("(1 + x*u)*laplace(u) = 1"), 4);
    assert_int_equal(count_channels("u_t + u*u_x = k*u_xx"), 3);
    assert_int_equal(count_channels("u_t = laplace(u)"), 4);
    assert_int_equal(count_channels("u_t = D*laplace(u)"), 5);
    assert_int_equal(count_channels("u_xx + x*u_yy = 0"), 5);
    assert_int_equal(count_channels("advect(U, U) + grad(p) = laplace(U)"), 8);
    assert_int_equal(count_channels("laplace(laplace(u)) = 0"), 9);
    assert_int_equal(count_channels("u_xxxxyyyy = 0"), 25);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_channel_counts_are_minimal)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
