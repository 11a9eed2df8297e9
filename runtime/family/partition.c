#include "runtime/family/partition.h"

#include <math.h>

// An axis whose ends have this ratio is interpolated in its logarithm.
static constexpr double MIN_LOGARITHMIC_RATIO = 4;

// A range from 0 is split at this fraction, so that the rest becomes logarithmic.
static constexpr double ZERO_SPLIT_FRACTION = 1.0 / 16;

// A box keeps this width relative to its coordinates, and this fraction of the range.
static constexpr double MIN_RELATIVE_WIDTH = 1e-9;
static constexpr double MIN_FRACTION = 1e-16;

// Errors count relative to a box's own fields, down to this fraction of those of the whole range.
static constexpr double MIN_RELATIVE_SIZE = 1e-3;

// More breakpoints along an axis are ignored.
enum { MAX_BREAKPOINTS = 64 };

static PartitionNode *create_node(Partition *partition, FamilyBox box, uint32_t polynomial_axes) {
    box.logarithmic_axes = 0;
    for (int k = 0; k < partition->pool->problem->axis_count; k++) {
        double ratio = box.high[k] / box.low[k];
        if (ratio > 0 && isfinite(ratio) && fmax(ratio, 1 / ratio) >= MIN_LOGARITHMIC_RATIO)
            box.logarithmic_axes |= 1U << k & ~polynomial_axes;
    }
    PartitionNode *node = ARENA_NEW(&partition->arena, PartitionNode);
    *node = (PartitionNode){interpolant_create(partition->pool, box), {}, polynomial_axes};
    ARENA_PUSH(&partition->arena, PartitionNode *, partition->nodes, partition->node_count) = node;
    return node;
}

static void split_node(Partition *partition, PartitionNode *node, int k, double position) {
    for (int side = 0; side < 2; side++) {
        FamilyBox box = node->interpolant.box;
        (side ? box.low : box.high)[k] = position;
        node->children[side] = create_node(partition, box, node->polynomial_axes);
    }
}

static void split_at_breakpoints(Partition *partition, PartitionNode *node) {
    const FamilyProblem *problem = partition->pool->problem;
    const FamilyBox *box = &node->interpolant.box;
    for (int k = 0; k < problem->axis_count; k++) {
        const SampledAxis *axis = &problem->axes[k];
        for (size_t i = 0; i < axis->breakpoint_count && axis->breakpoint_count <= MAX_BREAKPOINTS;
             i++) {
            if (axis->breakpoints[i] <= box->low[k] || axis->breakpoints[i] >= box->high[k] ||
                partition->node_count > 16 * MAX_BREAKPOINTS)
                continue;
            split_node(partition, node, k, axis->breakpoints[i]);
            split_at_breakpoints(partition, node->children[0]);
            split_at_breakpoints(partition, node->children[1]);
            return;
        }
    }
}

Partition partition_create(MemberPool *pool) {
    Partition partition = {.pool = pool};
    FamilyBox box = {};
    for (int k = 0; k < pool->problem->axis_count; k++) {
        const Axis *axis = &pool->context->info->domain.axes[pool->problem->axes[k].axis];
        box.low[k] = axis->low;
        box.high[k] = axis->high;
    }
    partition.root = create_node(&partition, box, 0);
    split_at_breakpoints(&partition, partition.root);
    return partition;
}

void partition_free(Partition *partition) {
    for (int i = 0; i < partition->node_count; i++)
        arena_free(&partition->nodes[i]->interpolant.arena);
    arena_free(&partition->arena);
}

// The box's share of the root, by length or else by the root's coordinates.
static double get_fraction(const Partition *partition, const FamilyBox *box, bool is_by_length) {
    const FamilyBox *root = &partition->root->interpolant.box;
    double fraction = 1;
    for (int k = 0; k < partition->pool->problem->axis_count; k++)
        fraction *= !is_by_length && (root->logarithmic_axes >> k & 1U)
                        ? log(box->high[k] / box->low[k]) / log(root->high[k] / root->low[k])
                        : (box->high[k] - box->low[k]) / (root->high[k] - root->low[k]);
    return fraction;
}

