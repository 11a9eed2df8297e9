// Generates the pointwise kernels of the patch solver.
#pragma once

#include "backend/llvm/emit.h"
#include "ir/pointwise/lowering.h"

// The kernels' numbers. They are read from a global array, which is filled after loading, so the
// module does not change with the values of the params. The array starts with the unknowns.
typedef struct {
    Value global;
    double *values;
    size_t count;
} PointwiseNumbers;

// Declares the array, with room for every number in the lowering.
PointwiseNumbers pointwise_declare_numbers(Emitter *emitter, const PatchLowering *lowering);

// A PointwiseFunction for a domain of `axis_count` axes. `index` makes its name unique.
Value pointwise_emit(Emitter *emitter, PointwiseNumbers *numbers, ExprList outputs, int axis_count,
                     int index);
