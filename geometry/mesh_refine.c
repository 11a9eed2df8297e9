// Adaptive edge bisection. Each round tests the edges that the previous round made. The decision is
// per edge, so all cells of an edge agree and the mesh stays conforming.
#include "geometry/csg/arrangement.h"
#include "geometry/csg/shape.h"
#include "geometry/mesh_edges.h"

#include <stdlib.h>
#include <string.h>

static constexpr int MAX_ROUNDS = 10;

typedef struct {
    const Domain *domain;
    MeshFunction function;
    Mesh mesh;
    double *points, *values; // with capacity for all points
    const double *ranges;    // of each quantity
    uint32_t first_new_point;
    // Of the current round:
    Arena scratch;
    MeshEdges edges;
} Refiner;

static double *get_point(const Refiner *refiner, size_t index) {
    return refiner->points + index * (size_t)refiner->domain->axis_count;
}

static double *get_values(const Refiner *refiner, size_t index) {
    return refiner->values + index * (size_t)refiner->function.value_count;
}

// Moves the midpoint of a chord onto a curved boundary, unless its triangle could invert.
static void project_to_boundary(const Refiner *refiner, const MeshEdge *edge, double *midpoint) {
    const Shape *shape = refiner->domain->shape;
    Vec start = vec_from(get_point(refiner, edge->ends[0]), 2), middle = vec_from(midpoint, 2);
    Vec along = vec_unit(vec_minus(middle, start));
    double height =
        fabs(vec_cross(along, vec_minus(vec_from(get_point(refiner, edge->apex), 2), start)).z);
    double distance = fabs(shape_distance(shape, middle));
    Quadric faces[MAX_INCIDENT_FACES];
    if (distance < 0.1 * height &&
        shape_find_nearby_faces(shape, 2 * distance, middle, faces) == 1 && faces[0].round)
        memcpy(midpoint, surface_project(&faces[0], surface_project(&faces[0], middle)).at,
               2 * sizeof *midpoint);
}

// A midpoint in space is not projected, so on a concave face it is slightly outside.
static bool is_near_domain(const Refiner *refiner, const double *point) {
    return domain_contains(refiner->domain, point, refiner->mesh.corner_count == 4 ? 5e-4 : 1e-9);
}

static double *create_midpoints(Refiner *refiner) {
    size_t width = (size_t)refiner->domain->axis_count;
    double *midpoints = ARENA_ARRAY(&refiner->scratch, double, refiner->edges.count *width);
    for (size_t i = 0; i < refiner->edges.count; i++) {
        const MeshEdge *edge = &refiner->edges.items[i];
        const double *a = get_point(refiner, edge->ends[0]), *b = get_point(refiner, edge->ends[1]);
        for (size_t axis = 0; axis < width; axis++)
            midpoints[i * width + axis] = (a[axis] + b[axis]) / 2;
        if (refiner->domain->shape && refiner->mesh.corner_count == 3 && edge->cell_count == 1)
            project_to_boundary(refiner, edge, midpoints + i * width);
        // An edge that leaves the domain gets its own end, at which the function is defined.
        if (refiner->mesh.corner_count == 4 && !is_near_domain(refiner, midpoints + i * width))
            memcpy(midpoints + i * width, a, width * sizeof *a);
    }
    return midpoints;
}

// NaN values do not count.
static double compute_error(const Refiner *refiner, const MeshEdge *edge, const double *middle) {
    const double *a = get_values(refiner, edge->ends[0]), *b = get_values(refiner, edge->ends[1]);
    double error = 0;
    for (int i = 0; i < refiner->function.value_count; i++)
        error = max_double(fabs(middle[i] - (a[i] + b[i]) / 2) /
                               refiner->ranges[i % refiner->function.quantity_count],
                           error);
    return error;
}

// At least `tolerance`, and exceeded by at most `max_count` of the errors.
static double choose_threshold(Arena *arena, const double *errors, size_t count, double tolerance,
                               size_t max_count) {
    double *large = nullptr;
    size_t large_count = 0;
    for (size_t i = 0; i < count; i++)
        if (errors[i] > tolerance)
            ARENA_PUSH(arena, double, large, large_count) = errors[i];
    if (large_count <= max_count)
        return tolerance;
    qsort(large, large_count, sizeof *large, compare_doubles);
    return large[large_count - max_count - 1];
}

