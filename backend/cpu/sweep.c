#include "backend/cpu/sweep.h"

#include "backend/cpu/accumulator.h"
#include "backend/cpu/products.h"

static Architecture get_architecture(const Sweep *sweep) {
    return sweep->context->layout->architecture;
}

static int count_row_vectors(const Sweep *sweep) {
    return sweep->channels * sweep->vectors;
}

static NeuronTile get_neuron_tile(const Sweep *sweep, int rule_index) {
    static const char *const names[] = {"activate", "difference", "gate", "fourier"};
    SweepContext *context = sweep->context;
    Architecture architecture = get_architecture(sweep);
    bool fourier = rule_index == FOURIER_RULE;
    return (NeuronTile){
        sweep_context_get_rule(context, sweep->space_index, rule_index),
        arena_format(context->emitter->arena, "%s%d", names[rule_index], sweep->space_index),
        fourier ? architecture.fourier : architecture.width,
        sweep->channels,
        sweep->vectors,
        sweep->saves_activations && !fourier};
}

static size_t reserve_buffer(Sweep *sweep, int rows, int vectors) {
    size_t start = sweep->size;
    sweep->size += (size_t)rows * (size_t)vectors;
    return start;
}

static LayerBuffers reserve_layer(Sweep *sweep, int rule) {
    int width = get_architecture(sweep).width;
    LayerBuffers buffers;
    buffers.z = reserve_buffer(sweep, width, count_row_vectors(sweep));
    buffers.saved =
        reserve_buffer(sweep, width, neurons_count_saved_vectors(get_neuron_tile(sweep, rule)));
    buffers.out = reserve_buffer(sweep, width + 1, count_row_vectors(sweep));
    return buffers;
}

static void reserve_adjoints(Sweep *sweep) {
    int width = get_architecture(sweep).width;
    int outputs = sweep->network->field_count;
    sweep->output_adjoints = reserve_buffer(sweep, outputs, count_row_vectors(sweep));
    sweep->z_adjoint = reserve_buffer(sweep, width, count_row_vectors(sweep));
    for (int gate = 0; gate < sweep_context_count_gates(sweep->context); gate++)
        sweep->gate_adjoints[gate] = reserve_buffer(sweep, width, count_row_vectors(sweep));
    // The transposed adjoints are dead before the next layer's are computed, so the buffers alias.
    sweep->adjoint = sweep->scratch = sweep->size;
    sweep->size += accumulator_count_scratch_vectors(
        sweep->context->emitter, width > outputs ? width : outputs, count_row_vectors(sweep));
}

Sweep sweep_plan(SweepContext *context, const NetworkCall *call, int vectors,
                 bool saves_activations) {
    Arena *arena = context->emitter->arena;
    Architecture architecture = context->layout->architecture;
    Sweep sweep = {.context = context,
                   .network = &context->layout->networks[call->network],
                   .space_index = sweep_context_intern_space(context, call->space),
                   .channels = call->space->count,
                   .vectors = vectors,
                   .saves_activations = saves_activations,
                   .hidden = ARENA_ARRAY(arena, LayerBuffers, architecture.depth)};
    sweep.pattern = input_pattern_create(arena, sweep.network, call);
    bool is_sparse = layer_has_sparse_inputs(context->layout, sweep.network->layers[0]);
    sweep.name = arena_format(arena, "network%d.channels%dx%d%s%s", call->network,
                              sweep.space_index, vectors, is_sparse ? sweep.pattern.name : "",
                              saves_activations ? ".save" : "");
    sweep.features = reserve_buffer(&sweep, architecture.fourier, count_row_vectors(&sweep));
    sweep.inputs =
        reserve_buffer(&sweep, sweep.network->input_count + 1, count_row_vectors(&sweep));
    sweep.fourier.z = reserve_buffer(&sweep, architecture.fourier, count_row_vectors(&sweep));
    sweep.fourier.out = sweep.features;
    for (int gate = 0; gate < sweep_context_count_gates(context); gate++)
        sweep.gates[gate] = reserve_layer(&sweep, get_gate_rule(gate));
    for (int i = 0; i < architecture.depth; i++)
        sweep.hidden[i] = saves_activations || i == 0
                              ? reserve_layer(&sweep, sweep_context_get_hidden_rule(context))
                              : sweep.hidden[0];
    sweep.outputs = reserve_buffer(&sweep, sweep.network->field_count, count_row_vectors(&sweep));
    if (saves_activations)
        reserve_adjoints(&sweep);
    return sweep;
}

