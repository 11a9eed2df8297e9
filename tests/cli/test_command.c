#include "tests/cli/process.h"
#include "tests/cli/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void wrong_usage_exits_with_2(void **state) {
    (void)state;
    assert_contains(pdec_exits(2, "solve").err, "not one of run");
    assert_contains(pdec_exits(2, "run").err, "needs a .pde file");
    assert_contains(pdec_exits(2, "run", "a.pde", "--threads", "0").err, "an integer");
    assert_contains(pdec_exits(2, "run", "a.pde", "--set", "nu").err, "KEY=VALUE");
    assert_contains(pdec_exits(2, "plot", "a.out", "--json").err, "does not take --json");
    assert_contains(pdec_exits(2, "eval", "a.out").err, "--at");
    assert_contains(pdec_exits(2, "compile", "a.pde", "--emit", "c").err, "ir, llvm or asm");
    assert_contains(pdec_exits(0, "run", "--help").out, "pdec eval MODEL");
    assert_string_equal(pdec_exits(0, "--version").out, "pdec " PDEC_VERSION "\n");
}

static void bad_input_exits_with_1_and_writes_nothing(void **state) {
    (void)state;
    write_text("bad.pde", "domain x in [0, 1]\nfield u\nu_x = 2x\n");
    ProcessResult result = pdec_exits(1, "run", "bad.pde", "--json");
    assert_contains(result.err, "bad.pde:3:");
    assert_string_equal(result.out, "");
    assert_false(file_exists("bad.out"));
    assert_contains(pdec_exits(1, "check", "missing.pde").err, "cannot read missing.pde");
    assert_contains(pdec_exits(1, "eval", "bad.pde", "--grid", "3").err, "not a model");
}

static void check_lists_terms_and_tries_exact(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM QUICK_STAGE "u = 1 at x = 1\nloss { bc = [3, 1] }\n");
    ProcessResult result = pdec_exits(0, "check", "sine.pde", "--set", "sample.pde=77");
    assert_contains(result.out, "pde 1  pde   1         1       77      holds");
    assert_contains(result.out, "left   bc    1         3       1       holds");
    assert_contains(result.out, "off by 0.16");
    assert_contains(result.err, "sine.pde:10:1: warning");
    assert_contains(pdec_exits(0, "compile", "sine.pde", "--emit", "ir").out, "cos(");
    assert_contains(pdec_exits(0, "compile", "sine.pde", "--emit", "llvm").out, "define ");
}

static void check_prints_located_messages_as_json(void **state) {
    (void)state;
    write_text("bad.pde", "domain x in [0, 1]\nfield ν\nν_x = speed\n");
    ProcessResult result = pdec_exits(1, "check", "bad.pde", "--json");
    assert_contains(result.out, "{\"valid\": false, \"messages\": [{\"severity\": \"error\"");
    assert_contains(result.out,
                    "\"file\": \"bad.pde\", \"line\": 3, \"column\": 7, \"end_column\": 12, "
                    "\"source_line\": \"ν_x = speed\"}]}\n");
    assert_string_equal(result.err, "");
    write_text("sine.pde", SINE_PROBLEM);
    assert_string_equal(pdec_exits(0, "check", "sine.pde", "--json").out,
                        "{\"valid\": true, \"messages\": []}\n");
}

static void run_writes_a_model_that_eval_reads(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM QUICK_STAGE "unknown top = 0\nu = top at x = 1\n");
    ProcessResult run = pdec_exits(0, "run", "sine.pde", "--json", "--set", "k=2");
    assert_contains(run.out,
                    "{\"status\": \"finished\", \"model\": \"sine.out/model.safetensors\"");
    assert_near(get_json_number(run.out, "errors", "u"), 0, 1e-3);
    assert_near(get_json_number(run.out, "unknowns", "top"), sin(2), 1e-3);
    assert_contains(run.err, "network { kind = mlp; depth = 1; width = 6");
    assert_string_equal(read_bytes("sine.out/summary.json").text, run.out);

    write_text("points.csv", "name,x\nmiddle,0.5\nfar,2\n");
    ProcessResult eval =
        pdec_exits(0, "eval", "sine.out", "--at", "points.csv", "--expr", "(k, u)");
    static const char prefix[] = "x,\"(k, u)[1]\",\"(k, u)[2]\"\n0.5,2,";
    assert_contains(eval.out, prefix);
    assert_near(strtod(eval.out + strlen(prefix), nullptr), sin(1), 1e-3);
    assert_contains(eval.out, "\n2,nan,nan\n");
    assert_contains(eval.err, "outside the domain");

    assert_contains(
        pdec_exits(1, "eval", "sine.out", "--at", "points.csv", "-o", "./points.csv").err,
        "holds the points");

    write_text("points.csv", "y\n0.5\n");
    assert_contains(pdec_exits(1, "eval", "sine.out", "--at", "points.csv").err, "`x`");
    assert_int_equal(truncate("sine.out/model.safetensors", 3000), 0);
    assert_contains(pdec_exits(1, "eval", "sine.out", "--grid", "3").err, "model.safetensors");
}

