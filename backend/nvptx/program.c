#include "backend/nvptx/program.h"

#include "backend/llvm/arithmetic.h"

#include <stddef.h>

static int count_unknowns(const SweepContext *context) {
    return (int)(context->layout->trained_count - context->layout->first_unknown);
}

static bool reads_unknown(const Plan *plan, int unknown) {
    return !expr_is(plan->unknown_adjoints[unknown], 0);
}

static size_t reserve_shared(Program *program, size_t bytes) {
    size_t start = program->shared_bytes;
    program->shared_bytes += (bytes + 15) / 16 * 16;
    return start;
}

static int choose_points_per_thread(const Plan *plan, BlockShape block) {
    int channels = 1;
    for (int i = 0; i < plan->network_call_count; i++)
        if (plan->network_calls[i].space->count > channels)
            channels = plan->network_calls[i].space->count;
    int points = channels < block.columns ? block.columns / channels : 1;
    return points < block.neuron_groups ? points : block.neuron_groups; // a thread for each point
}

Program program_plan(SweepContext *context, const Packing *packing, const Plan *plan,
                     BlockShape block) {
    Emitter *emitter = context->emitter;
    TileShape tile = {emitter, block, 0, choose_points_per_thread(plan, block)};
    Program program = {.plan = plan,
                       .sweeps = ARENA_ARRAY(emitter->arena, DeviceSweep, plan->network_call_count),
                       .tile_points = tile_count_points(&tile),
                       .buffers = ARENA_ARRAY(emitter->arena, size_t, plan->network_call_count)};
    size_t scratch_bytes = 0;
    for (int i = 0; i < plan->network_call_count; i++) {
        const NetworkCall *call = &plan->network_calls[i];
        program.sweeps[i] = device_sweep_plan(context, packing, call->network, call->space, tile);
        program.tape_size += program.sweeps[i].tape_size;
        if (program.sweeps[i].scratch_bytes > scratch_bytes)
            scratch_bytes = program.sweeps[i].scratch_bytes;
    }
    reserve_shared(&program, scratch_bytes);
    for (int i = 0; i < plan->network_call_count; i++)
        program.buffers[i] =
            reserve_shared(&program, program.sweeps[i].buffer_size * (size_t)emitter->real_bytes);
    size_t sum_count = 1;
    for (int k = 0; k < count_unknowns(context); k++)
        sum_count += reads_unknown(plan, k);
    size_t row_bytes = (size_t)program.tile_points * sizeof(double);
    program.row_offsets = reserve_shared(&program, row_bytes);
    program.point_sums = reserve_shared(&program, sum_count * row_bytes);
    return program;
}

// One program of the kernel under construction.
typedef struct {
    Emitter *emitter;
    const SweepKernelSpec *spec;
    const Program *program;
    Value arguments, batch; // the SweepArguments, and this block's DeviceBatch
    Value tape, thread, partials;
    Value is_valid;           // false where the thread repeats the batch's last point
    Value columns, first_row; // of the thread's point
} ProgramBuilder;

#define LOAD_ARGUMENT(kind, builder, member)                                                       \
    LOAD_##kind((builder)->emitter, (builder)->arguments, SweepArguments, member)
#define LOAD_BATCH(kind, builder, member)                                                          \
    LOAD_##kind((builder)->emitter, (builder)->batch, DeviceBatch, member)

static Value has_mode(const ProgramBuilder *builder, SweepMode mode) {
    return index_compare(builder->emitter, LLVMIntEQ, LOAD_ARGUMENT(INDEX, builder, mode),
                         emit_index(builder->emitter, mode));
}

static Value emit_select(const ProgramBuilder *builder, Value condition, Value a, Value b) {
    return LLVMBuildSelect(builder->emitter->builder, condition, a, b, "");
}

static Value emit_double(const ProgramBuilder *builder, double value) {
    return emit_float_constant(builder->emitter->f64, value);
}

