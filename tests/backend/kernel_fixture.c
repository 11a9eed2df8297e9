#include "tests/backend/kernel_fixture.h"

#include "sema/compile.h"

#include <string.h>

Problem *compile_problem_text(Arena *arena, const char *text) {
    Source *source = ARENA_NEW(arena, Source);
    *source = (Source){"test.pde", text, strlen(text)};
    Diagnostics diagnostics = {0};
    Problem *problem = problem_compile(arena, &(ProblemInput){.source = source}, &diagnostics);
    if (!problem)
        diagnostics_print(&diagnostics, stderr);
    diagnostics_free(&diagnostics);
    assert_non_null(problem);
    return problem;
}

static void perturb_parameters(KernelFixture *fixture, Random random) {
    ResidualEvaluator *evaluator = fixture->objective->evaluator;
    for (size_t i = 0; i < evaluator_get_parameter_count(evaluator); i++)
        evaluator->weights[i] += 0.1 * random_normal(&random);
    for (int i = 0; i < scaling_count(&fixture->problem->info); i++) {
        evaluator->scalings[i].offset += 0.1 * random_normal(&random);
        evaluator->scalings[i].scale *= 1 + random_uniform(&random);
    }
    evaluator_commit_parameters(evaluator);
}

static void run_check(KernelFixture *fixture, ThreadPool *thread_pool) {
    const ProblemInfo *info = &fixture->problem->info;
    Diagnostics diagnostics = {0};
    Jit *jit = jit_create_for_training(fixture->problem, fixture->cpu);
    SolveContext context = {.request = &(SolveRequest){.kernels = jit_get_source(jit)},
                            .info = info,
                            .settings = &info->settings,
                            .arena = &fixture->arena,
                            .thread_pool = thread_pool,
                            .diagnostics = &diagnostics,
                            .terms = ARENA_ARRAY(&fixture->arena, TermState, info->term_count)};
    Random random = {fixture->seed};
    fixture->objective = objective_create(&context, fixture->request, nullptr, random);
    if (fixture->objective) {
        perturb_parameters(fixture, random_branch(random, 1));
        Sampling sampling = {
            .counts = {fixture->point_count, fixture->point_count, fixture->point_count}};
        assert_true(objective_draw_points(fixture->objective, &fixture->objective->batches,
                                          sampling, random));
        fixture->check(fixture);
    } else {
        assert_non_null(strstr(diagnostics.items[0].message, "cannot run code for"));
    }
    objective_free(fixture->objective);
    jit_free(jit);
    diagnostics_free(&diagnostics);
}

bool kernel_fixture_run(KernelFixture *fixture) {
    fixture->problem = compile_problem_text(&fixture->arena, fixture->text);
    ThreadPool *pool = thread_pool_create(2, nullptr);
    assert_non_null(pool);
    run_check(fixture, pool);
    thread_pool_destroy(pool);
    arena_free(&fixture->arena);
    return fixture->objective != nullptr;
}

static int random_below(Random *random, int count) {
    return (int)(random_bits(random) % (uint64_t)count);
}

static char *make_random_leaf(Arena *arena, Random *random, int order) {
    static const char *const plain[] = {"x", "y", "0.7", "u", "v", "laplace(u)"};
    if (random_below(random, 3) == 0)
        return arena_format(arena, "%s", plain[random_below(random, COUNT_OF(plain))]);
    char *leaf = arena_format(arena, "%c_", "uv"[random_below(random, 2)]);
    for (int k = random_below(random, order); k >= 0; k--)
        leaf = arena_format(arena, "%s%c", leaf, "xy"[random_below(random, 2)]);
    return leaf;
}

char *make_random_residual(Arena *arena, Random *random, int order, int size) {
    static const char *const forms[][3] = {
        {"(", " + ", ")"},          {"(", " - 3*", ")"},
        {"(", ")*(", ")"},          {"(", ")/(2 + cos(", "))"},
        {"atan(", ") + sin(", ")"}, {"tanh(", ")*sqrt(1 + (", ")^2)"},
        {"if(x < y, ", ", ", ")"},  {"exp(-(", ")^2) + erf(", ")"},
        {"log(2 + (", ")^2)*", ""}, {"(1 + (", ")^2)^-0.3 + ", ""},
    };
    if (size == 0)
        return make_random_leaf(arena, random, order);
    const char *const *form = forms[random_below(random, COUNT_OF(forms))];
    int left = random_below(random, size);
    char *first = make_random_residual(arena, random, order, left);
    return arena_format(arena, "(%s%s%s%s%s)", form[0], first, form[1],
                        make_random_residual(arena, random, order, size - 1 - left), form[2]);
}

Architecture make_random_architecture(Random *random, int max_width) {
    Architecture architecture;
    architecture.kind = (NetworkKind)random_below(random, 2);
    architecture.depth = 1 + random_below(random, 3);
    architecture.width = 1 + random_below(random, max_width);
    architecture.activation = (Activation)random_below(random, 3);
    architecture.fourier = random_below(random, 3) == 0 ? 1 + random_below(random, 7) : 0;
    return architecture;
}
