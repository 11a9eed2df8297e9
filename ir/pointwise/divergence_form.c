// An operator determines its flux only up to terms without divergence, which matter on interfaces
// and boundaries. So the flux that the user wrote comes first, and a symmetric one last.
#include "ir/pointwise/divergence_form.h"
#include "support/assume.h"

#include <math.h>

enum { SAMPLE_COUNT = 16 };

static constexpr double CANCELLATION_TOLERANCE = 1e-11;

bool sum_depends_on(const PointwiseBuilder *builder, const Expr *a, const Expr *b,
                    const Expr *node) {
    Graph *graph = builder->graph;
    const Expr *slopes[] = {expr_sensitivity(graph, a, node), expr_sensitivity(graph, b, node)};
    if (expr_is(expr_sum(graph, slopes, 2), 0))
        return false;
    if (expr_is(slopes[0], 0) || expr_is(slopes[1], 0))
        return true;
    ProbePoints points = probe_points(builder->probe, nullptr, SAMPLE_COUNT);
    const double *first = probe_values(builder->probe, slopes[0], points);
    const double *second = probe_values(builder->probe, slopes[1], points);
    for (int i = 0; i < points.count; i++)
        if (!(fabs(first[i] + second[i]) <= CANCELLATION_TOLERANCE * fabs(first[i])))
            return true;
    return false;
}

// The fields in the roots with at least `min_order` derivatives in space.
static ExprList list_derivatives(const PointwiseBuilder *builder, const Expr *const *roots,
                                 int root_count, int min_order) {
    ExprList fields = pointwise_list_fields(builder->arena, roots, root_count);
    int count = 0;
    for (int i = 0; i < fields.count; i++)
        if (field_get_space_order(builder, fields.items[i]) >= min_order)
            fields.items[count++] = fields.items[i];
    return (ExprList){fields.items, count};
}

static const Expr *compute_divergence(const PointwiseBuilder *builder, const Expr *const *flux) {
    const Expr *terms[MAX_PATCH_AXES];
    int count = builder->domain->space_count;
    ASSUME(count <= MAX_PATCH_AXES);
    for (int axis = 0; axis < count; axis++)
        terms[axis] = expr_partial(builder->graph, flux[axis], partial_along((Partial){0}, axis));
    return expr_sum(builder->graph, terms, count);
}

static bool cancels_second_derivatives(const PointwiseBuilder *builder, const Expr *a,
                                       const Expr *b) {
    ExprList fields = list_derivatives(builder, (const Expr *[]){a, b}, 2, 2);
    for (int i = 0; i < fields.count; i++)
        if (sum_depends_on(builder, a, b, fields.items[i]))
            return false;
    return true;
}

// A number, if the quotient is the same at all sample points.
static const Expr *simplify_quotient(const PointwiseBuilder *builder, const Expr *quotient) {
    if (quotient->contains & CONTAINS_SWITCH)
        return quotient;
    ProbePoints points = probe_points(builder->probe, nullptr, SAMPLE_COUNT);
    const double *values = probe_values(builder->probe, quotient, points);
    for (int i = 0; i < points.count; i++)
        if (!(fabs(values[i] - values[0]) <= 1e-15 * fabs(values[0])))
            return quotient;
    return points.count > 0 ? expr_number(builder->graph, values[0]) : quotient;
}

static void copy_flux(const PointwiseBuilder *builder, const Expr *const *flux, const Expr **copy) {
    for (int axis = 0; axis < builder->domain->space_count; axis++)
        copy[axis] = flux[axis];
    problem_fold_params(builder->problem, copy, builder->domain->space_count);
}

// A factor that jumps would change the interface conditions if it moved into the flux.
static bool subtract_product(const PointwiseBuilder *builder, const Expr *factor, const Expr *value,
                             const Expr **flux) {
    *flux = expr_subtract(builder->graph, *flux, expr_multiply(builder->graph, factor, value));
    return !(factor->contains & (CONTAINS_SWITCH | CONTAINS_THRESHOLD)) &&
           list_derivatives(builder, &factor, 1, 1).count == 0;
}

static bool subtract_divergence(const PointwiseBuilder *builder, const Expr *factor,
                                const Expr *const *flux, DivergenceForm *form) {
    bool is_valid = true;
    for (int axis = 0; axis < builder->domain->space_count; axis++)
        is_valid &= subtract_product(builder, factor, flux[axis], &form->flux[axis]);
    return is_valid;
}

