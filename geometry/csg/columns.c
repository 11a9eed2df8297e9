// Decomposes a 3D shape into columns. The projections of its edges and silhouettes divide the xy
// plane into cells over which its thickness is smooth. Intersections of a cylinder with another
// curved face are not conics and are omitted; they leave only a kink in the thickness.
#include "geometry/csg/section.h"

static void add_projected_surface(Arena *arena, Solid *projection, Quadric surface) {
    ARENA_PUSH(arena, Quadric, projection->surfaces, projection->surface_count) = surface;
}

static void add_segment(Arena *arena, Solid *projection, Vec start, Vec end) {
    if (hypot(end.x - start.x, end.y - start.y) > projection->tolerance)
        add_projected_surface(arena, projection, segment_surface(start, end));
}

static void add_ellipse(Arena *arena, Solid *projection, const Conic *ellipse) {
    Vec centre = vec_from(ellipse->origin.at, 2);
    Vec a = vec_from(ellipse->a.at, 2), b = vec_from(ellipse->b.at, 2);
    double area = vec_cross(a, b).z, length = sqrt(vec_dot(a, a) + vec_dot(b, b));
    if (length <= projection->tolerance)
        return;
    if (fabs(area) < 1e-7 * length * length) {
        Vec reach = vec_scale(length, vec_unit(vec_length(a) > vec_length(b) ? a : b));
        add_segment(arena, projection, vec_minus(centre, reach), vec_step(centre, 1, reach));
        return;
    }
    Vec reach = vec(hypot(a.x, b.x), hypot(a.y, b.y), INFINITY);
    add_projected_surface(
        arena, projection,
        (Quadric){.round = true,
                  .origin = centre,
                  .rows = {vec(b.y / area, -b.x / area, 0), vec(-a.y / area, a.x / area, 0)},
                  .radius = fabs(area) / length,
                  .bounds = bounds_around(centre, reach)});
}

static void add_silhouette(Arena *arena, Solid *projection, const Quadric *surface) {
    const Shape *shape = surface->primitive;
    Vec start = surface->origin,
        end = shape->kind == SHAPE_CYLINDER ? vec_from(shape->b, 3) : start;
    Vec side = vec(start.y - end.y, end.x - start.x, 0);
    double radius = surface->radius;
    if (vec_length(side) <= projection->tolerance) {
        add_ellipse(arena, projection,
                    &(Conic){true, start, vec(radius, 0, 0), vec(0, radius, 0), nullptr});
        return;
    }
    side = vec_scale(radius, vec_unit(side));
    for (int sign = -1; sign <= 1; sign += 2)
        add_segment(arena, projection, vec_step(start, sign, side), vec_step(end, sign, side));
}

static bool is_ball(const Quadric *surface) {
    return surface->primitive->kind == SHAPE_ELLIPSOID;
}

static void add_ball_intersection(Arena *arena, Solid *projection, const Quadric *a,
                                  const Quadric *b) {
    double distance = vec_distance(a->origin, b->origin);
    if (distance <= projection->tolerance)
        return;
    Vec direction = vec_unit(vec_minus(b->origin, a->origin));
    double along = (distance + (a->radius - b->radius) * (a->radius + b->radius) / distance) / 2;
    Plane plane = plane_through(vec_step(a->origin, along, direction), direction);
    Conic circles[2];
    if (plane_intersect_surface(&plane, a, projection->tolerance, circles))
        add_ellipse(arena, projection, &circles[0]);
}

static Solid project_edges(Arena *arena, const Solid *solid, const Section *faces) {
    Solid projection = {
        .bounds = solid->bounds, .tolerance = solid->tolerance, .arc_limit = solid->arc_limit};
    projection.bounds.low.z = projection.bounds.high.z = 0;
    for (int i = 0; i < solid->own_count; i++) {
        const Quadric *surface = &solid->surfaces[i];
        if (surface->round)
            add_silhouette(arena, &projection, surface);
        for (int j = 0; j < i && is_ball(surface); j++)
            if (is_ball(&solid->surfaces[j]))
                add_ball_intersection(arena, &projection, surface, &solid->surfaces[j]);
    }
    for (int i = 0; i < faces->edge_count; i++) {
        const Arc *edge = &faces->edges[i];
        if (edge->curve.round)
            add_ellipse(arena, &projection, &edge->curve);
        else
            add_segment(arena, &projection, curve_point(&edge->curve, edge->from),
                        curve_point(&edge->curve, edge->to));
    }
    return projection;
}

static Chart create_column(const Solid *solid, const Trapezoid *cell) {
    enum { PROBES = 5 };
    Chart chart = chart_from_cell(cell);
    int layer_count = 0;
    bool round = false;
    for (int i = 0; i < PROBES * PROBES; i++) {
        int row = i / PROBES, column = i % PROBES;
        double cube[] = {(row + GENERIC_FRACTION) / PROBES, (column + GENERIC_FRACTION) / PROBES};
        Vec point;
        chart_map_point(&chart, cube, &point);
        ZInterval layers[MAX_LAYER_CUTS];
        int count = solid_find_z_intervals(solid, point.x, point.y, layers);
        layer_count = count > layer_count ? count : layer_count;
        for (int j = 0; j < count; j++)
            round |= layers[j].round;
    }
    if (round)
        chart.along = interval_map_cosine(cell->left, cell->right, cell->left, cell->right);
    chart.kind = CHART_COLUMN;
    chart.solid = solid;
    chart.is_cosine_across = round;
    chart.layer = ALL_LAYERS;
    chart.layer_count = layer_count;
    return chart;
}

static bool inside_is_selected(const Selection *selection, const Chart *column) {
    double cube[3];
    Vec point;
    return chart_find_anchor(column, cube) && chart_map_point(column, cube, &point) > 0 &&
           selection_classify_point(selection, point).is_selected;
}

static bool selects_faces_only(const Selection *selection) {
    const Clause *clause = selection->clauses ? &selection->clauses[selection->clause] : nullptr;
    return clause && clause->on_boundary && selection->domain->space_count == 3;
}

void section_add_columns(Arena *arena, Section *section, const Selection *selection) {
    if (selects_faces_only(selection))
        return;
    const Solid *solid = selection->solid;
    const Plane plane = {.across = vec_axis(0), .up = vec_axis(1)};
    Arena scratch = {0};
    Section faces = section_of_flat_faces(&scratch, &(Selection){.solid = solid});
    Solid projection = project_edges(&scratch, solid, &faces);
    Arrangement arrangement = arrangement_create(&scratch, &projection, &plane, &projection.bounds);
    section->limit_exceeded = faces.limit_exceeded || arrangement.limit_exceeded;
    // A duplicate segment is kept, since it may be longer than the earlier one.
    int arc_count = 0;
    for (int i = 0; i < arrangement.arc_count && !section->limit_exceeded; i++)
        if (!arrangement.arcs[i].is_duplicate || !arrangement.arcs[i].curve.round)
            arrangement.arcs[arc_count++] = arrangement.arcs[i];
    Trapezoid *cells = nullptr;
    int count = arrangement_decompose(&scratch, &plane, arrangement.arcs, arc_count,
                                      solid->tolerance, &cells);
    for (int i = 0; i < count; i++) {
        Chart column = create_column(solid, &cells[i]);
        if (column.layer_count > 0 && inside_is_selected(selection, &column))
            section_add(arena, section, column);
    }
    arena_free(&scratch);
}
