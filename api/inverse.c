#include "api/inverse.h"

#include "model/inverse/observations.h"
#include "runtime/inverse/fit.h"

void inverse_set_first_guess(const ProblemSplit *split, const ProblemInfo *info,
                             const Solution *solution) {
    for (int i = 0; solution && i < info->unknown_count; i++) {
        double value = solution_unknown(info, solution, i);
        if (value >= info->unknowns[i].low && value <= info->unknowns[i].high)
            split->first_guess[i] = value;
    }
}

SolveResult inverse_solve(Arena *arena, SolveRequest request, const ProblemSplit *split,
                          const PatchProblem *forward, Diagnostics *diagnostics) {
    FitProblem problem = {.forward = forward,
                          .observations = observations_create(arena, split, request.threads),
                          .first_guess = split->first_guess,
                          .is_coefficient = split->is_coefficient};
    if (problem.observations->row_count == 0) {
        report_error(diagnostics, (Span){},
                     "patches cannot solve this problem: every row of its data has weight 0");
        return (SolveResult){.status = SOLVE_FAILED};
    }
    ProblemInfo *info = ARENA_COPY(arena, ProblemInfo, forward->info, 1);
    info->settings = request.info->settings;
    request.info = info;
    return patches_fit(arena, &request, &problem, diagnostics);
}
