// Whether a point is in the domain, for shared objects, which do not link geometry/.
#pragma once

#include "abi/domain.h"
#include "geometry/csg/curves/cubic.h"
#include "geometry/csg/facets/triangle_surface.h"
#include "geometry/csg/hyperball.h"

#include <math.h>

// As for `pdec eval`, a point may be outside by this fraction of the domain's size.
static const double OUTSIDE_TOLERANCE = 1e-3;

static inline double get_polygon_distance(const Shape *polygon, const double *point) {
    double min_square = INFINITY;
    bool inside = false;
    for (int i = 0, previous = polygon->vertex_count - 1; i < polygon->vertex_count;
         previous = i++) {
        const double *a = polygon->vertices + 2 * previous, *b = polygon->vertices + 2 * i;
        double dx = b[0] - a[0], dy = b[1] - a[1], x = point[0] - a[0], y = point[1] - a[1];
        if ((a[1] > point[1]) != (b[1] > point[1]))
            inside ^= (x * dy < y * dx) == (dy > 0);
        double projection = x * dx + y * dy, length_square = dx * dx + dy * dy;
        if (projection > 0) {
            double t = projection < length_square ? projection / length_square : 1;
            x -= t * dx;
            y -= t * dy;
        }
        min_square = x * x + y * y < min_square ? x * x + y * y : min_square;
    }
    return inside ? -sqrt(min_square) : sqrt(min_square);
}

// First order: the level function divided by the length of its gradient.
static inline double get_ellipsoid_distance(const Shape *shape, const double *point) {
    double level_square = 0, gradient_square = 0;
    for (int k = 0; k < shape->dimension; k++) {
        double scaled = (point[k] - shape->a[k]) / shape->b[k];
        level_square += scaled * scaled;
        gradient_square += scaled * scaled / (shape->b[k] * shape->b[k]);
    }
    return gradient_square > 0 ? (level_square - sqrt(level_square)) / sqrt(gradient_square)
                               : -shape->b[0];
}

static inline double get_cylinder_distance(const Shape *shape, const double *point) {
    double length_square = 0, offset_square = 0, projection = 0;
    for (int k = 0; k < 3; k++) {
        double axis = shape->b[k] - shape->a[k], offset = point[k] - shape->a[k];
        length_square += axis * axis;
        offset_square += offset * offset;
        projection += axis * offset;
    }
    double length = sqrt(length_square), axial = projection / length;
    return fmax(sqrt(fmax(offset_square - axial * axial, 0)) - shape->radius,
                fmax(-axial, axial - length));
}

// Negative inside. Sets `*near_seam` if the surfaces of two operands are both within `tolerance`.
static inline double get_shape_distance(const Shape *shape, const double *point, double tolerance,
                                        bool *near_seam) {
    double distance = -INFINITY;
    switch (shape->kind) {
    case SHAPE_BOX:
        for (int k = 0; k < shape->dimension; k++)
            distance = fmax(distance, fabs(point[k] - (shape->a[k] + shape->b[k]) / 2) -
                                          fabs(shape->b[k] - shape->a[k]) / 2);
        return distance;
    case SHAPE_ELLIPSOID:
        return shape_is_hyperball(shape) ? hyperball_get_distance(shape, point)
                                         : get_ellipsoid_distance(shape, point);
    case SHAPE_POLYGON:
        return get_polygon_distance(shape, point);
    case SHAPE_CYLINDER:
        return get_cylinder_distance(shape, point);
    case SHAPE_SPLINE:
        return cubics_get_distance(shape->pieces, shape->piece_count, vec_from(point, 2));
    case SHAPE_SURFACE:
        return triangle_surface_get_distance(shape->surface, vec_from(point, 3));
    case SHAPE_UNION:
    case SHAPE_DIFFERENCE:
    case SHAPE_INTERSECTION:
        break;
    }
    double left = get_shape_distance(shape->left, point, tolerance, near_seam);
    double right = get_shape_distance(shape->right, point, tolerance, near_seam);
    *near_seam |= fabs(left) <= tolerance && fabs(right) <= tolerance;
    return shape->kind == SHAPE_UNION
               ? fmin(left, right)
               : fmax(left, shape->kind == SHAPE_DIFFERENCE ? -right : right);
}

// Where surfaces coincide, the distance is 0 on faces that a difference has removed. So near a seam
// an interior point must be found, among probes on a spiral around the point.
static inline bool is_in_shape(const Shape *shape, const double *point, double tolerance) {
    enum { PROBE_COUNT = 256 };
    if (!HAS_SHAPES)
        return true;
    const double golden_angle = 2.399963229728653, min_depth = 1e-6 * tolerance;
    bool near_seam = false;
    double distance = get_shape_distance(shape, point, tolerance, &near_seam);
    if (distance > tolerance || !near_seam)
        return distance <= tolerance;
    for (int i = 0; i < PROBE_COUNT && distance >= -min_depth; i++) {
        double height = 1 - (2 * i + 1.0) / PROBE_COUNT, radius = sqrt(1 - height * height);
        double direction[3] = {radius * cos(i * golden_angle), radius * sin(i * golden_angle),
                               height},
               probe[3] = {0};
        for (int k = 0; k < shape->dimension; k++)
            probe[k] = point[k] + 2 * tolerance * direction[k];
        distance = get_shape_distance(shape, probe, tolerance, &near_seam);
    }
    return distance < -min_depth;
}

// A periodic coordinate may have any finite value.
static inline bool is_in_domain(const Domain *domain, const double *point) {
    double wrapped[MAX_AXES] = {0}, shape_size = 0;
    for (int k = 0; k < domain->axis_count; k++) {
        const Axis *axis = &domain->axes[k];
        double x = point[k], extent = axis->high - axis->low;
        if (!isfinite(x))
            return false;
        if (axis->periodic && (x < axis->low || x > axis->high))
            x -= extent * floor((x - axis->low) / extent);
        if (domain->shape && k < domain->shape->dimension) {
            wrapped[k] = x;
            shape_size = fmax(shape_size, extent);
        } else if (!axis->periodic && (x < axis->low - OUTSIDE_TOLERANCE * extent ||
                                       x > axis->high + OUTSIDE_TOLERANCE * extent)) {
            return false;
        }
    }
    return !domain->shape || is_in_shape(domain->shape, wrapped, OUTSIDE_TOLERANCE * shape_size);
}

// As region_contains() in geometry/csg/shape.h.
static inline bool is_in_region(const Domain *domain, const Shape *region, const double *point) {
    double wrapped[3] = {0}, tolerance = 0;
    for (int k = 0; k < region->dimension; k++) {
        const Axis *axis = &domain->axes[k];
        double x = point[k], extent = axis->high - axis->low;
        bool wraps = axis->periodic && (x < axis->low || x > axis->high);
        wrapped[k] = x = wraps ? x - extent * floor((x - axis->low) / extent) : x;
        tolerance = fmax(tolerance, fmax(1e-10 * extent, 2 * fmax(axis->low - x, x - axis->high)));
    }
    bool near_seam = false;
    if (HAS_SHAPES && domain->shape && domain->shape->dimension == region->dimension)
        tolerance = fmax(tolerance, 2 * get_shape_distance(domain->shape, wrapped, 0, &near_seam));
    return is_in_shape(region, wrapped, tolerance);
}
