// A hash table that numbers keys of a fixed size in the order of their insertion.
#pragma once

#include "support/arena.h"
#include "support/hash.h"

typedef struct {
    char *keys;
    uint32_t *slots; // 1 + the number of a key
    size_t key_size, count, slot_mask;
} KeyTable;

static inline KeyTable key_table_create(Arena *arena, size_t capacity, size_t key_size) {
    size_t slot_count = 2;
    while (slot_count < capacity + capacity / 2 + 1)
        slot_count *= 2;
    return (KeyTable){arena_alloc(arena, capacity, key_size),
                      ARENA_ARRAY(arena, uint32_t, slot_count), key_size, 0, slot_count - 1};
}

static inline uint32_t *key_table_find_slot(const KeyTable *table, const void *key) {
    size_t slot = hash_bytes(0, key, table->key_size) & table->slot_mask;
    while (table->slots[slot] && memcmp(table->keys + (table->slots[slot] - 1) * table->key_size,
                                        key, table->key_size) != 0)
        slot = (slot + 1) & table->slot_mask;
    return &table->slots[slot];
}

// -1 if the key is absent.
static inline int64_t key_table_find(const KeyTable *table, const void *key) {
    return (int64_t)*key_table_find_slot(table, key) - 1;
}

// The number of the key. The table must not be at its capacity if the key is new.
static inline uint32_t key_table_insert(KeyTable *table, const void *key) {
    uint32_t *slot = key_table_find_slot(table, key);
    if (!*slot) {
        memcpy(table->keys + table->count * table->key_size, key, table->key_size);
        *slot = (uint32_t)++table->count;
    }
    return *slot - 1;
}
