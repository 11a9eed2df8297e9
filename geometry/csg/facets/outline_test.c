#include "geometry/csg/facets/outline_test.h"

#include "geometry/csg/facets/tessellation.h"
#include "geometry/csg/solid.h"

bool group_has_label(const Shape *group, uint64_t label) {
    for (int i = 0; i < group->label_count; i++)
        if (group->labels[i] == label)
            return true;
    return false;
}

static double find_max_radius(const Shape *shape) {
    if (!shape_is_primitive(shape))
        return max_double(find_max_radius(shape->left), find_max_radius(shape->right));
    return shape->kind == SHAPE_ELLIPSOID ? shape->b[0] : shape->radius;
}

bool triangle_is_on_outline(const SurfaceTriangle *triangle, const Shape *outline, double size) {
    if (outline->labels)
        return group_has_label(outline, triangle->label);
    // The precision of a binary STL file.
    double tolerance = 1e-6 * size;
    Vec centroid = triangle_get_centroid(triangle);
    Vec normal = vec_unit(triangle_get_area_vector(triangle));
    if (outline->kind == SHAPE_SURFACE) {
        const SurfaceTriangle *other =
            triangle_surface_find_nearest(outline->surface, centroid, tolerance).triangle;
        return other && fabs(vec_dot(normal, vec_unit(triangle_get_area_vector(other)))) > 0.999;
    }
    double max_distance = tolerance + TESSELLATION_ERROR * find_max_radius(outline);
    for (int i = 0; i < 3; i++)
        if (fabs(shape_distance(outline, triangle->corners[i])) > max_distance)
            return false;
    Bounds bounds = triangle_get_bounds(triangle);
    double step = 1.5 * fabs(shape_distance(outline, centroid)) + tolerance;
    return step < 0.25 * bounds_get_size(&bounds) + max_distance &&
           (shape_distance(outline, vec_step(centroid, step, normal)) < 0) !=
               (shape_distance(outline, vec_step(centroid, -step, normal)) < 0);
}
