// A fast hash of bytes, which is not cryptographic.
#pragma once

#include "support/random.h"

#include <string.h>

static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i += sizeof seed) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, length - i < sizeof word ? length - i : sizeof word);
        seed = random_bits(&(Random){seed ^ word});
    }
    return seed;
}
