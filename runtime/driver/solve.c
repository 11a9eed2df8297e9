#include "runtime/driver/solve.h"

#include "runtime/driver/policy.h"
#include "runtime/driver/stages.h"

SolveResult solve(Arena *arena, const SolveRequest *request, Diagnostics *diagnostics) {
    bool has_stages = settings_have_stages(&request->info->settings);
    SolveContext context;
    if (context_start(&context, arena, request, has_stages ? INFINITY : DEFAULT_POLICY.time_limit,
                      diagnostics))
        (has_stages ? stages_run : policy_run)(&context);
    return context_finish(&context);
}

KernelRequest solve_first_request(const ProblemInfo *info) {
    if (!settings_have_stages(&info->settings))
        return policy_get_first_request(info);
    Settings chosen = stages_complete_settings(info);
    return stages_get_first_request(&chosen);
}

size_t solve_first_points(const ProblemInfo *info, int term) {
    Settings chosen = stages_complete_settings(info);
    Sampling sampling = settings_have_stages(&chosen) ? stages_get_first_sampling(&chosen)
                                                      : policy_get_first_sampling(info);
    Arena arena = {0};
    PointSource source = point_source_create(&arena, &info->domain, &info->terms[term], nullptr);
    size_t count = sampling_count_points(sampling, info, &source, term);
    arena_free(&arena);
    return count;
}
