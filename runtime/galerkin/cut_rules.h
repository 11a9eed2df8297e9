// Quadrature on the parts of leaves, and on the surfaces between them. The Galerkin method needs
// rules that satisfy the divergence theorem for its polynomials.
#pragma once

#include "runtime/patches/tree.h"

static inline bool leaf_is_cut(const TreeNode *leaf) {
    return leaf->cut_count > 0;
}

// `point_count` is along each axis. The rule has at least one node.
CutRule integrate_part(Arena *arena, const PatchTree *tree, const TreeNode *leaf,
                       const LeafPart *part, int point_count);

// A piece of the surface of a part, with one neighbour, on which each set holds or does not.
typedef struct {
    CutRule rule;
    double (*normals)[MAX_PATCH_AXES]; // out of the part, for each node
    int axis;                          // to which it is normal, or -1
    int neighbour;                     // a part of the other leaf or of the same, or -1 for none
    AxisBox box;                       // which holds it
    bool fills_box;
} SurfacePiece;

typedef struct {
    SurfacePiece *items;
    int count;
} SurfacePieceList;

// The pieces within the leaf. One between two parts is listed only for the first.
SurfacePieceList integrate_inner_surfaces(Arena *arena, const PatchTree *tree, const TreeNode *leaf,
                                          int part, int point_count);

// The pieces of a part of pair.leaves[side] on the side that the pair shares. For side 1, only
// those without a neighbour.
SurfacePieceList integrate_shared_side(Arena *arena, const PatchTree *tree, LeafPair pair, int side,
                                       int part, int point_count);