// Adds the squared size of each field times the share of the leaves below `node`.
static bool sum_squared_sizes(const Partition *partition, const PartitionNode *node,
                              double *squares) {
    const Interpolant *interpolant = &node->interpolant;
    bool is_covered = false;
    for (int side = 0; side < 2 && node->children[side]; side++)
        is_covered |= sum_squared_sizes(partition, node->children[side], squares);
    for (int field = 0; field < partition->pool->context->info->field_count && !is_covered; field++)
        squares[field] +=
            get_fraction(partition, &interpolant->box, true) * pow(interpolant->sizes[field], 2);
    return is_covered || interpolant->box.term_count > 0;
}

static const double *compute_squared_sizes(Arena *arena, const Partition *partition) {
    double *squares = ARENA_ARRAY(arena, double, partition->pool->context->info->field_count);
    sum_squared_sizes(partition, partition->root, squares);
    return squares;
}

// The factor from a box's error to its part of the root mean square. A narrow box with large
// fields, as at a resonance, counts by its part of their norm.
static double get_error_weight(const Partition *partition, const Interpolant *interpolant,
                               const double *squared_sizes) {
    if (isinf(interpolant->next_error))
        return 1;
    double factor = 0;
    for (int field = 0; field < partition->pool->context->info->field_count; field++)
        factor = fmax(factor, pow(interpolant->sizes[field], 2) / squared_sizes[field]);
    return sqrt(fmax(get_fraction(partition, &interpolant->box, false) *
                         fmin(factor / pow(MIN_RELATIVE_SIZE, 2), 1),
                     fmin(factor * get_fraction(partition, &interpolant->box, true), 1)));
}

// Replaces a leaf by one or two children if they will do better. False if it cannot go on.
static bool refine_leaf(Partition *partition, PartitionNode *leaf, double tolerance) {
    Interpolant *interpolant = &leaf->interpolant;
    const FamilyBox *box = &interpolant->box;
    if (interpolant->polynomial_axes) {
        leaf->children[0] =
            create_node(partition, *box, leaf->polynomial_axes | interpolant->polynomial_axes);
        return true;
    }
    int k = interpolant_choose_split_axis(interpolant, tolerance);
    if (k < 0)
        return true;
    double low = box->low[k], high = box->high[k];
    if (high - low < MIN_RELATIVE_WIDTH * fmax(fabs(low), fabs(high)) ||
        get_fraction(partition, box, false) < MIN_FRACTION)
        return false;
    split_node(partition, leaf, k,
               low == 0 || high == 0 ? ZERO_SPLIT_FRACTION * (low + high)
                                     : family_box_locate(box, k, 0));
    return true;
}

Interpolant *partition_choose_leaf(Partition *partition, double tolerance) {
    Arena scratch = {};
    const double *squared_sizes = compute_squared_sizes(&scratch, partition);
    PartitionNode *worst = nullptr;
    double square = 0, largest = 0, worst_weight = 1;
    for (int i = 0; i < partition->node_count; i++) {
        PartitionNode *node = partition->nodes[i];
        if (node->children[0])
            continue;
        double weight = get_error_weight(partition, &node->interpolant, squared_sizes);
        double error = weight * node->interpolant.next_error;
        square += error * error;
        if (error > largest) {
            largest = error;
            worst = node;
            worst_weight = weight;
        }
    }
    arena_free(&scratch);
    if (!worst || sqrt(square) <= tolerance)
        return nullptr;
    if (!refine_leaf(partition, worst, tolerance / worst_weight))
        worst->interpolant.next_error = 0;
    else if (!worst->children[0])
        return &worst->interpolant;
    return partition_choose_leaf(partition, tolerance);
}

// The interpolants that cover the sampled axes with the least error.
typedef struct {
    const Partition *partition;
    const double *squared_sizes;
    const Interpolant **items;
    int count;
} Cover;

static double get_weighted_error(const Cover *cover, const Interpolant *interpolant) {
    return interpolant->total_error *
           get_error_weight(cover->partition, interpolant, cover->squared_sizes);
}

