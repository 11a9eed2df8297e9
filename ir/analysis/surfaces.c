#include "ir/analysis/surfaces.h"

#include "geometry/csg/shape.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLE_COUNT = 256, NEWTON_STEPS = 40, CORNER_ROUNDS = 8, MAX_WIDTH = 2 * MAX_AXES };

// Distances are measured with every axis scaled to length 1. Points closer than this coincide.
static const double DISTANCE_TOLERANCE = 1e-7;

JumpSurfaces *surfaces_create(const Probe *probe) {
    JumpSurfaces *surfaces = ARENA_NEW(probe->arena, JumpSurfaces);
    surfaces->switches = (Switches){.probe = probe,
                                    .samples = probe_points(probe, nullptr, SAMPLE_COUNT),
                                    .exposed = {.arena = probe->arena}};
    surfaces->positions.arena = probe->arena;
    return surfaces;
}

static double get_axis_length(const Domain *domain, int axis) {
    return domain->axes[axis].high - domain->axes[axis].low;
}

static JumpSurface *get_surface(JumpSurfaces *surfaces, const Expr *level) {
    const NodeEntry *known = node_map_find(&surfaces->positions, node_key(level));
    if (known)
        return surfaces->items[known->number];
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    const Expr *roots[MAX_AXES + 1] = {level};
    for (int axis = 0; axis < probe->domain->axis_count; axis++)
        roots[axis + 1] =
            expr_derivative(graph, level, expr_symbol(graph, SYMBOL_COORDINATE, axis));
    JumpSurface *surface = ARENA_NEW(probe->arena, JumpSurface);
    *surface = (JumpSurface){
        .level = level,
        .interpreter = interpreter_create(probe->arena, roots, probe->domain->axis_count + 1),
        .seam = -1};
    node_map_add(&surfaces->positions, node_key(level))->number = surfaces->count;
    ARENA_PUSH(probe->arena, JumpSurface *, surfaces->items, surfaces->count) = surface;
    return surface;
}

// A comparison that depends on an integration variable has no fixed surface.
static bool has_surface(const Expr *node) {
    return is_coordinate_comparison(node) && !expr_has_symbol(node, SYMBOL_DUMMY);
}

static JumpSurface *get_comparison_surface(JumpSurfaces *surfaces, const Expr *comparison) {
    if (!node_map_find(&surfaces->positions, node_key(comparison))) {
        const Expr *level = comparison_level(surfaces->switches.probe->problem->graph, comparison);
        get_surface(surfaces, level);
        int position = node_map_add(&surfaces->positions, node_key(level))->number;
        node_map_add(&surfaces->positions, node_key(comparison))->number = position;
    }
    return surfaces->items[node_map_add(&surfaces->positions, node_key(comparison))->number];
}

void surfaces_add(JumpSurfaces *surfaces, const Expr *expr) {
    expr = switches_expose(&surfaces->switches, expr);
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, true);
    for (int i = 0; i < nodes.count && !surfaces->switches.limit_exceeded; i++) {
        if (has_surface(nodes.items[i]))
            get_comparison_surface(surfaces, nodes.items[i]);
        surfaces->switches.limit_exceeded |= surfaces->count > MAX_LEVELS;
    }
    arena_free(&scratch);
}

// The signed distance to the surface, to first order, and the unit direction in which it grows.
static double get_signed_distance(const Probe *probe, const JumpSurface *surface,
                                  const double *point, double *direction) {
    double values[MAX_AXES + 1], square = 0;
    *probe->environment.work_left -= 3 * probe->domain->axis_count;
    probe_run(probe, surface->interpreter, point, values);
    for (int axis = 0; axis < probe->domain->axis_count; axis++) {
        direction[axis] = values[axis + 1] * get_axis_length(probe->domain, axis);
        square += direction[axis] * direction[axis];
    }
    for (int axis = 0; axis < probe->domain->axis_count; axis++)
        direction[axis] /= sqrt(square);
    return values[0] / sqrt(square);
}

static void move_point(const Domain *domain, double *point, const double *direction,
                       double distance) {
    for (int axis = 0; axis < domain->axis_count; axis++)
        point[axis] += distance * direction[axis] * get_axis_length(domain, axis);
}

