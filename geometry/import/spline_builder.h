// Fits closed curves through vertices: cubic splines in the chord length, broken at corners.
#pragma once

#include "geometry/csg/curves/cubic.h"
#include "support/arena.h"

typedef struct {
    Vec point;
    uint64_t label; // of the edge that starts here
    bool is_corner; // whatever its angle
} OutlineVertex;

typedef struct {
    CubicPiece *items;
    int count;
} CubicPieces;

// Appends a loop through at least three vertices, of which neighbours differ. A vertex is a corner
// if the outline turns there by more than `max_smooth_turn` radians, or by far more than it does at
// the neighbouring vertices. Collinear edges stay straight, and vertices on a circle give its arc.
void spline_add_loop(Arena *arena, CubicPieces *pieces, const OutlineVertex *vertices, int count,
                     double max_smooth_turn);

// Appends any Bezier curve, split at the extrema of x and y.
void spline_add_piece(Arena *arena, CubicPieces *pieces, CubicPiece piece);

// Links the pieces from index `first` on, and sets their blocks.
void spline_close_loop(CubicPieces *pieces, int first);
