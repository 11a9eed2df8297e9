#include "geometry/csg/shape.h"

#include "geometry/csg/facets/boolean.h"
#include "geometry/csg/facets/tessellation.h"
#include "geometry/csg/hyperball.h"
#include "geometry/csg/section.h"
#include "support/hash.h"

enum { MAX_ARCS_2D = 10000, MAX_ARCS_3D = 4000 };

static const char RANGE_ERROR[] = "the numbers of a shape must be finite, and below 1e30";

typedef struct {
    int primitives, edges, pieces, triangles;
} ShapeCounts;

// Stops at the limit, since shared subshapes can make the tree exponentially large.
static void count_primitives(const Shape *shape, int depth, ShapeCounts *counts) {
    if (counts->primitives > MAX_PRIMITIVES_2D || depth > MAX_PRIMITIVES_2D) {
        counts->primitives = MAX_PRIMITIVES_2D + 1;
    } else if (shape_is_primitive(shape)) {
        counts->primitives++;
        if (shape->kind == SHAPE_POLYGON)
            counts->edges += (int)min_double(shape->vertex_count, MAX_EDGES + 1);
        counts->edges += shape->piece_count;
        counts->pieces += shape->piece_count;
        counts->triangles += shape->dimension == 3 ? primitive_count_triangles(shape) : 0;
    } else {
        count_primitives(shape->left, depth + 1, counts);
        count_primitives(shape->right, depth + 1, counts);
    }
}

static double get_orientation(Vec a, Vec b, Vec c) {
    return vec_cross(vec_minus(b, a), vec_minus(c, a)).z;
}

static bool is_near_segment(Vec start, Vec end, Vec point, double tolerance) {
    return segment_distance_squared(start, end, point) <= tolerance * tolerance;
}

// Whether the edge after vertex `i` crosses that after `j`, or either passes through the start of
// the other.
static bool edges_intersect(const Shape *polygon, int i, int j, double tolerance) {
    Vec a = polygon_vertex(polygon, i), b = polygon_vertex(polygon, i + 1);
    Vec c = polygon_vertex(polygon, j), d = polygon_vertex(polygon, j + 1);
    Bounds first = bounds_add_point((Bounds){a, a}, b),
           second = bounds_add_point((Bounds){c, c}, d);
    if (bounds_gap(&first, &second) > tolerance)
        return false;
    if ((j != i + 1 && is_near_segment(a, b, c, tolerance)) ||
        (i != (j + 1) % polygon->vertex_count && is_near_segment(c, d, a, tolerance)))
        return true;
    return get_orientation(a, b, c) * get_orientation(a, b, d) < 0 &&
           get_orientation(c, d, a) * get_orientation(c, d, b) < 0;
}

static const char *validate_polygon(Arena *arena, const Shape *polygon, double tolerance) {
    int count = polygon->vertex_count;
    for (int i = 0; i < count; i++)
        if (vec_distance(polygon_vertex(polygon, i), polygon_vertex(polygon, i + 1)) <= tolerance)
            return arena_format(arena,
                                "vertices %d and %d of the polygon are the same point; give each "
                                "once, since a polygon closes by itself",
                                i + 1, (i + 1) % count + 1);
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++)
            if (edges_intersect(polygon, i, j, tolerance))
                return arena_format(
                    arena, "the polygon crosses itself: the edges after vertices %d and %d meet",
                    i + 1, j + 1);
    return nullptr;
}

static bool are_in_range(const double *numbers, int count) {
    for (int i = 0; i < count; i++)
        if (!(fabs(numbers[i]) < 1e30))
            return false;
    return true;
}

static bool is_degenerate(const Shape *shape) {
    int dimension = shape->dimension;
    if (shape->kind == SHAPE_CYLINDER)
        return shape->radius < 1e-30 ||
               vec_distance(vec_from(shape->a, 3), vec_from(shape->b, 3)) < 1e-30;
    for (int i = 0; i < dimension; i++)
        if ((shape->kind == SHAPE_BOX ? fabs(shape->b[i] - shape->a[i]) : shape->b[i]) < 1e-30)
            return true;
    return false;
}

