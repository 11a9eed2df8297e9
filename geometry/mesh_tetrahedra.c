// Tetrahedra for a domain: Kuhn's subdivision of a grid that follows the axis-aligned faces is
// refined where the rest of the boundary bends, and is then cut along that boundary.
#include "geometry/csg/arrangement.h"
#include "geometry/csg/hyperball.h"
#include "geometry/hyperball_mesh.h"
#include "geometry/mesh_edges.h"

#include <stdlib.h>

enum { MAX_ALIGNED_PLANES = 64, MAX_AXIS_STEPS = 200, BOUNDARY_ROUNDS = 4, VOLUME_PROBES = 512 };

typedef struct {
    Arena *arena;
    const Domain *domain;
    const double *at;
    const Solid *solid; // NULL for a box
    double spacing;
    Mesh mesh;
    double *points, *levels;
    size_t coordinate_count;
} Tetrahedraliser;

// The signed distance up to the grid's spacing. It is exactly 0 on the boundary, and only there.
static double get_level(const Tetrahedraliser *mesher, Vec point) {
    if (!mesher->solid)
        return -1;
    const Shape *shape = mesher->solid->shape;
    double level = 0;
    if (shape->surface) {
        level = triangle_surface_find_nearest(shape->surface, point, mesher->spacing).distance;
        if (level <= mesher->solid->tolerance)
            return 0;
        return triangle_surface_contains(shape->surface, point) ? -level : level;
    }
    level = clamp(shape_distance(shape, point), -mesher->spacing, mesher->spacing);
    if (fabs(level) > mesher->solid->tolerance)
        return level;
    Location location;
    shape_locate(shape, mesher->solid->tolerance, point, &location);
    return location.face_count > 0 ? 0
                                   : copysign(mesher->solid->tolerance, location.inside ? -1 : 1);
}

static Vec get_point(const Tetrahedraliser *mesher, uint32_t index) {
    return vec_from(mesher->points + index * (size_t)mesher->domain->axis_count, 3);
}

static uint32_t add_point(Tetrahedraliser *mesher, Vec point, double level) {
    for (int axis = 0; axis < mesher->domain->axis_count; axis++)
        ARENA_PUSH(mesher->arena, double, mesher->points, mesher->coordinate_count) =
            axis < 3 ? point.at[axis] : mesher->at[axis];
    ARENA_PUSH(mesher->arena, double, mesher->levels, mesher->mesh.point_count) = level;
    mesher->mesh.points = mesher->points;
    return (uint32_t)mesher->mesh.point_count - 1;
}

// For about `point_count` points in the domain, and at most ten times as many in its box.
static double choose_spacing(const Domain *domain, double point_count) {
    static const double generators[] = {0.8191725134, 0.6710436067, 0.5497004779};
    double volume = 1, inside_count = 0;
    for (int axis = 0; axis < 3; axis++)
        volume *= domain->axes[axis].high - domain->axes[axis].low;
    for (int i = 1; i <= VOLUME_PROBES; i++) {
        Vec point;
        for (int axis = 0; axis < 3; axis++)
            point.at[axis] =
                domain->axes[axis].low +
                fmod(i * generators[axis], 1) * (domain->axes[axis].high - domain->axes[axis].low);
        inside_count += !domain->shape || shape_distance(domain->shape, point) < 0;
    }
    return cbrt(volume * max_double(inside_count / VOLUME_PROBES, 0.1) / point_count);
}

typedef struct {
    double *values;
    int count;
} GridAxis;

// The ends of the axis and the positions of the faces that are normal to it, ascending.
static GridAxis list_planes(const Tetrahedraliser *mesher, int index) {
    const Axis *axis = &mesher->domain->axes[index];
    const Solid *solid = mesher->solid;
    GridAxis planes = {ARENA_ARRAY(mesher->arena, double, MAX_ALIGNED_PLANES), 2};
    planes.values[0] = axis->low;
    planes.values[1] = axis->high;
    const TriangleSurface *surface = solid ? solid->shape->surface : nullptr;
    int face_count = solid ? solid->own_count : 0;
    face_count += surface ? surface->triangle_count : 0;
    for (int i = 0; i < face_count && planes.count < MAX_ALIGNED_PLANES; i++) {
        Bounds bounds =
            surface ? triangle_get_bounds(&surface->triangles[i]) : solid->surfaces[i].bounds;
        double position = bounds.low.at[index];
        bool is_new = bounds.high.at[index] - position <= solid->tolerance &&
                      position > axis->low && position < axis->high;
        for (int k = 0; k < planes.count && is_new; k++)
            is_new = fabs(planes.values[k] - position) > 100 * solid->tolerance;
        if (is_new)
            planes.values[planes.count++] = position;
    }
    qsort(planes.values, (size_t)planes.count, sizeof *planes.values, compare_doubles);
    return planes;
}