// Newton's method. Returns the length of the last step.
static double project_on_surface(const Probe *probe, const JumpSurface *surface, double *point,
                                 int steps) {
    double distance = INFINITY, direction[MAX_AXES];
    for (int i = 0; i < steps && fabs(distance) > 1e-15; i++) {
        distance = get_signed_distance(probe, surface, point, direction);
        move_point(probe->domain, point, direction, -fmax(-0.25, fmin(0.25, distance)));
    }
    return fabs(distance);
}

// Whether the domain lies on both sides of a point of the surface, and the level changes sign.
static bool crosses_at(const Probe *probe, const JumpSurface *surface, const double *point) {
    double direction[MAX_AXES], ignored[MAX_AXES], neighbour[MAX_WIDTH] = {0};
    get_signed_distance(probe, surface, point, direction);
    for (int sign = -1; sign <= 1; sign += 2) {
        memcpy(neighbour, point, (size_t)probe->domain->axis_count * sizeof *point);
        move_point(probe->domain, neighbour, direction, sign * DISTANCE_TOLERANCE);
        if (!(sign * get_signed_distance(probe, surface, neighbour, ignored) > 0) ||
            !domain_contains(probe->domain, neighbour, 0))
            return false;
    }
    return true;
}

// A jump may be confined to a small piece between other surfaces, so some samples start near the
// intersection with one or two of them.
static void approach_corner(const JumpSurfaces *surfaces, const JumpSurface *surface, double *point,
                            Random *random) {
    const Probe *probe = surfaces->switches.probe;
    const JumpSurface *meeting[] = {surface, nullptr, nullptr};
    int count = probe->domain->axis_count > 2 && random_uniform(random) < 0.5 ? 3 : 2;
    for (int i = 1; i < count; i++)
        meeting[i] = surfaces->items[random_bits(random) % (uint64_t)surfaces->count];
    for (int i = 0; i < CORNER_ROUNDS * count; i++)
        project_on_surface(probe, meeting[i % count], point, 1);
    double direction[MAX_AXES];
    for (int axis = 0; axis < probe->domain->axis_count; axis++)
        direction[axis] = random_normal(random);
    move_point(probe->domain, point, direction, pow(10, -2 - 2 * random_uniform(random)));
}

static ProbePoints find_points(const JumpSurfaces *surfaces, const JumpSurface *surface) {
    const Probe *probe = surfaces->switches.probe;
    ProbePoints starts = surfaces->switches.samples, found = {.width = starts.width};
    double *rows = ARENA_ARRAY(probe->arena, double, starts.count *starts.width);
    Random random = {1};
    for (int i = 0; i < starts.count; i++) {
        double *point = rows + found.count * found.width;
        memcpy(point, point_at(starts, i), (size_t)starts.width * sizeof *point);
        if (surfaces->count > 1 && 4 * i >= starts.count)
            approach_corner(surfaces, surface, point, &random);
        if (project_on_surface(probe, surface, point, NEWTON_STEPS) < 1e-3 * DISTANCE_TOLERANCE &&
            crosses_at(probe, surface, point))
            found.count++;
    }
    found.rows = rows;
    return found;
}

// 1 or -1 if the other surface passes through the point, facing the same way or not; else 0.
static int compare_orientation(const Probe *probe, const JumpSurface *surface,
                               const JumpSurface *other, const double *point) {
    double other_normal[MAX_AXES], own_normal[MAX_AXES], cosine = 0;
    if (!(fabs(get_signed_distance(probe, other, point, other_normal)) <= DISTANCE_TOLERANCE))
        return 0;
    get_signed_distance(probe, surface, point, own_normal);
    for (int axis = 0; axis < probe->domain->axis_count; axis++)
        cosine += own_normal[axis] * other_normal[axis];
    return (cosine > 0.99) - (cosine < -0.99);
}

// The same, for all of the surface's points.
static int compare_orientation_everywhere(const Probe *probe, const JumpSurface *surface,
                                          const JumpSurface *other) {
    int sign = compare_orientation(probe, surface, other, surface->points.rows);
    for (int i = 1; i < surface->points.count && sign; i++)
        if (compare_orientation(probe, surface, other, point_at(surface->points, i)) != sign)
            return 0;
    return sign;
}

static bool surfaces_coincide(const Probe *probe, const JumpSurface *a, const JumpSurface *b) {
    return b->points.count && compare_orientation_everywhere(probe, a, b) &&
           compare_orientation_everywhere(probe, b, a);
}

