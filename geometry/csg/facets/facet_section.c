#include "geometry/csg/facets/facet_section.h"

#include "geometry/csg/facets/boolean.h"
#include "geometry/csg/facets/tessellation.h"

#include <stdlib.h>

Solid *solid_create_faceted(Arena *arena, const Solid *solid) {
    Solid *faceted = solid_create(arena, shape_tessellate(arena, solid->shape));
    faceted->surface_count = solid->surface_count - solid->own_count;
    for (int i = 0, count = 0; i < faceted->surface_count; i++)
        ARENA_PUSH(arena, Quadric, faceted->surfaces, count) =
            solid->surfaces[solid->own_count + i];
    return faceted;
}

static bool lies_in_face(const SurfaceTriangle *triangle, const Quadric *face, double tolerance) {
    Bounds bounds = triangle_get_bounds(triangle);
    bool is_coplanar = !face->round && bounds_gap(&bounds, &face->bounds) <= tolerance;
    for (int i = 0; i < 3 && is_coplanar; i++)
        is_coplanar = fabs(surface_distance(face, triangle->corners[i])) <= tolerance;
    return is_coplanar;
}

// Splits the triangle along the edges of outlines that cover a part of it. `meshes` caches the
// tessellation for each of the solid's surfaces.
static TriangleArray split_by_outlines(Arena *arena, const Solid *solid,
                                       const SurfaceTriangle *triangle,
                                       const TriangleSurface **meshes) {
    const TriangleSurface *cutters[MAX_INCIDENT_FACES];
    int count = 0;
    for (int i = 0; i < solid->surface_count && count < MAX_INCIDENT_FACES; i++) {
        const Quadric *face = &solid->surfaces[i];
        if (face->primitive->dimension == 2 || !lies_in_face(triangle, face, solid->tolerance))
            continue;
        meshes[i] = meshes[i] ? meshes[i] : primitive_tessellate(arena, face->primitive);
        cutters[count++] = meshes[i];
    }
    // An imported outline can cover a part of a large triangle of a primitive.
    for (int i = 0; i < solid->import_count && count < MAX_INCIDENT_FACES && !triangle->label; i++)
        cutters[count++] = solid->imports[i];
    TriangleArray fragments = {0};
    if (count > 0)
        triangle_split(arena, triangle, cutters, count, solid->tolerance, &fragments);
    return fragments;
}

static TriangleList select_triangles(Arena *arena, const Selection *selection, AxisMask fixed) {
    const Solid *solid = selection->solid;
    const TriangleSurface *surface = solid->shape->surface;
    const TriangleSurface **meshes =
        ARENA_ARRAY(arena, const TriangleSurface *, solid->surface_count);
    TriangleList selected = {0};
    int axis = fixed ? __builtin_ctzll(fixed) : -1;
    for (const SurfaceTriangle *it = surface->triangles;
         it < surface->triangles + surface->triangle_count; it++) {
        if (axis >= 0 &&
            fabs(it->corners[0].at[axis] - selection->coordinates[axis]) > solid->tolerance)
            continue;
        TriangleArray fragments = split_by_outlines(arena, solid, it, meshes);
        const SurfaceTriangle *parts = fragments.count ? fragments.items : it;
        for (int i = 0; i == 0 || i < fragments.count; i++)
            if (selection_contains_triangle(selection, &parts[i]))
                ARENA_PUSH(arena, const SurfaceTriangle *, selected.items, selected.count) =
                    &parts[i];
    }
    return selected;
}

static bool is_inside_selected(const Selection *selection) {
    const TriangleSurface *surface = selection->solid->shape->surface;
    const SurfaceTriangle *triangle = surface->triangles;
    Vec start = triangle_map_square(triangle, 0, GENERIC_FRACTION, GENERIC_FRACTION);
    Vec inward = vec_scale(-1, vec_unit(triangle_get_area_vector(triangle)));
    start = vec_step(start, selection->solid->tolerance, inward);
    double depth = triangle_surface_cast_ray(surface, start, inward).exit_distance;
    return selection_classify_point(selection, vec_step(start, GENERIC_FRACTION * depth, inward))
        .is_selected;
}

