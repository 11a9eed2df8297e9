// Analyses the surfaces in a new node of the tree.
#pragma once

#include "runtime/patches/tree.h"

typedef struct {
    int axis; // or -1 if the node is a leaf
    double position;
} NodeSplit;

// Narrows the node's candidates to those that matter in it. Returns the split that they require,
// or else sets its cuts and parts.
NodeSplit leaf_analyse_geometry(PatchTree *tree, TreeNode *node);
