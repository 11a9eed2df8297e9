#include "model/integration/integral.h"

#include "abi/point_format.h"
#include "geometry/sampler.h"
#include "model/integration/facet_extremum.h"
#include "model/integration/row_cache.h"

#include <math.h>
#include <stdatomic.h>

static constexpr double MAX_SILENT_ERROR = 1e-6;
static constexpr double MAX_SILENT_FACET_ERROR = 1e-4; // facets are no more accurate than this
static constexpr double MAX_SOLID_TOLERANCE = 1e-4;
static constexpr size_t ROWS_PER_CALL = 256;

struct Integral {
    const Expr *expr;
    Cubature cubature;
    bool is_faceted, has_fixed_rules;
    Quadrature fixed_rules[2]; // in place of the cubature, on facets and above three dimensions
    bool *reads_column;        // for each column of an outer row
    RowCache *cache;           // of its values, unless it is constant
    bool is_constant;
    double constant;
    _Atomic double max_relative_error;
    ExtremumSearch search; // of a maximum, or of a minimum of the negated operand
    Extremum extremum;     // if it is constant
};

// The solution's own error makes a tighter tolerance pointless, and its derivatives jump by about
// that error between leaves.
static double choose_tolerance(const EvaluationContext *context, const Expr *expr, int dimension) {
    if (expr->reduction != REDUCTION_INTEGRAL)
        return 1e-7;
    double tolerance = 1e-13;
    // A family has such jumps at the leaves of every member, and each point costs more.
    double limit = context->solution && context->solution->family ? MAX_SILENT_ERROR / 2 : 1e-9;
    if (expr->contains & CONTAINS_FIELD) {
        double error = context->model->run.summary.estimated_error;
        tolerance = fmax(fmin(error / 10, limit), 1e-12);
        // In a solid the values jump too, on surfaces that bisection resolves only at great cost.
        if (dimension == 3 && context->solution && context->solution->patches)
            tolerance = fmax(tolerance, fmin(error / 100, MAX_SOLID_TOLERANCE));
    }
    return fmax(tolerance, dimension == 3 ? 1e-9 : 0);
}

static size_t choose_node_budget(const EvaluationContext *context, const Integral *integral,
                                 int depth) {
    static const size_t constant_budgets[] = {1, 400000, 2000000, 6000000};
    static const size_t pointwise_budgets[] = {1, 40000, 100000, 200000};
    int dimension = integral->cubature.charts.dimension;
    if (context->is_preview)
        return integral->is_constant ? 50000 : 1000;
    size_t budget = (integral->is_constant ? constant_budgets
                                           : pointwise_budgets)[dimension < 3 ? dimension : 3];
    if (integral->expr->reduction != REDUCTION_INTEGRAL)
        budget /= 4;
    // Budgets multiply when integrals are nested.
    bool is_nested = !integral->is_constant && depth > 1;
    return is_nested || (integral->expr->operands[0]->contains & CONTAINS_INTEGRAL) ? budget / 20
                                                                                    : budget;
}

static IntegralEstimate apply_fixed_rule(const Cubature *cubature, Quadrature rule, bool is_nested,
                                         const double *outer_row) {
    Arena arena = {0};
    size_t width = cubature->outer_width + cubature->node_width;
    double *rows = ARENA_ARRAY(&arena, double, rule.count *width);
    double *values = ARENA_ARRAY(&arena, double, rule.count);
    for (size_t i = 0; i < rule.count; i++) {
        memcpy(rows + i * width, outer_row, cubature->outer_width * sizeof(double));
        memcpy(rows + i * width + cubature->outer_width, rule.points + i * cubature->node_width,
               cubature->node_width * sizeof(double));
    }
    batch_evaluator_run(cubature->integrand, is_nested, rule.count, rows, values);
    IntegralEstimate estimate = {0};
    for (size_t i = 0; i < rule.count; i++) {
        estimate.value += rule.weights[i] * values[i];
        estimate.magnitude += fabs(rule.weights[i] * values[i]);
    }
    arena_free(&arena);
    return estimate;
}

static void find_extrema(Integral *integral, bool is_nested, size_t count, const double *rows,
                         IntegralEstimate *estimates) {
    ExtremumSearch search = integral->search;
    search.is_nested = is_nested;
    for (size_t i = 0; i < count; i++) {
        search.outer_row = rows + i * integral->cubature.outer_width;
        Extremum extremum = {.value = NAN};
        if (search.cubature->charts.dimension <= MAX_PATCH_AXES)
            extremum = integral->is_faceted
                           ? extremum_find_on_facets(&search, integral->fixed_rules[1])
                           : extremum_find_maximum(&search);
        estimates[i] = (IntegralEstimate){.value = integral->expr->reduction == REDUCTION_MINIMUM
                                                       ? -extremum.value
                                                       : extremum.value};
        if (integral->is_constant)
            integral->extremum = extremum;
    }
}

