// Unknown functions: their values, their bands, and the interfaces that report them.
#include "model/function_band.h"
#include "report/results.h"
#include "tests/runtime/inverse/fit_fixture.h"

// The temperature of a wall with the conductivity exp(u) and a uniform source of 8.
static double heat_wall(const double *, double x, double) {
    return log(1 + 4 * x * (1 - x));
}

#define WALL_PROBLEM                                                                               \
    "domain x in [0, 1]; field u; unknown k(s in [0, 0.7]) = 2; exact k(s) = exp(s)\n"             \
    "-div(k(u)*grad(u)) = 8; u = 0 on boundary; u = obs.u on obs\n"                                \
    "output middle = k(0.35)\n"

// The true law lies within three standard errors, which are below `max_error` in the middle.
static void assert_band_covers(Model *model, double max_error) {
    const FunctionBand *band = function_band_create(scratch_arena(), model, 0);
    for (int i = 0; i < BAND_POINT_COUNT; i++)
        assert_near(band->values[i], model->problem->unknown_functions[0].exact[i],
                    3 * band->standard_errors[i] + 5e-6);
    const OutputValue *middle = model->run.summary.outputs;
    double error = band->standard_errors[BAND_POINT_COUNT / 2];
    assert_near(error, 0, max_error);
    assert_near(middle->value, band->values[BAND_POINT_COUNT / 2], 1e-12);
    assert_near(middle->error, error, 0.01 * error + 2e-5);
    pdec_model_free(model);
}

static void exact_data_give_the_law(void **) {
    write_experiment("obs.csv", (Experiment){heat_wall, .row_count = 100});
    Model *model = solve_inverse(WALL_PROBLEM, "", PDEC_CONVERGED);
    assert_string_equal(model->run.summary.errors[0].name, "k");
    assert_near(model->run.summary.errors[0].error, 0, 2e-6);
    // Beyond its range the function continues along its tangent.
    const double x = 0;
    assert_near(evaluate_at(model, "k(-2)", &x), -1, 1e-3);
    assert_near(evaluate_at(model, "k(1.7)", &x), 2 * exp(0.7), 1e-3);
    assert_near(evaluate_at(model, "diff(k(x + 0.5), x)", &x), exp(0.5), 1e-5);
    assert_band_covers(model, 1e-6);
}

static void band_covers_the_law(void **) {
    write_experiment("obs.csv", (Experiment){heat_wall, .row_count = 200, .noise = 0.003});
    assert_band_covers(solve_inverse(WALL_PROBLEM, "ansatz = patches", PDEC_CONVERGED), 0.02);
    assert_band_covers(
        solve_inverse(WALL_PROBLEM, "ansatz = network; tolerance = 2e-3", PDEC_CONVERGED), 0.05);
}

// Without a source or a flux, any multiple of a conductivity gives the same temperatures.
static double conduct_without_source(const double *, double x, double) {
    return log(1 + x);
}

static void common_factor_is_not_determined(void **) {
    write_experiment("obs.csv",
                     (Experiment){conduct_without_source, .row_count = 50, .noise = 1e-3});
    Model *model = solve_inverse("domain x in [0, 1]; field u; unknown k(s in [0, 0.7]) = 2\n"
                                 "div(k(u)*grad(u)) = 0; u(0) = 0; u(1) = log(2); u = obs.u on obs",
                                 "", PDEC_NOT_CONVERGED);
    assert_contains(take_messages(), "do not determine 'k'");
    assert_contains(format_json(model), "\"undetermined\": [\"k\"]");
    pdec_model_free(model);
}

static void results_and_saved_models_have_the_band(void **) {
    write_experiment("obs.csv", (Experiment){heat_wall, .row_count = 50, .noise = 0.003});
    Model *model = solve_inverse(WALL_PROBLEM, "", PDEC_CONVERGED);
    assert_true(results_write(model, "./", &(Diagnostics){}));
    assert_contains(read_bytes("unknown_functions.csv").text,
                    "argument of k,k,standard error of k\n0,");
    assert_contains(read_bytes("report.html").text, "k(0.35)");
    assert_contains(format_json(model),
                    "\"unknown_functions\": {\"k\": {\"arguments\": [0.0, 0.007");
    assert_true(pdec_save(model, "model.safetensors", scratch_messages()));
    Model *loaded = load_model("model.safetensors");
    assert_memory_equal(function_band_create(scratch_arena(), loaded, 0),
                        function_band_create(scratch_arena(), model, 0), sizeof(FunctionBand));
    pdec_model_free(loaded);
    pdec_model_free(model);
}

static void mistakes_are_reported(void **) {
    static const char *const cases[][2] = {
        {"unknown k(s) = 1", "needs one argument and its range"},
        {"unknown k(s in [0, 1]) = 1 in [0, 2]", "takes no bounds"},
        {"unknown k(s in [1, 0]) = 1", "[1, 0]"},
        {"unknown k(s in [0, 1]) = x", "an initial guess"},
        {"let k(s in [0, 1]) = 1", "takes no range for an argument"},
        {"unknown k(s in [0, 1]) = 1; u = k", "give it its argument"},
        {"unknown k(s in [0, 1]) = 1; u = k(x, u)", "takes 1 argument, but has 2"},
        {"unknown k(s in [0, 1]) = 1; u = k((x, u))", "the argument of an unknown function"},
        {"exact u(x) = 1", "only for an unknown function"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text =
            arena_format(scratch_arena(), "domain x in [0, 1]; field u\n%s", cases[i][0]);
        assert_null(pdec_compile_text(text, "test.pde", nullptr, scratch_messages()));
        assert_contains(take_messages(), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(exact_data_give_the_law),
        scratch_test(band_covers_the_law),
        scratch_test(common_factor_is_not_determined),
        scratch_test(results_and_saved_models_have_the_band),
        scratch_test(mistakes_are_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
