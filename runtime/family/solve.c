#include "runtime/family/solve.h"

#include "runtime/family/partition.h"

#include <math.h>

// The default tolerance, the work after which it eases with its cube, and the most that it eases
// to. Without a tolerance from the user, a run has converged below MAX_CONVERGED_ERROR.
static constexpr double FIRST_TOLERANCE = 1e-8;
static constexpr double EASING_FLOPS = 1.2e10;
static constexpr double LAST_TOLERANCE = 1e-3;
static constexpr double MAX_CONVERGED_ERROR = 5e-3;

// The least default tolerance if a sampled axis moves a surface, since convergence is algebraic.
static constexpr double MOVING_SURFACE_TOLERANCE = 5e-4;

// The part of the user's tolerance that is left for each omitted term.
static constexpr double TOLERANCE_SHARE = 0.25;

// Under `ansatz = auto`, the network gets the rest of the time limit if there is no estimate below
// 0.1 by then.
static constexpr double DEADLINE_FRACTION = 0.6;

static constexpr double MAX_MEMBER_BYTES = 0x1p30;

static double get_tolerance(const MemberPool *pool) {
    double work = fmax(pool->work / EASING_FLOPS, 1);
    double tolerance = fmin(FIRST_TOLERANCE * work * work * work, LAST_TOLERANCE);
    for (int k = 0; k < pool->problem->axis_count; k++)
        if (pool->problem->axes[k].moves_surface)
            tolerance = fmax(tolerance, MOVING_SURFACE_TOLERANCE);
    return real_or(pool->context->settings->solve.tolerance, tolerance);
}

static bool is_hopeless(const Partition *partition) {
    const SolveContext *context = partition->pool->context;
    return int_or(context->settings->solve.ansatz, ANSATZ_AUTO) == ANSATZ_AUTO &&
           context->seconds > DEADLINE_FRACTION * context->time_limit &&
           !(partition_estimate_error(partition).error < 0.1);
}

static void write_checkpoint(const Partition *partition) {
    Arena scratch = {};
    Checkpoint checkpoint =
        members_create_checkpoint(&scratch, partition->pool, partition_export(&scratch, partition));
    context_write_checkpoint(partition->pool->context, &checkpoint);
    arena_free(&scratch);
}

// Adds members until the estimate is below the tolerance, and returns why it stopped.
static TerminationReason refine_partition(Partition *partition) {
    MemberPool *pool = partition->pool;
    double share = pool->context->settings->solve.tolerance.given ? TOLERANCE_SHARE : 1;
    for (;;) {
        Interpolant *leaf = partition_choose_leaf(partition, share * get_tolerance(pool));
        if (!leaf)
            return TERMINATION_TOLERANCE;
        if (!interpolant_extend(leaf))
            return pool->failure.reason;
        if (!context_poll_termination(pool->context))
            return TERMINATION_TIME_LIMIT;
        if (pool->bytes > MAX_MEMBER_BYTES)
            return TERMINATION_MEMORY_LIMIT;
        if (is_hopeless(partition))
            return TERMINATION_REFINEMENT_STAGNATED;
        if (pool->context->checkpoint_due)
            write_checkpoint(partition);
    }
}

// Copies a member's messages of at least `severity`, and the notes after them.
static void copy_messages(const MemberPool *pool, const Member *member, Severity severity) {
    for (int i = 0; i < member->messages.count; i++)
        if (member->messages.items[i].severity == severity)
            diagnostics_copy(pool->context->diagnostics, &member->messages.items[i]);
}

static void report_member(const MemberPool *pool, const Member *member) {
    report_warning(pool->context->diagnostics, (Span){}, "the solve at %s did not converge",
                   members_format_position(pool, member->position));
    copy_messages(pool, member, SEVERITY_WARNING);
}

static const Member *find_worst_member(const MemberPool *pool) {
    const Member *worst = pool->items[0];
    for (int i = 1; i < pool->count; i++)
        if (!worst->terms || (pool->items[i]->terms && pool->items[i]->error > worst->error))
            worst = pool->items[i];
    return worst;
}

