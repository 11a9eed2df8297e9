#include "model/integration/box_inspection.h"
#include "support/assume.h"

#include <math.h>

// A monitor may exceed the range of its samples by this fraction of that range.
static constexpr double RANGE_MARGIN = 0.1;
static constexpr double FACE_INSET = 1e-11;

// The Chebyshev-Lobatto nodes on [0, 1].
static const double lobatto_nodes[] = {
    0,   0.038060233744356624, 0.14644660940672624, 0.30865828381745514,
    0.5, 0.6913417161825449,   0.8535533905932737,  0.9619397662556434,
    1};
static_assert(COUNT_OF(lobatto_nodes) == MONITOR_NODES);

// The samples of one monitor.
typedef struct {
    const MonitorGrid *grid;
    const double *values;
    int stride;
    double min, max;
    double variations[MAX_PATCH_AXES]; // the largest slope along each axis, per width of the box
    bool is_monotone;                  // along some axis, with a slope that is bounded below
} MonitorSamples;

int monitor_grid_count_nodes(int dimension) {
    return dimension ? MONITOR_NODES * monitor_grid_count_nodes(dimension - 1) : 1;
}

static AxisBox inset_box(const AxisBox *box) {
    AxisBox inset = *box;
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
        inset.low[axis] += FACE_INSET * box_get_width(box, axis);
        inset.high[axis] -= FACE_INSET * box_get_width(box, axis);
    }
    return inset;
}

void monitor_grid_get_node(const AxisBox *box, int dimension, int index, double *point) {
    AxisBox inset = inset_box(box);
    for (int axis = 0; axis < dimension; axis++, index /= MONITOR_NODES)
        point[axis] =
            inset.low[axis] + box_get_width(&inset, axis) * lobatto_nodes[index % MONITOR_NODES];
}

static MonitorSamples summarise(const MonitorGrid *grid, const double *values, int stride) {
    MonitorSamples samples = {grid, values, stride, .min = INFINITY, .max = -INFINITY};
    int count = monitor_grid_count_nodes(grid->dimension);
    for (int i = 0; i < count; i++) {
        double value = values[i * stride];
        samples.min = value < samples.min ? value : samples.min;
        samples.max = value > samples.max ? value : samples.max;
    }
    return samples;
}

static void measure_slopes(MonitorSamples *samples) {
    ASSUME(samples->grid);
    int dimension = samples->grid->dimension, count = monitor_grid_count_nodes(dimension);
    double min_slope = 0, max_slope = 0;
    for (int axis = 0, step = 1; axis < dimension; axis++, step *= MONITOR_NODES) {
        double low = INFINITY, high = -INFINITY;
        for (int i = 0; i < count; i++) {
            int node = i / step % MONITOR_NODES;
            if (node == 0)
                continue;
            double slope = (samples->values[i * samples->stride] -
                            samples->values[(i - step) * samples->stride]) /
                           (lobatto_nodes[node] - lobatto_nodes[node - 1]);
            low = fmin(low, slope);
            high = fmax(high, slope);
        }
        samples->variations[axis] = fmax(-low, high);
        max_slope = fmax(max_slope, samples->variations[axis]);
        min_slope = fmax(min_slope, fmax(low, -high));
    }
    samples->is_monotone = min_slope > 0.2 * max_slope;
}

static void request_split(BoxInspection *inspection, const double *variations, bool is_required) {
    if (inspection->split_axis < 0 || (is_required && !inspection->is_unresolved)) {
        inspection->split_axis = 0;
        for (int axis = 1; axis < MAX_PATCH_AXES; axis++)
            if (variations[axis] > variations[inspection->split_axis])
                inspection->split_axis = axis;
    }
    inspection->is_unresolved |= is_required;
}

typedef struct {
    const MonitorSamples *samples;
    double threshold;
} SampledLevel;

// implicit_fit asks for nodes of the monitors' grid.
static double look_up_level(const void *context, const double *point) {
    const SampledLevel *level = context;
    const MonitorGrid *grid = level->samples->grid;
    int index = 0;
    for (int axis = grid->dimension - 1; axis >= 0; axis--) {
        double fraction = (point[axis] - grid->box.low[axis]) / box_get_width(&grid->box, axis);
        int node = 0;
        while (node + 1 < MONITOR_NODES &&
               2 * fraction > lobatto_nodes[node] + lobatto_nodes[node + 1])
            node++;
        index = index * MONITOR_NODES + node;
    }
    return level->samples->values[index * level->samples->stride] - level->threshold;
}

// The lowest of the degrees 1, 2, 4 and 8, whose nodes are nested, that reproduces the samples. The
// coefficient k of Newton's form contributes at most about 2 / 4^k.
static int choose_degree(const MonitorSamples *samples) {
    int dimension = samples->grid->dimension, count = monitor_grid_count_nodes(dimension),
        degree = 1;
    for (int axis = 0, step = 1; axis < dimension; axis++, step *= MONITOR_NODES)
        for (int first = 0; first < count && degree < MAX_CUT_DEGREE; first++) {
            if (first / step % MONITOR_NODES != 0)
                continue;
            double line[MONITOR_NODES];
            for (int i = 0; i < MONITOR_NODES; i++)
                line[i] = samples->values[(first + i * step) * samples->stride];
            for (int k = 1; k < MONITOR_NODES; k++) {
                for (int i = MONITOR_NODES - 1; i >= k; i--)
                    line[i] =
                        (line[i] - line[i - 1]) / (4 * (lobatto_nodes[i] - lobatto_nodes[i - k]));
                while (k > degree && fabs(line[k]) > 1e-12 * (samples->max - samples->min))
                    degree *= 2;
            }
        }
    return degree;
}

