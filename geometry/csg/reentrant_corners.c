#include "geometry/csg/reentrant_corners.h"

#include "geometry/csg/curves/cubic.h"
#include "geometry/csg/shape.h"

#include <math.h>

enum { MAX_VERTICES = 64, RAYS = 360, CLEARANCE_STEPS = 256 };

// Smaller angles give only a weak singularity.
static const double MIN_INTERIOR_ANGLE = 1.15 * M_PI;

typedef struct {
    double items[MAX_VERTICES][2];
    unsigned count;
} Vertices;

static void list_vertices(const Shape *shape, Vertices *vertices) {
    if (shape->kind >= SHAPE_UNION) {
        list_vertices(shape->left, vertices);
        list_vertices(shape->right, vertices);
    }
    for (int i = 0; i < shape->piece_count; i++) {
        if (shape->pieces[i].starts_run && vertices->count < MAX_VERTICES)
            memcpy(vertices->items[vertices->count], shape->pieces[i].points[0].at,
                   sizeof *vertices->items);
        vertices->count += shape->pieces[i].starts_run;
    }
    bool box = shape->kind == SHAPE_BOX;
    for (int i = 0; i < (box ? 4 : shape->vertex_count); i++, vertices->count++)
        for (int k = 0; k < 2 && vertices->count < MAX_VERTICES; k++) {
            const double *corner = i >> k & 1 ? shape->b : shape->a;
            vertices->items[vertices->count][k] = box ? corner[k] : shape->vertices[2 * i + k];
        }
}

static bool is_inside(const Domain *plane, const double *from, double angle, double distance) {
    double point[] = {from[0] + distance * cos(angle), from[1] + distance * sin(angle)};
    return domain_contains(plane, point, 0);
}

static ReentrantCorner measure_corner(const Domain *plane, const double *position) {
    const Axis *axes = plane->axes;
    double size = hypot(axes[0].high - axes[0].low, axes[1].high - axes[1].low);
    ReentrantCorner corner = {.position = {position[0], position[1]}};
    double x = 0, y = 0;
    for (int ray = 0; ray < RAYS; ray++) {
        double angle = 2 * M_PI * (ray + 0.5) / RAYS;
        bool inside = is_inside(plane, position, angle, 1e-5 * size);
        corner.angle += inside * 2 * M_PI / RAYS;
        x += inside * cos(angle);
        y += inside * sin(angle);
    }
    if (hypot(x, y) < 0.5)
        return (ReentrantCorner){0};
    // Rounded to half a degree, so that the result is the same on every machine.
    double bisector = round(atan2(y, x) * RAYS / M_PI) * M_PI / RAYS;
    corner.bisector[0] = cos(bisector);
    corner.bisector[1] = sin(bisector);
    for (int step = 1; step <= CLEARANCE_STEPS; step++) {
        double distance = size * pow((double)step / CLEARANCE_STEPS, 2);
        if (is_inside(plane, position, bisector + M_PI, distance))
            break;
        corner.clearance = distance;
    }
    return corner;
}

ReentrantCorners domain_find_reentrant_corners(Arena *arena, const Domain *domain) {
    ReentrantCorners corners = {0};
    Vertices vertices = {0};
    if (domain->shape && domain->shape->dimension == 2)
        list_vertices(domain->shape, &vertices);
    Domain plane = {domain->axes, 2, 2, domain->shape};
    for (unsigned i = 0; i < vertices.count && vertices.count <= MAX_VERTICES; i++) {
        const double *position = vertices.items[i];
        bool is_duplicate = false;
        for (unsigned j = 0; j < i; j++)
            is_duplicate |=
                position[0] == vertices.items[j][0] && position[1] == vertices.items[j][1];
        ReentrantCorner corner = measure_corner(&plane, position);
        if (!is_duplicate && corner.angle > MIN_INTERIOR_ANGLE && corner.clearance > 0)
            ARENA_PUSH(arena, ReentrantCorner, corners.items, corners.count) = corner;
    }
    return corners;
}
