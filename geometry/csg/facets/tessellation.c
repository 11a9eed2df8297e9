#include "geometry/csg/facets/tessellation.h"

#include "geometry/csg/facets/smooth_face.h"
#include "geometry/csg/primitive.h"

// Both are multiples of 4, so that the extreme points along the axes are corners.
enum { CYLINDER_SEGMENTS = 256, BALL_DIVISIONS = 48 };

// Adds a triangle on `face` of a convex primitive, oriented away from `centre`.
static void add_triangle(TriangleArray *triangles, const Quadric *face, Vec centre, Vec a, Vec b,
                         Vec c) {
    SurfaceTriangle *triangle = &triangles->items[triangles->count++];
    bool is_outward =
        vec_dot(vec_cross(vec_minus(b, a), vec_minus(c, a)), vec_minus(a, centre)) > 0;
    *triangle = (SurfaceTriangle){.corners = {a, is_outward ? b : c, is_outward ? c : b},
                                  .face = face->index};
    for (int i = 0; i < 3; i++)
        triangle_set_normal(triangle, i,
                            face->round ? surface_normal(face, triangle->corners[i])
                                        : vec_unit(triangle_get_area_vector(triangle)));
}

// Node (i, j) of a grid on a side of the cube [-1, 1]^3, mapped onto a box or a ball.
static Vec map_cube_node(const Shape *shape, int side, int i, int j, int divisions) {
    int indices[3];
    for (int k = 0; k < 3; k++)
        indices[(side / 2 + k) % 3] = (int[]){side % 2 * divisions, i, j}[k];
    Vec point;
    for (int axis = 0; axis < 3; axis++)
        point.at[axis] = shape->kind == SHAPE_BOX
                             ? (indices[axis] ? shape->b : shape->a)[axis]
                             : tan(M_PI_4 * (2.0 * indices[axis] / divisions - 1));
    return shape->kind == SHAPE_BOX ? point
                                    : vec_step(vec_from(shape->a, 3), shape->b[0], vec_unit(point));
}

static void add_cube_sides(TriangleArray *triangles, const Shape *shape, Vec centre) {
    int divisions = shape->kind == SHAPE_BOX ? 1 : BALL_DIVISIONS;
    for (int side = 0; side < 6; side++) {
        // The faces of a box are ordered by position, whatever the order of its corners.
        int flip = shape->a[side / 2] > shape->b[side / 2];
        Quadric face = primitive_face(shape, shape->kind == SHAPE_BOX ? side ^ flip : 0);
        for (int cell = 0; cell < divisions * divisions; cell++) {
            Vec nodes[4];
            for (int k = 0; k < 4; k++)
                nodes[k] = map_cube_node(shape, side, cell / divisions + k / 2,
                                         cell % divisions + k % 2, divisions);
            add_triangle(triangles, &face, centre, nodes[0], nodes[1], nodes[3]);
            add_triangle(triangles, &face, centre, nodes[0], nodes[3], nodes[2]);
        }
    }
}

static void add_cylinder(TriangleArray *triangles, const Shape *shape, Vec centre) {
    Quadric side = primitive_face(shape, 0),
            caps[] = {primitive_face(shape, 1), primitive_face(shape, 2)};
    Vec ends[] = {vec_from(shape->a, 3), vec_from(shape->b, 3)};
    double square = shape->radius * shape->radius;
    for (int i = 0; i < CYLINDER_SEGMENTS; i++) {
        Vec rim[2][2];
        for (int k = 0; k < 4; k++) {
            double angle = 2 * M_PI * ((i + k % 2) % CYLINDER_SEGMENTS) / CYLINDER_SEGMENTS;
            rim[k / 2][k % 2] = vec_step(vec_step(ends[k / 2], square * cos(angle), side.rows[0]),
                                         square * sin(angle), side.rows[1]);
        }
        for (int end = 0; end < 2; end++) {
            add_triangle(triangles, &caps[end], centre, ends[end], rim[end][0], rim[end][1]);
            add_triangle(triangles, &side, centre, rim[end][0], rim[end][1], rim[!end][!end]);
        }
    }
}

int primitive_count_triangles(const Shape *primitive) {
    switch (primitive->kind) {
    case SHAPE_SURFACE:
        return primitive->surface->triangle_count;
    case SHAPE_CYLINDER:
        return 4 * CYLINDER_SEGMENTS;
    case SHAPE_ELLIPSOID:
        return 12 * BALL_DIVISIONS * BALL_DIVISIONS;
    default:
        return 12;
    }
}

const TriangleSurface *primitive_tessellate(Arena *arena, const Shape *primitive) {
    if (primitive->kind == SHAPE_SURFACE)
        return primitive->surface;
    Arena scratch = {0};
    SmoothFace faces[6];
    TriangleArray triangles = {
        ARENA_ARRAY(&scratch, SurfaceTriangle, primitive_count_triangles(primitive)), 0, faces,
        primitive_face_count(primitive)};
    for (int i = 0; i < triangles.face_count; i++) {
        Quadric face = primitive_face(primitive, i);
        faces[i] = smooth_face_from_quadric(&face);
        faces[i].deviation = TESSELLATION_ERROR * face.radius;
    }
    Bounds bounds = primitive_bounds(primitive);
    Vec centre = vec_scale(0.5, vec_step(bounds.low, 1, bounds.high));
    (primitive->kind == SHAPE_CYLINDER ? add_cylinder : add_cube_sides)(&triangles, primitive,
                                                                        centre);
    const TriangleSurface *surface = triangle_surface_create(arena, triangles);
    arena_free(&scratch);
    return surface;
}
