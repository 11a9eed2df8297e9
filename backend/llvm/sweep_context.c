#include "backend/llvm/sweep_context.h"

int sweep_context_intern_space(SweepContext *context, const ChannelSpace *space) {
    for (int i = 0; i < context->space_count; i++)
        if (channels_equal(context->spaces[i].space, space))
            return i;
    ARENA_PUSH(context->emitter->arena, ChannelRules, context->spaces, context->space_count).space =
        space;
    return context->space_count - 1;
}

const NeuronRule *sweep_context_get_rule(SweepContext *context, int space_index, int rule_index) {
    ChannelRules *entry = &context->spaces[space_index];
    bool is_fourier = rule_index == FOURIER_RULE;
    if (!entry->rules[rule_index])
        entry->rules[rule_index] =
            neuron_rule(context->graph, entry->space,
                        is_fourier ? ACTIVATION_SIN : context->layout->architecture.activation,
                        is_fourier ? NEURON_PLAIN : (NeuronKind)rule_index);
    return entry->rules[rule_index];
}
