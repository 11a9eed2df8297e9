#include "runtime/galerkin/adaptation.h"

#include "runtime/patches/initial_tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The energy error counts for at most this multiple of the cell's own error, since the energy is
// infinite where boundary values jump. In a march it grows with time, as the error diffuses.
static constexpr double MAX_POLLUTION = 30;

// Each round refines the leaves with up to this fraction of the total.
static constexpr double BULK_FRACTION = 0.75;

// A leaf is smooth if the squares of its coefficients fall by this factor in two degrees. At degree
// 3 they are compared with degree 1 alone.
static constexpr double SMOOTH_DECAY = 0.03;
static constexpr double FIRST_SMOOTH_DECAY = 1;

// It is singular if its last refinement left more than this part of its share, or if its jumps have
// more than this multiple of the squares of its highest coefficients.
static constexpr double SMOOTH_REDUCTION = 0.2;
static constexpr double MAX_SMOOTH_JUMPS = 2;

// An axis is split if it has this fraction of the largest share.
static constexpr double MIN_AXIS_SHARE = 0.3;

// At a singular point a leaf is split this far from the side that has much the larger jump.
static constexpr double GRADING = 0.25;
static constexpr double MIN_JUMP_RATIO = 4;

// In widths of the leaf: how far a split may move to meet that of a neighbour.
static constexpr double MAX_SNAP = 0.15;

// A merge multiplies the square of the error by 4 to the power of the degree plus 1.
static constexpr double COARSENING_MARGIN = 0.5;
static constexpr double MIN_COARSENED_FRACTION = 0.15;

// One field in one cell. Squares are means over the cell and the modes.
typedef struct {
    double error, energy_error, energy;
} CellErrors;

static double sum_squares(const CellState *state, int field, int first, int count) {
    const double *column = state_get_column(state, 0, field) + first;
    double sum = 0;
    for (int mode = 0; mode < state->stages->count; mode++, column += state->row_count)
        for (int i = 0; i < count; i++)
            sum += column[i] * column[i];
    return sum;
}

// Returns the square that the next degree is expected to have.
static double measure_decay(const CellState *state, int field, double weight,
                            LeafIndicator *indicator) {
    const HybridCell *cell = state->cell;
    double squares[4] = {0}; // by the distance from the highest degree
    int count = count_coefficients(state->mesh, cell, field),
        top_degree =
            cell->space->degree - (state->mesh->form->fields[field].kind == WEAK_FIELD_MULTIPLIER);
    for (int k = 1; k < count; k++) {
        const uint8_t *exponents = cell->space->exponents[cell->indices[k]];
        int degree = exponents[0] + exponents[1] + exponents[2], distance = top_degree - degree;
        double square = distance < 4 ? sum_squares(state, field, k, 1) : 0;
        squares[distance % 4] += square;
        for (int axis = 0; axis < MAX_PATCH_AXES && distance < 2; axis++)
            indicator->axis_shares[axis] +=
                weight * square * (distance ? 0.1 : 1) * pow((double)exponents[axis] / degree, 2);
    }
    if (top_degree == cell->space->degree) {
        indicator->top_square += weight * (squares[0] + squares[1]);
        indicator->lower_square += weight * (squares[2] + squares[3]);
    }
    return squares[0] > 0
               ? squares[0] * fmin(sqrt((squares[0] + squares[1]) / (squares[2] + squares[3])), 1)
               : 0;
}

static CellErrors measure_cell(const CellState *state, int field, double weight,
                               LeafIndicator *indicator) {
    const HybridMesh *mesh = state->mesh;
    const HybridCell *cell = state->cell;
    CellErrors errors = {.error = measure_decay(state, field, weight, indicator)};
    for (const CellFace *face = cell->faces;
         face < cell->faces + cell->face_count && is_diffusive(mesh, field); face++) {
        const HybridFacet *facet = face->facet;
        double square =
            sum_squares(state, field, state_locate_jump(state, face), facet->trace_size) *
            facet->points->measure / cell->points->measure;
        errors.energy_error += square * fabs(face->penalties[field]) * cell->space->degree;
        for (int axis = 0; axis < mesh->space_count; axis++) {
            double part = square * facet->normal_squares[axis] *
                          box_get_width(&cell->part->box, axis) / (2 * mesh->space_count);
            errors.error += part;
            indicator->side_jumps[axis][(facet->normals[axis * facet->points->stride] > 0) !=
                                        face->side] += weight * part;
        }
    }
    for (int axis = 0; axis < mesh->space_count; axis++)
        errors.energy += fabs(cell->coefficients[field].diffusion[axis]) *
                         sum_squares(state, field, cell->local_count + axis * cell->gradient_size,
                                     cell->gradient_size);
    return errors;
}

