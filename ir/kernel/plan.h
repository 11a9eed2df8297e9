// Lowers expressions for a kernel: folds params, writes fields in raw network outputs, and groups
// those into network calls with the fewest channels.
#pragma once

#include "abi/network.h"
#include "ir/kernel/channels.h"
#include "ir/problem.h"

// One evaluation of a network. Derivatives are scaled by the size of the domain, so that they stay
// within the range of float32 in any units.
typedef struct {
    int network;
    const ChannelSpace *space;
    const Expr *const *inputs; // a row of channels for each input of the network
    int first_local;           // likewise for its outputs
} NetworkCall;

typedef struct Plan Plan;

typedef struct {
    const Plan *integrand;
    const Set *set;
    bool is_uniform;
} PlanIntegral;

// Its expressions read the columns, scalings, raw unknowns, and locals: one for each integral, then
// the network calls' outputs, then the adjoint of each output.
struct Plan {
    ExprList columns;
    ExprList outputs;
    const PlanIntegral *integrals;
    int integral_count;
    const NetworkCall *network_calls;
    int network_call_count;
    int first_output_adjoint;
    const Expr *const
        *local_adjoints; // for each local before first_output_adjoint; nullptr unless requested
    const Expr *const *unknown_adjoints;
};

typedef struct {
    const Expr *const *outputs;
    int output_count;
    int extra_columns; // of a table
    bool adjoints;
} PlanRequest;

// Returns nullptr after reporting an error.
const Plan *plan_create(Arena *arena, const Problem *problem, const Layout *layout,
                        PlanRequest request, Diagnostics *diagnostics);
