#include "ir/print.h"
#include "sema/check.h"
#include "support/text.h"
#include "tests/sema/sema_fixture.h"

// `head`, then `line` for each i from 1 with i for # and i - 1 for @, then `tail`.
static const char *repeated(Arena *arena, const char *head, const char *line, int count,
                            const char *tail) {
    Text text;
    FILE *stream = text_open(&text);
    fputs(head, stream);
    for (int i = 1; i <= count; i++)
        for (const char *at = line; *at; at++) {
            if (*at == '#' || *at == '@')
                fprintf(stream, "%d", *at == '#' ? i : i - 1);
            else
                fputc(*at, stream);
        }
    fputs(tail, stream);
    return text_close(&text, arena);
}

static void growth_is_refused(void **state) {
    Arena arena = {0};
    const ErrorCase error_cases[] = {
        {LINE "u = sum(i in 1..1e9, i)", "too large"},
        {LINE "u = sum(i in 1..1e10, i)", "too large"},
        {repeated(&arena, LINE "let f0(a) = a\n", "let f#(a) = f@(f@(a))\n", 40, "u = f40(x)"),
         "too large"},
        {repeated(&arena, LINE "let f0(a) = a\n", "let f#(a) = f@(a)\n", 1000, "u = f1000(x)"),
         "nested more deeply"},
        {repeated(&arena, "let a0 = 1\n", "let a# = a@\n", 1000, "domain x in [0, a1000]"),
         "nested more deeply"},
        {repeated(&arena, LINE "let a0 = x\n", "let a# = sin(a@)\n", 3000, ""), "limit"},
        {repeated(&arena, "let a0 = 1\n", "let a# = integral(sin(s + a@), s, 0, 1)\n", 12,
                  "param p = a12"),
         "too large"},
        {repeated(&arena, "shape s0 = disk((0, 0), 1)\n", "shape s# = s@ + s@\n", 40, ""), "parts"},
        {repeated(&arena, LINE "u = 0 at x = 0", " or x = 0", 5000, ""), "the set has more than"},
        {repeated(&arena, LINE "let a = (1", ", 1", 5000, ")"), "4096 components"},
        {repeated(&arena, "", "let a# = 1\n", 10001, ""), "10000 names"},
        {repeated(&arena, LINE, "u = #\n", 1001, ""), "1000 terms"},
        {repeated(&arena, LINE, "field f#\n", 300, ""), "256 fields"},
        {repeated(&arena, "", "use pinn\n", 300, ""), "256 uses"},
        {repeated(&arena, LINE "u = diff(1", "*(x + #)", 20000, ", x)"), "limit"},
        {repeated(&arena, LINE "let a0 = u\n", "let a# = integral(a@(s), s, 0, x)\n", 4, "u = a4"),
         "limit of 3 levels"},
        {LINE "u = sum(i in 1..300, u(x*i/300))", "more locations than the limit of 256"},
        {"network { depth = 3; width = 2048 }", "limit of 10000000 weights"},
        {"sample { pde = 2e7 }", "limit of 10000000"},
    };
    assert_error_cases(*state, error_cases, COUNT_OF(error_cases));
    arena_free(&arena);
}

static void large_problems_within_the_limits_compile(void **state) {
    SemaFixture *fixture = *state;
    Arena arena = {0};
    compile_valid(fixture, repeated(&arena, LINE "u = 0", " + x", 20000, ""));
    assert_near(value_of(fixture, fixture->problem->terms[0].residuals[0]), exp(0.3) - 6000, 1e-8);
    compile_valid(fixture, repeated(&arena, "param a = 0.", "1234567890", 50000, ""));
    compile_valid(fixture, LINE "u = sum(k in 1..5000, cos(k*x)/k^2)");
    assert_near(value_of(fixture, fixture->problem->terms[0].residuals[0]),
                exp(0.3) - (M_PI * M_PI / 6 - M_PI * 0.3 / 2 + 0.09 / 4), 1e-6);
    const ProblemInfo *info = compile_valid(
        fixture, "domain x[64] in [0, 1]; field u; laplace(u) = 0; dn(u) = u on boundary");
    assert_true(info->terms[1].free_axes == ~(AxisMask)0);
    arena_free(&arena);
}

// With `count` repetitions the problem is at a documented limit, and with one more it exceeds it.
typedef struct {
    const char *head, *line;
    int count;
    const char *tail, *error;
} LimitCase;

static bool compile_and_check(SemaFixture *fixture, const char *text) {
    const Problem *problem = compile_text(fixture, text);
    if (!problem)
        return false;
    print_problem(&fixture->arena, problem);
    return check_channel_limit(problem, (Architecture){.depth = 1, .width = 2},
                               &fixture->diagnostics);
}

