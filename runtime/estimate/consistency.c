#include "runtime/estimate/consistency.h"

#include "runtime/estimate/linearisation.h"
#include "runtime/objective/equilibration.h"

#include <stdlib.h>
#include <string.h>

static constexpr double MIN_RESIDUAL_RATIO = 30; // on the set, relative to the interior
static constexpr double MIN_REMAINING_FRACTION =
    0.1; // of that residual, after the least-squares step
static constexpr int MAX_LINEARISATIONS = 4;

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}

// The median is insensitive to a disagreement at a corner. Infinite if any value is not finite.
static double compute_median(const Batch *batch, const double *values, int component) {
    Arena scratch = {};
    double *magnitudes = ARENA_ARRAY(&scratch, double, batch->count + 1);
    bool is_finite = true;
    for (size_t i = 0; i < batch->count; i++) {
        size_t row = batch_get_row(batch, i, component);
        is_finite = is_finite && isfinite(values[batch->first_row + row]);
        magnitudes[i] =
            batch->quadrature_weights[row] > 0 ? fabs(values[batch->first_row + row]) : 0;
    }
    if (is_finite)
        qsort(magnitudes, batch->count, sizeof *magnitudes, compare_doubles);
    double median = is_finite ? magnitudes[batch->count / 2] : INFINITY;
    arena_free(&scratch);
    return median;
}

static double compute_scaled_median(const Batch *batch, const double *values) {
    double norm = 0;
    for (int k = 0; k < batch->kernel->output_count; k++)
        norm = hypot(norm, batch->scales[k] * compute_median(batch, values, k));
    return norm;
}

static bool is_condition(const Objective *objective, int index) {
    const Term *term = objective->sources[index].term;
    return (term->kind == TERM_BC || term->kind == TERM_IC) && !term->table &&
           !term->on_interface && objective->batches.items[index].count > 0;
}

static bool is_equation(const Objective *objective, int index) {
    const Term *term = objective->sources[index].term;
    return term->kind == TERM_PDE && !term->table && !objective->sources[index].fixed_count &&
           objective->batches.items[index].count > 0;
}

// The equation's batch at the condition's points, with its `where` and `weight`.
static Batch move_equation(const Objective *objective, int equation, int condition, Arena *arena) {
    const Batch *source = &objective->batches.items[condition];
    const Kernel *filter = objective->sources[equation].kernels->point_filter;
    Batch batch = {.scales = objective->batches.items[equation].scales, .weight = 1};
    if (!batch_reserve(&batch, arena, objective->batches.items[equation].kernel, source->count))
        return batch;
    double *weights =
        filter ? ARENA_ARRAY(arena, double, source->count *POINT_FILTER_OUTPUT_COUNT) : nullptr;
    if (filter)
        evaluator_evaluate_kernel(objective->evaluator, filter, source->points,
                                  (size_t)source->kernel->column_count, source->count, weights);
    for (size_t i = 0; filter && i < source->count; i++) {
        const double *outputs = weights + i * POINT_FILTER_OUTPUT_COUNT;
        weights[i] = outputs[POINT_FILTER_KEEP] != 0 && outputs[POINT_FILTER_WEIGHT] > 0;
    }
    batch_set_points(&batch, source->points, source->count, weights, nullptr);
    return batch;
}

// Solves the linearised conditions together with the moved equation. Returns the condition with the
// largest remaining residual, or -1 if all can be satisfied.
static int find_unsatisfiable_condition(Objective *objective, int equation, Batch moved,
                                        Arena *arena) {

    BatchList batches = objective->batches;
    batches.items = ARENA_COPY(arena, Batch, batches.items, batches.count);
    for (int b = 0; b < batches.count; b++)
        batches.items[b].count = is_condition(objective, b) ? batches.items[b].count : 0;
    batches.items[equation] = moved;
    batch_list_index_rows(&batches);
    // A layer makes the equation's rows on the set much larger than those in the interior.
    batches = equilibrate_copy(objective, &batches, arena);
    Linearisation linearisation;
    int worst = -1;
    if (linearisation_open(&linearisation, objective, &batches, false)) {
        double *rows = ARENA_ARRAY(arena, double, batches.row_count);
        double *step =
            ARENA_ARRAY(arena, double, evaluator_get_parameter_count(objective->evaluator));
        for (size_t i = 0; i < batches.row_count; i++)
            rows[i] = linearisation.row_scales[i] * linearisation.residuals[i];
        linearisation_solve(&linearisation, rows, step);
        evaluator_apply_jacobian(objective->evaluator, &batches, step, rows);
        for (size_t i = 0; i < batches.row_count; i++)
            rows[i] += linearisation.residuals[i];
        double moved_residual =
            compute_scaled_median(&batches.items[equation], linearisation.residuals);
        double total = compute_scaled_median(&batches.items[equation], rows);
        double largest = 0;
        for (int b = 0; b < batches.count; b++) {
            double residual =
                is_condition(objective, b) ? compute_scaled_median(&batches.items[b], rows) : 0;
            total = hypot(total, residual);
            worst = residual > largest ? b : worst;
            largest = fmax(largest, residual);
        }
        worst = isfinite(total) && total > MIN_REMAINING_FRACTION * moved_residual ? worst : -1;
    }
    linearisation_close(&linearisation);
    return worst;
}

// Conditions at one isolated point need to be examined only once.
static bool repeats_earlier_point(const Objective *objective, int condition) {
    const Batch *batch = &objective->batches.items[condition];
    for (int b = 0; batch->count == 1 && b < condition; b++)
        if (is_condition(objective, b) && objective->batches.items[b].count == 1 &&
            memcmp((const unsigned char *)objective->batches.items[b].points,
                   (const unsigned char *)batch->points,
                   (size_t)objective->domain.axis_count * sizeof(double)) == 0)
            return true;
    return false;
}

Contradiction consistency_find_contradiction(Objective *objective) {
    int term_count = objective->context->info->term_count;
    Arena arena = {};
    const double *residuals = objective_compute_residuals(objective, &objective->batches, &arena);
    Contradiction result = {};
    int linearisation_count = 0;
    for (int condition = 0; condition < term_count; condition++) {
        if (!is_condition(objective, condition) || repeats_earlier_point(objective, condition))
            continue;
        for (int equation = 0;
             equation < term_count && !result.is_found &&
             linearisation_count < MAX_LINEARISATIONS && !context_is_cancelled(objective->context);
             equation++) {
            if (!is_equation(objective, equation))
                continue;
            Arena scratch = {};
            Batch moved = move_equation(objective, equation, condition, &scratch);
            BatchList list = batch_list_wrap(&moved);
            double residual = compute_scaled_median(
                &moved, objective_compute_residuals(objective, &list, &scratch));
            double interior = compute_scaled_median(&objective->batches.items[equation], residuals);
            if (isfinite(residual) &&
                residual >
                    MIN_RESIDUAL_RATIO * interior + objective->context->policy->min_contradiction) {
                linearisation_count++;
                int worst = find_unsatisfiable_condition(objective, equation, moved, &scratch);
                result = (Contradiction){worst >= 0, worst, equation};
            }
            arena_free(&scratch);
        }
    }
    arena_free(&arena);
    return result;
}
