#include "runtime/evaluator/batch.h"

#include <math.h>
#include <string.h>

bool batch_reserve(Batch *batch, Arena *arena, const Kernel *kernel, size_t capacity) {
    if (!batch->scales) {
        batch->scales = ARENA_ARRAY(arena, double, kernel->output_count);
        for (int component = 0; component < kernel->output_count; component++)
            batch->scales[component] = 1;
        batch->weight = batch->mean_weight = 1;
    }
    if (batch->kernel == kernel && capacity <= batch->capacity)
        return true;
    size_t column_count = (size_t)kernel->column_count;
    size_t component_count = (size_t)kernel->output_count;
    batch->kernel = kernel;
    batch->count = 0;
    batch->points = ARENA_TRY_ARRAY(arena, double, (capacity + 1) * column_count);
    batch->quadrature_weights = ARENA_TRY_ARRAY(arena, double, (capacity + 1) * component_count);
    bool is_allocated = batch->points && batch->quadrature_weights;
    batch->capacity = is_allocated ? capacity : 0;
    return is_allocated;
}

void batch_set_points(Batch *batch, const double *points, size_t count, const double *point_weights,
                      const bool *row_mask) {
    double total = point_weights ? 0 : (double)count;
    for (size_t i = 0; point_weights && i < count; i++)
        total += point_weights[i];
    double normalisation = total > 0 ? 1 / total : 0;
    batch->count = count;
    batch->mean_weight = count ? total / (double)count : 1;
    if (count > 0)
        memcpy(batch->points, points, count * (size_t)batch->kernel->column_count * sizeof *points);
    for (size_t i = 0, row = 0; i < count; i++) {
        double weight = normalisation * (point_weights ? point_weights[i] : 1);
        for (int component = 0; component < batch->kernel->output_count; component++, row++)
            batch->quadrature_weights[row] = !row_mask || row_mask[row] ? weight : 0;
    }
}

void batch_reweight(Batch *batch, const double *factors) {
    double total = 0;
    for (size_t i = 0; i < batch->count; i++)
        total += factors[i] * batch->quadrature_weights[batch_get_row(batch, i, 0)];
    for (size_t i = 0; total > 0 && i < batch->count; i++)
        for (int component = 0; component < batch->kernel->output_count; component++)
            batch->quadrature_weights[batch_get_row(batch, i, component)] *= factors[i] / total;
}

double batch_compute_mean_square(const Batch *batch, const double *values, int component) {
    values += batch->first_row;
    double sum = 0;
    for (size_t point = 0; point < batch->count; point++) {
        size_t row = batch_get_row(batch, point, component);
        if (batch->quadrature_weights[row] > 0)
            sum += batch->quadrature_weights[row] * values[row] * values[row];
    }
    return sum;
}

double batch_compute_mean_magnitude(const Batch *batch, const double *values, int component) {
    values += batch->first_row;
    double sum = 0;
    for (size_t point = 0; point < batch->count; point++) {
        size_t row = batch_get_row(batch, point, component);
        if (batch->quadrature_weights[row] > 0)
            sum += batch->quadrature_weights[row] * fabs(values[row]);
    }
    return sum;
}

void batch_list_index_rows(BatchList *batches) {
    batches->row_count = 0;
    for (int i = 0; i < batches->count; i++) {
        batches->items[i].first_row = batches->row_count;
        batches->row_count += batch_get_row_count(&batches->items[i]);
    }
}

BatchList batch_list_wrap(Batch *batch) {
    BatchList list = {.items = batch, .count = 1};
    batch_list_index_rows(&list);
    return list;
}

int batch_list_count_components(const BatchList *batches) {
    int count = 0;
    for (int i = 0; i < batches->count; i++)
        count += batches->items[i].kernel->output_count;
    return count;
}

size_t batch_list_round_down_to_point(const BatchList *batches, size_t row) {
    for (int i = 0; i < batches->count; i++) {
        const Batch *batch = &batches->items[i];
        if (row < batch->first_row + batch_get_row_count(batch))
            return row - (row - batch->first_row) % (size_t)batch->kernel->output_count;
    }
    return batches->row_count;
}
