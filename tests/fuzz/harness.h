// What each harness defines, under the name that libFuzzer calls. A harness aborts on a fault.
#pragma once

#include "support/diagnostics.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static inline Source fuzzed_source(Arena *arena, const uint8_t *bytes, size_t length) {
    return (Source){"fuzzed", arena_copy_string(arena, (const char *)bytes, length), length};
}
