#include "runtime/patches/tree.h"

#include "runtime/patches/leaf_geometry.h"

#include <math.h>

enum { MAX_TREE_NODES = 200000, MAX_FIRST_LEAVES_PER_AXIS = 16 };

// Of the first tree for an imported surface. With more, the solve would take minutes.
enum { MAX_IMPORT_NODES = 8000 };

// A leaf keeps at least this width relative to its coordinates, so that points in it stay distinct.
static constexpr double MIN_RELATIVE_WIDTH = 1e-10;

static TreeNode *create_node(PatchTree *tree, TreeNode *parent, AxisBox box, int degree);

static void split_at(PatchTree *tree, TreeNode *node, NodeSplit split) {
    node->axis = split.axis;
    node->position = split.position;
    for (int side = 0; side < 2; side++) {
        AxisBox box = node->box;
        (side ? box.low : box.high)[split.axis] = split.position;
        node->children[side] = create_node(tree, node, box, node->degree);
    }
}

static TreeNode *create_node(PatchTree *tree, TreeNode *parent, AxisBox box, int degree) {
    TreeNode *node = ARENA_NEW(&tree->arena, TreeNode);
    *node = (TreeNode){.id = tree->node_count++,
                       .box = box,
                       .parent = parent,
                       .axis = -1,
                       .degree = degree,
                       .slow_count = parent ? parent->slow_count : 0,
                       .parent_indicator = parent ? parent->parent_indicator : INFINITY};
    bool is_import = tree->first_node_count == 0 && tree->map->import_count > 0;
    tree->is_too_complex |= tree->node_count > (is_import ? MAX_IMPORT_NODES : MAX_TREE_NODES);
    NodeSplit split = tree->is_too_complex ? (NodeSplit){-1, 0} : leaf_analyse_geometry(tree, node);
    if (split.axis >= 0)
        split_at(tree, node, split);
    return node;
}

bool tree_can_split(const PatchTree *tree, const TreeNode *node, int axis) {
    double magnitude = fmax(fabs(node->box.low[axis]), fabs(node->box.high[axis]));
    double floor = tree->lengths[axis] * (tree->map->axis_count > 1 ? 1 : 1e-15);
    return box_get_width(&node->box, axis) > 2 * MIN_RELATIVE_WIDTH * fmax(magnitude, floor);
}

void tree_split(PatchTree *tree, TreeNode *node, unsigned axes) {
    tree_split_at_point(tree, node, axes, node->box.low);
}

void tree_split_at_point(PatchTree *tree, TreeNode *node, unsigned axes, const double *point) {
    if (node->axis < 0) {
        int best = -1;
        for (int axis = 0; axis < tree->map->axis_count; axis++)
            if ((axes >> axis & 1U) && tree_can_split(tree, node, axis) &&
                (best < 0 || tree_get_relative_width(tree, &node->box, axis) >
                                 tree_get_relative_width(tree, &node->box, best)))
                best = axis;
        if (best < 0 || node->part_count == 0)
            return;
        axes &= ~(1U << best);
        double centre = box_get_centre(&node->box, best);
        bool is_inside =
            fabs(point[best] - centre) < MAX_SPLIT_OFFSET * box_get_width(&node->box, best);
        split_at(tree, node, (NodeSplit){best, is_inside ? point[best] : centre});
    }
    for (int side = 0; side < 2 && axes; side++)
        tree_split_at_point(tree, node->children[side], axes, point);
}

void tree_split_while(PatchTree *tree, TreeNode *node, AxisChooser *choose_axes, void *context) {
    if (node->axis < 0 && node->part_count > 0)
        tree_split(tree, node, choose_axes(context, node));
    for (int side = 0; side < 2 && node->axis >= 0; side++)
        tree_split_while(tree, node->children[side], choose_axes, context);
}

double tree_get_relative_size(const PatchTree *tree, const AxisBox *box) {
    double size = 0;
    for (int axis = 0; axis < tree->map->axis_count; axis++)
        size = fmax(size, tree_get_relative_width(tree, box, axis));
    return size;
}

// At least two leaves along the longest axis and each periodic one, and nearly cubic in space.
static unsigned choose_first_axes(void *context, const TreeNode *leaf) {
    const PatchTree *tree = context;
    const Domain *domain = tree->map->domain;
    double limit = 0.75;
    for (int axis = 0; axis < domain->space_count; axis++)
        limit = fmin(limit, 1.5 * tree_get_relative_width(tree, &tree->root->box, axis));
    limit = fmax(limit, 1.01 / MAX_FIRST_LEAVES_PER_AXIS);
    unsigned axes = 0;
    for (int axis = 0; axis < domain->axis_count; axis++) {
        double width = box_get_width(&leaf->box, axis);
        bool is_long = width > (axis < domain->space_count ? limit : 0.75) * tree->lengths[axis];
        bool wraps = domain->axes[axis].periodic && width == box_get_width(&tree->root->box, axis);
        axes |= (unsigned)(wraps || (is_long && axis != tree->map->problem->march_axis)) << axis;
    }
    return axes;
}

