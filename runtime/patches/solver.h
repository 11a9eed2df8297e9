// The adaptive loop, and the state that steady and marched solves share.
#pragma once

#include "runtime/objective/solve_context.h"
#include "runtime/patches/consistency.h"
#include "runtime/patches/refinement.h"
#include "runtime/patches/variations.h"

typedef enum {
    PATCHES_REACHED_TARGET,
    PATCHES_STAGNATED,
    PATCHES_OUT_OF_MEMORY,
    PATCHES_HALTED,    // by the context
    PATCHES_ABANDONED, // at the deadline
    PATCHES_NEWTON_FAILED,
    PATCHES_NOT_UNIQUE,
    PATCHES_INCONSISTENT,
    PATCHES_WINDOW_UNDERFLOW,
} PatchStatus;

// A solution with its estimate.
typedef struct {
    Arena arena;
    const PatchSolution *solution; // or NULL
    Variations variations;         // empty without an estimate
    double error;
    double *sizes;       // by field: what `error` is relative to; or NULL
    double bound_excess; // as from consistency_measure_bound_excess()
    TermMisfit *terms;
    ViolatedCondition contradiction;
    double location[MAX_SOLUTION_AXES]; // of the largest indicator, or of the null vector's peak
    int field;                          // of the null vector
} PatchOutcome;

typedef struct PatchSolver {
    SolveContext *context;
    const PatchProblem *problem;
    const RegionMap *map;
    const PolynomialSpace *spaces;
    DegreeRange degrees;
    const PatchSolution *first_guess; // or NULL
    const PatchSolution *checkpoint;  // whose tree a steady solve continues from, or NULL
    double memory_limit;              // in bytes
    double deadline;                  // in seconds, by which it must show progress
    double work_factor;     // by which the work is expected to grow until the next estimate
    double progress;        // the fraction of a march that is done
    double final_tolerance; // that the last estimate was compared with
    // For one solve among several: a factor on the tolerance, its least value, the work that does
    // not ease it, and the totals at which the solve is abandoned. With a limit on work it tries
    // only Newton's method.
    double tolerance_factor, min_tolerance, ignored_flops, max_flops, max_steps;
    // Replaces Newton's method in solver_adapt(), and sets the indicators likewise; or NULL.
    bool (*solve_round)(struct PatchSolver *solver);
    PatchOutcome best;
} PatchSolver;

// `scratch` must outlive the solver. The caller frees `best.arena`.
PatchSolver solver_create(Arena *scratch, SolveContext *context, const PatchProblem *problem);

PatchStatus solver_run(PatchSolver *solver);

// Sets the context's result from `best`, and reports why it has not converged.
void solver_conclude(PatchSolver *solver, PatchStatus status);

// The estimate at which to stop. Unless the user gives it, it eases as the work adds up.
double solver_get_tolerance(const PatchSolver *solver);

// The estimate below which a run has converged.
double solver_get_threshold(const PatchSolver *solver);

// The tolerance once the work has grown by a factor.
double solver_predict_tolerance(const PatchSolver *solver, double work_factor);

// A tree on `box` that resolves the geometry and the small features.
PatchTree *solver_create_tree(const PatchSolver *solver, AxisBox box);

// The same on the whole domain. The first such tree is as fine as the checkpoint's.
PatchTree *solver_create_steady_tree(PatchSolver *solver);

// Saves `patches` as the run's checkpoint, whose state is the step count.
void solver_write_checkpoint(const PatchSolver *solver, const PatchSolution *patches);

// One round of refinement. False if no leaf can be refined.
bool solver_refine(const PatchSolver *solver, Discretisation *discretisation, double target);

// An indicator norm that was chosen for a tolerance, and that eases in proportion to it.
typedef struct {
    double norm, tolerance;
    double max_flops; // of the whole solve, after which any small norm counts as reached
} AdaptiveTarget;

double solver_get_target(const PatchSolver *solver, AdaptiveTarget target);

// Counts a step with this indicator norm. Returns false if the solve must stop.
bool solver_report_round(const PatchSolver *solver, double norm);

// Whether the solve has made too little progress for its share of the time or of the work.
bool solver_is_hopeless(const PatchSolver *solver);

// Solves and refines until the indicator norm is below `target`. Unless it `persists`, it returns
// as soon as Newton's method fails.
PatchStatus solver_adapt(PatchSolver *solver, Discretisation *discretisation, AdaptiveTarget target,
                         bool persists);

// The comparison of a discretisation with one of two degrees more.
typedef struct {
    Discretisation *fine; // NULL if it could not be solved
    const FieldNorms *norms;
    const double *changes; // as from norms_measure_change()
    double ratio;          // by which the higher degree reduces the indicators
} Enrichment;

Enrichment solver_enrich(Arena *arena, const PatchSolver *solver, const Discretisation *coarse,
                         StartState start, double tolerance);

// Twice the sum of the geometric series of the changes at all higher degrees.
double solver_extrapolate_error(double change, double ratio);

// Whether the smallest singular value falls with the degree as it does without a unique solution.
bool solver_is_rank_deficient(double coarse, double fine);

// Adds the misfit of the conditions to the outcome's error, and keeps it if it is the best so far
// or `is_final`. It takes over the outcome's arena.
void solver_record_outcome(PatchSolver *solver, PatchOutcome *outcome, bool is_final);

// The fields' `error`, or if they meet the tolerance and an output does not, that output's.
double solver_include_outputs(const PatchSolver *solver, double error);

// The centre of the leaf with the largest indicator.
void solver_locate_error(const Discretisation *discretisation, double *location);

PatchStatus solver_run_steady(PatchSolver *solver);
PatchStatus solver_run_march(PatchSolver *solver);
