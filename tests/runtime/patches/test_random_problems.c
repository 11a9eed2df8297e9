// Random shapes and operators with manufactured solutions are solved within the estimate.
#include "tests/runtime/patches/patch_fixture.h"

#include "support/random.h"

enum { CASE_COUNT = 16 };

// Fills `values` with numbers in [low, high).
static void draw_numbers(Random *random, double low, double high, double *values, int count) {
    for (int i = 0; i < count; i++)
        values[i] = low + (high - low) * random_uniform(random);
}

static const char *create_primitive(Random *random, double size) {
    double c[2], r[4];
    draw_numbers(random, -0.5, 0.5, c, 2);
    draw_numbers(random, 0.5 * size, size, r, 4);
    switch (random_bits(random) % 3) {
    case 0:
        return arena_format(scratch_arena(), "ellipse((%.3f, %.3f), (%.3f, %.3f))", c[0], c[1],
                            r[0], r[1]);
    case 1:
        return arena_format(scratch_arena(), "rect((%.3f, %.3f), (%.3f, %.3f))", c[0] - r[0],
                            c[1] - r[1], c[0] + r[2], c[1] + r[3]);
    default:
        return arena_format(scratch_arena(), "polygon((%.3f, %.3f), (%.3f, %.3f), (%.3f, %.3f))",
                            c[0] - r[0], c[1] - r[1], c[0] + r[2], c[1] - r[3], c[0], c[1] + r[0]);
    }
}

static const char *create_shape(Random *random) {
    const char *first = create_primitive(random, 1), *second = create_primitive(random, 0.8);
    return arena_format(scratch_arena(), "%s + %s - %s", first, second,
                        create_primitive(random, 0.3));
}

static const char *create_solution(Random *random) {
    double k[5];
    draw_numbers(random, -4, 4, k, 5);
    return arena_format(scratch_arena(),
                        "sin(%.2f*x + %.2f*y + %.2f) + exp(%.2f*x*y/4)*cos(%.2f*y)", k[0], k[1],
                        k[2], k[3], k[4]);
}

// Elliptic, with advection and a reaction that may be nonlinear.
static const char *create_operator(Random *random) {
    double c[5];
    draw_numbers(random, -1, 1, c, 5);
    return arena_format(scratch_arena(),
                        "-div((2 + sin(%.2f*x + y))*grad(f)) + %.2f*diff(f, x, y) + dot((%.2f, "
                        "%.2f), grad(f)) + %s",
                        3 * c[0], c[1], 3 * c[2], 3 * c[3], c[4] < 0 ? "f" : "f + f^3");
}

static void solves_random_problems_within_the_estimate(void **) {
    for (uint64_t seed = 1; seed <= CASE_COUNT; seed++) {
        Random random = {seed};
        const char *shape = create_shape(&random), *solution = create_solution(&random),
                   *equation = create_operator(&random);
        const char *condition =
            random_uniform(&random) < 0.5 ? "u = U" : "dn(u) + 2*u = dn(U) + 2*U";
        assert_solves(arena_format(scratch_arena(),
                                   "domain (x, y) in %s; field u; let U = %s; exact u = U\nlet "
                                   "A(f) = %s\nA(u) = A(U); %s on boundary",
                                   shape, solution, equation, condition),
                      1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(solves_random_problems_within_the_estimate),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
