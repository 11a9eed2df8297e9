#include "tests/runtime/solve_fixture.h"

#include "support/random.h"

Model *solve_with_network(const char *text) {
    // The load of the machine must not affect the solver's choices.
    const char *time_limit = strstr(text, "time_limit") ? "" : "; time_limit = 1000";
    Model *model = compile_model(
        arena_format(scratch_arena(), "%s\nsolve { ansatz = network%s }", text, time_limit));

    pdec_set_threads(model, 2);
    pdec_solve(model, nullptr, scratch_messages());
    return model;
}

double get_error_and_free(Model *model, SolveStatus status) {
    const Summary *summary = &model->run.summary;
    if (!model_is_solved(model) || summary->status != status)
        fail_msg("unexpected status:\n%s", take_messages());
    double max_error = 0;
    for (int i = 0; i < summary->error_count; i++)
        max_error = summary->errors[i].error <= max_error ? max_error : summary->errors[i].error;
    pdec_model_free(model);
    return max_error;
}

void write_measurements(const char *path, int count, double amplitude, double noise,
                        uint64_t seed) {
    FILE *file = fopen(path, "w");
    if (!file) {
        fail_msg("cannot write %s", path);
        return;
    }
    Random random = {seed};
    fputs("x,u\n", file);
    for (int i = 0; i < count; i++) {
        double x = 3 * random_uniform(&random);
        fprintf(file, "%.17g,%.17g\n", x, amplitude * sin(x) + noise * random_normal(&random));
    }
    assert_int_equal(fclose(file), 0);
}
