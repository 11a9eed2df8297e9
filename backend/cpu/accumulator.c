#include "backend/cpu/accumulator.h"

#include "backend/cpu/products.h"

// Up to this row count, the transpose costs more than the product.
enum { MAX_LANEWISE_ROWS = 6 };

// `rows` x `dense_vectors` vectors for the first `dense` columns, then `rows` x `lanewise` vectors.
typedef struct {
    int rows, dense, dense_vectors, lanewise;
} AccumulatorLayout;

static AccumulatorLayout get_accumulator_layout(const Emitter *emitter, const Layout *layout,
                                                Layer layer) {
    int lanes = emitter->lanes;
    AccumulatorLayout storage = {.rows = layer.inputs + 1, .lanewise = layer.outputs % lanes};
    if (storage.rows <= MAX_LANEWISE_ROWS || layer_has_sparse_inputs(layout, layer))
        storage.lanewise = layer.outputs;
    else if (2 * storage.lanewise > lanes)
        storage.lanewise = 0;
    storage.dense = layer.outputs - storage.lanewise;
    storage.dense_vectors = (storage.dense + lanes - 1) / lanes;
    return storage;
}

// Enumerates the trained layers in weight order. Returns false if `index` is out of range.
static bool get_trained_layer(const Layout *layout, int index, Layer *layer) {
    int per_network = layout->architecture.depth + 3;
    if (index >= per_network * layout->network_count)
        return false;
    const Network *network = &layout->networks[index / per_network];
    index %= per_network;
    *layer = index < 2 ? network->gates[index] : network->layers[index - 2];
    return true;
}

static size_t get_layer_offset(const Emitter *emitter, const Layout *layout, size_t offset) {
    size_t count = 0;
    Layer layer;
    for (int i = 0; get_trained_layer(layout, i, &layer) && layer.offset < offset; i++) {
        AccumulatorLayout storage = get_accumulator_layout(emitter, layout, layer);
        count += (size_t)storage.rows * (size_t)(storage.dense_vectors + storage.lanewise);
    }
    return count;
}

size_t accumulator_bytes(const Emitter *emitter, const Layout *layout) {
    return get_layer_offset(emitter, layout, layout->trained_count) *
           (size_t)emitter->target->level->vector_bytes;
}

size_t accumulator_count_scratch_vectors(const Emitter *emitter, int outputs, int vectors) {
    return (size_t)(outputs + emitter->lanes) * (size_t)vectors;
}

static Value get_lanewise_sums(Emitter *emitter, AccumulatorLayout storage, Value sums) {
    return emit_offset(emitter, emitter->vector, sums,
                       (size_t)storage.rows * (size_t)storage.dense_vectors);
}

void accumulator_emit_update(Emitter *emitter, const Layout *layout, Layer layer, LayerTiles tiles,
                             Value accumulator) {
    AccumulatorLayout storage = get_accumulator_layout(emitter, layout, layer);
    Value sums = emit_offset(emitter, emitter->vector, accumulator,
                             get_layer_offset(emitter, layout, layer.offset));
    if (layer_has_sparse_inputs(layout, layer)) {
        emit_call(emitter,
                  sparse_inputs_emit_gradient(emitter, tiles.pattern, layer,
                                              tiles.vectors / tiles.pattern.channels),
                  (Value[]){tiles.inputs, tiles.adjoints, sums});
        return;
    }
    if (storage.dense > 0) {
        int numbers = tiles.vectors * emitter->lanes;
        Product product = {storage.rows, numbers, storage.dense_vectors, numbers, 1, true};
        emit_call(emitter, transpose_emit_routine(emitter, storage.dense, tiles.vectors),
                  (Value[]){tiles.adjoints, tiles.scratch});
        emit_call(emitter, product_emit_routine(emitter, product),
                  (Value[]){tiles.inputs, tiles.scratch, sums});
    }
    if (storage.lanewise > 0) {
        LaneProduct product = {storage.rows, storage.lanewise, tiles.vectors, 1, true, false};
        Value adjoints = emit_offset(emitter, emitter->vector, tiles.adjoints,
                                     (size_t)storage.dense * (size_t)tiles.vectors);
        emit_call(emitter, lane_product_emit_routine(emitter, product),
                  (Value[]){tiles.inputs, adjoints, get_lanewise_sums(emitter, storage, sums)});
    }
}

