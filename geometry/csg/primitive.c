#include "geometry/csg/primitive.h"

#include "geometry/csg/facets/triangle_surface.h"

static Bounds extend_along_z(Bounds bounds) {
    bounds.low.z = -INFINITY;
    bounds.high.z = INFINITY;
    return bounds;
}

static Vec cylinder_axis(const Shape *cylinder) {
    return vec_unit(vec_minus(vec_from(cylinder->b, 3), vec_from(cylinder->a, 3)));
}

static Bounds cap_bounds(const Shape *cylinder, const double *end) {
    Vec axis = cylinder_axis(cylinder);
    Vec reach = vec(hypot(axis.y, axis.z), hypot(axis.x, axis.z), hypot(axis.x, axis.y));
    return bounds_around(vec_from(end, 3), vec_scale(cylinder->radius, reach));
}

Bounds primitive_bounds(const Shape *shape) {
    Vec a = vec_from(shape->a, shape->dimension), b = vec_from(shape->b, shape->dimension);
    Bounds bounds = bounds_empty();
    if (shape->kind == SHAPE_BOX)
        bounds = bounds_add_point(bounds_add_point(bounds, a), b);
    else if (shape->kind == SHAPE_ELLIPSOID)
        bounds = bounds_around(a, b);
    else if (shape->kind == SHAPE_CYLINDER)
        bounds = bounds_union(cap_bounds(shape, shape->a), cap_bounds(shape, shape->b));
    else if (shape->kind == SHAPE_SURFACE)
        bounds = shape->surface->nodes->bounds;
    else if (shape->kind == SHAPE_SPLINE)
        for (int i = 0; i < shape->piece_count; i++)
            bounds = bounds_add_point(bounds, shape->pieces[i].points[0]);
    else
        for (int i = 0; i < shape->vertex_count; i++)
            bounds = bounds_add_point(bounds, polygon_vertex(shape, i));
    return shape->dimension == 2 ? extend_along_z(bounds) : bounds;
}

int primitive_face_count(const Shape *shape) {
    switch (shape->kind) {
    case SHAPE_BOX:
        return 2 * shape->dimension;
    case SHAPE_POLYGON:
        return shape->vertex_count;
    case SHAPE_CYLINDER:
        return 3;
    case SHAPE_SPLINE:
        return shape->piece_count;
    case SHAPE_SURFACE:
        return 0;
    default:
        return 1;
    }
}

static Quadric box_face(const Shape *box, int index) {
    unsigned axis = (unsigned)index / 2 % 3;
    Quadric face = {.normal = vec_axis((int)axis), .bounds = primitive_bounds(box)};
    double value = index % 2 ? face.bounds.high.at[axis] : face.bounds.low.at[axis];
    face.origin.at[axis] = face.bounds.low.at[axis] = face.bounds.high.at[axis] = value;
    return face;
}

static Quadric ellipsoid_face(const Shape *shape) {
    Quadric face = {.round = true,
                    .origin = vec_from(shape->a, shape->dimension),
                    .radius = min_double(shape->b[0], shape->b[1])};
    for (int i = 0; i < shape->dimension; i++)
        face.rows[i].at[i] = 1 / shape->b[i];
    return face;
}

static Quadric cylinder_face(const Shape *cylinder, int index) {
    Vec axis = cylinder_axis(cylinder);
    const double *end = index == 2 ? cylinder->b : cylinder->a;
    if (index > 0)
        return (Quadric){
            .origin = vec_from(end, 3), .normal = axis, .bounds = cap_bounds(cylinder, end)};
    Vec across = vec_scale(1 / cylinder->radius, vec_perpendicular(axis));
    return (Quadric){.round = true,
                     .origin = vec_from(end, 3),
                     .rows = {across, vec_cross(axis, across)},
                     .radius = cylinder->radius};
}

Quadric segment_surface(Vec start, Vec end) {
    return (Quadric){.origin = vec(start.x, start.y, 0),
                     .normal = vec_unit(vec(end.y - start.y, start.x - end.x, 0)),
                     .bounds = extend_along_z(bounds_add_point((Bounds){start, start}, end))};
}

