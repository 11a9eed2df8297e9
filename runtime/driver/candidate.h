// A candidate solution of the automatic solver: one network over the whole domain, or one for each
// time window, with the error estimate of each.
#pragma once

#include "runtime/driver/adaptive_trainer.h"
#include "runtime/estimate/error_estimate.h"

typedef struct {
    Window window;
    const Layout *layout;
    int previous; // the index of the window that provides its initial state, or -1
    WarmStart warm_start;
    Sampling sampling;
    Random random;
    double step_flops;
    bool is_improving;             // its training ended at the step limit
    ValidationResidual validation; // empty until it has been trained
    ErrorEstimate estimate;        // likewise
} WindowState;

// The windows are in the order of training, and live in the search's arena.
typedef struct {
    KernelRequest request;
    WindowState *windows;
    int count;
    double error;       // estimated, relative, of the worst field
    double local_error; // the same without its growth from window to window
} Candidate;

// An objective for one window, with the function of `start` unless that is null. Null after failing
// the solve.
Objective *candidate_create_objective(SolveContext *context, const Candidate *candidate,
                                      const WindowState *state, const WindowState *start,
                                      Random random);

void window_store_network(WindowState *state, const Objective *objective, Arena *arena);

// Stores the trainer's network and its error estimate. `start` is the state that training began
// from, or null. False after failing the solve.
bool window_record_training(WindowState *state, AdaptiveTrainer *trainer, const WindowState *start,
                            Arena *arena);

// The denominator of each field's relative error: its standard deviation over the windows. A field
// that is constant to within its error has its mean instead, or else its guessed scale.
void candidate_compute_field_scales(const ProblemInfo *info, const Candidate *candidate,
                                    const Affine *guesses, double *scales);

// The relative error of the worst field.
double window_get_error(const ProblemInfo *info, const WindowState *state, const double *scales);

// The windows must have the candidate's architecture.
Solution *candidate_to_solution(SolveContext *context, const Candidate *candidate, Arena *arena);

// The candidate has no windows if those of the solution do not fit the problem.
Candidate candidate_from_solution(SolveContext *context, KernelRequest request,
                                  const Solution *solution, Arena *arena);

// The root mean square difference of the worst field, relative to its scale. Fields with a free
// constant do not count.
double candidate_compute_distance(SolveContext *context, const Candidate *a, const Candidate *b,
                                  const double *scales);

// The same function in wider networks, in the solve's arena. Null after failing the solve.
const Solution *solution_widen(SolveContext *context, const Solution *solution, int width);

// The window with the largest stability constant.
const WindowState *candidate_find_least_stable(const Candidate *candidate);

// Whether its own linearisation suggests that other functions satisfy the terms equally well.
bool candidate_has_null_space(const Candidate *candidate, const PolicyParameters *policy);

// Whether the data misfit is too autocorrelated to be noise.
bool candidate_has_model_error(const Candidate *candidate, const PolicyParameters *policy);

// Whether it is close enough to a unique solution that refining it is better than restarting.
bool candidate_is_viable(const Candidate *candidate, const PolicyParameters *policy);
