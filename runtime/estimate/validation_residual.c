#include "runtime/estimate/validation_residual.h"

#include <math.h>

ValidationResidual validation_create(Arena *arena, int component_count) {
    return (ValidationResidual){ARENA_ARRAY(arena, double, component_count),
                                ARENA_ARRAY(arena, double, component_count), component_count};
}

ValidationResidual validation_copy(Arena *arena, ValidationResidual validation) {
    return (ValidationResidual){ARENA_COPY(arena, double, validation.squares, validation.count),
                                ARENA_COPY(arena, double, validation.weights, validation.count),
                                validation.count};
}

void validation_update(ValidationResidual validation, const BatchList *batches,
                       const double *residuals) {
    for (int b = 0, i = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        for (int component = 0; component < batch->kernel->output_count; component++, i++) {
            validation.squares[i] =
                pow(batch_compute_mean_magnitude(batch, residuals, component), 2);
            validation.weights[i] = batch->weight * pow(batch->scales[component], 2);
        }
    }
}

double validation_get_norm(ValidationResidual validation) {
    double sum = 0;
    for (int i = 0; i < validation.count; i++)
        sum += validation.weights[i] * validation.squares[i];
    return isnan(sum) ? INFINITY : sqrt(sum);
}

double validation_compare(ValidationResidual a, ValidationResidual b) {
    double a_sum = 0;
    double b_sum = 0;
    for (int i = 0; i < a.count && i < b.count; i++) {
        double weight = sqrt(a.weights[i]) * sqrt(b.weights[i]);
        a_sum += weight * a.squares[i];
        b_sum += weight * b.squares[i];
    }
    if (!isfinite(a_sum) || !isfinite(b_sum))
        return isfinite(a_sum) ? 0 : INFINITY;
    return a_sum == b_sum ? 1 : sqrt(a_sum / b_sum);
}
