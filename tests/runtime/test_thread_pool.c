// The thread pool, and the default thread count.
#include "runtime/parallel/cpu_count.h"
#include "runtime/parallel/thread_pool.h"
#include "tests/runtime/solve_fixture.h"

#include <limits.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static constexpr int TASK_COUNT = 2500;

typedef struct {
    atomic_int run_counts[TASK_COUNT];
    atomic_bool is_invalid;
} TaskLog;

static void log_task(void *context, int task_index, int thread_index) {
    TaskLog *log = context;
    atomic_fetch_add(&log->run_counts[task_index], 1);
    if (thread_index < 0 || thread_index >= 3 || omp_get_max_threads() != 1)
        atomic_store(&log->is_invalid, true);
}

static void each_task_runs_once_with_single_threaded_blas(void **) {
    int openmp_threads = omp_get_max_threads();
    ThreadPool *pool = thread_pool_create(3, nullptr);
    TaskLog *log = ARENA_NEW(scratch_arena(), TaskLog);
    for (int round = 0; round < 20; round++) {
        thread_pool_run_tasks(pool, TASK_COUNT, log_task, log);
        if (round % 5 == 0)
            usleep(5000); // long enough for the workers to block
    }
    thread_pool_destroy(pool);
    for (int i = 0; i < TASK_COUNT; i++)
        assert_int_equal(log->run_counts[i], 20);
    assert_false(log->is_invalid);
    assert_int_equal(omp_get_max_threads(), openmp_threads);
}

static bool cancel_on_third_call(void *context) {
    return ++*(int *)context == 3;
}

static void wait_until_cancelled(void *context, int, int thread_index) {
    while (!thread_pool_poll_cancelled(context, thread_index))
        sched_yield();
}

static void cancellation_reaches_every_task(void **) {
    ThreadPool *pool = thread_pool_create(3, nullptr);
    int call_count = 0;
    thread_pool_set_cancellation_hook(pool, cancel_on_third_call, &call_count);
    thread_pool_run_tasks(pool, 3, wait_until_cancelled, pool);
    assert_true(thread_pool_is_cancelled(pool));
    assert_int_equal(call_count, 3);
    thread_pool_destroy(pool);
}

static void child_process_solves_after_parent(void **) {
    static const char problem[] =
        "domain x in [0, 1]; field u; u_x = 1; u = 0 at x = 0\n"
        "network { depth = 1; width = 4 }; train gauss_newton { steps = 3 }";
    pdec_model_free(solve_with_network(problem));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(pdec_model_status(solve_with_network(problem)) != PDEC_FINISHED);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void quota_is_the_minimum_over_cgroup_ancestors(void **) {
    assert_int_equal(cpu_read_cgroup_quota("membership", "."), INT_MAX);
    assert_int_equal(mkdir("pod", 0700) + mkdir("pod/app", 0700) + mkdir("cpu", 0700), 0);
    write_text("membership", "0::/pod/app\n");
    write_text("pod/app/cpu.max", "max 100000\n");
    assert_int_equal(cpu_read_cgroup_quota("membership", "."), INT_MAX);
    write_text("cpu.max", "800000 100000\n");
    write_text("pod/cpu.max", "250000 100000\n");
    assert_int_equal(cpu_read_cgroup_quota("membership", "."), 3);

    // In a version 1 container, the mount's root is the process's own group.
    write_text("membership", "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n");
    write_text("cpu/cpu.cfs_period_us", "100000\n");
    write_text("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cpu_read_cgroup_quota("membership", "."), INT_MAX);
    write_text("cpu/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(cpu_read_cgroup_quota("membership", "."), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_task_runs_once_with_single_threaded_blas),
        scratch_test(cancellation_reaches_every_task),
        scratch_test(child_process_solves_after_parent),
        scratch_test(quota_is_the_minimum_over_cgroup_ancestors),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
