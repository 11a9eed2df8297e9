// Finds where the terms change from one smooth expression to another.
#include "geometry/csg/facets/smooth_face.h"
#include "ir/analysis/knots.h"
#include "ir/analysis/switches.h"
#include "ir/pointwise/builder.h"
#include "ir/pointwise/steps.h"
#include "support/assume.h"

#include <math.h>
#include <stdlib.h>

enum { SCAN_INTERVALS = 4096, SAMPLE_COUNT = 256, MAX_KNOT_STEPS = 1000 };

// By the number of coordinates, from 1.
static const double MAX_KNOT_CELLS[MAX_SOLUTION_AXES] = {10000, 1000, 100, 100};

typedef struct {
    PointwiseBuilder *builder;
    Switches switches;
    NodeMap visited, levels_seen, switches_seen;
    PatchLevel *levels;
    PatchPlane *planes;
    const Shape **outlines;
    int outline_count;
} RegionSearch;

// The total degree in the coordinates, or a number above MAX_CUT_DEGREE.
static int compute_degree(Arena *arena, const Expr *expr) {
    NodeMap degrees = {.arena = arena};
    ExprList nodes = expr_nodes(arena, &expr, 1, false);
    double degree = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        degree = node->axes && node->op == OP_SYMBOL;
        for (int k = 0; k < node->count && node->axes; k++) {
            int own = node_map_find(&degrees, node_key(node->operands[k]))->number;
            degree = node->op == OP_SUM ? fmax(degree, own) : degree + own;
        }
        const Expr *exponent = node->op == OP_POWER ? node->operands[1] : nullptr;
        if (exponent && exponent->op == OP_NUMBER && exponent->number > 0 &&
            exponent->number == floor(exponent->number))
            degree *= exponent->number;
        else if (node->axes && node->count && node->op != OP_SUM && node->op != OP_PRODUCT)
            degree = INFINITY;
        degree = fmin(degree, MAX_CUT_DEGREE + 1);
        node_map_add(&degrees, node_key(node))->number = (int)degree;
    }
    return (int)degree;
}

static void add_plane(RegionSearch *search, PatchPlane plane) {
    const Axis *axis = &search->builder->domain->axes[plane.axis];
    if (plane.position > axis->low && plane.position < axis->high)
        ARENA_PUSH(search->builder->arena, PatchPlane, search->planes,
                   search->builder->result->plane_count) = plane;
}

static bool is_negative_at(Interpreter *interpreter, int axis, double x) {
    double point[MAX_SOLUTION_AXES] = {0}, value = 0;
    point[axis] = x;
    interpreter_run(interpreter, &(Environment){.coordinates = point}, &value);
    return value < 0;
}

// The point at which the sign changes, by bisection, or NaN if it is the same at both ends.
static double find_sign_change(Interpreter *interpreter, int axis, double low, double high) {
    bool starts_negative = is_negative_at(interpreter, axis, low);
    if (starts_negative == is_negative_at(interpreter, axis, high))
        return NAN;
    for (int iteration = 0; iteration < 200; iteration++) {
        double middle = low + (high - low) / 2;
        if (middle <= low || middle >= high)
            break;
        *(is_negative_at(interpreter, axis, middle) == starts_negative ? &low : &high) = middle;
    }
    return starts_negative ? high : low;
}

// The zeros of a level of one coordinate. Extrema separate those that lie close together.
static void add_level_planes(RegionSearch *search, const Expr *level, int degree) {
    PointwiseBuilder *builder = search->builder;
    int axis = __builtin_ctzll(level->axes), count = degree <= 2 ? 1 : SCAN_INTERVALS;
    const Expr *slope = expr_derivative(builder->graph, level,
                                        expr_symbol(builder->graph, SYMBOL_COORDINATE, axis));
    Interpreter *values = interpreter_create(builder->arena, &level, 1);
    Interpreter *slopes = interpreter_create(builder->arena, &slope, 1);
    const Axis *range = &builder->domain->axes[axis];
    for (int i = 0; i < count; i++) {
        double low = range->low + (range->high - range->low) * i / count;
        double high = range->low + (range->high - range->low) * (i + 1) / count;
        double extremum = find_sign_change(slopes, axis, low, high);
        double ends[] = {low, isnan(extremum) ? high : extremum, high};
        for (int k = 0; k < 2; k++)
            add_plane(
                search,
                (PatchPlane){axis, find_sign_change(values, axis, ends[k], ends[k + 1]), false});
    }
}

