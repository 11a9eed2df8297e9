#include "backend/nvptx/sweep.h"

#include "backend/llvm/arithmetic.h"

// The tape holds the jets of U and D, then the saved values of each gate and hidden layer.
enum { TAPE_U, TAPE_D, TAPE_JET_COUNT };

static Architecture get_architecture(const DeviceSweep *sweep) {
    return sweep->context->layout->architecture;
}

static const NeuronRule *get_rule(const DeviceSweep *sweep, int rule_index) {
    return sweep_context_get_rule(sweep->context, sweep->space_index, rule_index);
}

static const NeuronRule *get_hidden_rule(const DeviceSweep *sweep) {
    return get_rule(sweep, sweep_context_get_hidden_rule(sweep->context));
}

static int count_gates(const DeviceSweep *sweep) {
    return sweep_context_count_gates(sweep->context);
}

// A jet has a vector for each of the thread's columns: jet[channel * points + point].
static int count_jet_vectors(const DeviceSweep *sweep) {
    return sweep->tile.channels * sweep->tile.points;
}

// The derivative channels of z, and the rule's saved values.
static int count_saved_vectors(const DeviceSweep *sweep) {
    return (sweep->tile.channels - 1 + get_hidden_rule(sweep)->saved.count) * sweep->tile.points;
}

static size_t count_tile_columns(const DeviceSweep *sweep) {
    return (size_t)sweep->tile.channels * (size_t)tile_count_points(&sweep->tile);
}

static int get_scratch_stride(const DeviceSweep *sweep) {
    return shared_matrix_choose_stride(sweep->tile.emitter, sweep->packed->layers[0].stride);
}

// The offset of the saved values of gate `slot`, or of hidden layer `slot` - the gate count.
static size_t get_tape_offset(const DeviceSweep *sweep, int slot) {
    int jets = count_gates(sweep) > 0 ? TAPE_JET_COUNT : 0;
    return (size_t)(jets * count_jet_vectors(sweep) + slot * count_saved_vectors(sweep)) *
           (size_t)sweep->tile.block.neurons;
}

DeviceSweep device_sweep_plan(SweepContext *context, const Packing *packing, int network,
                              const ChannelSpace *space, TileShape tile) {
    Emitter *emitter = context->emitter;
    Architecture architecture = context->layout->architecture;
    tile.channels = space->count;
    DeviceSweep sweep = {.context = context,
                         .network = &context->layout->networks[network],
                         .packed = &packing->networks[network],
                         .space_index = sweep_context_intern_space(context, space),
                         .tile = tile};
    sweep.name = arena_format(emitter->arena, "network%d_channels%d_points%d", network,
                              sweep.space_index, tile.points);
    size_t columns = count_tile_columns(&sweep);
    sweep.scratch_bytes =
        2 * columns * (size_t)get_scratch_stride(&sweep) * (size_t)emitter->real_bytes;
    sweep.feature_stride =
        shared_matrix_choose_stride(emitter, architecture.fourier + sweep.network->input_count);
    sweep.output_stride = shared_matrix_choose_stride(emitter, sweep.network->field_count);
    sweep.outputs = columns * (size_t)sweep.feature_stride;
    sweep.output_adjoints = sweep.outputs + columns * (size_t)sweep.output_stride;
    // Microtiles may read up to PACKING_MULTIPLE reals past the last row.
    sweep.buffer_size =
        sweep.output_adjoints + columns * (size_t)sweep.output_stride + PACKING_MULTIPLE;
    sweep.tape_size = get_tape_offset(&sweep, count_gates(&sweep) + architecture.depth);
    return sweep;
}

// A rule applied to one point. Unused jets are null.
typedef struct {
    Arithmetic arithmetic;
    const NeuronRule *rule;
    const Value *jets[JET_OUTPUT_ADJOINT + 1];
    int point, points;
} RuleScope;