static void documented_limits_are_reached_and_enforced(void **state) {
    static const LimitCase cases[] = {
        {"", "               \n", (1 << 20) / 16, "", "1 MiB"},
        {"", "use \"param p# = 1\"\n", 256, "", "256 uses"},
        {"", "let a# = 1\n", 10000, "", "10000 names"},
        {"domain x in [0, 1]\n", "field f#; f#_x = 1\n", 256, "", "256 fields"},
        {LINE, "unknown k# = 1; u(0) = k#\n", 256, "", "256 unknowns"},
        {LINE, "u = #\n", 1000, "", "1000 terms"},
        {"", "domain x# in [0, 1]\n", 64, "field u; laplace(u) = 1", "64 coordinates"},
        {LINE "0 = (u", ", u + #", 4095, ")", "4096 components"},
        {LINE "0 = u_", "x", 8, "", "limit of 8"},
        {LINE "0 = 1", " + u(x/#)", 256, "", "limit of 256"},
        {LINE "let a0 = u\n", "let a# = integral(a@(s), s, 0, x); u = a#\n", 3, "", "3 levels"},
        {LINE "let a0 = x\n", "let a# = sin(a@)\n", 1999, "u = a1990", "2000 levels"},
        {LINE "let f0(a) = a\n", "let f#(a) = f@(a)\n", 598, "u = f598(x)", nullptr},
        {LINE "div((1", " + if(x < #/40, 1, 0)", 32, ")*grad(u)) = 0", "32 surfaces"},
        {LINE, "u = diff(if(x < #/300, (x - #/300)^2, 0), x)\n", 256, "", "256 comparisons"},
        {"domain (x, y) in rect((0, 0), (300, 1))", " - disk((#, 0.5), 0.2)", 255,
         "; field u; u = 1", "parts"},
        {"domain (x, y, z) in box((0, 0, 0), (70, 1, 1))", " - ball((#, 0.5, 0.5), 0.2)", 63,
         "; field u; u = 1", "parts"},
        {"domain (x, y) in polygon((1, 0)", ", (cos(#/320), sin(#/320))", 1999, "); field u; u = 1",
         "vertices"},
        {PLANE "u = if(inside(polygon((1, 0)", ", (cos(#/160), sin(#/160))", 999, ")), 1, 0)",
         "1000 vertices"},
        {LINE "u = 0 at x = 0", " or x = #/300", 255, "", "the set has more than"},
        {"network { width = 1; depth = 0", " + 1", 64, " }", "64"},
        {"network { depth = 1; fourier = 2047", " + 1", 1, " }", "2048"},
        {"network { depth = 2; width = 2047", " + 1", 1, " }", "2048"},
    };
    SemaFixture *fixture = *state;
    int failures = 0;
    for (const LimitCase *it = cases; it < cases + COUNT_OF(cases); it++) {
        Arena arena = {0};
        bool accepted =
            compile_and_check(fixture, repeated(&arena, it->head, it->line, it->count, it->tail));
        bool rejected =
            accepted && (!it->error || (!compile_text(fixture, repeated(&arena, it->head, it->line,
                                                                        it->count + 1, it->tail)) &&
                                        has_message(fixture, SEVERITY_ERROR, it->error)));
        arena_free(&arena);
        if (!rejected) {
            diagnostics_print(&fixture->diagnostics, stderr);
            print_error("%s the limit: %s\n", accepted ? "beyond" : "at", it->line);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

static void interpolate_takes_four_coordinates(void **state) {
    SemaFixture *fixture = *state;
    Arena arena = {0};
    const char *rows = "x,y,z,t,k";
    for (int i = 0; i < 81; i++) {
        const int p[] = {i % 3, i / 3 % 3, i / 9 % 3, i / 27};
        rows = arena_format(&arena, "%s|%d,%d,%d,%d,%d", rows, p[0], p[1], p[2], p[3],
                            p[0] * p[1] + p[2] * p[3]);
    }
    compile_valid(fixture, arena_format(&arena,
                                        "domain x in [0, 2], y in [0, 2], z in [0, 2]\n"
                                        "time t in [0, 2]; data lab = \"%s\"",
                                        rows));
    assert_near(value_of(fixture, expression_in(fixture, "interpolate(lab.k)").items[0]),
                0.3 * 0.5 + 0.7 * 0.9, 1e-14);
    arena_free(&arena);
}

static void errors_stop_at_twenty(void **state) {
    SemaFixture *fixture = *state;
    Arena arena = {0};
    static const char *const lines[] = {"u = a#\n", "u = 2x\n", "network { a# = 1 }\n"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_null(compile_text(fixture, repeated(&arena, LINE, lines[i], 100, "")));
        assert_int_equal(fixture->diagnostics.error_count, 20);
    }
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEMA_TEST(growth_is_refused),
        SEMA_TEST(large_problems_within_the_limits_compile),
        SEMA_TEST(documented_limits_are_reached_and_enforced),
        SEMA_TEST(interpolate_takes_four_coordinates),
        SEMA_TEST(errors_stop_at_twenty),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
