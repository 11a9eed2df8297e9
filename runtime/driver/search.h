// The automatic solver's state, and its basic operation: train a window, estimate its error, and
// keep the best candidate. policy.c decides what to train.
#pragma once

#include "runtime/driver/candidate.h"
#include "runtime/estimate/consistency.h"

// The result of well_posedness_analyse().
typedef struct {
    bool is_conclusive; // it need not be repeated on a later candidate
    bool is_incomplete; // the time limit cancelled it
    bool has_null_space;
    double stability_constant; // if it is well above the trained network's own, and else 0
    int null_mode_field;
    const double *null_mode_point;
    Contradiction contradiction;
} WellPosednessAnalysis;

typedef struct {
    SolveContext *context;
    PolicyParameters policy; // context->policy, which the stability analysis may relax
    Arena arena;
    Affine *guesses;      // of each field's scaling, from the problem alone
    Affine *scalings;     // of each field, for new networks
    double *field_scales; // from candidate_compute_field_scales()
    Candidate best;
    Candidate tangent; // the best result of tangent_step_take(), which cannot be refined
    WellPosednessAnalysis well_posedness;
    int first_width, attempt_count;
    uint64_t training_count;
    double deadline;
    double seconds_per_flop;
    bool has_mass_terms;
    bool is_underdetermined; // by the compiler's count of conditions
    bool is_evolution, has_marched, has_window_underflow;
    size_t table_rows; // of each table in training; 0 for all
} Search;

typedef struct {
    int max_steps;
    double deadline;
    double error_per_residual; // predicts when the tolerance is reached
    bool refines_best;         // so that its checkpoints replace those of the best candidate
} TrainingBudget;

// The solver grows into a width that the user gave, since narrow networks take cheaper steps.
int width_clamp(const PolicyParameters *policy, const Settings *settings, int width);
int width_grow(const PolicyParameters *policy, const Settings *settings, int width);

size_t architecture_count_parameters(const ProblemInfo *info, Architecture architecture);

// A network that is too large for the primal form gets few enough rows for the dual form.
Sampling search_choose_sampling(const ProblemInfo *info, const PolicyParameters *policy,
                                const LinearSolverOps *solver_ops, Architecture architecture,
                                size_t table_rows);

// The error at which to stop. Unless it is given, it is relaxed as work accumulates.
double search_get_tolerance(const Search *search);

bool search_may_continue(const Search *search);

bool search_scales_fields(const Search *search);

Checkpoint search_create_checkpoint(SolveContext *context, const Candidate *candidate,
                                    Arena *arena);

// Gives the network outputs of size 1 without changing its function; the guess may have been far
// off.
void search_rescale_fields(const Search *search, Objective *objective);

// Trains a window of the candidate, from the function of `start` or else from random weights. False
// after failing the solve.
bool search_train_window(Search *search, const Candidate *candidate, WindowState *state,
                         const WindowState *start, TrainingBudget budget);

// Adds the windows' errors in quadrature, and updates search->field_scales.
void search_sum_errors(Search *search, Candidate *candidate);

// Trains random weights over the whole domain. The result has no windows after failing the solve.
Candidate search_train_new_network(Search *search, KernelRequest request, double input_gain,
                                   int max_steps);

// Makes the candidate the best if it is better.
void search_submit(Search *search, Candidate candidate);
