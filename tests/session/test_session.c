#include "model/model.h"
#include "support/text.h"
#include "tests/api/models.h"

#include <sys/stat.h>

// What it printed, or nullptr if it failed.
static const char *try_enter(pdec_session *session, const char *text) {
    Text printed;
    bool entered = pdec_session_enter(session, text, text_open(&printed), scratch_messages());
    const char *output = text_close(&printed, scratch_arena());
    return entered ? output : nullptr;
}

static const char *enter(pdec_session *session, const char *text) {
    const char *output = try_enter(session, text);
    if (!output)
        fail_msg("%s", take_messages());
    return output;
}

static pdec_session *create_session(const char *text) {
    pdec_session *session = pdec_session_new();
    enter(session, text);
    return session;
}

static const char *list_session(const pdec_session *session) {
    Text text;
    pdec_session_list(session, text_open(&text));
    return text_close(&text, scratch_arena());
}

static void expressions_print_their_form_or_value(void **state) {
    (void)state;
    pdec_session *session = pdec_session_new();
    assert_string_equal(enter(session, "0.1 + 0.2"), "0.3\n");
    assert_string_equal(enter(session, "((1, 2), (3, 4))"), "((1, 2), (3, 4))\n");
    enter(session, "param a = 2; domain x in [0, 1]; field u");
    assert_string_equal(enter(session, "diff(x^3, x)"), "3*x^2\n");
    assert_string_equal(enter(session, "(a, a^2)"), "(2, 4)\n");
    assert_string_equal(enter(session, "integral(a*x)"), "1\n");
    assert_string_equal(enter(session, "u(0.5)"), "u(0.5)\n");
    assert_false(pdec_text_is_complete("let f = (1 +\n"));
    assert_true(pdec_text_is_complete("let f = (1 +\n2)\n"));
    pdec_session_free(session);
}

static void a_declaration_replaces_one_of_the_same_name(void **state) {
    (void)state;
    pdec_session *session = create_session("param a = 1, b = 2*a  # sizes\nlet f = a + b");
    enter(session, "param a = 3");
    assert_string_equal(enter(session, "f"), "9\n");
    enter(session, "let b = 10");
    assert_string_equal(enter(session, "f"), "13\n");
    // It may use what was declared after the one that it replaces, even under a built-in name.
    enter(session, "param c = 5; param e = c + 1; param a = e");
    assert_string_equal(enter(session, "f"), "16\n");
    pdec_session_free(session);
}

static void coordinates_and_settings_are_replaced_one_by_one(void **state) {
    (void)state;
    pdec_session *session = create_session("domain x in [0, 1], y in [0, 1]; field u");
    enter(session, "domain x in [0, 3]");
    assert_string_equal(enter(session, "integral(1)"), "3\n");
    enter(session, "domain (x, y) in rect((0, 0), (2, 2))");
    assert_string_equal(enter(session, "integral(1)"), "4\n");
    enter(session, "time t in [0, 1]; network { depth = 2 }; network { width = 5 }");
    enter(session, "network { depth = 3 }");
    assert_string_equal(list_session(session), "domain (x, y) in rect((0, 0), (2, 2))\n"
                                               "time t in [0, 1]\n"
                                               "field u\n"
                                               "network { depth = 3; width = 5 }\n");
    pdec_session_free(session);
}

static void an_error_changes_nothing(void **state) {
    (void)state;
    pdec_session *session = create_session(SINE_PROBLEM);
    const char *before = list_session(session);
    static const char *const error_cases[] = {
        "param k = nothing",     "param k = 2; left: u = ", "left: u = 0 at x = 7", "let k = k + 1",
        "network { depht = 2 }", "use \"missing.pde\"",     "loss { bc = [1, 2] }", "u +* 2"};
    for (size_t i = 0; i < COUNT_OF(error_cases); i++) {
        assert_null(try_enter(session, error_cases[i]));
        assert_contains(take_messages(), "error: ");
    }
    assert_false(pdec_session_drop(session, "k", nullptr));
    assert_false(pdec_session_drop(session, "right", nullptr));
    assert_false(pdec_session_load(session, "missing.pde", nullptr));
    assert_string_equal(list_session(session), before);
    pdec_session_free(session);
}

static void weights_follow_their_conditions(void **state) {
    (void)state;
    pdec_session *session =
        create_session("param w = 7; domain x in [0, 1]; time t in [0, 1]\n"
                       "field u; u_t = u_xx\n"
                       "a: u = 0 on x = 0; u = 1 on x = 1; c: u_x = 0 on x = 0\n"
                       "loss { bc = [2, 3, 2*w]; ic = [] }");
    enter(session, "u(x, 0) = x");
    assert_contains(list_session(session), "bc = [2, 3, 2*w]; ic = [1]");
    assert_true(pdec_session_drop(session, "bc 2", nullptr));
    enter(session, "d: u_x = 1 on x = 1");
    enter(session, "a: u = 5 on x = 0");
    assert_contains(list_session(session), "bc = [2, 2*w, 1]; ic = [1]");
    enter(session, "a: u_t = 0 at t = 0");
    assert_contains(list_session(session), "bc = [2*w, 1]; ic = [1, 1]");
    enter(session, "u = 2 on x = 1; loss { bc = [4, 5, 6] }");
    assert_contains(list_session(session), "bc = [4, 5, 6]; ic = [1, 1]");
    pdec_session_free(session);
}

