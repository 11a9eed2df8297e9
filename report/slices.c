#include "report/slices.h"

#include "geometry/csg/shape.h"
#include "geometry/mesh.h"
#include "io/plot/figure.h"

#include <math.h>
#include <string.h>

enum { LINE_NODES = 1001, OUTLINE_RESOLUTION = 64, PROBE_RESOLUTION = 2, NAMED_AXES = 3 };

double axis_get_grid_node(const Axis *axis, int index, int count) {
    if (index == count - 1)
        return axis->high;
    return axis->low + (axis->high - axis->low) * index / (count - 1);
}

static double interpolate_axis(const Axis *axis, double fraction) {
    return axis->low + (axis->high - axis->low) * fraction;
}

static AxisMask shape_axes(const Domain *domain) {
    return domain->shape ? axis_bit(domain->shape->dimension) - 1 : 0;
}

static AxisMask drawn_axes(const PlotSlice *slice) {
    return axis_bit(slice->across) | (slice->up == NO_AXIS ? 0 : axis_bit(slice->up));
}

static bool intersects_domain(const Domain *domain, AxisMask drawn, const double *at) {
    Arena arena = {0};
    bool met = mesh_create(&arena, domain, drawn, at, PROBE_RESOLUTION).cell_count > 0;
    arena_free(&arena);
    return met;
}

// A shape is sliced through its centre if possible. An interval is sliced off centre, since many
// solutions are 0 there.
void fix_other_axes(const Domain *domain, AxisMask drawn, double *at) {
    static const double fractions[] = {0.5, 0.4, 0.25, 0.75, 0.1, 0.9, 0.01, 0.99};
    AxisMask cut = shape_axes(domain) & ~drawn;
    for (size_t attempt = 0; attempt < COUNT_OF(fractions); attempt++) {
        for (int axis = 0; axis < domain->axis_count; axis++)
            at[axis] = interpolate_axis(&domain->axes[axis],
                                        cut & axis_bit(axis) ? fractions[attempt] : 0.4);
        if (!cut || intersects_domain(domain, drawn, at))
            return;
    }
}

static const char *describe_fixed_axes(Arena *arena, const Domain *domain, AxisMask fixed,
                                       const double *at) {
    const char *caption = "";
    bool many = __builtin_popcountll(fixed) > NAMED_AXES;
    int named = 0;
    for (int axis = 0; axis < domain->axis_count; axis++) {
        bool in_space = domain->axes[axis].role == AXIS_SPACE;
        if (!(fixed & axis_bit(axis)) || (many && in_space && named > 0))
            continue;
        caption = arena_format(arena, "%s%s%s = %s%s", caption, named ? ", " : "",
                               domain->axes[axis].name, label_format_number(at[axis]).text,
                               many && in_space ? ", …" : "");
        named++;
    }
    return caption;
}

// One more than a multiple of four, so that nodes lie at the middle and the quarters.
static int node_count(double expected) {
    return 4 * (int)fmin(fmax(expected / 4, 3), 250) + 1;
}

static void choose_nodes(PlotSlice *slice, size_t budget) {
    if (slice->up == NO_AXIS) {
        slice->columns = node_count(fmin((double)budget / 4, LINE_NODES));
        slice->rows = 1;
        return;
    }
    // Curves are drawn from the rows of a map over time, so those need more nodes.
    double aspect = slice->y.role == AXIS_SPACE ? 1 : 3;
    if (slice->true_aspect)
        aspect = (slice->x.high - slice->x.low) / (slice->y.high - slice->y.low);
    aspect = fmin(fmax(aspect, 0.125), 8);
    slice->columns = node_count(sqrt((double)budget * aspect));
    slice->rows = node_count(sqrt((double)budget / aspect));
}

PlotPosition slice_project_point(const PlotSlice *slice, const double *point) {
    double across = point[slice->across], up = point[slice->up];
    return slice->polar ? (PlotPosition){across * cos(up), across * sin(up)}
                        : (PlotPosition){across, up};
}

// Returns false at the pole, where equations divide by the radius.
static bool find_polar_point(const PlotSlice *slice, const Domain *domain, double *point) {
    double x = point[slice->across], y = point[slice->up], first = domain->axes[slice->up].low;
    double turns = (atan2(y, x) - first) / (2 * M_PI);
    point[slice->across] = hypot(x, y);
    point[slice->up] = first + 2 * M_PI * (turns - floor(turns + 1e-12));
    return point[slice->across] > 1e-9 * domain->axes[slice->across].high;
}

static void create_slice_points(PlotSlice *slice, Arena *arena, const Domain *domain, bool shaped) {
    size_t width = (size_t)domain_point_width(domain);
    size_t count = (size_t)slice->columns * (size_t)slice->rows;
    double *points = ARENA_ARRAY(arena, double, count *width);
    size_t *nodes = ARENA_ARRAY(arena, size_t, count);
    for (size_t node = 0; node < count; node++) {
        double *point = points + slice->point_count * width;
        memcpy(point, slice->at, (size_t)domain->axis_count * sizeof *point);
        point[slice->across] =
            axis_get_grid_node(&slice->x, (int)node % slice->columns, slice->columns);
        if (slice->up != NO_AXIS)
            point[slice->up] =
                axis_get_grid_node(&slice->y, (int)node / slice->columns, slice->rows);
        if (slice->polar && !find_polar_point(slice, domain, point))
            continue;
        if (!shaped || domain_contains(domain, point, 1e-9))
            nodes[slice->point_count++] = node;
    }
    slice->points = points;
    slice->nodes = nodes;
}

