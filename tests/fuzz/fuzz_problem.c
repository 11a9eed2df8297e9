// Any text compiles or gets an error, and so does its last comment as an expression. What compiles
// can be reviewed and printed.
#include "ir/print.h"
#include "parser/parse.h"
#include "sema/check.h"
#include "sema/compile.h"
#include "tests/fuzz/harness.h"
#include "tests/sema/text_loader.h"

#include <stdlib.h>

static void review(Arena *arena, const Problem *problem) {
    Diagnostics findings = {0};
    check_well_posedness(problem, &findings);
    check_exact_solution(arena, problem, &findings);
    if (findings.error_count > 0 || !*print_problem(arena, problem))
        abort();
    check_channel_limit(problem, (Architecture){.depth = 1, .width = 4}, &findings);
    diagnostics_free(&findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    Source source = fuzzed_source(&arena, bytes, length);
    ProblemInput input = {
        .source = &source, .loader = text_loader(&arena, &source), .partial = true};
    classify_text(&source);
    Problem *problem = problem_compile(&arena, &input, &diagnostics);
    if ((problem == nullptr) != (diagnostics.error_count > 0))
        abort();
    if (problem && problem->info.term_count > 0)
        review(&arena, problem);
    const char *comment = strrchr(source.text, '#');
    if (problem && comment) {
        Source expression = {"expression", comment + 1, strlen(comment + 1)};
        Tensor value;
        if (problem_expression(problem, &expression, &value, &diagnostics) ==
            (diagnostics.error_count > 0))
            abort();
    }
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return 0;
}