static Value load_and_clear(Emitter *emitter, Value address) {
    Value vector = emit_load(emitter, emitter->vector, address, 0);
    emit_store(emitter, LLVMConstNull(emitter->vector), address, 0);
    return vector;
}

static Value extract_lanes(Emitter *emitter, Value vector, int first, int count) {
    int indices[MAX_LANES];
    for (int i = 0; i < count; i++)
        indices[i] = first + i;
    return emit_shuffle(emitter, vector, vector, indices, count);
}

static void reduce_dense_columns(Emitter *emitter, AccumulatorLayout storage, Value sums,
                                 Value gradient) {
    int full = storage.dense / emitter->lanes;
    int remainder = storage.dense % emitter->lanes;
    if (full > 0) {
        Loop loop = loop_begin(emitter, full);
        Value vector = load_and_clear(
            emitter, emit_strided_offset(emitter, emitter->vector, sums, loop.index, 1));
        emit_accumulate(emitter, emit_convert(emitter, vector, emitter->f64),
                        emit_strided_offset(emitter, emitter->f64, gradient, loop.index,
                                            (size_t)emitter->lanes),
                        0);
        loop_end(emitter, loop);
    }
    if (remainder > 0) {
        Value vector =
            load_and_clear(emitter, emit_offset(emitter, emitter->vector, sums, (size_t)full));
        emit_accumulate(
            emitter,
            emit_convert(emitter, extract_lanes(emitter, vector, 0, remainder), emitter->f64),
            emit_offset(emitter, emitter->f64, gradient, (size_t)(storage.dense - remainder)), 0);
    }
}

static void reduce_lanewise_columns(Emitter *emitter, AccumulatorLayout storage, Value sums,
                                    Value gradient) {
    Loop loop = loop_begin(emitter, storage.lanewise);
    Value sum =
        load_and_clear(emitter, emit_strided_offset(emitter, emitter->vector, sums, loop.index, 1));
    for (int half = emitter->lanes / 2; half > 0; half /= 2) {
        Value lower = extract_lanes(emitter, sum, 0, half);
        sum = emit_add(emitter, lower, extract_lanes(emitter, sum, half, half));
    }
    emit_accumulate(emitter, emit_convert(emitter, sum, emitter->f64),
                    emit_strided_offset(emitter, emitter->f64, gradient, loop.index, 1), 0);
    loop_end(emitter, loop);
}

static Value emit_layer_reduction(Emitter *emitter, const Layout *layout, Layer layer) {
    AccumulatorLayout storage = get_accumulator_layout(emitter, layout, layer);
    Routine routine;
    if (!routine_begin(emitter, &routine, "pp", "reduce.%dx%d.%d", layer.inputs, layer.outputs,
                       storage.lanewise))
        return routine.function;
    Value sums = routine.arguments[0];
    Value lanewise = get_lanewise_sums(emitter, storage, sums);
    Loop row = loop_begin(emitter, storage.rows);
    Value gradient = emit_strided_offset(emitter, emitter->f64, routine.arguments[1], row.index,
                                         (size_t)layer.outputs);
    reduce_dense_columns(emitter, storage,
                         emit_strided_offset(emitter, emitter->vector, sums, row.index,
                                             (size_t)storage.dense_vectors),
                         gradient);
    if (storage.lanewise > 0)
        reduce_lanewise_columns(
            emitter, storage,
            emit_strided_offset(emitter, emitter->vector, lanewise, row.index,
                                (size_t)storage.lanewise),
            emit_offset(emitter, emitter->f64, gradient, (size_t)storage.dense));
    loop_end(emitter, row);
    return routine_end(emitter, &routine);
}

Value accumulator_emit_reduction(Emitter *emitter, const Layout *layout) {
    Routine routine;
    routine_begin(emitter, &routine, "pp", "reduce_gradient");
    Layer layer;
    for (int i = 0; get_trained_layer(layout, i, &layer); i++) {
        if (layer.outputs == 0)
            continue;
        Value sums = emit_offset(emitter, emitter->vector, routine.arguments[0],
                                 get_layer_offset(emitter, layout, layer.offset));
        Value gradient = emit_offset(emitter, emitter->f64, routine.arguments[1], layer.offset);
        emit_call(emitter, emit_layer_reduction(emitter, layout, layer), (Value[]){sums, gradient});
    }
    return routine_end(emitter, &routine);
}
