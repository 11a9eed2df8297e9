// Outputs, maxima and minima, on solutions that are known.
#include "model/outputs.h"
#include "support/text.h"
#include "tests/api/patch_models.h"

#define SQUARE "domain x in [0, 1], y in [0, 2]; field u; u = x\n"

static void extrema_are_found(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"maximum(x*y)", "3"},
        {"minimum(3*x + 4*y in disk((1, 1), 0.1))", "6.5"},
        {"minimum(x + y^2 on boundary)", "-1"},
        {"maximum(-(x - 0.9)^2 - 3*(y - 0.7)^2 + 1)", "1"},
        {"maximum(x + 5*exp(-((x + 0.77)^2 + (y - 0.63)^2)/1e-10))", "4.23"},
        {"minimum((x - 0.03)^2 + (y - 0.04)^2)", "0.45^2"},
        {"maximum(if(inside(disk((1, 0.5), 0.2)), 3*x + 4*y, 0))", "6"},
        {"maximum(sin(20*x) + sin(17*y) + x/100)",
         "2 + (8.5*pi + asin(1/2000))/2000 + cos(asin(1/2000)) - 1"},
    };
    pdec_model *model = compile_model(
        "domain (x, y) in rect((-1, -1), (1.5, 2)) - disk((0, 0), 0.5); field u; u = 1");
    const double point[] = {1, 1};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_near(evaluate_at(model, cases[i][0], point), evaluate_at(model, cases[i][1], point),
                    1e-8);
    take_messages();
    assert_true(isinf(evaluate_at(model, "minimum(log((x - 1.5)^2 + (y - 2)^2))", point)));
    assert_contains(take_messages(),
                    "this minimum is unbounded: its expression is singular at x = 1.5, y = 2");
    pdec_model_free(model);
}

static void an_extremum_may_depend_on_time(void **state) {
    (void)state;
    PatchModelSpec spec = {.problem = "domain x in [0, 1]; time t in [0, 1]; field u; u = x",
                           .fields = {"t - (x - t)^2"},
                           .depth = 2,
                           .degree = 2};
    Model *model = make_patch_model(spec);
    assert_near(evaluate_at(model, "maximum(u)", (double[]){0, 0.3}), 0.3, 1e-12);
    assert_near(evaluate_at(model, "minimum(u)", (double[]){0, 0.3}), 0.3 - 0.49, 1e-12);
    pdec_model_free(model);
}

static Model *make_model_with_outputs(void) {
    PatchModelSpec spec = {
        .problem = SQUARE "output total = 2*integral(u), peak = maximum(u), flux = (u_x(1, 1), 7)\n"
                          "output slope = grad(u), section = integral(u(x, s), s, 0, 2)",
        .fields = {"x*y*(2 - y)"},
        .depth = 2,
        .degree = 2};
    Model *model = make_patch_model(spec);
    model->run.summary.estimated_error = 1e-8;
    Diagnostics diagnostics = {0};
    model_compute_outputs(model, &diagnostics);
    assert_int_equal(diagnostics.count, 0);
    return model;
}

static void outputs_have_values_errors_and_locations(void **state) {
    (void)state;
    Model *original = make_model_with_outputs();
    assert_true(pdec_save(original, "model.safetensors", nullptr));
    Model *model = load_model("model.safetensors");
    assert_string_equal(format_json(model), format_json(original));
    const OutputValue *outputs = model->run.summary.outputs;
    assert_int_equal(model->run.summary.output_count, 4);
    assert_near(outputs[0].value, 4.0 / 3, 1e-12);
    assert_near(outputs[1].value, 1, 1e-12);
    assert_string_equal(outputs[2].name, "flux[1]");
    // The error of u is integrated over an area of 2, and doubled.
    assert_near(outputs[0].error / outputs[1].error, 4, 1e-3);
    assert_true(outputs[1].error > 1e-9 && outputs[1].error < 1e-7 &&
                outputs[2].error > outputs[1].error);
    assert_near(outputs[3].error, 0, 0);
    Text text;
    pdec_print_summary(model, text_open(&text));
    assert_contains(text_close(&text, scratch_arena()),
                    "\npeak = 1 at x = 1, y = 1  (estimated error ");
    pdec_model_free(original);
    pdec_model_free(model);
}

static void outputs_join_the_result_files(void **state) {
    (void)state;
    Model *model = make_model_with_outputs();
    pdec_folder *directory = pdec_folder_open("out", model, nullptr);
    assert_true(pdec_folder_write(directory, model, nullptr));
    pdec_folder_close(directory);
    assert_contains(read_bytes("out/report.html").text, "<td>1.333333333</td>");
    assert_contains(read_bytes("out/solution.vtu").text, "\"section\"");
    Diagnostics diagnostics = {0};
    Source text = read_bytes("out/solution.csv");
    assert_contains(text.text, "x,y,u,slope[1],slope[2],section\n");
    const Table *table = table_parse(scratch_arena(), &text, &diagnostics);
    assert_near(table->columns[5][table->row_count - 1], 4.0 / 3, 1e-12);
    pdec_model_free(model);
}

static void a_changed_output_is_computed_again(void **state) {
    (void)state;
    pdec_model *model =
        solve_model(SINE_PROBLEM QUICK_STAGE "param scale = 1; output middle = scale*u(0.5)");
    assert_near(model->run.summary.outputs[0].value, sin(0.5), 1e-4);
    assert_true(pdec_set(model, "scale=3", nullptr));
    assert_near(model->run.summary.outputs[0].value, 3 * sin(0.5), 3e-4);
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(extrema_are_found),
        scratch_test(an_extremum_may_depend_on_time),
        scratch_test(outputs_have_values_errors_and_locations),
        scratch_test(outputs_join_the_result_files),
        scratch_test(a_changed_output_is_computed_again),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