static void a_run_that_does_not_converge_exits_with_3(void **state) {
    (void)state;
    write_text("clash.pde", SINE_PROBLEM "u = 5 at x = 0\nsolve { time_limit = 0.2 }\n");
    assert_contains(pdec_exits(3, "run", "clash.pde", "--json").out, "\"not_converged\"");
    assert_true(file_exists("clash.out/model.safetensors"));
}

static const char *evaluate_run(const char *directory) {
    write_text("points.csv", "x\n0.3\n0.9\n");
    return pdec_exits(0, "eval", directory, "--at", "points.csv").out;
}

// Sends the signal once the run has written a new checkpoint. The run waits at each one, so it
// is far from its end.
static ProcessResult resume_until_signal(int number) {
    static const char checkpoint[] = "out/checkpoint.safetensors";
    struct stat before = {0};
    struct stat now = {0};
    stat(checkpoint, &before);
    pid_t process = start_process((ProcessOptions){
        .arguments = ARGUMENTS("run", "long.pde", "-o", "out", "--resume", "--json", "--threads",
                               "1", "--checkpoint", "1e-9")});
    wait_for_file(checkpoint);
    for (int attempts = 0; stat(checkpoint, &now) == 0 && now.st_size == before.st_size;
         attempts++) {
        assert_true(attempts < 100000);
        usleep(1000);
    }
    assert_int_equal(kill(process, number), 0);
    return wait_for_process(process);
}

static void resume_gives_the_same_bits_after_any_signal(void **state) {
    (void)state;
    write_text("long.pde", SINE_PROBLEM "train adam { steps = 2000 }\n");
    pdec_exits(0, "run", "long.pde", "-o", "whole", "--threads", "1");
    assert_int_equal(resume_until_signal(SIGKILL).status, -SIGKILL);
    static const int caught[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        ProcessResult result = resume_until_signal(caught[i]);
        assert_int_equal(result.status, 3);
        assert_contains(result.err, "resuming from step");
        assert_contains(result.out, "\"status\": \"interrupted\"");
        assert_true(file_exists("out/model.safetensors"));
    }
    assert_contains(pdec_exits(1, "run", "long.pde", "-o", "out", "--resume", "--set", "k=2").err,
                    "different problem");
    ProcessResult last =
        pdec_exits(0, "run", "long.pde", "-o", "out", "--resume", "--threads", "1", "--json");
    assert_near(get_json_number(last.out, nullptr, "steps"), 2000, 0);
    assert_string_equal(evaluate_run("out"), evaluate_run("whole"));
    assert_contains(pdec_exits(0, "run", "long.pde", "-o", "out", "--resume").err, "already ended");
}

static void an_unwritable_directory_is_reported_before_solving(void **state) {
    (void)state;
    write_text("endless.pde", SINE_PROBLEM "train adam { steps = 1000000000 }\n");
    assert_contains(pdec_exits(1, "run", "endless.pde", "-o", "endless.pde/out").err,
                    "cannot write into the directory endless.pde/out");
    assert_int_equal(mkdir("locked", 0555), 0);
    if (access("locked", W_OK) != 0)
        assert_contains(pdec_exits(1, "run", "endless.pde", "-o", "locked").err, "denied");
    ProcessOptions full = {.arguments = ARGUMENTS("run", "endless.pde"), .max_file_size = 4096};
    assert_contains(expect_exit(1, full).err, "cannot write");
}

static pid_t start_endless_run(ProcessOptions options) {
    write_text("sine.pde", SINE_PROBLEM "train adam { steps = 1000000000 }\n");
    options.arguments = ARGUMENTS("run", "sine.pde", "--threads", "1", "--checkpoint", "0.01");
    pid_t process = start_process(options);
    wait_for_file("sine.out/checkpoint.safetensors");
    return process;
}

