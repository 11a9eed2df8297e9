// The matrix products of a tile. A tile is a row of vectors for each neuron: points lie along the
// lanes, and channels follow one another. Each function returns a routine, memoised by shape.
#pragma once

#include "backend/llvm/emit.h"

// out[r][v] = sum over d of scalars[r * scalar_row + d * scalar_step] * in[d][v]
typedef struct {
    int rows, depth, vectors;
    int scalar_row, scalar_step;
    bool accumulate;
} Product;

// (scalars, in, out)
Value product_emit_routine(Emitter *emitter, Product product);

// (in, out): `rows` rows of `vectors` become one row for each lane of each of those vectors, with
// the old rows along the lanes, padded with zeros.
Value transpose_emit_routine(Emitter *emitter, int rows, int vectors);

// out[i][j][v] = sum over c of left[i][c][v] * right[j][c][v], lane by lane
typedef struct {
    int left_rows, right_rows, channels, vectors;
    bool accumulate;
    bool jacobian; // `out` is of doubles, and the routine takes the stride between its [i][j]
} LaneProduct;

// (left, right, out), and for a Jacobian (stride, mask, first): unless `mask` is null, it skips
// each [i][j] whose element of it, counted from `first`, is false.
Value lane_product_emit_routine(Emitter *emitter, LaneProduct product);
