#include "model/model.h"
#include "tests/api/models.h"

#include <sys/stat.h>
#include <unistd.h>

#define ADAM_PROBLEM SINE_PROBLEM "train adam { steps = 20 }\n"

static pdec_folder *try_open(const char *path, const pdec_model *model) {
    return pdec_folder_open(path, model, scratch_messages());
}

// Runs into "out", up to this step.
static void run_until(pdec_model *model, long stop) {
    pdec_folder *directory = try_open("out", model);
    assert_non_null(directory);
    pdec_solve_options options = {.progress = stop_at_step, .context = &stop};
    assert_int_not_equal(pdec_solve(model, &options, nullptr), PDEC_FAILED);
    assert_true(pdec_folder_write(directory, model, nullptr));
    pdec_folder_close(directory);
}

static void a_users_files_are_never_replaced(void **state) {
    (void)state;
    pdec_model *model = compile_model(ADAM_PROBLEM);
    assert_int_equal(mkdir("out", 0777), 0);
    write_text("out/notes.txt", "mine");
    write_text("out/summary.json", "mine");
    assert_null(try_open("out", model));
    assert_contains(take_messages(), "would replace out/summary.json");

    assert_int_equal(unlink("out/summary.json"), 0);
    run_until(model, 100);
    run_until(model, 100);
    assert_string_equal(read_bytes("out/notes.txt").text, "mine");

    // One of pdec's files becomes the user's when it is edited, even during a run.
    pdec_folder *directory = try_open("out", model);
    write_text("out/summary.json", "edited");
    assert_true(pdec_folder_write(directory, model, scratch_messages()));
    pdec_folder_close(directory);
    assert_contains(take_messages(), "out/new1-summary.json");
    assert_string_equal(read_bytes("out/summary.json").text, "edited");
    assert_contains(read_bytes("out/new1-summary.json").text, "finished");
    pdec_model_free(model);
}

static void an_unmanaged_staging_directory_is_preserved(void **state) {
    (void)state;
    pdec_model *model = compile_model(ADAM_PROBLEM);
    assert_int_equal(mkdir(".pdec", 0777), 0);
    write_text(".pdec/notes.txt", "mine");
    assert_null(try_open(".", model));
    assert_true(file_exists(".pdec/notes.txt"));
    pdec_model_free(model);
}

static void one_run_locks_a_directory(void **state) {
    (void)state;
    pdec_model *model = compile_model(ADAM_PROBLEM);
    pdec_folder *first = try_open("deep/out", model);
    assert_non_null(first);
    assert_null(try_open("deep/out/", model));
    assert_contains(take_messages(), "another run is writing");
    pdec_folder_close(first);
    pdec_folder *second = try_open("deep/out/", model);
    assert_non_null(second);
    pdec_folder_close(second);
    pdec_model_free(model);
}

static bool can_resume(const char *text) {
    pdec_model *model = compile_model(text);
    pdec_folder *directory = try_open("out", model);
    bool resumed = pdec_folder_resume(directory, model, scratch_messages()) &&
                   pdec_model_status(model) == PDEC_INTERRUPTED;
    pdec_folder_close(directory);
    pdec_model_free(model);
    return resumed;
}

static void an_interrupted_run_keeps_the_finished_one(void **state) {
    (void)state;
    pdec_model *model = compile_model(ADAM_PROBLEM);
    run_until(model, 100);
    Source finished = read_bytes("out/model.safetensors");
    run_until(model, 5);
    assert_true(bytes_equal(read_bytes("out/model.safetensors"), finished));

    assert_true(can_resume("# A comment\nlet unused = 3\n" ADAM_PROBLEM));
    assert_false(can_resume(ADAM_PROBLEM "solve { seed = 2 }"));
    assert_false(can_resume(ADAM_PROBLEM "loss { bc = [2] }"));
    assert_false(can_resume(ADAM_PROBLEM "u = 1 at x = 1"));
    assert_contains(take_messages(), "is of a different problem");

    run_until(model, 100);
    assert_false(bytes_equal(read_bytes("out/model.safetensors"), finished));
    assert_false(file_exists("out/checkpoint.safetensors"));
    pdec_model_free(model);
}

static long get_resumed_step(const char *text) {
    pdec_model *model = compile_model(text);
    pdec_folder *directory = try_open("out", model);
    assert_true(pdec_folder_resume(directory, model, nullptr));
    long steps = model->run.summary.steps;
    pdec_folder_close(directory);
    pdec_model_free(model);
    return steps;
}

static void start_and_stop(const char *text, long stop, double seconds) {
    pdec_model *model = compile_model(text);
    pdec_folder *directory = try_open("out", model);
    pdec_solve_options options = {.progress = stop_at_step, .context = &stop};
    assert_int_equal(pdec_solve(model, &options, nullptr), PDEC_INTERRUPTED);
    model->run.summary.train_seconds = seconds;
    assert_true(pdec_folder_write(directory, model, nullptr));
    pdec_folder_close(directory);
    pdec_model_free(model);
}