bool surfaces_overlap(const JumpSurfaces *surfaces, const JumpSurface *surface,
                      const JumpSurface *other) {
    int count = 0;
    for (int i = 0; i < surface->points.count && surface->seam < 0 && other->seam < 0; i++)
        count += abs(compare_orientation(surfaces->switches.probe, surface, other,
                                         point_at(surface->points, i)));
    return 10 * count > surface->points.count;
}

// sin(pi * offset / period), whose absolute value repeats with one kink a period.
static const Expr *make_half_wave(Graph *graph, const Expr *offset, double period) {
    return expr_call(graph, FUNCTION_SIN, expr_scale(graph, M_PI / period, offset), nullptr);
}

static void add_seam(JumpSurfaces *surfaces, int axis) {
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, axis);
    JumpSurface *seam = ARENA_NEW(probe->arena, JumpSurface);
    *seam = (JumpSurface){
        .level = expr_add(graph, x, expr_number(graph, -probe->domain->axes[axis].low)),
        .points = surfaces->switches.samples,
        .seam = axis};
    ARENA_PUSH(probe->arena, JumpSurface *, surfaces->items, surfaces->count) = seam;
}

void surfaces_locate(JumpSurfaces *surfaces) {
    const Probe *probe = surfaces->switches.probe;
    AxisMask crossed = 0;
    for (int i = 0; i < surfaces->count && !surfaces->switches.limit_exceeded; i++) {
        JumpSurface *surface = surfaces->items[i];
        surface->points = find_points(surfaces, surface);
        for (int j = 0; j < i && surface->points.count; j++) {
            if (surfaces_coincide(probe, surface, surfaces->items[j]))
                surface->points.count = 0;
        }
        crossed |= surface->points.count ? surface->level->axes : 0;
    }
    for (int axis = 0; axis < probe->domain->space_count; axis++)
        if (probe->domain->axes[axis].periodic && (crossed & axis_bit(axis)))
            add_seam(surfaces, axis);
}

// The expression just inside the low (1) or the high (-1) end of an axis.
static const Expr *evaluate_at_axis_end(const Probe *probe, const Expr *expr, int axis, int sign) {
    Graph *graph = probe->problem->graph;
    const Axis *range = &probe->domain->axes[axis];
    double end = sign > 0 ? range->low : range->high;
    double inward = 1e-14 * fmax(fabs(range->low), fabs(range->high));
    const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, axis);
    return expr_substitute(graph, expr, x, expr_number(graph, end + sign * inward));
}

const Expr *surface_limit(JumpSurfaces *surfaces, const JumpSurface *surface, const Expr *expr,
                          int sign) {
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    if (surface->seam >= 0)
        return evaluate_at_axis_end(probe, expr, surface->seam, sign);
    expr = switches_expose(&surfaces->switches, expr);
    Arena scratch = {0};
    ExprList nodes = expr_nodes(&scratch, &expr, 1, true);
    *graph_work_left(graph) -= 8 * nodes.count;
    const Expr **truths = ARENA_ARRAY(&scratch, const Expr *, nodes.count);
    int count = 0;
    for (int i = 0; i < nodes.count; i++) {
        const Expr *node = nodes.items[i];
        int same = has_surface(node) ? compare_orientation_everywhere(
                                           probe, surface, get_comparison_surface(surfaces, node))
                                     : 0;
        if (same) {
            nodes.items[count] = node;
            truths[count++] = expr_number(graph, (same == sign) == (node->op == OP_LESS_EQUAL));
        }
    }
    expr_replace(graph, &expr, 1, nodes.items, truths, count);
    arena_free(&scratch);
    return expr;
}

static double estimate_mean_magnitude(const JumpSurfaces *surfaces, const Expr *expr) {
    ProbePoints samples = surfaces->switches.samples;
    samples.count /= 8;
    const double *values = probe_values(surfaces->switches.probe, expr, samples);
    double total = 0;
    for (int i = 0; i < samples.count; i++)
        total += isfinite(values[i]) ? fabs(values[i]) : 0;
    return total / samples.count;
}

// A branch may be undefined on the surface, as sin(x)/x at 0, and is then evaluated just off it.
static double evaluate_limit(const Probe *probe, const JumpSurface *surface, Interpreter *piece,
                             const double *point, int sign) {
    double value = NAN, direction[MAX_AXES], neighbour[MAX_WIDTH];
    probe_run(probe, piece, point, &value);
    if (isfinite(value) || surface->seam >= 0)
        return value;
    memcpy(neighbour, point, (size_t)surface->points.width * sizeof *point);
    get_signed_distance(probe, surface, point, direction);
    move_point(probe->domain, neighbour, direction, sign * 1e-13);
    probe_run(probe, piece, neighbour, &value);
    return value;
}