static GridAxis divide_axis(const Tetrahedraliser *mesher, int index) {
    GridAxis planes = list_planes(mesher, index), nodes = {0};
    double length = planes.values[planes.count - 1] - planes.values[0];
    double spacing = clamp(mesher->spacing, length / MAX_AXIS_STEPS, length / 4);
    for (int i = 0; i < planes.count; i++) {
        double gap = i + 1 < planes.count ? planes.values[i + 1] - planes.values[i] : 0;
        int steps = (int)max_double(round(gap / spacing), 1);
        for (int k = 0; k < steps; k++)
            ARENA_PUSH(mesher->arena, double, nodes.values, nodes.count) =
                planes.values[i] + gap * k / steps;
    }
    return nodes;
}

// Cubes that are farther than their size from the domain get no cells.
static void create_grid(Tetrahedraliser *mesher) {
    // Paths from corner 0 to corner 7 of a cube, ordered for a positive volume.
    static const int paths[6][4] = {{0, 1, 3, 7}, {0, 5, 1, 7}, {0, 3, 2, 7},
                                    {0, 2, 6, 7}, {0, 4, 5, 7}, {0, 6, 4, 7}};
    GridAxis x = divide_axis(mesher, 0), y = divide_axis(mesher, 1), z = divide_axis(mesher, 2);
    int layer = x.count * y.count;
    for (int i = 0; i < layer * z.count; i++) {
        Vec point =
            vec(x.values[i % x.count], y.values[i / x.count % y.count], z.values[i / layer]);
        add_point(mesher, point, get_level(mesher, point));
    }
    uint32_t *corners = nullptr;
    size_t count = 0;
    for (int i = 0; i < layer * (z.count - 1); i++) {
        uint32_t cube[8];
        bool is_near = false;
        for (int k = 0; k < 8 && i % x.count + 1 < x.count && i / x.count % y.count + 1 < y.count;
             k++) {
            cube[k] = (uint32_t)(i + (k & 1) + (k >> 1 & 1) * x.count + (k >> 2) * layer);
            is_near |= mesher->levels[cube[k]] < mesher->spacing;
        }
        for (int k = 0; k < 24 && is_near; k++)
            ARENA_PUSH(mesher->arena, uint32_t, corners, count) = cube[paths[k / 4][k % 4]];
    }
    mesher->mesh.cells = corners;
    mesher->mesh.cell_count = count / 4;
}

// Bisects an edge that crosses or passes the boundary where the distance from it is not linear.
static void bisect_near_bend(Tetrahedraliser *mesher, MeshEdge *edge) {
    Vec start = get_point(mesher, edge->ends[0]), end = get_point(mesher, edge->ends[1]);
    double from = mesher->levels[edge->ends[0]], to = mesher->levels[edge->ends[1]];
    double length = vec_distance(start, end), nearer = min_double(fabs(from), fabs(to));
    if (nearer > 0.7 * length || nearer >= mesher->spacing)
        return;
    Vec middle = vec_scale(0.5, vec_step(start, 1, end));
    double level = get_level(mesher, middle);
    bool is_passing = fabs(level) < min_double(nearer, length / 2) || level * (from + to) < 0 ||
                      (from == 0 && to == 0 && level > 0);
    if ((from * to < 0 || is_passing) && fabs(level - (from + to) / 2) > 0.05 * mesher->spacing &&
        max_double(fabs(from), fabs(to)) < mesher->spacing + (from * to >= 0))
        edge->midpoint = add_point(mesher, middle, level);
}

