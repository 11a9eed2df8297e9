// Tracks derivatives of discontinuous expressions, whose delta part a pointwise derivative omits.
//
// Lowering takes every derivative in the source through this module. If the operand may jump, the
// result is the pointwise derivative plus a jump marker: a symbol that propagates through `let`s
// and arithmetic. jumps_resolve turns the markers in terms into interface conditions or errors.
#pragma once

#include "ir/analysis/surfaces.h"

enum { MAX_INTERFACES = 32 };

typedef struct Jumps Jumps;

Jumps *jumps_create(Graph *graph);

// One derivative along an axis: for suffixes, diff, grad, curl, advect and dn.
const Expr *jumps_derivative(Jumps *jumps, const Expr *expr, int axis, Span span);

// The divergence of a vector, or of one row of a matrix, over the first `count` axes.
// `laplace(f)` is the divergence of the gradient.
const Expr *jumps_divergence(Jumps *jumps, const Expr *const *flux, int count, Span span);

// The Dirac delta of `level`, as the singular part of the divergence of a unit step's flux.
const Expr *jumps_create_delta(Jumps *jumps, const Expr *level, int space_count, Span span);
bool jumps_contain_delta(const Jumps *jumps, const Expr *const *roots, int root_count);

// Removes the jump markers from expressions that are only evaluated.
void jumps_remove_markers(const Jumps *jumps, const Expr **roots, int root_count);

// Requires the complete problem, with the terms' weights set. Removes the markers from terms,
// exacts and references; fills `input_features`; appends the interface terms; and warns of
// `k*laplace(u)` with a piecewise k. Returns false after reporting a jump that cannot be
// differentiated.
bool jumps_resolve(Jumps *jumps, const Probe *probe, Problem *problem, JumpSurfaceList *materials,
                   Diagnostics *diagnostics);
