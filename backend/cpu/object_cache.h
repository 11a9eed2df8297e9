// The machine code of the last module that was compiled, for reuse if the next module is the same.
#pragma once

#include "support/arena.h"

// A zeroed ObjectCache is empty.
typedef struct {
    Arena arena;
    const char *key, *object; // the processor's name with the module's bitcode; an object file
    size_t key_length, object_length;
    int miss_count; // since it was empty
} ObjectCache;

// Replaces the contents of `cache` by a copy of those of `source`.
void object_cache_copy(ObjectCache *cache, const ObjectCache *source);
