#include "geometry/hyperball_mesh.h"

#include "geometry/csg/hyperball.h"

// A domain with all but three of the hyperball's axes removed. It points into itself.
typedef struct {
    Domain domain;
    Shape ball;
    Axis axes[MAX_AXES];
    double at[MAX_AXES];
    int original_axes[MAX_AXES];
    AxisMask mesh_axes;
} ReducedDomain;

// False if `at` misses the hyperball along the removed axes.
static bool reduce_domain(const Domain *domain, AxisMask mesh_axes, const double *at,
                          ReducedDomain *reduced) {
    const Shape *ball = domain->shape;
    AxisMask ball_axes = first_axes(ball->dimension), kept = mesh_axes & ball_axes;
    for (int axis = 0; __builtin_popcountll(kept) < 3; axis++)
        kept |= axis_bit(axis);
    double radius = hyperball_create_section(ball, ~kept, at).radius;
    *reduced = (ReducedDomain){.ball = {SHAPE_ELLIPSOID, 3, .b = {radius, radius, radius}}};
    int count = 0;
    for (int axis = 0; axis < domain->axis_count; axis++) {
        if (ball_axes & ~kept & axis_bit(axis))
            continue;
        if (count < 3)
            reduced->ball.a[count] = ball->vertices[axis];
        reduced->mesh_axes |= mesh_axes & axis_bit(axis) ? axis_bit(count) : 0;
        reduced->axes[count] = domain->axes[axis];
        reduced->at[count] = at[axis];
        reduced->original_axes[count++] = axis;
    }
    reduced->domain =
        (Domain){reduced->axes, count, domain->space_count - ball->dimension + 3, &reduced->ball};
    return radius > 0;
}

static Mesh restore_axes(Arena *arena, const Domain *domain, const double *at,
                         const ReducedDomain *reduced, Mesh mesh) {
    size_t width = (size_t)domain->axis_count, reduced_width = (size_t)reduced->domain.axis_count;
    double *points = ARENA_ARRAY(arena, double, mesh.point_count *width);
    for (size_t i = 0; i < mesh.point_count; i++) {
        double *point = memcpy(points + i * width, at, width * sizeof *at);
        for (size_t axis = 0; axis < reduced_width; axis++)
            point[reduced->original_axes[axis]] = mesh.points[i * reduced_width + axis];
    }
    mesh.points = points;
    return mesh;
}

Mesh hyperball_create_mesh(Arena *arena, const Domain *domain, AxisMask axes, const double *at,
                           int resolution) {
    ReducedDomain reduced;
    if (!reduce_domain(domain, axes, at, &reduced))
        return (Mesh){.corner_count = 3};
    return restore_axes(
        arena, domain, at, &reduced,
        mesh_create(arena, &reduced.domain, reduced.mesh_axes, reduced.at, resolution));
}

Mesh hyperball_create_tetrahedra(Arena *arena, const Domain *domain, const double *at,
                                 size_t point_count) {
    ReducedDomain reduced;
    if (!reduce_domain(domain, first_axes(3), at, &reduced))
        return (Mesh){.corner_count = 4};
    return restore_axes(arena, domain, at, &reduced,
                        mesh_create_tetrahedra(arena, &reduced.domain, reduced.at, point_count));
}
