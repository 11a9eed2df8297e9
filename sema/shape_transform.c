#include "sema/shape_transform.h"

#include "geometry/csg/curves/cubic.h"
#include "geometry/csg/facets/hierarchy.h"
#include "geometry/csg/facets/smooth_face.h"
#include "geometry/import/spline_builder.h"
#include "support/hash.h"

#include <math.h>

ShapeTransform shape_transform_create_identity(void) {
    return (ShapeTransform){.rotation = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, .factor = 1};
}

static double snap_to_integer(double value) {
    return fabs(value - round(value)) < 1e-14 ? round(value) : value;
}

// Rodrigues' formula.
ShapeTransform shape_transform_create_rotation(double angle, const double *axis) {
    ShapeTransform transform = {.factor = 1};
    const double cross[3][3] = {
        {0, -axis[2], axis[1]}, {axis[2], 0, -axis[0]}, {-axis[1], axis[0], 0}};
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            transform.rotation[i][k] =
                snap_to_integer((i == k) * cos(angle) + cross[i][k] * sin(angle) +
                                axis[i] * axis[k] * (1 - cos(angle)));
    return transform;
}

static void transform_point(const ShapeTransform *transform, int dimension, const double *point,
                            double *result) {
    for (int i = 0; i < dimension; i++) {
        double sum = 0;
        for (int k = 0; k < dimension; k++)
            sum += transform->rotation[i][k] * point[k];
        result[i] = transform->factor * sum + transform->offset[i];
    }
}

static bool maps_axes_to_axes(const ShapeTransform *transform) {
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            if (transform->rotation[i][k] != round(transform->rotation[i][k]))
                return false;
    return true;
}

static const Shape *transform_rectangle(Arena *arena, const ShapeTransform *transform,
                                        const Shape *box) {
    const double vertices[] = {box->a[0], box->a[1], box->b[0], box->a[1],
                               box->b[0], box->b[1], box->a[0], box->b[1]};
    Shape polygon = {
        .kind = SHAPE_POLYGON, .dimension = 2, .vertices = vertices, .vertex_count = 4};
    return shape_transform_apply(arena, transform, &polygon);
}

// An oblique box is the intersection of three cylinders, each between two opposite faces and wide
// enough to contain it.
static const Shape *transform_box(Arena *arena, const ShapeTransform *transform, const Shape *box) {
    const Shape *result = nullptr;
    for (int axis = 0; axis < 3; axis++) {
        int u = (axis + 1) % 3, v = (axis + 2) % 3;
        Shape cylinder = {.kind = SHAPE_CYLINDER,
                          .dimension = 3,
                          .radius = 0.75 * hypot(box->b[u] - box->a[u], box->b[v] - box->a[v])};
        for (int i = 0; i < 3; i++) {
            cylinder.a[i] = i == axis ? box->a[i] : (box->a[i] + box->b[i]) / 2;
            cylinder.b[i] = i == axis ? box->b[i] : cylinder.a[i];
        }
        const Shape *slab = shape_transform_apply(arena, transform, &cylinder);
        Shape both = {.kind = SHAPE_INTERSECTION, .dimension = 3, .left = result, .right = slab};
        result = result ? ARENA_COPY(arena, Shape, &both, 1) : slab;
    }
    return result;
}

static bool transform_radii(const ShapeTransform *transform, const Shape *shape, double *radii) {
    bool is_round = shape->b[0] == shape->b[1];
    for (int i = 0; i < shape->dimension; i++) {
        int source = fabs(transform->rotation[i][0]) > 0.5 ? 0 : 1;
        radii[i] = transform->factor * shape->b[source];
    }
    return is_round || maps_axes_to_axes(transform);
}

// Each copy of an import has labels of its own, so that its groups select only its faces.
static uint64_t transform_label(uint64_t transform_hash, uint64_t label) {
    return label ? hash_bytes(transform_hash, &label, sizeof label) : 0;
}

static SmoothFace transform_face(const ShapeTransform *transform, const ShapeTransform *rotation,
                                 const SmoothFace *face) {
    SmoothFace result = {.constant = face->constant * transform->factor,
                         .deviation = face->deviation * transform->factor,
                         .is_round = face->is_round};
    transform_point(transform, 3, face->origin.at, result.origin.at);
    transform_point(rotation, 3, face->linear.at, result.linear.at);
    for (const FaceJunction *it = face->junctions; it < face->junctions + face->junction_count;
         it++) {
        FaceJunction *junction = &result.junctions[result.junction_count++];
        transform_point(transform, 3, it->point.at, junction->point.at);
        transform_point(rotation, 3, it->tangent.at, junction->tangent.at);
        transform_point(rotation, 3, it->normal.at, junction->normal.at);
        junction->is_straight = it->is_straight;
    }
    for (int k = 0; k < 3; k++) {
        Vec row;
        transform_point(rotation, 3, face->quadratic[k].at, row.at);
        for (int i = 0; i < 3; i++)
            result.quadratic[i] =
                vec_step(result.quadratic[i], rotation->rotation[i][k] / transform->factor, row);
    }
    return result;
}

