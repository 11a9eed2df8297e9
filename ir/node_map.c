#include "ir/node_map.h"

#include "support/random.h"

enum { INITIAL_CAPACITY = 64 };

static NodeEntry *find_slot(const NodeMap *map, uint64_t key) {
    size_t mask = map->capacity - 1, at = random_bits(&(Random){key}) & mask;
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

NodeEntry *node_map_find(const NodeMap *map, uint64_t key) {
    NodeEntry *entry = map->count ? find_slot(map, key) : nullptr;
    return entry && entry->key ? entry : nullptr;
}

static void grow(NodeMap *map) {
    NodeMap old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : INITIAL_CAPACITY;
    map->entries = ARENA_ARRAY(map->arena, NodeEntry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *find_slot(map, old.entries[i].key) = old.entries[i];
}

NodeEntry *node_map_add(NodeMap *map, uint64_t key) {
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    NodeEntry *entry = find_slot(map, key);
    map->count += entry->key == 0;
    entry->key = key;
    return entry;
}
