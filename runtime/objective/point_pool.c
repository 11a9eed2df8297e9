#include "runtime/objective/point_pool.h"

#include "runtime/cuda/cuda_evaluator.h"

static constexpr size_t TARGET_POOL_POINTS = 1 << 20;
static constexpr size_t MIN_POOL_BATCHES = 4;
static constexpr size_t MAX_POOL_BATCHES = 128;
static constexpr size_t MAX_POINT_USES = 32; // on average
static constexpr size_t MAX_POOL_STEPS = 1024;

enum { STREAM_POOL, STREAM_SELECTION };

static size_t count_points(const BatchList *batches) {
    size_t count = 0;
    for (int i = 0; i < batches->count; i++)
        count += batches->items[i].count;
    return count;
}

bool point_pool_is_usable(const Objective *objective, Sampling sampling) {
    const BatchList *batches = &objective->batches;
    for (int i = 0; i < batches->count; i++)
        if (!cuda_evaluator_supports(objective->evaluator, &batches->items[i]))
            return false;
    size_t count = count_points(batches);
    return sampling.method == SAMPLE_RANDOM && count > 0 && count <= TARGET_POOL_POINTS;
}

static bool draw_pool(PointPool *pool, Objective *objective, Sampling sampling, size_t batch_count,
                      Random random) {
    int count = objective->batches.count;
    arena_free(&pool->arena);
    pool->batches = objective_copy_batches(objective, &pool->arena);
    double *term_factors = ARENA_ARRAY(&pool->arena, double, count);
    for (int i = 0; i < count; i++)
        term_factors[i] = (double)batch_count;
    sampling.term_factors = term_factors;
    for (int kind = 0; kind < TERM_KIND_COUNT; kind++)
        sampling.counts[kind] *= batch_count;
    if (!objective_draw_points(objective, &pool->batches, sampling, random))
        return false;
    for (int i = 0; i < count; i++)
        objective->batches.items[i].mean_weight = pool->batches.items[i].mean_weight;
    cuda_evaluator_set_pools(objective->evaluator, &pool->batches);
    return true;
}

bool point_pool_select(PointPool *pool, Objective *objective, Sampling sampling, Random random,
                       long step) {
    size_t batch_count =
        size_min(size_max(TARGET_POOL_POINTS / size_max(count_points(&objective->batches), 1),
                          MIN_POOL_BATCHES),
                 MAX_POOL_BATCHES);
    long generation = step / (long)size_min(MAX_POINT_USES * batch_count, MAX_POOL_STEPS);
    Random pool_random = random_branch(random_branch(random, STREAM_POOL), (uint64_t)generation);
    if ((pool->batches.count == 0 || generation != pool->generation) &&
        !draw_pool(pool, objective, sampling, batch_count, pool_random))
        return false;
    pool->generation = generation;
    cuda_evaluator_set_pool_seed(
        objective->evaluator,
        random_branch(random_branch(random, STREAM_SELECTION), (uint64_t)step).state);
    return true;
}

const BatchList *point_pool_detach(const PointPool *pool, const Objective *objective) {
    if (pool->batches.count == 0)
        return &objective->batches;
    cuda_evaluator_set_pools(objective->evaluator, nullptr);
    return &pool->batches;
}

void point_pool_free(PointPool *pool, const Objective *objective) {
    point_pool_detach(pool, objective);
    arena_free(&pool->arena);
    *pool = (PointPool){};
}
