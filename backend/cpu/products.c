#include "backend/cpu/products.h"

enum { MAX_BLOCK_ROWS = 12, MAX_BLOCK_VECTORS = 5 };

// `count` items as `repeats[0]` blocks of `sizes[0]`, then `repeats[1]` of one fewer. Balanced
// blocks avoid a narrow remainder block with low arithmetic intensity.
typedef struct {
    int sizes[2], repeats[2], starts[2];
} BlockPartition;

static BlockPartition partition_evenly(int count, int largest) {
    int blocks = (count + largest - 1) / largest;
    int size = (count + blocks - 1) / blocks;
    int full = count - blocks * (size - 1);
    return (BlockPartition){{size, size - 1}, {full, blocks - full}, {0, full * size}};
}

// Keeps `rows` x `vectors` sums in registers for the whole depth.
static void emit_block(Emitter *emitter, Product product, int rows, int vectors, Value scalars,
                       Value in, Value out) {
    Value phis[MAX_BLOCK_ROWS][MAX_BLOCK_VECTORS];
    Value sums[MAX_BLOCK_ROWS][MAX_BLOCK_VECTORS];
    Loop loop = loop_begin(emitter, product.depth);
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++)
            phis[r][v] = loop_add_phi(emitter, loop, LLVMConstNull(emitter->vector));
    Value in_row =
        emit_strided_offset(emitter, emitter->vector, in, loop.index, (size_t)product.vectors);
    Value column = emit_strided_offset(emitter, emitter->real, scalars, loop.index,
                                       (size_t)product.scalar_step);
    Value inputs[MAX_BLOCK_VECTORS];
    for (int v = 0; v < vectors; v++)
        inputs[v] = emit_load(emitter, emitter->vector, in_row, (size_t)v);
    for (int r = 0; r < rows; r++) {
        Value scalar =
            emit_load(emitter, emitter->real, column, (size_t)r * (size_t)product.scalar_row);
        Value factor = emit_splat(emitter, scalar, emitter->lanes);
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = emit_add(emitter, phis[r][v], emit_multiply(emitter, factor, inputs[v]));
            loop_set_phi_next(emitter, phis[r][v], sums[r][v]);
        }
    }
    loop_end(emitter, loop);
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++)
            (product.accumulate ? emit_accumulate : emit_store)(
                emitter, sums[r][v], out, (size_t)r * (size_t)product.vectors + (size_t)v);
}

static void emit_strip(Emitter *emitter, Product product, int vectors, Value scalars, Value in,
                       Value out) {
    int max_rows = (emitter->target->level->registers - vectors - 1) / vectors;
    BlockPartition split =
        partition_evenly(product.rows, max_rows < MAX_BLOCK_ROWS ? max_rows : MAX_BLOCK_ROWS);
    for (int part = 0; part < 2 && split.repeats[part] > 0; part++) {
        size_t rows = (size_t)split.sizes[part];
        size_t start = (size_t)split.starts[part];
        Value first_scalar =
            emit_offset(emitter, emitter->real, scalars, start * (size_t)product.scalar_row);
        Value first_out =
            emit_offset(emitter, emitter->vector, out, start * (size_t)product.vectors);
        Loop loop = loop_begin(emitter, split.repeats[part]);
        emit_block(emitter, product, split.sizes[part], vectors,
                   emit_strided_offset(emitter, emitter->real, first_scalar, loop.index,
                                       rows * (size_t)product.scalar_row),
                   in,
                   emit_strided_offset(emitter, emitter->vector, first_out, loop.index,
                                       rows * (size_t)product.vectors));
        loop_end(emitter, loop);
    }
}

