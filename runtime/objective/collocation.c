#include "runtime/objective/collocation.h"

#include "geometry/csg/shape.h"
#include "geometry/grading.h"

#include <string.h>

static constexpr int MAX_REJECTION_ROUNDS = 8;
static constexpr size_t MAX_CANDIDATES = 1U << 19U;
static constexpr int PROJECTION_STEPS = 12;
static constexpr size_t POOL_FACTOR = 8; // candidates for each adaptive point

PointSource point_source_create(Arena *arena, const Domain *domain, const Term *term,
                                const TermKernels *kernels) {
    PointSource source = {.term = term, .kernels = kernels, .domain = domain};
    if (term->table) {
        source.fixed_count = term->table->count;
        return source;
    }
    source.sampler = sampler_create(arena, domain, term->set);
    if (!source.sampler)
        return source;
    source.dimension = sampler_dimension(source.sampler);
    if (source.dimension == 0)
        source.fixed_count = sampler_point_count(source.sampler);
    if (term->set->kind == SET_DOMAIN) {
        source.dimension = __builtin_popcountll(term->free_axes);
        source.fixed_count = source.dimension == 0;
    }
    source.dimension -= term->on_interface && source.dimension > 0;
    return source;
}

// Points while they are being drawn and filtered.
typedef struct {
    double *points, *weights;
    size_t count, width;
} PointArray;

static void copy_point(PointArray *to, size_t to_index, const PointArray *from, size_t index) {
    memmove(to->points + to_index * to->width, from->points + index * to->width,
            to->width * sizeof(double));
    to->weights[to_index] = from->weights[index];
}

static PointArray create_point_array(Arena *arena, size_t count, size_t width) {
    return (PointArray){ARENA_ARRAY(arena, double, count *width), ARENA_ARRAY(arena, double, count),
                        count, width};
}

static void draw_graded(const PointSource *source, SampleMethod method, Random random, size_t count,
                        double *points) {
    if (source->features) {
        size_t feature_count =
            feature_sampler_draw(source->features, method, random, count, points);
        points += feature_count * (size_t)domain_point_width(source->domain);
        count -= feature_count;
    }
    sampler_draw_points(source->sampler, method, random, count, points);
    grade_points(source->domain, source->term->set, count, points);
}

static void evaluate_filter(const PointSource *source, ResidualEvaluator *evaluator,
                            const PointArray *drawn, double *filter_values) {
    evaluator_evaluate_kernel(evaluator, source->kernels->point_filter, drawn->points, drawn->width,
                              drawn->count, filter_values);
}

// Newton's method on the level set function, along its finite-difference gradient in space. A point
// that does not converge gets a weight of NaN.
static void project_onto_interface(const PointSource *source, ResidualEvaluator *evaluator,
                                   PointArray *drawn) {
    Arena scratch = {0};
    const Domain *domain = source->domain;
    size_t axes = (size_t)domain->space_count;
    double *values = ARENA_ARRAY(&scratch, double, drawn->count *POINT_FILTER_OUTPUT_COUNT);
    double *shifted_values = ARENA_ARRAY(&scratch, double, drawn->count *POINT_FILTER_OUTPUT_COUNT);
    double *gradients = ARENA_ARRAY(&scratch, double, drawn->count *axes);
    PointArray shifted = create_point_array(&scratch, drawn->count, drawn->width);
    for (int step = 0; step < PROJECTION_STEPS; step++) {
        evaluate_filter(source, evaluator, drawn, values);
        for (size_t axis = 0; axis < axes; axis++) {
            memcpy(shifted.points, drawn->points, drawn->count * drawn->width * sizeof(double));
            for (size_t i = 0; i < drawn->count; i++)
                shifted.points[i * drawn->width + axis] +=
                    1e-7 * (domain->axes[axis].high - domain->axes[axis].low);
            evaluate_filter(source, evaluator, &shifted, shifted_values);
            for (size_t i = 0; i < drawn->count; i++)
                gradients[i * axes + axis] =
                    1e7 * (shifted_values[i * POINT_FILTER_OUTPUT_COUNT + POINT_FILTER_LEVEL_SET] -
                           values[i * POINT_FILTER_OUTPUT_COUNT + POINT_FILTER_LEVEL_SET]);
        }
        for (size_t i = 0; i < drawn->count; i++) {
            const double *gradient = gradients + i * axes;
            double square = 0;
            for (size_t axis = 0; axis < axes; axis++)
                square += gradient[axis] * gradient[axis];
            double length = values[i * POINT_FILTER_OUTPUT_COUNT + POINT_FILTER_LEVEL_SET] / square;
            for (size_t axis = 0; axis < axes; axis++)
                drawn->points[i * drawn->width + axis] -=
                    length * gradient[axis] * (domain->axes[axis].high - domain->axes[axis].low);
            drawn->weights[i] = fabs(length) * sqrt(square) < 1e-11 ? 1 : NAN;
        }
    }
    arena_free(&scratch);
}

