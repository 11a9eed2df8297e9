// Along a line, the slopes of the C2 spline are limited to the Fritsch-Carlson monotonicity box
// (Hyman's filter), except at a resolved extremum. Limited slopes are fixed and the others solved
// for again, so a step does not ring into its neighbours. On a grid, the derivatives at each knot
// are then scaled until the Bezier control points of each cell lie within its corner values.
#include "sema/spline_fit.h"

#include <math.h>

enum { MAX_LIMITER_PASSES = 16, MAX_CORNERS = 1 << MAX_GRID_AXES };

// An extremum is resolved if three consecutive second differences agree within this factor.
static constexpr double MAX_CURVATURE_RATIO = 5;

// Row i is below[i] m[i - 1] + diagonal[i] m[i] + above[i] m[i + 1] = right[i].
typedef struct {
    double *below, *diagonal, *above, *right;
} Tridiagonal;

// One line of the grid. Interval i follows knot i.
typedef struct {
    const SplineAxis *axis;
    size_t count;
    bool periodic;
    Tridiagonal system;
    double *secants, *slopes, *violations, *pivots, *response;
    bool *has_extremum; // for each interval: it may exceed its end values
} SplineLine;

static SplineLine create_line(Arena *arena, const SplineAxis *axis) {
    size_t n = axis->count;
    double *memory = ARENA_ARRAY(arena, double, 9 * n);
    return (SplineLine){.axis = axis,
                        .count = n,
                        .periodic = axis->period > 0,
                        .system = {memory, memory + n, memory + 2 * n, memory + 3 * n},
                        .secants = memory + 4 * n,
                        .slopes = memory + 5 * n,
                        .violations = memory + 6 * n,
                        .pivots = memory + 7 * n,
                        .response = memory + 8 * n,
                        .has_extremum = ARENA_ARRAY(arena, bool, n)};
}

// The interval on each side of knot i. An end knot has the same one on both sides.
static size_t get_left_interval(const SplineLine *line, size_t i) {
    if (i > 0)
        return i - 1;
    return line->periodic ? line->count - 1 : 0;
}

static size_t get_right_interval(const SplineLine *line, size_t i) {
    return line->periodic || i + 1 < line->count ? i : i - 1;
}

// The Thomas algorithm on rows [first, count), in place.
static void solve_tridiagonal(const SplineLine *line, double *x, size_t first) {
    const Tridiagonal *system = &line->system;
    double *pivots = line->pivots;
    pivots[first] = system->diagonal[first];
    for (size_t i = first + 1; i < line->count; i++) {
        double ratio = system->below[i] / pivots[i - 1];
        pivots[i] = system->diagonal[i] - ratio * system->above[i - 1];
        x[i] -= ratio * x[i - 1];
    }
    for (size_t i = line->count; i-- > first;)
        x[i] = (x[i] - (i + 1 < line->count ? system->above[i] * x[i + 1] : 0)) / pivots[i];
}

// A cyclic system is solved by bordering: the other slopes are affine in slope 0.
static void solve_slopes(const SplineLine *line) {
    const Tridiagonal *system = &line->system;
    size_t n = line->count;
    double *slopes = line->slopes, *response = line->response;
    memcpy(slopes, system->right, n * sizeof *slopes);
    solve_tridiagonal(line, slopes, line->periodic);
    if (!line->periodic)
        return;
    for (size_t i = 1; i < n; i++)
        response[i] = (i == 1 ? system->below[1] : 0) + (i == n - 1 ? system->above[i] : 0);
    solve_tridiagonal(line, response, 1);
    double after = system->above[0], before = system->below[0];
    slopes[0] = (slopes[0] - after * slopes[1] - before * slopes[n - 1]) /
                (system->diagonal[0] - after * response[1] - before * response[n - 1]);
    for (size_t i = 1; i < n; i++)
        slopes[i] -= slopes[0] * response[i];
}

static void set_row(const SplineLine *line, size_t i, double below, double diagonal, double above,
                    double right) {
    line->system.below[i] = below;
    line->system.diagonal[i] = diagonal;
    line->system.above[i] = above;
    line->system.right[i] = right;
}

// Not-a-knot: the third derivative is continuous between the intervals `outer` and `inner`. Two
// knots give a line, and three a parabola.
static void set_end_row(const SplineLine *line, size_t knot, size_t outer, size_t inner) {
    double diagonal = 1, neighbour = (double)line->count - 2;
    double right = (1 + neighbour) * line->secants[outer];
    if (line->count > 3) {
        double a = spline_get_spacing(line->axis, outer), b = spline_get_spacing(line->axis, inner);
        diagonal = b;
        neighbour = a + b;
        right =
            ((3 * a + 2 * b) * b * line->secants[outer] + a * a * line->secants[inner]) / (a + b);
    }
    set_row(line, knot, knot ? neighbour : 0, diagonal, knot ? 0 : neighbour, right);
}

