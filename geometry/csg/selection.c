#include "geometry/csg/selection.h"

#include "geometry/csg/facets/outline_test.h"
#include "support/assume.h"

#include <float.h>

// A point whose membership in a set is tested.
typedef struct {
    const Selection *selection;
    Vec point;
    const Location *location;
    const double *coordinates;
    const SurfaceTriangle *triangle; // if given, the whole of it is tested
} Query;

bool axis_values_match(const Axis *axis, double a, double b) {
    double magnitude = max_double(fabs(axis->low), fabs(axis->high));
    return fabs(a - b) <= 1e-12 * (axis->high - axis->low) + 8 * DBL_EPSILON * magnitude;
}

int axis_end_normal(const Axis *axis, double value) {
    if (axis->role != AXIS_SPACE || axis->periodic)
        return 0;
    return axis_values_match(axis, value, axis->high) - axis_values_match(axis, value, axis->low);
}

static bool are_parallel(Vec a, Vec b) {
    return vec_length(vec_cross(a, b)) < 1e-6;
}

static bool is_on_periodic_end(const Selection *selection, const Face *face, Vec point) {
    if (!selection->domain || face->surface.round)
        return false;
    int index = vec_main_axis(face->surface.normal);
    const Axis *axis = &selection->domain->axes[index];
    double gap = min_double(point.at[index] - axis->low, axis->high - point.at[index]);
    return axis->periodic && gap <= selection->solid->tolerance &&
           are_parallel(face->surface.normal, vec_axis(index));
}

static void locate(const Selection *selection, const Shape *shape, Vec point, Location *location) {
    location->inside = true;
    location->face_count = 0;
    if (!shape)
        return;
    shape_locate(shape, selection->solid->tolerance, point, location);
    int count = 0;
    for (int i = 0; i < location->face_count; i++)
        if (!is_on_periodic_end(selection, &location->faces[i], point))
            location->faces[count++] = location->faces[i];
    location->face_count = count;
}

static bool is_on_located_boundary(const Query *query, const Location *location) {
    const Domain *domain = query->selection->domain;
    for (int axis = solid_axis_count(query->selection->solid); axis < domain->space_count; axis++)
        if (axis_end_normal(&domain->axes[axis], query->coordinates[axis]))
            return location->inside;
    return location->face_count > 0;
}

static bool is_on_region_boundary(const Query *query, const Shape *region) {
    Location location;
    locate(query->selection, region, query->point, &location);
    return is_on_located_boundary(query, &location);
}

static bool is_on_boundary(const Query *query) {
    const Shape *outer = query->selection->domain_shape;
    return outer ? is_on_region_boundary(query, outer)
                 : is_on_located_boundary(query, query->location);
}

static bool is_in_region(const Query *query, const Shape *region) {
    Location location;
    locate(query->selection, region, query->point, &location);
    return location.inside;
}

// For a face that comes from a file.
static bool is_imported_face_on_outline(const Query *query, const Quadric *face,
                                        const Shape *outline) {
    const Shape *shape = face->primitive;
    if (shape->pieces)
        return group_has_label(outline, shape->pieces[face->index].label);
    return shape->surface &&
           (shape == outline ||
            triangle_is_on_outline(query->triangle ? query->triangle
                                                   : &shape->surface->triangles[face->index],
                                   outline, shape->surface->size));
}

// The face of the boundary that runs along the outline, or else one that crosses it, or NULL.
static const Face *find_face_on_outline(const Query *query, const Shape *outline) {
    const Location *location = query->location;
    if (location->face_count == 0)
        return nullptr;
    for (int i = 0; i < location->face_count; i++)
        if (is_imported_face_on_outline(query, &location->faces[i].surface, outline))
            return &location->faces[i];
    if (outline->labels || query->triangle)
        return nullptr;
    Location other;
    shape_locate(outline, query->selection->solid->tolerance, query->point, &other);
    for (int i = 0; i < location->face_count; i++)
        for (int j = 0; j < other.face_count; j++)
            if (are_parallel(face_normal(&location->faces[i], query->point),
                             face_normal(&other.faces[j], query->point)))
                return &location->faces[i];
    return other.face_count ? &location->faces[0] : nullptr;
}

static bool is_on_slice(const Query *query, int axis, double value) {
    const Selection *selection = query->selection;
    for (int i = 0; query->triangle && axis < 3 && i < 3; i++)
        if (fabs(query->triangle->corners[i].at[axis] - value) > selection->solid->tolerance)
            return false;
    ASSUME(query->coordinates);
    if (selection->solid && axis < 3 && axis < solid_axis_count(selection->solid))
        return fabs(query->point.at[axis] - value) <= selection->solid->tolerance;
    return axis_values_match(&selection->domain->axes[axis], query->coordinates[axis], value);
}

