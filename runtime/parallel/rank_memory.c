#include "runtime/parallel/rank_memory.h"

#include "support/arena.h"
#include "support/random.h"

#include <sys/utsname.h>

static double hash_machine_name(void) {
    struct utsname names = {};
    uname(&names);
    Random hash = {};
    for (const char *character = names.nodename; *character; character++)
        hash = random_branch(hash, (uint64_t)*character);
    return random_uniform(&hash);
}

double ranks_agree_on_memory_limit(ThreadPool *pool, double machine_bytes) {
    int count = thread_pool_get_rank_count(pool), rank = thread_pool_get_rank(pool);
    Arena scratch = {};
    double *limits = ARENA_ARRAY(&scratch, double, 2 * count), *machines = limits + count;
    limits[rank] = machine_bytes;
    machines[rank] = hash_machine_name();
    thread_pool_sum_over_ranks(pool, limits, 2 * (size_t)count);
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
        int sharer_count = 0;
        for (int k = 0; k < count; k++)
            sharer_count += machines[k] == machines[i];
        least = fmin(least, limits[i] / sharer_count);
    }
    arena_free(&scratch);
    return least;
}
