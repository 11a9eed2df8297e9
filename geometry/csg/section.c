#include "geometry/csg/section.h"

#include "geometry/csg/facets/facet_section.h"

void section_add(Arena *arena, Section *section, Chart chart) {
    ARENA_PUSH(arena, Chart, section->charts, section->chart_count) = chart;
}

static void add_point(Arena *arena, Section *section, const Selection *selection, Vec point) {
    PointClass point_class = selection_classify_point(selection, point);
    if (point_class.is_selected)
        section_add(arena, section,
                    (Chart){.kind = CHART_POINT, .face = point_class.face, .point = point});
}

static void add_arc(Arena *arena, Section *section, const Conic *curve, double from, double to,
                    const Face *face) {
    section_add(arena, section,
                (Chart){.kind = CHART_ARC,
                        .face = *face,
                        .along = interval_map_linear(from, to),
                        .curve = *curve});
}

static void add_line(Arena *arena, Section *section, const Selection *selection, Vec origin,
                     int axis) {
    const Solid *solid = selection->solid;
    Conic line = {.origin = origin, .a = vec_axis(axis)};
    int count = 0;
    Cut *cuts = solid->shape->surface ? solid_find_facet_cuts(arena, solid, origin, axis, &count)
                                      : solid_allocate_cuts(arena, solid);
    if (!solid->shape->surface)
        count = solid_find_cuts(solid, solid->surface_count, &line, solid->bounds.low.at[axis],
                                solid->bounds.high.at[axis], cuts);
    PointClass previous = {0};
    double start = 0;
    for (int i = 1; i + 1 < count; i++) {
        PointClass next = selection_classify_point(
            selection, curve_point(&line, generic_between(cuts[i].t, cuts[i + 1].t)));
        if (!previous.is_selected && !next.is_selected)
            add_point(arena, section, selection, curve_point(&line, cuts[i].t));
        if (point_classes_equal(&previous, &next))
            continue;
        if (previous.is_selected)
            add_arc(arena, section, &line, start, cuts[i].t, &previous.face);
        previous = next;
        start = cuts[i].t;
    }
}

// Classifies a point on each side of an arc, within the plane.
static void classify_sides(const Selection *selection, const Plane *plane, const Arc *arc,
                           PointClass sides[2]) {
    double t = generic_between(arc->from, arc->to);
    Vec point = curve_point(&arc->curve, t);
    Vec tangent = plane_components(plane, curve_tangent(&arc->curve, t));
    Vec across = vec_unit(plane_direction(plane, -tangent.y, tangent.x));
    // The offset grows as the angle between the surface and the plane falls.
    double slope = fabs(vec_dot(across, surface_normal(arc->surface, point)));
    double step = 4 * selection->solid->tolerance / max_double(slope, 1e-6);
    sides[0] = selection_classify_point(selection, vec_step(point, step, across));
    sides[1] = selection_classify_point(selection, vec_step(point, -step, across));
}

static void add_cells(Arena *arena, Section *section, const Selection *selection,
                      const Plane *plane, int first_edge) {
    if (first_edge == section->edge_count)
        return;
    Trapezoid *cells = nullptr;
    int count = arrangement_decompose(arena, plane, section->edges + first_edge,
                                      section->edge_count - first_edge, selection->solid->tolerance,
                                      &cells);
    for (int i = 0; i < count; i++) {
        Chart chart = chart_from_cell(&cells[i]);
        Vec probe;
        chart_map_point(&chart, (double[]){GENERIC_FRACTION, GENERIC_FRACTION}, &probe);
        PointClass point_class = selection_classify_point(selection, probe);
        chart.face = point_class.face;
        if (point_class.is_selected)
            section_add(arena, section, chart);
    }
}

// Corners that belong to a chart already.
typedef struct {
    Vec *points;
    int count;
} Corners;

static void add_isolated_point(Arena *arena, Section *section, const Selection *selection,
                               Corners *covered, Vec point) {
    if (!selection_classify_point(selection, point).is_selected)
        return;
    for (int i = 0; i < covered->count; i++)
        if (vec_distance(covered->points[i], point) < 1000 * selection->solid->tolerance)
            return;
    ARENA_PUSH(arena, Vec, covered->points, covered->count) = point;
    add_point(arena, section, selection, point);
}