// Returns false if the box has too many surfaces.
static bool add_surface(Arena *arena, BoxInspection *inspection, const MonitorSamples *samples,
                        double threshold) {
    ImplicitSurface surface;
    AxisBox box = inset_box(&samples->grid->box);
    if (!implicit_fit(arena, samples->grid->dimension, &box, choose_degree(samples), look_up_level,
                      &(SampledLevel){samples, threshold}, &surface))
        return true;
    for (int i = 0; i < inspection->surface_count; i++)
        if (implicit_are_equal(&inspection->surfaces[i], &surface))
            return true;
    if (inspection->surface_count == MAX_BOX_SURFACES)
        return false;
    inspection->surfaces[inspection->surface_count++] = surface;
    return true;
}

// The first threshold above `value`, or infinity.
static double find_next_threshold(const Monitor *monitor, double value) {
    if (monitor->kind == MONITOR_INTEGER)
        return fabs(value) < 0x1p52 ? floor(value) + 1 : INFINITY;
    size_t first = 0, end = monitor->thresholds.count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (monitor->thresholds.values[middle] > value)
            end = middle;
        else
            first = middle + 1;
    }
    return first < monitor->thresholds.count ? monitor->thresholds.values[first] : INFINITY;
}

// A surface is resolved once it is the graph of a function over the box, as in Saye's method.
static void inspect_thresholds(Arena *arena, BoxInspection *inspection, const Monitor *monitor,
                               MonitorSamples *samples) {
    double margin = RANGE_MARGIN * (samples->max - samples->min);
    if (!isfinite(margin) ||
        !(find_next_threshold(monitor, samples->min - margin) < samples->max + margin))
        return;
    measure_slopes(samples);
    if (samples->is_monotone)
        margin = 0;
    bool is_resolved = samples->is_monotone;
    double threshold = find_next_threshold(monitor, samples->min - margin);
    for (int count = 0; threshold < samples->max + margin; count++) {
        if (count == MAX_BOX_SURFACES || !add_surface(arena, inspection, samples, threshold)) {
            is_resolved = false;
            break;
        }
        threshold = find_next_threshold(monitor, threshold);
    }
    if (!is_resolved && monitor->must_resolve)
        request_split(inspection, samples->variations, true);
}

static void inspect_scale(BoxInspection *inspection, const Monitor *monitor,
                          MonitorSamples *samples) {
    double range = samples->max - samples->min, margin = RANGE_MARGIN * range;
    if (range > monitor->max_range && isfinite(range) && samples->max + margin > monitor->low &&
        samples->min - margin < monitor->high) {
        measure_slopes(samples);
        request_split(inspection, samples->variations, monitor->must_resolve);
    }
}

// The leaves that overlap the ranges of `box`, counted up to `limit`.
static int count_leaves(const PatchSolution *patches, const PatchNode *node,
                        const MonitorSamples *box, int limit) {
    if (node->axis < 0)
        return 1;
    int count = 0;
    if (box[node->axis].min < node->position)
        count = count_leaves(patches, &patches->nodes[node->children[0]], box, limit);
    if (count < limit && box[node->axis].max >= node->position)
        count += count_leaves(patches, &patches->nodes[node->children[1]], box, limit - count);
    return count;
}

// A box should overlap few leaves, since the solver made them as small as the solution's features.
// Returns the number of arguments.
static int inspect_leaves(BoxInspection *inspection, const Solution *solution,
                          const MonitorGrid *grid, int first, int stride) {
    static const int max_leaves[MAX_PATCH_AXES + 1] = {8, 8, 12, 32};
    const PatchFamily *family = solution->family;
    const PatchSolution *patches = solution->patches;
    int argument_count = patches->axis_count + (family ? family->sampled_count : 0);
    MonitorSamples samples[MAX_SOLUTION_AXES] = {};
    double position[MAX_SAMPLED_AXES] = {};
    for (int axis = 0, k = 0; axis < argument_count; axis++)
        if (family && family_find_sampled_axis(family, axis) >= 0)
            position[k++] = grid->values[first + axis];
        else
            samples[axis - k] = summarise(grid, grid->values + first + axis, stride);
    if (family)
        patches = &family->members[family_find_nearest_member(family, position)];
    int limit = max_leaves[grid->dimension];
    if (count_leaves(patches, patches->nodes, samples, limit + 1) <= limit)
        return argument_count;
    double variations[MAX_PATCH_AXES] = {0};
    for (int axis = 0; axis < patches->axis_count; axis++) {
        measure_slopes(&samples[axis]);
        for (int k = 0; k < grid->dimension; k++)
            variations[k] +=
                samples[axis].variations[k] / (patches->high[axis] - patches->low[axis]);
    }
    request_split(inspection, variations, false);
    return argument_count;
}

BoxInspection box_inspect(Arena *arena, const MonitorList *monitors, const Solution *solution,
                          const MonitorGrid *grid) {
    BoxInspection inspection = {.split_axis = -1};
    int count = monitors->exprs.count;
    for (int i = 0; i < count; i++) {
        const Monitor *monitor = &monitors->items[i];
        if (monitor->kind == MONITOR_ARGUMENT) {
            i += inspect_leaves(&inspection, solution, grid, i, count) - 1;
            continue;
        }
        MonitorSamples samples = summarise(grid, grid->values + i, count);
        if (monitor->kind == MONITOR_SCALE)
            inspect_scale(&inspection, monitor, &samples);
        else
            inspect_thresholds(arena, &inspection, monitor, &samples);
    }
    return inspection;
}
