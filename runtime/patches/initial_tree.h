// Refinement before the first solve, from what the problem, the previous window or a checkpoint
// shows.
#pragma once

#include "runtime/patches/refinement.h"

// The axes along which a leaf is too wide to see one of the problem's small features.
unsigned initial_tree_find_feature_axes(const PatchTree *tree, const TreeNode *leaf);

// Splits the leaves along those.
void initial_tree_resolve_features(PatchTree *tree);

// Splits the leaves that are too wide for the wavelength that a linear equation itself shows.
void initial_tree_resolve_waves(Discretisation *discretisation);

// Repeats the spatial partition at the end of the previous window, coarser where its indicators
// were far below `target`.
void initial_tree_inherit(PatchTree *tree, const PatchTree *previous, double target);

// Repeats the partition and the degrees of a checkpoint.
void initial_tree_restore(PatchTree *tree, const PatchSolution *solution, DegreeRange degrees);
