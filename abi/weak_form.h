// A second-order system in divergence form, for the Galerkin solver: each field has one equation
// source - div(flux) = 0, whose source and flux read values, gradients and time derivatives.
#pragma once

#include "abi/patch_problem.h"

enum { MAX_WEAK_FIELDS = 12, MAX_TIME_ORDER = 2 };

typedef enum {
    WEAK_FIELD_DIFFUSIVE,  // its equation has its second derivative along each axis of space
    WEAK_FIELD_LOCAL,      // its equation reads it, and has no flux
    WEAK_FIELD_MULTIPLIER, // its equation is a constraint on other fields, as for a pressure
} WeakFieldKind;

typedef struct {
    WeakFieldKind kind;
    int time_order; // of its highest time derivative, which is its number of initial values
} WeakField;

struct WeakForm {
    const WeakField *fields;
    // Component (1 + space_count) * field is the source of the field's equation. The components
    // of its flux follow.
    PatchTerm volume;
    // Output MAX_TIME_ORDER * field + k is the k-th time derivative at the start. NULL if steady.
    const PointwiseKernel *initial;
    bool has_moving_edges;      // of the data, which no cut follows
    bool has_advection;         // a field is transported
    bool has_constant_jacobian; // the problem is linear, and no coefficient depends on time
};

static inline int channel_get_space_order(const PatchChannel *channel, int space_count) {
    int order = 0;
    for (int axis = 0; axis < space_count; axis++)
        order += channel->orders[axis];
    return order;
}