// The SplitMix64 output function.
static Value emit_hash(Emitter *emitter, Value seed, Value index) {
    static const struct {
        uint64_t shift, multiplier;
    } ROUNDS[] = {{30, 0xbf58476d1ce4e5b9U}, {27, 0x94d049bb133111ebU}, {31, 1}};
    Value bits = index_add(emitter, seed, index_scale(emitter, index, 0x9e3779b97f4a7c15U));
    for (size_t i = 0; i < COUNT_OF(ROUNDS); i++) {
        Value high =
            LLVMBuildLShr(emitter->builder, bits, emit_index(emitter, ROUNDS[i].shift), "");
        bits = index_scale(emitter, LLVMBuildXor(emitter->builder, bits, high, ""),
                           ROUNDS[i].multiplier);
    }
    return bits;
}

static void locate_point(ProgramBuilder *builder, Value tile) {
    Emitter *emitter = builder->emitter;
    const Plan *plan = builder->program->plan;
    Value point =
        index_add(emitter, index_scale(emitter, tile, (size_t)builder->program->tile_points),
                  builder->thread);
    Value count = LOAD_BATCH(INDEX, builder, point_count);
    builder->is_valid = index_compare(emitter, LLVMIntULT, point, count);
    point = emit_select(builder, builder->is_valid, point,
                        LLVMBuildSub(emitter->builder, count, emit_index(emitter, 1), ""));
    point = index_add(emitter, point, LOAD_BATCH(INDEX, builder, first_point));

    // Lemire's multiply-shift maps 32 random bits to [0, pool_count).
    Value pool_count = LOAD_BATCH(INDEX, builder, pool_count);
    Value word_bits = emit_index(emitter, 32);
    Value bits = LLVMBuildLShr(emitter->builder,
                               emit_hash(emitter, LOAD_BATCH(INDEX, builder, pool_seed), point),
                               word_bits, "");
    Value pool_index =
        LLVMBuildLShr(emitter->builder, index_multiply(emitter, bits, pool_count), word_bits, "");
    point =
        emit_select(builder, index_compare(emitter, LLVMIntEQ, pool_count, emit_index(emitter, 0)),
                    point, pool_index);

    builder->columns =
        emit_strided_offset(emitter, emitter->f64, LOAD_BATCH(ADDRESS, builder, points), point,
                            (size_t)plan->columns.count);
    builder->first_row = index_scale(emitter, point, (size_t)plan->outputs.count);
}

// Within the batch.
static Value get_row(const ProgramBuilder *builder, Value output) {
    return index_add(builder->emitter, builder->first_row, output);
}

static Value get_global_row(const ProgramBuilder *builder, Value row) {
    return index_add(builder->emitter, row, LOAD_BATCH(INDEX, builder, first_row));
}

static LLVMBasicBlockRef begin_point_threads(const ProgramBuilder *builder) {
    Emitter *emitter = builder->emitter;
    return branch_begin(emitter,
                        index_compare(emitter, LLVMIntULT, builder->thread,
                                      emit_index(emitter, (size_t)builder->program->tile_points)));
}

static Value get_call_buffer(const ProgramBuilder *builder, int call) {
    return simt_get_shared_memory(builder->emitter, builder->program->buffers[call]);
}

// Element index = item * channels + channel of the thread's point, in a matrix of a call's buffer.
static Value get_call_element(const ProgramBuilder *builder, int call, size_t matrix, int stride,
                              int index) {
    Emitter *emitter = builder->emitter;
    int channels = builder->program->sweeps[call].tile.channels;
    size_t column = (size_t)(index % channels) * (size_t)builder->program->tile_points;
    Value row = shared_matrix_get_row(
        emitter, (SharedMatrix){get_call_buffer(builder, call), stride}, builder->thread);
    return emit_offset(emitter, emitter->real, row,
                       matrix + column * (size_t)stride + (size_t)(index / channels));
}

// The expressions of the thread's point, in vectors of one lane.
typedef struct {
    Arithmetic arithmetic;
    const ProgramBuilder *builder;
    const Value *output_adjoints;
} PointScope;

