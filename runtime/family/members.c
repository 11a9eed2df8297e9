#include "runtime/family/members.h"

#include "abi/patch_cursor.h"
#include "abi/point_format.h"
#include "runtime/family/probes.h"

#include <limits.h>

// How often a step of continuation from the nearest member may be halved.
enum { MAX_CONTINUATION_DEPTH = 3 };

// The cost of compiling and setting up one solve, as flops.
static constexpr double SOLVE_OVERHEAD = 3e7;

// Interpolation amplifies the members' errors, so they get this part of the user's tolerance.
static constexpr double TOLERANCE_SHARE = 0.125;

// Since many members follow, their default tolerance eases this much sooner for each sampled axis.
static constexpr double WORK_FACTOR_PER_AXIS = 4;

// A member with a larger estimate ends the solve.
static constexpr double MAX_MEMBER_ERROR = 0.1;

// A field's size is at least this fraction of its mean, as in the patch solver.
static constexpr double MEAN_FLOOR = 1e-5;

static bool forward_progress(Observer *observer, const Progress *progress) {
    SolveContext *context = ((MemberPool *)observer)->context;
    memcpy(context->terms, progress->terms,
           (size_t)context->info->term_count * sizeof *context->terms);
    if (progress->is_heartbeat)
        context_poll_termination(context);
    else
        context_report_step(context, progress->stage, progress->loss);
    return context->halt < HALT_INTERRUPTED;
}

static void add_member(MemberPool *pool, Member *member) {
    ARENA_PUSH(&pool->arena, Member *, pool->items, pool->count) = member;
    pool->bytes += (double)member->patches->value_count * sizeof(double);
}

// The family of `solution`, if it samples the same axes.
static const PatchFamily *get_matching_family(const FamilyProblem *problem,
                                              const Solution *solution) {
    const PatchFamily *family = solution ? solution->family : nullptr;
    bool matches = family && family->sampled_count == problem->axis_count;
    for (int k = 0; matches && k < problem->axis_count; k++)
        matches = family->sampled_axes[k] == problem->axes[k].axis;
    return matches ? family : nullptr;
}

static void choose_gauge_point(MemberPool *pool, const Probes *probes) {
    int largest = 0;
    for (int i = 0; i < probes->count; i++)
        largest = probes->volumes[i] > probes->volumes[largest] ? i : largest;
    memcpy(pool->gauge_point, probes->points[largest], sizeof pool->gauge_point);
}

static void restore_members(MemberPool *pool, const Checkpoint *checkpoint) {
    const ProblemInfo *info = pool->context->info;
    const PatchFamily *family = get_matching_family(pool->problem, checkpoint->solution);
    size_t width = 1 + (size_t)info->field_count, count = (size_t)pool->problem->axis_count;
    if (!family || checkpoint->state_count != 1 + family->member_count * width)
        return;
    pool->context->steps = pool->context->resumed_steps =
        (long)fmin(fmax(checkpoint->state[0], 0), INT_MAX);
    for (size_t i = 0; i < family->member_count; i++) {
        const double *row = checkpoint->state + 1 + i * width;
        Member *member = ARENA_NEW(&pool->arena, Member);
        *member = (Member){.patches = &family->members[i], .error = row[0], .sizes = row + 1};
        memcpy(member->position, family->positions + i * count, count * sizeof(double));
        if (member->error <= MAX_MEMBER_ERROR)
            add_member(pool, member);
    }
    Probes probes = probes_create(&pool->arena, info, family->members);
    choose_gauge_point(pool, &probes);
}

MemberPool members_create(SolveContext *context, const FamilyProblem *problem) {
    MemberPool pool = {
        .observer.progress = forward_progress, .context = context, .problem = problem};
    if (context->request->resume)
        restore_members(&pool, context->request->resume);
    return pool;
}

Checkpoint members_create_checkpoint(Arena *arena, const MemberPool *pool,
                                     const Solution *solution) {
    size_t width = 1 + (size_t)pool->context->info->field_count;
    size_t count = 1 + (size_t)pool->count * width;
    double *state = ARENA_ARRAY(arena, double, count);
    state[0] = (double)pool->context->steps;
    for (int i = 0; i < pool->count; i++) {
        double *row = state + 1 + (size_t)i * width;
        row[0] = pool->items[i]->error;
        memcpy(row + 1, pool->items[i]->sizes, (width - 1) * sizeof *row);
    }
    return (Checkpoint){solution, state, count};
}

