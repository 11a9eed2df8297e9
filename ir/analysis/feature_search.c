// Interval bounds discard the cells that cannot contain the feature. The others are bisected,
// breadth first, until they resolve it. If they become too many, as along a curve, each is kept
// whole, and one depth-first descent measures its resolution.
#include "ir/analysis/feature_search.h"

#include <math.h>

enum {
    SAMPLE_COUNT = 32,
    MIN_REGION_SAMPLES = 3,  // on each side of a condition, for a cell to resolve it
    MAX_DESCENT_CELLS = 400, // that one depth-first descent classifies
    MAX_FAILED_DESCENTS = 4, // before a search with no result is abandoned
};

// Widths relative to the axis. A feature is small if it needs cells below MAX_SMALL_RESOLUTION.
static constexpr double MAX_SMALL_RESOLUTION = 0.2;
static constexpr double MIN_CELL_WIDTH = 1e-11;
static constexpr double GUARD_WIDTH = 1e-6;

// A peak extends to exp(-PEAK_DEPTH) of its height, and its logarithm may vary by PEAK_VARIATION in
// a cell: five widths of a Gaussian. Likewise for the logarithm of the denominator near a pole.
static constexpr double PEAK_DEPTH = 9;
static constexpr double PEAK_VARIATION = 25;
static constexpr double POLE_DEPTH = 4;
static constexpr double POLE_VARIATION = 3.3;

// Logarithms of a peak's height below which it is negligible, and above which it overflows.
static constexpr double MIN_PEAK_LOG = -50;
static constexpr double MAX_PEAK_LOG = 700;

typedef enum { CELL_EMPTY, CELL_RESOLVED, CELL_UNRESOLVED } CellStatus;

typedef struct {
    const Probe *probe;
    const FeatureQuery *query;
    Arena *arena;
    IntervalEvaluator *evaluator;
    IntervalEvaluator *gradient; // of the continuous argument of a peak or pole, or nullptr
    Interpreter *users;          // created on first use
    int axes[MAX_SEARCH_AXES], axis_count;
    Interval box[MAX_AXES];
    FeatureCell root;
    double max_variation;
    double incumbent; // the largest indicator at any cell's centre
    bool hit_min_width;
} FeatureSearch;

static double get_width(Interval range) {
    return range.high - range.low;
}

static double get_centre(Interval range) {
    return range.low + get_width(range) / 2;
}

static double get_axis_length(const FeatureSearch *search, int k) {
    const Axis *axis = &search->probe->domain->axes[search->axes[k]];
    return axis->high - axis->low;
}

static bool has_work_left(const FeatureSearch *search) {
    return *search->probe->environment.work_left >= 0;
}

static Interval get_log_magnitude(Interval a, double factor) {
    double low = a.low < 0 && a.high > 0 ? 0 : fmin(fabs(a.low), fabs(a.high));
    double first = factor * log(low), second = factor * log(fmax(fabs(a.low), fabs(a.high)));
    return (Interval){fmin(first, second), fmax(first, second)};
}

// Twice as large, so that a cell that only clips a large region still sees it.
static FeatureCell get_neighbourhood(const FeatureSearch *search, const FeatureCell *cell) {
    FeatureCell larger = *cell;
    for (int k = 0; k < search->axis_count; k++) {
        double margin = get_width(cell->ranges[k]) / 2;
        larger.ranges[k].low = fmax(cell->ranges[k].low - margin, search->root.ranges[k].low);
        larger.ranges[k].high = fmin(cell->ranges[k].high + margin, search->root.ranges[k].high);
    }
    return larger;
}

static void run_evaluator(FeatureSearch *search, IntervalEvaluator *evaluator, Interval *ranges) {
    interval_evaluator_run(evaluator, search->probe->environment.params, search->box, ranges);
    *search->probe->environment.work_left -= 4 + interval_evaluator_get_size(evaluator);
}

// Intersects `range` with the mean value form, whose overestimate is of second order where a
// coordinate occurs twice, as in x^2 - 2*x.
static Interval tighten_range(FeatureSearch *search, const FeatureCell *cell, Interval range) {
    Interval slopes[MAX_SEARCH_AXES], centre;
    run_evaluator(search, search->gradient, slopes);
    double radius = 0;
    for (int k = 0; k < search->axis_count; k++) {
        Interval side = cell->ranges[k];
        if (get_width(side) > 0)
            radius += fmax(-slopes[k].low, slopes[k].high) * get_width(side) / 2;
        search->box[search->axes[k]] = (Interval){get_centre(side), get_centre(side)};
    }
    run_evaluator(search, search->evaluator, &centre);
    return (Interval){fmax(range.low, centre.low - radius), fmin(range.high, centre.high + radius)};
}

