// Accumulates the weight gradient over tiles, in a layout chosen for fast updates.
//
// Dense columns hold one sum per weight, updated by a product with the transposed adjoints.
// Remainder columns, and all columns of a layer with few rows or sparse inputs, are lanewise: they
// hold one vector per weight, whose horizontal sum is deferred to the reduction.
#pragma once

#include "backend/cpu/sparse_inputs.h"

typedef struct {
    Value inputs, adjoints; // the layer's input tile and pre-activation adjoint tile
    Value scratch;          // accumulator_count_scratch_vectors() long
    int vectors;            // per row of those tiles
    InputPattern pattern;   // of the network's inputs
} LayerTiles;

size_t accumulator_bytes(const Emitter *emitter, const Layout *layout);
size_t accumulator_count_scratch_vectors(const Emitter *emitter, int outputs, int vectors);

// Emits the calls that add one tile's contribution to the layer's gradient.
void accumulator_emit_update(Emitter *emitter, const Layout *layout, Layer layer, LayerTiles tiles,
                             Value accumulator);

// KernelSet.reduce_gradient
Value accumulator_emit_reduction(Emitter *emitter, const Layout *layout);
