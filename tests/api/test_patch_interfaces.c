// The interfaces around a solution that the patch solver found.
#include "model/model.h"
#include "support/text.h"
#include "tests/api/models.h"

#include <stdlib.h>

#define WAVE_PROBLEM                                                                               \
    "param k = 1; domain x in [0, 1]; field u; exact u = sin(k*x)\n"                               \
    "u_xx + k^2*u = 0; u = 0 at x = 0; u_x = k*cos(k) at x = 1; output area = integral(u)\n"

static void assert_solves_with_patches(Model *model, double k) {
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_CONVERGED);
    assert_non_null(model->run.solution->patches);
    const Summary *summary = &model->run.summary;
    assert_true(summary->errors[0].error < 1e-8);
    assert_near(summary->outputs[0].value, (1 - cos(k)) / k, fmin(summary->outputs[0].error, 1e-8));
}

static void a_loaded_model_is_changed_and_solved_again(void **state) {
    (void)state;
    Model *model = compile_model(WAVE_PROBLEM);
    assert_solves_with_patches(model, 1);
    assert_true(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
    model = load_model("model.safetensors");
    assert_true(pdec_set(model, "k=20", nullptr));
    assert_solves_with_patches(model, 20);
    assert_true(pdec_set(model, "adam.steps=2", nullptr));
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    assert_contains(format_json(model), "\"ansatz\": \"network\"");
    pdec_model_free(model);
}

static void a_session_keeps_its_patches(void **state) {
    (void)state;
    pdec_session *session = pdec_session_new();
    Text text;
    FILE *stream = text_open(&text);
    assert_true(pdec_session_enter(session, WAVE_PROBLEM, stream, nullptr));
    assert_solves_with_patches(pdec_session_model(session, nullptr), 1);
    assert_true(pdec_session_enter(session, "param k = 2", stream, nullptr));
    assert_true(pdec_session_enter(session, "u(0.5)", stream, scratch_messages()));
    assert_contains(take_messages(), "the problem has changed");
    assert_solves_with_patches(pdec_session_model(session, nullptr), 2);
    assert_true(pdec_session_save(session, "saved.safetensors", nullptr) &&
                pdec_session_load(session, "saved.safetensors", nullptr));
    assert_true(pdec_session_enter(session, "maximum(u_x)", stream, nullptr));
    char *rest = text_close(&text, scratch_arena());
    assert_near(strtod(rest, &rest), sin(0.5), 1e-8);
    assert_near(strtod(rest, &rest), 2, 1e-7);
    pdec_session_free(session);
}

static void an_interrupted_solve_is_resumed(void **state) {
    (void)state;
    Model *model = compile_model(WAVE_PROBLEM);
    assert_true(pdec_set(model, "k=80", nullptr));
    pdec_folder *directory = pdec_folder_open("out", model, nullptr);
    pdec_solve_options options = {
        .progress = stop_at_step, .context = &(long){1}, .folder = directory};
    assert_int_equal(pdec_solve(model, &options, nullptr), PDEC_INTERRUPTED);
    assert_true(pdec_folder_write(directory, model, nullptr));
    pdec_model_free(model);
    model = compile_model(WAVE_PROBLEM);
    assert_true(pdec_set(model, "k=80", nullptr) &&
                pdec_folder_resume(directory, model, scratch_messages()));
    assert_contains(take_messages(), "resuming from step 1");
    assert_solves_with_patches(model, 80);
    assert_true(pdec_folder_write(directory, model, nullptr));
    assert_false(file_exists("out/checkpoint.safetensors"));
    pdec_folder_close(directory);
    pdec_model_free(model);
}

// The run is abandoned without writing its results, as by SIGKILL.
static void a_checkpoint_keeps_the_refinement(void **state) {
    (void)state;
    const char *text = "domain x in [0, 1]; field u; let U = sin(1/(x + 0.02)); exact u = U\n"
                       "u_xx = diff(diff(U, x), x); u = U on boundary";
    Model *model = compile_model(text);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    long step_count = model->run.summary.steps;
    assert_true(step_count >= 4);
    pdec_folder *directory = pdec_folder_open("out", model, nullptr);
    pdec_solve_options options = {.progress = stop_at_step,
                                  .context = &(long){step_count - 1},
                                  .folder = directory,
                                  .checkpoint_seconds = 1e-9,
                                  .fresh = true};
    assert_int_equal(pdec_solve(model, &options, nullptr), PDEC_INTERRUPTED);
    pdec_model_free(model);
    model = compile_model(text);
    assert_true(pdec_folder_resume(directory, model, scratch_messages()));
    assert_contains(take_messages(), "resuming from step");
    assert_int_equal(model->run.summary.steps, step_count - 2);
    size_t cell_count = model->run.solution->patches->cell_count;
    assert_true(cell_count > 4);
    options.fresh = false;
    assert_int_equal(pdec_solve(model, &options, nullptr), PDEC_INTERRUPTED);
    assert_int_equal(model->run.summary.steps, step_count - 1);
    assert_in_range(model->run.solution->patches->cell_count, cell_count, 2 * cell_count);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    assert_true(model->run.summary.errors[0].error < 1e-8);
    pdec_folder_close(directory);
    pdec_model_free(model);
}

// Bratu's problem has two solutions, and a solve from 0 ends on the lower one.
static void a_first_guess_selects_the_branch(void **state) {
    (void)state;
#define BRATU "domain x in [0, 1]; field u; u = 0 on boundary; "
    Model *source = compile_model(BRATU "u_xx = -32");
    Model *model = compile_model(BRATU "u_xx + exp(u) = 0");
    assert_int_equal(pdec_solve(source, nullptr, nullptr), PDEC_CONVERGED);
    assert_true(pdec_set_first_guess(model, source, nullptr));
    pdec_model_free(source);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_CONVERGED);
    assert_near(evaluate_at(model, "u", (double[]){0.5}), 4.091467246, 1e-7);
    pdec_model_free(model);
}

static void a_corner_singularity_is_integrated_and_reported(void **state) {
    (void)state;
    Model *model =
        compile_model("domain (x, y) in rect((-1, -1), (1, 1)) - rect((0, 0), (1, 1)); field T\n"
                      "-laplace(T) = 1; T = 0 on boundary; solve { tolerance = 1e-5 }\n"
                      "output heat = -integral(dn(T) on boundary), slope = maximum(norm(grad(T)))");
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_CONVERGED);
    assert_near(model->run.summary.outputs[0].value, 3,
                fmin(model->run.summary.outputs[0].error, 1e-5));
    assert_true(isinf(model->run.summary.outputs[1].value));
    assert_contains(take_messages(), "unbounded: its expression is singular at x = 0, y = 0");
    pdec_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_loaded_model_is_changed_and_solved_again),
        scratch_test(a_session_keeps_its_patches),
        scratch_test(an_interrupted_solve_is_resumed),
        scratch_test(a_checkpoint_keeps_the_refinement),
        scratch_test(a_first_guess_selects_the_branch),
        scratch_test(a_corner_singularity_is_integrated_and_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
