#include "tests/runtime/patches/patch_fixture.h"

pdec_model *solve_on_patches(const char *text, double tolerance) {
    pdec_model *model = compile_model(arena_format(
        scratch_arena(), "%s\nsolve { ansatz = patches; tolerance = %g; time_limit = 600 }", text,
        tolerance));
    if (pdec_solve(model, nullptr, scratch_messages()) == PDEC_FAILED)
        fail_msg("%s\n%s", text, take_messages());
    return model;
}

double get_true_error(const pdec_model *model) {
    const Summary *summary = &model->run.summary;
    assert_true(summary->error_count > 0);
    double error = 0;
    for (int i = 0; i < summary->error_count; i++)
        error = isnan(summary->errors[i].error) ? INFINITY : fmax(error, summary->errors[i].error);
    return error;
}

void assert_solves(const char *text, double tolerance) {
    pdec_model *model = solve_on_patches(text, tolerance);
    double error = get_true_error(model), estimate = model->run.summary.estimated_error;
    const char *messages = take_messages();
    if (pdec_model_status(model) != PDEC_CONVERGED ||
        error > fmin(tolerance, 10 * estimate) + 1e-12)
        fail_msg("%s\nhas error %g and estimate %g\n%s", text, error, estimate, messages);
    pdec_model_free(model);
}

void assert_refuses(const char *text, const char *diagnosis) {
    pdec_model *model = solve_on_patches(text, 1e-5);
    if (pdec_model_status(model) != PDEC_NOT_CONVERGED)
        fail_msg("%s\nwas not refused", text);
    assert_contains(take_messages(), diagnosis);
    pdec_model_free(model);
}