static int compare_shares(const void *first, const void *second) {
    const LeafIndicator *a = first, *b = second;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share)
                                : a->leaf->id - b->leaf->id;
}

// The energy of each field and of those coupled to it. It is at least that of a variation of the
// field's size across the domain.
static void sum_energies(const HybridMesh *mesh, const CellErrors *errors, const double *sizes,
                         double *energies) {
    double own[MAX_WEAK_FIELDS] = {0};
    for (int k = 0; k < mesh->cell_count * mesh->field_count; k++) {
        const HybridCell *cell = mesh->cells[k / mesh->field_count];
        int field = k % mesh->field_count;
        own[field] += cell->points->measure / mesh->volume *
                      (errors[k].energy + fabs(cell->coefficients[field].diffusion[0]) *
                                              pow(0.01 * sizes[field] / mesh->tree->lengths[0], 2));
    }
    for (int i = 0; i < mesh->field_count; i++)
        for (int j = 0; j < mesh->field_count; j++)
            energies[i] += i == j || fields_are_coupled(mesh, i, j) ? own[j] : 0;
}

// The error at a point that the user has pinned shifts the whole field.
static double get_error_weight(const HybridMesh *mesh, const HybridCell *cell, int field,
                               PinList pins) {
    double weight = fields_get_cell_weight(mesh, cell, field);
    for (const Pin *pin = pins.items; pin < pins.items + pins.count; pin++)
        if (pin->term && pin->cell == cell && pin->field == field && weight > 0)
            return 1;
    return weight;
}

Indicators indicators_compute(Arena *arena, FieldModes modes, PinList pins, const double *sizes) {
    const HybridMesh *mesh = modes.mesh;
    Indicators indicators = {ARENA_ARRAY(arena, LeafIndicator, mesh->cell_count), 0, 0};
    CellErrors *errors = ARENA_ARRAY(arena, CellErrors, mesh->cell_count * mesh->field_count);
    double total_square = 0, energies[MAX_WEAK_FIELDS] = {0};
    for (int i = 0; i < mesh->cell_count; i++) {
        const HybridCell *cell = mesh->cells[i];
        indicators.count += cell->part == cell->leaf->parts;
        LeafIndicator *indicator = &indicators.items[indicators.count - 1];
        Arena scratch = {0};
        StageValues values = {.count = modes.count, .derivatives = {modes.values}};
        CellState state = cell_gather_state(&scratch, mesh, cell, &values);
        indicator->leaf = cell->leaf;
        indicator->cell = hybrid_mesh_get_cells(mesh, cell->leaf);
        for (int field = 0; field < mesh->field_count; field++) {
            double weight = get_error_weight(mesh, cell, field, pins) / sizes[field] / sizes[field];
            CellErrors *own = &errors[i * mesh->field_count + field];
            *own = measure_cell(&state, field, weight, indicator);
            own->error *= weight;
            total_square += own->error;
        }
        arena_free(&scratch);
    }
    sum_energies(mesh, errors, sizes, energies);
    LeafIndicator *indicator = indicators.items;
    for (int k = 0; k < mesh->cell_count * mesh->field_count && total_square > 0; k++) {
        const HybridCell *cell = mesh->cells[k / mesh->field_count];
        indicator += indicator->leaf != cell->leaf;
        double pollution = errors[k].energy_error > 0
                               ? cell->points->measure / mesh->volume * errors[k].energy_error /
                                     energies[k % mesh->field_count]
                               : 0;
        double share = errors[k].error / sqrt(total_square) +
                       fmin(mesh->age, 1) * fmin(pollution, MAX_POLLUTION * sqrt(errors[k].error));
        indicator->share += share;
        indicators.total += share;
    }
    indicators.total = isnan(total_square) ? NAN : indicators.total;
    qsort(indicators.items, (size_t)indicators.count, sizeof *indicators.items, compare_shares);
    return indicators;
}

// The edge of a facet near `position`, if there is one. An edge of the boundary may be singular, so
// it counts from any distance. Other edges keep the number of facets low.
static double snap_to_facets(const HybridCell *cell, int axis, double position) {
    const AxisBox *box = &cell->leaf->box;
    double width = box_get_width(box, axis), best = position, best_distance = MAX_SNAP * width;
    for (const CellFace *face = cell->faces;
         face < cell->faces + cell->face_count && cell->leaf->cut_count == 0; face++)
        for (int end = 0; end < 2; end++) {
            double edge = end ? face->facet->box.high[axis] : face->facet->box.low[axis];
            double distance = fabs(edge - position) - (face->facet->cells[1] ? 0 : width);
            if (face->facet->sample.axis != axis && distance < best_distance &&
                fabs(edge - box_get_centre(box, axis)) < MAX_SPLIT_OFFSET * width) {
                best = edge;
                best_distance = distance;
            }
        }
    return best;
}