// The logarithm of a peak, the argument of a band, or the truth of a region. Two conditions give
// their exclusive or, and [0, 0] in a cell whose neighbourhood does not meet both surfaces.
static Interval bound_indicator(FeatureSearch *search, const FeatureCell *cell) {
    bool is_point = true;
    FeatureCell bounded = search->query->arguments[1] ? get_neighbourhood(search, cell) : *cell;
    for (int k = 0; k < search->axis_count; k++) {
        search->box[search->axes[k]] = bounded.ranges[k];
        is_point &= get_width(cell->ranges[k]) == 0;
    }
    Interval ranges[2];
    const FeatureQuery *query = search->query;
    run_evaluator(search, search->evaluator, ranges);
    if (search->gradient && !is_point)
        ranges[0] = tighten_range(search, cell, ranges[0]);
    if (query->kind == SEARCH_POWER || query->kind == SEARCH_POLE)
        return get_log_magnitude(ranges[0], query->kind == SEARCH_POLE ? -1 : query->exponent);
    if (!query->arguments[1])
        return ranges[0];
    double differs = ranges[0].low != ranges[1].low;
    return is_point ? (Interval){differs, differs}
                    : (Interval){0, get_width(ranges[0]) * get_width(ranges[1])};
}

// Point `index` of a Kronecker sequence in the cell, as a cell of zero size.
static FeatureCell get_sample(const FeatureSearch *search, const FeatureCell *cell, int index) {
    static const double steps[] = {0.6180339887498949, 0.4142135623730951, 0.3027756377319946,
                                   0.7320508075688772};
    FeatureCell point = {0};
    for (int k = 0; k < search->axis_count; k++) {
        double fraction = 0.5 + index * steps[k];
        double x = cell->ranges[k].low + (fraction - floor(fraction)) * get_width(cell->ranges[k]);
        point.ranges[k] = (Interval){x, x};
    }
    return point;
}

static double sample_indicator(FeatureSearch *search, const FeatureCell *cell, int index) {
    FeatureCell point = get_sample(search, cell, index);
    return bound_indicator(search, &point).low;
}

static bool samples_see_region(FeatureSearch *search, const FeatureCell *cell) {
    FeatureCell neighbourhood = get_neighbourhood(search, cell);
    int counts[2] = {0};
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        counts[sample_indicator(search, &neighbourhood, i) != 0]++;
        if (counts[0] >= MIN_REGION_SAMPLES && counts[1] >= MIN_REGION_SAMPLES)
            return true;
    }
    return false;
}

static bool may_contain_feature(const FeatureSearch *search, Interval indicator) {
    switch (search->query->kind) {
    case SEARCH_REGION:
        return indicator.low != indicator.high;
    case SEARCH_BAND:
        return indicator.low <= search->query->band.high &&
               indicator.high >= search->query->band.low;
    case SEARCH_POLE:
        return indicator.high >= search->incumbent - POLE_DEPTH;
    default:
        return indicator.high >= fmax(search->incumbent - PEAK_DEPTH, MIN_PEAK_LOG);
    }
}

static CellStatus classify_cell(FeatureSearch *search, const FeatureCell *cell) {
    Interval indicator = bound_indicator(search, cell);
    if (!may_contain_feature(search, indicator) || !has_work_left(search))
        return CELL_EMPTY;
    if (search->query->kind == SEARCH_REGION)
        return samples_see_region(search, cell) ? CELL_RESOLVED : CELL_UNRESOLVED;
    search->incumbent = fmax(search->incumbent, sample_indicator(search, cell, 0));
    return get_width(indicator) <= search->max_variation ? CELL_RESOLVED : CELL_UNRESOLVED;
}

static void bisect_cell(const FeatureCell *cell, int k, FeatureCell *children) {
    children[0] = children[1] = *cell;
    children[0].ranges[k].high = children[1].ranges[k].low = get_centre(cell->ranges[k]);
}

// Lower is better: for a region, how many children remain; otherwise, the variation that remains
// with the axis frozen.
static double score_axis(FeatureSearch *search, const FeatureCell *cell, int k) {
    FeatureCell children[2];
    bisect_cell(cell, k, children);
    if (search->query->kind == SEARCH_REGION)
        return get_width(bound_indicator(search, &children[0])) +
               get_width(bound_indicator(search, &children[1]));
    children[0].ranges[k].low = children[0].ranges[k].high;
    return fmin(get_width(bound_indicator(search, &children[0])), INFINITY);
}

