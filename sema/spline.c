// Builds the expression of a tensor-product cubic Hermite spline from table lookups.
#include "sema/spline.h"

#include "sema/spline_fit.h"

#include <math.h>

static bool ends_agree(const Grid *grid, const GridAxis *axis) {
    double low = INFINITY, high = -INFINITY, gap = 0;
    for (size_t cell = 0; cell < grid->size; cell++) {
        const double *value = grid->values + cell;
        low = fmin(low, *value);
        high = fmax(high, *value);
        if (grid_get_knot_index(axis, cell) == 0)
            gap = fmax(gap, fabs(*value - value[(axis->count - 1) * axis->stride]));
    }
    return gap <= 1e-4 * (high - low);
}

// It closes if the knots span one period with equal ends, or stop about one step short of that.
static SplineAxis close_if_periodic(const Grid *grid, GridAxis knots, const Axis *axis) {
    SplineAxis open = {knots, 0, knots.count};
    double period = axis->high - axis->low, widest = 0;
    for (size_t i = 0; i + 1 < knots.count; i++)
        widest = fmax(widest, spline_get_spacing(&open, i));
    double gap = knots.knots[0] + period - knots.knots[knots.count - 1];
    double rounding = fmin(1e-3 * period, 0.1 * spline_get_spacing(&open, 0));
    if (!axis->periodic || knots.count < 4 || gap < -rounding || gap > 1.5 * widest)
        return open;
    if (gap > rounding)
        return (SplineAxis){knots, period, knots.count};
    return ends_agree(grid, &knots) ? (SplineAxis){knots, period, knots.count - 1} : open;
}

// Values at the centres of cells, or rounded ends, may stop a little short.
static bool covers_axis(const SplineAxis *spline, const Axis *axis) {
    const double *knots = spline->grid.knots;
    size_t last = spline->count - 1;
    double size = axis->high - axis->low;
    double before = fmin(0.51 * spline_get_spacing(spline, 0), 0.05 * size);
    double after = fmin(0.51 * spline_get_spacing(spline, last - 1), 0.05 * size);
    return spline->period > 0 || (knots[0] - axis->low <= fmax(before, 1e-3 * size) &&
                                  axis->high - knots[last] <= fmax(after, 1e-3 * size));
}

// The interval that contains a coordinate: the array offsets of its two knots, and the Hermite
// basis functions of their values and of their slopes.
typedef struct {
    const Expr *offsets[2], *weights[2][2];
    const NumberArray *knots;
} SplineInterval;

static const Expr *add_number(Graph *graph, const Expr *expr, double shift) {
    return expr_add(graph, expr, expr_number(graph, shift));
}

// `count` numbers that live as long as the graph; `values` gets them, to be filled.
static const NumberArray *create_array(Graph *graph, size_t count, double **values) {
    NumberArray *array = ARENA_NEW(graph_arena(graph), NumberArray);
    *values = ARENA_ARRAY(graph_arena(graph), double, count);
    *array = (NumberArray){*values, count};
    return array;
}

// Moves x by whole periods into the one that starts at the first knot. Their number is looked up,
// since a `floor` would be taken for a jump.
static const Expr *wrap_periodic(Graph *graph, const Expr *x, const SplineAxis *axis, double low) {
    double first = axis->grid.knots[0], period = axis->period, *starts = nullptr;
    double turns = floor((low - first) / period) - 1;
    const NumberArray *array = create_array(graph, 5, &starts);
    for (size_t i = 0; i < array->count; i++)
        starts[i] = first + (turns + (double)i) * period;
    const Expr *count = add_number(graph, expr_lookup(graph, OP_INTERVAL, array, x), turns);
    return expr_subtract(graph, x, expr_scale(graph, period, count));
}

// The knot after `index`, where the first follows the last.
static const Expr *make_periodic_successor(Graph *graph, const SplineAxis *axis,
                                           const Expr *index) {
    double *successors = nullptr;
    const NumberArray *array = create_array(graph, axis->count, &successors);
    for (size_t i = 0; i + 1 < axis->count; i++)
        successors[i] = (double)(i + 1);
    return expr_lookup(graph, OP_ELEMENT, array, index);
}

static SplineInterval locate_interval(Graph *graph, const SplineAxis *axis, double low) {
    bool closed = axis->period > 0;
    double *knots = nullptr;
    const NumberArray *array = create_array(graph, axis->count + closed, &knots);
    for (size_t i = 0; i < array->count; i++)
        knots[i] = i < axis->count ? axis->grid.knots[i] : axis->grid.knots[0] + axis->period;

    const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, axis->grid.axis);
    x = closed ? wrap_periodic(graph, x, axis, low) : x;
    const Expr *index = expr_lookup(graph, OP_INTERVAL, array, x),
               *next = add_number(graph, index, 1);
    const Expr *left = expr_lookup(graph, OP_ELEMENT, array, index);
    const Expr *right = expr_lookup(graph, OP_ELEMENT, array, next);
    const Expr *length = expr_subtract(graph, right, left);
    const Expr *distances[2];
    distances[0] = expr_subtract(graph, right, x);
    distances[1] = expr_subtract(graph, x, left);
    const Expr *indices[] = {index, closed ? make_periodic_successor(graph, axis, index) : next};

    SplineInterval interval = {.knots = array};
    for (int end = 0; end < 2; end++) {
        const Expr *own = expr_divide(graph, distances[end], length);
        const Expr *square = expr_power(graph, own, expr_number(graph, 2));
        interval.offsets[end] = expr_scale(graph, (double)axis->grid.stride, indices[end]);
        interval.weights[0][end] =
            expr_multiply(graph, square, add_number(graph, expr_scale(graph, -2, own), 3));
        interval.weights[1][end] =
            expr_multiply(graph, square, expr_scale(graph, end ? -1 : 1, distances[!end]));
    }
    return interval;
}