static const char *validate_primitives(Arena *arena, const Shape *shape) {
    if (!shape_is_primitive(shape)) {
        const char *error = validate_primitives(arena, shape->left);
        return error ? error : validate_primitives(arena, shape->right);
    }
    if (!are_in_range(shape->a, 3) || !are_in_range(shape->b, 3) ||
        !are_in_range(&shape->radius, 1) || !are_in_range(shape->vertices, 2 * shape->vertex_count))
        return RANGE_ERROR;
    if (shape->pieces || shape->surface)
        return nullptr;
    if (shape->kind != SHAPE_POLYGON)
        return is_degenerate(shape) ? "the shape is empty: a radius or a side is not positive"
                                    : nullptr;
    if (shape->vertex_count < 3)
        return "a polygon needs at least three vertices";
    Arena scratch = {0};
    double tolerance = solid_create(&scratch, shape)->tolerance;
    arena_free(&scratch);
    return validate_polygon(arena, shape, tolerance);
}

static const char *validate_arrangement(const Shape *shape) {
    Arena scratch = {0};
    Solid *solid = solid_create(&scratch, shape);
    solid->arc_limit = shape->dimension == 2 ? MAX_ARCS_2D : MAX_ARCS_3D;
    Section section = {0};
    const TriangleSurface *surface = solid->shape->surface;
    if (!surface && bounds_gap(&solid->bounds, &solid->bounds) < 0)
        section = section_create(&scratch, &(Selection){.solid = solid}, 0, nullptr);
    bool empty = !surface || !(surface->volume > solid->tolerance * solid->size * solid->size);
    for (int i = 0; i < section.chart_count; i++)
        empty &= chart_get_dimension(&section.charts[i]) < shape->dimension;
    arena_free(&scratch);
    if (section.limit_exceeded)
        return "the shape is too complex: its edges have thousands of intersections";
    return empty ? "the shape is empty" : nullptr;
}

static const char *validate_hyperball(const Shape *shape) {
    if (!shape_is_primitive(shape))
        return "balls of more than 3 dimensions cannot be combined; use `inside` in a condition";
    if (!are_in_range(shape->vertices, shape->dimension) || !are_in_range(&shape->radius, 1))
        return RANGE_ERROR;
    return shape->radius < 1e-30 || shape->radius <= hyperball_get_tolerance(shape)
               ? "the shape is empty: its radius is not positive, or is lost to rounding"
               : nullptr;
}

const char *shape_validate_operands(Arena *arena, const Shape *shape) {
    if (shape_is_hyperball(shape))
        return validate_hyperball(shape);
    ShapeCounts counts = {0};
    count_primitives(shape, 0, &counts);
    int limit = shape->dimension == 2 ? MAX_PRIMITIVES_2D : MAX_PRIMITIVES_3D;
    if (counts.primitives > limit)
        return arena_format(arena, "the shape has more than %d parts, the limit in %dD", limit,
                            shape->dimension);
    if (counts.edges > MAX_EDGES && counts.pieces > 0)
        return arena_format(arena, "the shape's outlines have more than %d edges and spline pieces",
                            MAX_EDGES);
    if (counts.edges > MAX_EDGES)
        return arena_format(arena, "the shape's polygons have more than %d vertices", MAX_EDGES);
    if (counts.triangles > MAX_SURFACE_TRIANGLES && shape_has_surface(shape))
        return arena_format(arena, "the shape has more than %d triangles", MAX_SURFACE_TRIANGLES);
    return validate_primitives(arena, shape);
}

const char *shape_validate(Arena *arena, const Shape *shape) {
    const char *error = shape_validate_operands(arena, shape);
    return error || shape_is_hyperball(shape) ? error : validate_arrangement(shape);
}

