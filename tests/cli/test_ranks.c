// Two local ranks against one.
#include "tests/cli/process.h"

#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef PDEC_LAUNCHER

enum { SKIPPED = 77 };

#define two_ranks_exit(status, ...)                                                                \
    expect_exit(status,                                                                            \
                (ProcessOptions){.arguments = ARGUMENTS(__VA_ARGS__), .launcher = PDEC_LAUNCHER})

// Enough points that each rank has some.
#define SHARED_PROBLEM SINE_PROBLEM "sample { pde = 300 }\nsolve { precision = f64 }\n"

static double evaluate_point(const char *directory, const char *points) {
    write_text("points.csv", points);
    return strtod(strrchr(pdec_exits(0, "eval", directory, "--at", "points.csv").out, ',') + 1,
                  nullptr);
}

static double evaluate_run(const char *directory) {
    return evaluate_point(directory, "x\n0.5\n");
}

static void patches_agree_with_one_rank(void **state) {
    (void)state;
    write_text("wave.pde",
               "param k = 1; domain x in [0, 1]; field u; u_x = k*cos(k*x); u = 0 at x = 0");
    ProcessResult two = two_ranks_exit(0, "run", "wave.pde", "--sweep", "k=1,2", "--json");
    assert_contains(two.out, "\"ansatz\": \"patches\"");
    assert_near(evaluate_run("wave.out/k=2"), sin(1), 1e-8);
}

// The systems are symmetric, unsymmetric and complex, and large enough to be divided.
static void solids_agree_with_one_rank(void **state) {
    (void)state;
#define CUBE "domain x in [0, 1], y in [0, 1], z in [0, 1]; field u; "
    write_text("steady.pde", CUBE "param a = 0; let U = sin(2*x + y)*exp(z); u = U on boundary\n"
                                  "a*u_x - laplace(u) = a*diff(U, x) - laplace(U)\n"
                                  "solve { tolerance = 1e-6; time_limit = 600 }");
    write_text("cooling.pde", CUBE "time t in [0, 0.1]; let U = sin(2*x + y)*exp(z - 4*t)\n"
                                   "u_t = laplace(u); u = U on boundary; u = U at t = 0\n"
                                   "solve { tolerance = 1e-5; time_limit = 600 }");
    pdec_exits(0, "run", "steady.pde", "--sweep", "a=0,5", "-o", "one", "--threads", "1");
    two_ranks_exit(0, "run", "steady.pde", "--sweep", "a=0,5", "-o", "two");
    const char *point = "x,y,z\n0.3,0.6,0.8\n";
    assert_near(evaluate_point("two/a=0", point), evaluate_point("one/a=0", point), 1e-11);
    assert_near(evaluate_point("two/a=5", point), evaluate_point("one/a=5", point), 1e-11);
    two_ranks_exit(0, "run", "cooling.pde");
    assert_near(evaluate_point("cooling.out", "x,y,z,t\n0.3,0.6,0.8,0.1\n"), sin(1.2) * exp(0.4),
                1e-6);
}

static void every_optimiser_agrees_with_one_rank(void **state) {
    (void)state;
    write_text("stages.pde", SHARED_PROBLEM "train adam { steps = 20 }\ntrain lbfgs { steps = 5 }\n"
                                            "train gauss_newton { steps = 3 }\n");
    pdec_exits(0, "run", "stages.pde", "-o", "one", "--threads", "1");
    ProcessResult two = two_ranks_exit(0, "run", "stages.pde", "-o", "two", "--json");
    assert_near(get_json_number(two.out, nullptr, "steps"), 28, 0);
    assert_near(evaluate_run("two"), evaluate_run("one"), 1e-8);
}

static void the_automatic_solver_converges(void **state) {
    (void)state;
    write_text("automatic.pde", SHARED_PROBLEM "solve { tolerance = 1e-4 }\n");
    ProcessResult two = two_ranks_exit(0, "run", "automatic.pde", "--json");
    assert_contains(two.out, "\"status\": \"converged\"");
    assert_near(get_json_number(two.out, "errors", "u"), 0, 1e-3);
}

static void every_rank_resumes_from_the_checkpoint(void **state) {
    (void)state;
    write_text("long.pde", SHARED_PROBLEM "train adam { steps = 1000 }\n");
    pdec_exits(0, "run", "long.pde", "-o", "one", "--threads", "1");
    pid_t process = start_process(
        (ProcessOptions){.arguments = ARGUMENTS("run", "long.pde", "-o", "two", "--threads", "1",
                                                "--checkpoint", "1e-9")});
    wait_for_file("two/checkpoint.safetensors");
    kill(process, SIGKILL);
    wait_for_process(process);
    assert_contains(two_ranks_exit(0, "run", "long.pde", "-o", "two", "--resume").err,
                    "resuming from");
    assert_near(evaluate_run("two"), evaluate_run("one"), 1e-8);
}

