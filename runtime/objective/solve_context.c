#include "runtime/objective/solve_context.h"

#include "runtime/objective/device.h"
#include "support/clock.h"

// The time allowed for finishing a step and evaluating the result, after the time limit (plus 2% of
// that limit) and after an interruption.
static constexpr double TIME_LIMIT_GRACE_SECONDS = 0.7;
static constexpr double INTERRUPTION_GRACE_SECONDS = 0.3;

static constexpr double HEARTBEAT_SECONDS = 0.5;

static double read_clock(const SolveContext *context) {
    return clock_seconds() - context->start_time;
}

static void raise_halt(SolveContext *context, HaltReason reason) {
    if (reason > context->halt)
        context->halt = reason;
}

static void estimate_remaining_time(const SolveContext *context, Progress *progress) {
    progress->fraction = progress->seconds / context->time_limit;
    progress->seconds_left = context->time_limit - progress->seconds;
    if (context->planned_steps > 0 && context->steps > context->resumed_steps) {
        double step_seconds = progress->seconds / (double)(context->steps - context->resumed_steps);
        progress->fraction =
            fmax(progress->fraction, (double)context->steps / (double)context->planned_steps);
        progress->seconds_left =
            fmin(progress->seconds_left,
                 step_seconds * (double)(context->planned_steps - context->steps));
    }
    progress->fraction = fmin(progress->fraction, 1);
    progress->seconds_left = fmax(progress->seconds_left, 0);
}

// Returns whether the observer interrupts the solve.
static bool notify_observer(SolveContext *context, double seconds, bool is_heartbeat) {
    Observer *observer = context->request->observer;
    Progress *progress = &context->last_progress;
    progress->step = context->steps;
    progress->seconds = seconds;
    progress->terms = context->terms;
    progress->is_heartbeat = is_heartbeat;
    estimate_remaining_time(context, progress);
    if (!observer || !observer->progress || observer->progress(observer, progress))
        return false;
    context->cancel_time = fmin(context->cancel_time, seconds + INTERRUPTION_GRACE_SECONDS);
    return true;
}

static bool send_heartbeat(SolveContext *context, double seconds) {
    return context->halt < HALT_INTERRUPTED &&
           seconds - context->last_progress.seconds >= HEARTBEAT_SECONDS &&
           notify_observer(context, seconds, true);
}

static bool should_cancel(void *argument) {
    SolveContext *context = argument;
    double seconds = read_clock(context);
    if (send_heartbeat(context, seconds))
        raise_halt(context, HALT_INTERRUPTED);
    if (seconds < context->cancel_time)
        return false;
    raise_halt(context, HALT_TIME);
    return true;
}

bool context_start(SolveContext *context, Arena *arena, const SolveRequest *request,
                   double default_time_limit, Diagnostics *diagnostics) {
    const Settings *settings = &request->info->settings;
    double time_limit = real_or(settings->solve.time_limit, default_time_limit);
    *context =
        (SolveContext){.request = request,
                       .info = request->info,
                       .settings = settings,
                       .policy = &DEFAULT_POLICY,
                       .arena = arena,
                       .thread_pool = thread_pool_create(request->threads, request->communicator),
                       .diagnostics = diagnostics,
                       .random = {(uint64_t)int_or(settings->solve.seed, 1)},
                       .result = {.chosen = *settings, .estimated_error = NAN},
                       .terms = ARENA_ARRAY(arena, TermState, request->info->term_count),
                       .start_time = clock_seconds(),
                       .time_limit = time_limit,
                       .cancel_time = 1.02 * time_limit + TIME_LIMIT_GRACE_SECONDS,
                       .last_progress = {.stage = "gauss_newton", .loss = NAN}};
    if (!context_check_memory(context, context->thread_pool != nullptr))
        return false;
    // Ranks must execute the same collectives, so they stop only where they poll together.
    if (thread_pool_get_rank_count(context->thread_pool) == 1)
        thread_pool_set_cancellation_hook(context->thread_pool, should_cancel, context);
    return true;
}

SolveResult context_finish(SolveContext *context) {
    device_finish(context);
    if (context->thread_pool)
        context->result.flops = thread_pool_get_flops(context->thread_pool);
    thread_pool_destroy(context->thread_pool);
    context->thread_pool = nullptr;
    SolveResult result = context->result;
    choose_int(&result.chosen.solve.seed, 1);
    result.steps = context->steps;
    result.seconds = read_clock(context);
    result.terms = context->terms;
    if (context->halt == HALT_TIME)
        result.termination = (Termination){.reason = TERMINATION_TIME_LIMIT};
    if (context->halt == HALT_INTERRUPTED) {
        result.termination = (Termination){.reason = TERMINATION_INTERRUPTED};
        result.status = SOLVE_INTERRUPTED;
    }
    if (context->halt == HALT_NOT_FINITE)
        result.status = SOLVE_NOT_FINITE;
    if (context->halt == HALT_FAILED)
        result.status = SOLVE_FAILED;
    result.stopped = termination_format(context->arena, result.termination);
    return result;
}

