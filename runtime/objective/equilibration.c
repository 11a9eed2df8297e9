#include "runtime/objective/equilibration.h"

#include <cblas.h>

// With more parameters, equilibrate_copy() samples the row norms.
static constexpr size_t MAX_EXACT_PARAMETERS = 8192;
static constexpr size_t NORM_SAMPLE_POINTS = 32;

// The result of evaluator_compute_row_norms().
typedef struct {
    const double *squares;
    size_t row_count;
} RowNorms;

static const double *get_unknown_squares(RowNorms norms, int unknown) {
    return norms.squares + (size_t)(unknown + 1) * norms.row_count;
}

// A mean of squares would be dominated by the few rows next to a singularity.
static double compute_squared_mean_norm(const Batch *batch, const double *squares, int component) {
    double sum = 0;
    for (size_t point = 0; point < batch->count; point++) {
        size_t row = batch_get_row(batch, point, component);
        sum += batch->quadrature_weights[row] * sqrt(squares[batch->first_row + row]);
    }
    return sum * sum;
}

static double sum_scaled_components(const Batch *batch, const double *squares) {
    double sum = 0;
    for (int component = 0; component < batch->kernel->output_count; component++)
        sum +=
            pow(batch->scales[component], 2) * compute_squared_mean_norm(batch, squares, component);
    return sum;
}

static void scale_residuals(const BatchList *batches, int unknown_count, RowNorms norms) {
    for (int b = 0; b < batches->count; b++) {
        const Batch *batch = &batches->items[b];
        for (int component = 0; component < batch->kernel->output_count; component++) {
            double square = compute_squared_mean_norm(batch, norms.squares, component);
            // A component that reads no field is scaled by its derivative by an unknown.
            for (int k = 0; square == 0 && k < unknown_count; k++)
                square = compute_squared_mean_norm(batch, get_unknown_squares(norms, k), component);
            if (square > 0 && isfinite(square))
                batch->scales[component] = 1 / sqrt(square);
        }
    }
}

// A higher coefficient of a function has no offset, and a scale that turns the weight decay into a
// prior of smoothness. The function's first coefficient has just been scaled.
static void scale_coefficient(int degree, Affine *scaling, double *raw) {
    const Affine *first = scaling - degree;
    double size = fmax(fabs(first->offset), first->scale);
    double scale = sqrt(WEAK_PRIOR) * size * pow(COEFFICIENT_DECAY, degree);
    *raw = scaling->offset / scale;
    *scaling = (Affine){0, scale};
}

// Moves each unknown's value into its offset, so that its scale can change freely.
static void scale_unknowns(Objective *objective, RowNorms norms) {
    ResidualEvaluator *evaluator = objective->evaluator;
    const ProblemInfo *info = evaluator->info;
    for (int k = 0; k < info->unknown_count; k++) {
        double square = 0;
        for (int b = 0; b < objective->batches.count; b++)
            square +=
                sum_scaled_components(&objective->batches.items[b], get_unknown_squares(norms, k));
        Affine *scaling = &evaluator->scalings[scaling_of_unknown(info, k)];
        double *raw = &evaluator->weights[evaluator->layout->first_unknown + (size_t)k];
        scaling->offset += scaling->scale * *raw;
        *raw = 0;
        if (info->unknowns[k].degree > 0) {
            scale_coefficient(info->unknowns[k].degree, scaling, raw);
            continue;
        }
        if (square > 0 && isfinite(square))
            scaling->scale *= fmin(0.1 / sqrt(square), 100);
        if (isfinite(info->unknowns[k].low) || isfinite(info->unknowns[k].high))
            scaling->scale = fmin(scaling->scale, 1);
    }
    evaluator_commit_parameters(evaluator);
}

static void weight_terms(const Objective *objective, RowNorms norms, LossWeighting *weighting) {
    for (int b = 0; b < objective->batches.count; b++) {
        const Batch *batch = &objective->batches.items[b];
        double square = sum_scaled_components(batch, norms.squares);
        if (square > 0 && isfinite(square))
            weighting->state->terms[b].factor = batch->kernel->output_count / square;
    }
}

