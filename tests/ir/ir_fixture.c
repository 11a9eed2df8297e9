#include "tests/ir/ir_fixture.h"

#include "stdlib/stdlib.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Loader base;
    Arena *arena;
} InlineLoader;

int ir_fixture_setup(void **state) {
    IrFixture *fixture = calloc(1, sizeof *fixture);
    if (!fixture)
        return -1;
    fixture->graph = graph_create(&fixture->arena);
    fixture->x = expr_symbol(fixture->graph, SYMBOL_COORDINATE, 0);
    fixture->y = expr_symbol(fixture->graph, SYMBOL_COORDINATE, 1);
    fixture->z = expr_symbol(fixture->graph, SYMBOL_COORDINATE, 2);
    *state = fixture;
    return 0;
}

int ir_fixture_teardown(void **state) {
    IrFixture *fixture = *state;
    arena_free(&fixture->arena);
    diagnostics_free(&fixture->diagnostics);
    free(fixture);
    return 0;
}

static const Source *library_module(Loader *loader, const char *name, bool library, Span span,
                                    Diagnostics *diagnostics) {
    (void)loader;
    const Source *module = library ? stdlib_module(name) : nullptr;
    if (!module)
        report_error(diagnostics, span, "no module %s", name);
    return module;
}

// A table's "path" is its text, with / for the end of a line.
static const Table *inline_table(Loader *loader, const char *path, [[maybe_unused]] bool has_header,
                                 Span span, Diagnostics *diagnostics) {
    (void)span;
    Arena *arena = ((InlineLoader *)loader)->arena;
    char *text = arena_format(arena, "%s", path);
    for (char *slash = strchr(text, '/'); slash; slash = strchr(slash, '/'))
        *slash = '\n';
    return table_parse(arena, &(Source){"table.csv", text, strlen(text)}, diagnostics);
}

static const Source *source_of(IrFixture *fixture, const char *text) {
    Source source = {"test.pde", arena_format(&fixture->arena, "%s", text), strlen(text)};
    return ARENA_COPY(&fixture->arena, Source, &source, 1);
}

Problem *try_compile(IrFixture *fixture, const char *text) {
    diagnostics_free(&fixture->diagnostics);
    InlineLoader *loader = ARENA_NEW(&fixture->arena, InlineLoader);
    *loader = (InlineLoader){{library_module, inline_table, nullptr}, &fixture->arena};
    ProblemInput input = {
        .source = source_of(fixture, text), .loader = &loader->base, .partial = true};
    return problem_compile(&fixture->arena, &input, &fixture->diagnostics);
}

Problem *compile_or_fail(IrFixture *fixture, const char *text) {
    Problem *problem = try_compile(fixture, text);
    if (!problem)
        assert_reported(fixture, nullptr);
    return problem;
}

Tensor parse_or_fail(IrFixture *fixture, Problem *problem, const char *text) {
    Tensor tensor = {0};
    if (!problem_expression(problem, source_of(fixture, text), &tensor, &fixture->diagnostics))
        assert_reported(fixture, nullptr);
    return tensor;
}

void assert_reported(const IrFixture *fixture, const char *fragment) {
    bool actual = false;
    for (int i = 0; fragment && i < fixture->diagnostics.count; i++)
        actual |= strstr(fixture->diagnostics.items[i].rendered, fragment) != nullptr;
    if (fragment ? actual : fixture->diagnostics.count == 0)
        return;
    diagnostics_print(&fixture->diagnostics, stderr);
    fail_msg("expected: %s", fragment ? fragment : "no message");
}

double value_at(const Expr *expr, double x, double y, double z) {
    return interpret(expr, &(Environment){.coordinates = (double[]){x, y, z}});
}
