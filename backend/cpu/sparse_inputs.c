#include "backend/cpu/sparse_inputs.h"

enum { MIN_SPARSE_AXES = 6 };

InputPattern input_pattern_create(Arena *arena, const Network *network, const NetworkCall *call) {
    int channels = call->space->count;
    int count = network->input_count * channels;
    bool *is_nonzero = ARENA_ARRAY(arena, bool, count + channels);
    char *name = ARENA_ARRAY(arena, char, count / 4 + 2);
    for (int i = 0; i < count; i++) {
        is_nonzero[i] = !expr_is(call->inputs[i], 0);
        name[i / 4] = (char)((i % 4 ? name[i / 4] : 'a') + (is_nonzero[i] ? 1U << (i % 4U) : 0));
    }
    is_nonzero[count] = true;
    return (InputPattern){is_nonzero, channels, name};
}

bool layer_has_sparse_inputs(const Layout *layout, Layer layer) {
    for (int i = 0; i < layout->network_count; i++) {
        const Network *network = &layout->networks[i];
        if (layer.offset >= network->gates[0].offset && layer.offset <= network->layers[0].offset)
            return layout->architecture.fourier == 0 &&
                   __builtin_popcountll(network->axes) >= MIN_SPARSE_AXES;
    }
    return false;
}

static Value add_product(Emitter *emitter, Value sum, Value a, Value b) {
    Value product = emit_multiply(emitter, a, b);
    return sum ? emit_add(emitter, sum, product) : product;
}

// z[channel][vector] of one neuron.
static Value sum_inputs(Emitter *emitter, InputPattern pattern, Layer layer, Value weights,
                        Value inputs, int column, int vectors) {
    Value sum = nullptr;
    for (int row = 0; row <= layer.inputs; row++) {
        if (!pattern.is_nonzero[row * pattern.channels + column / vectors])
            continue;
        Value weight =
            emit_load(emitter, emitter->real, weights, (size_t)row * (size_t)layer.outputs);
        size_t index = (size_t)row * (size_t)(pattern.channels * vectors) + (size_t)column;
        sum = add_product(emitter, sum, emit_splat(emitter, weight, emitter->lanes),
                          emit_load(emitter, emitter->vector, inputs, index));
    }
    return sum ? sum : LLVMConstNull(emitter->vector);
}

Value sparse_inputs_emit_product(Emitter *emitter, InputPattern pattern, Layer layer, int vectors) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "ppp", "sparse_product.%dx%d.%dx%d.%s", layer.inputs,
                       layer.outputs, pattern.channels, vectors, pattern.name))
        return routine.function;
    int column_count = pattern.channels * vectors;
    Loop neuron = loop_begin(emitter, layer.outputs);
    Value weights =
        emit_strided_offset(emitter, emitter->real, routine.arguments[0], neuron.index, 1);
    Value z = emit_strided_offset(emitter, emitter->vector, routine.arguments[2], neuron.index,
                                  (size_t)column_count);
    for (int column = 0; column < column_count; column++)
        emit_store(
            emitter,
            sum_inputs(emitter, pattern, layer, weights, routine.arguments[1], column, vectors), z,
            (size_t)column);
    loop_end(emitter, neuron);
    return routine_end(emitter, &routine);
}

Value sparse_inputs_emit_gradient(Emitter *emitter, InputPattern pattern, Layer layer,
                                  int vectors) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "ppp", "sparse_gradient.%dx%d.%dx%d.%s", layer.inputs,
                       layer.outputs, pattern.channels, vectors, pattern.name))
        return routine.function;
    LLVMTypeRef type = emitter->vector;
    size_t column_count = (size_t)pattern.channels * (size_t)vectors;
    Loop neuron = loop_begin(emitter, layer.outputs);
    Value adjoints =
        emit_strided_offset(emitter, type, routine.arguments[1], neuron.index, column_count);
    Value sums = emit_strided_offset(emitter, type, routine.arguments[2], neuron.index, 1);
    for (size_t row = 0; row <= (size_t)layer.inputs; row++) {
        size_t index = row * (size_t)layer.outputs;
        Value sum = emit_load(emitter, type, sums, index);
        for (size_t column = 0; column < column_count; column++)
            if (pattern.is_nonzero[row * (size_t)pattern.channels + column / (size_t)vectors])
                sum = add_product(
                    emitter, sum,
                    emit_load(emitter, type, routine.arguments[0], row * column_count + column),
                    emit_load(emitter, type, adjoints, column));
        emit_store(emitter, sum, sums, index);
    }
    loop_end(emitter, neuron);
    return routine_end(emitter, &routine);
}