// Extends `bounds` by the extreme point of a band's edge along `direction`, by grid refinement.
static Bounds extend_by_band_edge(Bounds bounds, const Chart *band, int edge, Vec direction) {
    enum { STEPS = 8, REFINEMENTS = 10 };
    double best = 0.5, farthest = -INFINITY, step = 1.0 / STEPS;
    for (int iteration = 0; iteration < REFINEMENTS; iteration++) {
        double centre = best;
        for (int i = -STEPS / 2; i <= STEPS / 2; i++) {
            double cube[] = {clamp(centre + i * step, 0, 1), edge};
            Vec point;
            // At its very ends a band may follow the wrong cut, and leave the shape.
            if (chart_map_point(band, cube, &point) > 0 && vec_dot(point, direction) > farthest &&
                shape_distance(band->solid->shape, point) <= band->solid->tolerance) {
                farthest = vec_dot(point, direction);
                best = cube[0];
                bounds = bounds_add_point(bounds, point);
            }
        }
        step /= 4;
    }
    return bounds;
}

// A curved face has its extreme points on one of its edges, or at a pole of a ball.
static Bounds extend_by_band(Bounds bounds, const Selection *selection, const Chart *band) {
    const Quadric *surface = band->band.surface;
    for (int i = 0; i < 6; i++) {
        Vec direction = vec_scale(i < 3 ? 1 : -1, vec_axis(i % 3));
        Vec pole = vec_step(surface->origin, surface->radius, direction);
        if (selection_classify_point(selection, pole).is_selected)
            bounds = bounds_add_point(bounds, pole);
        bounds = extend_by_band_edge(extend_by_band_edge(bounds, band, 0, direction), band, 1,
                                     direction);
    }
    return bounds;
}

// Snaps a bound to the bound of a face within the tolerance, so that it equals the user's number.
static double snap_to_faces(const Solid *solid, int axis, double value) {
    for (int i = 0; i < solid->own_count; i++) {
        const Bounds *bounds = &solid->surfaces[i].bounds;
        if (fabs(bounds->low.at[axis] - value) <= solid->tolerance)
            return bounds->low.at[axis];
        if (fabs(bounds->high.at[axis] - value) <= solid->tolerance)
            return bounds->high.at[axis];
    }
    return value;
}

void shape_get_bounds(const Shape *shape, double *low, double *high) {
    if (shape_is_hyperball(shape)) {
        for (int axis = 0; axis < shape->dimension; axis++) {
            low[axis] = shape->vertices[axis] - shape->radius;
            high[axis] = shape->vertices[axis] + shape->radius;
        }
        return;
    }
    Arena scratch = {0};
    Selection selection = {.solid = solid_create(&scratch, shape)};
    Section section = shape->dimension == 2 ? section_create(&scratch, &selection, 0, nullptr)
                                            : section_of_faces(&scratch, &selection);
    const TriangleSurface *surface = selection.solid->shape->surface;
    Bounds bounds = surface ? surface->nodes->bounds : bounds_empty();
    for (int i = 0; i < section.edge_count; i++) {
        const Arc *edge = &section.edges[i];
        bounds = bounds_union(bounds, curve_bounds(&edge->curve, edge->from, edge->to));
    }
    for (int i = 0; i < section.chart_count; i++)
        if (section.charts[i].kind == CHART_BAND)
            bounds = extend_by_band(bounds, &selection, &section.charts[i]);
    for (int axis = 0; axis < shape->dimension; axis++) {
        low[axis] = snap_to_faces(selection.solid, axis, bounds.low.at[axis]);
        high[axis] = snap_to_faces(selection.solid, axis, bounds.high.at[axis]);
    }
    arena_free(&scratch);
}

uint64_t shape_compute_checksum(const Shape *shape) {
    uint64_t hash =
        hash_bytes(0, shape->labels, (size_t)shape->label_count * sizeof *shape->labels);
    for (int i = 0; i < shape->piece_count; i++)
        hash = hash_bytes(hash, shape->pieces[i].points, sizeof shape->pieces[i].points);
    for (int i = 0; shape->surface && i < shape->surface->triangle_count; i++)
        hash = hash_bytes(hash, shape->surface->triangles[i].corners, 3 * sizeof(Vec));
    return hash;
}

