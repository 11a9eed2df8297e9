// The forward (Taylor mode) and reverse sweeps of one network over a cache-resident tile.
#pragma once

#include "backend/cpu/neurons.h"
#include "backend/cpu/sparse_inputs.h"
#include "backend/llvm/sweep_context.h"

// Offsets in a network call's workspace, in vectors.
typedef struct {
    size_t z, saved, out;
} LayerBuffers;

typedef struct {
    SweepContext *context;
    const Network *network;
    const char *name;
    int space_index; // in context->spaces
    int channels, vectors;
    InputPattern pattern;
    bool saves_activations; // for a reverse sweep

    size_t features, inputs; // the Fourier features, then the inputs, then a row for the biases
    LayerBuffers fourier, gates[2], *hidden;
    size_t outputs, output_adjoints;
    size_t adjoint, z_adjoint, gate_adjoints[2], scratch;
    size_t size;
} Sweep;

Sweep sweep_plan(SweepContext *context, const NetworkCall *call, int vectors,
                 bool saves_activations);

// (weights, workspace): from `inputs` to `outputs`.
Value sweep_emit_forward(const Sweep *sweep);

typedef enum {
    SWEEP_GRADIENT,     // (weights, workspace, accumulator)
    SWEEP_JACOBIAN,     // (weights, workspace, rows, stride, weight mask)
    SWEEP_ADD_JACOBIAN, // the same, for a further call of the same network
} SweepProduct;

// From `output_adjoints` to the weights. It preserves the forward values.
Value sweep_emit_reverse(const Sweep *sweep, SweepProduct product);
