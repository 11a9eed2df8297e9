// Each operation that can make a small scale out of a smooth argument becomes one FeatureQuery. So
// a feature is found whatever its amplitude, and whatever is added to it.
#include "ir/analysis/small_features.h"

#include "geometry/csg/shape.h"
#include "ir/analysis/feature_search.h"
#include "ir/node_map.h"

#include <math.h>

enum {
    MAX_CELLS_PER_QUERY = 256,
    MIN_CELLS_PER_QUERY = 16,
    MAX_SET_BOXES = 16,
    MAX_PAIRED_CONDITIONS = 64, // beyond it, only consecutive conditions are compared
    MAX_SUBCONDITIONS = 256,    // beyond it, only the whole condition is searched
    MIN_PEAK_EXPONENT = 16,
};

// tanh, erf and atan make their step while the argument is within SIGMOID_RADIUS of 0.
static constexpr double SIGMOID_RADIUS = 4;
static constexpr double SIGMOID_VARIATION = 16;

// Two cells merge if their bounding box is at most this much larger, and their resolutions are
// close.
static constexpr double MAX_MERGE_GROWTH = 1.5;
static constexpr double MAX_MERGE_RESOLUTION_RATIO = 2;

typedef struct {
    Interval *boxes[MAX_SET_BOXES];
    int count;
} BoxList;

typedef struct {
    const Expr *condition;
    ExprList users; // the nodes that it selects a branch of
    bool may_be_guard;
} SwitchUse;

typedef struct {
    const Probe *probe;
    const Domain *domain;
    Graph *graph;
    SmallFeature *features;
    int feature_count;
    bool is_incomplete;
    // The current term:
    int term;
    bool has_smooth_front; // whose region is searched like that of a condition
    Arena scratch;
    BoxList boxes; // cover its set
    SwitchUse *switches;
    int switch_count;
    NodeMap switch_indices; // 1 + the index, by condition
} FeatureLocator;

// ---- Bounding boxes of a set

static Interval *create_domain_box(FeatureLocator *locator) {
    Interval *box = ARENA_ARRAY(&locator->scratch, Interval, locator->domain->axis_count);
    for (int axis = 0; axis < locator->domain->axis_count; axis++)
        box[axis] = (Interval){locator->domain->axes[axis].low, locator->domain->axes[axis].high};
    return box;
}

static bool box_contains(const Interval *outer, const Interval *inner, int axis_count) {
    for (int axis = 0; axis < axis_count; axis++)
        if (inner[axis].low < outer[axis].low || inner[axis].high > outer[axis].high)
            return false;
    return true;
}

// A full list collapses to the domain's box.
static void add_box(FeatureLocator *locator, BoxList *list, Interval *box) {
    int axis_count = locator->domain->axis_count, count = 0;
    for (int i = 0; i < list->count; i++)
        if (box_contains(list->boxes[i], box, axis_count))
            return;
    for (int i = 0; i < list->count; i++)
        if (!box_contains(box, list->boxes[i], axis_count))
            list->boxes[count++] = list->boxes[i];
    if (count == MAX_SET_BOXES) {
        count = 0;
        box = create_domain_box(locator);
    }
    list->boxes[count] = box;
    list->count = count + 1;
}

static void add_slice_box(FeatureLocator *locator, BoxList *list, int axis, double value) {
    Interval *box = create_domain_box(locator);
    box[axis] = (Interval){value, value};
    add_box(locator, list, box);
}

static void add_intersection(FeatureLocator *locator, BoxList *list, const Interval *a,
                             const Interval *b) {
    Interval *box = create_domain_box(locator);
    for (int axis = 0; axis < locator->domain->axis_count; axis++) {
        box[axis] = (Interval){fmax(a[axis].low, b[axis].low), fmin(a[axis].high, b[axis].high)};
        if (box[axis].low > box[axis].high)
            return;
    }
    add_box(locator, list, box);
}

static BoxList cover_set(FeatureLocator *locator, const Set *set) {
    const Domain *domain = locator->domain;
    BoxList list = {0};
    if (set->kind == SET_SLICE) {
        add_slice_box(locator, &list, set->axis, set->value);
    } else if (set->kind == SET_BOUNDARY && !domain->shape) {
        for (int end = 0; end < 2 * domain->space_count; end++) {
            const Axis *axis = &domain->axes[end / 2];
            if (!axis->periodic)
                add_slice_box(locator, &list, end / 2, end % 2 ? axis->high : axis->low);
        }
    } else if (!set->left) {
        add_box(locator, &list, create_domain_box(locator));
    } else if (set->kind == SET_AND) {
        BoxList left = cover_set(locator, set->left), right = cover_set(locator, set->right);
        for (int i = 0; i < left.count * right.count; i++)
            add_intersection(locator, &list, left.boxes[i % left.count],
                             right.boxes[i / left.count]);
    } else {
        list = cover_set(locator, set->left);
        BoxList right = set->kind == SET_OR ? cover_set(locator, set->right) : (BoxList){0};
        for (int i = 0; i < right.count; i++)
            add_box(locator, &list, right.boxes[i]);
    }
    return list;
}