static Value read_local(const PointScope *scope, int local) {
    const ProgramBuilder *builder = scope->builder;
    Emitter *emitter = builder->emitter;
    const Plan *plan = builder->program->plan;
    if (local >= plan->first_output_adjoint)
        return scope->output_adjoints[local - plan->first_output_adjoint];
    int call = plan->network_call_count - 1;
    while (plan->network_calls[call].first_local > local)
        call--;
    const DeviceSweep *sweep = &builder->program->sweeps[call];
    Value address = get_call_element(builder, call, sweep->outputs, sweep->output_stride,
                                     local - plan->network_calls[call].first_local);
    return LLVMBuildFPCast(emitter->builder, emit_load(emitter, emitter->real, address, 0),
                           emitter->f64, "");
}

static Value read_scalar_symbol(const PointScope *scope, const Expr *symbol) {
    const ProgramBuilder *builder = scope->builder;
    Emitter *emitter = builder->emitter;
    if (symbol->symbol == SYMBOL_LOCAL)
        return read_local(scope, symbol->index);
    if (symbol->symbol == SYMBOL_SCALING || symbol->symbol == SYMBOL_UNKNOWN) {
        Value array = symbol->symbol == SYMBOL_SCALING ? LOAD_ARGUMENT(ADDRESS, builder, scalings)
                                                       : LOAD_ARGUMENT(ADDRESS, builder, unknowns);
        return emit_load(emitter, emitter->f64, array, (size_t)symbol->index);
    }
    ExprList columns = builder->program->plan->columns;
    int column = columns.count - 1;
    while (column > 0 && columns.items[column] != symbol)
        column--;
    return emit_load(emitter, emitter->f64, builder->columns, (size_t)column);
}

static Value read_symbol(Arithmetic *arithmetic, const Expr *symbol) {
    return emit_splat(arithmetic->emitter, read_scalar_symbol((PointScope *)arithmetic, symbol), 1);
}

static PointScope open_point_scope(const ProgramBuilder *builder) {
    return (PointScope){.arithmetic = {.emitter = builder->emitter,
                                       .type = LLVMVectorType(builder->emitter->f64, 1),
                                       .symbol = read_symbol},
                        .builder = builder};
}

static Value emit_scalar(PointScope *scope, const Expr *expr) {
    Emitter *emitter = scope->builder->emitter;
    return LLVMBuildExtractElement(emitter->builder, arithmetic_emit(&scope->arithmetic, expr),
                                   emit_index(emitter, 0), "");
}

static void store_call_matrix(PointScope *scope, int call, size_t matrix, int stride,
                              const Expr *const *exprs, int item_count) {
    const ProgramBuilder *builder = scope->builder;
    Emitter *emitter = builder->emitter;
    for (int i = 0; i < item_count * builder->program->sweeps[call].tile.channels; i++)
        emit_store(
            emitter,
            LLVMBuildFPCast(emitter->builder, emit_scalar(scope, exprs[i]), emitter->real, ""),
            get_call_element(builder, call, matrix, stride, i), 0);
}

// `result` is the partial gradient or the Jacobian, and is unused by a forward sweep.
static void call_sweep(const ProgramBuilder *builder, int call, Value routine, Value result) {
    Emitter *emitter = builder->emitter;
    size_t tape_offset = 0;
    for (int i = 0; i < call; i++)
        tape_offset += builder->program->sweeps[i].tape_size;
    emit_call(emitter, routine,
              (Value[]){LOAD_ARGUMENT(ADDRESS, builder, packed_weights),
                        get_call_buffer(builder, call),
                        emit_offset(emitter, emitter->real, builder->tape, tape_offset), result,
                        simt_get_shared_memory(emitter, builder->program->row_offsets)});
}

static void emit_forward_sweeps(const ProgramBuilder *builder) {
    const Plan *plan = builder->program->plan;
    size_t fourier_count = (size_t)builder->spec->context->layout->architecture.fourier;
    for (int call = 0; call < plan->network_call_count; call++) {
        const DeviceSweep *sweep = &builder->program->sweeps[call];
        LLVMBasicBlockRef after = begin_point_threads(builder);
        PointScope scope = open_point_scope(builder);
        store_call_matrix(&scope, call, sweep->features + fourier_count, sweep->feature_stride,
                          plan->network_calls[call].inputs, sweep->network->input_count);
        branch_end(builder->emitter, after);
        call_sweep(builder, call, device_sweep_emit_forward(sweep), nullptr);
    }
}

