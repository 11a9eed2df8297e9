// What steady and marched Galerkin solves share.
#pragma once

#include "runtime/galerkin/adaptation.h"
#include "runtime/patches/solver.h"

typedef struct {
    PatchSolver patches;    // its map is of space alone
    SmallFeature *features; // the problem's, as far as cuts do not resolve them
    ProblemInfo *spatial;   // the map's, with the small features of the current time step
    double gauge_point[MAX_PATCH_AXES];
    bool is_unsupported; // the method turned out not to apply
} GalerkinSolver;

// The estimate compares each solution with one of this many more degrees, and stages.
enum { DEGREE_INCREASE = 2 };

PatchTree *galerkin_create_tree(GalerkinSolver *solver);

// Whether the meshes of both degrees would fit. Their factors are checked once they are known.
bool galerkin_fits_memory(const GalerkinSolver *solver, const PatchTree *tree);

// A system on a new mesh of the tree.
StageSystem galerkin_create_system(const GalerkinSolver *solver, PatchTree *tree,
                                   int degree_offset);
void galerkin_free_system(StageSystem *system);

// The status of a solve that a failed system ends.
PatchStatus galerkin_translate_failure(GalerkinSolver *solver, StageStatus status);

// The error of the finer solution, from its distance to the coarser and from their indicators.
double galerkin_estimate_error(double change, double coarse_indicator, double fine_indicator);

// As solver_predict_tolerance(). The default stays at three digits until the work is very large.
double galerkin_predict_tolerance(const PatchSolver *patches, double work_factor);

// Whether the best estimate meets the tolerance. Another estimate would double the work, so the
// default tolerance counts with a margin.
bool galerkin_is_done(PatchSolver *patches);

// The error that refinement aims at: the best estimate, or an output's if only that is too large.
double galerkin_get_error(const PatchSolver *patches);

// The differences from the coarser solution, for the errors of outputs. `ratio` is that of the
// indicators.
Variations galerkin_create_variations(Arena *arena, const PatchSolution *difference, double ratio);

// The largest deviation of a pin at the last stage, relative to its field's size unless
// `sizes` is NULL.
double galerkin_measure_pins(const StageSystem *system, const double *values, const double *sizes);

// The centre of the leaf with the largest share.
void galerkin_locate_error(Indicators indicators, double *location);

PatchStatus galerkin_run_steady(GalerkinSolver *solver);
PatchStatus galerkin_run_march(GalerkinSolver *solver);
PatchStatus galerkin_run_modes(GalerkinSolver *solver);
