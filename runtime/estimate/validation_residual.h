// The size of a network's residuals on validation points, for each component of each term.
#pragma once

#include "runtime/evaluator/batch.h"

typedef struct {
    double *squares; // of the mean magnitude, in the problem's units; steadier than a mean square
    double *weights; // the factor on each square in the loss
    int count;
} ValidationResidual;

ValidationResidual validation_create(Arena *arena, int component_count);
ValidationResidual validation_copy(Arena *arena, ValidationResidual validation);

void validation_update(ValidationResidual validation, const BatchList *batches,
                       const double *residuals);

// The root of the weighted sum. Infinite in place of NaN.
double validation_get_norm(ValidationResidual validation);

// The ratio of a's norm to b's, under the geometric mean of their weights.
double validation_compare(ValidationResidual a, ValidationResidual b);