static void report_interpolation_error(const MemberPool *pool, PartitionEstimate estimate,
                                       double threshold) {
    const FamilyBox *box = &estimate.worst->box;
    if (isinf(estimate.error))
        report_warning(pool->context->diagnostics, (Span){},
                       "the solve ended before it had an error estimate, after %d value%s of the "
                       "varied parameters",
                       pool->count, pool->count == 1 ? "" : "s");
    else
        report_warning(pool->context->diagnostics, (Span){},
                       "estimated relative error %.1e exceeds tolerance %.1e; the dependence on "
                       "the varied parameters is under-resolved between %s and %s",
                       estimate.error, threshold, members_format_position(pool, box->low),
                       members_format_position(pool, box->high));
}

static void conclude(const Partition *partition, TerminationReason reason) {
    const MemberPool *pool = partition->pool;
    SolveContext *context = pool->context;
    SolveResult *result = &context->result;
    double tolerance = real_or(context->settings->solve.tolerance, 0);
    double threshold = tolerance > 0 ? tolerance : MAX_CONVERGED_ERROR;
    PartitionEstimate estimate = partition_estimate_error(partition);
    // A failure where the interpolant is already accurate, as next to a singular end, only ends the
    // refinement.
    bool is_harmless = estimate.error <= threshold && reason != TERMINATION_NOT_FINITE;
    const Member *failed = context->halt == HALT_NONE && !is_harmless ? pool->failed : nullptr;
    const Member *worst = failed && failed->terms ? failed : find_worst_member(pool);
    result->estimated_error = failed ? fmax(estimate.error, 1) : estimate.error;
    result->status =
        result->estimated_error <= threshold && !failed ? SOLVE_CONVERGED : SOLVE_NOT_CONVERGED;
    if (reason == TERMINATION_TOLERANCE ? result->estimated_error > threshold
                                        : pool->failed && !failed)
        reason = TERMINATION_REFINEMENT_STAGNATED;
    // The members' own tolerances may have eased further.
    result->termination = (Termination){reason, result->estimated_error,
                                        result->estimated_error <= get_tolerance(pool)
                                            ? get_tolerance(pool)
                                            : fmin(2 * result->estimated_error, threshold)};
    if (worst->terms)
        memcpy(context->terms, worst->terms,
               (size_t)context->info->term_count * sizeof *context->terms);
    Arena scratch = {};
    result->last = members_create_checkpoint(
        context->arena, pool,
        solution_copy(context->arena, context->info, partition_export(&scratch, partition)));
    arena_free(&scratch);
    if (pool->failed && !failed && context->halt == HALT_NONE)
        report_note(context->diagnostics, (Span){},
                    "the solve at %s failed, so the result near there is interpolated",
                    members_format_position(pool, pool->failed->position));
    if (failed && reason == TERMINATION_NOT_FINITE)
        context->halt = HALT_NOT_FINITE;
    else if (result->status == SOLVE_CONVERGED)
        copy_messages(pool, worst, SEVERITY_NOTE);
    else if (failed || (worst->error > threshold && context->halt == HALT_NONE))
        report_member(pool, failed ? failed : worst);
    else if (context->halt != HALT_INTERRUPTED)
        report_interpolation_error(pool, estimate, threshold);
}

// If the first solve has failed, what it left is the model.
static bool adopt_failed_member(MemberPool *pool) {
    if (!pool->failed->patches)
        return false;
    Member *copy = ARENA_COPY(&pool->arena, Member, pool->failed, 1);
    copy->messages = (Diagnostics){};
    copy->error = INFINITY;
    copy->sizes = ARENA_ARRAY(&pool->arena, double, pool->context->info->field_count);
    ARENA_PUSH(&pool->arena, Member *, pool->items, pool->count) = copy;
    return true;
}

SolveResult family_solve(Arena *arena, const SolveRequest *request, const FamilyProblem *problem,
                         Diagnostics *diagnostics) {
    SolveRequest serial = *request; // each member has its own threads
    serial.threads = 1;
    SolveContext context;
    if (!context_start(&context, arena, &serial, DEFAULT_TIME_LIMIT, diagnostics))
        return context_finish(&context);
    context.last_progress.stage = "patches";
    MemberPool pool = members_create(&context, problem);
    Partition partition = partition_create(&pool);
    TerminationReason reason = refine_partition(&partition);
    if (pool.count > 0 || adopt_failed_member(&pool)) {
        conclude(&partition, reason);
    } else {
        copy_messages(&pool, pool.failed, SEVERITY_ERROR);
        context.halt = HALT_FAILED;
    }
    partition_free(&partition);
    members_free(&pool);
    return context_finish(&context);
}