// Removes the candidates that the point filter rejects, and sets the weights of the others.
// `indices` is compacted in the same way, unless it is null.
static void filter_points(const PointSource *source, ResidualEvaluator *evaluator,
                          PointArray *candidates, size_t *indices) {
    Arena scratch = {0};
    bool on_interface = source->term->on_interface;
    if (on_interface)
        project_onto_interface(source, evaluator, candidates);
    double *filter_values =
        ARENA_ARRAY(&scratch, double, candidates->count *POINT_FILTER_OUTPUT_COUNT);
    evaluate_filter(source, evaluator, candidates, filter_values);
    size_t kept_count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        if (filter_values[i * POINT_FILTER_OUTPUT_COUNT + POINT_FILTER_KEEP] == 0 ||
            (on_interface &&
             (isnan(candidates->weights[i]) ||
              !domain_contains(source->domain, candidates->points + i * candidates->width, 0))))
            continue;
        candidates->weights[i] = filter_values[i * POINT_FILTER_OUTPUT_COUNT + POINT_FILTER_WEIGHT];
        if (indices)
            indices[kept_count] = indices[i];
        copy_point(candidates, kept_count++, candidates, i);
    }
    candidates->count = kept_count;
    arena_free(&scratch);
}

// Selection sampling: whether to take the next of `remaining` items, of which `required` are taken.
static bool select_next(Random *random, size_t required, size_t remaining) {
    return required >= remaining || random_uniform(random) * (double)remaining < (double)required;
}

// Rejection sampling up to request.count. Rounds that only fill a shortfall use random points.
static void draw_filtered(const PointSource *source, ResidualEvaluator *evaluator,
                          DrawRequest request, PointArray *drawn) {
    double acceptance = 1;
    drawn->count = 0;
    for (int round = 0; round < MAX_REJECTION_ROUNDS && drawn->count < request.count; round++) {
        size_t missing_count = request.count - drawn->count;
        double required = (double)missing_count / acceptance * (round ? 1.1 : 1) + (round ? 8 : 0);
        Arena scratch = {0};
        PointArray candidates = create_point_array(
            &scratch, (size_t)fmin(required, fmax(MAX_CANDIDATES, (double)missing_count)),
            drawn->width);
        size_t candidate_count = candidates.count;
        Random random = random_branch(request.random, (uint64_t)round);
        draw_graded(source, drawn->count == 0 ? request.method : SAMPLE_RANDOM, random,
                    candidate_count, candidates.points);
        filter_points(source, evaluator, &candidates, nullptr);
        acceptance = fmax((double)candidates.count, 0.1) / (double)candidate_count;
        // With the acceptance rate known, one low-discrepancy draw is better than two joined ones.
        bool is_redrawn = round == 0 && candidates.count < missing_count && !source->fixed_count;
        for (size_t i = 0; !is_redrawn && i < candidates.count; i++)
            if (select_next(&random, request.count - drawn->count, candidates.count - i))
                copy_point(drawn, drawn->count++, &candidates, i);
        arena_free(&scratch);
        if (source->fixed_count)
            break;
    }
}

static void draw_from_set(const PointSource *source, ResidualEvaluator *evaluator,
                          DrawRequest request, PointArray *drawn) {
    drawn->count = request.count;
    if (source->kernels->point_filter)
        draw_filtered(source, evaluator, request, drawn);
    else
        draw_graded(source, request.method, request.random, request.count, drawn->points);
}

static double *compute_residual_norms(const PointSource *source, ResidualEvaluator *evaluator,
                                      const Batch *batch, const PointArray *drawn, Arena *scratch) {
    size_t component_count = (size_t)batch->kernel->output_count;
    double *residuals = ARENA_ARRAY(scratch, double, drawn->count *component_count);
    double *norms = ARENA_ARRAY(scratch, double, drawn->count);
    evaluator_evaluate_kernel(evaluator, batch->kernel, drawn->points, drawn->width, drawn->count,
                              residuals);
    for (size_t i = 0; i < drawn->count; i++) {
        double square = 0;
        for (size_t k = 0; k < component_count; k++)
            square += pow(batch->scales[k] * residuals[i * component_count + k], 2);
        square *= source->kernels->point_filter ? drawn->weights[i] : 1;
        norms[i] = isfinite(square) ? sqrt(square) + 1e-300 : 1e-300;
    }
    return norms;
}

