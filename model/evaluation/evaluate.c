#include "model/evaluation/evaluate.h"

#include "abi/point_format.h"
#include "geometry/csg/shape.h"
#include "model/evaluation/batch_evaluator.h"
#include "model/evaluation/cache.h"
#include "runtime/ansatz/evaluate.h"

#include <math.h>
#include <string.h>

// Tables round their coordinates, so a point may be outside by this fraction of the domain's size.
static const double outside_tolerance = 1e-3;

// One kernel can compute the expressions if it needs no integral, no field of a region, and no
// other window than that of its point.
static bool can_fuse(const Model *model, const Expr *const *exprs, int count) {
    const Solution *solution = model->run.solution;
    int axis = solution->window_axis;
    Arena arena = {0};
    ExprList nodes = expr_nodes(&arena, exprs, count, false);
    bool fusable = true;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op == OP_INTEGRAL ||
            (node->op == OP_FIELD && model->problem->info.fields[node->index].region))
            fusable = false;
        if (node->op == OP_FIELD && solution->window_count > 1 &&
            (model->problem->info.fields[node->index].axes & axis_bit(axis)))
            fusable &= node->operands[0]->operands[axis] ==
                       expr_symbol(model->problem->graph, SYMBOL_COORDINATE, axis);
    }
    arena_free(&arena);
    return fusable;
}

static bool evaluate(Model *model, bool is_preview, const Expr *const *exprs, int expr_count,
                     size_t count, const double *points, double *values, Diagnostics *diagnostics) {
    uint32_t contains = 0;
    for (int i = 0; i < expr_count; i++)
        contains |= exprs[i]->contains;
    const Solution *solution = model->run.solution;
    if (!solution && (contains & (CONTAINS_FIELD | 1U << SYMBOL_UNKNOWN)))
        return report_error(diagnostics, (Span){0}, "the problem has not been solved yet");
    if (count == 0 || expr_count == 0)
        return true;
    if (solution && !solution->patches && (contains & CONTAINS_FIELD) &&
        can_fuse(model, exprs, expr_count))
        return solution_evaluate(&model->problem->info, solution,
                                 cache_get_kernels(model, exprs, expr_count), model->threads, count,
                                 points, values, diagnostics);
    EvaluationContext context = {
        .model = model, .solution = solution, .diagnostics = diagnostics, .is_preview = is_preview};
    return batch_evaluate_points(&context, exprs, expr_count, count, points, values);
}

bool model_evaluate(Model *model, const Expr *const *exprs, int expr_count, size_t count,
                    const double *points, double *values, Diagnostics *diagnostics) {
    return evaluate(model, false, exprs, expr_count, count, points, values, diagnostics);
}

bool model_evaluate_preview(Model *model, const Expr *const *exprs, int expr_count, size_t count,
                            const double *points, double *values, Diagnostics *diagnostics) {
    return evaluate(model, true, exprs, expr_count, count, points, values, diagnostics);
}

static bool is_inside(const Domain *domain, const double *point) {
    for (int axis = 0; axis < domain->axis_count; axis++)
        if (!isfinite(point[axis]))
            return false;
    return domain_contains(domain, point, outside_tolerance);
}

bool model_evaluate_inside(Model *model, const Expr *const *exprs, int expr_count, size_t count,
                           const double *points, double *values, Diagnostics *diagnostics) {
    if (!model_evaluate(model, exprs, expr_count, count, points, values, diagnostics))
        return false;
    const Domain *domain = &model->problem->info.domain;
    size_t width = (size_t)domain_point_width(domain);
    size_t outside = 0;
    size_t first = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_inside(domain, points + i * width))
            continue;
        if (outside++ == 0)
            first = i;
        for (int k = 0; k < expr_count; k++)
            values[i * (size_t)expr_count + (size_t)k] = NAN;
    }
    if (outside > 0) {
        Arena arena = {0};
        report_warning(diagnostics, (Span){0},
                       "%zu of %zu points %s outside the domain, where the value is nan; the first "
                       "is point %zu (%s)",
                       outside, count, outside == 1 ? "is" : "are", first + 1,
                       domain_format_point(&arena, domain, points + first * width, ~(AxisMask)0));
        arena_free(&arena);
    }
    return true;
}

double *points_from_coordinates(Arena *arena, const Domain *domain, size_t count,
                                const double *coordinates, Diagnostics *diagnostics) {
    size_t width = (size_t)domain_point_width(domain);
    size_t axes = (size_t)domain->axis_count;
    double *points = arena_try_alloc(arena, count, width * sizeof(double));
    if (!points)
        report_error(diagnostics, (Span){0}, "there is not enough memory for %zu points", count);
    for (size_t i = 0; points && coordinates && i < count; i++)
        memcpy(points + i * width, coordinates + i * axes, axes * sizeof(double));
    return points;
}