typedef struct {
    Value value, derivative;
} LossTerm;

// The LossNorm of the scaled residual `r`.
static LossTerm emit_loss_norm(const ProgramBuilder *builder, Value r) {
    Emitter *emitter = builder->emitter;
    LLVMBuilderRef ir = emitter->builder;
    Value norm = LOAD_ARGUMENT(INDEX, builder, norm);
    Value is_mse = index_compare(emitter, LLVMIntEQ, norm, emit_index(emitter, NORM_MSE));
    Value is_mae = index_compare(emitter, LLVMIntEQ, norm, emit_index(emitter, NORM_MAE));
    Value zero = emit_double(builder, 0);
    Value sign =
        emit_select(builder, LLVMBuildFCmp(ir, LLVMRealOGT, r, zero, ""), emit_double(builder, 1),
                    emit_select(builder, LLVMBuildFCmp(ir, LLVMRealOLT, r, zero, ""),
                                emit_double(builder, -1), zero));
    Value delta = LOAD_ARGUMENT(DOUBLE, builder, huber_delta);
    Value is_linear = LLVMBuildFCmp(ir, LLVMRealOGT, emit_multiply(emitter, sign, r), delta, "");
    Value clipped = emit_select(builder, is_linear, emit_multiply(emitter, sign, delta), r);

    // Each norm is derivative * (r - offset).
    Value derivative = emit_select(builder, is_mse, emit_add(emitter, r, r),
                                   emit_select(builder, is_mae, sign, clipped));
    Value offset =
        emit_multiply(emitter, emit_double(builder, 0.5),
                      emit_select(builder, is_mse, r, emit_select(builder, is_mae, zero, clipped)));
    return (LossTerm){emit_multiply(emitter, derivative, LLVMBuildFSub(ir, r, offset, "")),
                      derivative};
}

// array[index] if `condition`, and else 0. The array is not read otherwise.
static Value load_if(const ProgramBuilder *builder, Value condition, Value array, Value index) {
    Emitter *emitter = builder->emitter;
    LLVMBasicBlockRef blocks[2] = {LLVMGetInsertBlock(emitter->builder)};
    LLVMBasicBlockRef after = branch_begin(emitter, condition);
    Value values[2] = {emit_double(builder, 0),
                       simt_load_element(emitter, emitter->f64, array, index)};
    blocks[1] = LLVMGetInsertBlock(emitter->builder);
    branch_end(emitter, after);
    Value phi = LLVMBuildPhi(emitter->builder, emitter->f64, "");
    LLVMAddIncoming(phi, values, blocks, 2);
    return phi;
}

// Sum 0 is the loss, and the following ones are the adjoints of the unknowns that are read.
static Value get_point_sum(const ProgramBuilder *builder, int sum, Value point) {
    Emitter *emitter = builder->emitter;
    size_t offset = builder->program->point_sums +
                    (size_t)sum * (size_t)builder->program->tile_points * sizeof(double);
    return simt_get_element(emitter, emitter->f64, simt_get_shared_memory(emitter, offset), point);
}

