// The interface of the optimisers, and the training loop that runs any of them.
#pragma once

#include "runtime/objective/objective.h"

// The parameters change only with the first.
typedef enum {
    STEP_ACCEPTED,
    STEP_STALLED,    // no step lowers the loss; `stall_reason` is set
    STEP_NOT_FINITE, // the loss or its derivative at the current parameters
    STEP_ABORTED,    // the solve has failed, or its thread pool was cancelled
} StepStatus;

typedef struct Optimiser Optimiser;

typedef struct {
    const char *name;
    // Takes one step on the objective's current points, and publishes the terms' losses.
    StepStatus (*take_step)(Optimiser *optimiser);
} OptimiserOps;

// Implementations embed it as their first member.
struct Optimiser {
    const OptimiserOps *ops;
    Objective *objective;
    double loss; // weighted, as of the last step
    TerminationReason stall_reason;
};

typedef struct {
    bool (*prepare_step)(void *context); // draws points and scales rows; false after a failure
    bool (*finish_step)(void *context);  // after an accepted step; returns whether to take another
    void *context;
} TrainingHooks;

// Takes steps and reports each to the observer, until one is not accepted, `finish_step` declines
// or the solve halts. Returns the status of the last.
StepStatus optimiser_run(Optimiser *optimiser, TrainingHooks hooks);
