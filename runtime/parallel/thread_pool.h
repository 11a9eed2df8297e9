// The worker threads of one solve, with its MPI ranks and its operation count.
#pragma once

#include "runtime/parallel/communicator.h"

// Compiles a hand-written loop for each x86-64 vector width.
#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

constexpr int MAX_POOL_THREADS = 256;

typedef struct ThreadPool ThreadPool;

// A `thread_count` of 0 selects cpu_get_default_thread_count(). The calling thread is thread 0, and
// only it may run tasks on the pool or destroy it. Until then, every OpenBLAS call on any of the
// pool's threads is single-threaded. `communicator` may be null. Null if memory is exhausted.
[[nodiscard]] ThreadPool *thread_pool_create(int thread_count, Communicator *communicator);
void thread_pool_destroy(ThreadPool *pool);

// The requested thread count. Results are reproducible if work is partitioned by task index alone.
int thread_pool_get_size(const ThreadPool *pool);

// `thread_index` is below the pool's size and selects scratch memory. Any thread may run any task.
typedef void TaskFunction(void *context, int task_index, int thread_index);

// Runs `function` for each task index below `task_count`, and returns when all have finished.
// Tasks must not call it.
void thread_pool_run_tasks(ThreadPool *pool, int task_count, TaskFunction *function, void *context);

// Cooperative cancellation. `hook` runs on thread 0, at most every 20 ms, inside
// thread_pool_poll_cancelled() or while that thread waits for tasks. Once it has returned true the
// pool stays cancelled. Tasks still run, so long ones should poll and return early.
typedef bool CancellationHook(void *context);
void thread_pool_set_cancellation_hook(ThreadPool *pool, CancellationHook *hook, void *context);
bool thread_pool_poll_cancelled(ThreadPool *pool, int thread_index);
bool thread_pool_is_cancelled(const ThreadPool *pool);

// An estimate of the floating-point operations so far: a machine-independent clock. Thread 0 only.
double thread_pool_get_flops(const ThreadPool *pool);
void thread_pool_add_flops(ThreadPool *pool, double flops);

const Communicator *thread_pool_get_communicator(const ThreadPool *pool);
int thread_pool_get_rank(const ThreadPool *pool);
int thread_pool_get_rank_count(const ThreadPool *pool);
void thread_pool_sum_over_ranks(ThreadPool *pool, double *values, size_t count);

// The half-open interval [begin, end).
typedef struct {
    size_t begin, end;
} Range;

static inline bool range_contains(Range range, size_t index) {
    return index >= range.begin && index < range.end;
}

// Part `part_index` of `part_count` nearly equal parts of [0, count), aligned to `grain`.
Range range_partition(size_t count, size_t grain, int part_index, int part_count);

static inline size_t size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b) {
    return a > b ? a : b;
}
