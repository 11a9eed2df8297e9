#include "ir/enrichment/boundary_enrichment.h"

#include "ir/enrichment/boundary_layers.h"
#include "ir/enrichment/corners.h"

enum { MAX_ENRICHMENT_FUNCTIONS = 12 };

// A first-order equation, often mass conservation, has a weaker singularity and needs a weaker
// weight.
static bool is_of_first_order(const Probe *probe, const Term *term, const TermExprs *exprs) {
    ExprList nodes = expr_nodes(probe->arena, exprs->residuals, term->output_count, false);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == OP_FIELD && nodes.items[i]->partial.order > 1)
            return false;
    return true;
}

// An explicit `weight` replaces the singularity weight.
static const Expr *get_enriched_weight(const Probe *probe, const Term *term, const TermExprs *exprs,
                                       const BoundaryEnrichment *enrichment) {
    Graph *graph = probe->problem->graph;
    const Expr *weight = exprs->weight;
    if (!weight)
        weight = is_of_first_order(probe, term, exprs)
                     ? enrichment->singularity_weight
                     : expr_square(graph, enrichment->singularity_weight);
    weight = expr_multiply(graph, weight, enrichment->layer_weight);
    return expr_is(weight, 1) || (weight->axes & ~term->free_axes) ? exprs->weight : weight;
}

void add_boundary_enrichment(const Probe *probe, Problem *problem) {
    ProblemInfo *info = &problem->info;
    Graph *graph = problem->graph;
    if (settings_have_stages(&info->settings))
        return;
    Arena *arena = graph_arena(graph);
    const Expr *one = expr_number(graph, 1);
    BoundaryEnrichment enrichment = {
        .singularity_weight = one,
        .layer_weight = one,
        .axes = ARENA_COPY(arena, Axis, info->domain.axes, info->domain.axis_count)};
    TermExprs *exprs = ARENA_COPY(arena, TermExprs, problem->terms, info->term_count);
    graph_begin_work_limit(graph);
    const BoundaryFaces *faces = find_boundary_faces(probe);
    enrich_corners(faces, &enrichment);
    enrich_boundary_jumps(faces, &enrichment);
    if (faces->count > 0)
        enrich_reentrant_corners(probe, &enrichment);
    enrich_boundary_layers(faces, &enrichment);
    for (int t = 0; enrichment.inputs.count > 0 && t < info->term_count; t++)
        if (info->terms[t].kind == TERM_PDE)
            exprs[t].weight = get_enriched_weight(probe, &info->terms[t], &exprs[t], &enrichment);
    bool found = enrichment.inputs.count > 0 &&
                 enrichment.inputs.count <= MAX_ENRICHMENT_FUNCTIONS && !graph_get_error(graph);
    graph_end_work_limit(graph);
    if (!found)
        return;
    problem_add_input_features(problem, enrichment.inputs);
    problem->terms = exprs;
    info->domain.axes = enrichment.axes;
}
