// The adaptive k-d tree. Its splits follow the axis-aligned surfaces between regions, and each leaf
// is cut by at most a few nearly flat pieces of the others.
#pragma once

#include "runtime/patches/regions.h"

// The points of a leaf that are in the domain and have the same signs.
typedef struct {
    uint32_t signs;
    RegionKey region;
    AxisBox box; // tight
    double volume;
    double point[MAX_PATCH_AXES]; // well inside it
} LeafPart;

typedef struct TreeNode {
    int id; // counts from 0 in the order of creation
    AxisBox box;
    struct TreeNode *parent, *children[2];
    int axis; // of the split, or -1 for a leaf
    double position;
    int *candidates; // of the RegionMap, which may matter within the box
    int candidate_count;
    ImplicitSurface *cuts;
    int cut_count;
    LeafPart *parts;
    int part_count;
    int degree;     // of its polynomials
    int slow_count; // of successive splits into it that reduced the indicator little
    double indicator, parent_indicator; // of its error, and that of the leaf refined into it
} TreeNode;

typedef struct {
    Arena arena;
    const RegionMap *map;
    TreeNode *root;
    int node_count, first_node_count; // now, and when it was created
    double lengths[MAX_PATCH_AXES];   // that widths are measured against; equal for space axes
    bool is_too_complex;              // a limit stopped it from resolving the surfaces
} PatchTree;

typedef struct {
    TreeNode **items;
    int count;
} LeafList;

// A tree of nearly cubic leaves, whose surfaces are resolved.
PatchTree *tree_create(const RegionMap *map, AxisBox box, int degree);
void tree_free(PatchTree *tree);

// Whether rounding leaves room to bisect the node along `axis`.
bool tree_can_split(const PatchTree *tree, const TreeNode *node, int axis);

// Bisects each nonempty leaf below `node` along the axes of a bit mask.
void tree_split(PatchTree *tree, TreeNode *node, unsigned axes);

// The same, but at the point's coordinate where that is within this many widths of the centre.
constexpr double MAX_SPLIT_OFFSET = 0.35;
void tree_split_at_point(PatchTree *tree, TreeNode *node, unsigned axes, const double *point);

// Bisects leaves along the axes that `choose_axes` gives, until it gives none.
typedef unsigned AxisChooser(void *context, const TreeNode *leaf);
void tree_split_while(PatchTree *tree, TreeNode *node, AxisChooser *choose_axes, void *context);

// The leaves below `node` that have a part.
LeafList tree_list_leaves(Arena *arena, TreeNode *node);

TreeNode *tree_find_leaf(TreeNode *node, const double *point);

// The part of a leaf that holds `point`, or -1.
int leaf_find_part(const TreeNode *leaf, const double *point);

// Whether the closure of the part holds the point, along the axes of a bit mask.
bool part_touches(const TreeNode *leaf, const LeafPart *part, const double *point, unsigned axes);

static inline double tree_get_relative_width(const PatchTree *tree, const AxisBox *box, int axis) {
    return box_get_width(box, axis) / tree->lengths[axis];
}

// The largest relative width.
double tree_get_relative_size(const PatchTree *tree, const AxisBox *box);

// Two leaves that meet where the high side of the first is the low side of the second. One is NULL
// on a side of the root, unless that axis is periodic.
typedef struct {
    const TreeNode *leaves[2];
    int axis;
} LeafPair;

typedef struct {
    LeafPair *items;
    int count;
} LeafPairList;

LeafPairList tree_list_pairs(Arena *arena, const PatchTree *tree);