static Value read_jet_local(Arithmetic *arithmetic, const Expr *symbol) {
    const RuleScope *scope = (const RuleScope *)arithmetic;
    int group = symbol->index / MAX_CHANNELS;
    int channel = symbol->index % MAX_CHANNELS;
    if (group > JET_OUTPUT_ADJOINT)
        return arithmetic_emit(arithmetic, scope->rule->definitions[group][channel]);
    return scope->jets[group][channel * scope->points + scope->point];
}

// A sweep routine under construction.
typedef struct {
    const DeviceSweep *sweep;
    Emitter *emitter;
    Routine routine;
    ThreadPosition position;
    bool jacobian;
} SweepBuilder;

enum { ARGUMENT_WEIGHTS, ARGUMENT_BUFFER, ARGUMENT_TAPE, ARGUMENT_RESULT, ARGUMENT_ROW_OFFSETS };

static LLVMTypeRef get_neuron_type(const SweepBuilder *builder) {
    return LLVMVectorType(builder->emitter->real, (unsigned)builder->sweep->tile.block.neurons);
}

static Value *make_zero_jet(const SweepBuilder *builder) {
    Value *jet = ARENA_ARRAY(builder->emitter->arena, Value, count_jet_vectors(builder->sweep));
    for (int i = 0; i < count_jet_vectors(builder->sweep); i++)
        jet[i] = LLVMConstNull(get_neuron_type(builder));
    return jet;
}

static RuleScope open_rule(const SweepBuilder *builder, const NeuronRule *rule, int point) {
    return (RuleScope){.arithmetic = {.emitter = builder->emitter,
                                      .type = get_neuron_type(builder),
                                      .symbol = read_jet_local},
                       .rule = rule,
                       .point = point,
                       .points = builder->sweep->tile.points};
}

static Value get_argument_element(const SweepBuilder *builder, int argument, size_t offset) {
    return emit_offset(builder->emitter, builder->emitter->real,
                       builder->routine.arguments[argument], offset);
}

static SharedMatrix get_buffer(const SweepBuilder *builder, size_t offset, int stride) {
    return (SharedMatrix){get_argument_element(builder, ARGUMENT_BUFFER, offset), stride};
}

static SharedMatrix get_features(const SweepBuilder *builder) {
    return get_buffer(builder, builder->sweep->features, builder->sweep->feature_stride);
}

// Scratch matrix 0 or 1.
static SharedMatrix get_scratch(const SweepBuilder *builder, Value index) {
    Emitter *emitter = builder->emitter;
    int stride = get_scratch_stride(builder->sweep);
    return (SharedMatrix){emit_strided_offset(emitter, emitter->real,
                                              simt_get_shared_memory(emitter, 0), index,
                                              count_tile_columns(builder->sweep) * (size_t)stride),
                          stride};
}

static void store_vectors(const SweepBuilder *builder, const Value *vectors, int count,
                          Value tape) {
    size_t neurons = (size_t)builder->sweep->tile.block.neurons;
    for (int i = 0; i < count; i++)
        simt_store_vector(builder->emitter, vectors[i], tape, (size_t)i * neurons);
}

static Value *load_vectors(const SweepBuilder *builder, int count, Value tape) {
    int neurons = builder->sweep->tile.block.neurons;
    Value *vectors = ARENA_ARRAY(builder->emitter->arena, Value, count);
    for (int i = 0; i < count; i++)
        vectors[i] = simt_load_vector(builder->emitter, neurons, tape, (size_t)i * (size_t)neurons);
    return vectors;
}

static Value get_gate_jet_address(const SweepBuilder *builder, int jet) {
    const DeviceSweep *sweep = builder->sweep;
    return get_argument_element(builder, ARGUMENT_TAPE,
                                (size_t)(jet * count_jet_vectors(sweep)) *
                                    (size_t)sweep->tile.block.neurons);
}

