// The solutions at single positions of the sampled axes.
#pragma once

#include "runtime/family/solve.h"
#include "runtime/objective/solve_context.h"

typedef struct {
    double position[MAX_SAMPLED_AXES];
    const PatchSolution *patches;
    double error;        // its estimate, relative to `sizes`
    const double *sizes; // by field: normally the standard deviation
    const TermState *terms;
    Diagnostics messages;
} Member;

typedef struct {
    Observer observer; // passes the members' progress to the context
    SolveContext *context;
    const FamilyProblem *problem;
    Arena arena;
    Member **items;
    int count;
    double work;     // in flops, with a fixed charge for each solve
    double bytes;    // of the members' coefficients
    bool uses_start; // the solver takes a first guess
    double gauge_point[MAX_SOLUTION_AXES];
    // The solve that ended the family, with what it left of a solution; or NULL.
    Member *failed;
    Termination failure;
} MemberPool;

// It takes the members of the request's checkpoint.
MemberPool members_create(SolveContext *context, const FamilyProblem *problem);
void members_free(MemberPool *pool);

// The index of the member at `position`, which is solved if it is new. Unless it `may_start_warm`,
// the nearest member is its first guess only after a failure. Returns -1 after setting `failed`.
int members_obtain(MemberPool *pool, const double *position, bool may_start_warm);

// What members_create needs beside the family of all members: the steps, and each member's
// estimate and sizes.
Checkpoint members_create_checkpoint(Arena *arena, const MemberPool *pool,
                                     const Solution *solution);

// As in "nu = 0.01, k = 2".
const char *members_format_position(const MemberPool *pool, const double *position);
