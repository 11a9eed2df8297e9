#include "ir/enrichment/corners.h"

#include "geometry/csg/reentrant_corners.h"
#include "geometry/csg/shape.h"
#include "ir/enrichment/singularity.h"

#include <math.h>

// The distance from a corner at which data are evaluated, relative to the domain.
static const double CORNER_OFFSET = 1e-10;

// The step that counts as a jump, relative to the range of the data.
static const double JUMP_TOLERANCE = 1e-3;

static double get_data_range(const Probe *probe, const FaceCondition *a, const FaceCondition *b) {
    double low = INFINITY, high = -INFINITY;
    for (const FaceCondition *it = a; it; it = it == a ? b : nullptr) {
        const double *values = probe_values(probe, it->value, it->points);
        for (int i = 0; i < it->points.count; i++) {
            low = fmin(low, values[i]);
            high = fmax(high, values[i]);
        }
    }
    return fmax(high - low, 1e-9 * fabs(high));
}

static bool has_value_jump(const Probe *probe, const FaceCondition *a, const FaceCondition *b) {
    ProbePoints on_a = face_offset_points(probe, a->points, b->face, CORNER_OFFSET);
    ProbePoints on_b = face_offset_points(probe, face_offset_points(probe, on_a, b->face, 0),
                                          a->face, CORNER_OFFSET);
    const double *of_a = probe_values(probe, a->value, on_a);
    const double *of_b = probe_values(probe, b->value, on_b);
    const double *keeps_a = a->where ? probe_values(probe, a->where, on_a) : nullptr;
    const double *keeps_b = b->where ? probe_values(probe, b->where, on_b) : nullptr;
    double minimum = JUMP_TOLERANCE * get_data_range(probe, a, b);
    for (int i = 0; i < on_a.count; i++)
        if (fabs(of_a[i] - of_b[i]) > minimum && (!keeps_a || keeps_a[i] != 0) &&
            (!keeps_b || keeps_b[i] != 0) &&
            domain_contains(probe->domain, point_at(on_a, i), 1e-9))
            return true;
    return false;
}

static double get_max_abs(const Probe *probe, const Expr *expr, ProbePoints points) {
    const double *values = probe_values(probe, expr, points);
    double maximum = 0;
    for (int i = 0; i < points.count; i++)
        maximum = fmax(maximum, fabs(values[i]));
    return maximum;
}

// Whether the initial state violates a flux condition, as when heating is switched on.
static bool has_flux_jump(const Probe *probe, const FaceCondition *flux,
                          const FaceCondition *start) {
    Graph *graph = probe->problem->graph;
    const Expr *misfit = flux->residual;
    ExprList fields = expr_list_fields(probe->arena, misfit);
    for (int i = 0; i < fields.count; i++) {
        const Expr *field = fields.items[i];
        if (field->index != start->field->index || field->operands[0] != flux->field->operands[0] ||
            order_along(field->partial, start->face->distance->axes) > 0)
            return false;
        misfit = expr_substitute(graph, misfit, field,
                                 expr_partial(graph, start->value, field->partial));
    }
    double size =
        fmax(get_max_abs(probe, misfit, flux->points),
             get_max_abs(probe, misfit, face_offset_points(probe, flux->points, flux->face, 0.3)));
    return get_max_abs(probe, misfit, face_offset_points(probe, flux->points, start->face, 0)) >
           JUMP_TOLERANCE * size;
}

// The power of the singularity where the two meet, or NaN for none.
static double get_corner_exponent(const Probe *probe, const FaceCondition *a,
                                  const FaceCondition *b) {
    const Set *first = a->face->set, *second = b->face->set;
    bool in_time = face_is_initial(probe->domain, b->face);
    if (!b->value || a->field->index != b->field->index || second->kind != SET_SLICE ||
        !(first->kind == SET_SLICE ? first->axis < second->axis : in_time))
        return NAN;
    if (a->value && partial_compare(a->field->partial, b->field->partial) == 0)
        return has_value_jump(probe, a, b) ? 0 : NAN;
    return in_time && b->field->partial.order == 0 && has_flux_jump(probe, a, b) ? 1 : NAN;
}

void enrich_corners(const BoundaryFaces *faces, BoundaryEnrichment *enrichment) {
    const Probe *probe = faces->probe;
    bool enriched[MAX_BOUNDARY_FACES][MAX_BOUNDARY_FACES] = {0};
    const FaceCondition *end = faces->conditions + faces->condition_count;
    for (const FaceCondition *a = faces->conditions; a < end; a++)
        for (const FaceCondition *b = faces->conditions; b < end; b++) {
            bool *done = &enriched[a->face - faces->items][b->face - faces->items];
            double power = *done ? NAN : get_corner_exponent(probe, a, b);
            if (isnan(power))
                continue;
            ProbePoints near = face_offset_points(
                probe, face_offset_points(probe, a->points, b->face, 1e-3), a->face, 1e-3);
            *done = enrich_singularity(
                probe,
                (Singularity){a->field->index, a->face->distance, b->face->distance, near, power},
                enrichment);
        }
}

// The branch cut of the angle runs from the corner to a point in the gap behind it, and so lies
// outside the domain.
static Singularity make_corner_singularity(const Probe *probe, ReentrantCorner corner) {
    Graph *graph = probe->problem->graph;
    const Expr *x =
        expr_add_number(graph, expr_symbol(graph, SYMBOL_COORDINATE, 0), -corner.position[0]);
    const Expr *y =
        expr_add_number(graph, expr_symbol(graph, SYMBOL_COORDINATE, 1), -corner.position[1]);
    const Expr *along = expr_subtract(graph, expr_scale(graph, corner.bisector[1], x),
                                      expr_scale(graph, corner.bisector[0], y));
    const Expr *square = expr_add(graph, expr_square(graph, x), expr_square(graph, y));
    const Expr *parts[] = {expr_scale(graph, corner.bisector[0], x),
                           expr_scale(graph, corner.bisector[1], y),
                           expr_scale(graph, round_significant(2 / corner.clearance), square)};
    ProbePoints near = probe_points(probe, nullptr, 1);
    double *row = ARENA_COPY(probe->arena, double, near.rows, near.width);
    near.rows = memcpy(row, corner.position, sizeof corner.position);
    return (Singularity){0, along, expr_sum(graph, parts, 3), near, M_PI / corner.angle};
}

void enrich_reentrant_corners(const Probe *probe, BoundaryEnrichment *enrichment) {
    enum { MAX_REENTRANT_CORNERS = 6 };
    ReentrantCorners corners = domain_find_reentrant_corners(probe->arena, probe->domain);
    for (int i = 0; i < corners.count && corners.count <= MAX_REENTRANT_CORNERS; i++) {
        Singularity singularity = make_corner_singularity(probe, corners.items[i]);
        while (singularity.field < probe->problem->info.field_count &&
               !enrich_singularity(probe, singularity, enrichment))
            singularity.field++;
    }
}