// ---- From cells to features

static double get_volume(const FeatureCell *cell, int axis_count) {
    double volume = 1;
    for (int k = 0; k < axis_count; k++)
        if (cell->ranges[k].high > cell->ranges[k].low)
            volume *= cell->ranges[k].high - cell->ranges[k].low;
    return volume;
}

// `volume` is that of the original cells within `a` and `b`.
static bool try_merge_cells(FeatureCell *a, const FeatureCell *b, int axis_count, double volume) {
    FeatureCell hull = {0};
    for (int k = 0; k < axis_count; k++) {
        hull.ranges[k] = (Interval){fmin(a->ranges[k].low, b->ranges[k].low),
                                    fmax(a->ranges[k].high, b->ranges[k].high)};
        hull.resolution[k] = fmin(a->resolution[k], b->resolution[k]);
        if (fmax(a->resolution[k], b->resolution[k]) >
            1.01 * MAX_MERGE_RESOLUTION_RATIO * hull.resolution[k])
            return false;
    }
    if (get_volume(&hull, axis_count) > MAX_MERGE_GROWTH * volume)
        return false;
    *a = hull;
    return true;
}

static void merge_cells(Arena *arena, FeatureCells *result) {
    int axis_count = __builtin_popcountll(result->axes);
    double *volumes = ARENA_ARRAY(arena, double, result->count);
    for (int i = 0; i < result->count; i++)
        volumes[i] = get_volume(&result->cells[i], axis_count);
    for (int before = 0; before != result->count;) {
        before = result->count;
        for (int i = 0; i < result->count; i++)
            for (int k = result->count - 1; k > i; k--)
                if (try_merge_cells(&result->cells[i], &result->cells[k], axis_count,
                                    volumes[i] + volumes[k])) {
                    volumes[i] += volumes[k];
                    result->cells[k] = result->cells[--result->count];
                    volumes[k] = volumes[result->count];
                }
    }
}

static bool may_meet_shape(const Domain *domain, const double *low, const double *high) {
    double centre[MAX_AXES], radius = 0, size = 0;
    for (int axis = 0; axis < domain->axis_count; axis++)
        centre[axis] = (low[axis] + high[axis]) / 2;
    for (int axis = 0; axis < domain->shape->dimension; axis++) {
        radius = hypot(radius, (high[axis] - low[axis]) / 2);
        size = fmax(size, domain->axes[axis].high - domain->axes[axis].low);
    }
    return domain_contains(domain, centre, radius / size);
}

static bool feature_covers(const SmallFeature *outer, const SmallFeature *inner, int axis_count) {
    bool covers = outer->term == inner->term && outer->is_region <= inner->is_region;
    for (int axis = 0; covers && axis < axis_count; axis++)
        covers = outer->low[axis] <= inner->low[axis] && outer->high[axis] >= inner->high[axis] &&
                 outer->resolution[axis] <= inner->resolution[axis];
    return covers;
}

static void add_feature(FeatureLocator *locator, const Interval *box, AxisMask axes,
                        const FeatureCell *cell, bool is_region) {
    int n = locator->domain->axis_count;
    Arena *arena = graph_arena(locator->graph);
    double *low = ARENA_ARRAY(arena, double, 3 * n), *high = low + n, *resolution = high + n;
    SmallFeature feature = {locator->term, 0, low, high, resolution, is_region};
    for (int axis = 0, k = 0; axis < n; axis++) {
        bool is_searched = axes & axis_bit(axis);
        Interval range = is_searched ? cell->ranges[k] : box[axis];
        low[axis] = range.low;
        high[axis] = range.high;
        resolution[axis] = is_searched ? cell->resolution[k++] : INFINITY;
        feature.axes |= isfinite(resolution[axis]) ? axis_bit(axis) : 0;
    }
    if (locator->domain->shape && !may_meet_shape(locator->domain, low, high))
        return;
    for (int i = 0; i < locator->feature_count; i++)
        if (feature_covers(&locator->features[i], &feature, n))
            return;
    if (locator->feature_count == MAX_SMALL_FEATURES)
        locator->is_incomplete = true;
    else
        ARENA_PUSH(arena, SmallFeature, locator->features, locator->feature_count) = feature;
}

