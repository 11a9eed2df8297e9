#include "backend/cpu/object_cache.h"

void object_cache_copy(ObjectCache *cache, const ObjectCache *source) {
    ObjectCache copy = *source;
    copy.arena = (Arena){};
    copy.key = arena_copy_string(&copy.arena, source->key, source->key_length);
    copy.object = arena_copy_string(&copy.arena, source->object, source->object_length);
    arena_free(&cache->arena);
    *cache = copy;
}