static void a_failure_ends_every_rank_and_is_reported_once(void **state) {
    (void)state;
    write_text("sine.pde", SHARED_PROBLEM);
    assert_contains(two_ranks_exit(1, "run", "sine.pde", "-o", "sine.pde/out").err, "cannot write");
    const char *output = two_ranks_exit(1, "run", "missing.pde").err;
    assert_contains(output, "cannot read");
    assert_lacks(strstr(output, "cannot read") + 1, "cannot read");
}

// The number of CPUs that the main thread of a running solve may use.
static int count_solver_cpus(ProcessOptions options) {
    write_text("endless.pde", SINE_PROBLEM "train adam { steps = 1000000000 }\n");
    options.arguments = ARGUMENTS("run", "endless.pde", "--checkpoint", "0.01");
    unlink("endless.out/checkpoint.safetensors");
    pid_t process = start_process(options), solver = process;
    wait_for_file("endless.out/checkpoint.safetensors");
    if (options.launcher) {
        int children = open(
            arena_format(scratch_arena(), "/proc/%d/task/%d/children", process, process), O_RDONLY);
        char first[32] = "";
        assert_true(children >= 0 && read(children, first, sizeof first - 1) > 0);
        close(children);
        solver = (pid_t)strtol(first, nullptr, 10);
    }
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(solver, sizeof cpus, &cpus), 0);
    kill(process, SIGTERM);
    wait_for_process(process);
    return CPU_COUNT(&cpus);
}

static void default_bindings_do_not_confine_the_solver_to_one_core(void **state) {
    (void)state;
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    assert_int_equal(
        count_solver_cpus((ProcessOptions){.launcher = PDEC_LAUNCHER, .rank_count = "1"}),
        CPU_COUNT(&cpus));
    setenv("OMP_PROC_BIND", "true", 1);
    int count = count_solver_cpus((ProcessOptions){0});
    unsetenv("OMP_PROC_BIND");
    assert_int_equal(count, CPU_COUNT(&cpus));
}

static void the_launcher_of_another_mpi_is_rejected(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM);
    setenv("PMI_SIZE", "2", 1);
    ProcessResult result = wait_for_process(
        start_process((ProcessOptions){.arguments = ARGUMENTS("run", "sine.pde")}));
    unsetenv("PMI_SIZE");
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "another MPI");
    assert_false(file_exists("sine.out"));
}

// mpirun is not for root.
static bool drop_root_privileges(void) {
    const struct passwd *nobody = getpwnam("nobody");
    return geteuid() != 0 || (nobody && setgid(nobody->pw_gid) == 0 && setuid(nobody->pw_uid) == 0);
}

int main(void) {
    if (!drop_root_privileges() || access(PDEC_COMMAND, X_OK) != 0) {
        print_message("Skipped: no ordinary user can run " PDEC_COMMAND "\n");
        return SKIPPED;
    }
    // The ranks stay on this machine, however few cores it has.
    setenv("OMPI_MCA_btl", "self,vader", 1);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1);
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 1);
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 1);
    // Otherwise mpirun sleeps for seconds after any rank's failure.
    setenv("OMPI_MCA_odls_base_sigkill_timeout", "0", 1);
    // MPI keeps memory of its own to the end.
    setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
    const struct CMUnitTest tests[] = {
        scratch_test(patches_agree_with_one_rank),
        scratch_test(solids_agree_with_one_rank),
        scratch_test(every_optimiser_agrees_with_one_rank),
        scratch_test(the_automatic_solver_converges),
        scratch_test(every_rank_resumes_from_the_checkpoint),
        scratch_test(default_bindings_do_not_confine_the_solver_to_one_core),
        scratch_test(the_launcher_of_another_mpi_is_rejected),
        scratch_test(a_failure_ends_every_rank_and_is_reported_once),
    };
    // A change of user stops the leak checker from reading this process.
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    fflush(nullptr);
    _exit(failures != 0);
}

#else

static void a_build_without_mpi_does_not_run_copies(void **state) {
    (void)state;
    write_text("sine.pde", SINE_PROBLEM);
    setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
    assert_contains(pdec_exits(1, "run", "sine.pde").err, "without MPI");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(a_build_without_mpi_does_not_run_copies)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#endif
