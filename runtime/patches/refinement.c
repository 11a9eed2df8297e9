#include "runtime/patches/refinement.h"

#include "runtime/patches/cells.h"

#include <math.h>

// Leaves are refined above this fraction of the largest indicator.
static constexpr double MARK_FRACTION = 0.2;

// An axis is split if it has this fraction of the largest share of the last coefficients.
static constexpr double AXIS_FRACTION = 0.3;

// An indicator that keeps this fraction of its parent's shows a singularity.
static constexpr double SINGULAR_DECAY = 0.15;

// A neighbour is coarse if its width for each degree is this many times a leaf's.
static constexpr double MAX_RESOLUTION_RATIO = 3.5;

// Coarse neighbours are refined too where a split kept this fraction of the indicator.
static constexpr double FUTILE_DECAY = 0.25;

// The degree is raised if two degrees reduce the coefficients by this factor.
static constexpr double SMOOTH_DECAY = 0.07;

// Two degrees reduce the error by this factor in a leaf one width from a singular point.
static constexpr double GRADED_GAIN = 30;

// A cell is unresolved if two degrees reduce its coefficients by less than this factor, and its
// indicator is above this fraction of the largest.
static constexpr double UNRESOLVED_DECAY = 0.3;
static constexpr double UNRESOLVED_FRACTION = 1e-3;

// All unresolved cells are split at once if they are this many, and fill this part of the domain.
enum { MIN_UNRESOLVED_CELLS = 12 };
static constexpr double MIN_UNRESOLVED_VOLUME = 0.4;

enum { MAX_GRADED_LEVELS = 6 }; // in one round

// A singular point is taken to be a vertex within this fraction of the leaf.
static constexpr double SNAP_FRACTION = 0.15;

// Root sums of squares of a cell's coefficients, relative to the fields' scales.
typedef struct {
    double shares[MAX_PATCH_AXES]; // of the last two degrees, by the axis along which they vary
    double decay;                  // from the two degrees before to the last two
} Spectrum;

static Spectrum measure_spectrum(const Discretisation *discretisation, const PatchElement *cell) {
    const PolynomialSpace *space = cell->space;
    Arena scratch = {0};
    double *energies = ARENA_ARRAY(&scratch, double, space->size), last = 0, previous = 0;
    cell_compute_energies(cell, discretisation->field_count, energies);
    Spectrum spectrum = {};
    for (int i = 0; i < space->size; i++) {
        const uint8_t *k = space->exponents[i];
        int norm = k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
        int degree = cell->transform || discretisation->axis_count > 2 ? k[0] + k[1] + k[2]
                                                                       : (int)ceil(sqrt(norm));
        if (degree > space->degree - 2) {
            last += energies[i];
            for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
                spectrum.shares[axis] += energies[i] * pow((double)k[axis] * k[axis] / norm, 2);
        } else if (degree > space->degree - 4) {
            previous += energies[i];
        }
    }
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        spectrum.shares[axis] = sqrt(spectrum.shares[axis]);

    spectrum.decay = sqrt(last / previous);
    arena_free(&scratch);
    return spectrum;
}

// The axes that hold the last coefficients. A cut cell is split along its long axes.
static unsigned choose_split_axes(const PatchTree *tree, const TreeNode *leaf, Spectrum spectrum) {
    double largest = 0;
    for (int axis = 0; axis < tree->map->axis_count; axis++) {
        if (leaf->cut_count > 0)
            spectrum.shares[axis] = pow(tree_get_relative_width(tree, &leaf->box, axis), 3);
        largest = fmax(largest, spectrum.shares[axis]);
    }
    unsigned axes = 0;
    for (int axis = 0; axis < tree->map->axis_count; axis++)
        if (spectrum.shares[axis] >= AXIS_FRACTION * largest && tree_can_split(tree, leaf, axis))
            axes |= 1U << axis;
    return axes;
}

// The interior point with the largest weighted residual.
static void find_residual_peak(const Discretisation *discretisation, const PatchElement *cell,
                               double *peak) {
    double largest = -1;
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        const PointSet *points = block->points;
        for (int row = 0; row < block_count_rows(block) && block->term->kind == PATCH_TERM_INTERIOR;
             row++) {
            int i = row % points->count;
            double value =
                fabs(discretisation->residual[block->row_offset + row]) / points->root_weights[i];
            for (int axis = 0; axis < points->axis_count && value > largest; axis++)
                peak[axis] = points->coordinates[axis * points->stride + i];
            largest = fmax(largest, value);
        }
    }
}

