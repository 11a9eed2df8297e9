// Routines that apply a neuron's rule to every row of a tile.
#pragma once

#include "backend/llvm/emit.h"
#include "ir/kernel/neuron.h"

typedef struct {
    const NeuronRule *rule;
    const char *name; // unique to the rule
    int rows, channels, vectors;
    bool saves_activations; // for a reverse sweep
} NeuronTile;

// The vectors per row that the forward routine saves in addition to z.
int neurons_count_saved_vectors(NeuronTile neurons);

// (z, saved, U, D, out). The first saved value overwrites channel 0 of z.
Value neurons_emit_forward(Emitter *emitter, NeuronTile neurons);

// (z, saved, U, D, and the adjoints of the output, z, U and D). It accumulates into the last two.
Value neurons_emit_reverse(Emitter *emitter, NeuronTile neurons);
