#include "runtime/estimate/autocorrelation.h"

#include <string.h>

static constexpr size_t MAX_SAMPLE_POINTS = 1000;

static size_t find_nearest_neighbour(const Domain *domain, const double *points, size_t width,
                                     size_t count, size_t index) {
    size_t nearest = index;
    double min_square = INFINITY;
    for (size_t other = 0; other < count; other++) {
        double square = 0;
        for (int axis = 0; axis < domain->axis_count; axis++)
            square +=
                pow((points[other * width + (size_t)axis] - points[index * width + (size_t)axis]) /
                        (domain->axes[axis].high - domain->axes[axis].low),
                    2);
        if (other != index && square < min_square) {
            min_square = square;
            nearest = other;
        }
    }
    return nearest;
}

Autocorrelation autocorrelation_at_points(const Domain *domain, const double *points, size_t width,
                                          const double *values, size_t count) {
    size_t stride = count > MAX_SAMPLE_POINTS ? count / MAX_SAMPLE_POINTS + 1 : 1;
    size_t sample_count = count / stride;
    double product = 0;
    double square = 0;
    for (size_t i = 0; i < sample_count; i++) {
        size_t nearest = find_nearest_neighbour(domain, points, stride * width, sample_count, i);
        product += values[stride * i] * values[stride * nearest];
        square += values[stride * i] * values[stride * i];
    }
    double sample = square > 0 ? fmax(0, fmin(product / square, 1)) : 0;
    return (Autocorrelation){sample, fmax(0, sample - 3 / sqrt((double)sample_count))};
}

Autocorrelation autocorrelation_compute(const Objective *objective, const Batch *batch,
                                        const double *residuals, int component) {
    Arena scratch = {0};
    size_t width = (size_t)batch->kernel->column_count;
    double *points = ARENA_ARRAY(&scratch, double, MAX_SAMPLE_POINTS *width);
    double *values = ARENA_ARRAY(&scratch, double, MAX_SAMPLE_POINTS);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i += batch->count / MAX_SAMPLE_POINTS + 1) {
        size_t row = batch_get_row(batch, i, component);
        memcpy(points + count * width, batch_get_point(batch, i), width * sizeof *points);
        values[count] = residuals[batch->first_row + row];
        count += batch->quadrature_weights[row] > 0;
    }
    Autocorrelation result =
        autocorrelation_at_points(&objective->domain, points, width, values, count);
    arena_free(&scratch);
    return result;
}
