// Trapezoidal decomposition by a slab sweep: between consecutive arc end points in x, each pair of
// vertically adjacent arcs bounds a cell.
#include "geometry/csg/arrangement.h"

#include <stdlib.h>

typedef struct {
    ArcFunction function;
    double left, right;
    int run;
    double height; // in the current slab
} MonotoneArc;

typedef struct {
    double x, low, high;
} VerticalSegment;

// The latest cell on top of a run of arcs.
typedef struct {
    int cell, upper_run;
    int next_slab; // the slab that may extend it
} OpenCell;

typedef struct {
    Arena *arena;
    const Plane *plane;
    double tolerance;
    OpenCell *open; // for each run
    VerticalSegment *verticals;
    int vertical_count;
    Trapezoid *cells;
    int cell_count;
} Sweep;

int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static int compare_heights(const void *a, const void *b) {
    const MonotoneArc *left = a, *right = b;
    return compare_doubles(&left->height, &right->height);
}

static MonotoneArc to_monotone_arc(const Plane *plane, const Arc *arc) {
    if (arc->curve.cubic) {
        Bounds bounds = curve_bounds(&arc->curve, arc->from, arc->to);
        return (MonotoneArc){{.cubic = arc->curve.cubic}, bounds.low.x, bounds.high.x, arc->run, 0};
    }
    Vec origin = plane_coordinates(plane, arc->curve.origin);
    Vec a = plane_components(plane, arc->curve.a);
    ArcFunction function = {.x = origin.x, .y = origin.y, .slope = a.x == 0 ? 0 : a.y / a.x};
    if (arc->curve.round) {
        double rise = vec_dot(arc->curve.b, plane->up);
        function.reach = a.x;
        function.rise = arc->from + arc->to < 2 * M_PI ? rise : -rise;
    }
    double from = origin.x + a.x * (arc->curve.round ? cos(arc->from) : arc->from);
    double to = origin.x + a.x * (arc->curve.round ? cos(arc->to) : arc->to);
    return (MonotoneArc){function, min_double(from, to), max_double(from, to), arc->run, 0};
}

static void add_vertical(Sweep *sweep, const Arc *arc) {
    Vec from = plane_coordinates(sweep->plane, curve_point(&arc->curve, arc->from));
    Vec to = plane_coordinates(sweep->plane, curve_point(&arc->curve, arc->to));
    ARENA_PUSH(sweep->arena, VerticalSegment, sweep->verticals, sweep->vertical_count) =
        (VerticalSegment){from.x, min_double(from.y, to.y), max_double(from.y, to.y)};
}

// Whether a vertical segment separates the cell from its continuation at `x`.
static bool is_separated(const Sweep *sweep, const Trapezoid *cell, double x) {
    double low = arc_function_evaluate(&cell->lower, x),
           high = arc_function_evaluate(&cell->upper, x);
    for (int i = 0; i < sweep->vertical_count; i++) {
        const VerticalSegment *vertical = &sweep->verticals[i];
        if (cell->right - 2 * sweep->tolerance <= vertical->x &&
            vertical->x <= x + 2 * sweep->tolerance &&
            min_double(high, vertical->high) - max_double(low, vertical->low) >
                2 * sweep->tolerance)
            return true;
    }
    return false;
}

static void add_cell(Sweep *sweep, int slab, double left, double right, const MonotoneArc *lower,
                     const MonotoneArc *upper) {
    OpenCell *open = &sweep->open[lower->run];
    double steepness = min_double(fabs(lower->function.slope), fabs(upper->function.slope));
    if (upper->height - lower->height < 2 * sweep->tolerance * (1 + steepness))
        return;
    if (sweep->cells && open->next_slab == slab && open->upper_run == upper->run &&
        !is_separated(sweep, &sweep->cells[open->cell], left)) {
        sweep->cells[open->cell].right = right;
        open->next_slab++;
        return;
    }
    *open = (OpenCell){sweep->cell_count, upper->run, slab + 1};
    ARENA_PUSH(sweep->arena, Trapezoid, sweep->cells, sweep->cell_count) =
        (Trapezoid){*sweep->plane, left, right, lower->function, upper->function};
}

int arrangement_decompose(Arena *arena, const Plane *plane, const Arc *arcs, int arc_count,
                          double tolerance, Trapezoid **cells) {
    MonotoneArc *monotone_arcs = ARENA_ARRAY(arena, MonotoneArc, arc_count);
    MonotoneArc *active = ARENA_ARRAY(arena, MonotoneArc, arc_count);
    double *ends = ARENA_ARRAY(arena, double, 2 * arc_count);
    Sweep sweep = {.arena = arena, .plane = plane, .tolerance = tolerance};
    int run_count = 0;
    for (int i = 0; i < arc_count; i++) {
        monotone_arcs[i] = to_monotone_arc(plane, &arcs[i]);
        ends[2 * i] = monotone_arcs[i].left;
        ends[2 * i + 1] = monotone_arcs[i].right;
        if (monotone_arcs[i].right - monotone_arcs[i].left <= 2 * tolerance)
            add_vertical(&sweep, &arcs[i]);
        run_count = arcs[i].run < run_count ? run_count : arcs[i].run + 1;
    }
    qsort(ends, 2 * (size_t)arc_count, sizeof *ends, compare_doubles);

    sweep.open = ARENA_ARRAY(arena, OpenCell, run_count);
    for (int end = 1, slab = 1; end < 2 * arc_count; end++) {
        double left = ends[end - 1], right = ends[end], x = generic_between(left, right);
        if (right - left <= 2 * tolerance)
            continue;
        int count = 0;
        for (int i = 0; i < arc_count; i++) {
            if (monotone_arcs[i].left < x && x < monotone_arcs[i].right) {
                active[count] = monotone_arcs[i];
                active[count++].height = arc_function_evaluate(&monotone_arcs[i].function, x);
            }
        }
        qsort(active, (size_t)count, sizeof *active, compare_heights);
        for (int i = 0; i + 1 < count; i++)
            add_cell(&sweep, slab, left, right, &active[i], &active[i + 1]);
        slab++;
    }
    *cells = sweep.cells;
    return sweep.cell_count;
}
