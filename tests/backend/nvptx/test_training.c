// Whole solves with `solve.device`.
#include "runtime/driver/solve.h"
#include "tests/backend/kernel_fixture.h"
#include "tests/backend/nvptx/device_fixture.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char POISSON[] = "domain x in [0, 1]; field u; unknown k = 1\n"
                              "u_xx = -k*sin(x); u = sin(x) on boundary; u_x = 1 at x = 0\n"
                              "network { kind = mlp; depth = 1; width = 6 }\n";

typedef struct {
    Observer observer;
    const char *text; // follows POISSON, unless it begins with "domain"
    const char *device;
    long last_step; // if not 0, the solve is interrupted after it
    const Checkpoint *resume;
    Communicator *communicator;
    bool requires_emulator, uses_system_driver;
    EmulatorState faults;

    SolveResult result;
    const char *messages;
} Solve;

static Arena arena;

static int free_arena([[maybe_unused]] void **state) {
    arena_free(&arena);
    return 0;
}

static bool check_last_step(Observer *observer, const Progress *progress) {
    return progress->step != ((Solve *)observer)->last_step || progress->step == 0;
}

static Solve run_solve(Solve run) {
    bool is_complete = strncmp(run.text, "domain", strlen("domain")) == 0;
    const Problem *problem = compile_problem_text(
        &arena, arena_format(&arena, "%s%s\nsolve { device = %s }", is_complete ? "" : POISSON,
                             run.text, run.device));
    DeviceSource source;
    device_source_open(&source, problem, run.requires_emulator);
    emulator_state.failing_launch = run.faults.failing_launch;
    emulator_state.loses_context = run.faults.loses_context;
    emulator_state.corrupts_downloads = run.faults.corrupts_downloads;
    if (run.faults.memory_limit)
        emulator_state.memory_limit = run.faults.memory_limit;
    run.observer.progress = check_last_step;
    SolveRequest request = {.info = &problem->info,
                            .kernels = &source.source,
                            .threads = 1,
                            .communicator = run.communicator,
                            .observer = &run.observer,
                            .resume = run.resume,
                            .cuda_api = run.uses_system_driver ? nullptr : source.api};
    Diagnostics diagnostics = {};
    run.result = solve(&arena, &request, &diagnostics);
    run.messages = "";
    for (int i = 0; i < diagnostics.count; i++)
        run.messages = arena_format(&arena, "%s%s", run.messages, diagnostics.items[i].rendered);
    diagnostics_free(&diagnostics);
    device_source_close(&source);
    return run;
}

static void assert_same_weights(Solve actual, Solve expected, double tolerance) {
    if (actual.result.status != expected.result.status)
        fail_msg("status %d: %s", actual.result.status, actual.messages);
    assert_int_equal(actual.result.steps, expected.result.steps);
    const Solution *solution = expected.result.last.solution;
    assert_vectors_near(actual.result.last.solution->windows->weights, solution->windows->weights,
                        solution->layout->weight_count, tolerance);
}

static const char ALL_STAGES[] =
    "sample { pde = 40; every = 2 }; loss { weighting = gradient }; solve { precision = f64 }\n"
    "train adam { steps = 12 }; train lbfgs { steps = 3 }; train gauss_newton { steps = 3 }";

static void test_every_optimiser_follows_the_cpu([[maybe_unused]] void **state) {
    Solve cpu = run_solve((Solve){.text = ALL_STAGES, .device = "cpu"});
    Solve gpu = run_solve((Solve){.text = ALL_STAGES, .device = "cuda"});
    assert_lacks(gpu.messages, "CPU");
    assert_same_weights(gpu, cpu, 1e-7);
    assert_int_equal(cpu.result.chosen.solve.device.value, DEVICE_CPU);
    assert_int_equal(gpu.result.chosen.solve.device.value, DEVICE_CUDA);
}

static void test_terms_with_integrals_run_on_the_cpu([[maybe_unused]] void **state) {
    const char *text = "mass: integral(u) = 0.46\n"
                       "sample { pde = 8 }; solve { precision = f64 }\n"
                       "train adam { steps = 5 }; train gauss_newton { steps = 2 }";
    Solve gpu = run_solve((Solve){.text = text, .device = "cuda"});
    assert_contains(gpu.messages, "term 'mass' contains an integral");
    assert_same_weights(gpu, run_solve((Solve){.text = text, .device = "cpu"}), 1e-8);
}

