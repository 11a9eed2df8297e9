// The workers are POSIX threads that end with the pool. libgomp's own pool outlives a parallel
// region but not a fork, so OpenMP is used only to limit OpenBLAS to one thread.
#include "runtime/parallel/thread_pool.h"

#include "runtime/parallel/cpu_count.h"
#include "support/clock.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

static constexpr int MAX_ROUND_TASKS = 1024;
static constexpr int SPIN_COUNT = 256;
static constexpr double YIELD_SECONDS = 1e-3; // after spinning, and before blocking
static constexpr long POLL_NANOSECONDS = 20'000'000;

typedef struct {
    ThreadPool *pool;
    pthread_t thread;
    int index;
} Worker;

// Tasks are published in rounds, and any thread may claim any task. When another program occupies a
// core, the running threads finish the round instead of waiting at a barrier.
struct ThreadPool {
    int size;
    Communicator *communicator;
    double flops;
    int saved_openmp_threads;
    bool has_started;
    int worker_count;
    Worker workers[MAX_POOL_THREADS];

    CancellationHook *hook;
    void *hook_context;
    long next_poll_time; // in nanoseconds

    pthread_mutex_t mutex;
    pthread_cond_t round_started, round_finished;

    alignas(64) atomic_ulong round;
    atomic_int round_task_count, blocked_workers;
    atomic_bool is_caller_blocked, is_stopping, is_cancelled;
    TaskFunction *function;
    void *context;
    int first_task_index;
    atomic_ulong tickets[MAX_ROUND_TASKS]; // `round` until the task is claimed, then 0
    alignas(64) atomic_int unfinished_tasks;
};

typedef struct {
    int spin_count;
    double yield_start_time;
} Backoff;

// Spins, then yields. False once the thread should block.
static bool backoff_wait(Backoff *backoff) {
    if (backoff->spin_count < SPIN_COUNT) {
        backoff->spin_count++;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
        return true;
    }
    double now = clock_seconds();
    if (backoff->yield_start_time == 0)
        backoff->yield_start_time = now;
    sched_yield();
    return now - backoff->yield_start_time < YIELD_SECONDS;
}

static void wake_threads(ThreadPool *pool, pthread_cond_t *condition) {
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(condition);
    pthread_mutex_unlock(&pool->mutex);
}

// Each thread starts at its own offset, so a task usually finds its data in the same cache.
static void claim_tasks(ThreadPool *pool, unsigned long round, int thread_index) {
    int count = atomic_load(&pool->round_task_count);
    for (int i = 0; i < count; i++) {
        int index = (thread_index * count / pool->size + i) % count;
        unsigned long expected = round;
        if (atomic_load_explicit(&pool->tickets[index], memory_order_relaxed) != round ||
            !atomic_compare_exchange_strong(&pool->tickets[index], &expected, 0))
            continue;
        pool->function(pool->context, pool->first_task_index + index, thread_index);
        if (atomic_fetch_sub(&pool->unfinished_tasks, 1) == 1 &&
            atomic_load(&pool->is_caller_blocked))
            wake_threads(pool, &pool->round_finished);
    }
}

static unsigned long wait_for_round(ThreadPool *pool, unsigned long previous_round) {
    for (Backoff backoff = {}; atomic_load(&pool->round) == previous_round;) {
        if (backoff_wait(&backoff))
            continue;
        pthread_mutex_lock(&pool->mutex);
        atomic_fetch_add(&pool->blocked_workers, 1);
        while (atomic_load(&pool->round) == previous_round)
            pthread_cond_wait(&pool->round_started, &pool->mutex);
        atomic_fetch_sub(&pool->blocked_workers, 1);
        pthread_mutex_unlock(&pool->mutex);
    }
    return atomic_load(&pool->round);
}

static void *run_worker(void *argument) {
    const Worker *worker = argument;
    ThreadPool *pool = worker->pool;
    omp_set_num_threads(1); // OpenBLAS reads this thread-local value
    for (unsigned long round = wait_for_round(pool, 0); !atomic_load(&pool->is_stopping);
         round = wait_for_round(pool, round))
        claim_tasks(pool, round, worker->index);
    return nullptr;
}

// Under OMP_PROC_BIND, libgomp binds the initial thread to one place, which workers would inherit.
static void allow_all_openmp_places(pthread_attr_t *attributes) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE];
        int count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            return;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++)
            CPU_SET(ids[i], &cpus);
    }
    if (CPU_COUNT(&cpus) > 0)
        pthread_attr_setaffinity_np(attributes, sizeof cpus, &cpus);
}

