// Decomposes a spherical or cylindrical face into bands. The fibres are swept by angle, and a band
// ends where the surfaces that bound their selected ranges change.
#include "geometry/csg/section.h"

#include <stdlib.h>

#include "support/random.h"

enum { UNIFORM_ANGLE_COUNT = 16, PROBE_CURVE_COUNT = 8, MAX_FIBRES = 20000 };

static const double ANGLE_TOLERANCE = 1e-9;

typedef struct {
    Cut lower, upper;
    int sign; // of the face
} Range;

typedef struct {
    Arena *arena;
    const Selection *selection;
    double end; // of the angles
    Cut *cuts;
    Range *ranges; // of the latest fibre
    int range_count;
    double *angles;
    int angle_count;
    double *breakpoints;
    int breakpoint_count, fibre_count;
} Sweep;

// The sign of the owner's face at a selected point, and else 0.
static int get_selected_sign(const Selection *selection, Vec point) {
    PointClass point_class = selection_classify_point(selection, point);
    if (!point_class.is_selected)
        return 0;
    Vec own = surface_normal(selection->owner, point);
    return vec_dot(face_normal(&point_class.face, point), own) < 0 ? -1 : 1;
}

static void find_ranges(Sweep *sweep, double angle) {
    const Solid *solid = sweep->selection->solid;
    Fibre fibre = surface_get_fibre(sweep->selection->owner, angle);
    const Cut *cuts = sweep->cuts;
    int count =
        solid_find_cuts(solid, solid->surface_count, &fibre.curve, 0, fibre.end, sweep->cuts);
    int previous = 0;
    sweep->range_count = 0;
    sweep->fibre_count++;
    for (int i = 0; i + 1 < count; i++) {
        Vec probe = curve_point(&fibre.curve, generic_between(cuts[i].t, cuts[i + 1].t));
        int sign = get_selected_sign(sweep->selection, probe);
        if (sign && sign == previous)
            sweep->ranges[sweep->range_count - 1].upper = cuts[i + 1];
        else if (sign)
            sweep->ranges[sweep->range_count++] = (Range){cuts[i], cuts[i + 1], sign};
        previous = sign;
    }
}

static Random hash_cut(Random hash, const Solid *solid, const Cut *cut) {
    uint64_t surface = cut->surface ? (uint64_t)(cut->surface - solid->surfaces) + 1 : 0;
    return random_branch(hash, surface * 64 + (uint64_t)(cut->root * 8 + cut->root_count));
}

// A hash of the surfaces that bound the fibre's ranges. It is constant within a band.
static uint64_t compute_signature(Sweep *sweep, double angle) {
    find_ranges(sweep, angle);
    Random hash = {0};
    for (int i = 0; i < sweep->range_count; i++) {
        hash = hash_cut(hash, sweep->selection->solid, &sweep->ranges[i].lower);
        hash = hash_cut(hash, sweep->selection->solid, &sweep->ranges[i].upper);
    }
    return hash.state;
}

static void add_breakpoint(Sweep *sweep, double angle) {
    ARENA_PUSH(sweep->arena, double, sweep->breakpoints, sweep->breakpoint_count) = angle;
}

static void bisect_breakpoints(Sweep *sweep, double low, uint64_t low_signature, double high,
                               uint64_t high_signature) {
    if (low_signature == high_signature)
        return;
    double middle = (low + high) / 2;
    if (high - low < (sweep->fibre_count < MAX_FIBRES ? ANGLE_TOLERANCE : 1e-3)) {
        add_breakpoint(sweep, middle);
        return;
    }
    uint64_t middle_signature = compute_signature(sweep, middle);
    bisect_breakpoints(sweep, low, low_signature, middle, middle_signature);
    bisect_breakpoints(sweep, middle, middle_signature, high, high_signature);
}

static void add_angle(Sweep *sweep, double angle) {
    ARENA_PUSH(sweep->arena, double, sweep->angles, sweep->angle_count) = angle;
}

// The fibre that lies in this direction from the face's centre or axis.
static void add_direction(Sweep *sweep, Vec direction) {
    const Quadric *owner = sweep->selection->owner;
    Vec scaled = surface_scaled(owner, direction);
    if (owner->primitive->kind == SHAPE_CYLINDER)
        add_angle(sweep, M_PI + atan2(-scaled.y, -scaled.x));
    else
        add_angle(sweep, atan2(hypot(scaled.x, scaled.y), scaled.z));
}

static void add_curve_intersections(Sweep *sweep, const Conic *probe_curve) {
    const Quadric *owner = sweep->selection->owner;
    double t[MAX_CROSSINGS];
    int count = curve_intersect_surface(probe_curve, owner, sweep->selection->solid->tolerance, t);
    for (int i = 0; i < count; i++)
        add_direction(sweep, vec_minus(curve_point(probe_curve, t[i]), owner->origin));
}

static Vec get_cylinder_axis(const Quadric *surface) {
    return vec_cross(surface->rows[0], surface->rows[1]);
}

