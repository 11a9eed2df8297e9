// LLVM lowers the modules to PTX, which NVIDIA's assembler accepts where it is installed.
#include "backend/nvptx/module.h"
#include "tests/backend/kernel_fixture.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char PROBLEM[] =
    "domain x in [0.1, 0.9]; field u; unknown k = 1\n"
    "k*u_xx = sin(x) + cos(x) + tan(x) + asin(x) + acos(x) + atan(x) + atan2(x, 2) + sinh(x) +\n"
    "    cosh(x) + tanh(x) + exp(x) + log(x) + erf(x) + x^x + sqrt(x) + floor(9*x) + min(u, x) +\n"
    "    erfc(x) + log10(x) + asinh(x) + acosh(1 + x) + atanh(x)";

static const DeviceModule *compile_module(Arena *arena, const char *text, Architecture architecture,
                                          Precision precision, Diagnostics *diagnostics) {
    DeviceRequest request = {
        {architecture, precision, true, precision == PRECISION_F64}, 100, 132, 48 << 10};
    return device_module_compile(arena, compile_problem_text(arena, text), &request, diagnostics);
}

#ifdef PTXAS
static void assert_assembles(const char *ptx) {
    int descriptor = memfd_create("module.ptx", 0);
    assert_int_equal(write(descriptor, ptx, strlen(ptx)), strlen(ptx));
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    char *arguments[] = {PTXAS, "-O0", "-arch=sm_90", "-o", "/dev/null", path, nullptr};
    pid_t child = 0;
    int status = -1;
    assert_int_equal(posix_spawn(&child, PTXAS, nullptr, nullptr, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    close(descriptor);
}
#endif

static void test_ptx_is_self_contained([[maybe_unused]] void **state) {
    for (Precision precision = PRECISION_F32; precision <= PRECISION_F64; precision++) {
        Arena arena = {};
        Diagnostics diagnostics = {};
        const DeviceModule *module = compile_module(
            &arena, precision == PRECISION_F64 ? PROBLEM : "domain x in [0, 1]; field u; u = 1",
            (Architecture){NETWORK_GATED, 3, 8, ACTIVATION_TANH, 3}, precision, &diagnostics);
        assert_non_null(module);
        assert_contains(module->image, ".entry sweep(");
        assert_lacks(module->image, ".extern .func");
#ifdef PTXAS
        assert_assembles(module->image);
#endif
        arena_free(&arena);
    }
}

static void test_exhausted_shared_memory_is_an_error([[maybe_unused]] void **state) {
    Arena arena = {};
    Diagnostics diagnostics = {};
    assert_null(compile_module(&arena, "domain x[30] in [0, 1]; field u; laplace(u) = 1",
                               (Architecture){NETWORK_MLP, 1, 200, ACTIVATION_TANH, 0},
                               PRECISION_F64, &diagnostics));
    assert_contains(diagnostics.items[0].message, "32 derivative channels at network width 200");
    diagnostics_free(&diagnostics);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ptx_is_self_contained),
        cmocka_unit_test(test_exhausted_shared_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