static void discard_failure(MemberPool *pool) {
    if (pool->failed)
        diagnostics_free(&pool->failed->messages);
    pool->failed = nullptr;
}

void members_free(MemberPool *pool) {
    discard_failure(pool);
    for (int i = 0; i < pool->count; i++)
        diagnostics_free(&pool->items[i]->messages);
    arena_free(&pool->arena);
}

const char *members_format_position(const MemberPool *pool, const double *position) {
    double point[MAX_AXES] = {};
    AxisMask axes = 0;
    for (int k = 0; k < pool->problem->axis_count; k++) {
        point[pool->problem->axes[k].axis] = position[k];
        axes |= axis_bit(pool->problem->axes[k].axis);
    }
    return domain_format_point(pool->context->arena, &pool->context->info->domain, point, axes);
}

// Each solve picks its own point at which a field with a free constant is 0. This moves it to one
// that all members share.
static void align_free_constants(const MemberPool *pool, const PatchField *fields,
                                 const PatchSolution *patches) {
    const ProblemInfo *info = pool->context->info;
    PatchCursor cursor = {.solution = patches, .domain = &info->domain, .fields = info->fields};
    patch_cursor_move(&cursor, pool->gauge_point);
    for (int field = 0; field < info->field_count; field++) {
        double offset = patch_cursor_read(&cursor, field, (uint8_t[MAX_SOLUTION_AXES]){});
        if (!fields[field].has_free_constant || !isfinite(offset))
            continue;
        for (size_t i = 0; i < patches->cell_count; i++)
            *(double *)patch_cell_coefficients(patches, &patches->cells[i], field) -= offset;
    }
}

static void accept_member(MemberPool *pool, Arena *scratch, Member *member,
                          const MemberResult *solved) {
    const ProblemInfo *info = pool->context->info;
    Probes probes = probes_create(scratch, info, member->patches);
    if (pool->count == 0)
        choose_gauge_point(pool, &probes);
    pool->uses_start = !solved->problem->is_linear && solved->problem->march_axis < 0;
    align_free_constants(pool, solved->problem->fields, member->patches);
    double *values = ARENA_ARRAY(scratch, double, (size_t)probes.count *(size_t)info->field_count);
    probes_add_values(&probes, member->patches, 1, values);
    double *sizes = ARENA_ARRAY(&pool->arena, double, info->field_count);
    for (int field = 0; field < info->field_count; field++) {
        FieldMoments moments = probes_measure_field(&probes, values, values, field);
        sizes[field] = solved->result.field_sizes
                           ? solved->result.field_sizes[field]
                           : fmax(moments.deviation, MEAN_FLOOR * fabs(moments.mean));
    }
    member->sizes = sizes;
    add_member(pool, member);
}

// The member's fault, at a point of the whole domain.
static void record_fault(const MemberPool *pool, const SolveResult *result,
                         const double *position) {
    SolveContext *context = pool->context;
    const Domain *domain = &context->info->domain;
    double *point = ARENA_ARRAY(context->arena, double, domain_point_width(domain));
    for (int axis = 0, k = 0; axis < domain->axis_count; axis++) {
        bool is_sampled = k < pool->problem->axis_count && pool->problem->axes[k].axis == axis;
        point[axis] = is_sampled ? position[k] : result->fault.point[axis - k];
        k += is_sampled;
    }
    context->result.fault.term = result->fault.term;
    context->result.fault.point = point;
}

static MemberResult run_member_solver(MemberPool *pool, Arena *arena, Member *member,
                                      const Member *start) {
    SolveContext *context = pool->context;
    const PatchFamily *guess = get_matching_family(pool->problem, context->request->start);
    MemberRequest request = {
        member->position,
        TOLERANCE_SHARE * real_or(context->settings->solve.tolerance, 0),
        context->time_limit - context->seconds,
        &pool->observer,
        guess ? &guess->members[family_find_nearest_member(guess, member->position)] : nullptr,
        pow(WORK_FACTOR_PER_AXIS, pool->problem->axis_count) - 1};
    request.start = start ? start->patches : request.start;
    MemberSolver *solver = pool->problem->member_solver;
    MemberResult solved = solver->solve(solver, arena, &request, &member->messages);
    pool->work += solved.result.flops + SOLVE_OVERHEAD;
    context_poll_termination(context);
    return solved;
}

