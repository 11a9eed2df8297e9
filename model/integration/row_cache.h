// A direct-mapped, thread-safe cache of one value for each row of inputs.
#pragma once

#include "support/arena.h"

typedef struct RowCache RowCache;

// Rows have `width` columns, of which only those with `is_key` set count. That array must outlive
// the cache.
RowCache *row_cache_create(Arena *arena, size_t width, const bool *is_key);

bool row_cache_have_same_key(const RowCache *cache, const double *first, const double *second);

// False if the row is absent.
bool row_cache_find(RowCache *cache, const double *row, double *value);
void row_cache_store(RowCache *cache, const double *row, double value);
