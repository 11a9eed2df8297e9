// Forward (Taylor-mode) and adjoint rules of a neuron, derived symbolically for any channels and
// activation.
#pragma once

#include "abi/settings.h"
#include "ir/kernel/channels.h"

// With s = activation(z). A gated network keeps U and the difference D = V - U.
typedef enum {
    NEURON_PLAIN,      // s
    NEURON_DIFFERENCE, // s - U
    NEURON_GATE,       // U + s D
} NeuronKind;

// The rules are written in locals, a group of them for each of these, indexed by channel.
typedef enum {
    JET_Z,
    JET_U,
    JET_D,
    JET_OUTPUT_ADJOINT, // the adjoint of the output
    // The rest are defined by the rule, so that each is computed once.
    JET_SLOPE, // indexed by order: the activation's derivatives at the value of z
    JET_S,
    JET_S_ADJOINT,
    JET_GROUP_COUNT,
} JetGroup;

enum { JET_INPUT_COUNT = JET_OUTPUT_ADJOINT };

typedef struct {
    const Expr *definitions[JET_GROUP_COUNT][MAX_CHANNELS];
    const Expr *outputs[MAX_CHANNELS];
    const Expr *adjoints[JET_INPUT_COUNT][MAX_CHANNELS];
    int input_count; // how many of z, U and D it reads
    // The values that the forward pass saves for the adjoints: results of calls, and z if needed.
    ExprList saved;
} NeuronRule;

const NeuronRule *neuron_rule(Graph *graph, const ChannelSpace *space, Activation activation,
                              NeuronKind kind);

static inline const Expr *jet_local(Graph *graph, JetGroup group, int index) {
    return expr_symbol(graph, SYMBOL_LOCAL, (int)group * MAX_CHANNELS + index);
}

const Expr *activation_expr(Graph *graph, Activation activation, const Expr *z);