static void add_level(RegionSearch *search, const Expr *level) {
    PointwiseBuilder *builder = search->builder;
    if (!level->axes || node_map_find(&search->levels_seen, node_key(level)))
        return;
    node_map_add(&search->levels_seen, node_key(level));
    if (level->op == OP_PRODUCT || (level->op == OP_POWER && !level->operands[1]->axes)) {
        for (int i = 0; i < level->count; i++)
            add_level(search, level->operands[i]);
        return;
    }
    int degree = compute_degree(builder->arena, level);
    if (__builtin_popcountll(level->axes) == 1) {
        add_level_planes(search, level, degree);
        return;
    }
    ExprList outputs = {ARENA_COPY(builder->arena, const Expr *, &level, 1), 1};
    ARENA_PUSH(builder->arena, PatchLevel, search->levels, builder->result->level_count) =
        (PatchLevel){pointwise_add_kernel(builder, outputs), degree > MAX_CUT_DEGREE ? -1 : degree};
}

static bool is_of_coordinates(const Expr *expr) {
    return expr->axes && !(expr->contains & CONTAINS_FIELD) &&
           !expr_has_symbol(expr, SYMBOL_NORMAL);
}

static void add_condition(RegionSearch *search, const Expr *condition) {
    PointwiseBuilder *builder = search->builder;
    ExprList *outputs = &builder->conditions;
    ARENA_PUSH(builder->arena, const Expr *, outputs->items, outputs->count) = condition;
    ExprList nodes = expr_nodes(builder->arena, &condition, 1, false);
    for (int i = 0; i < nodes.count; i++)
        if (is_coordinate_comparison(nodes.items[i]))
            add_level(search, comparison_level(builder->graph, nodes.items[i]));
}

// A whole condition bounds a region; its comparisons do so only where its value changes.
static void find_conditions(RegionSearch *search, const Expr *node) {
    Graph *graph = search->builder->graph;
    if (!node->axes || node->op == OP_FIELD || node->op == OP_ELEMENT ||
        node_map_find(&search->visited, node_key(node)))
        return;
    node_map_add(&search->visited, node_key(node));
    bool reads_time = node->axes & search->builder->ignored_axes;
    if (is_coordinate_comparison(node) && node->axes == search->builder->ignored_axes)
        add_level(search, comparison_level(graph, node));
    if (is_of_coordinates(node) && node->op >= OP_LESS && node->op <= OP_OR && !reads_time) {
        add_condition(search, node);
        return;
    }
    const Expr *kink =
        is_of_coordinates(node) && node->op == OP_CALL ? expr_switch_level(graph, node) : nullptr;
    if (kink)
        find_conditions(
            search, switches_expose(&search->switches,
                                    expr_condition(graph, OP_LESS, expr_number(graph, 0), kink)));
    for (int i = 0; i < node->count; i++)
        find_conditions(search, node->operands[i]);
}

static void add_delta_conditions(RegionSearch *search) {
    const Problem *problem = search->builder->problem;
    for (int k = 0; k < problem->material_count; k++) {
        if (!(problem->delta_interfaces >> k & 1U))
            continue;
        const Expr *side = expr_condition(problem->graph, OP_LESS, expr_number(problem->graph, 0),
                                          problem->input_features[k]);
        problem_fold_params(problem, &side, 1);
        find_conditions(search, switches_expose(&search->switches, side));
    }
}

static bool contains_floor(const Expr *expr) {
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, false);
    bool is_found = false;
    for (int i = 0; i < nodes.count; i++)
        is_found |= nodes.items[i]->axes && expr_is_call(nodes.items[i], FUNCTION_FLOOR);
    arena_free(&scratch);
    return is_found;
}

// A `floor` of one coordinate gives planes directly. All else is expanded into comparisons.
static void find_switches(RegionSearch *search, const Expr *node) {
    PointwiseBuilder *builder = search->builder;
    if (node_map_find(&search->switches_seen, node_key(node)))
        return;
    node_map_add(&search->switches_seen, node_key(node));
    bool has_floor = (node->contains & CONTAINS_SWITCH) && contains_floor(node);
    if (has_floor && is_of_coordinates(node) && __builtin_popcountll(node->axes) == 1) {
        int axis = __builtin_ctzll(node->axes);
        StepList steps =
            steps_locate(builder->arena, builder->graph, node, &builder->domain->axes[axis]);
        search->switches.limit_exceeded |= steps.count > MAX_STEP_COUNT;
        for (int i = 0; i < steps.count; i++)
            add_plane(search, (PatchPlane){axis, steps.positions[i], true});
    } else if (has_floor && !(is_of_coordinates(node) && expr_switch_level(builder->graph, node))) {
        for (int i = 0; i < node->count; i++)
            find_switches(search, node->operands[i]);
    } else {
        find_conditions(search, switches_expose(&search->switches, node));
    }
}

