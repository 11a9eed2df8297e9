#include "runtime/patches/initial_tree.h"

#include "abi/patch_evaluation.h"
#include "runtime/patches/scaling.h"
#include "support/assume.h"

#include <math.h>
#include <string.h>

// A leaf spans at most this many radians of a wave for each degree, up to MAX_WAVE_CELLS.
static constexpr double MAX_PHASE_PER_DEGREE = 1;
enum { MAX_WAVE_CELLS = 2000 };

// A leaf may be this many times as wide as its distance from a small feature.
static constexpr double FEATURE_GRADING = 20;

// Leaves merge in the next window below this fraction of the indicator that they may have.
static constexpr double COARSENING_MARGIN = 1e-3;

// Leaves may widen with their distance from a feature, so that the points of each see its tail.
static unsigned find_feature_axes(const SmallFeature *feature, const AxisBox *box, int axis_count) {
    double distance = 0; // in units of the resolution
    for (int axis = 0; axis < axis_count; axis++) {
        double gap =
            fmax(feature->low[axis] - box->high[axis], box->low[axis] - feature->high[axis]);
        if (gap > 0 && isinf(feature->resolution[axis]))
            return 0;
        distance = fmax(distance, gap / feature->resolution[axis]);
    }
    unsigned axes = 0;
    for (int axis = 0; axis < axis_count; axis++)
        axes |= (unsigned)(box_get_width(box, axis) >
                           (1.001 + FEATURE_GRADING * distance) * feature->resolution[axis])
                << axis;
    return axes;
}

unsigned initial_tree_find_feature_axes(const PatchTree *tree, const TreeNode *leaf) {
    const ProblemInfo *info = tree->map->problem->info;
    unsigned axes = 0;
    for (int i = 0; i < info->small_feature_count; i++)
        axes |= find_feature_axes(&info->small_features[i], &leaf->box, info->domain.axis_count);
    return axes;
}

static unsigned choose_feature_axes(void *context, const TreeNode *leaf) {
    return initial_tree_find_feature_axes(context, leaf);
}

void initial_tree_resolve_features(PatchTree *tree) {
    tree_split_while(tree, tree->root, choose_feature_axes, tree);
}

void initial_tree_resolve_waves(Discretisation *discretisation) {
    PatchTree *tree = discretisation->tree;
    for (bool is_split = true; is_split && discretisation->cell_count < MAX_WAVE_CELLS;) {
        is_split = false;
        scaling_update_rows(discretisation);
        for (int i = 0; i < discretisation->cell_count; i++) {
            const PatchElement *cell = discretisation->cells[i];
            unsigned axes = 0;
            for (int axis = 0; axis < tree->map->domain->space_count; axis++)
                if (cell->wavenumber * box_get_width(&cell->leaf->box, axis) >
                    MAX_PHASE_PER_DEGREE * cell->space->degree)
                    axes |= 1U << axis;
            if (cell->leaf->axis < 0)
                tree_split(tree, cell->leaf, axes);
            is_split |= cell->leaf->axis >= 0;
        }
        if (is_split)
            discretisation_update(discretisation);
    }
}

typedef struct {
    const PatchTree *previous;
    double coarsening_limit;
} Inheritance;

// The axes along which `box` is wider than a leaf at the end of the previous window allows.
static unsigned find_wide_axes(const Inheritance *inheritance, const TreeNode *node,
                               const AxisBox *box) {
    const RegionMap *map = inheritance->previous->map;
    int march_axis = map->problem->march_axis;
    unsigned axes = 0;
    if (node->axis < 0) {
        double factor = node->indicator < inheritance->coarsening_limit ? 3 : 1.5;
        for (int axis = 0; axis < map->axis_count && node->part_count > 0; axis++)
            if (axis != march_axis &&
                box_get_width(box, axis) > factor * box_get_width(&node->box, axis))
                axes |= 1U << axis;
        return axes;
    }
    double margin = 1e-6 * box_get_width(box, node->axis);
    if (node->axis != march_axis && box->low[node->axis] + margin < node->position)
        axes |= find_wide_axes(inheritance, node->children[0], box);
    if (node->axis == march_axis || box->high[node->axis] - margin > node->position)
        axes |= find_wide_axes(inheritance, node->children[1], box);
    return axes;
}

static unsigned choose_inherited_axes(void *context, const TreeNode *leaf) {
    const Inheritance *inheritance = context;
    return find_wide_axes(inheritance, inheritance->previous->root, &leaf->box);
}

void initial_tree_inherit(PatchTree *tree, const PatchTree *previous, double target) {
    Inheritance inheritance = {previous, COARSENING_MARGIN * target / sqrt(previous->node_count)};
    tree_split_while(tree, tree->root, choose_inherited_axes, &inheritance);
}

// The axes along which `box` is wider than a leaf below `node`, whose own box is `bounds`.
static unsigned find_saved_axes(const PatchSolution *solution, const PatchNode *node,
                                AxisBox bounds, const AxisBox *box) {
    unsigned axes = 0;
    ASSUME(solution->axis_count <= MAX_PATCH_AXES);
    if (node->axis < 0) {
        for (int axis = 0; axis < solution->axis_count && node->cell_count > 0; axis++)
            axes |= (unsigned)(box_get_width(box, axis) > 1.5 * box_get_width(&bounds, axis))
                    << axis;
        return axes;
    }
    double margin = 1e-6 * box_get_width(box, node->axis);
    AxisBox below = bounds, above = bounds;
    below.high[node->axis] = above.low[node->axis] = node->position;
    if (box->low[node->axis] + margin < node->position)
        axes |= find_saved_axes(solution, &solution->nodes[node->children[0]], below, box);
    if (box->high[node->axis] - margin > node->position)
        axes |= find_saved_axes(solution, &solution->nodes[node->children[1]], above, box);
    return axes;
}

static unsigned choose_saved_axes(void *context, const TreeNode *leaf) {
    const PatchSolution *solution = context;
    AxisBox bounds = {};
    memcpy(bounds.low, solution->low, sizeof bounds.low);
    memcpy(bounds.high, solution->high, sizeof bounds.high);
    return find_saved_axes(solution, solution->nodes, bounds, &leaf->box);
}

void initial_tree_restore(PatchTree *tree, const PatchSolution *solution, DegreeRange degrees) {
    tree_split_while(tree, tree->root, choose_saved_axes, (void *)solution);
    ASSUME(solution->axis_count >= 1 && solution->axis_count <= MAX_PATCH_AXES);
    Arena scratch = {0};
    LeafList leaves = tree_list_leaves(&scratch, tree->root);
    for (int i = 0; i < leaves.count; i++) {
        TreeNode *leaf = leaves.items[i];
        int degree = patch_find_cell(solution, 0, leaf->parts[0].point)->degree;
        leaf->degree = (int)fmin(fmax(degree, degrees.min), degrees.max);
    }
    arena_free(&scratch);
}
