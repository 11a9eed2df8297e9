#include "ir/enrichment/boundary_layers.h"

#include <math.h>

// Relative to the axis. A network resolves thicker layers unaided, and thinner ones are lost to
// rounding.
static const double MAX_LAYER_THICKNESS = 1.0 / 60, MIN_LAYER_THICKNESS = 1e-10;

typedef struct {
    double thickness;
    bool advected; // and so its residuals are large
} BoundaryLayer;

// Samples the coefficient of the field's derivative of `order`. Returns nullptr if it depends on
// the solution, except for a steady reaction term, which is linearised near 1.
static const double *sample_coefficient(const Probe *probe, LeadingDerivative leading, int order,
                                        ProbePoints points) {
    Graph *graph = probe->problem->graph;
    Partial partial = {0};
    for (int i = 0; i < order; i++)
        partial = partial_along(partial, leading.field->partial.axes[0]);
    const Expr *factor = expr_sensitivity(
        graph, leading.residual,
        expr_field(graph, leading.field->index, partial, leading.field->operands[0]));
    bool usable =
        !(factor->contains & CONTAINS_FIELD) || (order == 0 && domain_time_axis(probe->domain) < 0);
    return usable ? probe_values(probe, factor, points) : nullptr;
}

// From the mode of a u'' + b u' + c u that decays fastest away from the face.
static BoundaryLayer find_layer(const Probe *probe, const FaceCondition *condition) {
    const Set *slice = condition->face->set;
    BoundaryLayer layer = {INFINITY, false};
    LeadingDerivative leading =
        find_leading_derivative(probe, condition->field->index, slice->axis);
    if (leading.order != 2)
        return layer;
    ProbePoints points = condition->points;
    const double *a = sample_coefficient(probe, leading, 2, points);
    const double *b = sample_coefficient(probe, leading, 1, points);
    const double *c = sample_coefficient(probe, leading, 0, points);
    double inwards = slice->value == probe->domain->axes[slice->axis].low ? 1 : -1;
    for (int i = 0; a && b && i < points.count; i++) {
        double drift = inwards * b[i] / a[i] / 2;
        double decay = c ? -c[i] / a[i] : 0;
        double rate = drift + sqrt(drift * drift + decay);
        if (rate > 1 / layer.thickness)
            layer = (BoundaryLayer){1 / rate, drift > 0 && drift * drift > decay};
    }
    return layer;
}

static void add_layer(const Probe *probe, const BoundaryFace *face, BoundaryLayer layer,
                      BoundaryEnrichment *enrichment) {
    Graph *graph = probe->problem->graph;
    double thickness = round_significant(layer.thickness / face->size);
    const Expr *depth = expr_clamp_below(
        graph, expr_add_number(graph, expr_scale(graph, 1 / face->size, face->distance), thickness),
        thickness / 2);
    ARENA_PUSH(probe->arena, const Expr *, enrichment->inputs.items, enrichment->inputs.count) =
        expr_call(graph, FUNCTION_LOG, expr_scale(graph, 0.5, depth), nullptr);
    const Expr *stretch = expr_divide(graph, depth, expr_add_number(graph, depth, 0.1));
    if (layer.advected)
        enrichment->layer_weight =
            expr_multiply(graph, enrichment->layer_weight, expr_square(graph, stretch));
    Axis *axis = &enrichment->axes[face->set->axis];
    axis->layers[face->set->value != axis->low] = thickness * face->size;
}

void enrich_boundary_layers(const BoundaryFaces *faces, BoundaryEnrichment *enrichment) {
    const Domain *domain = faces->probe->domain;
    int first_axis = domain->shape ? domain->shape->dimension : 0;
    for (const BoundaryFace *face = faces->items; face < faces->items + faces->count; face++) {
        if (face->set->kind != SET_SLICE || face->set->axis < first_axis ||
            face->set->axis >= domain->space_count)
            continue;
        BoundaryLayer thinnest_layer = {INFINITY, false};
        for (int i = 0; i < faces->condition_count; i++) {
            const FaceCondition *condition = &faces->conditions[i];
            BoundaryLayer layer = condition->face == face && condition->value
                                      ? find_layer(faces->probe, condition)
                                      : thinnest_layer;
            thinnest_layer = layer.thickness < thinnest_layer.thickness ? layer : thinnest_layer;
        }
        double fraction = thinnest_layer.thickness / face->size;
        if (fraction < MAX_LAYER_THICKNESS && fraction > MIN_LAYER_THICKNESS)
            add_layer(faces->probe, face, thinnest_layer, enrichment);
    }
}
