// Checks the jump markers in the terms, and adds the interface terms.
#include "ir/analysis/thresholds.h"
#include "ir/passes/interface_conditions.h"
#include "ir/passes/jump_markers.h"
#include "ir/print.h"

#include <string.h>

// Relative sizes above which a step is a jump. A guard such as `r > 1e-6` leaves a small step that
// must be accepted, whereas a flux of fields gets an interface for any step.
static const double FLUX_JUMP_TOLERANCE = 1e-13, JUMP_TOLERANCE = 1e-5;

typedef struct {
    const Jumps *jumps;
    Problem *problem;
    Graph *graph;
    Arena *scratch;
    const Probe *probe;
    JumpSurfaces *surfaces;
    const JumpSurface *interfaces[MAX_INTERFACES];
    Span causes[MAX_INTERFACES];
    int interface_count;
    Diagnostics *diagnostics;
} JumpResolver;

static const JumpMarker *get_marker(const JumpResolver *resolver, const Expr *symbol) {
    return &resolver->jumps->markers[symbol->index];
}

static ExprList find_term_markers(const JumpResolver *resolver, int term, bool nested) {
    return find_jump_markers(resolver->scratch, resolver->jumps,
                             resolver->problem->terms[term].residuals,
                             resolver->problem->info.terms[term].output_count, nested);
}

// In polar coordinates there is no `div`, so there a divergence is written with `diff`.
static bool is_flux(const JumpResolver *resolver, const JumpMarker *marker) {
    const Domain *domain = resolver->probe->domain;
    return marker->divergence ||
           (domain_polar_axes(domain) && marker->first_axis < domain->space_count);
}

static const Expr *make_normal_flux(Graph *graph, const JumpMarker *marker,
                                    const JumpSurface *surface) {
    const Expr *terms[MAX_AXES];
    for (int i = 0; i < marker->count; i++) {
        const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, marker->first_axis + i);
        terms[i] = expr_multiply(graph, marker->flux[i], expr_derivative(graph, surface->level, x));
    }
    return expr_sum(graph, terms, marker->count);
}

static bool jumps_on(const JumpResolver *resolver, const JumpMarker *marker,
                     const JumpSurface *surface, bool flux) {
    if (!surface->points.count || graph_get_error(resolver->graph) ||
        (marker->is_delta && surface->seam >= 0))
        return false;
    const Expr *normal = make_normal_flux(resolver->graph, marker, surface);
    bool strict = flux && (normal->contains & CONTAINS_FIELD);
    return surface_has_jump(resolver->surfaces, surface, normal,
                            strict ? FLUX_JUMP_TOLERANCE : JUMP_TOLERANCE);
}

// A jump may lie inside the range of an integral. Returns the marker with the integration variables
// frozen, which exposes such a jump, or with `count` 0 if there is none.
static JumpMarker freeze_integration_variables(const JumpResolver *resolver,
                                               const JumpMarker *marker) {
    Graph *graph = resolver->graph;
    ExprList nodes = expr_nodes(resolver->scratch, marker->flux, marker->count, true);
    const Expr **values = ARENA_ARRAY(resolver->scratch, const Expr *, nodes.count);
    int count = 0;
    bool cut = false;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        cut |= node->op == OP_INTEGRAL && (node->contains & CONTAINS_SWITCH);
        if (node->op == OP_SYMBOL && node->symbol == SYMBOL_DUMMY) {
            nodes.items[count] = node;
            values[count++] = expr_number(graph, 0.9);
        }
    }
    JumpMarker held = *marker;
    const Expr **flux = ARENA_COPY(resolver->scratch, const Expr *, marker->flux, marker->count);
    held.flux = flux;
    held.count = cut ? marker->count : 0;
    expr_replace(graph, flux, held.count, nodes.items, values, count);
    return held;
}

