// An interval is bisected while its rows differ from the polynomial through 11 Chebyshev samples.
#include "sema/steep_ranges.h"

#include <math.h>

enum { SAMPLE_COUNT = 11, MAX_RANGES_PER_AXIS = 64 };

// The difference that counts, relative to the range of the values.
static constexpr double RELATIVE_TOLERANCE = 0.02;

// An interval no longer than this many of its shortest knot spacings is resolved.
static constexpr double RESOLVED_SPACINGS = 4;

typedef struct {
    Arena *arena;
    const Grid *grid;
    const GridAxis *axis;
    const NumberArray *knots;
    double tolerance;
    SteepRangeList *list;
    int first_range;
} TableScan;

static size_t find_interval(const GridAxis *axis, double x) {
    return (size_t)lookup_value(OP_INTERVAL, &(NumberArray){axis->knots, axis->count}, x);
}

static double interpolate_linear(const GridAxis *axis, const double *line, double x) {
    size_t i = find_interval(axis, x);
    double fraction = (x - axis->knots[i]) / (axis->knots[i + 1] - axis->knots[i]);
    return (1 - fraction) * line[i * axis->stride] + fraction * line[(i + 1) * axis->stride];
}

static bool line_deviates(const TableScan *scan, const double *line, double low, double high) {
    const GridAxis *axis = scan->axis;
    double nodes[SAMPLE_COUNT], values[SAMPLE_COUNT];
    for (int j = 0; j < SAMPLE_COUNT; j++) {
        nodes[j] = low + (high - low) * (1 - cos(M_PI * j / (SAMPLE_COUNT - 1))) / 2;
        values[j] = interpolate_linear(axis, line, nodes[j]);
    }
    for (size_t i = find_interval(axis, low) + 1; i < axis->count && axis->knots[i] < high; i++) {
        double numerator = 0, denominator = 0; // the barycentric formula; NaN at a node
        for (int j = 0; j < SAMPLE_COUNT; j++) {
            double weight =
                (j % 2 ? -1 : 1) * (j % (SAMPLE_COUNT - 1) ? 1 : 0.5) / (axis->knots[i] - nodes[j]);
            numerator += weight * values[j];
            denominator += weight;
        }
        if (fabs(numerator / denominator - line[i * axis->stride]) > scan->tolerance)
            return true;
    }
    return false;
}

static bool is_resolved(const TableScan *scan, double low, double high) {
    const GridAxis *axis = scan->axis;
    double shortest = INFINITY;
    for (size_t i = find_interval(axis, low); i + 1 < axis->count && axis->knots[i] < high; i++)
        shortest = fmin(shortest, axis->knots[i + 1] - axis->knots[i]);
    if (high - low <= RESOLVED_SPACINGS * shortest)
        return true;
    for (size_t block = 0; block < scan->grid->size; block += axis->stride * axis->count)
        for (size_t first = block; first < block + axis->stride; first++)
            if (line_deviates(scan, scan->grid->values + first, low, high))
                return false;
    return true;
}

// Ranges arrive in increasing order. Adjacent ones merge, and so do all beyond the limit.
static void add_range(const TableScan *scan, double low, double high) {
    SteepRangeList *list = scan->list;
    int count = list->count - scan->first_range;
    SteepRange *last = count > 0 ? &list->items[list->count - 1] : nullptr;
    double resolution = (high - low) / 2;
    if (last && (last->high == low || count == MAX_RANGES_PER_AXIS)) {
        last->high = high;
        last->resolution = fmin(last->resolution, resolution);
    } else {
        ARENA_PUSH(scan->arena, SteepRange, list->items, list->count) =
            (SteepRange){scan->knots, low, high, resolution};
    }
}

// Records the smallest unresolved intervals. Returns whether this one is resolved.
static bool scan_interval(const TableScan *scan, double low, double high) {
    if (is_resolved(scan, low, high))
        return true;
    double middle = low + (high - low) / 2;
    bool left = scan_interval(scan, low, middle), right = scan_interval(scan, middle, high);
    if (left && right)
        add_range(scan, low, high);
    return false;
}

void find_steep_ranges(Arena *arena, const Grid *grid, const GridAxis *axis,
                       const NumberArray *knots, SteepRangeList *list) {
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < grid->size; i++) {
        low = fmin(low, grid->values[i]);
        high = fmax(high, grid->values[i]);
    }
    TableScan scan = {
        arena, grid,       axis, knots, RELATIVE_TOLERANCE * (high - low) + 1e-12 * fabs(high),
        list,  list->count};
    scan_interval(&scan, axis->knots[0], axis->knots[axis->count - 1]);
}