// With `only_fine`, returns false and adds nothing for a box where the feature takes too many
// cells.
static bool run_query(FeatureLocator *locator, FeatureQuery query, bool only_fine) {
    if (locator->boxes.count == 0)
        locator->boxes = cover_set(locator, locator->probe->problem->info.terms[locator->term].set);
    bool is_fine = true;
    for (int i = 0; i < locator->boxes.count && !graph_get_error(locator->graph); i++) {
        Arena scratch = {0};
        int max_cells = (int)fmax(
            fmin((MAX_SMALL_FEATURES - locator->feature_count) / 2.0, MAX_CELLS_PER_QUERY),
            MIN_CELLS_PER_QUERY);
        FeatureCells result =
            feature_search(&scratch, locator->probe, &query, locator->boxes.boxes[i], max_cells);
        if (only_fine && result.is_coarse) {
            is_fine = false;
            result.count = 0;
        }
        merge_cells(&scratch, &result);
        for (int k = 0; k < result.count; k++)
            add_feature(locator, locator->boxes.boxes[i], result.axes, &result.cells[k],
                        query.kind == SEARCH_REGION && !locator->has_smooth_front);
        arena_free(&scratch);
    }
    return is_fine;
}

// ---- Queries

static bool is_searchable(const Expr *expr) {
    return expr_is_known(expr) && expr->axes && __builtin_popcountll(expr->axes) <= MAX_SEARCH_AXES;
}

// Interval bounds of a spline are too loose to search. Its own rows are analysed instead.
static bool reads_table(FeatureLocator *locator, const Expr *expr) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, false);
    *graph_work_left(locator->graph) -= nodes.count;
    bool reads = false;
    for (int i = 0; i < nodes.count; i++)
        reads |= nodes.items[i]->op == OP_ELEMENT;
    arena_free(&scratch);
    return reads;
}

// Of a condition that also reads fields, the parts that do not.
static void add_switch(FeatureLocator *locator, const Expr *condition, const Expr *user) {
    if (!is_searchable(condition)) {
        bool is_logical =
            condition->op == OP_AND || condition->op == OP_OR || condition->op == OP_NOT;
        for (int k = 0;
             is_logical && k < condition->count && --*graph_work_left(locator->graph) >= 0; k++)
            add_switch(locator, condition->operands[k], condition->operands[k]);
        return;
    }
    NodeEntry *entry = node_map_add(&locator->switch_indices, node_key(condition));
    if (!entry->number) {
        ARENA_PUSH(&locator->scratch, SwitchUse, locator->switches, locator->switch_count) =
            (SwitchUse){.condition = condition, .may_be_guard = true};
        entry->number = locator->switch_count;
    }
    // A branch with fields has no value yet, so any region of its condition counts.
    SwitchUse *use = &locator->switches[entry->number - 1];
    user = expr_is_known(user) ? user : condition;
    use->may_be_guard &= user == condition;
    ARENA_PUSH(&locator->scratch, const Expr *, use->users.items, use->users.count) = user;
}

static void add_level_switch(FeatureLocator *locator, const Expr *level, const Expr *user) {
    add_switch(locator,
               expr_condition(locator->graph, OP_LESS, expr_number(locator->graph, 0), level),
               user);
}

static void search_sigmoid(FeatureLocator *locator, const Expr *node) {
    FeatureQuery query = {.kind = SEARCH_BAND,
                          .arguments = {node->operands[0]},
                          .band = {-SIGMOID_RADIUS, SIGMOID_RADIUS},
                          .max_variation = SIGMOID_VARIATION};
    // A long curved front is as visible as a jump, so only the regions that it encloses matter.
    if (run_query(locator, query, true))
        return;
    locator->has_smooth_front = true;
    add_level_switch(locator, node->operands[0], node);
}

static void search_power(FeatureLocator *locator, const Expr *node) {
    const Expr *base = node->operands[0], *exponent = node->operands[1];
    if (expr_is_constant(base)) {
        const Expr *logarithm = expr_call(locator->graph, FUNCTION_LOG, base, nullptr);
        run_query(locator,
                  (FeatureQuery){.kind = SEARCH_PEAK,
                                 .arguments = {expr_multiply(locator->graph, logarithm, exponent)}},
                  false);
    } else if (expr_is_constant(exponent)) {
        double value = interpret(exponent, &locator->probe->environment);
        if (value < 0 || value >= MIN_PEAK_EXPONENT)
            run_query(locator,
                      (FeatureQuery){.kind = value > -MIN_PEAK_EXPONENT && value < 0 ? SEARCH_POLE
                                                                                     : SEARCH_POWER,
                                     .arguments = {base},
                                     .exponent = value},
                      false);
    }
}

static void search_table(FeatureLocator *locator, const Expr *lookup) {
    const Problem *problem = locator->probe->problem;
    for (int i = 0; i < problem->steep_range_count; i++) {
        const SteepRange *range = &problem->steep_ranges[i];
        if (range->knots == lookup->array)
            run_query(locator,
                      (FeatureQuery){.kind = SEARCH_BAND,
                                     .arguments = {lookup->operands[0]},
                                     .band = {range->low, range->high},
                                     .max_variation = range->resolution},
                      false);
    }
}

