#include "model/output_error.h"

#include "model/evaluation/evaluate.h"
#include "runtime/objective/region_probes.h"

#include <math.h>

static constexpr size_t SAMPLE_COUNT = 512;

// The ratio of the error at a point to the root mean square, and the growth of the relative error
// with each derivative.
static constexpr double POINTWISE_FACTOR = 3;
static constexpr double DERIVATIVE_FACTOR = 10;

typedef struct {
    Arena arena;
    Model *model;
    double field_error, quadrature_error;
    ExprList fields; // at the point itself
    double *field_errors;
} ErrorBuilder;

static int find_field(ErrorBuilder *builder, const Expr *node, Partial partial) {
    const Problem *problem = builder->model->problem;
    const Expr *own = expr_field(problem->graph, node->index, partial,
                                 problem_field(problem, node->index)->operands[0]);
    for (int i = 0; i < builder->fields.count; i++)
        if (builder->fields.items[i] == own)
            return i;
    ARENA_PUSH(&builder->arena, const Expr *, builder->fields.items, builder->fields.count) = own;
    return builder->fields.count - 1;
}

// The root mean square of a column about `centre`, or with `is_mean` its mean. NaN is skipped.
static double average_column(const double *values, size_t stride, double centre, bool is_mean) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        double value = values[i * stride] - centre;
        if (!isfinite(value))
            continue;
        sum = is_mean ? sum + value : hypot(sum, value);
        count++;
    }
    return sum / (is_mean ? count : sqrt(count));
}

// The patch solver's estimate is relative to a field's standard deviation, and the network's to its
// root mean square. A derivative's scale is at least the field's over the domain's size.
static void estimate_field_errors(ErrorBuilder *builder, Diagnostics *diagnostics) {
    Model *model = builder->model;
    const Domain *domain = &model->problem->info.domain;
    size_t count = (size_t)builder->fields.count;
    double *points =
        ARENA_ARRAY(&builder->arena, double, SAMPLE_COUNT *(size_t)domain_point_width(domain));
    double *values = ARENA_ARRAY(&builder->arena, double, SAMPLE_COUNT *count);
    probes_draw(&builder->arena, &model->problem->info, domain, SAMPLE_COUNT, points);
    model_evaluate(model, builder->fields.items, builder->fields.count, SAMPLE_COUNT, points,
                   values, diagnostics);
    builder->field_errors = ARENA_ARRAY(&builder->arena, double, count);
    for (size_t k = 0; k < count; k++) {
        const Expr *node = builder->fields.items[k];
        const double *field = values + find_field(builder, node, (Partial){0});
        double mean = model->run.solution->patches ? average_column(field, count, 0, true) : 0;
        double scale = average_column(field, count, mean, false), rounding = 1e-15 * fabs(mean);
        for (int i = 0; i < node->partial.order; i++) {
            const Axis *axis = &domain->axes[node->partial.axes[i]];
            scale /= axis->high - axis->low;
            rounding /= axis->high - axis->low;
        }
        if (node->partial.order > 0)
            scale = fmax(scale, average_column(values + k, count, 0, false));
        builder->field_errors[k] = (builder->field_error * scale + rounding) * POINTWISE_FACTOR *
                                   pow(DERIVATIVE_FACTOR, node->partial.order);
    }
}

static double get_unknown_error(const ErrorBuilder *builder, int index) {
    const RunRecord *run = &builder->model->run;
    double value = solution_unknown(&builder->model->problem->info, run->solution, index);
    const UnknownEstimate *estimate =
        run->summary.unknowns ? &run->summary.unknowns[index] : nullptr;
    if (estimate && builder->model->problem->info.eigenproblem.mode_count > 0)
        return estimate->standard_error;
    if (estimate && !estimate->determined)
        return INFINITY;
    // With noise the fields' estimate says nothing of an unknown beyond its standard error.
    if (estimate && run->error_modes.noise_mode_count > 0)
        return 0;
    if (estimate && !isnan(estimate->standard_error))
        return estimate->standard_error;
    return builder->field_error * fabs(value);
}

static const Expr *build_bound(ErrorBuilder *builder, const Expr *expr);

static const Expr *build_source_error(ErrorBuilder *builder, const Expr *node) {
    Graph *graph = builder->model->problem->graph;
    if (node->op == OP_FIELD)
        return expr_number(graph, builder->field_errors[find_field(builder, node, node->partial)]);
    if (node->op == OP_SYMBOL)
        return expr_number(graph, get_unknown_error(builder, node->index));
    const Expr *operand = node->operands[0];
    const Expr *bound = build_bound(builder, operand);
    if (node->reduction != REDUCTION_INTEGRAL)
        return expr_reduce(graph, REDUCTION_MAXIMUM, bound, node->index, node->set);
    const Expr *magnitude = expr_call(graph, FUNCTION_ABS, operand, nullptr);
    return expr_integral(
        graph, expr_add(graph, bound, expr_scale(graph, builder->quadrature_error, magnitude)),
        node->index, node->set);
}

// The sources of error are replaced by symbols, so that no derivative enters them.
static const Expr *build_bound(ErrorBuilder *builder, const Expr *expr) {
    Graph *graph = builder->model->problem->graph;
    ExprList nodes = expr_nodes(&builder->arena, &expr, 1, false), sources = {0}, symbols = {0};
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_FIELD && node->op != OP_INTEGRAL &&
            (node->op != OP_SYMBOL || node->symbol != SYMBOL_UNKNOWN))
            continue;
        const Expr *symbol = expr_symbol(graph, SYMBOL_LOCAL, sources.count);
        ARENA_PUSH(&builder->arena, const Expr *, sources.items, sources.count) = node;
        ARENA_PUSH(&builder->arena, const Expr *, symbols.items, symbols.count) = symbol;
    }
    expr_replace(graph, &expr, 1, sources.items, symbols.items, sources.count);
    const Expr *bound = expr_number(graph, 0);
    for (int i = 0; i < sources.count; i++) {
        const Expr *derivative = expr_derivative(graph, expr, symbols.items[i]);
        expr_replace(graph, &derivative, 1, symbols.items, sources.items, sources.count);
        bound = expr_add(graph, bound,
                         expr_multiply(graph, expr_call(graph, FUNCTION_ABS, derivative, nullptr),
                                       build_source_error(builder, sources.items[i])));
    }
    return bound;
}

const Expr *output_build_error_bound(Model *model, const Expr *expr, double field_error,
                                     double quadrature_error, Diagnostics *diagnostics) {
    ErrorBuilder builder = {
        .model = model, .field_error = field_error, .quadrature_error = quadrature_error};
    ExprList nodes = expr_nodes(&builder.arena, &expr, 1, true);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD) {
            find_field(&builder, nodes.items[i], (Partial){0});
            find_field(&builder, nodes.items[i], nodes.items[i]->partial);
        }
    estimate_field_errors(&builder, diagnostics);
    const Expr *bound = build_bound(&builder, expr);
    arena_free(&builder.arena);
    return bound;
}
