#include "model/integration/row_cache.h"

#include "support/random.h"

#include <pthread.h>
#include <string.h>

enum { SLOT_COUNT = 1024 };

struct RowCache {
    pthread_mutex_t mutex;
    size_t width;
    const bool *is_key;
    double *rows;
    double values[SLOT_COUNT];
    bool is_filled[SLOT_COUNT];
};

RowCache *row_cache_create(Arena *arena, size_t width, const bool *is_key) {
    RowCache *cache = ARENA_NEW(arena, RowCache);
    cache->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    cache->width = width;
    cache->is_key = is_key;
    cache->rows = ARENA_ARRAY(arena, double, SLOT_COUNT *width);
    return cache;
}

bool row_cache_have_same_key(const RowCache *cache, const double *first, const double *second) {
    for (size_t i = 0; i < cache->width; i++)
        if (cache->is_key[i] && first[i] != second[i])
            return false;
    return true;
}

static size_t find_slot(const RowCache *cache, const double *row) {
    Random hash = {};
    for (size_t i = 0; i < cache->width; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &row[i], sizeof bits);
        hash = cache->is_key[i] ? random_branch(hash, bits) : hash;
    }
    return hash.state % SLOT_COUNT;
}

bool row_cache_find(RowCache *cache, const double *row, double *value) {
    size_t slot = find_slot(cache, row);
    pthread_mutex_lock(&cache->mutex);
    bool is_found = cache->is_filled[slot] &&
                    row_cache_have_same_key(cache, row, cache->rows + slot * cache->width);
    *value = cache->values[slot];
    pthread_mutex_unlock(&cache->mutex);
    return is_found;
}

void row_cache_store(RowCache *cache, const double *row, double value) {
    size_t slot = find_slot(cache, row);
    pthread_mutex_lock(&cache->mutex);
    memcpy(cache->rows + slot * cache->width, row, cache->width * sizeof *row);
    cache->values[slot] = value;
    cache->is_filled[slot] = true;
    pthread_mutex_unlock(&cache->mutex);
}