static bool find_surfaces(JumpResolver *resolver) {
    for (int term = 0; term < resolver->problem->info.term_count; term++) {
        ExprList markers = find_term_markers(resolver, term, true);
        for (int i = 0; i < markers.count; i++) {
            const JumpMarker *marker = get_marker(resolver, markers.items[i]);
            JumpMarker held = freeze_integration_variables(resolver, marker);
            for (int j = 0; j < marker->count + held.count; j++)
                surfaces_add(resolver->surfaces,
                             j < marker->count ? marker->flux[j] : held.flux[j - marker->count]);
            if (resolver->surfaces->switches.limit_exceeded)
                return report_error(resolver->diagnostics, marker->span,
                                    "what is differentiated here has too many pieces to check for "
                                    "jumps: the limit is %d comparisons, and 62 steps of a floor",
                                    MAX_LEVELS);
        }
    }
    surfaces_locate(resolver->surfaces);
    return true;
}

static bool crosses_set(const JumpResolver *resolver, const Term *term,
                        const JumpSurface *surface) {
    if (term->kind == TERM_PDE || term->table || surface->seam >= 0)
        return true;
    ProbePoints points = probe_points(resolver->probe, term->set, 256);
    const double *levels = probe_values(resolver->probe, surface->level, points);
    bool above = false, below = false;
    for (int i = 0; i < points.count; i++) {
        above |= levels[i] >= 0;
        below |= levels[i] <= 0;
    }
    return above && below;
}

static bool report_invalid(const JumpResolver *resolver, Span span, const JumpSurface *surface,
                           const char *why) {
    const Domain *domain = resolver->probe->domain;
    if (graph_get_error(resolver->graph))
        return report_error(resolver->diagnostics, span, "%s", graph_get_error(resolver->graph));
    const char *field_arguments =
        surface->seam >= 0 ? arena_format(resolver->scratch, "the two ends of %s",
                                          domain->axes[surface->seam].name)
                           : domain_format_point(resolver->scratch, domain, surface->points.rows,
                                                 surface->level->axes);
    return report_error(resolver->diagnostics, span,
                        "cannot differentiate this, because it jumps at %s: %s", field_arguments,
                        why);
}

static bool check_smooth(const JumpResolver *resolver, const Term *term, const JumpMarker *marker) {
    for (int i = 0; i < resolver->surfaces->count && marker->count; i++) {
        const JumpSurface *surface = resolver->surfaces->items[i];
        if (jumps_on(resolver, marker, surface, false) && crosses_set(resolver, term, surface))
            return report_invalid(
                resolver, marker->span, surface,
                "only the flux in an equation's `div` may be piecewise, so write `diff(k*u_x, x)` "
                "as `div(k*grad(u))`; otherwise smooth the step, with tanh for example");
    }
    return true;
}

static bool add_interface(JumpResolver *resolver, const JumpSurface *surface, Span span) {
    for (int k = 0; k < resolver->interface_count; k++)
        if (resolver->interfaces[k] == surface)
            return true;
    for (int k = 0; k < resolver->interface_count; k++)
        if (surfaces_overlap(resolver->surfaces, surface, resolver->interfaces[k]))
            return report_invalid(
                resolver, span, surface,
                "two comparisons share part of that surface; write them in the same way");
    if (!surface_is_known(surface))
        return report_invalid(
            resolver, span, surface,
            "an interface may depend only on coordinates and params; smooth the step, "
            "with tanh for example");
    if (resolver->interface_count == MAX_INTERFACES)
        return report_error(resolver->diagnostics, span,
                            "the materials meet on more than the limit of %d surfaces",
                            MAX_INTERFACES);
    resolver->causes[resolver->interface_count] = span;
    resolver->interfaces[resolver->interface_count++] = surface;
    return true;
}

static bool check_thresholds(const JumpResolver *resolver, const Term *term,
                             const JumpMarker *marker) {
    for (int i = 0; i < marker->count && term->kind == TERM_PDE; i++) {
        const Expr *field = find_threshold_jump(resolver->probe, marker->flux[i]);
        if (field && (field->axes & axis_bit(marker->first_axis + i)))
            return report_error(resolver->diagnostics, marker->span,
                                "cannot differentiate this, because it jumps where %s crosses a "
                                "threshold: smooth the step, with tanh for example, or give the "
                                "field bounds that keep it on one side",
                                print_expr(resolver->scratch, resolver->problem, field));
    }
    return true;
}

