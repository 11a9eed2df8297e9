#include "ir/enrichment/source_jumps.h"

#include <math.h>

enum { MAX_SOURCE_INPUTS = 8 };

// The relative step in an equation that counts as a jump, and not as a guard such as `r > 1e-8`.
static const double JUMP_TOLERANCE = 1e-5;

// The components of the equations, each 0 outside its `where`.
static ExprList list_equations(Arena *arena, const Problem *problem) {
    ExprList equations = {0};
    const Expr *zero = expr_number(problem->graph, 0);
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &problem->info.terms[i];
        const TermExprs *exprs = &problem->terms[i];
        for (int k = 0; k < term->output_count && term->kind == TERM_PDE; k++)
            ARENA_PUSH(arena, const Expr *, equations.items, equations.count) =
                exprs->where ? expr_if(problem->graph, exprs->where, exprs->residuals[k], zero)
                             : exprs->residuals[k];
    }
    return equations;
}

// Fields share input features, so this is the maximum over all equations: with a lower power, a
// higher-order field could jump in a derivative that no residual constrains.
static int get_normal_order(ExprList nodes, const JumpSurface *surface) {
    int highest = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD)
            highest =
                (int)fmax(highest, order_along(nodes.items[i]->partial, surface->level->axes));
    return highest;
}

static bool has_any_jump(JumpSurfaces *surfaces, const JumpSurface *surface, ExprList equations) {
    for (int i = 0; i < equations.count; i++)
        if (surface_has_jump(surfaces, surface, equations.items[i], JUMP_TOLERANCE))
            return true;
    return false;
}

// The power is nonzero on the side where the level is smaller in magnitude, so that its far-field
// growth does not dominate. Returns nullptr if it would not be periodic.
static const Expr *make_truncated_power(const JumpSurfaces *surfaces, const JumpSurface *surface,
                                        int order) {
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    const Expr *level = surface_periodic_level(surfaces, surface);
    if (!level || (level != surface->level && expr_is_call(level, FUNCTION_SIN)))
        return nullptr; // a half wave, which changes sign from one period to the next
    const double *values = probe_values(probe, level, surfaces->switches.samples);
    double low = 0, high = 0;
    for (int i = 0; i < surfaces->switches.samples.count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    bool below = -low < high;
    const Expr *zero = expr_number(graph, 0);
    const Expr *power =
        expr_power(graph, expr_scale(graph, below ? -1 : 1, level), expr_number(graph, order));
    return expr_if(graph, expr_condition(graph, OP_LESS, level, zero), below ? power : zero,
                   below ? zero : power);
}

static ExprList find_inputs(const Probe *probe, const JumpSurface *const *materials,
                            int material_count) {
    ExprList equations = list_equations(probe->arena, probe->problem), inputs = {0};
    JumpSurfaces *surfaces = nullptr;
    for (int i = 0; i < equations.count; i++) {
        if (!(equations.items[i]->contains & CONTAINS_SWITCH))
            continue;
        surfaces = surfaces ? surfaces : surfaces_create(probe);
        surfaces_add(surfaces, equations.items[i]);
    }
    if (!surfaces || surfaces->switches.limit_exceeded)
        return inputs;
    surfaces_locate(surfaces);
    ExprList nodes = expr_nodes(probe->arena, equations.items, equations.count, true);
    for (int i = 0; i < surfaces->count && inputs.count <= MAX_SOURCE_INPUTS; i++) {
        const JumpSurface *surface = surfaces->items[i];
        AxisMask axes = surface->level->axes;
        int order = get_normal_order(nodes, surface);
        // A slanting surface of a first-order equation may be a characteristic.
        bool expected =
            surface->seam < 0 && surface_is_known(surface) && order > ((axes & (axes - 1)) != 0);
        for (int k = 0; k < material_count && expected; k++)
            expected = !surfaces_overlap(surfaces, surface, materials[k]);
        const Expr *input = expected && has_any_jump(surfaces, surface, equations)
                                ? make_truncated_power(surfaces, surface, order)
                                : nullptr;
        if (input)
            ARENA_PUSH(probe->arena, const Expr *, inputs.items, inputs.count) = input;
    }
    return inputs;
}

void add_source_jump_enrichment(const Probe *probe, Problem *problem,
                                const JumpSurface *const *materials, int material_count) {
    Graph *graph = problem->graph;
    graph_begin_work_limit(graph);
    ExprList inputs = find_inputs(probe, materials, material_count);
    bool found = inputs.count > 0 && inputs.count <= MAX_SOURCE_INPUTS && !graph_get_error(graph);
    graph_end_work_limit(graph);
    if (found)
        problem_add_input_features(problem, inputs);
}