// A ring or a sector can be drawn as one if it does not overlap itself.
static bool is_sector(const PlotSlice *slice, const Domain *domain) {
    const Axis *radius = &slice->x, *angle = &slice->y;
    return !domain->shape && drawn_axes(slice) == domain_polar_axes(domain) && radius->low >= 0 &&
           angle->high - angle->low < 2 * M_PI + 1e-9;
}

static double include(Axis *axis, double value) {
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
    return value;
}

// Traces the outer arc, a radial side, the inner arc and the other side. A full annulus has no
// sides.
static void outline_sector(PlotSlice *slice, Arena *arena) {
    enum { ARC_STEPS = 180 };
    Axis radius = slice->x, angle = slice->y;
    bool closed = angle.high - angle.low > 2 * M_PI - 1e-9;
    slice->x = slice->y = (Axis){.low = INFINITY, .high = -INFINITY};
    slice->x.name = arena_format(arena, "%s cos %s", radius.name, angle.name);
    slice->y.name = arena_format(arena, "%s sin %s", radius.name, angle.name);
    double *outline = nullptr;
    size_t used = 0;
    for (int step = 0; step < 2 * (ARC_STEPS + 1); step++) {
        if (closed && step % (ARC_STEPS + 1) == ARC_STEPS)
            continue;
        for (int end = 0; end < 2; end++) {
            int corner = (step + end) % (2 * (ARC_STEPS + 1));
            bool outer = corner <= ARC_STEPS;
            double point[MAX_AXES];
            point[slice->across] = outer ? radius.high : radius.low;
            point[slice->up] = axis_get_grid_node(
                &angle, outer ? corner : 2 * ARC_STEPS + 1 - corner, ARC_STEPS + 1);
            PlotPosition position = slice_project_point(slice, point);
            ARENA_PUSH(arena, double, outline, used) = include(&slice->x, position.x);
            ARENA_PUSH(arena, double, outline, used) = include(&slice->y, position.y);
        }
    }
    slice->outline = outline;
    slice->segment_count = used / 4;
}

static bool is_angle(const Domain *domain, int axis) {
    return (domain_polar_axes(domain) & axis_bit(axis)) &&
           strcmp(domain->axes[axis].name, "r") != 0;
}

static void choose_directions(PlotSlice *slice, const Domain *domain) {
    if (slice->up != NO_AXIS && is_angle(domain, slice->across) &&
        domain->axes[slice->up].role == AXIS_SPACE) {
        int angle = slice->across;
        slice->across = slice->up;
        slice->up = angle;
    }
    slice->x = domain->axes[slice->across];
    if (slice->up == NO_AXIS)
        return;
    slice->y = domain->axes[slice->up];
    slice->polar = is_sector(slice, domain);
    slice->true_aspect =
        slice->polar || (slice->y.role == AXIS_SPACE && !is_angle(domain, slice->up));
}

// A quantity of only some of the shape's coordinates is drawn over their whole range.
static void fill_slice(PlotSlice *slice, Arena *arena, const Domain *domain, AxisMask axes,
                       size_t budget) {
    AxisMask drawn = drawn_axes(slice);
    slice->caption = describe_fixed_axes(arena, domain, axes & ~drawn, slice->at);
    bool shaped = domain->shape && (shape_axes(domain) & ~axes) == 0;
    choose_directions(slice, domain);
    if (slice->polar) {
        outline_sector(slice, arena);
    } else if (shaped) {
        Mesh mesh = mesh_create(arena, domain, drawn, slice->at, OUTLINE_RESOLUTION);
        slice->outline = mesh.outline;
        slice->segment_count = mesh.outline_count;
    }
    choose_nodes(slice, budget);
    create_slice_points(slice, arena, domain, slice->polar || shaped);
}

static PlotSlice make_slice(const Domain *domain, int across, int up) {
    PlotSlice slice = {.across = across, .up = up};
    fix_other_axes(domain, drawn_axes(&slice), slice.at);
    return slice;
}

// Time, or else a varied parameter, gives the first plane at its start, middle and end. Space alone
// gives three planes.
static PlotSlices choose_planes(const Domain *domain, const int *axes, int count, bool single) {
    PlotSlices slices = {.count = single ? 1 : MAX_SLICES};
    int stepped = 2;
    while (stepped < count && domain->axes[axes[stepped]].role == AXIS_SPACE)
        stepped++;
    const int planes[MAX_SLICES][2] = {{0, 1}, {0, 2}, {count - 2, count - 1}};
    for (int i = 0; i < slices.count; i++) {
        const int *plane = planes[stepped < count ? 0 : i];
        slices.items[i] = make_slice(domain, axes[plane[0]], axes[plane[1]]);
        if (stepped < count)
            slices.items[i].at[axes[stepped]] = axis_get_grid_node(
                &domain->axes[axes[stepped]], single ? MAX_SLICES - 1 : i, MAX_SLICES);
    }
    return slices;
}

PlotSlices slices_create(Arena *arena, const Domain *domain, AxisMask axes, size_t budget,
                         bool single) {
    int list[MAX_AXES] = {0, NO_AXIS}, count = 0;
    for (int axis = 0; axis < domain->axis_count; axis++)
        if (axes & axis_bit(axis))
            list[count++] = axis;
    PlotSlices slices = count > 2 ? choose_planes(domain, list, count, single)
                                  : (PlotSlices){{make_slice(domain, list[0], list[1])}, 1};
    for (int i = 0; i < slices.count; i++)
        fill_slice(&slices.items[i], arena, domain, axes, budget / (size_t)slices.count);
    return slices;
}
