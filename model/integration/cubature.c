#include "model/integration/cubature.h"

#include "abi/patch_evaluation.h"

#include <float.h>

// The nodes along each axis of the two rules, by dimension. Even counts avoid a box's centre.
static const int rule_orders[MAX_PATCH_AXES + 1][2] = {{1, 1}, {12, 20}, {10, 14}, {8, 12}};

static constexpr size_t NODES_PER_BATCH = 1 << 15;

typedef struct {
    size_t box_count, node_count;      // that have been created, and evaluated
    double divisible_error, max_error; // of the finished regions that can be divided
} RowState;

typedef struct {
    Arena *arena;
    const Cubature *cubature;
    bool is_nested;
    const double *outer_rows;
    size_t row_count;
    RowState *rows;
    SubregionList pending, finished;
} AdaptiveState;

// Both rules of one subregion.
typedef struct {
    Subregion region;
    CutRule rules[2];
    bool is_tensor_product;
} RulePair;

double cubature_write_row(const Cubature *cubature, const double *outer_row, int chart,
                          const double *cube, double *row) {
    memcpy(row, outer_row, cubature->outer_width * sizeof *row);
    row += cubature->outer_width;
    if (cubature->domain)
        return set_chart_map_point(cubature->domain, &cubature->charts.items[chart], cube, 1, row);
    row[0] = cube[0];
    return 1;
}

static double write_row(const AdaptiveState *state, const Subregion *region, const double *cube,
                        double *row) {
    const Cubature *cubature = state->cubature;
    return cubature_write_row(cubature,
                              state->outer_rows + (size_t)region->row * cubature->outer_width,
                              region->chart, cube, row);
}

static size_t count_tensor_nodes(int order, int dimension) {
    return dimension ? (size_t)order * count_tensor_nodes(order, dimension - 1) : 1;
}

static size_t count_box_nodes(int dimension) {
    return count_tensor_nodes(rule_orders[dimension][0], dimension) +
           count_tensor_nodes(rule_orders[dimension][1], dimension);
}

// The nodes of a half must still be distinct from its ends.
static bool can_split(const AxisBox *box, int axis) {
    return box_get_width(box, axis) > fmax(2048 * DBL_EPSILON * box->high[axis], 1e-100);
}

static void split_region(AdaptiveState *state, Subregion region, int axis) {
    for (int side = 0; side < 2; side++) {
        Subregion half = region;
        (side ? half.box.low : half.box.high)[axis] = box_get_centre(&region.box, axis);
        ARENA_PUSH(state->arena, Subregion, state->pending.items, state->pending.count) = half;
    }
    state->rows[region.row].box_count += 2;
}

static CutRule create_tensor_rule(Arena *arena, const Cubature *cubature, const AxisBox *box,
                                  int order) {
    int dimension = cubature->charts.dimension, count = (int)count_tensor_nodes(order, dimension);
    CutRule rule = {ARENA_ARRAY(arena, CutNode, count), count};
    for (int i = 0; i < count; i++) {
        CutNode *node = &rule.nodes[i];
        node->weight = 1;
        for (int axis = 0, rest = i; axis < dimension; axis++, rest /= order) {
            node->x[axis] = box->low[axis] +
                            box_get_width(box, axis) * cubature->gauss->nodes[order][rest % order];
            node->weight *=
                box_get_width(box, axis) * cubature->gauss->weights[order][rest % order];
        }
    }
    return rule;
}

static RulePair create_rules(Arena *arena, const Cubature *cubature, Subregion region,
                             const BoxInspection *inspection) {
    RulePair pair = {region, .is_tensor_product = inspection->surface_count == 0};
    pair.region.is_unresolved = inspection->is_unresolved;
    for (int i = 0; i < 2; i++) {
        int order = rule_orders[cubature->charts.dimension][i];
        CutBox cut = {cubature->gauss,           region.box, inspection->surfaces,
                      inspection->surface_count, order,      false};
        pair.rules[i] = pair.is_tensor_product
                            ? create_tensor_rule(arena, cubature, &region.box, order)
                            : cut_box_integrate(arena, &cut, -1);
    }
    return pair;
}

// The size of the two highest Legendre coefficients along `axis`, from the weighted values.
static double measure_tail(const Cubature *cubature, const double *terms, int axis) {
    int dimension = cubature->charts.dimension, order = rule_orders[dimension][1];
    size_t count = count_tensor_nodes(order, dimension), stride = count_tensor_nodes(order, axis);
    double basis[MAX_PATCH_DEGREE + 1][MAX_PATCH_DEGREE + 1], tail = 0;
    for (int i = 0; i < order; i++)
        legendre_tabulate(order - 1, 0, 2 * cubature->gauss->nodes[order][i] - 1, 1, basis[i]);
    for (size_t first = 0; first < count; first++)
        for (int degree = order > 2 ? order - 2 : 0;
             first / stride % (size_t)order == 0 && degree < order; degree++) {
            double coefficient = 0;
            for (int i = 0; i < order; i++)
                coefficient += terms[first + (size_t)i * stride] * basis[i][degree];
            tail += fabs(coefficient);
        }
    return tail;
}