// Consumes one residual as the mode requires, and returns its adjoint. In SWEEP_MODE_JACOBIAN, only
// output `pass` has an adjoint.
static Value emit_output(const ProgramBuilder *builder, int output, Value residual, Value pass) {
    Emitter *emitter = builder->emitter;
    LLVMBuilderRef ir = emitter->builder;
    Value index = emit_index(emitter, (size_t)output);
    Value row = get_row(builder, index);
    Value global_row = get_global_row(builder, row);
    Value targets = LOAD_BATCH(ADDRESS, builder, targets);
    residual = LLVMBuildFSub(
        ir, residual, load_if(builder, LLVMBuildIsNotNull(ir, targets, ""), targets, row), "");

    Value rows = LOAD_ARGUMENT(ADDRESS, builder, rows);
    LLVMBasicBlockRef after = branch_begin(
        emitter, LLVMBuildAnd(ir, builder->is_valid, has_mode(builder, SWEEP_MODE_RESIDUALS), ""));
    emit_store(emitter, residual, simt_get_element(emitter, emitter->f64, rows, global_row), 0);
    branch_end(emitter, after);

    Value has_loss = LLVMBuildAnd(ir, builder->is_valid, has_mode(builder, SWEEP_MODE_LOSS), "");
    Value scale = load_if(builder, has_loss, LOAD_BATCH(ADDRESS, builder, scales), index);
    Value quadrature_weight = emit_multiply(
        emitter, LOAD_BATCH(DOUBLE, builder, quadrature_factor),
        load_if(builder, has_loss, LOAD_BATCH(ADDRESS, builder, quadrature_weights), row));
    LossTerm loss = emit_loss_norm(builder, emit_multiply(emitter, scale, residual));
    emit_accumulate(emitter, emit_multiply(emitter, quadrature_weight, loss.value),
                    get_point_sum(builder, 0, builder->thread), 0);
    Value factor = emit_multiply(emitter, LOAD_BATCH(DOUBLE, builder, weight), scale);
    Value loss_adjoint =
        emit_multiply(emitter, emit_multiply(emitter, quadrature_weight, factor), loss.derivative);

    Value is_given = LLVMBuildOr(ir, has_mode(builder, SWEEP_MODE_TRANSPOSE),
                                 LLVMBuildAnd(ir, has_mode(builder, SWEEP_MODE_JACOBIAN),
                                              index_compare(emitter, LLVMIntEQ, pass, index), ""),
                                 "");
    Value given =
        load_if(builder, LLVMBuildAnd(ir, builder->is_valid, is_given, ""), rows, global_row);
    return emit_select(builder, has_mode(builder, SWEEP_MODE_LOSS), loss_adjoint, given);
}

static void emit_unknown_adjoints(PointScope *scope, Value pass) {
    const ProgramBuilder *builder = scope->builder;
    Emitter *emitter = builder->emitter;
    const Plan *plan = builder->program->plan;
    const Layout *layout = builder->spec->context->layout;
    int unknown_count = count_unknowns(builder->spec->context);
    Value *adjoints = ARENA_ARRAY(emitter->arena, Value, unknown_count);
    for (int k = 0, sum = 1; k < unknown_count; k++)
        if (reads_unknown(plan, k)) {
            adjoints[k] = emit_scalar(scope, plan->unknown_adjoints[k]);
            emit_accumulate(emitter, adjoints[k], get_point_sum(builder, sum++, builder->thread),
                            0);
        }
    if (!builder->spec->jacobian)
        return;

    Value row = LLVMBuildSub(emitter->builder, get_global_row(builder, get_row(builder, pass)),
                             LOAD_ARGUMENT(INDEX, builder, jacobian_first_row), "");
    Value row_offset = index_scale(emitter, row, layout->trained_count);
    emit_store(emitter, row_offset,
               simt_get_element(emitter, emitter->index,
                                simt_get_shared_memory(emitter, builder->program->row_offsets),
                                builder->thread),
               0);
    LLVMBasicBlockRef after =
        branch_begin(emitter, LLVMBuildAnd(emitter->builder, builder->is_valid,
                                           has_mode(builder, SWEEP_MODE_JACOBIAN), ""));
    Value entries = simt_get_element(emitter, emitter->f64,
                                     LOAD_ARGUMENT(ADDRESS, builder, jacobian), row_offset);
    for (int k = 0; k < unknown_count; k++)
        if (adjoints[k])
            emit_store(emitter, adjoints[k], entries, layout->first_unknown + (size_t)k);
    branch_end(emitter, after);
}

static void emit_pointwise_adjoints(const ProgramBuilder *builder, Value pass) {
    const Plan *plan = builder->program->plan;
    LLVMBasicBlockRef after = begin_point_threads(builder);
    PointScope scope = open_point_scope(builder);
    Value *output_adjoints = ARENA_ARRAY(builder->emitter->arena, Value, plan->outputs.count);
    for (int i = 0; i < plan->outputs.count; i++)
        output_adjoints[i] =
            emit_output(builder, i, emit_scalar(&scope, plan->outputs.items[i]), pass);
    scope.output_adjoints = output_adjoints;
    for (int call = 0; call < plan->network_call_count; call++) {
        const DeviceSweep *sweep = &builder->program->sweeps[call];
        store_call_matrix(&scope, call, sweep->output_adjoints, sweep->output_stride,
                          plan->local_adjoints + plan->network_calls[call].first_local,
                          sweep->network->field_count);
    }
    emit_unknown_adjoints(&scope, pass);
    branch_end(builder->emitter, after);
}