// Residual-based adaptive sampling. Half the points are uniform. The others come from a larger pool
// by systematic resampling, in proportion to the residual. Returns their importance factors.
static double *draw_adaptively(const PointSource *source, ResidualEvaluator *evaluator,
                               DrawRequest request, const Batch *batch, PointArray *drawn,
                               Arena *scratch) {
    draw_from_set(source, evaluator,
                  (DrawRequest){SAMPLE_SOBOL, request.random, (request.count + 1) / 2, 0}, drawn);
    Random random = random_branch(request.random, MAX_REJECTION_ROUNDS);
    size_t pool_count = size_min(POOL_FACTOR * request.count, MAX_CANDIDATES);
    PointArray pool = create_point_array(scratch, pool_count, drawn->width);
    draw_from_set(source, evaluator, (DrawRequest){SAMPLE_SOBOL, random, pool.count, 0}, &pool);
    const double *pool_norms = compute_residual_norms(source, evaluator, batch, &pool, scratch);
    double mean = 0;
    for (size_t i = 0; i < pool.count; i++)
        mean += pool_norms[i] / (double)pool.count;
    double required = (double)(request.count - drawn->count) / (double)pool.count;
    double accumulated = random_uniform(&random);
    for (size_t i = 0; i < pool.count; i++) {
        accumulated += pool_norms[i] / mean * required;
        while (accumulated >= 1 && drawn->count < request.count) {
            copy_point(drawn, drawn->count++, &pool, i);
            accumulated--;
        }
    }
    double *factors = compute_residual_norms(source, evaluator, batch, drawn, scratch);
    for (size_t i = 0; i < drawn->count; i++)
        factors[i] = pow(1 + factors[i] / mean, -request.importance_exponent);
    return factors;
}

static void draw_from_table(const PointSource *source, ResidualEvaluator *evaluator,
                            DrawRequest request, PointArray *drawn, Batch *batch) {
    const TermTable *table = source->term->table;
    size_t component_count = (size_t)source->term->output_count;
    Arena scratch = {0};
    size_t *indices = ARENA_ARRAY(&scratch, size_t, request.count);
    drawn->count = 0;
    for (size_t row = 0; row < table->count; row++)
        if (select_next(&request.random, request.count - drawn->count, table->count - row)) {
            memcpy(drawn->points + drawn->count * drawn->width, table->rows + row * drawn->width,
                   drawn->width * sizeof(double));
            indices[drawn->count++] = row;
        }
    if (source->kernels->point_filter)
        filter_points(source, evaluator, drawn, indices);
    bool *row_mask = ARENA_ARRAY(&scratch, bool, drawn->count *component_count);
    for (size_t i = 0; i < drawn->count * component_count; i++)
        row_mask[i] =
            !table->measured ||
            table->measured[indices[i / component_count] * component_count + i % component_count];
    batch_set_points(batch, drawn->points, drawn->count,
                     source->kernels->point_filter ? drawn->weights : nullptr, row_mask);
    arena_free(&scratch);
}

static double *compute_feature_factors(const PointSource *source, const PointArray *drawn,
                                       Arena *scratch) {
    double *factors = ARENA_ARRAY(scratch, double, drawn->count);
    for (size_t i = 0; i < drawn->count; i++)
        factors[i] =
            1 / feature_sampler_get_density(source->features, drawn->points + i * drawn->width);
    return factors;
}

bool point_source_covers_features(const PointSource *source, size_t count) {
    return !source->features ||
           feature_sampler_covers(source->features, size_min(POOL_FACTOR * count, MAX_CANDIDATES));
}

bool point_source_draw(const PointSource *source, ResidualEvaluator *evaluator, DrawRequest request,
                       DrawBuffer *buffer, Batch *batch) {
    const Kernel *kernel = source->kernels->residual;
    if (source->fixed_count && request.count > 0 &&
        (source->sampler || request.count > source->fixed_count))
        request.count = source->fixed_count;
    size_t width = (size_t)kernel->column_count;
    if (request.count * width > buffer->capacity) {
        buffer->capacity = request.count * width;
        buffer->points = ARENA_TRY_ARRAY(buffer->arena, double, buffer->capacity);
        buffer->weights = ARENA_TRY_ARRAY(buffer->arena, double, buffer->capacity);
    }
    if (!batch_reserve(batch, buffer->arena, kernel, request.count) ||
        (request.count > 0 && (!buffer->points || !buffer->weights)))
        return false;
    PointArray drawn = {buffer->points, buffer->weights, 0, width};
    if (request.count > 0 && source->term->table) {
        draw_from_table(source, evaluator, request, &drawn, batch);
        return true;
    }
    if (request.method == SAMPLE_ADAPTIVE && source->fixed_count)
        request.method = SAMPLE_SOBOL;
    Arena scratch = {0};
    const double *factors = nullptr;
    if (request.count > 0 && source->sampler && request.method == SAMPLE_ADAPTIVE)
        factors = draw_adaptively(source, evaluator, request, batch, &drawn, &scratch);
    else if (request.count > 0 && source->sampler)
        draw_from_set(source, evaluator, request, &drawn);
    batch_set_points(batch, drawn.points, drawn.count,
                     source->kernels->point_filter ? drawn.weights : nullptr, nullptr);
    if (factors)
        batch_reweight(batch, factors);
    if (source->features)
        batch_reweight(batch, compute_feature_factors(source, &drawn, &scratch));
    arena_free(&scratch);
    return true;
}
