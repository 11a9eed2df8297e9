// The first guess of each field: the user's, its initial state, or a constant from its conditions.
#include "abi/network.h"
#include "ir/pointwise/builder.h"

#include <math.h>

enum { SAMPLE_COUNT = 32 };

// The value that a residual prescribes for `field`, if it is affine in that and reads no other.
static const Expr *get_prescribed_value(const PointwiseBuilder *builder, const Expr *residual,
                                        int field) {
    Graph *graph = builder->graph;
    const Expr *node = pointwise_get_field(builder, field, (Partial){0}, 0);
    const Expr *rest = expr_substitute(graph, residual, node, expr_number(graph, 0));
    if (rest == residual || (rest->contains & CONTAINS_FIELD))
        return nullptr;
    const Expr *slope = expr_sensitivity(graph, residual, node);
    const Expr *value = expr_scale(graph, -1, expr_divide(graph, rest, slope));
    return (value->contains & CONTAINS_FIELD) || (slope->contains & CONTAINS_FIELD) ||
                   expr_has_symbol(value, SYMBOL_NORMAL)
               ? nullptr
               : value;
}

typedef struct {
    double low, high;    // of the values that conditions prescribe; low > high if there is none
    const Expr *initial; // or NULL
} PrescribedValues;

static void add_initial_state(const PointwiseBuilder *builder, const LocalTerm *local,
                              const Expr *value, PrescribedValues *found) {
    Graph *graph = builder->graph;
    int axis = builder->result->march_axis;
    if (local->where && found->initial)
        value = expr_if(graph, local->where, value, found->initial);
    found->initial = expr_substitute(graph, value, expr_symbol(graph, SYMBOL_COORDINATE, axis),
                                     expr_number(graph, builder->domain->axes[axis].low));
}

static PrescribedValues find_prescribed_values(const PointwiseBuilder *builder, int field) {
    PrescribedValues found = {INFINITY, -INFINITY, nullptr};
    for (int i = 0; i < builder->local_term_count; i++) {
        const LocalTerm *local = &builder->local_terms[i];
        for (int k = 0; k < local->component_count && local->set->kind != SET_DOMAIN; k++) {
            const Expr *value = get_prescribed_value(builder, local->residuals[k], field);
            if (!value)
                continue;
            if (builder->result->march_axis >= 0 &&
                builder->problem->evolution.at_start[local->source])
                add_initial_state(builder, local, value, &found);
            ProbePoints points =
                value->axes
                    ? probe_points(builder->probe, local->set, SAMPLE_COUNT)
                    : (ProbePoints){(double[2 * MAX_SOLUTION_AXES]){0}, 1, 2 * MAX_SOLUTION_AXES};
            const double *values = probe_values(builder->probe, value, points);
            for (int j = 0; j < points.count; j++) {
                found.low = fmin(found.low, values[j]);
                found.high = fmax(found.high, values[j]);
            }
        }
    }
    return found;
}

bool pointwise_has_interior_data(const PointwiseBuilder *builder) {
    const ProblemInfo *info = &builder->problem->info;
    for (int i = 0; i < info->field_count; i++) {
        const Field *field = &info->fields[i];
        if (isinf(field->low) && isinf(field->high))
            continue;
        PrescribedValues found = find_prescribed_values(builder, i);
        if (found.low <= field->low || found.high >= field->high)
            return false;
    }
    return true;
}

// The inverse of bounded_value().
static const Expr *unmap_bounds(Graph *graph, const Field *field, const Expr *value) {
    const Expr *above = expr_subtract(graph, value, expr_number(graph, field->low));
    const Expr *below = expr_subtract(graph, expr_number(graph, field->high), value);
    if (isfinite(field->low) && isfinite(field->high))
        return expr_scale(
            graph, 0.5, expr_call(graph, FUNCTION_LOG, expr_divide(graph, above, below), nullptr));
    return expr_call(graph, FUNCTION_LOG, isfinite(field->low) ? above : below, nullptr);
}

static const Expr *build_guess(const PointwiseBuilder *builder, int index) {
    Graph *graph = builder->graph;
    const Field *field = &builder->problem->info.fields[index];
    bool is_bounded = isfinite(field->low) || isfinite(field->high);
    bool is_mapped = is_bounded && builder->result->maps_bounds;
    PrescribedValues found = find_prescribed_values(builder, index);
    const Expr *given = found.initial;
    if (!given && builder->problem->guesses && builder->problem->guesses[index]) {
        given = builder->problem->guesses[index];
        problem_fold_params(builder->problem, &given, 1);
        builder->result->has_guess = true;
    }
    if (given)
        return is_mapped ? unmap_bounds(graph, field, given) : given;
    if (found.low > found.high)
        return expr_number(graph, is_mapped ? 0 : bounded_value(0, field->low, field->high));
    if (is_mapped)
        return expr_number(graph, (bounded_inverse(found.low, field->low, field->high) +
                                   bounded_inverse(found.high, field->low, field->high)) /
                                      2);
    // The prescribed value nearest to 0 is the least likely to overflow a nonlinear term.
    return expr_number(graph, fmin(fmax(0, found.low), found.high));
}

void pointwise_add_guess(PointwiseBuilder *builder) {
    int count = builder->problem->info.field_count;
    ExprList outputs = {ARENA_ARRAY(builder->arena, const Expr *, count), count};
    for (int i = 0; i < count; i++)
        outputs.items[i] = build_guess(builder, i);
    builder->result->guess = pointwise_add_kernel(builder, outputs);
}