static void test_pooled_points_are_unbiased_and_resumable([[maybe_unused]] void **state) {
    const char *text = "domain x in [0, 1]; field u; u = 1000*x weight x\n"
                       "network { kind = mlp; depth = 1; width = 4 }\n"
                       "sample { pde = 1500 }; train adam { steps = 4 }";
    Solve whole = run_solve((Solve){.text = text, .device = "cuda"});
    Solve first = run_solve((Solve){.text = text, .device = "cuda", .last_step = 2});
    assert_int_equal(first.result.status, SOLVE_INTERRUPTED);
    Solve resumed =
        run_solve((Solve){.text = text, .device = "cuda", .resume = &first.result.last});
    assert_same_weights(resumed, whole, 0);
    // The loss is the mean of x (1000 x)^2, and differs between steps by its sampling error.
    assert_near(whole.result.terms->loss, 2.5e5, 3e4);
    assert_true(fabs(whole.result.terms->loss - first.result.terms->loss) > 1);
    assert_int_equal(whole.result.terms->points, 1500);
}

static void test_checkpoints_move_between_devices([[maybe_unused]] void **state) {
    const char *text =
        "sample { pde = 20; every = 0 }; solve { precision = f64 }; train adam { steps = 8 }";
    Solve first = run_solve((Solve){.text = text, .device = "cuda", .last_step = 4});
    assert_same_weights(
        run_solve((Solve){.text = text, .device = "cpu", .resume = &first.result.last}),
        run_solve((Solve){.text = text, .device = "cpu"}), 1e-10);
}

static void test_automatic_solver([[maybe_unused]] void **state) {
    Solve gpu = run_solve((Solve){.text = "solve { tolerance = 1e-2 }", .device = "cuda"});
    assert_int_equal(gpu.result.status, SOLVE_CONVERGED);
    assert_near(gpu.result.unknowns->value, 1, 1e-2);
    assert_int_equal(gpu.result.chosen.solve.device.value, DEVICE_CUDA);
}

static void test_non_finite_residual_is_located([[maybe_unused]] void **state) {
    Solve gpu = run_solve(
        (Solve){.text = "u = log(x - 0.1)\nsample { pde = 40 }; train adam {}", .device = "cuda"});
    assert_int_equal(gpu.result.status, SOLVE_NOT_FINITE);
    assert_int_equal(gpu.result.fault.term, 3);
    assert_true(gpu.result.fault.point[0] < 0.1);
}

static void test_device_errors_lose_nothing([[maybe_unused]] void **state) {
    const char *text = "sample { pde = 40; every = 0 }; solve { precision = f64 }\n"
                       "train adam { steps = 6 }; train gauss_newton { steps = 2 }";
    Solve cpu = run_solve((Solve){.text = text, .device = "cpu"});
    Solve gpu = run_solve((Solve){.text = text, .device = "cuda", .requires_emulator = true});
    long launch_count = emulator_state.launch_count;
    size_t peak_bytes = emulator_state.peak_bytes;
    assert_true(emulator_state.factorisation_count >= 2);
    const EmulatorState faults[] = {{.failing_launch = 10}, // in Adam
                                    {.failing_launch = launch_count - 8},
                                    {.memory_limit = peak_bytes - 4000}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        gpu = run_solve((Solve){
            .text = text, .device = "cuda", .requires_emulator = true, .faults = faults[i]});
        assert_contains(gpu.messages, "warning: training continued on the CPU: ");
        assert_same_weights(gpu, cpu, 1e-7);
    }
    assert_contains(gpu.messages, "out of GPU memory");
}

static void test_lost_context_continues_from_the_host_weights([[maybe_unused]] void **state) {
    Solve run = {.text = "sample { pde = 40 }; train adam { steps = 30 }",
                 .device = "cuda",
                 .requires_emulator = true,
                 .faults = {.failing_launch = 10, .loses_context = true}};
    Solve gpu = run_solve(run);
    assert_contains(gpu.messages,
                    "continued on the CPU, from the last weights that the GPU returned");
    assert_int_equal(gpu.result.status, SOLVE_FINISHED);
    run.device = "cpu";
    assert_same_weights(gpu, run_solve(run), 0.02);
}

