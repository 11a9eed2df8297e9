// A hash map from nodes, or pairs of them, to a node or a number.
#pragma once

#include "ir/expr.h"

typedef struct {
    uint64_t key;
    union {
        const Expr *expr;
        int number;
    };
} NodeEntry;

// Ready once `arena` is set.
typedef struct {
    Arena *arena;
    NodeEntry *entries;
    size_t count, capacity;
} NodeMap;

// Never 0, which denotes an empty entry.
static inline uint64_t node_key(const Expr *node) {
    return (uint64_t)node->id + 1;
}

static inline uint64_t node_pair_key(const Expr *first, const Expr *second) {
    return node_key(first) << 32 | node_key(second);
}

// The entry, or nullptr. Entries move when another is added.
NodeEntry *node_map_find(const NodeMap *map, uint64_t key);

// The entry, which is zeroed if it is new.
NodeEntry *node_map_add(NodeMap *map, uint64_t key);
