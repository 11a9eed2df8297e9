#include "ir/analysis/surfaces.h"
#include "ir/enrichment/corners.h"
#include "ir/enrichment/singularity.h"

#include <math.h>

// The relative step in a condition that counts as a jump.
static const double JUMP_TOLERANCE = 1e-4;

static const Expr *mask_residual(Graph *graph, const FaceCondition *condition) {
    return condition->where
               ? expr_if(graph, condition->where, condition->residual, expr_number(graph, 0))
               : condition->residual;
}

// The spatial gradient of an initial state.
static ExprList get_initial_gradient(const Probe *probe, const FaceCondition *condition) {
    Graph *graph = probe->problem->graph;
    ExprList slopes = {0};
    bool initial = condition->value && face_is_initial(probe->domain, condition->face);
    for (int axis = 0; initial && axis < probe->domain->space_count; axis++)
        ARENA_PUSH(probe->arena, const Expr *, slopes.items, slopes.count) =
            expr_derivative(graph, condition->value, expr_symbol(graph, SYMBOL_COORDINATE, axis));
    return slopes;
}

// The power of the singularity that the condition causes on the surface, or NaN for none.
static double get_jump_exponent(JumpSurfaces *surfaces, const JumpSurface *surface,
                                const FaceCondition *condition) {
    const Probe *probe = surfaces->switches.probe;
    bool initial = face_is_initial(probe->domain, condition->face);
    if (condition->where && surface_has_jump(surfaces, surface, condition->where, JUMP_TOLERANCE))
        return initial ? 0 : 0.5;
    const Expr *data = condition->value ? condition->value : condition->residual;
    if (surface_has_jump(surfaces, surface, data, JUMP_TOLERANCE))
        return condition->value && condition->field->partial.order == 0 ? 0 : 1;
    ExprList slopes = get_initial_gradient(probe, condition);
    for (int i = 0; i < slopes.count; i++)
        if (surface_has_jump(surfaces, surface, slopes.items[i], JUMP_TOLERANCE))
            return 1;
    return NAN;
}

static bool intersects_face(const Probe *probe, const JumpSurface *surface,
                            const FaceCondition *condition) {
    const Expr *level = surface->level;
    for (int axis = 0; axis < probe->domain->axis_count; axis++)
        if (probe->domain->axes[axis].periodic && (level->axes & axis_bit(axis)))
            return false; // the inputs would not be periodic
    const double *values = probe_values(probe, level, condition->points);
    bool meets = !(level->axes & condition->face->distance->axes);
    for (int i = 1; i < condition->points.count; i++)
        meets |= values[i] * values[0] < 0;
    return meets;
}

static bool enrich_jump(JumpSurfaces *surfaces, const JumpSurface *surface,
                        const FaceCondition *condition, BoundaryEnrichment *enrichment) {
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    const BoundaryFace *face = condition->face;
    Singularity singularity = {condition->field->index, surface->level, face->distance,
                               face_offset_points(probe, surface->points, face, 1e-3),
                               get_jump_exponent(surfaces, surface, condition)};
    if (isnan(singularity.power) || !intersects_face(probe, surface, condition))
        return false;
    int time_axis = domain_time_axis(probe->domain);
    if (time_axis >= 0 && surface->level->axes == axis_bit(time_axis)) {
        const Expr *rate = expr_derivative(graph, surface->level,
                                           expr_symbol(graph, SYMBOL_COORDINATE, time_axis));
        if (rate->axes)
            return false;
        singularity.along = face->distance;
        singularity.away = expr_divide(graph, surface->level, rate);
        singularity.power = ceil(singularity.power);
    }
    return enrich_singularity(probe, singularity, enrichment);
}

void enrich_boundary_jumps(const BoundaryFaces *faces, BoundaryEnrichment *enrichment) {
    enum { MAX_JUMP_SURFACES = 16 };
    const Probe *probe = faces->probe;
    const FaceCondition *end = faces->conditions + faces->condition_count;
    JumpSurfaces *surfaces = nullptr;
    for (const FaceCondition *condition = faces->conditions; condition < end; condition++) {
        ExprList parts = get_initial_gradient(probe, condition);
        ARENA_PUSH(probe->arena, const Expr *, parts.items, parts.count) =
            mask_residual(probe->problem->graph, condition);
        for (int i = 0; i < parts.count; i++) {
            if (!(parts.items[i]->contains & CONTAINS_SWITCH))
                continue;
            surfaces = surfaces ? surfaces : surfaces_create(probe);
            surfaces_add(surfaces, parts.items[i]);
        }
    }
    if (!surfaces || surfaces->switches.limit_exceeded || surfaces->count > MAX_JUMP_SURFACES)
        return;
    surfaces_locate(surfaces);
    for (int i = 0, count = surfaces->count; i < count; i++) {
        const JumpSurface *surface = surfaces->items[i];
        bool enriched[MAX_BOUNDARY_FACES] = {0};
        if (surface->seam >= 0 || surface->points.count == 0 || !surface_is_known(surface))
            continue;
        for (const FaceCondition *condition = faces->conditions; condition < end; condition++) {
            bool *done = &enriched[condition->face - faces->items];
            *done = *done || enrich_jump(surfaces, surface, condition, enrichment);
        }
    }
}