// The ranks adopt rank 0's clock, and any rank's interruption or failure.
static bool synchronise_termination(SolveContext *context, bool is_interrupted) {
    const Observer *observer = context->request->observer;
    double shared[] = {thread_pool_get_rank(context->thread_pool) == 0 ? context->seconds : 0,
                       is_interrupted, context->halt == HALT_FAILED};
    thread_pool_sum_over_ranks(context->thread_pool, shared, COUNT_OF(shared));
    context->seconds = shared[0];
    if (shared[2] > 0)
        raise_halt(context, HALT_FAILED);
    if (shared[1] > 0)
        raise_halt(context, HALT_INTERRUPTED);
    if (context->seconds >= context->time_limit)
        raise_halt(context, HALT_TIME);
    context->checkpoint_due =
        observer && observer->checkpoint &&
        context->seconds - context->last_checkpoint_time >= observer->checkpoint_seconds;
    return context->halt == HALT_NONE;
}

bool context_report_step(SolveContext *context, const char *stage, double loss) {
    context->steps++;
    context->seconds = read_clock(context);
    context->last_progress.stage = stage;
    context->last_progress.loss = loss;
    return synchronise_termination(context, notify_observer(context, context->seconds, false));
}

bool context_poll_termination(SolveContext *context) {
    context->seconds = read_clock(context);
    return context->halt == HALT_NONE &&
           synchronise_termination(context, send_heartbeat(context, context->seconds));
}

void context_write_checkpoint(SolveContext *context, const Checkpoint *checkpoint) {
    Observer *observer = context->request->observer;
    if (!observer->checkpoint(observer, checkpoint))
        context->halt = HALT_FAILED;
    context->last_checkpoint_time = read_clock(context);
    context->checkpoint_due = false;
}

const KernelSet *context_get_kernels(SolveContext *context, KernelRequest request) {
    KernelSource *source = context->request->kernels;
    const KernelSet *kernels = source->get_kernels(source, request, context->diagnostics);
    if (!kernels)
        context->halt = HALT_FAILED;
    return kernels;
}

bool context_check_memory(SolveContext *context, bool is_allocated) {
    if (!is_allocated && context->halt != HALT_FAILED) {
        report_error(context->diagnostics, (Span){},
                     "there is not enough memory; use fewer points or a smaller network");
        context->halt = HALT_FAILED;
    }
    return is_allocated;
}

const char *termination_format(Arena *arena, Termination termination) {
    switch (termination.reason) {
    case TERMINATION_NONE:
        break;
    case TERMINATION_TOLERANCE:
        return arena_format(arena, "estimated error %.1e is below tolerance %.1e",
                            termination.value, termination.threshold);
    case TERMINATION_LOSS_TOLERANCE:
        return arena_format(arena, "loss %.1e is below tolerance %.1e", termination.value,
                            termination.threshold);
    case TERMINATION_STEP_LIMIT:
        return "reached the step limit";
    case TERMINATION_TIME_LIMIT:
        return "reached the time limit";
    case TERMINATION_INTERRUPTED:
        return "interrupted";
    case TERMINATION_STAGNATED:
        return arena_format(arena, "stagnated for %g refinement%s", termination.value,
                            termination.value == 1 ? "" : "s");
    case TERMINATION_NOT_UNIQUE:
        return "the solution is not unique";
    case TERMINATION_NOT_FINITE:
        return "a residual is Inf or NaN";
    case TERMINATION_WINDOW_UNDERFLOW:
        return "the time window fell below its minimum length, as at a blow-up or a shock";
    case TERMINATION_ZERO_GRADIENT:
        return "L-BFGS reached a zero gradient";
    case TERMINATION_LINE_SEARCH_FAILED:
        return "the L-BFGS line search found no lower loss at this precision";
    case TERMINATION_REFINEMENT_STAGNATED:
        return arena_format(arena, "refinement stagnated at estimated error %.1e",
                            termination.value);
    case TERMINATION_MEMORY_LIMIT:
        return "further refinement would exceed the memory limit";
    case TERMINATION_NO_SOLUTION:
        return "Newton's method found no solution";
    case TERMINATION_INCONSISTENT:
        return "the terms are inconsistent";
    case TERMINATION_STEP_REJECTED:
        return "Gauss-Newton found no step that lowers the loss";
    }
    return "";
}

size_t problem_get_max_table_rows(const ProblemInfo *info) {
    size_t max_rows = 0;
    for (int i = 0; i < info->term_count; i++) {
        const Term *term = &info->terms[i];
        if (term->table && term->weight > 0)
            max_rows = size_max(max_rows, term->table->count);
    }
    return max_rows;
}