// Adds angles at which `other` intersects this face, so that the sweep cannot miss a small patch.
static void add_surface_intersections(Sweep *sweep, const Quadric *other) {
    const Solid *solid = sweep->selection->solid;
    const Quadric *owner = sweep->selection->owner;
    Vec nearest = surface_normal(other, owner->origin);
    if (other->round && other->rows[2].z == 0 && owner->rows[2].z == 0)
        nearest = vec_cross(get_cylinder_axis(owner), get_cylinder_axis(other));
    add_direction(sweep, nearest);
    add_direction(sweep, vec_scale(-1, nearest));
    for (int i = 0; other->round && other->primitive->dimension == 3 && i < PROBE_CURVE_COUNT;
         i++) {
        Fibre probe_curve =
            surface_get_fibre(other, 2 * M_PI * (i + GENERIC_FRACTION) / PROBE_CURVE_COUNT);
        add_curve_intersections(sweep, &probe_curve.curve);
    }
    if (other->round)
        return;
    Plane plane = plane_through(other->origin, other->normal);
    for (int i = 0; i < solid->surface_count; i++) {
        const Quadric *third = &solid->surfaces[i];
        Conic edges[2];
        if (third == owner || bounds_gap(&third->bounds, &owner->bounds) > solid->tolerance ||
            bounds_gap(&third->bounds, &other->bounds) > solid->tolerance)
            continue;
        for (int j = plane_intersect_surface(&plane, third, solid->tolerance, edges); j-- > 0;)
            add_curve_intersections(sweep, &edges[j]);
    }
}

static void choose_angles(Sweep *sweep) {
    const Solid *solid = sweep->selection->solid;
    const Quadric *owner = sweep->selection->owner;
    for (int i = 0; i <= UNIFORM_ANGLE_COUNT; i++)
        add_angle(sweep, sweep->end * i / UNIFORM_ANGLE_COUNT);
    for (int i = 0; i < solid->surface_count; i++) {
        const Quadric *other = &solid->surfaces[i];
        if (other->primitive != owner->primitive &&
            bounds_gap(&other->bounds, &owner->bounds) <= solid->tolerance)
            add_surface_intersections(sweep, other);
    }
    qsort(sweep->angles, (size_t)sweep->angle_count, sizeof(double), compare_doubles);
}

// Samples each side of every candidate angle, since the signature often changes exactly there.
static void sweep_angles(Sweep *sweep) {
    double previous = NAN;
    uint64_t previous_signature = 0;
    add_breakpoint(sweep, 0);
    for (int i = 0; i + 1 < sweep->angle_count; i++) {
        double low = sweep->angles[i], width = sweep->angles[i + 1] - low;
        for (int side = 0; width > 1e-7 && side < 2; side++) {
            double angle = low + width * (side ? 0.9999 : 0.0001);
            uint64_t signature = compute_signature(sweep, angle);
            if (!isnan(previous))
                bisect_breakpoints(sweep, previous, previous_signature, angle, signature);
            previous = angle;
            previous_signature = signature;
        }
    }
    add_breakpoint(sweep, sweep->end);
}

// Where the owner is tangent to another face, a thin band is misclassified as boundary. Removes
// each side that has only such bands.
static void remove_tangent_bands(Section *section, int first, const Selection *selection) {
    double min_width = 8 * sqrt(selection->solid->tolerance / selection->owner->radius);
    bool wide[2] = {false, false};
    for (int i = first; i < section->chart_count; i++) {
        const Chart *band = &section->charts[i];
        wide[band->face.sign > 0] |=
            (band->along.is_cosine ? 2 * band->along.reach : band->along.length) > min_width;
    }
    int count = first;
    for (int i = first; i < section->chart_count; i++)
        if (wide[section->charts[i].face.sign > 0])
            section->charts[count++] = section->charts[i];
    section->chart_count = count;
}

void section_add_bands(Arena *arena, Section *section, const Selection *selection) {
    const Solid *solid = selection->solid;
    Arena scratch = {0};
    Sweep sweep = {.arena = &scratch,
                   .selection = selection,
                   .end = selection->owner->primitive->kind == SHAPE_CYLINDER ? 2 * M_PI : M_PI,
                   .cuts = solid_allocate_cuts(&scratch, solid),
                   .ranges =
                       ARENA_ARRAY(&scratch, Range, MAX_CROSSINGS * solid->surface_count + 1)};
    choose_angles(&sweep);
    sweep_angles(&sweep);
    int first = section->chart_count;
    for (int i = 0; i + 1 < sweep.breakpoint_count; i++) {
        double low = sweep.breakpoints[i], high = sweep.breakpoints[i + 1];
        if (high - low < 100 * ANGLE_TOLERANCE)
            continue;
        find_ranges(&sweep, generic_between(low, high));
        for (int j = 0; j < sweep.range_count; j++) {
            const Range *range = &sweep.ranges[j];
            IntervalMap along = range->lower.surface || range->upper.surface
                                    ? interval_map_cosine(low, high, low, high)
                                    : interval_map_linear(low, high);
            section_add(arena, section,
                        (Chart){.kind = CHART_BAND,
                                .face = {*selection->owner, range->sign},
                                .solid = solid,
                                .along = along,
                                .band = {selection->owner, range->lower, range->upper}});
        }
    }
    remove_tangent_bands(section, first, selection);
    arena_free(&scratch);
}
