// Meshes: a lattice on the cube of each chart.
#include "geometry/mesh.h"

#include <string.h>

#include "geometry/csg/hyperball.h"
#include "geometry/csg/section.h"
#include "geometry/hyperball_mesh.h"

typedef struct {
    Arena *arena;
    const Domain *domain;
    const double *at;
    int axes[3], dimension, resolution;
    double half_turn_steps; // the minimum number of steps in a half turn of any curve
    double *points, *outline;
    uint32_t *cells;
    size_t point_values, outline_values, cell_values;
} Mesher;

static const uint32_t NO_POINT = UINT32_MAX;

// The points of one chart, with the first direction running fastest.
typedef struct {
    const Chart *chart;
    int steps[3];
    uint32_t *point_indices; // of each lattice point in the mesh
} Lattice;

// False where the chart is undefined. Directions past the chart's dimension follow intervals.
static bool map_lattice_point(const Mesher *mesher, const Chart *chart, const double *cube,
                              double *coordinates) {
    const Domain *domain = mesher->domain;
    memcpy(coordinates, mesher->at, (size_t)domain->axis_count * sizeof *coordinates);
    // A column is sampled slightly inside, since its sides may coincide with a face.
    bool column = chart->kind == CHART_COLUMN;
    double margin = chart->is_cosine_across ? 2e-3 : 1e-6, inner[3] = {cube[0], cube[1], cube[2]};
    for (int i = 0; column && i < 2; i++)
        inner[i] = clamp(cube[i], margin, 1 - margin);
    Vec point;
    bool is_defined = chart_map_point(chart, inner, &point) > 0 || !column;
    for (int i = 0; i < mesher->dimension; i++) {
        const Axis *axis = &domain->axes[mesher->axes[i]];
        double value = i < chart_get_dimension(chart)
                           ? point.at[mesher->axes[i]]
                           : axis->low * (1 - cube[i]) + axis->high * cube[i];
        coordinates[mesher->axes[i]] = clamp(value, axis->low, axis->high);
    }
    return is_defined;
}

// The maximum norm of a - b, with each axis scaled by its length.
static double compute_relative_distance(const Mesher *mesher, const double *a, const double *b) {
    double distance = 0;
    for (int i = 0; i < mesher->dimension; i++) {
        int index = mesher->axes[i];
        const Axis *axis = &mesher->domain->axes[index];
        distance = max_double(distance, fabs(a[index] - b[index]) / (axis->high - axis->low));
    }
    return distance;
}

static double count_steps_for_angle(const Mesher *mesher, double angle) {
    return ceil(fabs(angle) / M_PI * mesher->half_turn_steps);
}

static int count_steps(const Mesher *mesher, const Chart *chart, int direction) {
    enum { PROBES = 4 };
    if (direction >= chart_get_dimension(chart))
        return mesher->resolution;
    double longest = 0;
    for (int line = 0; line < 3; line++) {
        double cube[3] = {line / 2.0, line / 2.0, line / 2.0}, ends[2][MAX_AXES], length = 0;
        for (int i = 0; i <= PROBES; i++) {
            cube[direction] = (double)i / PROBES;
            map_lattice_point(mesher, chart, cube, ends[i % 2]);
            length += i ? compute_relative_distance(mesher, ends[0], ends[1]) : 0;
        }
        longest = max_double(longest, length);
    }
    double steps = max_double(ceil(longest * mesher->resolution - 1e-3), 1);
    if (direction == 0 && chart->along.is_cosine)
        steps = max_double(steps, count_steps_for_angle(mesher, chart->along.length));
    if (direction == 1 && chart->is_cosine_across)
        steps = max_double(steps, count_steps_for_angle(mesher, M_PI));
    return (int)steps;
}

static void add_points(Mesher *mesher, Lattice *lattice) {
    const int *steps = lattice->steps, axis_count = mesher->domain->axis_count;
    int count = (steps[0] + 1) * (steps[1] + 1) * (steps[2] + 1);
    lattice->point_indices = ARENA_ARRAY(mesher->arena, uint32_t, count);
    for (int index = 0; index < count; index++) {
        double cube[3] = {0}, coordinates[MAX_AXES];
        for (int i = 0, rest = index; i < mesher->dimension; rest /= steps[i++] + 1)
            cube[i] = (double)(rest % (steps[i] + 1)) / steps[i];
        bool is_defined = map_lattice_point(mesher, lattice->chart, cube, coordinates);
        lattice->point_indices[index] =
            is_defined ? (uint32_t)(mesher->point_values / (size_t)axis_count) : NO_POINT;
        for (int axis = 0; is_defined && axis < axis_count; axis++)
            ARENA_PUSH(mesher->arena, double, mesher->points, mesher->point_values) =
                coordinates[axis];
    }
}

