// Jump markers, private to the files that implement jumps.h.
#pragma once

#include "ir/passes/jumps.h"

// The sum of the derivatives of `flux` along the axes from `first_axis` on.
typedef struct {
    const Expr *symbol;
    const Expr *plain;       // the derivative away from any jump
    const Expr *const *flux; // without markers
    int first_axis, count;
    bool divergence;
    bool is_delta;     // from `delta`: only its part on the surface counts, so `plain` is 0
    const Expr *inner; // contains the markers of nested derivatives
    Span span;
} JumpMarker;

struct Jumps {
    Graph *graph;
    JumpMarker *markers;
    int count;
    Divergence *smooth_divergences;
    int smooth_divergence_count;
};

// The marker symbols in the expressions. With `nested`, also those of nested derivatives.
ExprList find_jump_markers(Arena *arena, const Jumps *jumps, const Expr *const *roots, int count,
                           bool nested);

// The same expression without markers.
const Expr *remove_jump_markers(const Jumps *jumps, const Expr *expr);

// The expression without the marker and its derivative.
const Expr *remove_derivative(Graph *graph, const Expr *expr, const JumpMarker *marker);

// Sets the problem's `flux_forms` and `smooth_divergences`, while its terms have their markers.
void jumps_record_flux_forms(const Jumps *jumps, Problem *problem);