// Returns false if the best axis is at the minimum width.
static bool split_cell(FeatureSearch *search, const FeatureCell *cell, FeatureCell *children) {
    int best = 0;
    double best_score = INFINITY, best_width = 0;
    for (int k = 0; k < search->axis_count; k++) {
        double width = get_width(cell->ranges[k]) / get_axis_length(search, k);
        if (width == 0)
            continue;
        double score = search->axis_count > 1 ? score_axis(search, cell, k) : 0;
        if (score < best_score || (score == best_score && width > best_width)) {
            best = k;
            best_score = score;
            best_width = width;
        }
    }
    bisect_cell(cell, best, children);
    bool can_split = best_width > MIN_CELL_WIDTH && get_width(children[0].ranges[best]) > 0 &&
                     get_width(children[1].ranges[best]) > 0;
    search->hit_min_width |= !can_split;
    return can_split;
}

static void evaluate_users(FeatureSearch *search, const FeatureCell *cell, int index,
                           double *values) {
    const Probe *probe = search->probe;
    double point[2 * MAX_AXES] = {0};
    for (int axis = 0; axis < probe->domain->axis_count; axis++)
        point[axis] = search->box[axis].low + 0.382 * get_width(search->box[axis]);
    FeatureCell sample = get_sample(search, cell, index);
    for (int k = 0; k < search->axis_count; k++)
        point[search->axes[k]] = sample.ranges[k].low;
    probe_run(probe, search->users, point, values);
}

// Whether some user differs between the two sides, compared with its variation over the whole box.
// It does not at a removable singularity, as in `if(r > 1e-8, sin(r)/r, 1)`.
static bool region_changes_users(FeatureSearch *search, const FeatureCell *cell) {
    ExprList users = search->query->users;
    if (!search->users)
        search->users = interpreter_create(search->arena, users.items, users.count);
    Arena scratch = {0};
    double *values = ARENA_ARRAY(&scratch, double, 4 * users.count);
    double *sides[] = {values + users.count, values + 2 * users.count};
    double *variations = values + 3 * users.count;
    FeatureCell neighbourhood = get_neighbourhood(search, cell);
    for (int i = 0; i < SAMPLE_COUNT; i++)
        evaluate_users(search, &neighbourhood, i,
                       sides[sample_indicator(search, &neighbourhood, i) != 0]);
    for (int i = 0; i < SAMPLE_COUNT / 4; i++) {
        evaluate_users(search, &search->root, i, values);
        for (int k = 0; k < users.count; k++)
            variations[k] = fmax(
                variations[k], fmin(fabs(values[k] - sides[0][k]), fabs(values[k] - sides[1][k])));
    }
    bool changes = false;
    for (int k = 0; k < users.count; k++)
        changes |=
            fabs(sides[0][k] - sides[1][k]) > 0.05 * variations[k] + 1e-9 * fabs(sides[0][k]);
    arena_free(&scratch);
    return changes;
}

static double sample_variation(FeatureSearch *search, const FeatureCell *cell) {
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < SAMPLE_COUNT / 2; i++) {
        double value = sample_indicator(search, cell, i);
        low = fmin(low, value);
        high = fmax(high, value);
    }
    return high - low;
}

// Sets the resolution of a resolved cell. Returns whether it belongs to a small feature.
static bool accept_cell(FeatureSearch *search, FeatureCell *cell) {
    bool is_region = search->query->kind == SEARCH_REGION, is_small = false;
    for (int k = 0; k < search->axis_count; k++) {
        double width = get_width(cell->ranges[k]), length = get_axis_length(search, k);
        cell->resolution[k] = width > 0 && width < length ? width / (is_region ? 2 : 1) : INFINITY;
        is_small |= cell->resolution[k] < MAX_SMALL_RESOLUTION * length;
        if (search->query->may_be_guard && cell->resolution[k] < GUARD_WIDTH * length &&
            search->axes[k] < search->probe->domain->space_count)
            return false;
    }
    if (is_small && is_region)
        return region_changes_users(search, cell);
    // A flat cell is small only because its neighbour was split.
    return is_small && sample_variation(search, cell) >= search->max_variation / 16;
}

// Finds one accepted cell within `cell`, and copies its resolution.
static bool descend(FeatureSearch *search, FeatureCell cell, int *budget, double *resolution) {
    CellStatus status = --*budget < 0 ? CELL_EMPTY : classify_cell(search, &cell);
    if (status == CELL_RESOLVED && accept_cell(search, &cell)) {
        memcpy(resolution, cell.resolution, sizeof cell.resolution);
        return true;
    }
    FeatureCell children[2];
    if (status != CELL_UNRESOLVED || !split_cell(search, &cell, children))
        return false;
    bool first =
        bound_indicator(search, &children[1]).high > bound_indicator(search, &children[0]).high;
    return descend(search, children[first], budget, resolution) ||
           descend(search, children[!first], budget, resolution);
}