Value product_emit_routine(Emitter *emitter, Product product) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "ppp", "product.%dx%dx%d.by%d.%d%s", product.rows,
                       product.depth, product.vectors, product.scalar_row, product.scalar_step,
                       product.accumulate ? ".add" : ""))
        return routine.function;
    int max_vectors = 3;
    if (emitter->target->level->registers > 16)
        max_vectors = product.vectors == MAX_BLOCK_VECTORS ? MAX_BLOCK_VECTORS : 4;
    BlockPartition split = partition_evenly(product.vectors, max_vectors);
    for (int part = 0; part < 2 && split.repeats[part] > 0; part++) {
        Loop loop = loop_begin(emitter, split.repeats[part]);
        Value strips[2];
        for (int i = 0; i < 2; i++)
            strips[i] =
                emit_strided_offset(emitter, emitter->vector,
                                    emit_offset(emitter, emitter->vector, routine.arguments[1 + i],
                                                (size_t)split.starts[part]),
                                    loop.index, (size_t)split.sizes[part]);
        emit_strip(emitter, product, split.sizes[part], routine.arguments[0], strips[0], strips[1]);
        loop_end(emitter, loop);
    }
    return routine_end(emitter, &routine);
}

// Interleaves the lower or upper halves of two vectors, in pieces of `piece` lanes, within each
// group of `group` lanes.
static Value interleave(Emitter *emitter, Value a, Value b, int piece, int group, bool upper) {
    int indices[MAX_LANES];
    for (int lane = 0; lane < emitter->lanes; lane++) {
        int within = lane % group;
        int source = within / piece % 2 * emitter->lanes;
        indices[lane] = source + lane - within + (upper ? group / 2 : 0) +
                        within / (2 * piece) * piece + within % piece;
    }
    return emit_shuffle(emitter, a, b, indices, emitter->lanes);
}

// One perfect shuffle of each set of `span` rows that lie `distance` apart.
static void interleave_rows(Emitter *emitter, Value *rows, int distance, int span, int piece,
                            int group) {
    Value mixed[MAX_LANES];
    for (int row = 0; row < emitter->lanes; row++) {
        int within = row / distance % span;
        int first = row - within * distance + within / 2 * distance;
        mixed[row] = interleave(emitter, rows[first], rows[first + span / 2 * distance], piece,
                                group, within % 2);
    }
    for (int row = 0; row < emitter->lanes; row++)
        rows[row] = mixed[row];
}

// A perfect shuffle done log2(n) times transposes n rows. Shuffles are cheap only within 128-bit
// groups, so it transposes within groups first, and then permutes the groups.
static void transpose_square(Emitter *emitter, Value *rows) {
    int group = 16 / emitter->real_bytes;
    int groups = emitter->lanes / group;
    for (int span = 1; span < group; span *= 2)
        interleave_rows(emitter, rows, 1, group, 1, group);
    for (int span = 1; span < groups; span *= 2)
        interleave_rows(emitter, rows, group, groups, group, emitter->lanes);
}

Value transpose_emit_routine(Emitter *emitter, int rows, int vectors) {
    Routine routine;
    if (!routine_begin(emitter, &routine, "pp", "transpose.%dx%d", rows, vectors))
        return routine.function;
    int lanes = emitter->lanes;
    size_t squares = (size_t)(rows + lanes - 1) / (size_t)lanes;
    LLVMTypeRef type = emitter->vector;
    // The full squares, then the one that is padded.
    const int repeats[] = {rows / lanes, rows % lanes > 0};
    for (int part = 0; part < 2; part++) {
        if (repeats[part] == 0)
            continue;
        size_t skipped = part ? squares - 1 : 0;
        size_t square_stride = (size_t)lanes * (size_t)vectors;
        Loop row_block = loop_begin(emitter, repeats[part]);
        Loop column_block = loop_begin(emitter, vectors);
        Value in = emit_offset(emitter, type, routine.arguments[0], skipped * square_stride);
        in = emit_strided_offset(
            emitter, type, emit_strided_offset(emitter, type, in, row_block.index, square_stride),
            column_block.index, 1);
        Value out = emit_offset(emitter, type, routine.arguments[1], skipped);
        out = emit_strided_offset(emitter, type,
                                  emit_strided_offset(emitter, type, out, row_block.index, 1),
                                  column_block.index, (size_t)lanes * squares);
        Value square[MAX_LANES] = {0};
        for (int row = 0; row < lanes; row++)
            square[row] = part && row >= rows % lanes
                              ? LLVMConstNull(type)
                              : emit_load(emitter, type, in, (size_t)row * (size_t)vectors);
        transpose_square(emitter, square);
        for (int row = 0; row < lanes; row++)
            emit_store(emitter, square[row], out, (size_t)row * squares);
        loop_end(emitter, column_block);
        loop_end(emitter, row_block);
    }
    return routine_end(emitter, &routine);
}