static bool are_equal(const double *a, const double *b, size_t count) {
    return count == 0 || (*a == *b && are_equal(a + 1, b + 1, count - 1));
}

static bool add_midpoints(Refiner *refiner, double tolerance, size_t max_count) {
    size_t count = refiner->edges.count, width = (size_t)refiner->domain->axis_count;
    size_t value_count = (size_t)refiner->function.value_count;
    const double *midpoints = create_midpoints(refiner);
    double *values = ARENA_ARRAY(&refiner->scratch, double, count *value_count);
    double *errors = ARENA_ARRAY(&refiner->scratch, double, count);
    if (!refiner->function.evaluate(refiner->function.context, count, midpoints, values))
        return false;
    for (size_t i = 0; i < count; i++)
        errors[i] =
            are_equal(midpoints + i * width, get_point(refiner, refiner->edges.items[i].ends[0]),
                      width)
                ? 0
                : compute_error(refiner, &refiner->edges.items[i], values + i * value_count);
    double threshold = choose_threshold(&refiner->scratch, errors, count, tolerance, max_count);
    for (size_t i = 0; i < count; i++) {
        if (errors[i] <= threshold || !is_near_domain(refiner, midpoints + i * width))
            continue;
        size_t index = refiner->mesh.point_count++;
        refiner->edges.items[i].midpoint = (uint32_t)index;
        memcpy(get_point(refiner, index), midpoints + i * width, width * sizeof *midpoints);
        memcpy(get_values(refiner, index), values + i * value_count, value_count * sizeof *values);
    }
    return true;
}

// The range of each quantity. A constant one gets a range far above its rounding errors.
static const double *compute_ranges(Arena *arena, const Refiner *refiner) {
    size_t stride = (size_t)refiner->function.quantity_count;
    size_t count = refiner->mesh.point_count * (size_t)refiner->function.value_count;
    double *ranges = ARENA_ARRAY(arena, double, stride), magnitude = 0;
    for (size_t quantity = 0; quantity < stride; quantity++) {
        double low = INFINITY, high = -INFINITY;
        for (size_t i = quantity; i < count; i += stride) {
            low = isfinite(refiner->values[i]) ? min_double(low, refiner->values[i]) : low;
            high = isfinite(refiner->values[i]) ? max_double(high, refiner->values[i]) : high;
        }
        ranges[quantity] = high - low;
        magnitude = max_double(magnitude, max_double(-low, high));
    }
    for (size_t quantity = 0; quantity < stride; quantity++)
        ranges[quantity] = max_double(ranges[quantity], 1e-9 * magnitude);
    return ranges;
}

const double *mesh_refine(Arena *arena, const Domain *domain, Mesh *mesh, MeshFunction function,
                          double tolerance, size_t max_point_count) {
    size_t capacity = max_point_count > mesh->point_count ? max_point_count : mesh->point_count;
    Refiner refiner = {.domain = domain,
                       .function = function,
                       .mesh = *mesh,
                       .points = ARENA_ARRAY(arena, double, capacity *(size_t)domain->axis_count),
                       .values =
                           ARENA_ARRAY(arena, double, capacity *(size_t)function.value_count)};
    if (mesh->point_count == 0)
        return refiner.values;
    memcpy(refiner.points, mesh->points,
           mesh->point_count * (size_t)domain->axis_count * sizeof(double));
    refiner.mesh.points = refiner.points;
    bool ok =
        function.evaluate(function.context, mesh->point_count, refiner.points, refiner.values);
    refiner.ranges = compute_ranges(arena, &refiner);
    for (int round = 0;
         ok && round < MAX_ROUNDS && mesh->corner_count >= 2 && mesh->corner_count <= 4; round++) {
        size_t count = refiner.mesh.point_count;
        if (count == capacity || count == refiner.first_new_point)
            break;
        refiner.edges =
            mesh_collect_edges(&refiner.scratch, &refiner.mesh, refiner.first_new_point);
        // A round takes a third of the remaining points, so that singularities get many rounds.
        ok = add_midpoints(&refiner, tolerance, (capacity - count) / 3);
        mesh_split_edges(arena, domain, &refiner.mesh, &refiner.edges);
        refiner.first_new_point = (uint32_t)count;
        arena_free(&refiner.scratch);
    }
    *mesh = refiner.mesh;
    return ok ? refiner.values : nullptr;
}
