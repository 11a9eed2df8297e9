#include "tests/api/models.h"

#include "support/text.h"

static void assert_succeeded(bool succeeded) {
    if (!succeeded)
        fail_msg("%s", take_messages());
}

pdec_model *compile_model(const char *text) {
    pdec_model *model = pdec_compile_text(text, "test.pde", nullptr, scratch_messages());
    assert_succeeded(model);
    pdec_set_threads(model, 1);
    return model;
}

pdec_model *solve_model(const char *text) {
    pdec_model *model = compile_model(text);
    assert_succeeded(pdec_solve(model, nullptr, scratch_messages()) == PDEC_FINISHED);
    return model;
}

pdec_model *solve_converged(const char *text) {
    pdec_model *model = compile_model(text);
    assert_succeeded(pdec_solve(model, nullptr, scratch_messages()) == PDEC_CONVERGED);
    return model;
}

pdec_model *load_model(const char *path) {
    pdec_model *model = pdec_load(path, scratch_messages());
    assert_succeeded(model);
    return model;
}

double evaluate_at(pdec_model *model, const char *expression, const double *point) {
    double value = 0;
    assert_succeeded(pdec_evaluate(model, expression, 1, point, &value, scratch_messages()));
    return value;
}

const char *format_json(const pdec_model *model) {
    Text text;
    pdec_print_json(model, nullptr, text_open(&text));
    return text_close(&text, scratch_arena());
}

bool stop_at_step(const pdec_progress *progress, void *context) {
    return progress->step < *(const long *)context;
}