void section_add_facets(Arena *arena, Section *section, const Selection *selection,
                        AxisMask fixed) {
    const Shape *shape = selection->solid->shape;
    Chart chart = {.kind = CHART_FACETED_SOLID, .solid = selection->solid};
    if (shape->surface->triangle_count == 0)
        return;
    if (!fixed && is_inside_selected(selection)) {
        chart.facets = facet_chart_create_solid(arena, shape->surface);
    } else {
        TriangleList triangles = select_triangles(arena, selection, fixed);
        if (triangles.count == 0)
            return;
        chart.kind = CHART_FACETS;
        chart.face = (Face){{.round = true, .primitive = shape, .index = -1}, 1};
        chart.facets = facet_chart_create_surface(arena, shape->surface, triangles);
    }
    section_add(arena, section, chart);
}

// The planes are normal to an axis.
Arrangement arrangement_create_from_facets(Arena *arena, const Solid *solid, const Plane *plane) {
    const TriangleSurface *surface = solid->shape->surface;
    Vec normal = vec_cross(plane->across, plane->up);
    int axis = vec_main_axis(normal);
    Bounds slab = solid->bounds;
    slab.low.at[axis] = plane->origin.at[axis] - solid->tolerance;
    slab.high.at[axis] = plane->origin.at[axis] + solid->tolerance;
    TriangleList near = triangle_surface_find_in_box(arena, surface, slab);
    Arrangement arrangement = {.arcs = ARENA_ARRAY(arena, Arc, near.count)};
    for (int i = 0; i < near.count; i++) {
        Vec ends[2];
        if (!triangle_intersect_plane(near.items[i], plane->origin, normal, solid->tolerance, ends))
            continue;
        ends[0].at[axis] = ends[1].at[axis] = plane->origin.at[axis];
        Quadric face = primitive_face(solid->shape, (int)(near.items[i] - surface->triangles));
        arrangement.arcs[arrangement.arc_count++] =
            (Arc){.curve = {.origin = ends[0], .a = vec_unit(vec_minus(ends[1], ends[0]))},
                  .to = vec_distance(ends[0], ends[1]),
                  .surface = ARENA_COPY(arena, Quadric, &face, 1),
                  .run = arrangement.run_count++};
    }
    // An edge in the plane comes from both of its triangles.
    for (int i = 0; i < arrangement.arc_count; i++) {
        Arc *arc = &arrangement.arcs[i];
        Vec probe = curve_point(&arc->curve, GENERIC_FRACTION * arc->to);
        for (int j = 0; j < i && !arc->is_duplicate; j++) {
            const Arc *other = &arrangement.arcs[j];
            arc->is_duplicate =
                fabs(other->to - arc->to) <= 2 * solid->tolerance &&
                bounds_distance(&other->surface->bounds, probe) <= solid->tolerance &&
                vec_distance(curve_point(&other->curve, other->to / 2),
                             curve_point(&arc->curve, arc->to / 2)) <= 2 * solid->tolerance;
        }
    }
    return arrangement;
}

static int compare_cuts(const void *a, const void *b) {
    return compare_doubles(&((const Cut *)a)->t, &((const Cut *)b)->t);
}

Cut *solid_find_facet_cuts(Arena *arena, const Solid *solid, Vec origin, int axis, int *count) {
    Bounds line = bounds_expand((Bounds){origin, origin}, solid->tolerance / 2);
    line.low.at[axis] = solid->bounds.low.at[axis];
    line.high.at[axis] = solid->bounds.high.at[axis];
    TriangleList near = triangle_surface_find_in_box(arena, solid->shape->surface, line);
    Cut *cuts = ARENA_ARRAY(arena, Cut, near.count + 2);
    int total = 0;
    cuts[total++].t = line.low.at[axis];
    cuts[total++].t = line.high.at[axis];
    for (int i = 0; i < near.count; i++) {
        Vec normal = vec_unit(triangle_get_area_vector(near.items[i]));
        if (fabs(normal.at[axis]) > 1e-6)
            cuts[total++].t =
                vec_dot(vec_minus(near.items[i]->corners[0], origin), normal) / normal.at[axis];
    }
    qsort(cuts, (size_t)total, sizeof *cuts, compare_cuts);
    *count = 1;
    for (int i = 1; i < total; i++)
        if (cuts[i].t - cuts[*count - 1].t > 4 * solid->tolerance)
            cuts[(*count)++] = cuts[i];
    return cuts;
}
