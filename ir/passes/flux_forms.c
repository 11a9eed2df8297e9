// Records the divergences that the equations were written with, which differentiation erases.
#include "ir/passes/jump_markers.h"

static FluxForm split_residual(const Jumps *jumps, const Expr *residual) {
    Graph *graph = jumps->graph;
    Arena *arena = graph_arena(graph);
    ExprList markers = find_jump_markers(arena, jumps, &residual, 1, false);
    FluxForm form = {.rest = residual};
    for (int i = 0; i < markers.count; i++) {
        const JumpMarker *marker = &jumps->markers[markers.items[i]->index];
        if (!marker->divergence)
            continue;
        const Expr *factor = expr_derivative(graph, residual, marker->symbol);
        ARENA_PUSH(arena, Divergence, form.piecewise, form.piecewise_count) =
            (Divergence){remove_jump_markers(jumps, factor), marker->flux};
        form.rest = remove_derivative(graph, form.rest, marker);
    }
    form.rest = remove_jump_markers(jumps, form.rest);
    return form;
}

void jumps_record_flux_forms(const Jumps *jumps, Problem *problem) {
    Arena *arena = graph_arena(jumps->graph);
    const FluxForm **forms = ARENA_ARRAY(arena, const FluxForm *, problem->info.term_count);
    for (int i = 0; i < problem->info.term_count && problem->info.domain.space_count > 1; i++) {
        const Term *term = &problem->info.terms[i];
        FluxForm *components = ARENA_ARRAY(arena, FluxForm, term->output_count);
        for (int k = 0; k < term->output_count && term->kind == TERM_PDE; k++)
            components[k] = split_residual(jumps, problem->terms[i].residuals[k]);
        forms[i] = term->kind == TERM_PDE ? components : nullptr;
    }
    problem->flux_forms = forms;
    problem->smooth_divergences = jumps->smooth_divergences;
    problem->smooth_divergence_count = jumps->smooth_divergence_count;
}
