// Error indicators of a Galerkin solution, and hp-refinement by them.
#pragma once

#include "runtime/galerkin/field_norms.h"
#include "runtime/patches/refinement.h"

typedef struct {
    TreeNode *leaf;
    const HybridCell *cell;               // its first
    double share;                         // of the error
    double axis_shares[MAX_PATCH_AXES];   // of the highest coefficients
    double side_jumps[MAX_PATCH_AXES][2]; // squared, on each side of the leaf
    double top_square, lower_square;      // of the two highest degrees, and of the two below
} LeafIndicator;

// Their shares sum to `total`, a model of the error relative to the fields' sizes: the norm of the
// jumps, plus the square of the error in energy, which a singular point spreads over the domain.
typedef struct {
    LeafIndicator *items; // largest first
    int count;
    double total;
} Indicators;

Indicators indicators_compute(Arena *arena, FieldModes modes, PinList pins, const double *sizes);

// Refines the leaves that keep the total above `target`. `uses_history` if earlier indicators were
// of the same solution. False if none can be refined.
bool adaptation_refine(PatchTree *tree, Indicators indicators, double target, DegreeRange degrees,
                       bool uses_history);

// Merges pairs of leaves whose shares are negligible, if they are many. Returns whether it did.
bool adaptation_coarsen(PatchTree *tree, Indicators indicators, double target);
