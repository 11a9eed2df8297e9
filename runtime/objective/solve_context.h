// The state shared by all parts of one solve: clock, step count, observer, termination and result.
#pragma once

#include "runtime/objective/policy_parameters.h"
#include "runtime/objective/solve_types.h"
#include "runtime/parallel/thread_pool.h"
#include "support/random.h"

// In order of severity.
typedef enum {
    HALT_NONE,
    HALT_TIME,
    HALT_INTERRUPTED,
    HALT_NOT_FINITE,
    HALT_FAILED,
} HaltReason;

typedef struct {
    const SolveRequest *request;
    const ProblemInfo *info;
    const Settings *settings;
    const PolicyParameters *policy;
    Arena *arena; // owns the result
    ThreadPool *thread_pool;
    struct CudaDevice *gpu; // null until an evaluator needs it
    bool has_used_gpu;
    Diagnostics *diagnostics;
    Random random;
    SolveResult result;
    TermState *terms; // shown to the observer, and returned in the result

    double start_time; // by clock_seconds(); the other times are relative to it
    double time_limit, last_checkpoint_time;
    double cancel_time; // when operations in progress are abandoned
    double seconds;     // at the last step or poll; identical on every rank
    long steps, planned_steps, resumed_steps;
    Progress last_progress;
    HaltReason halt;
    bool checkpoint_due;
} SolveContext;

// Starts the clock and the thread pool. `context` must not move until context_finish(). False after
// failing the solve.
//
// In a single process the pool is cancelled shortly after the time limit or an interruption, even
// within a step. `halt` is then set, and the results of cancelled operations must be discarded.
[[nodiscard]] bool context_start(SolveContext *context, Arena *arena, const SolveRequest *request,
                                 double default_time_limit, Diagnostics *diagnostics);

// Destroys the thread pool and completes the result from `halt`, `steps` and `terms`.
SolveResult context_finish(SolveContext *context);

// Counts a step and notifies the observer. Returns whether to continue. Collective over the ranks.
bool context_report_step(SolveContext *context, const char *stage, double loss);

// Updates `seconds` and `halt` between steps. Returns whether to continue. Collective.
bool context_poll_termination(SolveContext *context);

// Call it when `checkpoint_due` is set.
void context_write_checkpoint(SolveContext *context, const Checkpoint *checkpoint);

// Null after failing the solve.
const KernelSet *context_get_kernels(SolveContext *context, KernelRequest request);

// Fails the solve unless `is_allocated`, which it returns.
bool context_check_memory(SolveContext *context, bool is_allocated);

static inline bool context_is_cancelled(const SolveContext *context) {
    return thread_pool_is_cancelled(context->thread_pool);
}

// Whether the tolerance is below what a one-pass Cholesky factorisation can reach.
static inline bool context_needs_two_pass(const SolveContext *context) {
    return real_or(context->settings->solve.tolerance, 1) < context->policy->two_pass_tolerance &&
           int_or(context->settings->solve.precision, PRECISION_F64) == PRECISION_F64;
}

const char *termination_format(Arena *arena, Termination termination);

// Records the solver's choice, unless the user gave the setting.
static inline void choose_int(IntSetting *setting, int value) {
    *setting = (IntSetting){int_or(*setting, value), true};
}

static inline void choose_real(RealSetting *setting, double value) {
    *setting = (RealSetting){real_or(*setting, value), true};
}

// The row count of the largest table of any active term, or 0.
size_t problem_get_max_table_rows(const ProblemInfo *info);