static bool is_in_set(const Query *query, const Set *set) {
    switch (set->kind) {
    case SET_DOMAIN:
        return true;
    case SET_BOUNDARY:
        return is_on_boundary(query);
    case SET_SLICE:
        return is_on_slice(query, set->axis, set->value);
    case SET_SHAPE_BOUNDARY:
        return find_face_on_outline(query, set->shape) &&
               (set->has_inner_faces || is_on_boundary(query));
    case SET_REGION:
        return is_in_region(query, set->shape);
    case SET_REGION_BOUNDARY:
        return is_on_region_boundary(query, set->shape);
    case SET_AND:
        return is_in_set(query, set->left) && is_in_set(query, set->right);
    case SET_OR:
        return is_in_set(query, set->left) || is_in_set(query, set->right);
    default:
        return is_in_set(query, set->left) && !is_in_set(query, set->right);
    }
}

static bool is_first_matching_clause(const Query *query) {
    const Selection *selection = query->selection;
    const Set *set = selection->clauses[selection->clause].set;
    Query interior = {selection, query->point, query->location, selection->interior_coordinates,
                      query->triangle};
    if (!is_in_set(query, set) || (selection->interior_coordinates && is_in_set(&interior, set)))
        return false;
    for (int i = 0; i < selection->clause; i++)
        if (is_in_set(query, selection->clauses[i].set))
            return false;
    return true;
}

// At a corner, the face that the clause names: by its outline, or else by a slice.
static const Face *choose_normal_face(const Query *query) {
    const Selection *selection = query->selection;
    const Location *location = query->location;
    if (!selection->clauses)
        return &location->faces[0];
    const Clause *clause = &selection->clauses[selection->clause];
    if (clause->outline)
        return find_face_on_outline(query, clause->outline);
    for (int i = 0; i < location->face_count; i++) {
        const Quadric *surface = &location->faces[i].surface;
        int axis = vec_main_axis(surface->normal);
        if (!surface->round && mask_has(clause->fixed, axis) &&
            are_parallel(surface->normal, vec_axis(axis)))
            return &location->faces[i];
    }
    return &location->faces[0];
}

static bool is_owned(const Selection *selection, Vec point) {
    const Quadric *owner = selection->owner;
    double tolerance = selection->solid->tolerance;
    if (!surface_contains_point(owner, tolerance, point))
        return false;
    for (const Quadric *other = selection->solid->surfaces; other < owner; other++)
        if (other->round == owner->round && surface_contains_point(other, tolerance, point))
            return false;
    return true;
}

PointClass selection_classify_point(const Selection *selection, Vec point) {
    PointClass point_class = {0};
    if (selection->owner && !is_owned(selection, point))
        return point_class;
    Location location;
    locate(selection, selection->solid ? selection->solid->shape : nullptr, point, &location);
    Query query = {selection, point, &location, selection->coordinates, nullptr};
    point_class.is_selected = selection->owner ? location.face_count > 0 : location.inside;
    point_class.is_selected =
        point_class.is_selected && (!selection->clauses || is_first_matching_clause(&query));
    const Face *face =
        point_class.is_selected && location.face_count ? choose_normal_face(&query) : nullptr;
    if (face)
        point_class.face = *face;
    return point_class;
}

bool selection_contains_triangle(const Selection *selection, const SurfaceTriangle *triangle) {
    Location location;
    Query query = {selection, triangle_get_centroid(triangle), &location, selection->coordinates,
                   triangle};
    location.inside = true;
    location.faces[0] = (Face){{.normal = vec_unit(triangle_get_area_vector(triangle)),
                                .primitive = selection->solid->shape},
                               1};
    location.face_count = !is_on_periodic_end(selection, &location.faces[0], query.point);
    return !selection->clauses || is_first_matching_clause(&query);
}

bool set_contains_triangle(const Domain *domain, const Solid *solid, const Set *set,
                           const SurfaceTriangle *triangle) {
    double coordinates[MAX_AXES];
    for (int i = 0; i < domain->axis_count; i++)
        coordinates[i] = generic_between(domain->axes[i].low, domain->axes[i].high);
    Clause clause = {.set = set};
    return selection_contains_triangle(
        &(Selection){
            .solid = solid, .domain = domain, .clauses = &clause, .coordinates = coordinates},
        triangle);
}
