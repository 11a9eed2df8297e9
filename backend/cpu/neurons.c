#include "backend/cpu/neurons.h"

#include "backend/llvm/arithmetic.h"

// One neuron, for one vector of points.
typedef struct {
    Arithmetic arithmetic;
    NeuronTile neurons;
    Loop row, vector;
    Value jets[JET_OUTPUT_ADJOINT + 1];
    Value saved;
} Neuron;

static Value read_local(Arithmetic *arithmetic, const Expr *symbol) {
    const Neuron *neuron = (const Neuron *)arithmetic;
    int group = symbol->index / MAX_CHANNELS;
    int index = symbol->index % MAX_CHANNELS;
    if (group > JET_OUTPUT_ADJOINT)
        return arithmetic_emit(arithmetic, neuron->neurons.rule->definitions[group][index]);
    return emit_load(arithmetic->emitter, arithmetic->type, neuron->jets[group],
                     (size_t)index * (size_t)neuron->neurons.vectors);
}

int neurons_count_saved_vectors(NeuronTile neurons) {
    return neurons.saves_activations ? (neurons.rule->saved.count - 1) * neurons.vectors : 0;
}

static Value get_row_address(const Neuron *neuron, Value tile, int count_row_vectors) {
    Emitter *emitter = neuron->arithmetic.emitter;
    Value row = emit_strided_offset(emitter, emitter->vector, tile, neuron->row.index,
                                    (size_t)count_row_vectors);
    return emit_strided_offset(emitter, emitter->vector, row, neuron->vector.index, 1);
}

static Value get_jet_address(const Neuron *neuron, Value tile) {
    return get_row_address(neuron, tile, neuron->neurons.channels * neuron->neurons.vectors);
}

// Both routines begin with (z, saved, U, D).
static Neuron begin_neurons(Emitter *emitter, NeuronTile neurons, const Value *arguments) {
    Neuron neuron = {
        .arithmetic = {.emitter = emitter, .type = emitter->vector, .symbol = read_local},
        .neurons = neurons};
    neuron.row = loop_begin(emitter, neurons.rows);
    neuron.vector = loop_begin(emitter, neurons.vectors);
    neuron.jets[JET_Z] = get_jet_address(&neuron, arguments[0]);
    neuron.saved = get_row_address(&neuron, arguments[1], neurons_count_saved_vectors(neurons));
    for (int input = JET_U; input < neurons.rule->input_count; input++)
        neuron.jets[input] = get_jet_address(&neuron, arguments[1 + input]);
    return neuron;
}

static Value end_neurons(const Neuron *neuron, const Routine *routine) {
    Emitter *emitter = neuron->arithmetic.emitter;
    loop_end(emitter, neuron->vector);
    loop_end(emitter, neuron->row);
    return routine_end(emitter, routine);
}

static Value get_saved_address(const Neuron *neuron, int index) {
    Emitter *emitter = neuron->arithmetic.emitter;
    return index == 0 ? neuron->jets[JET_Z]
                      : emit_offset(emitter, emitter->vector, neuron->saved,
                                    (size_t)(index - 1) * (size_t)neuron->neurons.vectors);
}

Value neurons_emit_forward(Emitter *emitter, NeuronTile neurons) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "ppppp", "%s.%dx%d.forward%s", neurons.name, neurons.rows,
                       neurons.vectors, neurons.saves_activations ? ".save" : ""))
        return routine.function;
    Neuron neuron = begin_neurons(emitter, neurons, routine.arguments);
    Value out = get_jet_address(&neuron, routine.arguments[4]);
    for (int c = 0; c < neurons.channels; c++)
        emit_store(emitter, arithmetic_emit(&neuron.arithmetic, neurons.rule->outputs[c]), out,
                   (size_t)c * (size_t)neurons.vectors);
    for (int i = neurons.saves_activations ? neurons.rule->saved.count : 0; i-- > 0;)
        emit_store(emitter, arithmetic_emit(&neuron.arithmetic, neurons.rule->saved.items[i]),
                   get_saved_address(&neuron, i), 0);
    return end_neurons(&neuron, &routine);
}

Value neurons_emit_reverse(Emitter *emitter, NeuronTile neurons) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "pppppppp", "%s.%dx%d.reverse", neurons.name,
                       neurons.rows, neurons.vectors))
        return routine.function;
    const NeuronRule *rule = neurons.rule;
    Neuron neuron = begin_neurons(emitter, neurons, routine.arguments);
    neuron.jets[JET_OUTPUT_ADJOINT] = get_jet_address(&neuron, routine.arguments[4]);
    for (int i = 0; i < rule->saved.count; i++)
        arithmetic_bind(&neuron.arithmetic, rule->saved.items[i],
                        emit_load(emitter, emitter->vector, get_saved_address(&neuron, i), 0));
    for (int input = rule->input_count; input-- > 0;) {
        Value out = get_jet_address(&neuron, routine.arguments[5 + input]);
        for (int c = 0; c < neurons.channels; c++)
            (input == JET_Z ? emit_store : emit_accumulate)(
                emitter, arithmetic_emit(&neuron.arithmetic, rule->adjoints[input][c]), out,
                (size_t)c * (size_t)neurons.vectors);
    }
    return end_neurons(&neuron, &routine);
}