static bool check_marker(JumpResolver *resolver, const Term *term, const JumpMarker *marker) {
    ExprList inner = find_jump_markers(resolver->scratch, resolver->jumps, &marker->inner, 1, true);
    for (int i = -1; i < inner.count; i++) {
        const JumpMarker *next = i < 0 ? marker : get_marker(resolver, inner.items[i]);
        JumpMarker held = freeze_integration_variables(resolver, next);
        if (!check_thresholds(resolver, term, next) || !check_smooth(resolver, term, &held) ||
            (i >= 0 && !check_smooth(resolver, term, next)))
            return false;
    }
    if (term->kind != TERM_PDE || !is_flux(resolver, marker))
        return check_smooth(resolver, term, marker);
    bool has_surface = false;
    for (int i = 0; i < resolver->surfaces->count; i++) {
        const JumpSurface *surface = resolver->surfaces->items[i];
        if (!jumps_on(resolver, marker, surface, true))
            continue;
        if (!add_interface(resolver, surface, marker->span))
            return false;
        for (int k = 0; marker->is_delta && k < resolver->interface_count; k++)
            resolver->problem->delta_interfaces |= (uint32_t)(resolver->interfaces[k] == surface)
                                                   << k;
        has_surface = true;
    }
    return has_surface || !marker->is_delta ||
           report_error(resolver->diagnostics, marker->span,
                        "the argument of this `delta` changes sign nowhere inside the domain; a "
                        "load on the boundary is a flux condition");
}

static bool find_interfaces(JumpResolver *resolver) {
    bool valid = true;
    for (int term = 0; term < resolver->problem->info.term_count; term++) {
        ExprList markers = find_term_markers(resolver, term, false);
        bool term_valid = true;
        for (int i = 0; i < markers.count && term_valid; i++)
            term_valid = check_marker(resolver, &resolver->problem->info.terms[term],
                                      get_marker(resolver, markers.items[i]));
        valid &= term_valid;
    }
    return valid;
}

static bool add_conditions(const JumpResolver *resolver, Interface interface, const Expr *residual,
                           SplitEquation *equation, ExprList *conditions) {
    ExprList markers = find_jump_markers(resolver->scratch, resolver->jumps, &residual, 1, false);
    Span span = resolver->causes[interface.number];
    *equation = (SplitEquation){.rest = residual};
    for (int i = 0; i < markers.count; i++) {
        const JumpMarker *marker = get_marker(resolver, markers.items[i]);
        if (!is_flux(resolver, marker) || !jumps_on(resolver, marker, interface.surface, true))
            continue;
        span = marker->span;
        const Expr *factor = expr_derivative(resolver->graph, residual, marker->symbol);
        if (jumps_contain_delta(resolver->jumps, &factor, 1))
            return report_error(
                resolver->diagnostics, span,
                "a `delta` cannot multiply another; a point source is `delta((x, y) - (a, b))`");
        if (expr_is(factor, 0) || (factor->contains & CONTAINS_INTEGRAL) ||
            !expr_is(expr_derivative(resolver->graph, factor, marker->symbol), 0))
            return report_invalid(
                resolver, span, interface.surface,
                "the equation must be linear in the divergence of a piecewise flux");
        ARENA_PUSH(resolver->scratch, FluxPart, equation->fluxes, equation->flux_count) =
            (FluxPart){remove_jump_markers(resolver->jumps, factor),
                       make_normal_flux(resolver->graph, marker, interface.surface)};
        equation->rest = remove_derivative(resolver->graph, equation->rest, marker);
    }
    equation->rest = remove_jump_markers(resolver->jumps, equation->rest);
    const char *error = interface_conditions(interface, *equation, conditions);
    return !error || report_invalid(resolver, span, interface.surface, error);
}

// The problem's terms, in arrays that can grow.
typedef struct {
    Term *terms;
    TermExprs *exprs;
    int count;
} TermList;

