// Seeded random numbers (SplitMix64). Streams are derived from integer keys, so no state is saved.
#pragma once

#include <math.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// An independent stream for each `name`. The parent does not advance.
static inline Random random_branch(Random parent, uint64_t name) {
    Random mixed = {random_bits(&parent) ^ name};
    return (Random){random_bits(&mixed)};
}

// In [0, 1).
static inline double random_uniform(Random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

static inline double random_normal(Random *random) {
    double radius = sqrt(-2 * log(1 - random_uniform(random)));
    return radius * cos(2 * M_PI * random_uniform(random));
}
