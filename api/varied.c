#include "api/varied.h"

#include "ir/pointwise/varied_axes.h"
#include "runtime/family/solve.h"

AxisMask varied_choose_sampled_axes(const Problem *problem) {
    VariedAxes varied = varied_axes_classify(problem);
    int axis_count = problem->info.domain.axis_count;
    // Cut cells follow a moving surface exactly, which is affordable with two coordinates.
    AxisMask axes = varied.separable & ~varied.moving_surfaces;
    if (axis_count - __builtin_popcountll(axes) > 2)
        axes = varied.separable;
    int count = __builtin_popcountll(axes);
    return count <= MAX_SAMPLED_AXES && axis_count - count <= MAX_SOLUTION_AXES ? axes : 0;
}

typedef struct {
    MemberSolver base;
    Arena *arena;
    VariedProblem varied;
    const SolveRequest *request;
    int solve_count;
    PatchLowering first_lowering;
} FixedAxisSolver;

static MemberResult solve_member(MemberSolver *base, Arena *arena, const MemberRequest *member,
                                 Diagnostics *diagnostics) {
    FixedAxisSolver *solver = (FixedAxisSolver *)base;
    VariedProblem *varied = &solver->varied;
    bool is_first = solver->solve_count++ == 0;
    arena = is_first ? solver->arena : arena;
    Problem *problem = varied_axes_fix(arena, varied->problem, varied->axes, member->position);
    Settings *settings = &problem->info.settings;
    settings->solve.tolerance = (RealSetting){member->tolerance, member->tolerance > 0};
    settings->solve.time_limit = (RealSetting){member->time_limit, true};
    SolveRequest request = {.info = &problem->info,
                            .threads = solver->request->threads,
                            .observer = member->observer,
                            .start =
                                member->start ? &(Solution){.patches = member->start} : nullptr,
                            .sibling_count = member->sibling_count};
    // A new JIT repeats the symbol names, so it finds the machine code in the cache.
    Jit *jit = jit_create_sibling(varied->jit, problem);
    PatchAttempt attempt = varied->solve_on_patches(arena, problem, jit, &request,
                                                    varied->may_map_bounds, diagnostics);
    jit_free(jit);
    if (is_first) {
        solver->first_lowering = attempt.lowering;
        varied->may_map_bounds = attempt.lowering.problem && attempt.lowering.problem->maps_bounds;
    }
    return (MemberResult){attempt.result, attempt.lowering.problem};
}

PatchAttempt varied_solve(Arena *arena, VariedProblem varied, const SolveRequest *request,
                          Diagnostics *diagnostics) {
    FixedAxisSolver solver = {{solve_member}, arena, varied, .request = request};
    AxisMask moving_surfaces = varied_axes_classify(varied.problem).moving_surfaces;
    FamilyProblem family = {.member_solver = &solver.base};
    for (int axis = 0; axis < varied.problem->info.domain.axis_count; axis++) {
        if (!(varied.axes & axis_bit(axis)))
            continue;
        NumberArray breakpoints = varied_axes_list_breakpoints(arena, varied.problem, axis);
        family.axes[family.axis_count++] = (SampledAxis){
            axis, breakpoints.values, breakpoints.count, (moving_surfaces & axis_bit(axis)) != 0};
    }
    SolveResult result = family_solve(arena, request, &family, diagnostics);
    if (solver.solve_count == 0) // a checkpoint had every member
        solver.first_lowering.problem = ARENA_NEW(arena, PatchProblem);
    return (PatchAttempt){solver.first_lowering, result};
}