static void the_longest_checkpoint_is_backed_up(void **state) {
    (void)state;
    const char *other = ADAM_PROBLEM "solve { seed = 2 }";
    start_and_stop(ADAM_PROBLEM, 15, 3600);
    start_and_stop(ADAM_PROBLEM, 2, 1);
    assert_int_equal(get_resumed_step(ADAM_PROBLEM), 15);
    start_and_stop(other, 3, 1);
    assert_int_equal(get_resumed_step(ADAM_PROBLEM), 15);
    assert_int_equal(get_resumed_step(other), 3);

    pdec_model *model = compile_model(ADAM_PROBLEM);
    run_until(model, 100);
    assert_false(file_exists("out/earlier-checkpoint.safetensors"));
    pdec_model_free(model);
}

static void a_checkpoint_resumes_with_another_time_limit(void **state) {
    (void)state;
    start_and_stop(ADAM_PROBLEM "solve { time_limit = 100 }", 15, 1);
    assert_int_equal(get_resumed_step(ADAM_PROBLEM "solve { time_limit = 400 }"), 15);
}

static void an_unconverged_run_continues_with_more_time(void **state) {
    (void)state;
    pdec_model *model = solve_model(ADAM_PROBLEM "solve { time_limit = 100 }");
    model->run.summary.status = SOLVE_NOT_CONVERGED;
    pdec_folder *directory = try_open("out", model);
    assert_true(pdec_folder_write(directory, model, nullptr));
    double first_loss = model->run.history.rows[HISTORY_TERMS];
    assert_true(pdec_folder_resume(directory, model, scratch_messages()));
    assert_contains(take_messages(), "already ended");
    assert_true(pdec_set(model, "solve.time_limit=400", nullptr) &&
                pdec_folder_resume(directory, model, scratch_messages()));
    assert_contains(take_messages(), "first guess");
    assert_int_equal(pdec_model_status(model), PDEC_UNSOLVED);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    assert_true(model->run.history.rows[HISTORY_TERMS] < first_loss);
    pdec_folder_close(directory);
    pdec_model_free(model);
}

static void assert_not_replaced(pdec_model *model, const char *path) {
    Source before = read_bytes(path);
    assert_false(
        pdec_tabulate(model, &(pdec_table_options){.grid = 3, .path = path}, scratch_messages()));
    assert_contains(take_messages(), "is an input of the problem");
    assert_false(pdec_save(model, path, nullptr));
    assert_true(bytes_equal(read_bytes(path), before));
}

static void inputs_of_the_problem_are_never_replaced(void **state) {
    (void)state;
    assert_int_equal(mkdir("project", 0777), 0);
    write_text("project/obs.csv", "x,u\n0.5,0.479\n");
    write_text("project/module", "param other = 1\n");
    write_text("project/problem",
               ADAM_PROBLEM "use \"module\"; data obs = \"obs.csv\"; u = obs.u on obs\n");
    pdec_model *model = pdec_compile_file("project/problem", nullptr, nullptr);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    assert_true(pdec_save(model, "project/model.safetensors", nullptr));
    pdec_model_free(model);

    assert_int_equal(chdir("project"), 0);
    model = load_model("model.safetensors");
    write_text("module", "param edited = 1\n");
    assert_not_replaced(model, "module");
    assert_not_replaced(model, "problem");
    assert_int_equal(chdir("..") || rename("project", "moved"), 0);
    assert_not_replaced(model, "moved/obs.csv");
    write_text("obs.csv", "x,u\n0,1\n");
    assert_true(pdec_tabulate(model, &(pdec_table_options){.grid = 3, .path = "obs.csv"}, nullptr));

    run_until(model, 100);
    pdec_model_free(model);
    model = compile_model(ADAM_PROBLEM "reference \"out/solution.csv\"");
    assert_null(try_open("out", model));
    assert_contains(take_messages(), "out/solution.csv is an input of the problem");
    pdec_model_free(model);
}

static void readers_warn_once_about_an_unconverged_model(void **state) {
    (void)state;
    pdec_model *original = solve_model(ADAM_PROBLEM);
    original->run.summary.status = SOLVE_NOT_CONVERGED;
    assert_true(pdec_save(original, "model.safetensors", nullptr));
    pdec_model_free(original);
    for (int plots = 0; plots < 2; plots++) {
        pdec_model *model = load_model("model.safetensors");
        take_messages();
        assert_true(plots ? pdec_plot(model, "u", "u.svg", scratch_messages())
                          : pdec_tabulate(model, &(pdec_table_options){.grid = 3, .path = "u.csv"},
                                          scratch_messages()));
        assert_contains(take_messages(), "did not converge");
        evaluate_at(model, "u", (double[]){0.5});
        assert_string_equal(take_messages(), "");
        pdec_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_users_files_are_never_replaced),
        scratch_test(an_unmanaged_staging_directory_is_preserved),
        scratch_test(one_run_locks_a_directory),
        scratch_test(an_interrupted_run_keeps_the_finished_one),
        scratch_test(the_longest_checkpoint_is_backed_up),
        scratch_test(a_checkpoint_resumes_with_another_time_limit),
        scratch_test(an_unconverged_run_continues_with_more_time),
        scratch_test(inputs_of_the_problem_are_never_replaced),
        scratch_test(readers_warn_once_about_an_unconverged_model),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
