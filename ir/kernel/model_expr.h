// The input normalisation and output transforms of a network, as expressions in the scalings.
#pragma once

#include "abi/network.h"
#include "ir/problem.h"

// `side` is that of the OP_FIELD_ARGUMENTS node at which the network is evaluated.
const Expr *model_input(const Problem *problem, NetworkInput input, int side);

// bounded_value() as an expression.
const Expr *model_apply_bounds(Graph *graph, const Expr *v, double low, double high);

const Expr *model_field(const Problem *problem, int field, const Expr *raw);
const Expr *model_unknown(const Problem *problem, int unknown, const Expr *raw);