static Value get_gate_tape(const SweepBuilder *builder, int gate) {
    return get_argument_element(builder, ARGUMENT_TAPE, get_tape_offset(builder->sweep, gate));
}

static Value get_hidden_tape(const SweepBuilder *builder, Value layer) {
    const DeviceSweep *sweep = builder->sweep;
    return emit_strided_offset(builder->emitter, builder->emitter->real,
                               get_gate_tape(builder, count_gates(sweep)), layer,
                               get_tape_offset(sweep, 1) - get_tape_offset(sweep, 0));
}

// A layer's offsets, which depend on the loop index in hidden layers 1 and later.
typedef struct {
    const PackedLayer *packed;
    Value index; // counted from `packed`
} LayerReference;

static LayerReference refer_to_layer(const SweepBuilder *builder, const PackedLayer *packed) {
    return (LayerReference){packed, emit_index(builder->emitter, 0)};
}

// `offset` is that of `layer.packed`'s matrix or bias.
static Value get_packed_address(const SweepBuilder *builder, int argument, LayerReference layer,
                                size_t offset) {
    const PackedLayer *packed = layer.packed;
    return emit_strided_offset(builder->emitter, builder->emitter->real,
                               get_argument_element(builder, argument, offset), layer.index,
                               packed->bias + (size_t)packed->stride - packed->matrix);
}

static Value *emit_affine_map(const SweepBuilder *builder, LayerReference layer,
                              SharedMatrix inputs) {
    Emitter *emitter = builder->emitter;
    const TileShape *tile = &builder->sweep->tile;
    Value biases = get_packed_address(builder, ARGUMENT_WEIGHTS, layer, layer.packed->bias);
    Value bias = simt_load_constant_vector(
        emitter, tile->block.neurons,
        simt_get_element(emitter, emitter->real, biases, builder->position.first_neuron), 0);
    Value *z = make_zero_jet(builder);
    for (int point = 0; point < tile->points; point++)
        z[point] = bias;
    tile_multiply(tile, builder->position, inputs,
                  get_packed_address(builder, ARGUMENT_WEIGHTS, layer, layer.packed->matrix),
                  layer.packed->layer.inputs, z);
    return z;
}

// Returns the output jet, and saves the derivative channels of z, then the rule's saved values, on
// `tape`.
static Value *emit_rule_forward(const SweepBuilder *builder, const NeuronRule *rule, const Value *z,
                                Value *const gates[2], Value tape) {
    const DeviceSweep *sweep = builder->sweep;
    int channels = sweep->tile.channels, points = sweep->tile.points;
    Value *output = make_zero_jet(builder);
    Value *saved = ARENA_ARRAY(builder->emitter->arena, Value, count_saved_vectors(sweep));
    for (int i = points; i < count_jet_vectors(sweep); i++)
        saved[i - points] = z[i];
    for (int point = 0; point < points; point++) {
        RuleScope scope = open_rule(builder, rule, point);
        scope.jets[JET_Z] = z;
        scope.jets[JET_U] = gates[TAPE_U];
        scope.jets[JET_D] = gates[TAPE_D];
        for (int c = 0; c < channels; c++)
            output[c * points + point] = arithmetic_emit(&scope.arithmetic, rule->outputs[c]);
        for (int i = 0; i < rule->saved.count; i++)
            saved[(channels - 1 + i) * points + point] =
                arithmetic_emit(&scope.arithmetic, rule->saved.items[i]);
    }
    store_vectors(builder, saved, count_saved_vectors(sweep), tape);
    return output;
}