static bool split_leaf(PatchTree *tree, const LeafIndicator *indicator, bool is_singular) {
    TreeNode *leaf = indicator->leaf;
    double shares[MAX_PATCH_AXES] = {0}, largest = 0, point[MAX_PATCH_AXES] = {0};
    int axis_count = tree->map->axis_count;
    for (int axis = 0; axis < axis_count; axis++) {
        const double *jumps = indicator->side_jumps[axis];
        shares[axis] = tree_can_split(tree, leaf, axis)
                           ? indicator->axis_shares[axis] + jumps[0] + jumps[1]
                           : 0;
        largest = fmax(largest, shares[axis]);
        double fraction = 0.5;
        if (is_singular && leaf->cut_count == 0 &&
            fmax(jumps[0], jumps[1]) > MIN_JUMP_RATIO * fmin(jumps[0], jumps[1]))
            fraction = jumps[0] > jumps[1] ? GRADING : 1 - GRADING;
        point[axis] =
            snap_to_facets(indicator->cell, axis,
                           leaf->box.low[axis] + fraction * box_get_width(&leaf->box, axis));
    }
    unsigned axes = 0;
    for (int axis = 0; axis < axis_count; axis++)
        axes |= (unsigned)(shares[axis] > MIN_AXIS_SHARE * largest) << axis;
    tree_split_at_point(tree, leaf, axes, point);
    return leaf->axis >= 0;
}

static bool refine_leaf(PatchTree *tree, const LeafIndicator *indicator, DegreeRange degrees,
                        bool uses_history) {
    TreeNode *leaf = indicator->leaf;
    double jumps = 0, top = 0;
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        jumps += indicator->side_jumps[axis][0] + indicator->side_jumps[axis][1];
        top += indicator->axis_shares[axis];
    }
    bool is_singular =
        (uses_history && indicator->share > SMOOTH_REDUCTION * leaf->parent_indicator) ||
        jumps > MAX_SMOOTH_JUMPS * top;
    leaf->parent_indicator = indicator->share;
    double max_decay = leaf->degree < 4 ? FIRST_SMOOTH_DECAY : SMOOTH_DECAY;
    bool is_smooth = !is_singular && indicator->top_square <= max_decay * indicator->lower_square;
    if (is_smooth && leaf->degree < degrees.max) {
        leaf->degree++;
        return true;
    }
    // Halving a smooth leaf gains more than a degree, and at a singularity a degree gains little.
    int degree = leaf->degree;
    leaf->degree -= (is_smooth || is_singular) && degree > degrees.min;
    bool is_split = split_leaf(tree, indicator, is_singular);
    leaf->degree = degree;
    return is_split;
}

bool adaptation_refine(PatchTree *tree, Indicators indicators, double target, DegreeRange degrees,
                       bool uses_history) {
    double rest = indicators.total,
           least = fmax(0.3 * target, (1 - BULK_FRACTION) * indicators.total), last = 0;
    bool is_refined = false;
    for (const LeafIndicator *item = indicators.items; item < indicators.items + indicators.count;
         item++) {
        if (rest <= least && item->share < 0.99 * last) // mirror images go together
            break;
        is_refined |= refine_leaf(tree, item, degrees, uses_history);
        last = rest > least ? item->share : last;
        rest -= item->share;
    }
    return is_refined;
}

// A node that has parts was a leaf once. The first leaves are never merged.
static bool can_merge(const PatchTree *tree, const TreeNode *node, double limit) {
    return node && node->part_count > 0 && node->children[0]->id >= tree->first_node_count &&
           node->children[0]->axis < 0 && node->children[1]->axis < 0 &&
           ldexp(node->children[0]->indicator + node->children[1]->indicator,
                 2 * node->degree + 2) < limit &&
           initial_tree_find_feature_axes(tree, node) == 0;
}

bool adaptation_coarsen(PatchTree *tree, Indicators indicators, double target) {
    double limit = COARSENING_MARGIN * target * (target / indicators.total) / indicators.count;
    int count = 0;
    for (int i = 0; i < indicators.count; i++)
        indicators.items[i].leaf->indicator = indicators.items[i].share;
    for (int i = 0; i < indicators.count; i++)
        count += can_merge(tree, indicators.items[i].leaf->parent, limit);
    if (count < MIN_COARSENED_FRACTION * indicators.count)
        return false;
    for (int i = 0; i < indicators.count; i++) {
        TreeNode *parent = indicators.items[i].leaf->parent;
        if (can_merge(tree, parent, limit) && parent->axis >= 0) {
            parent->axis = -1;
            parent->indicator = INFINITY;
        }
    }
    return true;
}