static void a_saved_file_runs_from_its_own_directory(void **state) {
    (void)state;
    assert_int_equal(mkdir("here", 0777) | mkdir("there", 0777), 0);
    const char *text = "# A title\n\n" SINE_PROBLEM "data obs = \"obs.csv\"  # measured\n"
                       "u = obs.u on obs\n# The end\n";
    write_text("here/obs.csv", "x,u\n0.5,0.479\n");
    write_text("here/first.pde", text);
    pdec_session *session = pdec_session_new();
    assert_true(pdec_session_load(session, "here/first.pde", nullptr));
    assert_true(pdec_session_save(session, "here/second.pde", nullptr));
    assert_string_equal(read_bytes("here/second.pde").text, text);
    static const char *const paths[] = {"there/third.pde", "fourth.pde"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_true(pdec_session_save(session, paths[i], nullptr));
        pdec_model *model = pdec_compile_file(paths[i], nullptr, nullptr);
        assert_non_null(model);
        pdec_model_free(model);
    }
    pdec_session_free(session);
}

static void a_model_is_loaded_with_its_solution_and_overrides(void **state) {
    (void)state;
    pdec_session *session = create_session("param other = 1");
    assert_true(pdec_session_load(session, PDEC_SOURCE_DIR "/tests/api/format1/model.safetensors",
                                  nullptr));
    assert_contains(list_session(session), "param contrast=4");
    assert_contains(enter(session, "T(0.75, 0.5)"), "1.125");
    enter(session, "use waves");
    assert_int_equal(pdec_model_status(pdec_session_model(session, nullptr)), PDEC_FINISHED);

    pdec_model *model = compile_model(SINE_PROBLEM);
    assert_true(pdec_set(model, "adam.steps=2", nullptr) &&
                pdec_set(model, "network.width=3", nullptr));
    assert_true(pdec_solve(model, nullptr, nullptr) == PDEC_FINISHED &&
                pdec_save(model, "set", nullptr));
    pdec_model_free(model);
    assert_true(pdec_session_load(session, "set", nullptr));
    write_text("cut.safetensors", "cut");
    assert_false(pdec_session_load(session, "cut.safetensors", nullptr));
    assert_contains(list_session(session), "width=3 }");
    assert_int_equal(pdec_model_status(pdec_session_model(session, nullptr)), PDEC_FINISHED);
    pdec_session_free(session);
}

static double solve_and_get_first_loss(pdec_session *session) {
    pdec_model *model = pdec_session_model(session, nullptr);
    assert_int_equal(pdec_solve(model, nullptr, nullptr), PDEC_FINISHED);
    return model->run.history.rows[HISTORY_TERMS];
}

static void a_compatible_solution_is_kept(void **state) {
    (void)state;
    pdec_session *session = create_session(SINE_PROBLEM "train lbfgs { steps = 60 }");
    double cold = solve_and_get_first_loss(session);
    take_messages();
    enter(session, "let twice = 2*u");
    assert_contains(enter(session, "twice(0.5)"), "0.95");
    assert_string_equal(take_messages(), "");
    enter(session, "param k = 1.01");
    assert_contains(enter(session, "u(0.5)"), "0.47");
    assert_contains(take_messages(), "the problem has changed");
    assert_true(solve_and_get_first_loss(session) < cold / 20);
    pdec_model *model = pdec_session_model(session, nullptr);
    assert_int_equal(pdec_solve(model, &(pdec_solve_options){.fresh = true}, nullptr),
                     PDEC_FINISHED);
    assert_true(model->run.history.rows[HISTORY_TERMS] > cold / 2);
    enter(session, "field v");
    assert_string_equal(enter(session, "u(0.5)"), "u(0.5)\n");
    pdec_session_free(session);
}

static void redefinitions_do_not_grow_the_session(void **state) {
    (void)state;
    pdec_session *session = create_session(SINE_PROBLEM);
    size_t bytes[2];
    for (int round = 0; round < 2; round++) {
        for (int i = 10; i < 40; i++)
            enter(session, arena_format(scratch_arena(),
                                        "param k = %d; left: u = %d at x = 0; sample { pde = %d }",
                                        i, i, i));
        bytes[round] =
            pdec_session_model(session, nullptr)->arena->bytes + strlen(list_session(session));
    }
    assert_int_equal(bytes[1], bytes[0]);
    pdec_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(expressions_print_their_form_or_value),
        scratch_test(a_declaration_replaces_one_of_the_same_name),
        scratch_test(coordinates_and_settings_are_replaced_one_by_one),
        scratch_test(an_error_changes_nothing),
        scratch_test(weights_follow_their_conditions),
        scratch_test(a_saved_file_runs_from_its_own_directory),
        scratch_test(a_model_is_loaded_with_its_solution_and_overrides),
        scratch_test(a_compatible_solution_is_kept),
        scratch_test(redefinitions_do_not_grow_the_session),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