// Adds a member and returns true, or sets `failed`.
static bool solve_member(MemberPool *pool, const double *position, const Member *start) {
    const ProblemInfo *info = pool->context->info;
    discard_failure(pool);
    Member *member = ARENA_NEW(&pool->arena, Member);
    memcpy(member->position, position, sizeof member->position);
    Arena scratch = {};
    MemberResult solved = run_member_solver(pool, &scratch, member, start);
    const SolveResult *result = &solved.result;
    pool->failure = result->termination;
    member->error = INFINITY;
    if (result->status != SOLVE_FAILED) {
        member->patches = solution_copy(&pool->arena, info, result->last.solution)->patches;
        member->terms = ARENA_COPY(&pool->arena, TermState, result->terms, info->term_count);
        member->error = result->estimated_error;
    }
    if (result->status == SOLVE_NOT_FINITE) {
        record_fault(pool, result, position);
        pool->failure.reason = TERMINATION_NOT_FINITE;
    }
    bool is_usable =
        member->error <= MAX_MEMBER_ERROR && result->status != SOLVE_NOT_FINITE &&
        (pool->context->halt == HALT_NONE || pool->count == 0 || result->status == SOLVE_CONVERGED);
    if (is_usable && pool->count > 0 &&
        member->patches->maps_bounds != pool->items[0]->patches->maps_bounds) {
        pool->failure.reason = TERMINATION_NO_SOLUTION;
        is_usable = false;
    }
    if (is_usable)
        accept_member(pool, &scratch, member, &solved);
    else
        pool->failed = member;
    arena_free(&scratch);
    return is_usable;
}

static bool may_retry(const MemberPool *pool) {
    return pool->context->halt == HALT_NONE && pool->failure.reason != TERMINATION_NOT_UNIQUE &&
           pool->failure.reason != TERMINATION_WINDOW_UNDERFLOW;
}

// Natural continuation from `start`, with the step halved after each failure.
static bool continue_to_position(MemberPool *pool, const double *position, const Member *start,
                                 int depth) {
    if (solve_member(pool, position, start))
        return true;
    double middle[MAX_SAMPLED_AXES] = {};
    for (int k = 0; k < pool->problem->axis_count; k++)
        middle[k] = (position[k] + start->position[k]) / 2;
    return depth < MAX_CONTINUATION_DEPTH && may_retry(pool) &&
           continue_to_position(pool, middle, start, depth + 1) &&
           continue_to_position(pool, position, pool->items[pool->count - 1], depth + 1);
}

static const Member *find_nearest_member(const MemberPool *pool, const double *position) {
    const Member *nearest = nullptr;
    double least_distance = INFINITY;
    for (int i = 0; i < pool->count; i++) {
        double distance = 0;
        for (int k = 0; k < pool->problem->axis_count; k++) {
            const Axis *axis = &pool->context->info->domain.axes[pool->problem->axes[k].axis];
            distance += fabs(pool->items[i]->position[k] - position[k]) / (axis->high - axis->low);
        }
        nearest = distance < least_distance ? pool->items[i] : nearest;
        least_distance = fmin(least_distance, distance);
    }
    return nearest;
}

int members_obtain(MemberPool *pool, const double *position, bool may_start_warm) {
    for (int i = 0; i < pool->count; i++) {
        bool is_same = true;
        for (int k = 0; k < pool->problem->axis_count; k++)
            is_same &= pool->items[i]->position[k] == position[k];
        if (is_same)
            return i;
    }
    const Member *nearest = pool->uses_start ? find_nearest_member(pool, position) : nullptr;
    bool is_solved = nearest && may_start_warm && solve_member(pool, position, nearest);
    if (!is_solved && (!pool->failed || may_retry(pool)))
        is_solved = solve_member(pool, position, nullptr);
    if (!is_solved && nearest && may_retry(pool))
        is_solved = continue_to_position(pool, position, nearest, 0);
    return is_solved ? pool->count - 1 : -1;
}
