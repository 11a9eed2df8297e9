#include "backend/nvptx/products.h"

#include "backend/nvptx/packing.h"

#include <limits.h>

enum { WARP_SIZE = 32, VECTOR_BYTES = 16, MAX_MICROTILE = 8, COLUMN_UNROLL = 8 };

static int count_vector_lanes(const Emitter *emitter) {
    return VECTOR_BYTES / emitter->real_bytes;
}

// An odd number of 16-byte vectors.
int shared_matrix_choose_stride(const Emitter *emitter, int width) {
    int lanes = count_vector_lanes(emitter);
    int vectors = round_up(width, lanes) / lanes;
    return (vectors + (vectors % 2 == 0)) * lanes;
}

Value shared_matrix_get_row(Emitter *emitter, SharedMatrix matrix, Value column) {
    return emit_strided_offset(emitter, emitter->real, matrix.base, column, (size_t)matrix.stride);
}

static Value extract_bits(Emitter *emitter, Value value, size_t shift, size_t mask) {
    Value shifted = LLVMBuildLShr(emitter->builder, value, emit_index(emitter, shift), "");
    return LLVMBuildAnd(emitter->builder, shifted, emit_index(emitter, mask), "");
}

// Where it can, a warp covers 8 neuron groups and 4 point groups, interleaved so that neighbouring
// lanes share addresses in both operands of a product and their loads are broadcast.
ThreadPosition tile_get_thread_position(const TileShape *tile) {
    Emitter *emitter = tile->emitter;
    BlockShape block = tile->block;
    Value thread = simt_get_thread_index(emitter);
    if (block.neuron_groups % 8 != 0 || block.point_groups % 4 != 0) {
        IndexDivision group =
            index_divide(emitter, thread, emit_index(emitter, (size_t)block.neuron_groups));
        return (ThreadPosition){index_scale(emitter, group.remainder, (size_t)block.neurons),
                                group.quotient};
    }
    Value warp_index = index_divide(emitter, thread, emit_index(emitter, WARP_SIZE)).quotient;
    IndexDivision warp =
        index_divide(emitter, warp_index, emit_index(emitter, (size_t)block.neuron_groups / 8));
    Value row = index_add(emitter, extract_bits(emitter, thread, 1, 3),
                          extract_bits(emitter, thread, 2, 4));
    Value column = index_add(emitter, extract_bits(emitter, thread, 0, 1),
                             extract_bits(emitter, thread, 2, 2));
    Value neuron_group = index_add(emitter, index_scale(emitter, warp.remainder, 8), row);
    return (ThreadPosition){index_scale(emitter, neuron_group, (size_t)block.neurons),
                            index_add(emitter, index_scale(emitter, warp.quotient, 4), column)};
}

static int count_owned_columns(const TileShape *tile) {
    return tile->channels * tile->points;
}

static size_t get_owned_offset(const TileShape *tile, SharedMatrix matrix, int column) {
    return (size_t)column * (size_t)tile->block.point_groups * (size_t)matrix.stride;
}

void tile_store(const TileShape *tile, ThreadPosition position, const Value *owned,
                SharedMatrix matrix) {
    Emitter *emitter = tile->emitter;
    Value row = shared_matrix_get_row(emitter, matrix, position.point_group);
    Value first = simt_get_element(emitter, emitter->real, row, position.first_neuron);
    for (int column = 0; column < count_owned_columns(tile); column++)
        simt_store_vector(emitter, owned[column], first, get_owned_offset(tile, matrix, column));
}

// sum + scalars[lane] * vector
static Value add_scaled(Emitter *emitter, Value sum, Value scalars, int lane, Value vector) {
    Value scalar =
        LLVMBuildExtractElement(emitter->builder, scalars, emit_index(emitter, (size_t)lane), "");
    Value factor = emit_splat(emitter, scalar, (int)LLVMGetVectorSize(LLVMTypeOf(vector)));
    return emit_add(emitter, sum, emit_multiply(emitter, factor, vector));
}