static Quadric spline_face(const CubicPiece *piece) {
    Quadric face = segment_surface(piece->points[0], piece->points[3]);
    if (piece->is_straight)
        return face;
    Vec tangent = cubic_differentiate(piece, 0.5);
    double speed = vec_length(tangent);
    double turn = fabs(vec_cross(tangent, cubic_differentiate_twice(piece, 0.5)).z);
    face.round = true;
    face.cubic = piece;
    face.radius = speed * min_double(speed * speed / turn, 100);
    return face;
}

static Quadric triangle_face(const SurfaceTriangle *triangle) {
    return (Quadric){.origin = triangle->corners[0],
                     .normal = vec_unit(triangle_get_area_vector(triangle)),
                     .bounds = triangle_get_bounds(triangle)};
}

Quadric primitive_face(const Shape *shape, int index) {
    Quadric face;
    if (shape->kind == SHAPE_BOX)
        face = box_face(shape, index);
    else if (shape->kind == SHAPE_ELLIPSOID)
        face = ellipsoid_face(shape);
    else if (shape->kind == SHAPE_CYLINDER)
        face = cylinder_face(shape, index);
    else if (shape->kind == SHAPE_SPLINE)
        face = spline_face(&shape->pieces[index]);
    else if (shape->kind == SHAPE_SURFACE)
        face = triangle_face(&shape->surface->triangles[index]);
    else
        face = segment_surface(polygon_vertex(shape, index), polygon_vertex(shape, index + 1));
    if (face.round && !face.cubic)
        face.bounds = primitive_bounds(shape);
    face.primitive = shape;
    face.index = index;
    return face;
}

double segment_distance_squared(Vec start, Vec end, Vec point) {
    double dx = end.x - start.x, dy = end.y - start.y;
    double x = point.x - start.x, y = point.y - start.y;
    double along = x * dx + y * dy, length_squared = dx * dx + dy * dy;
    if (along > 0) {
        double t = along < length_squared ? along / length_squared : 1;
        x -= t * dx;
        y -= t * dy;
    }
    return x * x + y * y;
}

static double polygon_distance(const Shape *polygon, Vec point) {
    double nearest = INFINITY;
    bool inside = false;
    for (int i = 0; i < polygon->vertex_count; i++) {
        Vec a = polygon_vertex(polygon, i), b = polygon_vertex(polygon, i + 1);
        nearest = min_double(nearest, segment_distance_squared(a, b, point));
        if ((a.y > point.y) != (b.y > point.y))
            inside ^= point.x - a.x < (point.y - a.y) * (b.x - a.x) / (b.y - a.y);
    }
    return inside ? -sqrt(nearest) : sqrt(nearest);
}

static double cylinder_distance(const Shape *cylinder, Vec point) {
    Vec start = vec_from(cylinder->a, 3), offset = vec_minus(point, start);
    Vec span = vec_minus(vec_from(cylinder->b, 3), start);
    double length = vec_length(span), along = vec_dot(offset, span) / length;
    double radial = vec_length(vec_step(offset, -along / length, span)) - cylinder->radius;
    return max_double(radial, max_double(-along, along - length));
}

static double box_distance(const Shape *box, Vec point) {
    double distance = -INFINITY;
    for (int i = 0; i < box->dimension; i++)
        distance = max_double(distance, max_double(min_double(box->a[i], box->b[i]) - point.at[i],
                                                   point.at[i] - max_double(box->a[i], box->b[i])));
    return distance;
}

static double ellipsoid_distance(const Shape *shape, Vec point) {
    if (shape->b[0] != shape->b[1]) {
        Quadric face = ellipsoid_face(shape);
        return surface_distance(&face, point);
    }
    int dimension = shape->dimension;
    return vec_distance(vec_from(point.at, dimension), vec_from(shape->a, dimension)) - shape->b[0];
}

double primitive_distance(const Shape *shape, Vec point) {
    switch (shape->kind) {
    case SHAPE_BOX:
        return box_distance(shape, point);
    case SHAPE_POLYGON:
        return polygon_distance(shape, point);
    case SHAPE_CYLINDER:
        return cylinder_distance(shape, point);
    case SHAPE_SPLINE:
        return cubics_get_distance(shape->pieces, shape->piece_count, point);
    case SHAPE_SURFACE:
        return shape->surface ? triangle_surface_get_distance(shape->surface, point) : INFINITY;
    default:
        return ellipsoid_distance(shape, point);
    }
}