// Adds the selected arcs that border no selected cell, and the points that end no selected arc.
static void add_isolated_parts(Arena *arena, Section *section, const Selection *selection,
                               const Plane *plane, const Arrangement *arrangement,
                               const bool *borders_cell) {
    Corners covered = {0}, uncovered = {0};
    for (int i = 0; i < arrangement->arc_count; i++) {
        const Arc *arc = &arrangement->arcs[i];
        if (arc->is_duplicate)
            continue;
        PointClass point_class = {.is_selected = true};
        if (!borders_cell[i]) {
            point_class = selection_classify_point(
                selection, curve_point(&arc->curve, generic_between(arc->from, arc->to)));
            if (point_class.is_selected)
                add_arc(arena, section, &arc->curve, arc->from, arc->to, &point_class.face);
        }
        Corners *ends = point_class.is_selected ? &covered : &uncovered;
        ARENA_PUSH(arena, Vec, ends->points, ends->count) = curve_point(&arc->curve, arc->from);
        ARENA_PUSH(arena, Vec, ends->points, ends->count) = curve_point(&arc->curve, arc->to);
    }
    for (int i = 0; i < uncovered.count; i++)
        add_isolated_point(arena, section, selection, &covered, uncovered.points[i]);
    for (int i = 0; i < arrangement->tangent_point_count; i++) {
        Vec tangent_point = arrangement->tangent_points[i];
        Vec neighbour = vec_step(tangent_point, 1e-3 * selection->solid->size,
                                 plane_direction(plane, 0.6, 0.8));
        if (!selection_classify_point(selection, neighbour).is_selected)
            add_isolated_point(arena, section, selection, &covered, tangent_point);
    }
}

typedef enum { FIND_EDGES, FIND_CELLS, FIND_ALL } SectionDetail;

static void add_plane(Arena *arena, Section *section, const Selection *selection,
                      const Plane *plane, SectionDetail detail) {
    const Solid *solid = selection->solid;
    const Bounds *window = selection->owner ? &selection->owner->bounds : &solid->bounds;
    Arrangement arrangement = solid->shape->surface
                                  ? arrangement_create_from_facets(arena, solid, plane)
                                  : arrangement_create(arena, solid, plane, window);
    section->limit_exceeded |= arrangement.limit_exceeded;
    if (arrangement.limit_exceeded)
        return;
    bool *borders_cell = ARENA_ARRAY(arena, bool, arrangement.arc_count);
    int first_edge = section->edge_count;
    for (int i = 0; i < arrangement.arc_count; i++) {
        if (arrangement.arcs[i].is_duplicate)
            continue;
        PointClass sides[2];
        classify_sides(selection, plane, &arrangement.arcs[i], sides);
        borders_cell[i] = sides[0].is_selected || sides[1].is_selected;
        if (!point_classes_equal(&sides[0], &sides[1]))
            ARENA_PUSH(arena, Arc, section->edges, section->edge_count) = arrangement.arcs[i];
    }
    if (detail != FIND_EDGES)
        add_cells(arena, section, selection, plane, first_edge);
    if (detail == FIND_ALL)
        add_isolated_parts(arena, section, selection, plane, &arrangement, borders_cell);
}

static Section create_face_section(Arena *arena, const Selection *selection, SectionDetail detail) {
    const Solid *solid = selection->solid;
    Section section = {0};
    Selection owned = *selection;
    for (int i = 0; i < solid->own_count && !section.limit_exceeded; i++) {
        owned.owner = &solid->surfaces[i];
        if (!owned.owner->round) {
            Plane plane = plane_through(owned.owner->origin, owned.owner->normal);
            add_plane(arena, &section, &owned, &plane, detail);
        } else if (detail == FIND_CELLS) {
            section_add_bands(arena, &section, &owned);
        }
    }
    return section;
}

Section section_of_faces(Arena *arena, const Selection *selection) {
    return create_face_section(arena, selection, FIND_CELLS);
}

Section section_of_flat_faces(Arena *arena, const Selection *selection) {
    return create_face_section(arena, selection, FIND_EDGES);
}

// The inside, or else the faces, or else the edges where two outlines meet.
static Section create_volume_section(Arena *arena, const Selection *selection) {
    Section section = {0};
    section_add_columns(arena, &section, selection);
    if (section.chart_count == 0 && !section.limit_exceeded)
        section = section_of_faces(arena, selection);
    if (section.chart_count == 0 && !section.limit_exceeded)
        section = create_face_section(arena, selection, FIND_ALL);
    return section;
}

Section section_create(Arena *arena, const Selection *selection, AxisMask fixed,
                       const double *values) {
    Vec origin = {0};
    int free_axes[3] = {0}, free_count = 0;
    for (int axis = 0; axis < solid_axis_count(selection->solid); axis++) {
        if (mask_has(fixed, axis))
            origin.at[axis] = values[axis];
        else
            free_axes[free_count++] = axis;
    }
    Section section = {0};
    Plane plane = {origin, vec_axis(free_axes[0]), vec_axis(free_axes[1])};
    bool is_faceted = free_count >= 2 && selection->solid->shape->surface;
    if (is_faceted && (free_count == 3 ||
                       (selection->clauses && selection->clauses[selection->clause].on_boundary)))
        section_add_facets(arena, &section, selection, fixed & first_axes(3));
    if (is_faceted && (free_count == 3 || section.chart_count > 0))
        return section;
    if (free_count == 0)
        add_point(arena, &section, selection, origin);
    else if (free_count == 1)
        add_line(arena, &section, selection, origin, free_axes[0]);
    else if (free_count == 2)
        add_plane(arena, &section, selection, &plane, FIND_ALL);
    else
        section = create_volume_section(arena, selection);
    return section;
}