// Looks for a `div` in the source of which `rest` is a multiple, but for terms of lower order.
static bool use_written_divergence(const PointwiseBuilder *builder, const Expr *rest,
                                   const Expr *field, DivergenceForm *form) {
    const Problem *problem = builder->problem;
    Graph *graph = builder->graph;
    for (int i = 0; i < problem->smooth_divergence_count; i++) {
        const Expr *flux[MAX_PATCH_AXES];
        copy_flux(builder, problem->smooth_divergences[i].flux, flux);
        const Expr *divergence = compute_divergence(builder, flux);
        const Expr *slope = expr_sensitivity(graph, divergence, field);
        if (expr_is(slope, 0))
            continue;
        const Expr *factor = simplify_quotient(
            builder, expr_divide(graph, expr_sensitivity(graph, rest, field), slope));
        DivergenceForm trial = *form;
        if (cancels_second_derivatives(
                builder, rest, expr_scale(graph, -1, expr_multiply(graph, factor, divergence))) &&
            subtract_divergence(builder, factor, flux, &trial)) {
            *form = trial;
            return true;
        }
    }
    return false;
}

// Moves c u_ab into the flux as half of c u_b along a and half of c u_a along b, and c u_a as c u.
static bool move_into_flux(const PointwiseBuilder *builder, const Expr *rest, const Expr *field,
                           DivergenceForm *form) {
    Graph *graph = builder->graph;
    int order = field_get_space_order(builder, field);
    const Expr *factor = expr_scale(graph, 1.0 / order, expr_sensitivity(graph, rest, field));
    bool is_valid = order <= 2;
    for (int outer = 0; outer < order; outer++) { // the axes of space come first
        Partial lower = {0};
        for (int k = 0; k < field->partial.order; k++)
            lower = k == outer ? lower : partial_along(lower, field->partial.axes[k]);
        is_valid &=
            subtract_product(builder, factor, pointwise_get_field(builder, field->index, lower, 0),
                             &form->flux[field->partial.axes[outer]]);
    }
    return is_valid;
}

static bool find_flux(const PointwiseBuilder *builder, const FluxForm *written,
                      const Expr *residual, uint64_t moved, DivergenceForm *form) {
    bool is_valid = true;
    for (int i = 0; i < written->piecewise_count; i++) {
        const Expr *factor = written->piecewise[i].factor, *flux[MAX_PATCH_AXES];
        problem_fold_params(builder->problem, &factor, 1);
        copy_flux(builder, written->piecewise[i].flux, flux);
        is_valid &= subtract_divergence(builder, factor, flux, form);
    }
    const Expr *rest = written->rest;
    problem_fold_params(builder->problem, &rest, 1);
    ExprList fields = list_derivatives(builder, &rest, 1, 2);
    if (fields.count > 0 && !use_written_divergence(builder, rest, fields.items[0], form))
        for (int i = 0; i < fields.count; i++)
            is_valid &= move_into_flux(builder, rest, fields.items[i], form);
    const Expr *divergence = compute_divergence(builder, form->flux);
    fields = list_derivatives(builder, &residual, 1, 1);
    for (int i = 0; i < fields.count; i++)
        if ((moved >> fields.items[i]->index & 1U) &&
            sum_depends_on(builder, residual, divergence, fields.items[i]))
            is_valid &= move_into_flux(builder, expr_add(builder->graph, residual, divergence),
                                       fields.items[i], form);
    return is_valid &&
           list_derivatives(builder, form->flux, builder->domain->space_count, 2).count == 0;
}

bool divergence_form_derive(const PointwiseBuilder *builder, const LocalTerm *equation,
                            int component, uint64_t moved, DivergenceForm *form) {
    Graph *graph = builder->graph;
    const Expr *zero = expr_number(graph, 0), *residual = equation->residuals[component];
    const FluxForm *written = builder->problem->flux_forms[equation->source];
    *form = (DivergenceForm){zero, {zero, zero, zero}};
    if (!written || !find_flux(builder, &written[component], residual, moved, form))
        return false;
    const Expr *divergence = compute_divergence(builder, form->flux);
    form->source = expr_add(graph, residual, divergence);
    ExprList fields = list_derivatives(builder, &form->source, 1, 1);
    for (int i = 0; i < fields.count; i++) {
        const Expr *field = fields.items[i];
        if (field_get_space_order(builder, field) == 1 && !(moved >> field->index & 1U))
            continue;
        if (sum_depends_on(builder, residual, divergence, field))
            return false;
        form->source = expr_substitute(graph, form->source, field, zero);
    }
    return true;
}