// The Fourier layer is not trained, so one thread computes each feature of each point.
static void emit_fourier_features(const SweepBuilder *builder) {
    const DeviceSweep *sweep = builder->sweep;
    Emitter *emitter = builder->emitter;
    LLVMTypeRef real = emitter->real;
    PackedLayer packed = sweep->packed->fourier;
    int channels = sweep->tile.channels, points = tile_count_points(&sweep->tile);
    size_t channel_stride = (size_t)points * (size_t)sweep->feature_stride;
    StridedLoop items = block_loop_begin(emitter, points * packed.layer.outputs,
                                         block_shape_count_threads(sweep->tile.block));
    IndexDivision item =
        index_divide(emitter, items.index, emit_index(emitter, (size_t)packed.layer.outputs));
    Value features = shared_matrix_get_row(emitter, get_features(builder), item.quotient);
    Value weights = simt_get_element(emitter, real, builder->routine.arguments[ARGUMENT_WEIGHTS],
                                     item.remainder);

    Value *z = ARENA_ARRAY(emitter->arena, Value, channels);
    z[0] = simt_load_constant_vector(emitter, 1, weights, packed.bias);
    for (int c = 1; c < channels; c++)
        z[c] = LLVMConstNull(LLVMTypeOf(z[0]));
    for (size_t i = 0; i < (size_t)packed.layer.inputs; i++) {
        Value weight = simt_load_constant_vector(emitter, 1, weights,
                                                 packed.matrix + i * (size_t)packed.stride);
        for (int c = 0; c < channels; c++) {
            Value input =
                simt_load_vector(emitter, 1, features,
                                 (size_t)c * channel_stride + (size_t)packed.layer.outputs + i);
            z[c] = emit_add(emitter, z[c], emit_multiply(emitter, weight, input));
        }
    }
    RuleScope scope = open_rule(builder, get_rule(sweep, FOURIER_RULE), 0);
    scope.arithmetic.type = LLVMTypeOf(z[0]);
    scope.points = 1;
    scope.jets[JET_Z] = z;
    Value feature = simt_get_element(emitter, real, features, item.remainder);
    for (int c = 0; c < channels; c++)
        simt_store_vector(emitter, arithmetic_emit(&scope.arithmetic, scope.rule->outputs[c]),
                          feature, (size_t)c * channel_stride);
    strided_loop_end(emitter, items);
    simt_emit_barrier(emitter);
}

// The output layer has few neurons, so one thread computes each field of each column.
static void emit_output_layer(const SweepBuilder *builder, SharedMatrix inputs) {
    enum { LANES = 4 };
    const DeviceSweep *sweep = builder->sweep;
    Emitter *emitter = builder->emitter;
    LLVMTypeRef real = emitter->real;
    PackedLayer packed = sweep->packed->layers[get_architecture(sweep).depth];
    size_t columns = count_tile_columns(sweep);
    StridedLoop items = block_loop_begin(emitter, (int)columns * packed.layer.outputs,
                                         block_shape_count_threads(sweep->tile.block));
    IndexDivision item = index_divide(emitter, items.index, emit_index(emitter, columns));
    Value field = item.quotient, column = item.remainder;
    Value row = shared_matrix_get_row(emitter, inputs, column);
    Value weights = emit_strided_offset(
        emitter, real, get_argument_element(builder, ARGUMENT_WEIGHTS, packed.transposed), field,
        (size_t)round_up(packed.layer.inputs, PACKING_MULTIPLE));
    Value bias = emit_load(
        emitter, real,
        simt_get_element(emitter, real,
                         get_argument_element(builder, ARGUMENT_WEIGHTS, packed.bias), field),
        0);
    Value sums = LLVMConstNull(LLVMVectorType(real, LANES));
    for (size_t k = 0; k < (size_t)packed.layer.inputs; k += LANES)
        sums = emit_add(emitter, sums,
                        emit_multiply(emitter, simt_load_vector(emitter, LANES, row, k),
                                      simt_load_constant_vector(emitter, LANES, weights, k)));
    Value is_value = index_compare(emitter, LLVMIntULT, column,
                                   emit_index(emitter, (size_t)tile_count_points(&sweep->tile)));
    Value sum = LLVMBuildSelect(emitter->builder, is_value, bias, LLVMConstNull(real), "");
    for (size_t lane = 0; lane < LANES; lane++)
        sum = emit_add(
            emitter, sum,
            LLVMBuildExtractElement(emitter->builder, sums, emit_index(emitter, lane), ""));
    Value outputs = shared_matrix_get_row(
        emitter, get_buffer(builder, sweep->outputs, sweep->output_stride), column);
    emit_store(emitter, sum, simt_get_element(emitter, real, outputs, field), 0);
    strided_loop_end(emitter, items);
}