static void push_term(Arena *arena, TermList *list, Term term, TermExprs exprs) {
    int count = list->count;
    ARENA_PUSH(arena, Term, list->terms, count) = term;
    ARENA_PUSH(arena, TermExprs, list->exprs, list->count) = exprs;
}

// A seam is a slice of the domain, so its term is an ordinary one.
static void move_term_to_seam(Arena *arena, const Domain *domain, int axis, Term *term,
                              TermExprs *exprs) {
    Set *slice = ARENA_NEW(arena, Set);
    *slice = (Set){.kind = SET_SLICE, .axis = axis, .value = domain->axes[axis].low};
    term->set = slice;
    term->free_axes &= ~axis_bit(axis);
    term->on_interface = false;
    exprs->level = nullptr;
}

// The fields that the term differentiates at least twice across the surface.
static ExprList list_second_order_fields(const JumpResolver *resolver, int term,
                                         const JumpSurface *surface) {
    const Problem *problem = resolver->problem;
    ExprList nodes = expr_nodes(resolver->scratch, problem->terms[term].residuals,
                                problem->info.terms[term].output_count, false);
    int count = 0;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD &&
            order_along(nodes.items[i]->partial, surface->level->axes) >= 2)
            nodes.items[count++] = nodes.items[i];
    return (ExprList){nodes.items, count};
}

static bool have_common_field(ExprList a, ExprList b) {
    for (int i = 0; i < a.count; i++)
        for (int k = 0; k < b.count; k++)
            if (a.items[i]->index == b.items[k]->index)
                return true;
    return false;
}

static const Expr *get_where_limit(const JumpResolver *resolver, int term,
                                   const JumpSurface *surface, int sign) {
    const Expr *where = resolver->problem->terms[term].where;
    return where ? surface_limit(resolver->surfaces, surface, where, sign)
                 : expr_number(resolver->graph, 1);
}

// The part of the surface where the equation needs transmission conditions: it holds on one side,
// and it or another second-order equation for the same field holds on the other.
static const Expr *get_interface_where(const JumpResolver *resolver, int equation,
                                       const JumpSurface *surface) {
    const Problem *problem = resolver->problem;
    Graph *graph = resolver->graph;
    const Expr *holds[] = {get_where_limit(resolver, equation, surface, 1),
                           get_where_limit(resolver, equation, surface, -1)};
    if (holds[0] == holds[1])
        return holds[0];
    ExprList fields = list_second_order_fields(resolver, equation, surface);
    const Expr *where = expr_condition(graph, OP_AND, holds[0], holds[1]);
    for (int term = 0; term < problem->info.term_count; term++) {
        if (term == equation || problem->info.terms[term].kind != TERM_PDE ||
            !have_common_field(fields, list_second_order_fields(resolver, term, surface)))
            continue;
        for (int side = 0; side < 2; side++) {
            const Expr *opposite = get_where_limit(resolver, term, surface, side ? 1 : -1);
            where = expr_condition(graph, OP_OR, where,
                                   expr_condition(graph, OP_AND, holds[side], opposite));
        }
    }
    return where;
}

static bool holds_at_any_point(const Probe *probe, const Expr *condition, ProbePoints points) {
    const double *values = probe_values(probe, condition, points);
    for (int i = 0; i < points.count; i++)
        if (values[i] != 0)
            return true;
    return false;
}