// If the system refuses a thread, the others run its tasks, with the same results.
static void start_workers(ThreadPool *pool) {
    pool->has_started = true;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    allow_all_openmp_places(&attributes);
    for (; pool->worker_count + 1 < pool->size; pool->worker_count++) {
        Worker *worker = &pool->workers[pool->worker_count];
        *worker = (Worker){.pool = pool, .index = pool->worker_count + 1};
        if (pthread_create(&worker->thread, &attributes, run_worker, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
}

static void start_round(ThreadPool *pool, unsigned long round) {
    atomic_store(&pool->round, round);
    if (atomic_load(&pool->blocked_workers) > 0)
        wake_threads(pool, &pool->round_started);
}

static void wait_for_tasks(ThreadPool *pool) {
    for (Backoff backoff = {}; atomic_load(&pool->unfinished_tasks) > 0;) {
        if (backoff_wait(&backoff))
            continue;
        struct timespec timeout;
        clock_gettime(CLOCK_MONOTONIC, &timeout);
        timeout.tv_nsec += POLL_NANOSECONDS;
        timeout.tv_sec += timeout.tv_nsec / 1'000'000'000;
        timeout.tv_nsec %= 1'000'000'000;
        pthread_mutex_lock(&pool->mutex);
        atomic_store(&pool->is_caller_blocked, true);
        if (atomic_load(&pool->unfinished_tasks) > 0)
            pthread_cond_clockwait(&pool->round_finished, &pool->mutex, CLOCK_MONOTONIC, &timeout);
        atomic_store(&pool->is_caller_blocked, false);
        pthread_mutex_unlock(&pool->mutex);
        thread_pool_poll_cancelled(pool, 0);
    }
}

void thread_pool_run_tasks(ThreadPool *pool, int task_count, TaskFunction *function,
                           void *context) {
    if (task_count <= 1 || pool->size == 1) {
        for (int i = 0; i < task_count; i++)
            function(context, i, 0);
        return;
    }
    if (!pool->has_started)
        start_workers(pool);
    for (int first = 0; first < task_count; first += MAX_ROUND_TASKS) {
        int count = task_count - first < MAX_ROUND_TASKS ? task_count - first : MAX_ROUND_TASKS;
        unsigned long round = atomic_load(&pool->round) + 1;
        pool->function = function;
        pool->context = context;
        pool->first_task_index = first;
        atomic_store(&pool->round_task_count, count);
        atomic_store(&pool->unfinished_tasks, count);
        for (int i = 0; i < count; i++)
            atomic_store_explicit(&pool->tickets[i], round, memory_order_release);
        start_round(pool, round);
        claim_tasks(pool, round, 0);
        wait_for_tasks(pool);
    }
}

ThreadPool *thread_pool_create(int thread_count, Communicator *communicator) {
    ThreadPool *pool = aligned_alloc(alignof(ThreadPool), sizeof *pool);
    if (!pool)
        return nullptr;
    int size = thread_count > 0 ? thread_count : cpu_get_default_thread_count();
    *pool = (ThreadPool){.size = size < MAX_POOL_THREADS ? size : MAX_POOL_THREADS,
                         .communicator = communicator,
                         .saved_openmp_threads = omp_get_max_threads(),
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .round_started = PTHREAD_COND_INITIALIZER,
                         .round_finished = PTHREAD_COND_INITIALIZER};
    omp_set_num_threads(1);
    return pool;
}

void thread_pool_destroy(ThreadPool *pool) {
    if (!pool)
        return;
    atomic_store(&pool->is_stopping, true);
    start_round(pool, atomic_load(&pool->round) + 1);
    for (int i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, nullptr);
    pthread_cond_destroy(&pool->round_started);
    pthread_cond_destroy(&pool->round_finished);
    pthread_mutex_destroy(&pool->mutex);
    omp_set_num_threads(pool->saved_openmp_threads);
    free(pool);
}

int thread_pool_get_size(const ThreadPool *pool) {
    return pool->size;
}

void thread_pool_set_cancellation_hook(ThreadPool *pool, CancellationHook *hook, void *context) {
    pool->hook = hook;
    pool->hook_context = context;
}

bool thread_pool_poll_cancelled(ThreadPool *pool, int thread_index) {
    if (thread_index == 0 && pool->hook && !thread_pool_is_cancelled(pool)) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        long time = now.tv_sec * 1'000'000'000 + now.tv_nsec;
        if (time >= pool->next_poll_time) {
            pool->next_poll_time = time + POLL_NANOSECONDS;
            if (pool->hook(pool->hook_context))
                atomic_store(&pool->is_cancelled, true);
        }
    }
    return thread_pool_is_cancelled(pool);
}

bool thread_pool_is_cancelled(const ThreadPool *pool) {
    return atomic_load_explicit(&pool->is_cancelled, memory_order_relaxed);
}

double thread_pool_get_flops(const ThreadPool *pool) {
    return pool->flops;
}

void thread_pool_add_flops(ThreadPool *pool, double flops) {
    pool->flops += flops;
}

const Communicator *thread_pool_get_communicator(const ThreadPool *pool) {
    return pool->communicator;
}

int thread_pool_get_rank(const ThreadPool *pool) {
    return pool->communicator ? pool->communicator->rank : 0;
}

int thread_pool_get_rank_count(const ThreadPool *pool) {
    return pool->communicator ? pool->communicator->size : 1;
}

void thread_pool_sum_over_ranks(ThreadPool *pool, double *values, size_t count) {
    if (thread_pool_get_rank_count(pool) > 1)
        pool->communicator->sum(pool->communicator, values, count);
}

Range range_partition(size_t count, size_t grain, int part_index, int part_count) {
    size_t grain_count = (count + grain - 1) / grain;
    size_t begin = grain_count * (size_t)part_index / (size_t)part_count * grain;
    size_t end = grain_count * ((size_t)part_index + 1) / (size_t)part_count * grain;
    return (Range){size_min(begin, count), size_min(end, count)};
}