// Layers alternate between the two scratch matrices, so that each needs only one barrier.
static SharedMatrix share_layer_output(const SweepBuilder *builder, const Value *output,
                                       Value layer) {
    Emitter *emitter = builder->emitter;
    SharedMatrix matrix =
        get_scratch(builder, LLVMBuildAnd(emitter->builder, layer, emit_index(emitter, 1), ""));
    tile_store(&builder->sweep->tile, builder->position, output, matrix);
    simt_emit_barrier(emitter);
    return matrix;
}

Value device_sweep_emit_forward(const DeviceSweep *sweep) {
    Emitter *emitter = sweep->context->emitter;
    SweepBuilder builder = {.sweep = sweep, .emitter = emitter};
    if (!routine_begin(emitter, &builder.routine, "135", "%s_forward", sweep->name))
        return builder.routine.function;
    builder.position = tile_get_thread_position(&sweep->tile);
    const PackedNetwork *packed = sweep->packed;
    int depth = get_architecture(sweep).depth;
    simt_emit_barrier(emitter);
    if (packed->fourier.layer.outputs > 0)
        emit_fourier_features(&builder);

    Value *gates[2] = {};
    for (int gate = 0; gate < count_gates(sweep); gate++) {
        Value *z = emit_affine_map(&builder, refer_to_layer(&builder, &packed->gates[gate]),
                                   get_features(&builder));
        gates[gate] = emit_rule_forward(&builder, get_rule(sweep, get_gate_rule(gate)), z, gates,
                                        get_gate_tape(&builder, gate));
        store_vectors(&builder, gates[gate], count_jet_vectors(sweep),
                      get_gate_jet_address(&builder, gate));
    }
    Value *z = emit_affine_map(&builder, refer_to_layer(&builder, &packed->layers[0]),
                               get_features(&builder));
    Value *output = emit_rule_forward(&builder, get_hidden_rule(sweep), z, gates,
                                      get_hidden_tape(&builder, emit_index(emitter, 0)));
    if (depth > 1) {
        Loop loop = loop_begin(emitter, depth - 1);
        Value *phis = loop_add_phis(emitter, loop, output, count_jet_vectors(sweep));
        z = emit_affine_map(&builder, (LayerReference){&packed->layers[1], loop.index},
                            share_layer_output(&builder, output, loop.index));
        Value layer = index_add(emitter, loop.index, emit_index(emitter, 1));
        output = emit_rule_forward(&builder, get_hidden_rule(sweep), z, gates,
                                   get_hidden_tape(&builder, layer));
        loop_end_with_phis(emitter, loop, phis, output, count_jet_vectors(sweep));
    }
    emit_output_layer(&builder,
                      share_layer_output(&builder, output, emit_index(emitter, (size_t)depth - 1)));
    simt_emit_barrier(emitter);
    return routine_end(emitter, &builder.routine);
}

