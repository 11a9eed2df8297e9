#include "support/arena.h"

#include <stdckdint.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64, FIRST_CAPACITY = 4, FIRST_BLOCK_BYTES = 2048 };

// Under AddressSanitizer every allocation has a block of its own, so that overruns show.
#ifdef __SANITIZE_ADDRESS__
static const size_t BLOCK_BYTES = 0;
#else
static const size_t BLOCK_BYTES = 64 * 1024;
#endif

struct ArenaBlock {
    ArenaBlock *next;
    size_t used, capacity;
    unsigned char bytes[];
};

static void *allocate_from_block(ArenaBlock *block, size_t bytes, size_t alignment) {
    size_t start = block->used + (-(uintptr_t)(block->bytes + block->used) & (alignment - 1));
    if (start + bytes > block->capacity)
        return nullptr;
    block->used = start + bytes;
    return block->bytes + start;
}

void *arena_try_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (ckd_mul(&bytes, count, size) || bytes > SIZE_MAX / 2)
        return nullptr;
    size_t alignment = bytes >= CACHE_LINE ? CACHE_LINE : alignof(max_align_t);
    void *memory = arena->blocks ? allocate_from_block(arena->blocks, bytes, alignment) : nullptr;
    if (memory)
        return memory;

    // Blocks grow with the arena, so that a short-lived one clears little memory.
    size_t block_bytes = arena->bytes + FIRST_BLOCK_BYTES;
    block_bytes = block_bytes <= BLOCK_BYTES ? block_bytes : BLOCK_BYTES;
    bool dedicated = bytes + 1 > block_bytes / 4;
    size_t capacity = (dedicated ? bytes : block_bytes) + alignment - 1;
    ArenaBlock *block = calloc(1, sizeof *block + capacity);
    if (!block)
        return nullptr;
    block->capacity = capacity;
    arena->bytes += capacity;
    // A dedicated block is linked second, since the first may still have free space.
    ArenaBlock **link = dedicated && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return allocate_from_block(block, bytes, alignment);
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    void *memory = arena_try_alloc(arena, count, size);
    if (!memory)
        abort();
    return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *arena_grow(Arena *arena, void *items, size_t count, size_t size) {
    if (!items)
        return arena_alloc(arena, FIRST_CAPACITY, size);
    // The capacity is not stored: it is the next power of two.
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
        return items;
    return memcpy(arena_alloc(arena, 2 * count, size), items, count * size);
}

char *arena_copy_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_vformat(Arena *arena, const char *format, va_list arguments) {
    char *formatted = nullptr;
    int length = vasprintf(&formatted, format, arguments);
    if (length < 0)
        abort();
    char *text = arena_copy_string(arena, formatted, (size_t)length);
    free(formatted);
    return text;
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->blocks, *next = nullptr; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}