static SingularityKind classify_singularity(Arena *arena, const Expr *operand) {
    ExprList nodes = expr_nodes(arena, &operand, 1, false);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD && nodes.items[i]->partial.order > 0)
            return SINGULARITY_SOLUTION;
    return operand->contains & CONTAINS_FIELD ? SINGULARITY_NONE : SINGULARITY_ANY;
}

static void integrate_rows(Integral *integral, bool is_nested, size_t count, const double *rows,
                           IntegralEstimate *estimates) {
    const Cubature *cubature = &integral->cubature;
    if (integral->expr->reduction != REDUCTION_INTEGRAL) {
        find_extrema(integral, is_nested, count, rows, estimates);
        return;
    }
    Arena arena = {0};
    if (!integral->has_fixed_rules)
        cubature_integrate(&arena, cubature, is_nested, count, rows, estimates);
    arena_free(&arena);
    for (size_t i = 0; i < count; i++) {
        if (integral->has_fixed_rules) {
            const double *row = rows + i * cubature->outer_width;
            estimates[i] = apply_fixed_rule(cubature, integral->fixed_rules[1], is_nested, row);
            estimates[i].error =
                fabs(estimates[i].value -
                     apply_fixed_rule(cubature, integral->fixed_rules[0], is_nested, row).value);
        }
        double error = estimates[i].error / estimates[i].magnitude;
        double known = integral->max_relative_error;
        while (error > known &&
               !atomic_compare_exchange_weak(&integral->max_relative_error, &known, error))
            continue;
    }
}

static void find_dependencies(Arena *arena, Integral *integral, ExprList inputs) {
    ExprList nodes = expr_nodes(arena, &integral->expr, 1, true);
    integral->reads_column = ARENA_ARRAY(arena, bool, inputs.count);
    integral->is_constant = true;
    for (int i = 0; i < inputs.count; i++) {
        for (int k = 0; k < nodes.count; k++)
            integral->reads_column[i] |= nodes.items[k] == inputs.items[i];
        integral->is_constant &= !integral->reads_column[i];
    }
}

static Cubature create_cubature(EvaluationContext *context, const Expr *expr, ExprList inputs) {
    Arena *arena = &context->arena;
    const Problem *problem = context->model->problem;
    const Domain *domain = &problem->info.domain;
    if (!context->gauss)
        context->gauss = gauss_table_create(arena);
    Cubature cubature = {.domain = expr->set ? domain : nullptr,
                         .charts = expr->set ? set_list_charts(arena, domain, expr->set)
                                             : (SetCharts){.count = 1, .dimension = 1},
                         .outer_width = (size_t)inputs.count,
                         .node_width = expr->set ? (size_t)domain_point_width(domain) : 1,
                         .solution = context->solution,
                         .gauss = context->gauss,
                         .skips_non_finite = expr->reduction != REDUCTION_INTEGRAL};
    ExprList columns = {0};
    for (int i = 0; i < inputs.count + (int)cubature.node_width; i++)
        ARENA_PUSH(arena, const Expr *, columns.items, columns.count) =
            i < inputs.count
                ? inputs.items[i]
                : expr_symbol(problem->graph, SYMBOL_DUMMY, expr->index + i - inputs.count);
    const Expr *operand = expr_scale(problem->graph, expr->reduction == REDUCTION_MINIMUM ? -1 : 1,
                                     expr->operands[0]);
    context->depth++;
    cubature.integrand = batch_evaluator_create(context, (ExprList){&operand, 1}, columns);
    if (cubature.charts.dimension <= MAX_PATCH_AXES) {
        cubature.monitors = monitors_collect(arena, problem, context->solution, expr->operands[0],
                                             cubature.charts.dimension);
        cubature.monitor_values = batch_evaluator_create(context, cubature.monitors.exprs, columns);
    }
    context->depth--;
    cubature.tolerance = choose_tolerance(context, expr, cubature.charts.dimension);
    return cubature;
}

static void create_fixed_rules(Arena *arena, Integral *integral, bool is_thorough) {
    const Cubature *cubature = &integral->cubature;
    size_t triangle_count = 0;
    int faceted_count = 0;
    for (int i = 0; cubature->domain && i < cubature->charts.count; i++) {
        const Chart *chart = &cubature->charts.items[i].chart;
        faceted_count += chart_is_faceted(chart);
        triangle_count += chart->kind == CHART_FACETS ? (size_t)chart->facets->count : 0;
    }
    integral->is_faceted = faceted_count > 0 && faceted_count == cubature->charts.count;
    integral->has_fixed_rules = faceted_count > 0 || cubature->charts.dimension > MAX_PATCH_AXES;
    size_t budget = cubature->max_nodes / 48 + 1024;
    if (is_thorough && budget < 6 * triangle_count)
        budget = 6 * triangle_count;
    for (int i = 0; integral->has_fixed_rules && i < 2; i++)
        integral->fixed_rules[i] = quadrature_create_on_set(
            arena, cubature->domain, integral->expr->set, budget / (i ? 1 : 4));
}

