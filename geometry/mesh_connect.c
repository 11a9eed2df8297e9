// The charts of a 2D shape meet only along vertical lines. With the points sorted by x and then y,
// the hanging nodes of a vertical edge are therefore the indices between those of its ends.
#include "geometry/csg/arrangement.h"
#include "geometry/mesh.h"

#include <stdlib.h>
#include <string.h>

// Relative to the axis. At a vertical tangent, y has the square root of the rounding error of x.
static constexpr double X_TOLERANCE = 1e-10;
static constexpr double Y_TOLERANCE = 1e-7;

typedef struct {
    double x, y;
    uint32_t index;
} SortedPoint;

static int compare_points(const void *left, const void *right) {
    const SortedPoint *a = left, *b = right;
    return a->x != b->x ? compare_doubles(&a->x, &b->x) : compare_doubles(&a->y, &b->y);
}

// Values of x within the tolerance become equal.
static SortedPoint *sort_points(Arena *arena, const Domain *domain, const Mesh *mesh) {
    SortedPoint *sorted = ARENA_ARRAY(arena, SortedPoint, mesh->point_count);
    for (size_t i = 0; i < mesh->point_count; i++) {
        const double *point = mesh->points + i * (size_t)domain->axis_count;
        sorted[i] = (SortedPoint){point[0], point[1], (uint32_t)i};
    }
    qsort(sorted, mesh->point_count, sizeof *sorted, compare_points);
    double tolerance = X_TOLERANCE * (domain->axes[0].high - domain->axes[0].low);
    for (size_t i = 1; i < mesh->point_count; i++)
        if (sorted[i].x - sorted[i - 1].x <= tolerance)
            sorted[i].x = sorted[i - 1].x;
    qsort(sorted, mesh->point_count, sizeof *sorted, compare_points);
    return sorted;
}

typedef struct {
    Arena *arena;
    const double *xs; // of the merged points
    uint32_t *corners;
    size_t corner_count;
} CornerList;

static void push_triangle(CornerList *list, uint32_t a, uint32_t b, uint32_t c) {
    const uint32_t corners[] = {a, b, c};
    for (int i = 0; i < 3; i++)
        ARENA_PUSH(list->arena, uint32_t, list->corners, list->corner_count) = corners[i];
}

// Adds a fan with one triangle for each part of the vertical edge, if there is one.
static void add_triangle(CornerList *list, const uint32_t corners[3]) {
    for (int i = 0; i < 3; i++) {
        uint32_t from = corners[i], to = corners[(i + 1) % 3], apex = corners[(i + 2) % 3];
        if (list->xs[from] != list->xs[to])
            continue;
        while (from != to && list->xs[apex] != list->xs[to]) {
            uint32_t next = from < to ? from + 1 : from - 1;
            push_triangle(list, from, next, apex);
            from = next;
        }
        return;
    }
    push_triangle(list, corners[0], corners[1], corners[2]);
}

Mesh mesh_connect(Arena *arena, const Domain *domain, Mesh mesh) {
    if (mesh.corner_count != 3 || !domain->shape)
        return mesh;
    size_t width = (size_t)domain->axis_count, count = 0;
    const SortedPoint *sorted = sort_points(arena, domain, &mesh);
    double tolerance = Y_TOLERANCE * (domain->axes[1].high - domain->axes[1].low);
    uint32_t *merged = ARENA_ARRAY(arena, uint32_t, mesh.point_count);
    double *points = ARENA_ARRAY(arena, double, mesh.point_count *width);
    double *xs = ARENA_ARRAY(arena, double, mesh.point_count);
    for (size_t i = 0; i < mesh.point_count; i++) {
        if (i == 0 || sorted[i].x != sorted[i - 1].x || sorted[i].y - sorted[i - 1].y > tolerance) {
            memcpy(points + count * width, mesh.points + sorted[i].index * width,
                   width * sizeof *points);
            xs[count++] = sorted[i].x;
        }
        merged[sorted[i].index] = (uint32_t)count - 1;
    }
    CornerList list = {.arena = arena, .xs = xs};
    for (size_t i = 0; i < mesh.cell_count; i++) {
        const uint32_t *cell = mesh.cells + 3 * i;
        add_triangle(&list, (uint32_t[]){merged[cell[0]], merged[cell[1]], merged[cell[2]]});
    }
    mesh.points = points;
    mesh.point_count = count;
    mesh.cells = list.corners;
    mesh.cell_count = list.corner_count / 3;
    return mesh;
}
