// `pdec run` with --init and --sweep, and `pdec eval` without points.
#include "io/csv/table.h"
#include "tests/cli/process.h"

#include <stdlib.h>

#define TOP_PROBLEM SINE_PROBLEM QUICK_STAGE "unknown top = 0\nu = top at x = 1\n"

static double get_first_loss(const char *history_path) {
    Diagnostics diagnostics = {0};
    Source text = read_bytes(history_path);
    const Table *table = table_parse(scratch_arena(), &text, &diagnostics);
    return table->columns[table_find_column(table, "loss")][0];
}

static void a_sweep_solves_each_value_from_the_last(void **state) {
    (void)state;
    write_text("sine.pde", TOP_PROBLEM);
    ProcessResult run = pdec_exits(0, "run", "sine.pde", "--sweep", "k=1:1.2:3", "--threads", "1");
    assert_contains(run.out, "# k=1.1\n");
    assert_true(file_exists("sine.out/k=1.2/model.safetensors") &&
                file_exists("sine.out/sweep.png"));
    assert_true(get_first_loss("sine.out/k=1.1/history.csv") <
                get_first_loss("sine.out/k=1/history.csv") / 10);
    Diagnostics diagnostics = {0};
    Source text = read_bytes("sine.out/sweep.csv");
    assert_contains(text.text, "k,top,error of top,estimated_error,converged\n");
    const Table *table = table_parse(scratch_arena(), &text, &diagnostics);
    assert_int_equal(table->row_count, 3);
    for (size_t row = 0; row < table->row_count; row++) {
        assert_near(table->columns[0][row], 1 + 0.1 * (double)row, 1e-15);
        assert_near(table->columns[1][row], sin(table->columns[0][row]), 1e-3);
    }

    run = pdec_exits(0, "run", "sine.pde", "--sweep", "k=1.1,1.2", "--resume", "--json");
    assert_contains(run.err, "already ended");
    assert_contains(run.out, "}\n{");
    write_text("sine.out/sweep.csv", "edited");
    assert_contains(pdec_exits(1, "run", "sine.pde", "--sweep", "k=1").err, "would replace");
}

static void a_malformed_sweep_is_refused(void **state) {
    (void)state;
    static const char *const cases[] = {"k",       "=1",        "k=",        "k=1,",  "k=1:2",
                                        "k=1:2:1", "k=1:2:2.5", "k=1:2:1e9", "k=nan", "../k=1"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(pdec_exits(2, "run", "sine.pde", "--sweep", cases[i]).err, "--sweep takes");
    write_text("sine.pde", TOP_PROBLEM);
    assert_contains(pdec_exits(1, "run", "sine.pde", "--sweep", "kk=1,2").err, "kk");
    assert_false(file_exists("sine.out"));
}

static void init_starts_from_an_earlier_model(void **state) {
    (void)state;
    write_text("sine.pde", TOP_PROBLEM);
    pdec_exits(0, "run", "sine.pde", "-o", "cold", "--threads", "1");
    pdec_exits(0, "run", "sine.pde", "-o", "warm", "--threads", "1", "--set", "k=1.01", "--init",
               "cold");
    assert_true(get_first_loss("warm/history.csv") < get_first_loss("cold/history.csv") / 10);
    write_text("other.pde", SINE_PROBLEM "field v; v = 1\n");
    assert_contains(pdec_exits(1, "run", "other.pde", "--init", "cold").err,
                    "cannot be the first guess");

    ProcessResult eval = pdec_exits(0, "eval", "warm", "--expr", "integral(u)", "--expr", "k");
    static const char header[] = "integral(u),k\n";
    assert_contains(eval.out, header);
    assert_near(strtod(eval.out + strlen(header), nullptr), (1 - cos(1.01)) / 1.01, 1e-3);
    assert_contains(pdec_exits(1, "eval", "warm", "--expr", "u").err,
                    "`u` depends on the coordinate `x`");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_sweep_solves_each_value_from_the_last),
        scratch_test(a_malformed_sweep_is_refused),
        scratch_test(init_starts_from_an_earlier_model),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