// `depth` rows of the product as straight-line code. `inputs` and `weights` are the thread's own.
static void multiply_rows(const TileShape *tile, SharedMatrix inputs, Value weights, int depth,
                          Value *owned) {
    Emitter *emitter = tile->emitter;
    int lanes = count_vector_lanes(emitter);
    size_t weight_stride = (size_t)tile->block.neurons * (size_t)tile->block.neuron_groups;
    Value *rows = ARENA_ARRAY(emitter->arena, Value, depth);
    for (int k = 0; k < depth; k++)
        rows[k] = simt_load_constant_vector(emitter, tile->block.neurons, weights,
                                            (size_t)k * weight_stride);
    for (int first = 0; first < depth; first += lanes)
        for (int column = 0; column < count_owned_columns(tile); column++) {
            Value scalars =
                simt_load_vector(emitter, lanes, inputs.base,
                                 get_owned_offset(tile, inputs, column) + (size_t)first);
            for (int k = first; k < depth && k < first + lanes; k++)
                owned[column] = add_scaled(emitter, owned[column], scalars, k - first, rows[k]);
        }
}

void tile_multiply(const TileShape *tile, ThreadPosition position, SharedMatrix inputs,
                   Value weights, int depth, Value *owned) {
    Emitter *emitter = tile->emitter;
    LLVMTypeRef real = emitter->real;
    size_t weight_stride = (size_t)tile->block.neurons * (size_t)tile->block.neuron_groups;
    int unroll = tile->block.unroll;
    inputs.base = shared_matrix_get_row(emitter, inputs, position.point_group);
    weights = simt_get_element(emitter, real, weights, position.first_neuron);
    if (depth >= unroll) {
        Loop loop = loop_begin(emitter, depth / unroll);
        Value *phis = loop_add_phis(emitter, loop, owned, count_owned_columns(tile));
        SharedMatrix part = {
            emit_strided_offset(emitter, real, inputs.base, loop.index, (size_t)unroll),
            inputs.stride};
        multiply_rows(
            tile, part,
            emit_strided_offset(emitter, real, weights, loop.index, (size_t)unroll * weight_stride),
            unroll, owned);
        loop_end_with_phis(emitter, loop, phis, owned, count_owned_columns(tile));
    }
    size_t tail_start = (size_t)(depth - depth % unroll);
    inputs.base = emit_offset(emitter, real, inputs.base, tail_start);
    multiply_rows(tile, inputs, emit_offset(emitter, real, weights, tail_start * weight_stride),
                  depth % unroll, owned);
}

// One side of a thread's microtile: `vector_count` vectors of `lanes`, `spacing` reals apart, so
// that the threads of a warp read adjacent vectors.
typedef struct {
    int lanes, vector_count, group_count, spacing;
} MicrotileSide;

static MicrotileSide make_side(const Emitter *emitter, int extent, int size) {
    int lanes = size < count_vector_lanes(emitter) ? size : count_vector_lanes(emitter);
    int group_count = round_up(extent, size) / size;
    return (MicrotileSide){lanes, size / lanes, group_count, group_count * lanes};
}

typedef struct {
    MicrotileSide rows, columns;
} Microtile;

// Minimises a thread's issue slots, within the registers that the tile shape leaves.
static Microtile choose_microtile(const TileShape *tile, int row_count, int column_count) {
    enum { LOAD_COST = 4, MAX_SUM_BYTES = 256 };
    const Emitter *emitter = tile->emitter;
    int thread_count = block_shape_count_threads(tile->block);
    Microtile best = {};
    long best_cost = LONG_MAX;
    for (int rows = 1; rows <= MAX_MICROTILE; rows *= 2)
        for (int columns = 1; columns <= MAX_MICROTILE; columns *= 2) {
            Microtile candidate = {make_side(emitter, row_count, rows),
                                   make_side(emitter, column_count, columns)};
            int item_count = candidate.rows.group_count * candidate.columns.group_count;
            int loads = candidate.rows.vector_count + candidate.columns.vector_count;
            long cost =
                (long)((item_count - 1) / thread_count + 1) * (rows * columns + LOAD_COST * loads);
            if (rows * columns * emitter->real_bytes <= MAX_SUM_BYTES && cost < best_cost) {
                best = candidate;
                best_cost = cost;
            }
        }
    return best;
}