static void a_full_disk_leaves_the_model_and_checkpoint_intact(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM "train adam { steps = 3 }\n");
    pdec_exits(0, "run", "sine.pde");
    Source earlier = read_bytes("sine.out/model.safetensors");
    pid_t process = start_endless_run((ProcessOptions){0});
    assert_int_equal(prlimit(process, RLIMIT_FSIZE, &(struct rlimit){2000, 2000}, nullptr), 0);
    ProcessResult result = wait_for_process(process);
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "File too large");
    assert_true(bytes_equal(read_bytes("sine.out/model.safetensors"), earlier));
    pdec_exits(0, "eval", "sine.out/checkpoint.safetensors", "--grid", "2");
    assert_contains(pdec_exits(1, "eval", "sine.out", "--grid", "2", "-o", "no/u.csv").err,
                    "no/u.csv");
}

static void a_run_under_nohup_ignores_sighup(void **state) {
    (void)state;
    signal(SIGHUP, SIG_IGN);
    pid_t process = start_endless_run((ProcessOptions){0});
    signal(SIGHUP, SIG_DFL);
    assert_int_equal(kill(process, SIGHUP), 0);
    // An interrupted run would write only one more.
    for (int i = 0; i < 3; i++) {
        assert_int_equal(unlink("sine.out/checkpoint.safetensors"), 0);
        wait_for_file("sine.out/checkpoint.safetensors");
    }
    assert_int_equal(kill(process, SIGTERM), 0);
    assert_int_equal(wait_for_process(process).status, 3);
}

static void a_terminal_shows_a_bar_and_takes_ctrl_c(void **state) {
    (void)state;
    Terminal terminal = terminal_open();
    pid_t process = start_endless_run((ProcessOptions){.terminal = terminal.path});
    terminal_expect(&terminal, "[....................] adam step");
    terminal_expect(&terminal, " left");
    terminal_expect(&terminal, "  weight ");
    terminal_send(&terminal, "\003");
    terminal_expect(&terminal, "--resume");
    assert_int_equal(wait_for_process(process).status, 3);
    close(terminal.master);
}

static void every_output_is_reached_from_the_command_and_the_repl(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM QUICK_STAGE);
    expect_exit(0, (ProcessOptions){.arguments = ARGUMENTS("repl", "sine.pde", "--threads", "1"),
                                    .input =
                                        ":solve\n:plot u_x \"a slope.svg\"\n:compile libtyped.so\n"
                                        ":save model.safetensors\n"});
    assert_contains(read_bytes("a slope.svg").text, "<svg");
    assert_contains(read_bytes("typed.h").text, "typed_eval(");
    pdec_exits(0, "plot", "model.safetensors", "--expr", "u_x", "-o", "slope.png");
    assert_contains(read_bytes("slope.png").text, "PNG");
    pdec_exits(0, "eval", "model.safetensors", "--grid", "3", "-o", "u.npy");
    assert_contains(read_bytes("u.npy").text, "NUMPY");
    pdec_exits(0, "compile", "sine.pde", "-o", "libsine.so", "--set", "k=2");
    assert_contains(read_bytes("sine.h").text, "sine_residual(");
    assert_contains(pdec_exits(1, "compile", "sine.pde", "-o", "libsine.so", "--cpu", "abacus").err,
                    "abacus");
    setenv("PDEC_CPU", "abacus", 1);
    ProcessResult unknown = pdec_exits(1, "run", "sine.pde");
    unsetenv("PDEC_CPU");
    assert_contains(unknown.err, "abacus");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(wrong_usage_exits_with_2),
        scratch_test(bad_input_exits_with_1_and_writes_nothing),
        scratch_test(check_lists_terms_and_tries_exact),
        scratch_test(check_prints_located_messages_as_json),
        scratch_test(run_writes_a_model_that_eval_reads),
        scratch_test(a_run_that_does_not_converge_exits_with_3),
        scratch_test(resume_gives_the_same_bits_after_any_signal),
        scratch_test(an_unwritable_directory_is_reported_before_solving),
        scratch_test(a_full_disk_leaves_the_model_and_checkpoint_intact),
        scratch_test(a_run_under_nohup_ignores_sighup),
        scratch_test(a_terminal_shows_a_bar_and_takes_ctrl_c),
        scratch_test(every_output_is_reached_from_the_command_and_the_repl),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
