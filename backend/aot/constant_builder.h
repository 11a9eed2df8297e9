// Copies C structs into an LLVM module as constants. All supported targets have the same layout.
#pragma once

#include "backend/llvm/emit.h"

// A word-by-word copy of an array of structs. Every pointer in it must be set before it is
// finished.
typedef struct {
    Emitter *emitter;
    const char *original;
    Value *words;
    size_t word_count;
} ConstantBuilder;

ConstantBuilder constant_builder_begin(Emitter *emitter, const void *items, size_t count,
                                       size_t size);

#define CONSTANT_BUILDER_FOR(emitter, items, count)                                                \
    constant_builder_begin(emitter, items, (size_t)(count), sizeof *(items))

// `member` is the address of a pointer in the original. `target` is a global, or nullptr.
void constant_builder_set_pointer(ConstantBuilder *constant, const void *member, Value target);

// Returns a private global.
Value constant_builder_finish(const ConstantBuilder *constant);

// A private global for items without pointers. Returns nullptr if `items` is nullptr.
Value constant_from_array(Emitter *emitter, const void *items, size_t count, size_t size);

#define CONSTANT_FROM_ARRAY(emitter, items, count)                                                 \
    constant_from_array(emitter, items, (size_t)(count), sizeof *(items))

Value constant_from_string(Emitter *emitter, const char *text);