// Bit i of a corner is its offset along direction i.
static void add_cell(Mesher *mesher, const Lattice *lattice, int origin) {
    static const int corners[][8] = {{0, 1}, {0, 1, 3, 0, 3, 2}, {0, 1, 3, 2, 4, 5, 7, 6}};
    static const int counts[] = {2, 6, 8};
    int row = lattice->steps[0] + 1, layer_stride = row * (lattice->steps[1] + 1), indices[8] = {0};
    int count = counts[mesher->dimension - 1];
    for (int i = 0; i < count; i++) {
        int corner = corners[mesher->dimension - 1][i];
        indices[i] = origin + (corner & 1) + (corner >> 1 & 1) * row + (corner >> 2) * layer_stride;
        if (lattice->point_indices[indices[i]] == NO_POINT)
            return;
    }
    for (int i = 0; i < count; i++)
        ARENA_PUSH(mesher->arena, uint32_t, mesher->cells, mesher->cell_values) =
            lattice->point_indices[indices[i]];
}

static void add_lattice(Mesher *mesher, const Chart *chart) {
    Lattice lattice = {.chart = chart};
    const int *steps = lattice.steps;
    for (int i = 0; i < mesher->dimension; i++)
        lattice.steps[i] = count_steps(mesher, chart, i);
    add_points(mesher, &lattice);
    for (int k = 0; k == 0 || k < steps[2]; k++)
        for (int j = 0; j == 0 || j < steps[1]; j++)
            for (int i = 0; i < steps[0]; i++)
                add_cell(mesher, &lattice, i + (steps[0] + 1) * (j + (steps[1] + 1) * k));
}

static void add_outline_end(Mesher *mesher, const double *coordinates) {
    for (int i = 0; i < 2; i++)
        ARENA_PUSH(mesher->arena, double, mesher->outline, mesher->outline_values) =
            coordinates[mesher->axes[i]];
}

static void add_edge_outline(Mesher *mesher, const Arc *edge) {
    int steps = edge->curve.round ? (int)ceil(mesher->resolution * (edge->to - edge->from) / 2) : 1;
    steps = edge->curve.cubic ? 8 : steps;
    for (int i = 0; i < steps; i++) {
        for (int end = 0; end < 2; end++) {
            Vec point =
                curve_point(&edge->curve, edge->from + (edge->to - edge->from) * (i + end) / steps);
            add_outline_end(mesher, point.at);
        }
    }
}

static void add_rectangle_outline(Mesher *mesher, const Chart *chart) {
    static const double corners[][3] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};
    for (int i = 1; i <= 8; i++) {
        double coordinates[MAX_AXES];
        map_lattice_point(mesher, chart, corners[i / 2 % 4], coordinates);
        add_outline_end(mesher, coordinates);
    }
}

static void add_chart(Mesher *mesher, Chart chart) {
    if (mesher->dimension == 2 && chart.kind != CHART_CELL)
        add_rectangle_outline(mesher, &chart);
    if (chart.kind != CHART_COLUMN)
        add_lattice(mesher, &chart);
    else
        for (chart.layer = 0; chart.layer < chart.layer_count; chart.layer++)
            add_lattice(mesher, &chart);
}

Mesh mesh_create(Arena *arena, const Domain *domain, AxisMask axes, const double *at,
                 int resolution) {
    if (shape_is_hyperball(domain->shape))
        return hyperball_create_mesh(arena, domain, axes, at, resolution);
    Mesher mesher = {.arena = arena, .domain = domain, .at = at, .resolution = resolution};
    Selection selection = {.solid = domain->shape ? solid_create(arena, domain->shape) : nullptr};
    int shape_dimension = 0;
    bool is_outside = false;
    for (int i = 0; i < domain->axis_count; i++) {
        const Axis *axis = &domain->axes[i];
        bool is_shape_axis = i < solid_axis_count(selection.solid);
        if (mask_has(axes, i) && mesher.dimension < 3) {
            mesher.axes[mesher.dimension++] = i;
            shape_dimension += is_shape_axis;
        } else if (!is_shape_axis) {
            is_outside |= !axis_values_match(axis, at[i], clamp(at[i], axis->low, axis->high));
        }
    }
    if (is_outside || mesher.dimension == 0)
        return (Mesh){.corner_count = 3};

    Section section = section_create(arena, &selection, ~axes, at);
    mesher.half_turn_steps = min_double(resolution / 2.0, 32);
    // With many columns, each covers a small angle of any curve.
    if (shape_dimension == 3)
        mesher.half_turn_steps =
            clamp(2 * resolution / sqrt(section.chart_count + 1), 2, mesher.half_turn_steps);
    for (int i = 0; i < section.chart_count; i++)
        if (chart_get_dimension(&section.charts[i]) == shape_dimension)
            add_chart(&mesher, section.charts[i]);
    for (int i = 0; mesher.dimension == 2 && i < section.edge_count; i++)
        add_edge_outline(&mesher, &section.edges[i]);
    int corner_count = mesher.dimension == 3 ? 8 : mesher.dimension + 1;
    return (Mesh){.point_count = mesher.point_values / (size_t)domain->axis_count,
                  .cell_count = mesher.cell_values / (size_t)corner_count,
                  .outline_count = mesher.outline_values / 4,
                  .points = mesher.points,
                  .corner_count = corner_count,
                  .cells = mesher.cells,
                  .outline = mesher.outline};
}