// Branches to `skipped` if `mask` is not null and mask[index] is false.
static void emit_mask_test(Emitter *emitter, Value mask, Value index, LLVMBasicBlockRef skipped) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef byte = LLVMInt8TypeInContext(emitter->context);
    LLVMBasicBlockRef test = emit_append_block(emitter);
    LLVMBasicBlockRef selected = emit_append_block(emitter);
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, mask, ""), selected, test);
    LLVMPositionBuilderAtEnd(builder, test);
    Value flag =
        LLVMBuildLoad2(builder, byte, LLVMBuildGEP2(builder, byte, mask, &index, 1, ""), "");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, flag, ""), skipped, selected);
    LLVMPositionBuilderAtEnd(builder, selected);
}

Value lane_product_emit_routine(Emitter *emitter, LaneProduct product) {
    Routine routine;
    if (!routine_begin(emitter, &routine, product.jacobian ? "pppipi" : "ppp", "%s.%dx%d.%dx%d%s",
                       product.jacobian ? "rows" : "lanes", product.left_rows, product.right_rows,
                       product.channels, product.vectors, product.accumulate ? ".add" : ""))
        return routine.function;
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef lane = product.jacobian ? emitter->f64 : emitter->real;
    size_t width = (size_t)product.channels * (size_t)product.vectors;
    Value stride = product.jacobian
                       ? routine.arguments[3]
                       : emit_index(emitter, (size_t)product.vectors * (size_t)emitter->lanes);

    Loop outer = loop_begin(emitter, product.left_rows);
    Value left_row =
        emit_strided_offset(emitter, emitter->vector, routine.arguments[0], outer.index, width);
    Value *left = ARENA_ARRAY(emitter->arena, Value, width);
    for (size_t k = 0; k < width; k++)
        left[k] = emit_load(emitter, emitter->vector, left_row, k);
    Value out_row = emit_strided_offset(emitter, lane, routine.arguments[2],
                                        LLVMBuildNUWMul(builder, outer.index, stride, ""),
                                        (size_t)product.right_rows);

    Loop inner = loop_begin(emitter, product.right_rows);
    LLVMBasicBlockRef next = emit_append_block(emitter);
    if (product.jacobian) {
        Value row = LLVMBuildNUWMul(builder, outer.index,
                                    emit_index(emitter, (size_t)product.right_rows), "");
        Value first = LLVMBuildNUWAdd(builder, routine.arguments[5], row, "");
        emit_mask_test(emitter, routine.arguments[4],
                       LLVMBuildNUWAdd(builder, first, inner.index, ""), next);
    }
    Value right =
        emit_strided_offset(emitter, emitter->vector, routine.arguments[1], inner.index, width);
    Value out = emit_strided_offset(emitter, lane, out_row,
                                    LLVMBuildNUWMul(builder, inner.index, stride, ""), 1);
    for (size_t v = 0; v < (size_t)product.vectors; v++) {
        Value sum = nullptr;
        for (size_t k = v; k < width; k += (size_t)product.vectors) {
            Value term =
                emit_multiply(emitter, left[k], emit_load(emitter, emitter->vector, right, k));
            sum = sum ? emit_add(emitter, sum, term) : term;
        }
        (product.accumulate ? emit_accumulate
                            : emit_store)(emitter, emit_convert(emitter, sum, lane), out, v);
    }
    LLVMBuildBr(builder, next);
    LLVMPositionBuilderAtEnd(builder, next);
    loop_end(emitter, inner);
    loop_end(emitter, outer);
    return routine_end(emitter, &routine);
}