// A rule's scope for each point, with its saved values and its gates loaded from the tape.
static RuleScope *restore_rule(const SweepBuilder *builder, const NeuronRule *rule, Value tape) {
    const DeviceSweep *sweep = builder->sweep;
    int channels = sweep->tile.channels, points = sweep->tile.points;
    const Value *saved = load_vectors(builder, count_saved_vectors(sweep), tape);
    Value *z = make_zero_jet(builder);
    for (int i = points; i < count_jet_vectors(sweep); i++)
        z[i] = saved[i - points];
    const Value *jets[JET_INPUT_COUNT] = {z};
    for (int input = JET_U; input < rule->input_count; input++)
        jets[input] = load_vectors(builder, count_jet_vectors(sweep),
                                   get_gate_jet_address(builder, input - JET_U));

    RuleScope *scopes = ARENA_ARRAY(builder->emitter->arena, RuleScope, points);
    for (int point = 0; point < points; point++) {
        scopes[point] = open_rule(builder, rule, point);
        for (int input = 0; input < JET_INPUT_COUNT; input++)
            scopes[point].jets[input] = jets[input];
        for (int i = 0; i < rule->saved.count; i++)
            arithmetic_bind(&scopes[point].arithmetic, rule->saved.items[i],
                            saved[(channels - 1 + i) * points + point]);
    }
    return scopes;
}

static Value *recompute_output(const SweepBuilder *builder, const NeuronRule *rule, Value tape) {
    int points = builder->sweep->tile.points;
    RuleScope *scopes = restore_rule(builder, rule, tape);
    Value *output = make_zero_jet(builder);
    for (int i = 0; i < count_jet_vectors(builder->sweep); i++)
        output[i] = arithmetic_emit(&scopes[i % points].arithmetic, rule->outputs[i / points]);
    return output;
}

// `adjoints` has a jet for each input of the rules. Sets that of z, and adds to those of U and D.
static void emit_rule_reverse(const SweepBuilder *builder, const NeuronRule *rule, Value tape,
                              const Value *output_adjoint, Value *adjoints) {
    const DeviceSweep *sweep = builder->sweep;
    int points = sweep->tile.points;
    RuleScope *scopes = restore_rule(builder, rule, tape);
    for (int point = 0; point < points; point++) {
        scopes[point].jets[JET_OUTPUT_ADJOINT] = output_adjoint;
        for (int input = 0; input < rule->input_count; input++)
            for (int c = 0; c < sweep->tile.channels; c++) {
                Value *adjoint = &adjoints[input * count_jet_vectors(sweep) + c * points + point];
                Value term = arithmetic_emit(&scopes[point].arithmetic, rule->adjoints[input][c]);
                *adjoint = input == JET_Z ? term : emit_add(builder->emitter, *adjoint, term);
            }
    }
}

static void emit_weight_derivatives(const SweepBuilder *builder, LayerReference layer,
                                    SharedMatrix inputs, SharedMatrix adjoints) {
    Emitter *emitter = builder->emitter;
    const PackedLayer *packed = layer.packed;
    const Value *arguments = builder->routine.arguments;
    LayerMatrices matrices = {inputs, adjoints, packed->layer.inputs, packed->layer.outputs};
    if (!builder->jacobian) {
        tile_accumulate_gradient(
            &builder->sweep->tile, matrices,
            get_packed_address(builder, ARGUMENT_RESULT, layer, packed->matrix),
            get_packed_address(builder, ARGUMENT_RESULT, layer, packed->bias), packed->stride);
        return;
    }
    Value first =
        emit_offset(emitter, emitter->f64, arguments[ARGUMENT_RESULT], packed->layer.offset);
    tile_accumulate_jacobian(
        &builder->sweep->tile, matrices,
        emit_strided_offset(emitter, emitter->f64, first, layer.index, layer_size(packed->layer)),
        arguments[ARGUMENT_ROW_OFFSETS]);
}