static void test_wrong_results_are_refused([[maybe_unused]] void **state) {
    Solve gpu = run_solve((Solve){.text = ALL_STAGES,
                                  .device = "cuda",
                                  .requires_emulator = true,
                                  .faults.corrupts_downloads = true});
    assert_int_equal(gpu.result.status, SOLVE_FAILED);
    assert_contains(gpu.messages, "error: solve.device is cuda, but the results of the emulator "
                                  "differ from the CPU's for term 'pde 1'");
}

static void test_missing_gpu([[maybe_unused]] void **state) {
    if (system_has_gpu())
        skip();
    Solve run = {.text = "train adam { steps = 1 }", .device = "auto", .uses_system_driver = true};
    assert_int_equal(run_solve(run).result.chosen.solve.device.value, DEVICE_CPU);
    run.device = "cuda";
    assert_contains(run_solve(run).messages, "error: solve.device is cuda, but ");
}

// Two processes that are joined by a socket pair.
typedef struct {
    Communicator base;
    int socket;
} PairCommunicator;

static void sum_over_pair(Communicator *base, double *values, size_t count) {
    int socket = ((PairCommunicator *)base)->socket;
    for (size_t i = 0; i < count; i++) {
        double other = 0;
        if (write(socket, &values[i], sizeof other) != sizeof other ||
            read(socket, &other, sizeof other) != sizeof other)
            abort();
        values[i] += other;
    }
}

// The child's GPU fails, if `failing_launch` is not 0.
static Solve run_on_two_ranks(const char *text, long failing_launch) {
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    pid_t child = fork();
    int rank = child == 0;
    close(sockets[1 - rank]);
    PairCommunicator communicator = {{rank, 2, sum_over_pair, nullptr}, sockets[rank]};
    Solve run = run_solve((Solve){.text = text,
                                  .device = "cuda",
                                  .communicator = &communicator.base,
                                  .requires_emulator = true,
                                  .faults.failing_launch = rank * failing_launch});
    if (child == 0)
        _exit(run.result.status == SOLVE_FAILED || emulator_state.device_ordinal != 1);
    assert_int_equal(emulator_state.device_ordinal, 0);
    close(sockets[0]);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return run;
}

static void test_ranks_share_the_work_and_the_failures([[maybe_unused]] void **state) {
    Solve cpu = run_solve((Solve){.text = ALL_STAGES, .device = "cpu"});
    Solve pair = run_on_two_ranks(ALL_STAGES, 0);
    assert_lacks(pair.messages, "CPU");
    assert_same_weights(pair, cpu, 1e-7);
    pair = run_on_two_ranks(ALL_STAGES, 12);
    assert_contains(pair.messages, "the GPU of another rank failed");
    assert_same_weights(pair, cpu, 1e-7);
}

static void test_ranks_share_the_two_pass_factorisation([[maybe_unused]] void **state) {
    Solve pair = run_on_two_ranks("domain x in [0, 1]; field u; u_x = cos(x); u = 0 at x = 0\n"
                                  "network { kind = mlp; depth = 1; width = 6 }\n"
                                  "solve { tolerance = 1e-9; time_limit = 1000 }",
                                  0);
    assert_lacks(pair.messages, "CPU");
    assert_int_equal(pair.result.status, SOLVE_CONVERGED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranks_share_the_work_and_the_failures),
        cmocka_unit_test(test_ranks_share_the_two_pass_factorisation),
        cmocka_unit_test(test_every_optimiser_follows_the_cpu),
        cmocka_unit_test(test_terms_with_integrals_run_on_the_cpu),
        cmocka_unit_test(test_pooled_points_are_unbiased_and_resumable),
        cmocka_unit_test(test_checkpoints_move_between_devices),
        cmocka_unit_test(test_automatic_solver),
        cmocka_unit_test(test_non_finite_residual_is_located),
        cmocka_unit_test(test_device_errors_lose_nothing),
        cmocka_unit_test(test_lost_context_continues_from_the_host_weights),
        cmocka_unit_test(test_wrong_results_are_refused),
        cmocka_unit_test(test_missing_gpu),
    };
    return cmocka_run_group_tests(tests, nullptr, free_arena);
}