bool surface_has_jump(JumpSurfaces *surfaces, const JumpSurface *surface, const Expr *expr,
                      double fraction) {
    const Probe *probe = surfaces->switches.probe;
    if (!surface->points.count || !(expr->contains & CONTAINS_SWITCH) ||
        graph_get_error(probe->problem->graph))
        return false;
    const Expr *above = surface_limit(surfaces, surface, expr, 1);
    const Expr *below = surface_limit(surfaces, surface, expr, -1);
    if (above == below)
        return false;
    Arena scratch = {0};
    Interpreter *upper = interpreter_create(&scratch, &above, 1);
    Interpreter *lower = interpreter_create(&scratch, &below, 1);
    double tolerance = fraction * estimate_mean_magnitude(surfaces, expr);
    bool found = false;
    for (int i = 0; i < surface->points.count && !found; i++) {
        double a = evaluate_limit(probe, surface, upper, point_at(surface->points, i), 1);
        double b = evaluate_limit(probe, surface, lower, point_at(surface->points, i), -1);
        found = fabs(a - b) > tolerance + 1e-9 * fmin(fabs(a), fabs(b));
    }
    arena_free(&scratch);
    return found;
}

// How a level behaves at the two ends of the periodic axes.
typedef struct {
    bool repeats;
    double low, high;
} PeriodicEnds;

static void compare_ends(const JumpSurfaces *surfaces, const Expr *level, int axis,
                         PeriodicEnds *ends) {
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    ProbePoints samples = surfaces->switches.samples;
    const Expr *slope = expr_derivative(graph, level, expr_symbol(graph, SYMBOL_COORDINATE, axis));
    const Expr *parts[] = {level, slope};
    for (int part = 0; part < 2; part++) {
        const double *first =
            probe_values(probe, evaluate_at_axis_end(probe, parts[part], axis, 1), samples);
        const double *last =
            probe_values(probe, evaluate_at_axis_end(probe, parts[part], axis, -1), samples);
        double tolerance = 1e-9 * estimate_mean_magnitude(surfaces, parts[part]);
        for (int i = 0; i < samples.count; i++) {
            ends->repeats &= fabs(first[i] - last[i]) <= tolerance;
            ends->low = part ? ends->low : fmin(ends->low, fmin(first[i], last[i]));
            ends->high = part ? ends->high : fmax(ends->high, fmax(first[i], last[i]));
        }
    }
}

// Like the level near its zeros, and constant once it passes `plateau`, with every derivative
// continuous.
static const Expr *saturate_level(Graph *graph, const Expr *level, double plateau) {
    const Expr *one = expr_number(graph, 1), *s = expr_scale(graph, 1 / plateau, level);
    const Expr *exponent = expr_divide(graph, s, expr_subtract(graph, s, one));
    const Expr *rise = expr_subtract(graph, one, expr_call(graph, FUNCTION_EXP, exponent, nullptr));
    return expr_scale(graph, plateau,
                      expr_if(graph, expr_condition(graph, OP_LESS, s, one), rise, one));
}

const Expr *surface_periodic_level(const JumpSurfaces *surfaces, const JumpSurface *surface) {
    const Probe *probe = surfaces->switches.probe;
    Graph *graph = probe->problem->graph;
    const Expr *level = surface->level;
    PeriodicEnds ends = {true, INFINITY, -INFINITY};
    for (int axis = 0; axis < probe->domain->axis_count; axis++) {
        if (!probe->domain->axes[axis].periodic || !(level->axes & axis_bit(axis)))
            continue;
        const Expr *slope =
            expr_derivative(graph, level, expr_symbol(graph, SYMBOL_COORDINATE, axis));
        if (level->axes == axis_bit(axis) && !slope->axes)
            return make_half_wave(
                graph, expr_divide(graph, level, expr_call(graph, FUNCTION_ABS, slope, nullptr)),
                get_axis_length(probe->domain, axis));
        compare_ends(surfaces, level, axis, &ends);
    }
    if (ends.repeats)
        return level;
    if (ends.low > 0 || ends.high < 0)
        return saturate_level(graph, level, 0.9 * (ends.low > 0 ? ends.low : ends.high));
    return nullptr;
}
