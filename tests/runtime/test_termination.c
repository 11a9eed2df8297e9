// Time limits and interruptions that arrive within a step.
#include "tests/runtime/solve_fixture.h"

// One evaluation of the residual takes minutes: 32^3 nodes at each of 65,536 points.
#define EXPENSIVE_PROBLEM                                                                          \
    "domain x in [0, 1]; field u\n"                                                                \
    "u = 1 + integral(integral(integral(u(x*a*b*c), a, 0, 1), b, 0, 1), c, 0, 1)/2\n"              \
    "sample { pde = 65536 }\n"

static void time_limit_cancels_the_first_step(void **) {
    Model *model = solve_with_network(EXPENSIVE_PROBLEM "solve { time_limit = 0.01 }");
    assert_int_equal(pdec_model_status(model), PDEC_NOT_CONVERGED);
    assert_int_equal(model->run.summary.steps, 0);
    assert_contains(model->run.summary.stopped, "time limit");
    assert_contains(take_messages(), "was not computed");
    assert_true(isfinite(evaluate_at(model, "u", (double[]){0.5})));
    pdec_model_free(model);
}

static bool interrupt_solve(const pdec_progress *, void *) {
    return false;
}

static void interruption_cancels_the_first_step(void **) {
    Model *model = compile_model(EXPENSIVE_PROBLEM "train adam {}");
    assert_int_equal(pdec_solve(model, &(pdec_solve_options){.progress = interrupt_solve}, nullptr),
                     PDEC_INTERRUPTED);
    assert_int_equal(model->run.summary.steps, 0);
    assert_true(isfinite(evaluate_at(model, "u", (double[]){0.5})));
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(time_limit_cancels_the_first_step),
        scratch_test(interruption_cancels_the_first_step),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
