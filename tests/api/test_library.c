#include "model/history.h"
#include "tests/api/models.h"

#include <pthread.h>

static const double middle[] = {0.5, 0.5};

static void solves_and_evaluates_any_expression(void **state) {
    (void)state;
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE);
    assert_string_equal(pdec_coordinate(model, 0), "x");
    assert_null(pdec_coordinate(model, 1));
    assert_string_equal(pdec_field(model, 0), "u");
    assert_near(evaluate_at(model, "u", middle), sin(0.5), 1e-4);
    assert_near(evaluate_at(model, "u_xx + k*x", middle), 0.5 - sin(0.5), 1e-2);
    assert_near(evaluate_at(model, "integral(u)", middle), 1 - cos(1), 1e-4);
    assert_near(evaluate_at(model, "u(x/2)", middle), sin(0.25), 1e-4);
    assert_contains(format_json(model), "\"status\": \"finished\"");
    pdec_model_free(model);
}

static void errors_are_relative_and_cover_references(void **state) {
    (void)state;
    write_text("known.csv", "x,w\n0.25,1\n0.5,\n0.75,3\n");
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE "let v = 2*u, w = 4*x + 1\n"
                                                             "exact v = 4*sin(k*x)\n"
                                                             "reference \"known.csv\"\n");
    const Summary *summary = &model->run.summary;
    assert_int_equal(summary->error_count, 3);
    assert_near(summary->errors[0].error, 0, 1e-3);
    assert_near(summary->errors[1].error, 0.5, 1e-3);
    assert_string_equal(summary->errors[2].name, "w");
    assert_near(summary->errors[2].error, sqrt(2.0 / 10), 1e-14);
    pdec_model_free(model);
}

static void assert_evaluation_fails(pdec_model *model, const char *expression,
                                    const char *message) {
    double value = 0;
    assert_false(pdec_evaluate(model, expression, 1, middle, &value, scratch_messages()));
    assert_contains(take_messages(), message);
}

static void refuses_what_has_no_value(void **state) {
    (void)state;
    pdec_model *model = compile_model(SINE_PROBLEM QUICK_STAGE);
    assert_int_equal(pdec_model_status(model), PDEC_UNSOLVED);
    assert_near(evaluate_at(model, "k*x^2", middle), 0.25, 0);
    assert_evaluation_fails(model, "u", "not been solved");
    assert_evaluation_fails(model, "dn(u)", "normal");
    assert_evaluation_fails(model, "(u, x)", "2 components");
    assert_evaluation_fails(model, "uu", "<expression>:1:1: error");
    assert_false(pdec_save(model, "model.safetensors", nullptr));
    pdec_model_free(model);
}

static void many_expressions_do_not_grow_the_model(void **state) {
    (void)state;
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE);
    const char *field = pdec_field(model, 0);
    double before = evaluate_at(model, field, middle);
    uint32_t nodes = graph_size(model->problem->graph);
    for (int i = 0; i < 2000; i++)
        assert_near(evaluate_at(model, arena_format(scratch_arena(), "%d*x", i), middle), 0.5 * i,
                    0);
    assert_true(graph_size(model->problem->graph) < nodes + 200);
    assert_near(evaluate_at(model, field, middle), before, 0);
    assert_int_equal(pdec_model_status(model), PDEC_FINISHED);
    pdec_model_free(model);
}

static void a_point_outside_gives_nan(void **state) {
    (void)state;
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE);
    double values[3];
    assert_true(
        pdec_evaluate(model, "u", 3, (double[]){1.0005, 1.002, NAN}, values, scratch_messages()));
    assert_near(values[0], sin(1.0005), 1e-3);
    assert_true(isnan(values[1]) && isnan(values[2]));
    assert_contains(take_messages(), "2 of 3 points are outside");
    pdec_model_free(model);
}

static void set_keeps_the_solution_only_as_a_guess(void **state) {
    (void)state;
    pdec_model *model = solve_model(SINE_PROBLEM QUICK_STAGE);
    double before = evaluate_at(model, "u", middle);
    assert_false(pdec_set(model, "kk=2", nullptr));
    assert_true(pdec_set(model, "k=1", nullptr));
    assert_near(evaluate_at(model, "u", middle), before, 0);

    assert_true(pdec_set(model, "k=1.1", nullptr));
    assert_int_equal(pdec_model_status(model), PDEC_UNSOLVED);
    assert_evaluation_fails(model, "u", "has changed");
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    assert_near(evaluate_at(model, "u", middle), sin(0.55), 1e-4);
    pdec_model_free(model);
}

static void an_interrupted_run_resumes_bit_for_bit(void **state) {
    (void)state;
    const char *text = SINE_PROBLEM "train adam { steps = 60 }; sample { pde = 300 }\n";
    pdec_model *whole = compile_model(text);
    pdec_model *first = compile_model(text);
    pdec_set_threads(whole, 2);
    pdec_set_threads(first, 2);
    assert_int_equal(pdec_solve(whole, nullptr, nullptr), PDEC_FINISHED);
    long stop = 25;
    pdec_solve_options options = {.progress = stop_at_step, .context = &stop};
    assert_int_equal(pdec_solve(first, &options, nullptr), PDEC_INTERRUPTED);
    assert_true(pdec_save(first, "half.safetensors", nullptr));
    pdec_model *second = load_model("half.safetensors");
    pdec_set_threads(second, 2);
    assert_int_equal(pdec_solve(second, nullptr, nullptr), PDEC_FINISHED);
    assert_near(evaluate_at(second, "u", middle), evaluate_at(whole, "u", middle), 0);
    assert_int_equal(second->run.summary.steps, 60);
    assert_int_equal(second->run.history.count, 60);
    pdec_model_free(whole);
    pdec_model_free(first);
    pdec_model_free(second);
}

