// The matrix products of a thread block.
//
// A block works on a tile of points. A column is one channel of one point, with index
// channel * tile points + point. A thread owns `neurons` adjacent neurons in every column of its
// point group: columns group, group + point_groups, and so on.
#pragma once

#include "backend/nvptx/simt.h"

// The same for all programs of a module.
typedef struct {
    int neurons;                     // per thread
    int columns;                     // per thread, unless one point has more channels
    int neuron_groups, point_groups; // their product is the block's thread count
    int unroll;                      // rows of a matrix per iteration of a product's loop
} BlockShape;

static inline int block_shape_count_threads(BlockShape shape) {
    return shape.neuron_groups * shape.point_groups;
}

typedef struct {
    Emitter *emitter;
    BlockShape block;
    int channels, points; // per thread
} TileShape;

static inline int tile_count_points(const TileShape *tile) {
    return tile->points * tile->block.point_groups;
}

// A matrix in shared memory, with a row of `stride` reals for each column of the tile.
typedef struct {
    Value base;
    int stride;
} SharedMatrix;

// The stride for `width` reals: aligned for vector loads, and free of bank conflicts.
int shared_matrix_choose_stride(const Emitter *emitter, int width);

Value shared_matrix_get_row(Emitter *emitter, SharedMatrix matrix, Value column);

typedef struct {
    Value first_neuron, point_group;
} ThreadPosition;

ThreadPosition tile_get_thread_position(const TileShape *tile);

// In the next two, `owned` has a vector of the thread's neurons for each of its columns.
void tile_store(const TileShape *tile, ThreadPosition position, const Value *owned,
                SharedMatrix matrix);

// owned[column][j] += sum over k < depth of inputs[column][k] * weights[k][j]
void tile_multiply(const TileShape *tile, ThreadPosition position, SharedMatrix inputs,
                   Value weights, int depth, Value *owned);

// One layer's inputs and pre-activation adjoints.
typedef struct {
    SharedMatrix inputs, adjoints;
    int input_count, output_count;
} LayerMatrices;

// matrix[i][j] += sum over columns of inputs[column][i] * adjoints[column][j], and likewise `bias`.
// Both are packed, with rows of `stride`.
void tile_accumulate_gradient(const TileShape *tile, LayerMatrices layer, Value matrix, Value bias,
                              int stride);

// The same for each point on its own, unpadded and in float64, at jacobian + row_offsets[point].
void tile_accumulate_jacobian(const TileShape *tile, LayerMatrices layer, Value jacobian,
                              Value row_offsets);

// A float64 addition that does not wait for the old value. It is deterministic provided that only
// one thread adds to each address.
void emit_atomic_add(Emitter *emitter, Value value, Value address);