// Given the pre-activation adjoints of `next`, differentiates its weights, and continues through
// hidden layer `layer`, which precedes it.
static void emit_layer_reverse(const SweepBuilder *builder, Value layer, LayerReference next,
                               SharedMatrix next_adjoints, Value *adjoints) {
    const DeviceSweep *sweep = builder->sweep;
    Emitter *emitter = builder->emitter;
    const NeuronRule *rule = get_hidden_rule(sweep);
    Value tape = get_hidden_tape(builder, layer);
    SharedMatrix inputs = get_scratch(builder, emit_index(emitter, 0));
    tile_store(&sweep->tile, builder->position, recompute_output(builder, rule, tape), inputs);
    simt_emit_barrier(emitter);
    emit_weight_derivatives(builder, next, inputs, next_adjoints);

    int depth = next.packed->layer.outputs;
    Value transposed = emit_strided_offset(
        emitter, emitter->real,
        get_argument_element(builder, ARGUMENT_WEIGHTS, next.packed->transposed), next.index,
        (size_t)depth * (size_t)sweep->packed->layers[0].stride);
    Value *output_adjoint = make_zero_jet(builder);
    tile_multiply(&sweep->tile, builder->position, next_adjoints, transposed, depth,
                  output_adjoint);
    emit_rule_reverse(builder, rule, tape, output_adjoint, adjoints);
    simt_emit_barrier(emitter);
}

// A layer that reads the features. `scratch_index` must alternate between calls.
static void emit_first_layer_reverse(const SweepBuilder *builder, const PackedLayer *packed,
                                     const Value *z_adjoint, int scratch_index) {
    SharedMatrix matrix =
        share_layer_output(builder, z_adjoint, emit_index(builder->emitter, (size_t)scratch_index));
    emit_weight_derivatives(builder, refer_to_layer(builder, packed), get_features(builder),
                            matrix);
}

Value device_sweep_emit_reverse(const DeviceSweep *sweep, bool jacobian) {
    Emitter *emitter = sweep->context->emitter;
    SweepBuilder builder = {.sweep = sweep, .emitter = emitter, .jacobian = jacobian};
    if (!routine_begin(emitter, &builder.routine, jacobian ? "13513" : "1351", "%s_%s", sweep->name,
                       jacobian ? "jacobian" : "gradient"))
        return builder.routine.function;
    builder.position = tile_get_thread_position(&sweep->tile);
    const PackedNetwork *packed = sweep->packed;
    int depth = get_architecture(sweep).depth;
    int jet_size = count_jet_vectors(sweep);
    int adjoint_count = (1 + count_gates(sweep)) * jet_size;
    Value *adjoints = ARENA_ARRAY(emitter->arena, Value, adjoint_count);
    for (int i = 0; i < adjoint_count; i++)
        adjoints[i] = LLVMConstNull(get_neuron_type(&builder));

    emit_layer_reverse(&builder, emit_index(emitter, (size_t)depth - 1),
                       refer_to_layer(&builder, &packed->layers[depth]),
                       get_buffer(&builder, sweep->output_adjoints, sweep->output_stride),
                       adjoints);
    if (depth > 1) {
        Loop loop = loop_begin(emitter, depth - 1);
        Value *phis = loop_add_phis(emitter, loop, adjoints, adjoint_count);
        Value layer =
            LLVMBuildSub(emitter->builder, emit_index(emitter, (size_t)depth - 2), loop.index, "");
        SharedMatrix next_adjoints = get_scratch(&builder, emit_index(emitter, 1));
        tile_store(&sweep->tile, builder.position, adjoints, next_adjoints);
        emit_layer_reverse(&builder, layer, (LayerReference){&packed->layers[1], layer},
                           next_adjoints, adjoints);
        loop_end_with_phis(emitter, loop, phis, adjoints, adjoint_count);
    }
    emit_first_layer_reverse(&builder, &packed->layers[0], adjoints, 0);
    for (int gate = count_gates(sweep); gate-- > 0;) {
        emit_rule_reverse(&builder, get_rule(sweep, get_gate_rule(gate)),
                          get_gate_tape(&builder, gate), adjoints + (JET_U + gate) * jet_size,
                          adjoints);
        emit_first_layer_reverse(&builder, &packed->gates[gate], adjoints, gate);
    }
    simt_emit_barrier(emitter);
    return routine_end(emitter, &builder.routine);
}