static bool add_interface_term(const JumpResolver *resolver, int equation, int k, TermList *list) {
    const Problem *problem = resolver->problem;
    Arena *arena = graph_arena(resolver->graph);
    Interface interface = {resolver->surfaces, resolver->interfaces[k], k};
    Term term = problem->info.terms[equation];
    const Expr *where = get_interface_where(resolver, equation, interface.surface);
    if (!holds_at_any_point(resolver->probe, where, interface.surface->points))
        return true;
    ExprList conditions = {0};
    bool flux = false;
    for (int i = 0; i < term.output_count; i++) {
        SplitEquation split;
        if (!add_conditions(resolver, interface, problem->terms[equation].residuals[i], &split,
                            &conditions))
            return false;
        flux |= split.flux_count > 0;
    }
    if (conditions.count == 0)
        return true;
    term.label = arena_format(arena, "%s %s %d", term.label, flux ? "flux" : "slope", k + 1);
    term.kind = TERM_BC;
    term.output_count = conditions.count;
    term.free_axes |= interface.surface->level->axes;
    term.on_interface = true;
    TermExprs exprs = {.residuals =
                           ARENA_COPY(arena, const Expr *, conditions.items, conditions.count),
                       .where = expr_is(where, 1) ? nullptr : where,
                       .level = problem->input_features[k]};
    if (interface.surface->seam >= 0)
        move_term_to_seam(arena, &problem->info.domain, interface.surface->seam, &term, &exprs);
    push_term(arena, list, term, exprs);
    return true;
}

static bool publish_interfaces(const JumpResolver *resolver) {
    Arena *arena = graph_arena(resolver->graph);
    const Expr **levels = ARENA_ARRAY(arena, const Expr *, resolver->interface_count);
    AxisMask *axes = ARENA_ARRAY(arena, AxisMask, resolver->interface_count);
    for (int k = 0; k < resolver->interface_count; k++) {
        levels[k] = surface_periodic_level(resolver->surfaces, resolver->interfaces[k]);
        if (!levels[k])
            return report_invalid(
                resolver, resolver->causes[k], resolver->interfaces[k],
                "that surface runs into the ends of a periodic coordinate; describe it "
                "with periodic functions, or shift the interval");
        axes[k] = levels[k]->axes;
    }
    resolver->problem->input_features = levels;
    resolver->problem->info.input_feature_axes = axes;
    resolver->problem->info.input_feature_count = resolver->interface_count;
    return true;
}

static bool add_interface_terms(JumpResolver *resolver, TermList *list) {
    resolver->surfaces = surfaces_create(resolver->probe);
    if (!find_surfaces(resolver) || !find_interfaces(resolver) || !publish_interfaces(resolver))
        return false;
    const ProblemInfo *info = &resolver->problem->info;
    for (int term = 0; term < info->term_count; term++)
        for (int k = 0; k < resolver->interface_count && info->terms[term].kind == TERM_PDE; k++)
            if (!add_interface_term(resolver, term, k, list))
                return false;
    return true;
}

static bool is_piecewise(const Probe *probe, const Expr *factor, Partial partial,
                         const Expr *where) {
    if (!(factor->contains & CONTAINS_SWITCH) || graph_get_error(probe->problem->graph))
        return false;
    JumpSurfaces *surfaces = surfaces_create(probe);
    surfaces_add(surfaces, factor);
    if (where)
        surfaces_add(surfaces, where);
    surfaces_locate(surfaces);
    for (int i = 0; i < surfaces->count; i++) {
        const JumpSurface *surface = surfaces->items[i];
        if (order_along(partial, surface->level->axes) != 2 ||
            !surface_has_jump(surfaces, surface, factor, JUMP_TOLERANCE))
            continue;
        // It does no harm where the equation ends.
        const Expr *holds_around = where
                                       ? expr_condition(probe->problem->graph, OP_AND,
                                                        surface_limit(surfaces, surface, where, 1),
                                                        surface_limit(surfaces, surface, where, -1))
                                       : nullptr;
        if (!holds_around || holds_at_any_point(probe, holds_around, surface->points))
            return true;
    }
    return false;
}

