// The state that the network sweeps of one module share, on every target.
#pragma once

#include "abi/network.h"
#include "backend/llvm/emit.h"
#include "ir/kernel/neuron.h"

// A rule index is a NeuronKind, or this.
enum { FOURIER_RULE = NEURON_GATE + 1 };

// The rules of one channel space, derived on first use.
typedef struct {
    const ChannelSpace *space;
    const NeuronRule *rules[FOURIER_RULE + 1];
} ChannelRules;

typedef struct {
    Emitter *emitter;
    Graph *graph;
    const Layout *layout;
    ChannelRules *spaces;
    int space_count;
} SweepContext;

// The index of `space` in context->spaces, where it is added if it is new.
int sweep_context_intern_space(SweepContext *context, const ChannelSpace *space);

const NeuronRule *sweep_context_get_rule(SweepContext *context, int space_index, int rule_index);

static inline int sweep_context_count_gates(const SweepContext *context) {
    return context->layout->architecture.kind == NETWORK_GATED ? 2 : 0;
}

static inline int sweep_context_get_hidden_rule(const SweepContext *context) {
    return sweep_context_count_gates(context) > 0 ? NEURON_GATE : NEURON_PLAIN;
}

static inline int get_gate_rule(int gate) {
    return gate == 0 ? NEURON_PLAIN : NEURON_DIFFERENCE;
}