// Moves the point to a nearby vertex of the leaf: a corner, or where a cut meets an edge.
static void snap_to_vertex(const PatchTree *tree, const TreeNode *leaf, double *point) {
    int axis_count = tree->map->axis_count, free_axis = -1;
    for (int axis = 0; axis < axis_count; axis++) {
        double offset =
            (point[axis] - box_get_centre(&leaf->box, axis)) / box_get_width(&leaf->box, axis);
        if (fabs(offset) > 0.5 - SNAP_FRACTION)
            point[axis] = offset < 0 ? leaf->box.low[axis] : leaf->box.high[axis];
        else
            free_axis = axis;
    }
    for (int k = 0; k < leaf->cut_count && free_axis >= 0; k++) {
        double roots[MAX_CUT_DEGREE], reach = SNAP_FRACTION * box_get_width(&leaf->box, free_axis);
        if (implicit_find_roots(&leaf->cuts[k], point, free_axis, point[free_axis] - reach,
                                point[free_axis] + reach, false, roots))
            point[free_axis] = roots[0];
    }
}

// The state of one round of refinement.
typedef struct {
    Discretisation *discretisation;
    DegreeRange degrees;
    double largest; // indicator
    double floor;   // the indicator that each leaf may finally have
} Refinement;

// Bisects the leaves that touch a point, down to a size, with degrees that fall as the singular
// part of the solution does.
typedef struct {
    const Refinement *refinement;
    double point[MAX_PATCH_AXES];
    unsigned axes;
    double decay; // of the indicator, with each level
} Grading;

static void grade_leaf(const Grading *grading, TreeNode *leaf, double indicator, int levels) {
    PatchTree *tree = grading->refinement->discretisation->tree;
    const DegreeRange *degrees = &grading->refinement->degrees;
    if (leaf->axis >= 0) {
        for (int side = 0; side < 2; side++)
            grade_leaf(grading, leaf->children[side], indicator, levels);
        return;
    }
    for (int axis = 0; axis < tree->map->axis_count; axis++)
        if ((grading->axes >> axis & 1U) &&
            fabs(grading->point[axis] - box_get_centre(&leaf->box, axis)) >
                0.6 * box_get_width(&leaf->box, axis))
            return;
    if (levels <= 0)
        return;
    int steps =
        (int)fmax(ceil(log(indicator / grading->refinement->floor) / log(GRADED_GAIN) - 1.5), 0);
    leaf->degree = (int)fmin(fmax(degrees->min + 2 * steps, leaf->degree - 2), leaf->degree);
    // Where little accuracy is needed, one split at a quarter makes two levels.
    int level_count = levels > 1 && degrees->min + 2 * steps <= leaf->degree && steps <= 1 ? 2 : 1;
    double point[MAX_PATCH_AXES] = {0};
    for (int axis = 0; axis < tree->map->axis_count; axis++) {
        double width = box_get_width(&leaf->box, axis), centre = box_get_centre(&leaf->box, axis);
        double offset = grading->point[axis] - centre;
        point[axis] = level_count == 2 && fabs(offset) > 0.4 * width
                          ? centre + copysign(width / 4, offset)
                          : grading->point[axis];
    }
    leaf->parent_indicator = indicator * pow(grading->decay, level_count - 1);
    tree_split_at_point(tree, leaf, grading->axes, point);
    if (leaf->axis >= 0)
        grade_leaf(grading, leaf, leaf->parent_indicator * grading->decay, levels - level_count);
}

// Whether a split along the geometry, rather than a refinement, made this side of the leaf.
static bool is_geometry_split(const TreeNode *leaf, int axis, double position) {
    const TreeNode *node = leaf->parent;
    while (node && !(node->axis == axis && node->position == position))
        node = node->parent;
    return node && node->part_count == 0;
}

// A corner of the geometry may lie within a side of the leaf, where bisection would never make it a
// vertex. This moves `point` to the planes along which the geometry has split a neighbour.
static void align_with_neighbours(const PatchElement *cell, int axis_count, double *point) {
    const AxisBox *box = &cell->leaf->box;
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        const PatchElement *other = block->cells[block->cells[0] == cell];
        for (int i = 0; other && i < 2 * axis_count; i++) {
            int axis = i / 2;
            double position = (i % 2 ? other->leaf->box.high : other->leaf->box.low)[axis],
                   centre = box_get_centre(box, axis);
            if (fabs(position - centre) < fabs(point[axis] - centre) &&
                is_geometry_split(other->leaf, axis, position))
                point[axis] = position;
        }
    }
}