static int choose_unroll(int count, int limit) {
    while (count % limit != 0)
        limit--;
    return limit;
}

// sums[row][vector] += the outer product of one column's `inputs` and `adjoints`
static void add_outer_product(Emitter *emitter, Microtile microtile, Value inputs, Value adjoints,
                              Value *sums) {
    MicrotileSide rows = microtile.rows, columns = microtile.columns;
    Value right[MAX_MICROTILE];
    for (int v = 0; v < columns.vector_count; v++)
        right[v] =
            simt_load_vector(emitter, columns.lanes, adjoints, (size_t)v * (size_t)columns.spacing);
    for (int u = 0; u < rows.vector_count; u++) {
        Value left =
            simt_load_vector(emitter, rows.lanes, inputs, (size_t)u * (size_t)rows.spacing);
        for (int lane = 0; lane < rows.lanes; lane++)
            for (int v = 0; v < columns.vector_count; v++, sums++)
                *sums = add_scaled(emitter, *sums, left, lane, right[v]);
    }
}

static size_t get_sum_offset(Microtile microtile, int index, int stride) {
    int row = index / microtile.columns.vector_count;
    row = row / microtile.rows.lanes * microtile.rows.spacing + row % microtile.rows.lanes;
    int column = index % microtile.columns.vector_count * microtile.columns.spacing;
    return (size_t)row * (size_t)stride + (size_t)column;
}

// Microtiles may overhang into padding. What they read and write there is never used.
static void accumulate_matrix(const TileShape *tile, LayerMatrices layer, Value matrix,
                              int stride) {
    Emitter *emitter = tile->emitter;
    LLVMTypeRef real = emitter->real;
    Microtile microtile = choose_microtile(tile, layer.input_count, layer.output_count);
    MicrotileSide rows = microtile.rows, columns = microtile.columns;
    StridedLoop items = block_loop_begin(emitter, rows.group_count * columns.group_count,
                                         block_shape_count_threads(tile->block));
    IndexDivision group =
        index_divide(emitter, items.index, emit_index(emitter, (size_t)columns.group_count));
    Value first_row = index_scale(emitter, group.quotient, (size_t)rows.lanes);
    Value first_column = index_scale(emitter, group.remainder, (size_t)columns.lanes);
    Value inputs = simt_get_element(emitter, real, layer.inputs.base, first_row);
    Value adjoints = simt_get_element(emitter, real, layer.adjoints.base, first_column);
    matrix = emit_strided_offset(emitter, real, matrix, first_row, (size_t)stride);
    matrix = simt_get_element(emitter, real, matrix, first_column);

    int sum_count = rows.lanes * rows.vector_count * columns.vector_count;
    Value *sums = ARENA_ARRAY(emitter->arena, Value, sum_count);
    for (int i = 0; i < sum_count; i++)
        sums[i] =
            simt_load_vector(emitter, columns.lanes, matrix, get_sum_offset(microtile, i, stride));
    int column_count = tile->channels * tile_count_points(tile);
    int unroll = choose_unroll(column_count, COLUMN_UNROLL);
    Loop loop = loop_begin(emitter, column_count / unroll);
    Value *phis = loop_add_phis(emitter, loop, sums, sum_count);
    size_t input_stride = (size_t)layer.inputs.stride;
    size_t adjoint_stride = (size_t)layer.adjoints.stride;
    inputs = emit_strided_offset(emitter, real, inputs, loop.index, (size_t)unroll * input_stride);
    adjoints =
        emit_strided_offset(emitter, real, adjoints, loop.index, (size_t)unroll * adjoint_stride);
    for (size_t k = 0; k < (size_t)unroll; k++)
        add_outer_product(emitter, microtile, emit_offset(emitter, real, inputs, k * input_stride),
                          emit_offset(emitter, real, adjoints, k * adjoint_stride), sums);
    loop_end_with_phis(emitter, loop, phis, sums, sum_count);
    for (int i = 0; i < sum_count; i++)
        simt_store_vector(emitter, sums[i], matrix, get_sum_offset(microtile, i, stride));
    strided_loop_end(emitter, items);
}