PatchTree *tree_create(const RegionMap *map, AxisBox box, int degree) {
    Arena arena = {0};
    PatchTree *tree = ARENA_NEW(&arena, PatchTree);
    *tree = (PatchTree){.arena = arena, .map = map};
    double diameter = 0;
    for (int axis = 0; axis < map->domain->space_count; axis++)
        diameter = fmax(diameter, box_get_width(&box, axis));
    for (int axis = 0; axis < map->axis_count; axis++)
        tree->lengths[axis] =
            axis < map->domain->space_count ? diameter : box_get_width(&box, axis);
    tree->root = create_node(tree, nullptr, box, degree);
    tree_split_while(tree, tree->root, choose_first_axes, tree);
    tree->first_node_count = tree->node_count;
    return tree;
}

void tree_free(PatchTree *tree) {
    if (!tree)
        return;
    Arena arena = tree->arena;
    arena_free(&arena);
}

static void append_leaves(Arena *arena, TreeNode *node, LeafList *list) {
    if (node->axis < 0 && node->part_count > 0)
        ARENA_PUSH(arena, TreeNode *, list->items, list->count) = node;
    for (int side = 0; side < 2 && node->axis >= 0; side++)
        append_leaves(arena, node->children[side], list);
}

LeafList tree_list_leaves(Arena *arena, TreeNode *node) {
    LeafList list = {0};
    append_leaves(arena, node, &list);
    return list;
}

TreeNode *tree_find_leaf(TreeNode *node, const double *point) {
    while (node->axis >= 0)
        node = node->children[point[node->axis] >= node->position];
    return node;
}

int leaf_find_part(const TreeNode *leaf, const double *point) {
    uint32_t signs = cut_get_signs(leaf->cuts, leaf->cut_count, point);
    for (int i = 0; i < leaf->part_count; i++)
        if (leaf->parts[i].signs == signs)
            return i;
    return -1;
}

bool part_touches(const TreeNode *leaf, const LeafPart *part, const double *point, unsigned axes) {
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        if ((axes >> axis & 1U) &&
            fabs(point[axis] - box_get_centre(&part->box, axis)) >
                box_get_width(&part->box, axis) / 2 + 1e-6 * box_get_width(&leaf->box, axis))
            return false;
    for (int k = 0; k < leaf->cut_count; k++)
        if ((part->signs >> k & 1U ? 1 : -1) * implicit_evaluate(&leaf->cuts[k], point) < -1e-6)
            return false;
    return true;
}

static bool share_a_face(const PatchTree *tree, LeafPair pair) {
    const AxisBox *a = &pair.leaves[0]->box, *b = &pair.leaves[1]->box;
    for (int axis = 0; axis < tree->map->axis_count; axis++) {
        double overlap = fmin(a->high[axis], b->high[axis]) - fmax(a->low[axis], b->low[axis]);
        if (axis != pair.axis &&
            overlap <= 1e-8 * fmin(box_get_width(a, axis), box_get_width(b, axis)))
            return false;
    }
    return true;
}

static void append_pairs(Arena *arena, const PatchTree *tree, LeafPair pair, LeafPairList *list) {
    if (pair.leaves[0] && pair.leaves[1] && !share_a_face(tree, pair))
        return;
    for (int side = 0; side < 2; side++) {
        const TreeNode *node = pair.leaves[side];
        if (!node || node->axis < 0)
            continue;
        for (int child = 0; child < 2; child++) {
            pair.leaves[side] = node->children[child];
            if (node->axis != pair.axis || child != side)
                append_pairs(arena, tree, pair, list);
        }
        return;
    }
    ARENA_PUSH(arena, LeafPair, list->items, list->count) = pair;
}

static void append_inner_pairs(Arena *arena, const PatchTree *tree, const TreeNode *node,
                               LeafPairList *list) {
    if (node->axis < 0)
        return;
    append_pairs(arena, tree, (LeafPair){{node->children[0], node->children[1]}, node->axis}, list);
    for (int side = 0; side < 2; side++)
        append_inner_pairs(arena, tree, node->children[side], list);
}

LeafPairList tree_list_pairs(Arena *arena, const PatchTree *tree) {
    LeafPairList list = {0};
    append_inner_pairs(arena, tree, tree->root, &list);
    for (int axis = 0; axis < tree->map->axis_count; axis++) {
        const TreeNode *other = tree->map->domain->axes[axis].periodic ? tree->root : nullptr;
        append_pairs(arena, tree, (LeafPair){{tree->root, other}, axis}, &list);
        if (!other)
            append_pairs(arena, tree, (LeafPair){{nullptr, tree->root}, axis}, &list);
    }
    return list;
}