static void warn_of_piecewise_factor(const JumpResolver *resolver, const Term *term,
                                     const Expr *rest, const Expr *where) {
    if (term->kind != TERM_PDE || !(rest->contains & CONTAINS_SWITCH))
        return;
    ExprList markers = find_jump_markers(resolver->scratch, resolver->jumps, &rest, 1, false);
    for (int i = 0; i < markers.count; i++)
        rest = remove_derivative(resolver->graph, rest, get_marker(resolver, markers.items[i]));
    ExprList nodes = expr_nodes(resolver->scratch, &rest, 1, false);
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        if (node->op != OP_FIELD ||
            order_along(node->partial, first_axes(resolver->probe->domain->space_count)) != 2 ||
            !is_piecewise(resolver->probe, expr_sensitivity(resolver->graph, rest, node),
                          node->partial, where))
            continue;
        const char *name = resolver->problem->info.fields[node->index].name;
        report_warning(
            resolver->diagnostics, term->span,
            "a piecewise coefficient is outside the second derivative of %s, so the flux "
            "is not conserved where it jumps; for materials write div(k*grad(%s))",
            name, name);
        return;
    }
}

static const Expr *const *copy_without_markers(const Jumps *jumps, const Expr *const *items,
                                               int count) {
    const Expr **copy = ARENA_COPY(graph_arena(jumps->graph), const Expr *, items, count);
    jumps_remove_markers(jumps, copy, count);
    return copy;
}

static void remove_markers_from_references(const Jumps *jumps, Problem *problem) {
    Arena *arena = graph_arena(jumps->graph);
    Exact *exacts = ARENA_COPY(arena, Exact, problem->exacts, problem->exact_count);
    for (int i = 0; i < problem->exact_count; i++) {
        exacts[i].actual.items =
            copy_without_markers(jumps, exacts[i].actual.items, exacts[i].actual.count);
        exacts[i].expected.items =
            copy_without_markers(jumps, exacts[i].expected.items, exacts[i].expected.count);
    }
    Reference *references =
        ARENA_COPY(arena, Reference, problem->references, problem->reference_count);
    for (int i = 0; i < problem->reference_count; i++)
        references[i].actual = remove_jump_markers(jumps, references[i].actual);
    problem->exacts = exacts;
    problem->references = references;
}

bool jumps_resolve(Jumps *jumps, const Probe *probe, Problem *problem, JumpSurfaceList *materials,
                   Diagnostics *diagnostics) {
    JumpResolver resolver = {.jumps = jumps,
                             .problem = problem,
                             .graph = jumps->graph,
                             .scratch = probe->arena,
                             .probe = probe,
                             .diagnostics = diagnostics};
    TermList list = {0};
    Span piecewise = {0};
    bool has_markers = false, has_regions = false;
    for (int i = 0; i < problem->info.field_count; i++)
        has_regions |= problem->info.fields[i].region != nullptr;
    jumps_record_flux_forms(jumps, problem);
    for (int i = 0; i < problem->info.term_count; i++) {
        const Term *term = &problem->info.terms[i];
        TermExprs exprs = problem->terms[i];
        for (int j = 0; j < term->output_count; j++) {
            warn_of_piecewise_factor(&resolver, term, exprs.residuals[j],
                                     has_regions ? exprs.where : nullptr);
            has_markers |= expr_has_symbol(exprs.residuals[j], SYMBOL_JUMP_MARKER);
            if (exprs.residuals[j]->contains & (CONTAINS_SWITCH | 1U << SYMBOL_JUMP_MARKER))
                piecewise = term->span;
        }
        exprs.residuals = copy_without_markers(jumps, exprs.residuals, term->output_count);
        exprs.where = remove_jump_markers(jumps, exprs.where);
        exprs.weight = remove_jump_markers(jumps, exprs.weight);
        push_term(graph_arena(jumps->graph), &list, *term, exprs);
    }
    bool valid = !has_markers || add_interface_terms(&resolver, &list);
    problem->info.terms = list.terms;
    problem->info.term_count = list.count;
    problem->terms = list.exprs;
    remove_markers_from_references(jumps, problem);
    if (valid && graph_get_error(jumps->graph))
        valid = report_error(diagnostics, piecewise, "%s", graph_get_error(jumps->graph));
    problem->material_count = problem->info.input_feature_count;
    *materials = (JumpSurfaceList){ARENA_COPY(probe->arena, const JumpSurface *,
                                              resolver.interfaces, resolver.interface_count),
                                   resolver.interface_count};
    return valid;
}