static void add_set_surfaces(RegionSearch *search, const Set *set) {
    if (set->kind == SET_SLICE)
        add_plane(search, (PatchPlane){set->axis, set->value, true});
    bool is_new = set->kind != SET_DOMAIN && set->shape;
    for (int i = 0; i < search->outline_count; i++)
        is_new &= search->outlines[i] != set->shape;
    if (is_new)
        ARENA_PUSH(search->builder->arena, const Shape *, search->outlines, search->outline_count) =
            set->shape;
    if (set->left) {
        add_set_surfaces(search, set->left);
        add_set_surfaces(search, set->right);
    }
}

// Leaves end at the knots of splines, unless those alone would make too many.
static void add_knots(RegionSearch *search) {
    PointwiseBuilder *builder = search->builder;
    NumberArray knots[MAX_SOLUTION_AXES];
    double cell_count = 1;
    int axis_count = builder->domain->axis_count;
    ASSUME(axis_count >= 1 && axis_count <= MAX_SOLUTION_AXES);
    for (int axis = 0; axis < axis_count; axis++) {
        knots[axis] = problem_list_knots(builder->arena, builder->problem, axis);
        cell_count *= builder->ignored_axes & axis_bit(axis) ? 1 : (double)knots[axis].count + 1;
    }
    for (int axis = 0; axis < axis_count; axis++) {
        bool fits = builder->ignored_axes & axis_bit(axis)
                        ? knots[axis].count <= MAX_KNOT_STEPS
                        : cell_count <= MAX_KNOT_CELLS[axis_count - 1];
        for (size_t i = 0; i < knots[axis].count && fits; i++)
            add_plane(search, (PatchPlane){axis, knots[axis].values[i], true});
    }
}

static int compare_planes(const void *first, const void *second) {
    const PatchPlane *a = first, *b = second;
    return a->axis != b->axis ? a->axis - b->axis
                              : (a->position > b->position) - (a->position < b->position);
}

static void merge_planes(RegionSearch *search) {
    PatchProblem *result = search->builder->result;
    PatchPlane *planes = search->planes;
    if (result->plane_count == 0)
        return;
    qsort(planes, (size_t)result->plane_count, sizeof *planes, compare_planes);
    int count = 1;
    for (int i = 1; i < result->plane_count; i++) {
        PatchPlane *last = &planes[count - 1];
        if (planes[i].axis == last->axis &&
            planes[i].position - last->position <= 1e-14 * fabs(last->position))
            last->is_required |= planes[i].is_required;
        else
            planes[count++] = planes[i];
    }
    result->plane_count = count;
}

// Patches replace the triangles of imported surfaces by smooth faces, and do not divide those.
static const char *find_import_obstacle(const RegionSearch *search) {
    const Shape *domain = search->builder->domain->shape;
    for (int i = -1; i < search->outline_count; i++) {
        const Shape *shape = i < 0 ? domain : search->outlines[i];
        const char *obstacle =
            shape && shape->surface ? smooth_surface_find_obstacle(shape->surface) : nullptr;
        if (obstacle)
            return obstacle;
        if (i >= 0 && shape->labels && domain && domain->surface &&
            smooth_surface_is_divided_by(domain->surface, shape))
            return "a group covers only a part of a smooth face of an imported surface";
    }
    return nullptr;
}

bool pointwise_find_regions(PointwiseBuilder *builder) {
    RegionSearch search = {
        .builder = builder,
        .switches = {.probe = builder->probe, .exposed = {.arena = builder->arena}},
        .visited = {.arena = builder->arena},
        .levels_seen = {.arena = builder->arena},
        .switches_seen = {.arena = builder->arena}};
    add_delta_conditions(&search);
    for (int i = 0; i < builder->local_term_count; i++) {
        const LocalTerm *local = &builder->local_terms[i];
        for (int k = -1; k < local->component_count; k++) {
            const Expr *root = k < 0 ? local->where : local->residuals[k];
            if (root && (root->contains & CONTAINS_SWITCH) && !search.switches.samples.count)
                search.switches.samples = probe_points(builder->probe, nullptr, SAMPLE_COUNT);
            if (root)
                find_switches(&search, root);
        }
        const Term *term = &builder->problem->info.terms[local->source];
        if (search.switches.limit_exceeded)
            return pointwise_refuse(builder, term->span, "term '%s' has too many steps",
                                    term->label);
    }
    PatchProblem *result = builder->result;
    for (int i = 0; i < result->term_count; i++)
        if (result->terms[i].set)
            add_set_surfaces(&search, result->terms[i].set);
    const char *obstacle = find_import_obstacle(&search);
    if (obstacle)
        return pointwise_refuse(builder, (Span){0}, "%s", obstacle);
    add_knots(&search);
    merge_planes(&search);
    result->levels = search.levels;
    result->planes = search.planes;
    result->outlines = search.outlines;
    result->outline_count = search.outline_count;
    return true;
}