// A sweep routine under construction.
typedef struct {
    const Sweep *sweep;
    Emitter *emitter;
    Routine routine;
    SweepProduct product;
} SweepBuilder;

static Value get_buffer(const SweepBuilder *builder, size_t offset) {
    return emit_offset(builder->emitter, builder->emitter->vector, builder->routine.arguments[1],
                       offset);
}

static Value get_layer_weights(const SweepBuilder *builder, Layer layer) {
    return emit_offset(builder->emitter, builder->emitter->real, builder->routine.arguments[0],
                       layer.offset);
}

// A bias is the weight of one more input, whose value is 1 and whose derivatives are 0.
static Value emit_bias_row_routine(Emitter *emitter, int channels, int vectors) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "p", "bias_row.%dx%d", channels, vectors))
        return routine.function;
    for (int k = 0; k < channels * vectors; k++)
        emit_store(emitter, emit_float_constant(emitter->vector, k < vectors), routine.arguments[0],
                   (size_t)k);
    return routine_end(emitter, &routine);
}

static void emit_affine_map(const SweepBuilder *builder, Layer layer, size_t in, size_t out) {
    const Sweep *sweep = builder->sweep;
    emit_call(builder->emitter,
              emit_bias_row_routine(builder->emitter, sweep->channels, sweep->vectors),
              (Value[]){get_buffer(builder,
                                   in + (size_t)layer.inputs * (size_t)count_row_vectors(sweep))});
    Product product = {layer.outputs, layer.inputs + 1, count_row_vectors(sweep), 1, layer.outputs,
                       false};
    Value routine =
        layer_has_sparse_inputs(sweep->context->layout, layer)
            ? sparse_inputs_emit_product(builder->emitter, sweep->pattern, layer, sweep->vectors)
            : product_emit_routine(builder->emitter, product);
    emit_call(builder->emitter, routine,
              (Value[]){get_layer_weights(builder, layer), get_buffer(builder, in),
                        get_buffer(builder, out)});
}

static void emit_layer_forward(const SweepBuilder *builder, Layer layer, int rule, size_t in,
                               LayerBuffers buffers) {
    const Sweep *sweep = builder->sweep;
    emit_affine_map(builder, layer, in, buffers.z);
    emit_call(
        builder->emitter, neurons_emit_forward(builder->emitter, get_neuron_tile(sweep, rule)),
        (Value[]){get_buffer(builder, buffers.z), get_buffer(builder, buffers.saved),
                  get_buffer(builder, sweep->gates[0].out),
                  get_buffer(builder, sweep->gates[1].out), get_buffer(builder, buffers.out)});
}

static size_t get_layer_input(const Sweep *sweep, int layer) {
    return layer == 0 ? sweep->features : sweep->hidden[layer - 1].out;
}

Value sweep_emit_forward(const Sweep *sweep) {
    SweepBuilder builder = {.sweep = sweep, .emitter = sweep->context->emitter};
    if (!routine_begin(builder.emitter, &builder.routine, "pp", "%s.forward", sweep->name))
        return builder.routine.function;
    const Network *network = sweep->network;
    int depth = get_architecture(sweep).depth;
    if (network->fourier.outputs > 0)
        emit_layer_forward(&builder, network->fourier, FOURIER_RULE, sweep->inputs, sweep->fourier);
    for (int gate = 0; gate < sweep_context_count_gates(sweep->context); gate++)
        emit_layer_forward(&builder, network->gates[gate], get_gate_rule(gate), sweep->features,
                           sweep->gates[gate]);
    for (int i = 0; i < depth; i++)
        emit_layer_forward(&builder, network->layers[i],
                           sweep_context_get_hidden_rule(sweep->context), get_layer_input(sweep, i),
                           sweep->hidden[i]);
    emit_affine_map(&builder, network->layers[depth], get_layer_input(sweep, depth),
                    sweep->outputs);
    return routine_end(builder.emitter, &builder.routine);
}