// The Illinois method, or bisection along an edge that starts in a face.
static void cut_at_boundary(Tetrahedraliser *mesher, MeshEdge *edge) {
    bool is_reversed = mesher->levels[edge->ends[0]] > 0;
    double levels[] = {mesher->levels[edge->ends[is_reversed]],
                       mesher->levels[edge->ends[!is_reversed]]};
    if (levels[0] > 0 || levels[1] <= 0)
        return;
    Vec start = get_point(mesher, edge->ends[is_reversed]);
    Vec along = vec_minus(get_point(mesher, edge->ends[!is_reversed]), start);
    bool starts_in_face = levels[0] == 0;
    if (starts_in_face && get_level(mesher, vec_step(start, 1e-3, along)) > 0)
        return;
    double bracket[] = {0, 1};
    for (int iteration = 0, previous = -1; iteration < 40 && bracket[1] - bracket[0] > 1e-6;
         iteration++) {
        double fraction = min_double(-levels[0], levels[1]) > mesher->solid->tolerance
                              ? levels[0] / (levels[0] - levels[1])
                              : 0.5;
        double t = bracket[0] + fraction * (bracket[1] - bracket[0]);
        double level = get_level(mesher, vec_step(start, t, along));
        int side = level > 0;
        bracket[side] = t;
        levels[side] = level;
        levels[!side] /= side == previous ? 2 : 1;
        previous = side;
        if (!side && !starts_in_face && level > -1e-6 * mesher->spacing)
            break;
    }
    if (bracket[0] > 0)
        edge->midpoint = add_point(mesher, vec_step(start, bracket[0], along), 0);
}

static void split_edges(Tetrahedraliser *mesher, uint32_t first_point,
                        void (*visit)(Tetrahedraliser *, MeshEdge *)) {
    Arena scratch = {0};
    MeshEdges edges = mesh_collect_edges(&scratch, &mesher->mesh, first_point);
    for (size_t i = 0; i < edges.count; i++)
        visit(mesher, &edges.items[i]);
    mesh_split_edges(mesher->arena, mesher->domain, &mesher->mesh, &edges);
    arena_free(&scratch);
}

static bool is_cell_inside(const Tetrahedraliser *mesher, const uint32_t *cell) {
    Vec centroid = {0};
    double depth = 0;
    for (int i = 0; i < 4; i++) {
        if (mesher->levels[cell[i]] > 0)
            return false;
        depth -= mesher->levels[cell[i]];
        centroid = vec_step(centroid, 0.25, get_point(mesher, cell[i]));
    }
    return depth > 0 || get_level(mesher, centroid) <= 0;
}

static Mesh extract_inner_cells(Arena *arena, const Tetrahedraliser *mesher) {
    const Mesh *all = &mesher->mesh;
    size_t width = (size_t)mesher->domain->axis_count;
    uint32_t *numbers = ARENA_ARRAY(mesher->arena, uint32_t, all->point_count); // from 1
    uint32_t *cells = ARENA_ARRAY(arena, uint32_t, 4 * all->cell_count), *end = cells;
    double *points = ARENA_ARRAY(arena, double, all->point_count *width);
    Mesh mesh = {.points = points, .corner_count = 4, .cells = cells};
    for (const uint32_t *cell = all->cells; cell < all->cells + 4 * all->cell_count; cell += 4) {
        if (!is_cell_inside(mesher, cell))
            continue;
        for (int i = 0; i < 4; i++) {
            if (!numbers[cell[i]]) {
                memcpy(points + mesh.point_count * width, all->points + cell[i] * width,
                       width * sizeof *points);
                numbers[cell[i]] = (uint32_t)++mesh.point_count;
            }
            *end++ = numbers[cell[i]] - 1;
        }
        mesh.cell_count++;
    }
    return mesh;
}

Mesh mesh_create_tetrahedra(Arena *arena, const Domain *domain, const double *at,
                            size_t point_count) {
    if (shape_is_hyperball(domain->shape))
        return hyperball_create_tetrahedra(arena, domain, at, point_count);
    Arena scratch = {0};
    Tetrahedraliser mesher = {&scratch,
                              domain,
                              at,
                              domain->shape ? solid_create(&scratch, domain->shape) : nullptr,
                              choose_spacing(domain, (double)point_count),
                              .mesh.corner_count = 4};
    create_grid(&mesher);
    size_t max_count = mesher.mesh.point_count + point_count;
    uint32_t first_point = 0;
    for (int round = 0;
         mesher.solid && round < BOUNDARY_ROUNDS && first_point < mesher.mesh.point_count &&
         mesher.mesh.point_count < max_count;
         round++) {
        uint32_t count = (uint32_t)mesher.mesh.point_count;
        split_edges(&mesher, first_point, bisect_near_bend);
        first_point = count;
    }
    if (mesher.solid)
        split_edges(&mesher, 0, cut_at_boundary);
    Mesh mesh = extract_inner_cells(arena, &mesher);
    arena_free(&scratch);
    return mesh;
}