typedef struct {
    Graph *graph;
    const NumberArray *arrays; // by the subset of axes that they are derivatives along
    SplineInterval intervals[MAX_GRID_AXES];
} Spline;

// Blends along the first `count` axes.
static const Expr *blend_axes(const Spline *spline, int count, unsigned axis_subset,
                              const Expr *offset) {
    Graph *graph = spline->graph;
    if (count == 0)
        return expr_lookup(graph, OP_ELEMENT, &spline->arrays[axis_subset], offset);
    const SplineInterval *interval = &spline->intervals[count - 1];
    const Expr *terms[4];
    for (unsigned i = 0; i < 4; i++) {
        const Expr *inner = blend_axes(spline, count - 1, axis_subset | (i / 2) << (count - 1),
                                       expr_add(graph, offset, interval->offsets[i % 2]));
        terms[i] = expr_multiply(graph, interval->weights[i / 2][i % 2], inner);
    }
    return expr_sum(graph, terms, 4);
}

static const Expr *build_spline(Graph *graph, const Domain *domain, const Grid *grid,
                                const SplineRequest *request, const NumberArray **knots,
                                Diagnostics *diagnostics) {
    NumberArray *arrays = ARENA_ARRAY(graph_arena(graph), NumberArray, 1U << grid->axis_count);
    Spline spline = {.graph = graph, .arrays = arrays};
    SplineAxis axes[MAX_GRID_AXES];
    for (int i = 0; i < grid->axis_count; i++) {
        const Axis *axis = &domain->axes[grid->axes[i].axis];
        axes[i] = close_if_periodic(grid, grid->axes[i], axis);
        if (!covers_axis(&axes[i], axis)) {
            report_error(diagnostics, request->span,
                         "%s covers %s from %g to %g, but the domain runs from %g to %g",
                         request->table->name, axis->name, axes[i].grid.knots[0],
                         axes[i].grid.knots[axes[i].count - 1], axis->low, axis->high);
            return nullptr;
        }
        spline.intervals[i] = locate_interval(graph, &axes[i], axis->low);
        if (request->steep_ranges)
            find_steep_ranges(graph_arena(graph), grid, &grid->axes[i], spline.intervals[i].knots,
                              request->steep_ranges);
    }
    if (knots)
        *knots = spline.intervals[0].knots;
    double **derivatives = spline_fit_grid(graph_arena(graph), grid, axes, !request->unlimited);
    for (unsigned subset = 0; subset < 1U << grid->axis_count; subset++)
        arrays[subset] = (NumberArray){derivatives[subset], grid->size};
    return blend_axes(&spline, grid->axis_count, 0, expr_number(graph, 0));
}

const Expr *spline_interpolate(Graph *graph, const Domain *domain, const SplineRequest *request,
                               Diagnostics *diagnostics) {
    Arena scratch = {0};
    Grid grid;
    const Expr *spline = grid_from_table(&scratch, domain, request->table, request->column,
                                         request->span, &grid, diagnostics)
                             ? build_spline(graph, domain, &grid, request, nullptr, diagnostics)
                             : nullptr;
    arena_free(&scratch);
    return spline;
}

const Expr *spline_interpolate_law(Graph *graph, const SplineRequest *request, int argument,
                                   const NumberArray **knots, Diagnostics *diagnostics) {
    Arena scratch = {0};
    Axis axis = {.name = request->table->column_names[argument]};
    Domain domain = {.axes = &axis, .axis_count = 1};
    Grid grid;
    const Expr *spline = nullptr;
    if (grid_from_table(&scratch, &domain, request->table, request->column, request->span, &grid,
                        diagnostics)) {
        axis.low = grid.axes[0].knots[0];
        axis.high = grid.axes[0].knots[grid.size - 1];
        const Expr *x = expr_symbol(graph, SYMBOL_COORDINATE, 0);
        const Expr *clamped = expr_call(
            graph, FUNCTION_MIN, expr_call(graph, FUNCTION_MAX, x, expr_number(graph, axis.low)),
            expr_number(graph, axis.high));
        spline = expr_substitute(
            graph, build_spline(graph, &domain, &grid, request, knots, diagnostics), x, clamped);
    }
    arena_free(&scratch);
    return spline;
}
