// Generated code against the interpreter.
#include "tests/backend/cases.h"
#include "tests/backend/oracle.h"

static const char *const PROCESSORS[] = {"x86-64", "x86-64-v3", "x86-64-v4", "cortex-a76"};

static KernelFixture make_fixture(const char *text, Architecture architecture,
                                  Precision precision) {
    return (KernelFixture){.text = text,
                           .request = {architecture, precision, false, false},
                           .point_count = 19,
                           .check = assert_kernels_match_interpreter};
}

static void check_problem(const char *text, Architecture architecture, Precision precision) {
    KernelFixture fixture = make_fixture(text, architecture, precision);
    assert_true(kernel_fixture_run(&fixture));
}

static void test_random_equations_at_every_vector_width([[maybe_unused]] void **state) {
    int run_count = 0;
    for (uint64_t seed = 0; seed < 24; seed++) {
        Arena arena = {0};
        Random random = {seed};
        const char *text =
            arena_format(&arena, "domain x in [-1, 2], y in [0, 1]; field u, v\n%s = u + v",
                         make_random_residual(&arena, &random, 3, 4));
        KernelFixture fixture =
            make_fixture(text, make_random_architecture(&random, 14), (Precision)(seed / 4 % 2));
        fixture.request.gradient = seed % 3 == 0;
        fixture.cpu = PROCESSORS[seed % COUNT_OF(PROCESSORS)];
        fixture.point_count = 1 + random_bits(&random) % 70;
        fixture.seed = seed;
        run_count += kernel_fixture_run(&fixture);
        arena_free(&arena);
    }
    assert_true(run_count >= 6);
}

static void test_every_kind_of_network_call([[maybe_unused]] void **state) {
    for (size_t i = 0; i < COUNT_OF(NETWORK_CALL_CASES); i++)
        check_problem(NETWORK_CALL_CASES[i],
                      (Architecture){NETWORK_GATED, 2, 3, ACTIVATION_TANH, 0}, PRECISION_F64);
}

static void test_mixed_derivatives_of_order_eight([[maybe_unused]] void **state) {
    const char *text = "domain x in [0, 4], y in [0, 4]; field u\n"
                       "u_xxxxxyyy + laplace(laplace(u)) = 0";
    for (int activation = 0; activation < 3; activation++)
        check_problem(
            text, (Architecture){(NetworkKind)(activation > 0), 1, 2, (Activation)activation, 0},
            PRECISION_F64);
}

static void test_laplacian_in_twelve_dimensions([[maybe_unused]] void **state) {
    check_problem("domain x[12] in [0, 1]; field u; laplace(u) = u",
                  (Architecture){NETWORK_GATED, 2, 5, ACTIVATION_SIN, 0}, PRECISION_F64);
}

static void test_special_functions(void **) {
    const char *text =
        "domain x in [0, 1]; field u; let s = 2 + tanh(u)\n"
        "u_x = erfc(u) + log10(s) + asinh(u) + acosh(s + 1) + atanh(s/4) + gamma(s)\n"
        "u = besselj(0, s) + bessely(1/3, s) + besseli(1, s) + besselk(0.5, s)";
    check_problem(text, (Architecture){NETWORK_GATED, 2, 3, ACTIVATION_TANH, 0}, PRECISION_F64);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_special_functions),
        cmocka_unit_test(test_random_equations_at_every_vector_width),
        cmocka_unit_test(test_every_kind_of_network_call),
        cmocka_unit_test(test_mixed_derivatives_of_order_eight),
        cmocka_unit_test(test_laplacian_in_twelve_dimensions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