// The bias acts on channel 0 alone, whose columns come first.
static void accumulate_bias(const TileShape *tile, LayerMatrices layer, Value bias) {
    Emitter *emitter = tile->emitter;
    LLVMTypeRef real = emitter->real;
    StridedLoop outputs =
        block_loop_begin(emitter, layer.output_count, block_shape_count_threads(tile->block));
    Value address = simt_get_element(emitter, real, bias, outputs.index);
    Value previous = emit_load(emitter, real, address, 0);
    Value adjoints = simt_get_element(emitter, real, layer.adjoints.base, outputs.index);
    Value sum = emit_load(emitter, real, adjoints, 0);
    for (size_t point = 1; point < (size_t)tile_count_points(tile); point++)
        sum = emit_add(emitter, sum,
                       emit_load(emitter, real, adjoints, point * (size_t)layer.adjoints.stride));
    emit_store(emitter, emit_add(emitter, previous, sum), address, 0);
    strided_loop_end(emitter, outputs);
}

void tile_accumulate_gradient(const TileShape *tile, LayerMatrices layer, Value matrix, Value bias,
                              int stride) {
    if (layer.input_count > 0)
        accumulate_matrix(tile, layer, matrix, stride);
    accumulate_bias(tile, layer, bias);
}

void emit_atomic_add(Emitter *emitter, Value value, Value address) {
    LLVMBuildAtomicRMW(emitter->builder, LLVMAtomicRMWBinOpFAdd, address,
                       LLVMBuildFPCast(emitter->builder, value, emitter->f64, ""),
                       LLVMAtomicOrderingMonotonic, false);
}

// `row_count` rows of derivatives: those of the matrix, or the one of the bias.
static void accumulate_jacobian_rows(const TileShape *tile, LayerMatrices layer, bool is_bias,
                                     Value jacobian, Value row_offsets) {
    Emitter *emitter = tile->emitter;
    LLVMTypeRef real = emitter->real;
    size_t points = (size_t)tile_count_points(tile);
    StridedLoop items =
        block_loop_begin(emitter, (is_bias ? 1 : layer.input_count) * layer.output_count,
                         block_shape_count_threads(tile->block));
    IndexDivision entry =
        index_divide(emitter, items.index, emit_index(emitter, (size_t)layer.output_count));
    Loop point = loop_begin(emitter, (int)points);
    Value inputs = simt_get_element(
        emitter, real, shared_matrix_get_row(emitter, layer.inputs, point.index), entry.quotient);
    Value adjoints =
        simt_get_element(emitter, real, shared_matrix_get_row(emitter, layer.adjoints, point.index),
                         entry.remainder);
    Value sum = nullptr;
    for (size_t c = 0; c < (is_bias ? 1 : (size_t)tile->channels); c++) {
        Value term = emit_load(emitter, real, adjoints, c * points * (size_t)layer.adjoints.stride);
        if (!is_bias)
            term = emit_multiply(
                emitter, term,
                emit_load(emitter, real, inputs, c * points * (size_t)layer.inputs.stride));
        sum = sum ? emit_add(emitter, sum, term) : term;
    }
    Value row_offset =
        emit_load(emitter, emitter->index,
                  simt_get_element(emitter, emitter->index, row_offsets, point.index), 0);
    emit_atomic_add(emitter, sum,
                    simt_get_element(emitter, emitter->f64, jacobian,
                                     index_add(emitter, row_offset, items.index)));
    loop_end(emitter, point);
    strided_loop_end(emitter, items);
}

void tile_accumulate_jacobian(const TileShape *tile, LayerMatrices layer, Value jacobian,
                              Value row_offsets) {
    Emitter *emitter = tile->emitter;
    size_t matrix_size = (size_t)layer.input_count * (size_t)layer.output_count;
    accumulate_jacobian_rows(tile, layer, false, jacobian, row_offsets);
    accumulate_jacobian_rows(
        tile, layer, true, emit_offset(emitter, emitter->f64, jacobian, matrix_size), row_offsets);
}