static void add_cell(const FeatureSearch *search, FeatureCells *result, FeatureCell cell) {
    ARENA_PUSH(search->arena, FeatureCell, result->cells, result->count) = cell;
}

static void add_coarse_cells(FeatureSearch *search, FeatureCell *cells, int count,
                             FeatureCells *result) {
    for (int i = 0, failures = 0; i < count && failures < MAX_FAILED_DESCENTS; i++) {
        int budget = MAX_DESCENT_CELLS;
        bool found = descend(search, cells[i], &budget, cells[i].resolution);
        // An inconclusive cell is kept, with the resolution of the previous one.
        if (!found && budget < 0 && result->count > 0) {
            memcpy(cells[i].resolution, result->cells[result->count - 1].resolution,
                   sizeof cells[i].resolution);
            found = true;
        }
        failures += !found && budget < 0;
        result->is_coarse |= found;
        if (found)
            add_cell(search, result, cells[i]);
    }
}

static void search_breadth_first(FeatureSearch *search, int max_cells, FeatureCells *result) {
    FeatureCell *queue = nullptr;
    int head = 0, tail = 0;
    ARENA_PUSH(search->arena, FeatureCell, queue, tail) = search->root;
    while (head < tail && tail - head + result->count < max_cells) {
        FeatureCell cell = queue[head++], children[2];
        CellStatus status = classify_cell(search, &cell);
        if (status == CELL_RESOLVED && accept_cell(search, &cell))
            add_cell(search, result, cell);
        if (status != CELL_UNRESOLVED || !split_cell(search, &cell, children))
            continue;
        for (int i = 0; i < 2; i++)
            if (may_contain_feature(search, bound_indicator(search, &children[i])))
                ARENA_PUSH(search->arena, FeatureCell, queue, tail) = children[i];
    }
    add_coarse_cells(search, queue + head, tail - head, result);
}

static IntervalEvaluator *create_gradient_evaluator(const FeatureSearch *search) {
    const Expr *argument = search->query->arguments[0], *slopes[MAX_SEARCH_AXES];
    if (search->query->kind == SEARCH_REGION || search->query->kind == SEARCH_BAND ||
        (argument->contains & CONTAINS_SWITCH))
        return nullptr;
    Graph *graph = search->probe->problem->graph;
    for (int k = 0; k < search->axis_count; k++)
        slopes[k] = expr_derivative(graph, argument,
                                    expr_symbol(graph, SYMBOL_COORDINATE, search->axes[k]));
    return interval_evaluator_create(search->arena, slopes, search->axis_count);
}

FeatureCells feature_search(Arena *arena, const Probe *probe, const FeatureQuery *query,
                            const Interval *box, int max_cells) {
    int argument_count = query->arguments[1] ? 2 : 1;
    FeatureSearch search = {
        .probe = probe,
        .query = query,
        .arena = arena,
        .evaluator = interval_evaluator_create(arena, query->arguments, argument_count),
        .max_variation = query->kind == SEARCH_POLE ? POLE_VARIATION : PEAK_VARIATION,
        .incumbent = -INFINITY};
    if (query->kind == SEARCH_BAND)
        search.max_variation = query->max_variation;
    FeatureCells result = {.axes = query->arguments[0]->axes |
                                   query->arguments[argument_count - 1]->axes};
    for (int axis = 0; axis < probe->domain->axis_count; axis++) {
        search.box[axis] = box[axis];
        if (result.axes & axis_bit(axis)) {
            search.root.ranges[search.axis_count] = box[axis];
            search.axes[search.axis_count++] = axis;
        }
    }
    search.gradient = create_gradient_evaluator(&search);
    search_breadth_first(&search, max_cells, &result);

    // A true pole, such as 1/r, has no width. An overflowing exponential is part of a sigmoid.
    if ((query->kind == SEARCH_POLE && search.hit_min_width) ||
        (query->kind == SEARCH_PEAK && search.incumbent > MAX_PEAK_LOG))
        result.count = 0;
    int count = 0;
    for (int i = 0; i < result.count; i++) // the incumbent has risen since a cell was accepted
        if (may_contain_feature(&search, bound_indicator(&search, &result.cells[i])))
            result.cells[count++] = result.cells[i];
    result.count = count;
    return result;
}
