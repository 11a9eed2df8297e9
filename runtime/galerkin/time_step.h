// One solution of an initial value problem on a changing mesh, advanced by Radau steps.
#pragma once

#include "runtime/galerkin/solver.h"
#include "runtime/galerkin/transfer.h"

typedef struct {
    StageSystem system;
    RadauRule rule;
    // The state at the start of the step, independent of the mesh: the unknowns and their rates.
    FieldSource sources[MAX_TIME_ORDER];
    Arena source_arena, mesh_arena;
    bool is_projected; // the state has not been through a step on this mesh
    bool is_outdated;  // the tree has changed
    double *values;    // of the stages
    FieldModes modes;  // of the last step that was solved
} Trajectory;

// `trajectory` must not move afterwards.
void trajectory_start(Trajectory *trajectory, const GalerkinSolver *solver, PatchTree *tree,
                      int degree_offset, int stage_count);
void trajectory_free(Trajectory *trajectory);

// Solves the step over `interval`. `guess` is the modes of a coarser trajectory, or NULL.
StageStatus trajectory_solve_step(Trajectory *trajectory, const double interval[2],
                                  const FieldModes *guess, double tolerance);

// Makes the end of that step the start of the next. The tree must not have changed since.
void trajectory_accept_step(Trajectory *trajectory);

// The state at the start of a step, as a solution that is constant until `end`.
const PatchSolution *trajectory_export_start(Arena *arena, Trajectory *trajectory, double end);

typedef struct {
    double size;  // that the next mode in time is expected to have, relative to the fields' sizes
    double decay; // of the modes over two degrees
} TimeError;

TimeError trajectory_estimate_time_error(const Trajectory *trajectory, const double *sizes);