static void emit_weight_derivatives(const SweepBuilder *builder, Layer layer, size_t in,
                                    size_t adjoints) {
    const Sweep *sweep = builder->sweep;
    Emitter *emitter = builder->emitter;
    const Value *arguments = builder->routine.arguments;
    if (builder->product == SWEEP_GRADIENT) {
        LayerTiles tiles = {get_buffer(builder, in), get_buffer(builder, adjoints),
                            get_buffer(builder, sweep->scratch), count_row_vectors(sweep),
                            sweep->pattern};
        accumulator_emit_update(emitter, sweep->context->layout, layer, tiles, arguments[2]);
        return;
    }
    LaneProduct product = {layer.inputs + 1,
                           layer.outputs,
                           sweep->channels,
                           sweep->vectors,
                           builder->product == SWEEP_ADD_JACOBIAN,
                           true};
    Value rows =
        emit_strided_offset(emitter, emitter->f64, arguments[2], arguments[3], layer.offset);
    emit_call(emitter, lane_product_emit_routine(emitter, product),
              (Value[]){get_buffer(builder, in), get_buffer(builder, adjoints), rows, arguments[3],
                        arguments[4], emit_index(emitter, layer.offset)});
}

static void emit_input_adjoints(const SweepBuilder *builder, Layer layer, size_t adjoints) {
    const Sweep *sweep = builder->sweep;
    Product product = {layer.inputs, layer.outputs, count_row_vectors(sweep), layer.outputs, 1,
                       false};
    emit_call(builder->emitter, product_emit_routine(builder->emitter, product),
              (Value[]){get_layer_weights(builder, layer), get_buffer(builder, adjoints),
                        get_buffer(builder, sweep->adjoint)});
}

static void emit_layer_reverse(const SweepBuilder *builder, Layer layer, int rule, size_t in,
                               LayerBuffers buffers, size_t output_adjoint) {
    const Sweep *sweep = builder->sweep;
    emit_call(builder->emitter,
              neurons_emit_reverse(builder->emitter, get_neuron_tile(sweep, rule)),
              (Value[]){get_buffer(builder, buffers.z), get_buffer(builder, buffers.saved),
                        get_buffer(builder, sweep->gates[0].out),
                        get_buffer(builder, sweep->gates[1].out),
                        get_buffer(builder, output_adjoint), get_buffer(builder, sweep->z_adjoint),
                        get_buffer(builder, sweep->gate_adjoints[0]),
                        get_buffer(builder, sweep->gate_adjoints[1])});
    emit_weight_derivatives(builder, layer, in, sweep->z_adjoint);
}

Value sweep_emit_reverse(const Sweep *sweep, SweepProduct product) {
    static const char *const names[] = {"gradient", "jacobian", "add_jacobian"};
    SweepBuilder builder = {.sweep = sweep, .emitter = sweep->context->emitter, .product = product};
    if (!routine_begin(builder.emitter, &builder.routine,
                       product == SWEEP_GRADIENT ? "ppp" : "pppip", "%s.%s", sweep->name,
                       names[product]))
        return builder.routine.function;
    const Layer *layers = sweep->network->layers;
    int depth = get_architecture(sweep).depth;
    if (sweep_context_count_gates(sweep->context) > 0)
        emit_zero_fill(builder.emitter, get_buffer(&builder, sweep->gate_adjoints[0]),
                       2 * (sweep->gate_adjoints[1] - sweep->gate_adjoints[0]) *
                           (size_t)builder.emitter->target->level->vector_bytes);
    emit_weight_derivatives(&builder, layers[depth], get_layer_input(sweep, depth),
                            sweep->output_adjoints);
    for (int i = depth; i-- > 0;) {
        emit_input_adjoints(&builder, layers[i + 1],
                            i + 1 == depth ? sweep->output_adjoints : sweep->z_adjoint);
        emit_layer_reverse(&builder, layers[i], sweep_context_get_hidden_rule(sweep->context),
                           get_layer_input(sweep, i), sweep->hidden[i], sweep->adjoint);
    }
    for (int gate = sweep_context_count_gates(sweep->context); gate-- > 0;)
        emit_layer_reverse(&builder, sweep->network->gates[gate], get_gate_rule(gate),
                           sweep->features, sweep->gates[gate], sweep->gate_adjoints[gate]);
    return routine_end(builder.emitter, &builder.routine);
}