static void search_node(FeatureLocator *locator, const Expr *node) {
    if (node->op == OP_IF)
        add_switch(locator, node->operands[0], node);
    if (!is_searchable(node))
        return;
    if (node->op == OP_INTERVAL)
        search_table(locator, node);
    bool is_low_power = node->op == OP_POWER && node->operands[1]->op == OP_NUMBER &&
                        node->operands[1]->number > 0 &&
                        node->operands[1]->number < MIN_PEAK_EXPONENT;
    if ((node->op != OP_CALL && node->op != OP_POWER) || is_low_power || reads_table(locator, node))
        return;
    const Expr *level = expr_switch_level(locator->graph, node);
    if (level)
        add_level_switch(locator, level, node);
    else if (node->op == OP_POWER)
        search_power(locator, node);
    else if (node->function == FUNCTION_EXP)
        run_query(locator, (FeatureQuery){.kind = SEARCH_PEAK, .arguments = {node->operands[0]}},
                  false);
    else if (node->function == FUNCTION_TANH || node->function == FUNCTION_ERF ||
             node->function == FUNCTION_ERFC || node->function == FUNCTION_ATAN)
        search_sigmoid(locator, node);
}

static void search_region(FeatureLocator *locator, const SwitchUse *use, const Expr *condition) {
    run_query(locator,
              (FeatureQuery){.kind = SEARCH_REGION,
                             .arguments = {condition},
                             .users = use->users,
                             .may_be_guard = use->may_be_guard},
              false);
}

// A small member of a union, or a small hole, hides beside the large parts of the whole condition.
static void search_condition(FeatureLocator *locator, const SwitchUse *use) {
    search_region(locator, use, use->condition);
    ExprList nodes = expr_nodes(&locator->scratch, &use->condition, 1, false), parts = {0};
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        for (int k = 0; (node->op == OP_OR || node->op == OP_NOT) && k < node->count; k++)
            if (node->operands[k]->op != OP_OR || node->op == OP_NOT)
                ARENA_PUSH(&locator->scratch, const Expr *, parts.items, parts.count) =
                    node->operands[k];
    }
    for (int i = 0; i < parts.count && parts.count <= MAX_SUBCONDITIONS; i++)
        if (parts.items[i]->axes)
            search_region(locator, use, parts.items[i]);
}

// Nested `if`s and differences of steps enclose a thin region between two conditions.
static void search_between(FeatureLocator *locator, const SwitchUse *a, const SwitchUse *b) {
    if (a->condition->axes != b->condition->axes)
        return;
    FeatureQuery query = {
        .kind = SEARCH_REGION, .arguments = {a->condition, b->condition}, .may_be_guard = true};
    for (const SwitchUse *use = a; use; use = use == a ? b : nullptr)
        for (int i = 0; i < use->users.count; i++)
            ARENA_PUSH(&locator->scratch, const Expr *, query.users.items, query.users.count) =
                use->users.items[i];
    run_query(locator, query, false);
}

static void search_term(FeatureLocator *locator, const Term *term, const TermExprs *exprs) {
    ExprList nodes = expr_nodes(&locator->scratch, exprs->residuals, term->output_count, false);
    for (int i = 0; i < nodes.count && !graph_get_error(locator->graph); i++)
        search_node(locator, nodes.items[i]);
    if (exprs->where)
        add_switch(locator, exprs->where, exprs->where);
    int count = locator->switch_count;
    for (int i = 0; i < count && !graph_get_error(locator->graph); i++) {
        search_condition(locator, &locator->switches[i]);
        for (int k = count > MAX_PAIRED_CONDITIONS && i > 0 ? i - 1 : 0; k < i; k++)
            search_between(locator, &locator->switches[k], &locator->switches[i]);
    }
}

void locate_small_features(const Probe *probe, Problem *problem) {
    ProblemInfo *info = &problem->info;
    FeatureLocator locator = {.probe = probe, .domain = &info->domain, .graph = problem->graph};
    graph_begin_work_limit(problem->graph);
    for (int t = 0; t < info->term_count; t++) {
        const Term *term = &info->terms[t];
        if (term->table || term->on_interface || term->weight == 0)
            continue;
        locator.term = t;
        locator.boxes.count = locator.switch_count = 0;
        locator.switches = nullptr;
        locator.switch_indices = (NodeMap){.arena = &locator.scratch};
        search_term(&locator, term, &problem->unweighted_terms[t]);
        arena_free(&locator.scratch);
    }
    info->small_features = locator.features;
    info->small_feature_count = locator.feature_count;
    info->small_features_incomplete = locator.is_incomplete || graph_get_error(problem->graph);
    graph_end_work_limit(problem->graph);
}