static void assemble_system(const SplineLine *line) {
    size_t n = line->count;
    for (size_t i = 0; i < n; i++) {
        size_t left = get_left_interval(line, i), right = get_right_interval(line, i);
        double a = spline_get_spacing(line->axis, left), b = spline_get_spacing(line->axis, right);
        set_row(line, i, b, 2 * (a + b), a,
                3 * (b * line->secants[left] + a * line->secants[right]));
    }
    if (!line->periodic) {
        set_end_row(line, 0, 0, 1);
        set_end_row(line, n - 1, n - 2, n - 3);
    }
}

static double get_second_difference(const SplineLine *line, size_t knot) {
    size_t left = get_left_interval(line, knot);
    return (line->secants[knot] - line->secants[left]) /
           (spline_get_spacing(line->axis, knot) + spline_get_spacing(line->axis, left));
}

// Whether the five rows around an interior knot lie close to one parabola.
static bool has_regular_curvature(const SplineLine *line, size_t knot) {
    size_t n = line->count;
    if (n < 5)
        return false;
    size_t centre = knot;
    if (!line->periodic)
        centre += (size_t)(knot == 1) - (size_t)(knot == n - 2);
    double own = get_second_difference(line, knot), low = 1, high = 1;
    for (size_t k = 0; k < 3; k++) {
        double ratio = get_second_difference(line, (centre + n - 1 + k) % n) / own;
        low = fmin(low, ratio);
        high = fmax(high, ratio);
    }
    return own != 0 && high <= MAX_CURVATURE_RATIO * low;
}

// An extremum is at a knot where the secants change sign, or between two equal rows.
static void find_extrema(const SplineLine *line) {
    size_t n = line->count;
    const double *secants = line->secants;
    memset(line->has_extremum, 0, n * sizeof(bool));
    for (size_t i = 0; i < n; i++) {
        size_t left = get_left_interval(line, i), right = get_right_interval(line, i);
        size_t next = (right + 1) % n;
        if (secants[left] * secants[right] < 0 && has_regular_curvature(line, i))
            line->has_extremum[left] = line->has_extremum[right] = true;
        if (secants[right] == 0 && secants[left] * secants[get_right_interval(line, next)] < 0 &&
            has_regular_curvature(line, i) && has_regular_curvature(line, next))
            line->has_extremum[right] = true;
    }
}

// Projects the slope at knot i on the range that keeps both adjacent intervals monotone.
static double clamp_slope(const SplineLine *line, size_t i) {
    double slope = line->slopes[i];
    const size_t intervals[] = {get_left_interval(line, i), get_right_interval(line, i)};
    for (int side = 0; side < 2; side++) {
        double bound = 3 * line->secants[intervals[side]];
        if (!line->has_extremum[intervals[side]])
            slope = fmin(fmax(slope, fmin(bound, 0)), fmax(bound, 0));
    }
    return slope;
}

// A slope far outside its range is next to a step, where the smaller secant (minmod) is the better
// estimate.
static double get_limited_slope(const SplineLine *line, size_t i) {
    double left = line->secants[get_left_interval(line, i)];
    double right = line->secants[get_right_interval(line, i)];
    double smaller = fabs(left) < fabs(right) ? left : right;
    return left * right > 0 && line->violations[i] > fabs(smaller) ? smaller : clamp_slope(line, i);
}

// Fixes the slopes at the local maxima of the violation, since those cause the others. At end knots
// and in smooth data, slopes are only clamped afterwards, which keeps the loss of accuracy local.
static bool fix_violating_slopes(const SplineLine *line) {
    size_t n = line->count;
    double *violations = line->violations;
    for (size_t i = !line->periodic; i + !line->periodic < n; i++)
        violations[i] =
            has_regular_curvature(line, i) ? 0 : fabs(line->slopes[i] - clamp_slope(line, i));
    bool changed = false;
    for (size_t i = 0; i < n; i++)
        if (violations[i] > 0 && violations[i] >= violations[get_left_interval(line, i)] &&
            violations[i] >= violations[(get_right_interval(line, i) + 1) % n]) {
            set_row(line, i, 0, 1, 0, get_limited_slope(line, i));
            changed = true;
        }
    return changed;
}

// `values` and `slopes` have the stride of the axis.
static void fit_line(const SplineLine *line, const double *values, bool limit, double *slopes) {
    size_t n = line->count, stride = line->axis->grid.stride;
    for (size_t i = 0; i + !line->periodic < n; i++)
        line->secants[i] =
            (values[(i + 1) % n * stride] - values[i * stride]) / spline_get_spacing(line->axis, i);
    assemble_system(line);
    solve_slopes(line);
    if (limit)
        find_extrema(line);
    for (int pass = 0; limit && pass < MAX_LIMITER_PASSES && fix_violating_slopes(line); pass++)
        solve_slopes(line);
    for (size_t i = 0; i < n; i++)
        slopes[i * stride] = limit ? clamp_slope(line, i) : line->slopes[i];
}

typedef struct {
    const Grid *grid;
    const SplineAxis *axes;
    double **arrays;
    uint8_t *extremum_axes; // for each knot, bit a: the interval after it on axis a has an extremum
    double *scales;         // for each knot, the factor on all its derivatives
} GridFit;