static void emit_reverse_sweeps(const ProgramBuilder *builder, bool jacobian) {
    Emitter *emitter = builder->emitter;
    Value is_selected = jacobian ? has_mode(builder, SWEEP_MODE_JACOBIAN)
                                 : LLVMBuildOr(emitter->builder, has_mode(builder, SWEEP_MODE_LOSS),
                                               has_mode(builder, SWEEP_MODE_TRANSPOSE), "");
    LLVMBasicBlockRef after = branch_begin(emitter, is_selected);
    for (int call = 0; call < builder->program->plan->network_call_count; call++)
        call_sweep(builder, call,
                   device_sweep_emit_reverse(&builder->program->sweeps[call], jacobian),
                   jacobian ? LOAD_ARGUMENT(ADDRESS, builder, jacobian) : builder->partials);
    branch_end(emitter, after);
}

static Value sum_over_points(const ProgramBuilder *builder, int sum) {
    Emitter *emitter = builder->emitter;
    Value total = emit_double(builder, 0);
    Loop point = loop_begin(emitter, builder->program->tile_points);
    Value *phis = loop_add_phis(emitter, point, &total, 1);
    total = emit_add(emitter, total,
                     emit_load(emitter, emitter->f64, get_point_sum(builder, sum, point.index), 0));
    loop_end_with_phis(emitter, point, phis, &total, 1);
    return total;
}

static void store_point_sums(const ProgramBuilder *builder) {
    Emitter *emitter = builder->emitter;
    LLVMBuilderRef ir = emitter->builder;
    simt_emit_barrier(emitter);
    Value is_first = index_compare(emitter, LLVMIntEQ, builder->thread, emit_index(emitter, 0));
    Value has_gradient = LLVMBuildOr(ir, has_mode(builder, SWEEP_MODE_LOSS),
                                     has_mode(builder, SWEEP_MODE_TRANSPOSE), "");
    LLVMBasicBlockRef after = branch_begin(emitter, LLVMBuildAnd(ir, is_first, has_gradient, ""));
    emit_store(emitter, sum_over_points(builder, 0),
               simt_get_element(emitter, emitter->f64,
                                LOAD_ARGUMENT(ADDRESS, builder, block_losses),
                                simt_get_block_index(emitter)),
               0);
    for (int k = 0, sum = 1; k < count_unknowns(builder->spec->context); k++)
        if (reads_unknown(builder->program->plan, k))
            emit_accumulate(emitter,
                            LLVMBuildFPCast(ir, sum_over_points(builder, sum++), emitter->real, ""),
                            builder->partials, builder->spec->packing->first_unknown + (size_t)k);
    branch_end(emitter, after);
}

static void emit_program(ProgramBuilder builder) {
    Emitter *emitter = builder.emitter;
    const Program *program = builder.program;
    size_t tile_points = (size_t)program->tile_points;
    LLVMBasicBlockRef after = begin_point_threads(&builder);
    size_t sum_count = (program->shared_bytes - program->point_sums) / sizeof(double) / tile_points;
    for (int sum = 0; sum < (int)sum_count; sum++)
        emit_store(emitter, emit_double(&builder, 0), get_point_sum(&builder, sum, builder.thread),
                   0);
    branch_end(emitter, after);

    Value padded_count = index_add(emitter, LOAD_BATCH(INDEX, &builder, point_count),
                                   emit_index(emitter, tile_points - 1));
    StridedLoop tiles = strided_loop_begin(
        emitter,
        LLVMBuildSub(emitter->builder, simt_get_block_index(emitter),
                     LOAD_BATCH(INDEX, &builder, first_block), ""),
        index_divide(emitter, padded_count, emit_index(emitter, tile_points)).quotient,
        LOAD_BATCH(INDEX, &builder, block_count));
    locate_point(&builder, tiles.index);
    emit_forward_sweeps(&builder);
    Value pass_count = emit_select(&builder, has_mode(&builder, SWEEP_MODE_JACOBIAN),
                                   emit_index(emitter, (size_t)program->plan->outputs.count),
                                   emit_index(emitter, 1));
    Loop passes =
        builder.spec->jacobian ? loop_begin_dynamic(emitter, pass_count) : loop_begin(emitter, 1);
    emit_pointwise_adjoints(&builder, passes.index);
    emit_reverse_sweeps(&builder, false);
    if (builder.spec->jacobian)
        emit_reverse_sweeps(&builder, true);
    loop_end(emitter, passes);
    strided_loop_end(emitter, tiles);
    store_point_sums(&builder);
}