// Gives one component of `points` the row norms of the first of them. A row is a gradient, which
// needs no memory for a tile of the Jacobian.
static void sample_row_norms(ResidualEvaluator *evaluator, const BatchList *batches, Batch batch,
                             Range points, int component, double *squares) {
    const Layout *layout = evaluator->layout;
    size_t first_row = batch.first_row;
    Arena scratch = {};
    double *unit = ARENA_ARRAY(&scratch, double, batch.kernel->output_count);
    double *row = ARENA_ARRAY(&scratch, double, layout->trained_count);
    unit[component] = 1;
    batch.points += points.begin * (size_t)batch.kernel->column_count;
    batch.count = 1;
    BatchList single = batch_list_wrap(&batch);
    evaluator_apply_transpose(evaluator, &single, unit, row);
    double weight_square = cblas_ddot((int)layout->first_unknown, row, 1, row, 1);
    for (size_t point = points.begin; point < points.end; point++) {
        double *square = squares + first_row + batch_get_row(&batch, point, component);
        *square = weight_square;
        for (size_t i = layout->first_unknown; i < layout->trained_count; i++)
            *(square += batches->row_count) = row[i] * row[i];
    }
    arena_free(&scratch);
}

static void estimate_row_norms(ResidualEvaluator *evaluator, const BatchList *batches,
                               double *squares) {
    if (evaluator_get_parameter_count(evaluator) <= MAX_EXACT_PARAMETERS) {
        evaluator_compute_row_norms(evaluator, batches, squares);
        return;
    }
    for (int b = 0; b < batches->count; b++) {
        Batch batch = batches->items[b];
        size_t spacing = batch.count / NORM_SAMPLE_POINTS | 1U; // odd, for Sobol points
        for (size_t first = 0; first < batch.count; first += spacing)
            for (int component = 0; component < batch.kernel->output_count; component++)
                sample_row_norms(evaluator, batches, batch,
                                 (Range){first, size_min(first + spacing, batch.count)}, component,
                                 squares);
    }
}

BatchList equilibrate_copy(const Objective *objective, const BatchList *batches, Arena *arena) {
    int unknown_count = objective->context->info->unknown_count;
    BatchList copy = *batches;
    copy.items = ARENA_COPY(arena, Batch, batches->items, batches->count);
    for (int b = 0; b < copy.count; b++) {
        Batch *batch = &copy.items[b];
        batch->scales = ARENA_COPY(arena, double, batch->scales, batch->kernel->output_count);
        batch->weight = 1;
    }
    double *squares = ARENA_TRY_ARRAY(arena, double, (size_t)(unknown_count + 1) * copy.row_count);
    if (squares) {
        estimate_row_norms(objective->evaluator, &copy, squares);
        scale_residuals(&copy, unknown_count, (RowNorms){squares, copy.row_count});
    }
    return copy;
}

bool equilibrate_rows(Objective *objective, bool scales_residuals, LossWeighting *weighting) {
    bool weights_terms = weighting && weighting->scheme == WEIGHTING_GRADIENT;
    if (!weights_terms && !scales_residuals)
        return true;
    Arena scratch = {};
    size_t row_count = objective->batches.row_count;
    double *squares = ARENA_TRY_ARRAY(
        &scratch, double, (size_t)(objective->context->info->unknown_count + 1) * row_count);
    if (!squares)
        return context_check_memory(objective->context, false);
    evaluator_compute_row_norms(objective->evaluator, &objective->batches, squares);
    RowNorms norms = {squares, row_count};
    if (scales_residuals) {
        scale_residuals(&objective->batches, objective->context->info->unknown_count, norms);
        scale_unknowns(objective, norms);
    }
    if (weights_terms)
        weight_terms(objective, norms, weighting);
    arena_free(&scratch);
    return true;
}
