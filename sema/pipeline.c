#include "sema/pipeline.h"

#include "ir/analysis/evolution.h"
#include "ir/analysis/small_features.h"
#include "ir/enrichment/boundary_enrichment.h"
#include "ir/enrichment/source_jumps.h"
#include "sema/check.h"

bool pipeline_run_passes(Jumps *jumps, Problem *problem, Diagnostics *diagnostics) {
    Graph *graph = problem->graph;
    Arena scratch = {0};
    const Probe *probe = probe_create(&scratch, problem);
    JumpSurfaceList materials = {0};

    // Rewrites. Enrichment has work limits of its own, and adds nothing if it exceeds them.
    bool succeeded = jumps_resolve(jumps, probe, problem, &materials, diagnostics);
    problem->unweighted_terms = problem->terms;
    if (succeeded) {
        add_source_jump_enrichment(probe, problem, materials.items, materials.count);
        add_boundary_enrichment(probe, problem);
    }
    graph_end_work_limit(graph);

    // Analyses, whose results are stored in the problem.
    if (succeeded) {
        locate_small_features(probe, problem);
        problem->evolution = evolution_analyse(graph_arena(graph), problem);
        problem->well_posedness = analyse_well_posedness(problem);
    }
    arena_free(&scratch);
    return succeeded;
}