static int choose_split_axis(const Cubature *cubature, const RulePair *pair, const double *terms) {
    int dimension = cubature->charts.dimension, best = -1;
    double best_score = -1;
    for (int axis = 0; axis < dimension; axis++) {
        double score = pair->is_tensor_product && dimension > 1
                           ? measure_tail(cubature, terms, axis)
                           : box_get_width(&pair->region.box, axis);
        if (score > best_score) {
            best = axis;
            best_score = score;
        }
    }
    return best >= 0 && can_split(&pair->region.box, best) ? best : -1;
}

// `weights` include the Jacobian. They are overwritten with the terms of the sums.
static void finish_region(AdaptiveState *state, const RulePair *pair, const double *values,
                          double *weights) {
    Subregion region = pair->region;
    region.peak_value = -INFINITY;
    double sums[2] = {0}, magnitude = 0;
    for (int k = 0, index = 0; k < 2; k++)
        for (int i = 0; i < pair->rules[k].count; i++, index++) {
            if (state->cubature->skips_non_finite && !isfinite(values[index]))
                weights[index] = 0;
            if (weights[index] == 0)
                continue;
            weights[index] *= values[index];
            sums[k] += weights[index];
            magnitude += k * fabs(weights[index]);
            if (values[index] > region.peak_value) {
                region.peak_value = values[index];
                memcpy(region.peak, pair->rules[k].nodes[i].x, sizeof region.peak);
            }
        }
    region.estimate = (IntegralEstimate){sums[1], magnitude, fabs(sums[1] - sums[0])};
    region.split_axis = choose_split_axis(state->cubature, pair, weights + pair->rules[0].count);
    state->rows[region.row].node_count += (size_t)(pair->rules[0].count + pair->rules[1].count);
    ARENA_PUSH(state->arena, Subregion, state->finished.items, state->finished.count) = region;
}

static void integrate_regions(AdaptiveState *state, Arena *scratch, const RulePair *pairs,
                              size_t pair_count) {
    const Cubature *cubature = state->cubature;
    size_t count = 0, width = cubature->outer_width + cubature->node_width;
    for (size_t i = 0; i < pair_count; i++)
        count += (size_t)(pairs[i].rules[0].count + pairs[i].rules[1].count);
    double *rows = ARENA_ARRAY(scratch, double, count *width);
    double *weights = ARENA_ARRAY(scratch, double, count),
           *values = ARENA_ARRAY(scratch, double, count);
    for (size_t i = 0, index = 0; i < 2 * pair_count; i++) {
        CutRule rule = pairs[i / 2].rules[i % 2];
        for (int k = 0; k < rule.count; k++, index++)
            weights[index] =
                rule.nodes[k].weight *
                write_row(state, &pairs[i / 2].region, rule.nodes[k].x, rows + index * width);
    }
    batch_evaluator_run(cubature->integrand, state->is_nested, count, rows, values);
    for (size_t i = 0, index = 0; i < pair_count; i++) {
        finish_region(state, &pairs[i], values + index, weights + index);
        index += (size_t)(pairs[i].rules[0].count + pairs[i].rules[1].count);
    }
}

static const double *sample_monitors(const AdaptiveState *state, Arena *scratch,
                                     const Subregion *regions, size_t count) {
    const Cubature *cubature = state->cubature;
    int dimension = cubature->charts.dimension;
    size_t node_count = (size_t)monitor_grid_count_nodes(dimension),
           width = cubature->outer_width + cubature->node_width;
    double *values =
        ARENA_ARRAY(scratch, double, count * node_count * (size_t)cubature->monitors.exprs.count);
    if (cubature->monitors.exprs.count == 0)
        return values;
    double *rows = ARENA_ARRAY(scratch, double, count * node_count * width);
    for (size_t i = 0; i < count * node_count; i++) {
        double cube[MAX_PATCH_AXES] = {0};
        monitor_grid_get_node(&regions[i / node_count].box, dimension, (int)(i % node_count), cube);
        write_row(state, &regions[i / node_count], cube, rows + i * width);
    }
    batch_evaluator_run(cubature->monitor_values, state->is_nested, count * node_count, rows,
                        values);
    return values;
}

static double get_volume(const AxisBox *box, int dimension) {
    return dimension ? box_get_width(box, dimension - 1) * get_volume(box, dimension - 1) : 1;
}

// -1 in dimension 0.
static int find_longest_axis(const AxisBox *box, int dimension) {
    int longest = dimension - 1;
    for (int axis = 0; axis < dimension; axis++)
        longest = box_get_width(box, axis) > box_get_width(box, longest) ? axis : longest;
    return longest;
}