// Raises the degree where the coefficients decay quickly, and otherwise splits the leaf.
static bool refine_leaf(const Refinement *refinement, const PatchElement *cell) {
    PatchTree *tree = refinement->discretisation->tree;
    TreeNode *leaf = cell->leaf;
    double indicator = leaf->indicator, decay = indicator / leaf->parent_indicator;
    Spectrum spectrum = measure_spectrum(refinement->discretisation, cell);
    if (leaf->degree < refinement->degrees.max && spectrum.decay < SMOOTH_DECAY) {
        leaf->degree += 2;
        leaf->indicator = 0;
        leaf->parent_indicator = INFINITY;
        return true;
    }
    unsigned axes = choose_split_axes(tree, leaf, spectrum);
    leaf->slow_count = decay > SINGULAR_DECAY ? leaf->slow_count + 1 : 0;
    if (leaf->slow_count >= 2) {
        Grading grading = {refinement, {}, axes, fmin(decay, 0.7)};
        find_residual_peak(refinement->discretisation, cell, grading.point);
        snap_to_vertex(tree, leaf, grading.point);
        double levels = ceil(log(refinement->floor / indicator) / log(grading.decay));
        grade_leaf(&grading, leaf, indicator,
                   (int)fmin(fmax(levels, 1), fmin(2 * (leaf->slow_count - 1), MAX_GRADED_LEVELS)));
    } else {
        leaf->parent_indicator = indicator;
        AxisBox box = leaf->box;
        if (leaf->cut_count == 0)
            align_with_neighbours(cell, tree->map->axis_count, box.low);
        tree_split_at_point(tree, leaf, axes, box.low);
    }
    return leaf->axis >= 0;
}

// A coarse neighbour forces its error into the small cells beside it, and keeps a small indicator
// itself. Splitting those then gains nothing.
static bool refine_coarse_neighbours(const Refinement *refinement, const PatchElement *cell) {
    const Discretisation *discretisation = refinement->discretisation;
    bool is_refined = false;
    for (int k = 0; k < cell->blocks.count; k++) {
        const RowBlock *block = cell->blocks.items[k];
        const PatchElement *other = block->cells[block->cells[0] == cell];
        if (!other || other->leaf->axis >= 0 || other->leaf->degree != other->space->degree)
            continue;
        bool is_coarse = false;
        for (int axis = 0; axis < discretisation->axis_count; axis++) {
            const AxisBox *own = &cell->leaf->box, *box = &other->leaf->box;
            is_coarse |=
                box_get_width(box, axis) / other->space->degree >
                    MAX_RESOLUTION_RATIO * box_get_width(own, axis) / cell->space->degree &&
                box->low[axis] < box_get_centre(own, axis) &&
                box->high[axis] > box_get_centre(own, axis);
        }
        if (is_coarse)
            is_refined |= refine_leaf(refinement, other);
    }
    return is_refined;
}

// Aliased oscillations give erratic indicators, whose largest is no guide and no singularity.
static bool split_unresolved_leaves(Discretisation *discretisation, double threshold) {
    Arena scratch = {0};
    unsigned *axes = ARENA_ARRAY(&scratch, unsigned, discretisation->cell_count);
    double volume = 0, unresolved_volume = 0;
    int unresolved_count = 0;
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        volume += cell->part->volume;
        if (cell->leaf->indicator < threshold)
            continue;
        Spectrum spectrum = measure_spectrum(discretisation, cell);
        if (spectrum.decay > UNRESOLVED_DECAY) {
            axes[i] = choose_split_axes(discretisation->tree, cell->leaf, spectrum);
            unresolved_volume += cell->part->volume;
            unresolved_count++;
        }
    }
    bool is_split = false;
    if (unresolved_count >= MIN_UNRESOLVED_CELLS &&
        unresolved_volume > MIN_UNRESOLVED_VOLUME * volume)
        for (int i = 0; i < discretisation->cell_count; i++) {
            TreeNode *leaf = discretisation->cells[i]->leaf;
            if (!axes[i] || leaf->axis >= 0)
                continue;
            leaf->slow_count = 0;
            leaf->parent_indicator = INFINITY;
            tree_split(discretisation->tree, leaf, axes[i]);
            is_split |= leaf->axis >= 0;
        }
    arena_free(&scratch);
    return is_split;
}

bool refinement_follow_indicators(Discretisation *discretisation, double target,
                                  double final_target, DegreeRange degrees) {
    double root_count = sqrt(discretisation->cell_count);
    Refinement refinement = {discretisation, degrees, 0, fmin(target, final_target) / root_count};
    for (int i = 0; i < discretisation->cell_count; i++) {
        const TreeNode *leaf = discretisation->cells[i]->leaf;
        if (tree_can_split(discretisation->tree, leaf, 0) || discretisation->axis_count > 1)
            refinement.largest = fmax(refinement.largest, leaf->indicator);
    }
    double threshold =
        fmin(fmax(MARK_FRACTION * refinement.largest, target / root_count), refinement.largest);
    bool is_refined = split_unresolved_leaves(
        discretisation, fmax(UNRESOLVED_FRACTION * refinement.largest, target / root_count));
    for (int i = 0; i < discretisation->cell_count; i++) {
        const PatchElement *cell = discretisation->cells[i];
        if (cell->leaf->axis >= 0 || cell->leaf->indicator < threshold)
            continue;
        if (cell->leaf->indicator > FUTILE_DECAY * cell->leaf->parent_indicator)
            is_refined |= refine_coarse_neighbours(&refinement, cell);
        is_refined |= refine_leaf(&refinement, cell);
    }
    if (is_refined)
        discretisation_update(discretisation);
    return is_refined;
}
