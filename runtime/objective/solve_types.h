// The request, progress reports and result of a solve.
#pragma once

#include "abi/kernels.h"
#include "abi/solution.h"
#include "runtime/parallel/communicator.h"

// In seconds, for the automatic solvers.
constexpr double DEFAULT_TIME_LIMIT = 50;

typedef struct {
    double weight;     // the product of all constant and adaptive factors
    double loss;       // unweighted
    double validation; // the unweighted loss on validation points; in the result only
    size_t points;
} TermState;

typedef struct {
    const char *stage; // "adam", "lbfgs" or "gauss_newton"
    long step;         // counted over all stages
    double seconds;
    double fraction, seconds_left; // estimates
    double loss;
    const TermState *terms;
    bool is_heartbeat; // no step has ended since the previous report
} Progress;

// The data needed to resume a solve. `state` is opaque outside the runtime.
typedef struct {
    const Solution *solution;
    const double *state;
    size_t state_count;
} Checkpoint;

// Implementations embed it as their first member. Its functions run on the caller's thread, and may
// be null.
typedef struct Observer {
    // Called after every step, and twice a second during a longer one. False interrupts the solve.
    bool (*progress)(struct Observer *observer, const Progress *progress);
    // Called every `checkpoint_seconds`. False fails the solve; the observer reports the error.
    bool (*checkpoint)(struct Observer *observer, const Checkpoint *checkpoint);
    double checkpoint_seconds;
} Observer;

// Perturbations of a solution, which give the error of anything that is computed from it.
typedef struct {
    const Solution *lower_degree; // or null
    double error_ratio;           // of the error to the difference from `lower_degree`
    // Independent changes of one standard deviation that the noise in the data causes.
    int noise_mode_count;
    const double *unknown_changes; // a row of `noise_mode_count` for each unknown
    const Solution *noise_modes;   // the solution after `noise_mode_scale` times each, or null
    double noise_mode_scale;
} ErrorModes;

// Implementations embed it as their first member.
typedef struct OutputMonitor {
    // The largest relative error of an output of a solution whose fields have `field_error`.
    double (*measure)(const struct OutputMonitor *monitor, const Solution *solution,
                      ErrorModes modes, double field_error);
} OutputMonitor;

typedef struct {
    const ProblemInfo *info;
    KernelSource *kernels;
    int threads;                // 0 for every core that the process may use
    Communicator *communicator; // null for a single process
    Observer *observer;
    const Solution *start;    // null, or an initial guess with the same axes, fields and unknowns
    const Checkpoint *resume; // null, or from a solve of the same problem
    const struct CudaApi *cuda_api; // null for the system's CUDA libraries
    // The default tolerance of patches eases as if the work were 1 + this many times as large.
    double sibling_count;
    const OutputMonitor *outputs; // null if refinement heeds none
} SolveRequest;

typedef enum {
    SOLVE_CONVERGED,
    SOLVE_NOT_CONVERGED,
    SOLVE_FINISHED,
    SOLVE_INTERRUPTED,
    SOLVE_NOT_FINITE, // see `fault`; no error was reported
    SOLVE_FAILED,     // an error was reported, and there is no solution
} SolveStatus;

typedef enum {
    TERMINATION_NONE,
    TERMINATION_TOLERANCE,      // estimated error `value` is below tolerance `threshold`
    TERMINATION_LOSS_TOLERANCE, // unweighted loss `value` is below tolerance `threshold`
    TERMINATION_STEP_LIMIT,
    TERMINATION_TIME_LIMIT,
    TERMINATION_INTERRUPTED,
    TERMINATION_STAGNATED, // for `value` refinements
    TERMINATION_NOT_UNIQUE,
    TERMINATION_NOT_FINITE,
    TERMINATION_WINDOW_UNDERFLOW,
    TERMINATION_ZERO_GRADIENT,
    TERMINATION_LINE_SEARCH_FAILED,
    TERMINATION_STEP_REJECTED,
    TERMINATION_REFINEMENT_STAGNATED, // at estimated error `value`
    TERMINATION_MEMORY_LIMIT,
    TERMINATION_NO_SOLUTION,
    TERMINATION_INCONSISTENT,
} TerminationReason;

typedef struct {
    TerminationReason reason;
    double value, threshold;
} Termination;

typedef struct {
    double value;
    double standard_error; // NaN without measurements
    bool determined;
} UnknownEstimate;

typedef struct {
    SolveStatus status;
    Checkpoint last; // the solution, and after an interruption the state to resume from
    long steps;
    double seconds;
    const TermState *terms;
    const UnknownEstimate *unknowns;
    ErrorModes error_modes;
    Settings chosen; // the user's settings, with the solver's choices marked as given
    Termination termination;
    const char *stopped;       // `termination` as text, which solve() fills in
    double estimated_error;    // relative; NaN if it was not computed
    const double *field_sizes; // what each field's error is relative to, or NULL
    double flops;              // as counted by the thread pool
    struct {
        int term;
        const double *point; // with the term's extra columns
    } fault;
} SolveResult;