static void fit_axis(const GridFit *fit, int axis, bool limit) {
    Arena scratch = {0};
    SplineLine line = create_line(&scratch, &fit->axes[axis]);
    const GridAxis *knots = &fit->axes[axis].grid;
    for (size_t first = 0; first < fit->grid->size; first++) {
        if (grid_get_knot_index(knots, first) > 0)
            continue;
        // The values come last, so that their extrema are left in `line`.
        for (unsigned subset = 1U << axis; subset-- > 0;)
            fit_line(&line, fit->arrays[subset] + first, limit,
                     fit->arrays[subset | 1U << axis] + first);
        for (size_t i = 0; i < line.count; i++)
            fit->extremum_axes[first + i * knots->stride] |= line.has_extremum[i] << axis;
    }
    arena_free(&scratch);
}

typedef struct {
    size_t corners[MAX_CORNERS];
    double widths[MAX_GRID_AXES];
} GridCell;

// Returns false if no cell has the knot `first` as its lowest corner.
static bool find_cell(const GridFit *fit, size_t first, GridCell *cell) {
    cell->corners[0] = first;
    for (int a = 0; a < fit->grid->axis_count; a++) {
        const SplineAxis *axis = &fit->axes[a];
        size_t index = grid_get_knot_index(&axis->grid, first), stride = axis->grid.stride;
        if (index + (axis->period == 0) >= axis->count)
            return false;
        cell->widths[a] = spline_get_spacing(axis, index);
        for (unsigned c = 0; c < 1U << a; c++)
            cell->corners[c | 1U << a] =
                cell->corners[c] - index * stride + (index + 1) % axis->count * stride;
    }
    return true;
}

// Reduces the scale of one corner until its control points, minus its value, are in [low, high].
static void limit_corner(const GridFit *fit, const GridCell *cell, unsigned corner, double low,
                         double high) {
    unsigned count = 1U << fit->grid->axis_count;
    size_t knot = cell->corners[corner];
    double offsets[MAX_CORNERS] = {0};
    for (unsigned subset = 1; subset < count; subset++)
        offsets[subset] = fit->arrays[subset][knot];
    for (int a = 0; a < fit->grid->axis_count; a++) {
        double step = (corner >> a & 1U ? -1 : 1) * cell->widths[a] / 3;
        for (unsigned subset = 0; subset < count; subset++)
            if (subset >> a & 1U)
                offsets[subset] = offsets[subset ^ 1U << a] + step * offsets[subset];
    }
    double rounding = 1e-12 * (high - low);
    for (unsigned subset = 1; subset < count; subset++)
        if (offsets[subset] < low - rounding || offsets[subset] > high + rounding)
            fit->scales[knot] =
                fmin(fit->scales[knot], (offsets[subset] < 0 ? low : high) / offsets[subset]);
}

static void limit_cell(const GridFit *fit, const GridCell *cell) {
    unsigned count = 1U << fit->grid->axis_count;
    const double *values = fit->arrays[0];
    double low = INFINITY, high = -INFINITY;
    for (unsigned c = 0; c < count; c++) {
        if (fit->extremum_axes[cell->corners[c]] & ~c)
            return;
        low = fmin(low, values[cell->corners[c]]);
        high = fmax(high, values[cell->corners[c]]);
    }
    for (unsigned c = 0; c < count; c++)
        limit_corner(fit, cell, c, low - values[cell->corners[c]], high - values[cell->corners[c]]);
}

static void limit_grid(const GridFit *fit) {
    size_t size = fit->grid->size;
    for (size_t knot = 0; knot < size; knot++)
        fit->scales[knot] = 1;
    GridCell cell = {0};
    for (size_t knot = 0; knot < size; knot++)
        if (find_cell(fit, knot, &cell))
            limit_cell(fit, &cell);
    for (unsigned subset = 1; subset < 1U << fit->grid->axis_count; subset++)
        for (size_t knot = 0; knot < size; knot++)
            fit->arrays[subset][knot] *= fit->scales[knot];
}

double **spline_fit_grid(Arena *arena, const Grid *grid, const SplineAxis *axes, bool limit) {
    Arena scratch = {0};
    GridFit fit = {grid, axes, ARENA_ARRAY(arena, double *, 1U << grid->axis_count),
                   ARENA_ARRAY(&scratch, uint8_t, grid->size),
                   ARENA_ARRAY(&scratch, double, grid->size)};
    fit.arrays[0] = ARENA_COPY(arena, double, grid->values, grid->size);
    for (unsigned subset = 1; subset < 1U << grid->axis_count; subset++)
        fit.arrays[subset] = ARENA_ARRAY(arena, double, grid->size);
    for (int axis = 0; axis < grid->axis_count; axis++)
        fit_axis(&fit, axis, limit);
    if (limit && grid->axis_count > 1)
        limit_grid(&fit);
    arena_free(&scratch);
    return fit.arrays;
}