static void a_nan_names_its_term_location_and_point(void **state) {
    (void)state;
    pdec_model *model =
        compile_model("domain x in [0, 1]\nfield u\n"
                      "slope: u_x = 1 + log(x - 2 - u^2)\n"
                      "u = 0 at x = 0\n"
                      "network { depth = 1; width = 4 }; train adam { steps = 5 }\n");
    assert_int_equal(pdec_solve(model, nullptr, scratch_messages()), PDEC_FAILED);
    const char *messages = take_messages();
    assert_contains(messages, "test.pde:3:18: error: in term `slope`, `log(");
    assert_contains(messages, "is NaN at x = ");
    assert_int_equal(pdec_model_status(model), PDEC_UNSOLVED);
    pdec_model_free(model);
}

// Gives the solution two windows, in which u is 1 and 3.
static void split_into_windows(Model *model) {
    const ProblemInfo *info = &model->problem->info;
    Arena *arena = &model->run.arena;
    Solution *solution = solution_copy(arena, info, model->run.solution);
    Window windows[] = {*solution->windows, *solution_copy(arena, info, solution)->windows};
    for (int i = 0; i < 2; i++) {
        windows[i].low = 0.5 * i;
        windows[i].high = 0.5 * (i + 1);
        windows[i].scalings[scaling_of_field(info, 0)] = (Affine){1 + 2 * i, 0};
    }
    *solution = (Solution){
        solution->layout, ARENA_COPY(arena, Window, windows, 2), 2, 0, nullptr, nullptr, nullptr};
    model->run.solution = solution;
}

static void a_field_is_read_from_the_window_of_its_arguments(void **state) {
    (void)state;
    pdec_model *original = solve_model(SINE_PROBLEM "train adam { steps = 1 }\n");
    split_into_windows(original);
    assert_true(pdec_save(original, "windows.safetensors", nullptr));
    pdec_model_free(original);
    pdec_model *model = load_model("windows.safetensors");
    assert_near(evaluate_at(model, "u", (double[]){0.2}), 1, 0);
    assert_near(evaluate_at(model, "u", (double[]){0.7}), 3, 0);
    assert_near(evaluate_at(model, "u(0.9) - u", (double[]){0.2}), 2, 0);
    assert_near(evaluate_at(model, "u(x/2)", (double[]){0.8}), 1, 0);
    assert_near(evaluate_at(model, "integral(u(s), s, 0, 1)", (double[]){0.2}), 2, 1e-12);
    pdec_model_free(model);
}

typedef struct {
    const char *override;
    double value;
} SolveTask;

static void *solve_task(void *argument) {
    SolveTask *task = argument;
    pdec_model *model = pdec_compile_text(SINE_PROBLEM QUICK_STAGE, nullptr,
                                          (const char *[]){task->override, nullptr}, nullptr);
    pdec_set_threads(model, 1);
    if (pdec_solve(model, nullptr, nullptr) == PDEC_FINISHED)
        pdec_evaluate(model, "u", 1, middle, &task->value, nullptr);
    pdec_model_free(model);
    return nullptr;
}

static void two_threads_solve_at_once(void **state) {
    (void)state;
    SolveTask tasks[] = {{"k=1", NAN}, {"k=2", NAN}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, solve_task, &tasks[i]), 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], nullptr);
    for (int i = 0; i < 2; i++) {
        SolveTask alone = {tasks[i].override, NAN};
        solve_task(&alone);
        assert_near(tasks[i].value, sin(0.5 * (i + 1)), 1e-3);
        assert_near(tasks[i].value, alone.value, 0);
    }
}

static void the_history_is_bounded_and_uniform(void **state) {
    (void)state;
    enum { STEPS = 100003 };
    History history = history_create(scratch_arena(), 1, nullptr);
    for (long step = 1; step <= STEPS; step++)
        history_record(&history, &(Progress){.step = step, .terms = &(TermState){2, 3, 0, 0}});
    assert_in_range(history.count, MAX_HISTORY_ROWS / 2, MAX_HISTORY_ROWS);
    for (int row = 0; row < history.count; row++) {
        long step = row + 1 == history.count ? STEPS : row * history.stride + (row == 0);
        const double *values = history.rows + row * history.width;
        assert_near(values[HISTORY_STEP], (double)step, 0);
        assert_near(values[HISTORY_TERMS], 3, 0);
        assert_near(values[HISTORY_TERMS + 1], 2, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(solves_and_evaluates_any_expression),
        scratch_test(errors_are_relative_and_cover_references),
        scratch_test(refuses_what_has_no_value),
        scratch_test(many_expressions_do_not_grow_the_model),
        scratch_test(a_point_outside_gives_nan),
        scratch_test(set_keeps_the_solution_only_as_a_guess),
        scratch_test(an_interrupted_run_resumes_bit_for_bit),
        scratch_test(a_nan_names_its_term_location_and_point),
        scratch_test(a_field_is_read_from_the_window_of_its_arguments),
        scratch_test(two_threads_solve_at_once),
        scratch_test(the_history_is_bounded_and_uniform),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
