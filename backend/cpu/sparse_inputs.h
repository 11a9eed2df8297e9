// The products of the layers that read a network's inputs, in many dimensions. Each input then has
// few channels that are not identically 0: two of d + 2 for a Laplacian.
#pragma once

#include "abi/network.h"
#include "backend/llvm/emit.h"
#include "ir/kernel/plan.h"

// The structural non-zeros of an input tile, whose last row is that of the biases.
typedef struct {
    const bool *is_nonzero; // [row][channel]
    int channels;
    const char *name; // identifies the pattern
} InputPattern;

InputPattern input_pattern_create(Arena *arena, const Network *network, const NetworkCall *call);

// Whether `layer` reads the inputs of a network with enough of them for these routines to pay.
bool layer_has_sparse_inputs(const Layout *layout, Layer layer);

// (weights, inputs, z)
Value sparse_inputs_emit_product(Emitter *emitter, InputPattern pattern, Layer layer, int vectors);

// (inputs, adjoints of z, sums): adds to a vector of sums for each weight.
Value sparse_inputs_emit_gradient(Emitter *emitter, InputPattern pattern, Layer layer, int vectors);