// The last batch whose first_block is at most the block's index.
static Value find_batch(Emitter *emitter, Value arguments) {
    enum { BATCH_WORDS = sizeof(DeviceBatch) / sizeof(uint64_t) };
    Value batches = emit_offset(emitter, emitter->index, arguments,
                                offsetof(SweepArguments, batches) / sizeof(uint64_t));
    Value count = LOAD_INDEX(emitter, arguments, SweepArguments, batch_count);
    Value block = simt_get_block_index(emitter);
    Value found = emit_index(emitter, 0);
    for (size_t i = 1; i < MAX_LAUNCH_BATCHES; i++) {
        Value batch = emit_offset(emitter, emitter->index, batches, i * BATCH_WORDS);
        Value first_block = LOAD_INDEX(emitter, batch, DeviceBatch, first_block);
        Value is_reached = LLVMBuildAnd(
            emitter->builder, index_compare(emitter, LLVMIntULT, emit_index(emitter, i), count),
            index_compare(emitter, LLVMIntULE, first_block, block), "");
        found = LLVMBuildSelect(emitter->builder, is_reached, emit_index(emitter, i), found, "");
    }
    return emit_strided_offset(emitter, emitter->index, batches, found, BATCH_WORDS);
}

static Value allocate_tape(Emitter *emitter, const SweepKernelSpec *spec) {
    size_t size = 1;
    for (int i = 0; i < spec->program_count; i++)
        if (spec->programs[i].tape_size > size)
            size = spec->programs[i].tape_size;
    Value tape = LLVMBuildAlloca(emitter->builder, LLVMArrayType2(emitter->real, size), "");
    LLVMSetAlignment(tape, 16);
    return LLVMBuildAddrSpaceCast(emitter->builder, tape,
                                  LLVMPointerTypeInContext(emitter->context, ADDRESS_SPACE_LOCAL),
                                  "");
}

void sweep_kernel_emit(const SweepKernelSpec *spec) {
    Emitter *emitter = spec->context->emitter;
    Routine routine =
        simt_begin_kernel(emitter, DEVICE_KERNEL_SWEEP, sizeof(SweepArguments), spec->thread_count);
    ProgramBuilder builder = {.emitter = emitter, .spec = spec, .arguments = routine.arguments[0]};
    builder.tape = allocate_tape(emitter, spec);
    builder.batch = find_batch(emitter, builder.arguments);
    builder.thread = simt_get_thread_index(emitter);
    builder.partials =
        emit_strided_offset(emitter, emitter->real, LOAD_ARGUMENT(ADDRESS, &builder, partials),
                            simt_get_block_index(emitter), spec->partial_count);
    LLVMBasicBlockRef exit = emit_append_block(emitter);
    Value dispatch = LLVMBuildSwitch(emitter->builder, LOAD_BATCH(INDEX, &builder, program), exit,
                                     (unsigned)spec->program_count);
    for (int i = 0; i < spec->program_count; i++) {
        builder.program = &spec->programs[i];
        if (!builder.program->plan)
            continue;
        LLVMBasicBlockRef entry = emit_append_block(emitter);
        LLVMAddCase(dispatch, emit_index(emitter, (size_t)i), entry);
        LLVMPositionBuilderAtEnd(emitter->builder, entry);
        emit_program(builder);
        LLVMBuildBr(emitter->builder, exit);
    }
    LLVMPositionBuilderAtEnd(emitter->builder, exit);
    routine_end(emitter, &routine);
}
