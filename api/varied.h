// Solves a problem with `vary` as a family of problems without it.
#pragma once

#include "backend/cpu/jit.h"
#include "runtime/objective/solve_types.h"

// The varied axes to interpolate along, or 0. The others remain coordinates of each solve.
AxisMask varied_choose_sampled_axes(const Problem *problem);

typedef struct {
    PatchLowering lowering; // without a problem if patches refused it; then nothing was solved
    SolveResult result;
} PatchAttempt;

// Solves a problem with whichever patch solver suits it.
typedef PatchAttempt PatchFunction(Arena *arena, const Problem *problem, Jit *jit,
                                   const SolveRequest *request, bool may_map_bounds,
                                   Diagnostics *diagnostics);

typedef struct {
    const Problem *problem;
    AxisMask axes; // from varied_choose_sampled_axes()
    const Jit *jit;
    PatchFunction *solve_on_patches;
    bool may_map_bounds;
} VariedProblem;

// The lowering is that of the first member.
PatchAttempt varied_solve(Arena *arena, VariedProblem varied, const SolveRequest *request,
                          Diagnostics *diagnostics);