Integral *integral_create(EvaluationContext *context, const Expr *expr, ExprList inputs) {
    for (int i = 0; i < context->integral_count; i++)
        if (context->integrals[i]->expr == expr && context->integrals[i]->is_constant)
            return context->integrals[i];
    Arena *arena = &context->arena;
    Integral *integral = ARENA_NEW(arena, Integral);
    integral->expr = expr;
    find_dependencies(arena, integral, inputs);
    Cubature *cubature = &integral->cubature;
    *cubature = create_cubature(context, expr, inputs);
    cubature->max_nodes = choose_node_budget(context, integral, context->depth + 1);
    create_fixed_rules(arena, integral, integral->is_constant && !context->is_preview);
    integral->search =
        (ExtremumSearch){cubature, classify_singularity(arena, expr->operands[0]),
                         .is_thorough = integral->is_constant && !context->is_preview};
    if (expr->reduction != REDUCTION_INTEGRAL)
        cubature->min_boxes = integral->search.is_thorough ? 128 : 4;
    if (expr->reduction != REDUCTION_INTEGRAL && cubature->charts.dimension > MAX_PATCH_AXES)
        context->failed = !report_error(
            context->diagnostics, expr->span,
            "`maximum` and `minimum` take a set of at most %d dimensions, but this one has %d",
            MAX_PATCH_AXES, cubature->charts.dimension);
    if (integral->is_constant) {
        IntegralEstimate estimate;
        integrate_rows(integral, false, 1, ARENA_ARRAY(arena, double, inputs.count + 1), &estimate);
        integral->constant = estimate.value;
    } else {
        integral->cache = row_cache_create(arena, cubature->outer_width, integral->reads_column);
    }
    ARENA_PUSH(arena, Integral *, context->integrals, context->integral_count) = integral;
    return integral;
}

bool integral_is_constant(const Integral *integral) {
    return integral->is_constant;
}

// Rows that differ only in columns which the integral does not read share one value.
static void evaluate_rows(Integral *integral, bool is_nested, size_t count, const double *rows,
                          double *values) {
    Arena arena = {0};
    size_t width = integral->cubature.outer_width, distinct_count = 0, indices[ROWS_PER_CALL];
    double *distinct = ARENA_ARRAY(&arena, double, count *width);
    for (size_t i = 0; i < count; i++) {
        const double *row = rows + i * width;
        if (i > 0 && row_cache_have_same_key(integral->cache, row, row - width)) {
            indices[i] = indices[i - 1];
            values[i] = values[i - 1];
        } else if (row_cache_find(integral->cache, row, &values[i])) {
            indices[i] = SIZE_MAX;
        } else {
            indices[i] = distinct_count++;
            memcpy(distinct + indices[i] * width, row, width * sizeof *row);
        }
    }
    IntegralEstimate *estimates = ARENA_ARRAY(&arena, IntegralEstimate, distinct_count);
    if (distinct_count > 0)
        integrate_rows(integral, is_nested, distinct_count, distinct, estimates);
    for (size_t i = 0; i < distinct_count; i++)
        row_cache_store(integral->cache, distinct + i * width, estimates[i].value);
    for (size_t i = 0; i < count; i++)
        values[i] = indices[i] == SIZE_MAX ? values[i] : estimates[indices[i]].value;
    arena_free(&arena);
}

void integral_evaluate(Integral *integral, bool is_nested, size_t count, const double *rows,
                       double *values) {
    for (size_t i = 0; integral->is_constant && i < count; i++)
        values[i] = integral->constant;
    for (size_t first = 0; !integral->is_constant && first < count; first += ROWS_PER_CALL)
        evaluate_rows(integral, is_nested,
                      count - first < ROWS_PER_CALL ? count - first : ROWS_PER_CALL,
                      rows + first * integral->cubature.outer_width, values + first);
}

const double *integral_get_location(const Integral *integral) {
    return integral->expr->reduction != REDUCTION_INTEGRAL && integral->is_constant &&
                   !isnan(integral->constant)
               ? integral->extremum.location
               : nullptr;
}

double integral_get_relative_error(const Integral *integral) {
    return integral->max_relative_error;
}

void integral_report_accuracy(const Integral *integral, Diagnostics *diagnostics) {
    double error = integral->max_relative_error;
    if (isinf(integral->extremum.value)) {
        Arena arena = {0};
        const Domain *domain = integral->cubature.domain;
        report_warning(diagnostics, integral->expr->span,
                       "this %s is unbounded: its expression is singular at %s",
                       integral->expr->reduction == REDUCTION_MINIMUM ? "minimum" : "maximum",
                       domain_format_point(&arena, domain, integral->extremum.location,
                                           first_axes(domain->space_count)));
        arena_free(&arena);
    }
    if (isinf(error))
        report_warning(diagnostics, integral->expr->span,
                       "this integral may be inaccurate: its integrand has more jumps, kinks or "
                       "peaks than the quadrature could resolve");
    else if (error > fmax(integral->is_faceted ? MAX_SILENT_FACET_ERROR : MAX_SILENT_ERROR,
                          2 * integral->cubature.tolerance))
        report_warning(diagnostics, integral->expr->span,
                       "the quadrature did not converge: its estimated error is %.1e of the "
                       "integral of the absolute value",
                       error);
}
