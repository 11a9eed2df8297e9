#include "geometry/csg/arrangement.h"

static bool is_parallel_plane(const Plane *plane, const Quadric *surface) {
    return !surface->round && vec_length(plane_components(plane, surface->normal)) < 1e-12;
}

static Vec project_onto_plane(const Plane *plane, Vec point) {
    Vec foot = plane_coordinates(plane, point);
    return plane_point(plane, foot.x, foot.y);
}

// Traces that are parallel lines, found on a transversal in the direction (x, y).
static int find_line_traces(const Plane *plane, const Quadric *surface, double x, double y,
                            double tolerance, Conic *traces) {
    Conic transversal = {.origin = project_onto_plane(plane, surface->origin),
                         .a = vec_unit(plane_direction(plane, x, y))};
    double t[MAX_CROSSINGS];
    int count = curve_intersect_surface(&transversal, surface, tolerance, t);
    for (int i = 0; i < count; i++)
        traces[i] = (Conic){.origin = curve_point(&transversal, t[i]),
                            .a = vec_unit(plane_direction(plane, -y, x))};
    return count;
}

int plane_intersect_surface(const Plane *plane, const Quadric *surface, double tolerance,
                            Conic traces[2]) {
    if (is_parallel_plane(plane, surface))
        return 0;
    if (!surface->round) {
        Vec normal = plane_components(plane, surface->normal);
        return find_line_traces(plane, surface, normal.x, normal.y, tolerance, traces);
    }
    if (surface->cubic) {
        traces[0] = (Conic){.cubic = surface->cubic};
        return 1;
    }
    // Scaled so that the surface has radius 1, the plane is start + x p + y q.
    Vec foot = project_onto_plane(plane, surface->origin);
    Vec start = surface_scaled(surface, vec_minus(foot, surface->origin));
    Vec p = surface_scaled(surface, plane->across), q = surface_scaled(surface, plane->up);
    Vec normal = vec_cross(p, q);
    double pp = vec_dot(p, p), pq = vec_dot(p, q), qq = vec_dot(q, q), area = vec_length(normal);
    if (area < 1e-10 * (pp + qq))
        return pp > qq ? find_line_traces(plane, surface, pp, pq, tolerance, traces)
                       : find_line_traces(plane, surface, pq, qq, tolerance, traces);

    double level = fabs(vec_dot(start, normal)) / area, gap = (level - 1) * surface->radius;
    if (gap > tolerance)
        return 0;
    double size = gap > -tolerance ? 0 : sqrt((1 - level) * (1 + level));
    double reach = size * sqrt(qq) / area;
    Vec shift = plane_direction(plane, vec_dot(vec_cross(q, start), normal),
                                vec_dot(vec_cross(start, p), normal));
    traces[0] = (Conic){true, vec_step(foot, 1 / (area * area), shift),
                        plane_direction(plane, reach, -reach * pq / qq),
                        plane_direction(plane, 0, size / sqrt(qq)), nullptr};
    return 1;
}

// The range of a line within bounds. They are exact along its main axis, and allow for rounding
// along the others.
static bool clip_line(const Conic *line, const Bounds *bounds, double tolerance, double *from,
                      double *to) {
    *from = -INFINITY;
    *to = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        double margin = axis == vec_main_axis(line->a) ? 0 : tolerance, rate = line->a.at[axis];
        double low = bounds->low.at[axis] - margin - line->origin.at[axis];
        double high = bounds->high.at[axis] + margin - line->origin.at[axis];
        if (low > high || (rate == 0 && (low > 0 || high < 0)))
            return false;
        if (rate != 0) {
            *from = max_double(*from, (rate > 0 ? low : high) / rate);
            *to = min_double(*to, (rate > 0 ? high : low) / rate);
        }
    }
    return *to - *from >= -tolerance;
}

typedef struct {
    Arena *arena;
    const Solid *solid;
    const Plane *plane;
    Cut *cuts;
    Arrangement arrangement;
} ArrangementBuilder;

static bool is_on_earlier_surface(const ArrangementBuilder *builder, const Quadric *surface,
                                  Vec point) {
    for (const Quadric *other = builder->solid->surfaces; other < surface; other++)
        if (surface_contains_point(other, builder->solid->tolerance, point) &&
            !is_parallel_plane(builder->plane, other))
            return true;
    return false;
}

static void add_run(ArrangementBuilder *builder, const Quadric *surface, const Conic *curve,
                    double from, double to) {
    const Solid *solid = builder->solid;
    Arrangement *arrangement = &builder->arrangement;
    int cut_count = solid_find_cuts(solid, solid->surface_count, curve, from, to, builder->cuts);
    for (int i = 0; i + 1 < cut_count; i++) {
        Arc arc = {*curve,  builder->cuts[i].t,     builder->cuts[i + 1].t,
                   surface, arrangement->run_count, false};
        Vec probe = curve_point(curve, generic_between(arc.from, arc.to));
        if (!surface_contains_point(surface, solid->tolerance, probe))
            continue;
        arc.is_duplicate = is_on_earlier_surface(builder, surface, probe);
        ARENA_PUSH(builder->arena, Arc, arrangement->arcs, arrangement->arc_count) = arc;
    }
    arrangement->run_count++;
    arrangement->limit_exceeded = arrangement->arc_count > solid->arc_limit;
}

static void add_tangent_point(ArrangementBuilder *builder, Vec point) {
    ARENA_PUSH(builder->arena, Vec, builder->arrangement.tangent_points,
               builder->arrangement.tangent_point_count) = point;
}

static void add_trace(ArrangementBuilder *builder, const Quadric *surface, const Conic *curve) {
    double tolerance = builder->solid->tolerance, from = 0, to = 0;
    Bounds bounds = bounds_intersection(surface->bounds, builder->solid->bounds);
    if (curve->cubic) {
        add_run(builder, surface, curve, 0, 1);
    } else if (curve->round && vec_length(curve->a) == 0) {
        add_tangent_point(builder, curve->origin);
    } else if (curve->round) {
        add_run(builder, surface, curve, 0, M_PI);
        add_run(builder, surface, curve, M_PI, 2 * M_PI);
    } else if (clip_line(curve, &bounds, tolerance, &from, &to)) {
        if (to - from > tolerance)
            add_run(builder, surface, curve, from, to);
        else
            add_tangent_point(builder, curve_point(curve, from));
    }
}

Arrangement arrangement_create(Arena *arena, const Solid *solid, const Plane *plane,
                               const Bounds *window) {
    ArrangementBuilder builder = {arena, solid, plane, solid_allocate_cuts(arena, solid), {0}};
    for (int i = 0; i < solid->surface_count && !builder.arrangement.limit_exceeded; i++) {
        const Quadric *surface = &solid->surfaces[i];
        if (bounds_gap(&surface->bounds, window) > solid->tolerance)
            continue;
        Conic traces[2];
        int count = plane_intersect_surface(plane, surface, solid->tolerance, traces);
        for (int j = 0; j < count; j++)
            add_trace(&builder, surface, &traces[j]);
    }
    return builder.arrangement;
}
