#include "tests/sema/sema_fixture.h"

#include "ir/interpret.h"
#include "tests/sema/text_loader.h"

int sema_fixture_setup(void **state) {
    *state = test_calloc(1, sizeof(SemaFixture));
    return 0;
}

int sema_fixture_teardown(void **state) {
    SemaFixture *fixture = *state;
    diagnostics_free(&fixture->diagnostics);
    arena_free(&fixture->arena);
    test_free(fixture);
    return 0;
}

static const Source *keep_source(Arena *arena, const char *text) {
    size_t length = strlen(text);
    return ARENA_COPY(arena, Source,
                      &((Source){"test.pde", arena_copy_string(arena, text, length), length}), 1);
}

Problem *compile_text(SemaFixture *fixture, const char *text) {
    diagnostics_free(&fixture->diagnostics);
    arena_free(&fixture->arena);
    const Source *source = keep_source(&fixture->arena, text);
    ProblemInput input = {source, text_loader(&fixture->arena, source), fixture->overrides,
                          0,      !fixture->must_be_complete,           false};
    while (input.override_count < (int)COUNT_OF(fixture->overrides) &&
           fixture->overrides[input.override_count])
        input.override_count++;
    fixture->problem = problem_compile(&fixture->arena, &input, &fixture->diagnostics);
    return fixture->problem;
}

const ProblemInfo *compile_valid(SemaFixture *fixture, const char *text) {
    if (!compile_text(fixture, text)) {
        diagnostics_print(&fixture->diagnostics, stderr);
        fail_msg("this does not compile: %s", text);
    }
    return &fixture->problem->info;
}

Tensor expression_in(SemaFixture *fixture, const char *text) {
    Tensor tensor = {0};
    problem_expression(fixture->problem, keep_source(&fixture->arena, text), &tensor,
                       &fixture->diagnostics);
    return tensor;
}

static double exponential_field(FieldReader *reader, int field, Partial partial, int side,
                                const double *arguments, int count) {
    (void)reader;
    (void)side;
    double value = 1;
    for (int axis = 0; axis < count; axis++)
        value *= exp((field + axis + 1) * arguments[axis]);
    for (int i = 0; i < partial.order; i++)
        value *= field + partial.axes[i] + 1;
    return value;
}

double value_of(const SemaFixture *fixture, const Expr *expr) {
    const Problem *problem = fixture->problem;
    double coordinates[MAX_AXES];
    for (int axis = 0; axis < MAX_AXES; axis++)
        coordinates[axis] = 0.3 + 0.2 * (axis % 4);
    problem_fold_params(problem, &expr, 1);
    return interpret(expr, &(Environment){.coordinates = coordinates,
                                          .normal = (double[]){0.6, 0.8, 0},
                                          .unknowns = (double[]){7, 11},
                                          .columns = (double[]){100, 200},
                                          .fields = &(FieldReader){exponential_field},
                                          .domain = &problem->info.domain});
}

bool has_message(const SemaFixture *fixture, Severity severity, const char *fragment) {
    for (int i = 0; i < fixture->diagnostics.count; i++) {
        const Diagnostic *item = &fixture->diagnostics.items[i];
        if (item->severity == severity && strstr(item->rendered, fragment))
            return true;
    }
    return false;
}

// Without repeats, which the user never sees.
static int count_errors(const SemaFixture *fixture) {
    int count = 0;
    for (int i = 0; i < fixture->diagnostics.count; i++)
        count += fixture->diagnostics.items[i].severity == SEVERITY_ERROR;
    return count;
}

void assert_error_cases(SemaFixture *fixture, const ErrorCase *error_cases, size_t count) {
    int failure_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!compile_text(fixture, error_cases[i].text) && count_errors(fixture) == 1 &&
            has_message(fixture, SEVERITY_ERROR, error_cases[i].fragment))
            continue;
        print_error("---- %.300s\nexpected only: %s\n", error_cases[i].text,
                    error_cases[i].fragment);
        diagnostics_print(&fixture->diagnostics, stderr);
        failure_count++;
    }
    assert_int_equal(failure_count, 0);
}