static bool is_inside(const Shape *shape, double tolerance, Vec point) {
    Location location;
    shape_locate(shape, tolerance, point, &location);
    return location.inside;
}

// The distance bound alone would accept the slivers left by coincident edges, so this searches for
// a point of the shape: on nearby faces, then in a surrounding cube.
static bool is_within(const Shape *shape, double tolerance, double reach, Vec point) {
    if (shape->surface)
        return triangle_surface_contains(shape->surface, point) ||
               triangle_surface_find_nearest(shape->surface, point, max_double(reach, tolerance))
                   .triangle;
    if (shape_distance(shape, point) > max_double(reach, tolerance))
        return false;
    if (is_inside(shape, tolerance, point))
        return true;
    Quadric near[MAX_INCIDENT_FACES];
    int count = shape_find_nearby_faces(shape, reach, point, near);
    Vec corner = point;
    for (int iteration = 0; iteration < 8; iteration++) {
        for (int i = 0; i < count; i++) {
            if (iteration == 0 && is_inside(shape, tolerance, surface_project(&near[i], point)))
                return true;
            corner = surface_project(&near[i], corner);
        }
    }
    if (vec_distance(corner, point) <= 2 * reach && is_inside(shape, tolerance, corner))
        return true;
    for (int i = 0; i < 8; i++) {
        Vec step = vec(i & 1 ? 1 : -1, i & 2 ? 1 : -1, i & 4 ? 1 : -1);
        if (shape_distance(shape, vec_step(point, reach, step)) < -tolerance)
            return true;
    }
    return false;
}

bool domain_contains(const Domain *domain, const double *coordinates, double relative_tolerance) {
    int shape_axis_count = domain->shape ? domain->shape->dimension : 0;
    double size = 0, magnitude = 0;
    for (int i = 0; i < domain->axis_count; i++) {
        const Axis *axis = &domain->axes[i];
        double value = coordinates[i], range = axis->high - axis->low;
        double nearest = clamp(value, axis->low, axis->high);
        if (!isfinite(value))
            return false;
        if (i < shape_axis_count) {
            size = max_double(size, range);
            magnitude = max_double(magnitude, max_double(-axis->low, axis->high));
        } else if (fabs(value - nearest) > relative_tolerance * range &&
                   !axis_values_match(axis, value, nearest)) {
            return false;
        }
    }
    if (shape_is_hyperball(domain->shape))
        return hyperball_get_distance(domain->shape, coordinates) <=
               max_double(rounding_tolerance(size, magnitude), relative_tolerance * size);
    return !domain->shape ||
           is_within(domain->shape, rounding_tolerance(size, magnitude), relative_tolerance * size,
                     vec_from(coordinates, shape_axis_count));
}

bool region_contains(const Domain *domain, const Shape *region, const double *coordinates) {
    if (!region)
        return true;
    Vec point = vec_from(coordinates, region->dimension);
    double size = 0, magnitude = 0, excess = 0;
    for (int i = 0; i < region->dimension; i++) {
        const Axis *axis = &domain->axes[i];
        double range = axis->high - axis->low;
        if (axis->periodic && (point.at[i] < axis->low || point.at[i] > axis->high))
            point.at[i] -= range * floor((point.at[i] - axis->low) / range);
        size = max_double(size, range);
        magnitude = max_double(magnitude, max_double(-axis->low, axis->high));
        excess = max_double(excess, max_double(axis->low - point.at[i], point.at[i] - axis->high));
    }
    if (domain->shape && domain->shape->dimension == region->dimension)
        excess = max_double(excess, shape_distance(domain->shape, point));
    return is_within(region, rounding_tolerance(size, magnitude), 2 * excess, point);
}
