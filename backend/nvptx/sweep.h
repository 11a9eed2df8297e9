// The forward (Taylor mode) and reverse sweeps of one network over a block's tile.
//
// The neuron rules run in registers, and what the reverse sweep needs of them is saved on a tape in
// thread-local memory. Only the operands of the matrix products pass through shared memory.
#pragma once

#include "backend/llvm/sweep_context.h"
#include "backend/nvptx/packing.h"
#include "backend/nvptx/products.h"

typedef struct {
    SweepContext *context;
    const Network *network;
    const PackedNetwork *packed;
    const char *name;
    int space_index;
    TileShape tile;
    size_t scratch_bytes; // at the start of shared memory; free between sweeps
    // Offsets in the call's own shared buffer, in reals. The features are the Fourier features,
    // then the inputs.
    size_t features, outputs, output_adjoints, buffer_size;
    int feature_stride, output_stride;
    size_t tape_size; // reals per thread
} DeviceSweep;

DeviceSweep device_sweep_plan(SweepContext *context, const Packing *packing, int network,
                              const ChannelSpace *space, TileShape tile);

// (weights, buffer, tape): from the inputs to the outputs. It begins and ends with a barrier.
Value device_sweep_emit_forward(const DeviceSweep *sweep);

// (weights, buffer, tape, partials) or (weights, buffer, tape, jacobian, row offsets): from the
// output adjoints to the weights. It reads shared memory after a barrier, and ends with one.
Value device_sweep_emit_reverse(const DeviceSweep *sweep, bool jacobian);
