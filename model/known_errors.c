#include "model/known_errors.h"

#include "geometry/csg/shape.h"
#include "geometry/sampler.h"
#include "model/evaluation/evaluate.h"
#include "model/function_band.h"

#include <string.h>

enum { DENSE_POINTS = 8192 };

// Norms are accumulated with hypot, which avoids overflow and underflow.
typedef struct {
    double difference, expected;
    size_t count;
} Comparison;

static void compare(Comparison *comparison, double actual, double expected) {
    if (!isfinite(expected))
        return;
    comparison->difference = hypot(comparison->difference, actual - expected);
    comparison->expected = hypot(comparison->expected, expected);
    comparison->count++;
}

// If the expected norm is 0, the error is the absolute root mean square.
static void add_error(RunRecord *run, const char *name, Comparison comparison) {
    Summary *summary = &run->summary;
    KnownError *errors = (KnownError *)summary->errors;
    int duplicate_count = 0;
    size_t length = strlen(name);
    for (int i = 0; i < summary->error_count; i++)
        duplicate_count += strncmp(errors[i].name, name, length) == 0 &&
                           (errors[i].name[length] == '\0' || errors[i].name[length] == ' ');
    double size = comparison.expected > 0 ? comparison.expected : sqrt((double)comparison.count);
    ARENA_PUSH(&run->arena, KnownError, errors, summary->error_count) = (KnownError){
        duplicate_count ? arena_format(&run->arena, "%s (%d)", name, duplicate_count + 1)
                        : arena_copy_string(&run->arena, name, length),
        comparison.difference / size};
    summary->errors = errors;
}

// Whether the expression reads a field of a region that does not contain the point.
static bool is_outside_region(const ProblemInfo *info, ExprList nodes, const double *point) {
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD &&
            !region_contains(&info->domain, info->fields[nodes.items[i]->index].region, point))
            return true;
    return false;
}

static void measure_exacts(Model *model, Arena *arena, Diagnostics *diagnostics) {
    const Problem *problem = model->problem;
    const Domain *domain = &problem->info.domain;
    const Expr **pairs = nullptr;
    int width = 0;
    for (int i = 0; i < problem->exact_count; i++) {
        const Exact *exact = &problem->exacts[i];
        for (int k = 0; k < exact->actual.count; k++) {
            ARENA_PUSH(arena, const Expr *, pairs, width) = exact->actual.items[k];
            ARENA_PUSH(arena, const Expr *, pairs, width) = exact->expected.items[k];
        }
    }
    const Set *whole_domain = ARENA_COPY(arena, Set, &(Set){.kind = SET_DOMAIN}, 1);
    const Sampler *sampler = sampler_create(arena, domain, whole_domain);
    double *points = ARENA_ARRAY(arena, double, DENSE_POINTS *domain_point_width(domain));
    double *values = ARENA_ARRAY(arena, double, (size_t)width *DENSE_POINTS);
    sampler_draw_points(sampler, SAMPLE_SOBOL, (Random){0}, DENSE_POINTS, points);
    if (!model_evaluate(model, pairs, width, DENSE_POINTS, points, values, diagnostics))
        return;
    for (int i = 0; i < problem->exact_count; i++) {
        Comparison comparison = {0};
        Tensor actual = problem->exacts[i].actual;
        ExprList nodes = expr_nodes(arena, actual.items, actual.count, false);
        for (int k = 0; k < actual.count; k++, values += 2)
            for (size_t row = 0; row < DENSE_POINTS; row++) {
                const double *pair = values + row * (size_t)width;
                const double *point = points + row * (size_t)domain_point_width(domain);
                if (!isnan(pair[0]) || !is_outside_region(&problem->info, nodes, point))
                    compare(&comparison, pair[0], pair[1]);
            }
        add_error(&model->run, problem->exacts[i].name, comparison);
    }
}

static void measure_reference(Model *model, const Reference *reference, Diagnostics *diagnostics) {
    Arena arena = {0};
    const double *points =
        points_from_coordinates(&arena, &model->problem->info.domain, reference->count,
                                reference->coordinates, diagnostics);
    double *values = ARENA_ARRAY(&arena, double, reference->count);
    if (points && model_evaluate(model, &reference->actual, 1, reference->count, points, values,
                                 diagnostics)) {
        Comparison comparison = {0};
        const ProblemInfo *info = &model->problem->info;
        ExprList nodes = expr_nodes(&arena, &reference->actual, 1, false);
        for (size_t i = 0; i < reference->count; i++)
            if (!isnan(values[i]) ||
                !is_outside_region(info, nodes,
                                   points + i * (size_t)domain_point_width(&info->domain)))
                compare(&comparison, values[i], reference->expected[i]);
        add_error(&model->run, reference->name, comparison);
    }
    arena_free(&arena);
}

static void measure_function(Model *model, int index, Arena *arena) {
    const UnknownFunction *function = &model->problem->unknown_functions[index];
    if (!function->exact)
        return;
    const FunctionBand *band = function_band_create(arena, model, index);
    Comparison comparison = {};
    for (int i = 0; i < BAND_POINT_COUNT; i++)
        compare(&comparison, band->values[i], function->exact[i]);
    add_error(&model->run, function->name, comparison);
}

void model_compute_known_errors(Model *model, Diagnostics *diagnostics) {
    Arena arena = {0};
    if (model->problem->exact_count > 0)
        measure_exacts(model, &arena, diagnostics);
    for (int i = 0; i < model->problem->unknown_function_count; i++)
        measure_function(model, i, &arena);
    arena_free(&arena);
    for (int i = 0; i < model->problem->reference_count; i++)
        measure_reference(model, &model->problem->references[i], diagnostics);
}
