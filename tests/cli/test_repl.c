#include "tests/cli/process.h"
#include "tests/cli/terminal.h"

#include <unistd.h>

static ProcessResult run_script(int status, const char *script) {
    return expect_exit(status, (ProcessOptions){.input = script});
}

static void a_script_prints_only_its_answers(void **state) {
    (void)state;
    ProcessResult result = run_script(0, "\xEF\xBB\xBF# A comment\r\n"
                                         "param ν = 2 +\r\n"
                                         "  1\r\n"
                                         "\r\n"
                                         "domain x in [0,\n1]\n"
                                         "diff(x^3, x)\n"
                                         ":list  # so far\n"
                                         "ν^2");
    assert_contains(result.out, "3*x^2\n# A comment\nparam ν = 2 +");
    assert_contains(result.out, "1]\n9\n");
    assert_string_equal(result.err, "");
    assert_string_equal(run_script(0, "1\n:quit\n2\n").out, "1\n");
}

static void a_failed_line_gives_status_1_and_the_rest_still_runs(void **state) {
    (void)state;
    ProcessResult result =
        run_script(1, "param a = 1\nparam a = b\n:slove\n:drop\na\n:reset\n:solve\n");
    assert_string_equal(result.out, "1\n");
    assert_contains(result.err, "`b`");
    assert_contains(result.err, "no command ':slove'");
    assert_contains(result.err, ":drop takes LABEL");
    assert_contains(run_script(1, "exit\n").err, "the command is :quit");
    assert_contains(run_script(1, "param k = 1\ntime t in [0, 1]\nk = 3\n").err, "`param k = 3`");
    assert_contains(run_script(1, "let f = (1 +\n").err, "error");
}

static void a_script_solves_and_saves_a_file_that_runs(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM QUICK_STAGE);
    ProcessOptions options = {.arguments = ARGUMENTS("repl", "sine.pde"),
                              .input = "param k = 2\n:solve\nu(0.5)\n:save \"my sine.pde\"\n"
                                       ":save model.safetensors\n:emit ir\n"};
    assert_contains(expect_exit(0, options).out, "\n0.841");
    assert_contains(read_bytes("my sine.pde").text, "param k = 2\n");
    pdec_exits(0, "run", "my sine.pde");
    write_text("points.csv", "x\n0.5\n");
    assert_contains(pdec_exits(0, "eval", "model.safetensors", "--at", "points.csv").out, "0.841");
}

static void send_and_expect(Terminal *terminal, const char *keys, const char *reply) {
    terminal_send(terminal, keys);
    terminal_expect(terminal, reply);
    terminal_expect(terminal, "pdec> ");
}

static pid_t start_repl(Terminal *terminal) {
    *terminal = terminal_open();
    pid_t process = start_process((ProcessOptions){.terminal = terminal->path});
    terminal_expect(terminal, "pdec> ");
    return process;
}

static void exit_repl(const Terminal *terminal, pid_t process) {
    terminal_send(terminal, "\004");
    assert_int_equal(wait_for_process(process).status, 0);
    close(terminal->master);
}

static void a_terminal_has_completion_history_and_continued_lines(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM);
    Terminal terminal;
    pid_t process = start_repl(&terminal);
    send_and_expect(&terminal, ":lo\t si\t\n", "\n");
    send_and_expect(&terminal, "param νiscosity = 21*k\n", "\n");
    send_and_expect(&terminal, "2*νis\t\n", "\n42\r\n");
    send_and_expect(&terminal, "\033[A + 1\n", "\n43\r\n");
    terminal_send(&terminal, "(4 +\n");
    terminal_expect(&terminal, "... ");
    send_and_expect(&terminal, "5)\n", "\n9\r\n");
    terminal_send(&terminal, "(6 +\n");
    terminal_expect(&terminal, "... ");
    send_and_expect(&terminal, "\003", "\n");
    send_and_expect(&terminal, "mistake\n", "error");
    exit_repl(&terminal, process);

    process = start_repl(&terminal);
    send_and_expect(&terminal, "\033[A\n", "`mistake`");
    exit_repl(&terminal, process);
}

static void vi_mode_keeps_tab_and_ctrl_c(void **state) {
    (void)state;
    write_text(".editrc", "bind -v\n");
    Terminal terminal;
    pid_t process = start_repl(&terminal);
    send_and_expect(&terminal, "param viscosity = 21\n", "\n");
    send_and_expect(&terminal, "2*visc\t\n", "\n42\r\n");
    send_and_expect(&terminal, "(6 +\003", "\n");
    send_and_expect(&terminal, "(6 +\033h\003", "\n");
    send_and_expect(&terminal, "912\0330x\n", "\n12\r\n");
    exit_repl(&terminal, process);
}

static void ctrl_c_stops_training_and_keeps_everything(void **state) {
    (void)state;
    write_text("endless.pde", SINE_PROBLEM "train adam { steps = 1000000000 }\n");
    Terminal terminal;
    pid_t process = start_repl(&terminal);
    send_and_expect(&terminal, ":load endless.pde\n", "\n");
    terminal_send(&terminal, ":solve\n");
    terminal_expect(&terminal, "adam step");
    terminal_expect(&terminal, "weight");
    send_and_expect(&terminal, "\003", "interrupted after");
    send_and_expect(&terminal, "if(abs(u(0.5)) < 10, 700 + 77*k, 0)\n", "\n777\r\n");
    exit_repl(&terminal, process);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_script_prints_only_its_answers),
        scratch_test(a_failed_line_gives_status_1_and_the_rest_still_runs),
        scratch_test(a_script_solves_and_saves_a_file_that_runs),
        scratch_test(a_terminal_has_completion_history_and_continued_lines),
        scratch_test(vi_mode_keeps_tab_and_ctrl_c),
        scratch_test(ctrl_c_stops_training_and_keeps_everything),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
