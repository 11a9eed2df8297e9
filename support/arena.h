// Region allocation: everything taken from an arena is freed with it.
#pragma once

#include <stdarg.h>
#include <stddef.h>

typedef struct ArenaBlock ArenaBlock;

// A zeroed Arena is empty and ready. One thread uses it at a time.
typedef struct {
    ArenaBlock *blocks;
    size_t bytes; // allocated from the system
} Arena;

// Zeroed memory, aligned to a cache line if it is at least that large. Aborts if the system is out
// of memory: the documented limits bound every request.
void *arena_alloc(Arena *arena, size_t count, size_t size);

// The same, but returns NULL if out of memory. For arrays whose size the user chooses.
void *arena_try_alloc(Arena *arena, size_t count, size_t size);

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);

// Returns `items`, or a larger copy, with capacity for count + 1. `items` is NULL or its own
// result.
void *arena_grow(Arena *arena, void *items, size_t count, size_t size);

char *arena_copy_string(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
char *arena_vformat(Arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

// Frees everything, and leaves the arena empty and ready.
void arena_free(Arena *arena);

#define ARENA_NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))
#define ARENA_TRY_ARRAY(arena, Type, count)                                                        \
    ((Type *)arena_try_alloc(arena, (size_t)(count), sizeof(Type)))
#define ARENA_COPY(arena, Type, items, count)                                                      \
    ((Type *)arena_copy(arena, (const void *)(items), (size_t)(count), sizeof(Type)))

// Appends a zeroed item to an array that starts as NULL, and gives that item as an lvalue.
#define ARENA_PUSH(arena, Type, items, count)                                                      \
    (*((items) = (Type *)arena_grow(arena, (void *)(items), (size_t)(count), sizeof(Type)),        \
       &(items)[(count)++]))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
