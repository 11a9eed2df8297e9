// Solves a problem at adaptively chosen positions of its sampled axes, and interpolates.
#pragma once

#include "abi/patch_problem.h"
#include "runtime/objective/solve_types.h"

typedef struct {
    const double *position; // along each sampled axis
    double tolerance;       // or 0 for the solver's default
    double time_limit;
    Observer *observer;
    const PatchSolution *start; // or NULL
    double sibling_count;       // as in SolveRequest
} MemberRequest;

typedef struct {
    SolveResult result;          // of the problem without the sampled axes
    const PatchProblem *problem; // unless it failed; its kernels are unloaded
} MemberResult;

// Implementations embed it as their first member.
typedef struct MemberSolver {
    MemberResult (*solve)(struct MemberSolver *solver, Arena *arena, const MemberRequest *request,
                          Diagnostics *diagnostics);
} MemberSolver;

typedef struct {
    int axis;
    const double *breakpoints; // ascending; the solution need not be smooth across them
    size_t breakpoint_count;
    bool moves_surface; // so that each point of the other axes has a kink somewhere along it
} SampledAxis;

typedef struct {
    SampledAxis axes[MAX_SAMPLED_AXES]; // ascending
    int axis_count;
    MemberSolver *member_solver;
} FamilyProblem;

// Uses the request's info, observer, and a `start` or `resume` that has a family. The reasons for a
// result that has not converged are reported as warnings.
SolveResult family_solve(Arena *arena, const SolveRequest *request, const FamilyProblem *problem,
                         Diagnostics *diagnostics);
