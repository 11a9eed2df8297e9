// Creates the row blocks: of the equations in each cell, and of the conditions on its facets.
#pragma once

#include "runtime/patches/discretisation.h"

// The blocks in the interior of a leaf's cells, on its cuts, and at points.
BlockList blocks_create_for_leaf(Arena *arena, const Discretisation *discretisation,
                                 const TreeNode *leaf, PatchElement *cells);

// The blocks on the face between two leaves.
BlockList blocks_create_for_pair(Arena *arena, const Discretisation *discretisation, LeafPair pair);

// Writes the channels that a block at the start of a window reads from the previous `window`.
void block_sample_previous_window(const RowBlock *block, const PatchSolution *window, int axis,
                                  double *channels);