// Returns the error of the interpolants that it appends. Finished children replace their parent
// even with a larger estimate, since that may be the sign of a feature that the parent missed.
static double append_cover(Cover *cover, const PartitionNode *node) {
    int first = cover->count;
    double error = node->children[0] ? 0 : INFINITY;
    for (int side = 0; side < 2 && node->children[side]; side++)
        error = hypot(error, append_cover(cover, node->children[side]));
    double own_error = get_weighted_error(cover, &node->interpolant);
    bool is_unfinished = cover->partition->pool->context->halt != HALT_NONE || isinf(error);
    if (node->children[0] &&
        !(is_unfinished && own_error <= error && node->interpolant.box.term_count > 0))
        return error;
    cover->count = first;
    cover->items[cover->count++] = &node->interpolant;
    return own_error;
}

static Cover create_cover(Arena *arena, const Partition *partition, double *error) {
    Cover cover = {partition, compute_squared_sizes(arena, partition),
                   ARENA_ARRAY(arena, const Interpolant *, partition->node_count), 0};
    *error = append_cover(&cover, partition->root);
    return cover;
}

PartitionEstimate partition_estimate_error(const Partition *partition) {
    Arena scratch = {};
    PartitionEstimate estimate = {};
    Cover cover = create_cover(&scratch, partition, &estimate.error);
    estimate.worst = cover.items[0];
    for (int i = 1; i < cover.count; i++)
        if (get_weighted_error(&cover, cover.items[i]) > get_weighted_error(&cover, estimate.worst))
            estimate.worst = cover.items[i];
    arena_free(&scratch);
    return estimate;
}

static void export_members(Arena *arena, const MemberPool *pool, PatchFamily *family) {
    size_t width = (size_t)pool->problem->axis_count;
    PatchSolution *members = ARENA_ARRAY(arena, PatchSolution, pool->count);
    double *positions = ARENA_ARRAY(arena, double, (size_t)pool->count *width);
    for (int i = 0; i < pool->count; i++) {
        members[i] = *pool->items[i]->patches;
        memcpy(positions + (size_t)i * width, pool->items[i]->position, width * sizeof *positions);
    }
    *family = (PatchFamily){.sampled_count = (int32_t)width,
                            .members = members,
                            .positions = positions,
                            .member_count = (size_t)pool->count};
    for (size_t k = 0; k < width; k++)
        family->sampled_axes[k] = pool->problem->axes[k].axis;
}

const Solution *partition_export(Arena *arena, const Partition *partition) {
    PatchFamily *family = ARENA_NEW(arena, PatchFamily);
    export_members(arena, partition->pool, family);
    Cover cover = create_cover(arena, partition, &(double){0});
    FamilyBox *boxes = ARENA_ARRAY(arena, FamilyBox, cover.count);
    for (int i = 0; i < cover.count; i++) {
        FamilyBox *box = &boxes[family->box_count++];
        *box = cover.items[i]->box;
        box->term_count += box->term_count == 0; // a box without terms takes the first member
        box->first_term = (int32_t)family->term_count;
        box->offset = family->coefficient_count;
        family->term_count += (size_t)box->term_count;
        family->coefficient_count += (size_t)box->term_count * (size_t)box->term_count;
    }
    FamilyTerm *terms = ARENA_ARRAY(arena, FamilyTerm, family->term_count);
    double *coefficients = ARENA_ARRAY(arena, double, family->coefficient_count);
    for (int i = 0; i < cover.count; i++) {
        const Interpolant *interpolant = cover.items[i];
        coefficients[boxes[i].offset] = 1;
        if (interpolant->box.term_count == 0)
            continue;
        memcpy(terms + boxes[i].first_term, interpolant->terms,
               (size_t)boxes[i].term_count * sizeof *terms);
        interpolant_compute_coefficients(interpolant, coefficients + boxes[i].offset);
    }
    family->boxes = boxes;
    family->terms = terms;
    family->coefficients = coefficients;
    return ARENA_COPY(arena, Solution, (&(Solution){.patches = family->members, .family = family}),
                      1);
}
