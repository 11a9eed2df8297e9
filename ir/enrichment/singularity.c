#include "ir/enrichment/singularity.h"

#include <math.h>

enum { EXTENT_POINTS = 128 };

// Relative to the domain: the radius of the singularity weight, and the regularisation that keeps
// derivatives finite.
static const double SINGULARITY_WEIGHT_RADIUS = 0.3, SINGULARITY_EPSILON = 1e-12;

static double get_mean_magnitude(const Probe *probe, const Expr *expr, ProbePoints points) {
    const double *values = probe_values(probe, expr, points);
    double mean = 0;
    for (int i = 0; i < points.count; i++)
        mean += fabs(values[i]) / points.count;
    return mean;
}

// The gradient norm of an expression in coordinates scaled so that the equation's leading
// coefficients are 1. NaN unless the equation has `order` along each axis of the expression.
static double get_scaled_gradient_norm(const Probe *probe, const Singularity *at, const Expr *expr,
                                       int order) {
    Graph *graph = probe->problem->graph;
    double slope = 0;
    for (int axis = 0; axis < probe->domain->axis_count; axis++) {
        if (!(expr->axes & axis_bit(axis)))
            continue;
        LeadingDerivative leading = find_leading_derivative(probe, at->field, axis);
        if (!leading.field || leading.order != order)
            return NAN;
        const Expr *factor = expr_sensitivity(graph, leading.residual, leading.field);
        const Expr *part =
            expr_derivative(graph, expr, expr_symbol(graph, SYMBOL_COORDINATE, axis));
        slope = hypot(slope, pow(get_mean_magnitude(probe, factor, at->near), 1.0 / order) *
                                 get_mean_magnitude(probe, part, at->near));
    }
    return slope;
}

static double estimate_max_abs(const Probe *probe, const Expr *expr) {
    ProbePoints points = probe_points(probe, nullptr, EXTENT_POINTS);
    const double *values = probe_values(probe, expr, points);
    double extent = 0;
    for (int i = 0; i < points.count; i++)
        extent = fmax(extent, fabs(values[i]));
    return extent;
}

static void add_input(const Probe *probe, BoundaryEnrichment *enrichment, const Expr *input) {
    ARENA_PUSH(probe->arena, const Expr *, enrichment->inputs.items, enrichment->inputs.count) =
        input;
}

// Behaves as distance^power at the singularity, and tends to 1 beyond `reach`.
static const Expr *make_radial_cutoff(Graph *graph, const Expr *square, double reach,
                                      double power) {
    return expr_power(graph,
                      expr_divide(graph, square, expr_add_number(graph, square, reach * reach)),
                      expr_number(graph, power / 2));
}

static void apply_singularity_weight(Graph *graph, const Expr *square, double power,
                                     BoundaryEnrichment *enrichment) {
    enrichment->singularity_weight =
        expr_multiply(graph, enrichment->singularity_weight,
                      make_radial_cutoff(graph, square, SINGULARITY_WEIGHT_RADIUS, 2 - power));
}

// A network reads the absolute value of an input feature, so angles are shifted to be positive.
static void enrich_in_space(const Probe *probe, const Expr *x, const Expr *y, double power,
                            BoundaryEnrichment *enrichment) {
    Graph *graph = probe->problem->graph;
    const Expr *square = expr_add(graph, expr_square(graph, x), expr_square(graph, y));
    add_input(probe, enrichment,
              expr_add_number(graph, expr_call(graph, FUNCTION_ATAN2, x, y), 3.2));
    if (power > 0)
        add_input(probe, enrichment, make_radial_cutoff(graph, square, 1, power));
    apply_singularity_weight(graph, square, power, enrichment);
}

// Before the jump in time the functions are smooth up to the face, so that its conditions still
// constrain the interior.
static void enrich_in_time(const Probe *probe, const Expr *x, const Expr *t, double power,
                           BoundaryEnrichment *enrichment) {
    Graph *graph = probe->problem->graph;
    const Expr *square = expr_add_number(
        graph, expr_add(graph, expr_square(graph, x), expr_clamp_below(graph, t, 0)),
        SINGULARITY_EPSILON * SINGULARITY_EPSILON);
    const Expr *side = expr_if(graph, expr_condition(graph, OP_LESS, x, expr_number(graph, -1e-9)),
                               expr_number(graph, -1), expr_number(graph, 1));
    const Expr *before = expr_condition(graph, OP_LESS, t, expr_number(graph, 0));
    const Expr *root = expr_call(graph, FUNCTION_SQRT, square, nullptr);
    const Expr *distance = expr_if(graph, before, expr_multiply(graph, side, x), root);
    const Expr *direction = expr_if(graph, before, side, expr_divide(graph, x, root));
    add_input(probe, enrichment, expr_add_number(graph, direction, 1.5));
    if (power > 0)
        add_input(probe, enrichment,
                  expr_add_number(graph, expr_call(graph, FUNCTION_TANH, distance, nullptr), 0.1));
    apply_singularity_weight(
        graph, expr_add(graph, expr_square(graph, x), expr_call(graph, FUNCTION_ABS, t, nullptr)),
        power, enrichment);
}

bool enrich_singularity(const Probe *probe, Singularity singularity,
                        BoundaryEnrichment *enrichment) {
    Graph *graph = probe->problem->graph;
    const Expr *x = singularity.along, *y = singularity.away;
    AxisMask space = first_axes(probe->domain->space_count);
    int time_axis = domain_time_axis(probe->domain);
    bool in_time = time_axis >= 0 && y->axes == axis_bit(time_axis);
    if (!x->axes || ((x->axes | (in_time ? 0 : y->axes)) & ~space))
        return false;
    int order = find_leading_derivative(probe, singularity.field, __builtin_ctzll(x->axes)).order;
    double x_slope = get_scaled_gradient_norm(probe, &singularity, x, order);
    // Diffusion reaches as far as sqrt(4 D t).
    double y_slope = in_time ? get_scaled_gradient_norm(probe, &singularity, y, 1) / 4
                             : get_scaled_gradient_norm(probe, &singularity, y, order);
    double y_power = in_time ? 2 : 1;
    double unit = fmin(estimate_max_abs(probe, x) / x_slope,
                       pow(estimate_max_abs(probe, y) / y_slope, 1 / y_power));
    if (order < 2 || (in_time && order > 2) || !isnormal(x_slope * y_slope * unit))
        return false;
    x = expr_scale(graph, round_significant(1 / (x_slope * unit)), x);
    y = expr_scale(graph, round_significant(1 / (y_slope * pow(unit, y_power))), y);
    if (in_time)
        enrich_in_time(probe, x, y, singularity.power, enrichment);
    else
        enrich_in_space(probe, x, expr_add_number(graph, y, SINGULARITY_EPSILON), singularity.power,
                        enrichment);
    return true;
}