// Divides the regions whose monitors ask for it, while the budget allows, and integrates the
// others.
static void process_regions(AdaptiveState *state, const Subregion *regions, size_t count) {
    const Cubature *cubature = state->cubature;
    int dimension = cubature->charts.dimension;
    Arena scratch = {0};
    MonitorGrid grid = {.dimension = dimension,
                        .values = sample_monitors(state, &scratch, regions, count)};
    RulePair *pairs = ARENA_ARRAY(&scratch, RulePair, count);
    size_t pair_count = 0;
    for (size_t i = 0; i < count; i++) {
        grid.box = regions[i].box;
        BoxInspection inspection =
            box_inspect(&scratch, &cubature->monitors, cubature->solution, &grid);
        grid.values += monitor_grid_count_nodes(dimension) * cubature->monitors.exprs.count;
        // A monitor that is unresolved on so small a box has a cusp or a double root there.
        if (inspection.split_axis >= 0 && box_get_width(&grid.box, inspection.split_axis) < 1e-12) {
            inspection.split_axis = -1;
            inspection.is_unresolved = false;
        }
        if (inspection.split_axis < 0 &&
            get_volume(&grid.box, dimension) * (double)cubature->min_boxes > cubature->charts.count)
            inspection.split_axis = find_longest_axis(&grid.box, dimension);
        if (inspection.split_axis >= 0 &&
            state->rows[regions[i].row].box_count * count_box_nodes(dimension) <
                cubature->max_nodes)
            split_region(state, regions[i], inspection.split_axis);
        else
            pairs[pair_count++] = create_rules(&scratch, cubature, regions[i], &inspection);
    }
    integrate_regions(state, &scratch, pairs, pair_count);
    arena_free(&scratch);
}

static void sum_estimates(const AdaptiveState *state, IntegralEstimate *estimates) {
    for (size_t row = 0; row < state->row_count; row++) {
        estimates[row] = (IntegralEstimate){0};
        state->rows[row] =
            (RowState){state->rows[row].box_count, .node_count = state->rows[row].node_count};
    }
    for (size_t i = 0; i < state->finished.count; i++) {
        const Subregion *region = &state->finished.items[i];
        estimates[region->row].value += region->estimate.value;
        estimates[region->row].magnitude += region->estimate.magnitude;
        estimates[region->row].error += region->estimate.error;
        if (region->split_axis < 0)
            continue;
        RowState *row = &state->rows[region->row];
        row->divisible_error += region->estimate.error;
        row->max_error = fmax(row->max_error, region->estimate.error);
    }
}

// Divides the regions whose error is near the largest of their row, unless it has converged.
static void refine_regions(AdaptiveState *state, const IntegralEstimate *estimates) {
    const Cubature *cubature = state->cubature;
    size_t kept_count = 0;
    for (size_t i = 0; i < state->finished.count; i++) {
        Subregion region = state->finished.items[i];
        const RowState *row = &state->rows[region.row];
        IntegralEstimate total = estimates[region.row];
        if (region.split_axis >= 0 && region.estimate.error >= row->max_error / 8 &&
            row->node_count < cubature->max_nodes &&
            row->divisible_error > cubature->tolerance * total.magnitude &&
            row->divisible_error > total.error / 8)
            split_region(state, region, region.split_axis);
        else
            state->finished.items[kept_count++] = region;
    }
    state->finished.count = kept_count;
}

SubregionList cubature_integrate(Arena *arena, const Cubature *cubature, bool is_nested,
                                 size_t row_count, const double *outer_rows,
                                 IntegralEstimate *estimates) {
    AdaptiveState state = {arena,      cubature,  is_nested,
                           outer_rows, row_count, .rows = ARENA_ARRAY(arena, RowState, row_count)};
    int dimension = cubature->charts.dimension;
    AxisBox cube = {0};
    for (int axis = 0; axis < dimension; axis++)
        cube.high[axis] = 1;
    for (int row = 0; row < (int)row_count; row++)
        for (int chart = 0; chart < cubature->charts.count; chart++)
            ARENA_PUSH(arena, Subregion, state.pending.items, state.pending.count) =
                (Subregion){.box = cube, .chart = chart, .row = row};
    size_t batch_size = NODES_PER_BATCH / count_box_nodes(dimension) /
                            (1 + (size_t)cubature->monitors.exprs.count / 64) +
                        1;
    do {
        while (state.pending.count > 0) {
            SubregionList regions = state.pending;
            state.pending = (SubregionList){0};
            for (size_t first = 0; first < regions.count; first += batch_size)
                process_regions(&state, regions.items + first,
                                regions.count - first < batch_size ? regions.count - first
                                                                   : batch_size);
        }
        sum_estimates(&state, estimates);
        refine_regions(&state, estimates);
    } while (state.pending.count > 0);
    for (size_t i = 0; i < state.finished.count; i++)
        if (state.finished.items[i].is_unresolved)
            estimates[state.finished.items[i].row].error = INFINITY;
    return state.finished;
}
