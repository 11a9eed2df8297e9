// The padded layout in which GPU kernels read the weights and accumulate their gradient.
#pragma once

#include "abi/device_kernels.h"

// Rows and columns are zero-padded to a multiple of this.
enum { PACKING_MULTIPLE = 8 };

static inline int round_up(int count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

// Offsets in the packed weights.
typedef struct {
    Layer layer;
    int stride; // of `matrix`: the padded outputs
    size_t matrix, bias;
    size_t transposed; // [output][padded input]; absent in layers that read the features
} PackedLayer;

typedef struct {
    PackedLayer fourier, gates[2];
    PackedLayer *layers; // hidden layers 1 and later are equally spaced
} PackedNetwork;

typedef struct {
    PackedNetwork *networks;
    size_t first_unknown;
} Packing;

// Also sets the module's counts and index maps, which it allocates in `result_arena`.
Packing packing_create(Arena *arena, Arena *result_arena, const Layout *layout,
                       DeviceModule *module);