static const TriangleSurface *transform_surface(Arena *arena, const ShapeTransform *transform,
                                                uint64_t hash, const TriangleSurface *surface) {
    Arena scratch = {0};
    SmoothFace *faces = ARENA_ARRAY(&scratch, SmoothFace, surface->face_count);
    TriangleArray copy = {ARENA_ARRAY(&scratch, SurfaceTriangle, surface->triangle_count),
                          surface->triangle_count, surface->faces ? faces : nullptr,
                          surface->face_count};
    ShapeTransform rotation = {.factor = 1};
    memcpy(rotation.rotation, transform->rotation, sizeof rotation.rotation);
    for (int i = 0; surface->faces && i < copy.face_count; i++)
        faces[i] = transform_face(transform, &rotation, &surface->faces[i]);
    for (int i = 0; i < copy.count; i++) {
        const SurfaceTriangle *source = &surface->triangles[i];
        copy.items[i].face = source->face;
        copy.items[i].label = transform_label(hash, source->label);
        for (int k = 0; k < 3; k++) {
            const float *normal = source->normals[k];
            Vec rotated;
            transform_point(&rotation, 3, (double[]){normal[0], normal[1], normal[2]}, rotated.at);
            triangle_set_normal(&copy.items[i], k, rotated);
            transform_point(transform, 3, source->corners[k].at, copy.items[i].corners[k].at);
        }
    }
    surface = triangle_surface_create(arena, copy);
    arena_free(&scratch);
    return surface;
}

static CubicPieces transform_pieces(Arena *arena, const ShapeTransform *transform, uint64_t hash,
                                    const Shape *shape) {
    CubicPieces pieces = {0};
    for (int i = 0, first = 0; i < shape->piece_count; i++) {
        CubicPiece piece = shape->pieces[i];
        piece.label = transform_label(hash, piece.label);
        for (int k = 0; k < 4; k++)
            transform_point(transform, 2, shape->pieces[i].points[k].at, piece.points[k].at);
        transform_point(transform, 2, shape->pieces[i].centre.at, piece.centre.at);
        piece.radius *= transform->factor;
        spline_add_piece(arena, &pieces, piece);
        if (piece.next <= i) {
            spline_close_loop(&pieces, first);
            first = pieces.count;
        }
    }
    return pieces;
}

// `shape` is a copy of the original.
static void transform_import(Arena *arena, const ShapeTransform *transform, Shape *shape) {
    uint64_t hash = hash_bytes(0, transform, sizeof *transform);
    if (shape->surface)
        shape->surface = transform_surface(arena, transform, hash, shape->surface);
    CubicPieces pieces = transform_pieces(arena, transform, hash, shape);
    shape->pieces = pieces.items;
    shape->piece_count = pieces.count;
    uint64_t *labels = ARENA_ARRAY(arena, uint64_t, shape->label_count);
    for (int i = 0; i < shape->label_count; i++)
        labels[i] = transform_label(hash, shape->labels[i]);
    shape->labels = shape->labels ? labels : nullptr;
    ShapeGroup *groups = ARENA_COPY(arena, ShapeGroup, shape->groups, shape->group_count);
    for (int i = 0; i < shape->group_count; i++)
        groups[i].shape = shape_transform_apply(arena, transform, groups[i].shape);
    shape->groups = groups;
}

size_t shape_count_triangles(const Shape *shape) {
    size_t count = shape->surface ? (size_t)shape->surface->triangle_count : 0;
    for (int i = 0; i < shape->group_count; i++)
        count += shape_count_triangles(shape->groups[i].shape);
    return count;
}

const Shape *shape_transform_apply(Arena *arena, const ShapeTransform *transform,
                                   const Shape *shape) {
    int dimension = shape->dimension;
    if (shape->kind == SHAPE_BOX && !maps_axes_to_axes(transform))
        return (dimension == 2 ? transform_rectangle : transform_box)(arena, transform, shape);
    Shape *result = ARENA_COPY(arena, Shape, shape, 1);
    switch (shape->kind) {
    case SHAPE_BOX:
    case SHAPE_CYLINDER:
        transform_point(transform, dimension, shape->a, result->a);
        transform_point(transform, dimension, shape->b, result->b);
        result->radius *= transform->factor;
        break;
    case SHAPE_ELLIPSOID:
        transform_point(transform, dimension, shape->a, result->a);
        return transform_radii(transform, shape, result->b) ? result : nullptr;
    case SHAPE_POLYGON: {
        double *vertices = ARENA_ARRAY(arena, double, 2 * shape->vertex_count);
        for (int i = 0; i < shape->vertex_count; i++)
            transform_point(transform, 2, shape->vertices + 2 * i, vertices + 2 * i);
        result->vertices = vertices;
        break;
    }
    case SHAPE_SPLINE:
    case SHAPE_SURFACE:
        transform_import(arena, transform, result);
        break;
    case SHAPE_UNION:
    case SHAPE_DIFFERENCE:
    case SHAPE_INTERSECTION:
        result->left = shape_transform_apply(arena, transform, shape->left);
        result->right = shape_transform_apply(arena, transform, shape->right);
        return result->left && result->right ? result : nullptr;
    }
    return result;
}
