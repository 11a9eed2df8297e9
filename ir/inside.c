// `inside(SHAPE)` as comparisons of smooth levels, each of which is 0 on a face of the shape.
#include "ir/inside.h"

#include "geometry/csg/hyperball.h"
#include "geometry/import/face_partition.h"
#include "ir/graph.h"

#include <math.h>

typedef struct {
    double from[2], to[2]; // the whole edge, with the inside on its left
    double begin, end;     // the part of it that is meant
} PolygonEdge;

typedef struct {
    Graph *graph;
    Arena *scratch;
    const Expr *const *point;
    double tolerance;
} Partition;

static const Expr *make_less_equal(Graph *graph, const Expr *a, const Expr *b) {
    return expr_condition(graph, OP_LESS_EQUAL, a, b);
}

static const Expr *make_and(Graph *graph, const Expr *a, const Expr *b) {
    return expr_condition(graph, OP_AND, a, b);
}

static const Expr *make_and_not(Graph *graph, const Expr *a, const Expr *b) {
    return make_and(graph, a, expr_condition(graph, OP_NOT, b, nullptr));
}

static const Expr *make_range_test(Graph *graph, double low, const Expr *value, double high) {
    const Expr *above = make_less_equal(graph, expr_number(graph, low), value);
    return make_and(graph, above, make_less_equal(graph, value, expr_number(graph, high)));
}

// The sum over the axes of scale * (point - origin)^power.
static const Expr *sum_weighted_offsets(Graph *graph, const Expr *const *point,
                                        const double *origin, const double *scales, int dimension,
                                        int power) {
    const Expr *terms[MAX_AXES];
    for (int i = 0; i < dimension; i++) {
        const Expr *offset = expr_add(graph, point[i], expr_number(graph, -origin[i]));
        terms[i] =
            expr_scale(graph, scales[i], expr_power(graph, offset, expr_number(graph, power)));
    }
    return expr_sum(graph, terms, dimension);
}

static const Expr *make_box_test(Graph *graph, const Shape *box, const Expr *const *point) {
    const Expr *inside = expr_number(graph, 1);
    for (int i = 0; i < box->dimension; i++)
        inside = make_and(graph, inside,
                          make_range_test(graph, fmin(box->a[i], box->b[i]), point[i],
                                          fmax(box->a[i], box->b[i])));
    return inside;
}

static const Expr *make_ellipsoid_test(Graph *graph, const Shape *shape, const Expr *const *point) {
    bool is_hyperball = shape_is_hyperball(shape);
    const double *centre = is_hyperball ? shape->vertices : shape->a;
    double scales[MAX_AXES] = {0};
    for (int i = 0; i < shape->dimension; i++) {
        double radius = is_hyperball ? shape->radius : shape->b[i];
        scales[i] = 1 / (radius * radius);
    }
    const Expr *square = sum_weighted_offsets(graph, point, centre, scales, shape->dimension, 2);
    return make_less_equal(graph, square, expr_number(graph, 1));
}

static const Expr *make_cylinder_test(Graph *graph, const Shape *shape, const Expr *const *point) {
    const double *a = shape->a, *b = shape->b;
    double length = hypot(hypot(b[0] - a[0], b[1] - a[1]), b[2] - a[2]);
    double axis[] = {(b[0] - a[0]) / length, (b[1] - a[1]) / length, (b[2] - a[2]) / length};
    const Expr *along = sum_weighted_offsets(graph, point, a, axis, 3, 1);
    const Expr *square = sum_weighted_offsets(graph, point, a, (double[]){1, 1, 1}, 3, 2);
    square = expr_subtract(graph, square, expr_power(graph, along, expr_number(graph, 2)));
    const Expr *near =
        make_less_equal(graph, square, expr_number(graph, shape->radius * shape->radius));
    return make_and(graph, near, make_range_test(graph, 0, along, length));
}

static void get_inward_normal(const PolygonEdge *edge, double *normal) {
    double dx = edge->to[0] - edge->from[0], dy = edge->to[1] - edge->from[1];
    normal[0] = -dy / hypot(dx, dy);
    normal[1] = dx / hypot(dx, dy);
}

// How far inside the line of `cut` the point at `fraction` of `edge` is.
static double get_signed_distance(const Partition *partition, const PolygonEdge *cut,
                                  const PolygonEdge *edge, double fraction) {
    double normal[2], distance = 0;
    get_inward_normal(cut, normal);
    for (int i = 0; i < 2; i++)
        distance +=
            normal[i] * (edge->from[i] + fraction * (edge->to[i] - edge->from[i]) - cut->from[i]);
    return fabs(distance) <= partition->tolerance ? 0 : distance;
}

static const Expr *make_partition_test(const Partition *partition, const PolygonEdge *edges,
                                       int count);

// The condition on one side (1 or -1) of a cut. A side with no edges is all inside or all outside.
static const Expr *make_side_test(const Partition *partition, const PolygonEdge *cut, int side,
                                  const PolygonEdge *edges, int count) {
    PolygonEdge *retained = nullptr;
    int kept_count = 0;
    for (int i = 0; i < count; i++) {
        PolygonEdge edge = edges[i];
        double first = side * get_signed_distance(partition, cut, &edge, edge.begin);
        double last = side * get_signed_distance(partition, cut, &edge, edge.end);
        if (&edges[i] == cut || (first <= 0 && last <= 0))
            continue;
        if (first < 0 || last < 0)
            *(first < 0 ? &edge.begin : &edge.end) =
                edge.begin + (edge.end - edge.begin) * first / (first - last);
        ARENA_PUSH(partition->scratch, PolygonEdge, retained, kept_count) = edge;
    }
    return retained ? make_partition_test(partition, retained, kept_count)
                    : expr_number(partition->graph, side > 0);
}

// Cuts the plane along one edge's line, and then each side in the same way.
static const Expr *make_partition_test(const Partition *partition, const PolygonEdge *edges,
                                       int count) {
    Graph *graph = partition->graph;
    const PolygonEdge *cut = &edges[count / 2];
    double normal[2];
    get_inward_normal(cut, normal);
    const Expr *level = sum_weighted_offsets(graph, partition->point, cut->from, normal, 2, 1);
    const Expr *left = make_less_equal(graph, expr_number(graph, 0), level);
    const Expr *inner = make_and(graph, left, make_side_test(partition, cut, 1, edges, count));
    const Expr *outer = make_and_not(graph, make_side_test(partition, cut, -1, edges, count), left);
    return expr_condition(graph, OP_OR, inner, outer);
}

static const Expr *make_polygon_test(Graph *graph, const Shape *shape, const Expr *const *point) {
    if (shape->vertex_count > MAX_INSIDE_VERTICES)
        return graph_set_error(graph, "a polygon in `inside` exceeds the limit of 1000 vertices");
    const double *first = shape->vertices;
    int n = shape->vertex_count, count = 0;
    double area = 0, size = 0;
    for (int i = 0; i < n; i++) {
        const double *a = first + 2 * i, *b = first + 2 * ((i + 1) % n);
        area += (a[0] - first[0]) * (b[1] - a[1]) - (a[1] - first[1]) * (b[0] - a[0]);
        size = fmax(size, hypot(a[0], a[1]));
    }
    Arena scratch = {0};
    PolygonEdge *edges = ARENA_ARRAY(&scratch, PolygonEdge, n);
    for (int i = 0; i < n; i++) {
        const double *a = first + 2 * ((i + (area < 0)) % n);
        const double *b = first + 2 * ((i + (area >= 0)) % n);
        if (a[0] != b[0] || a[1] != b[1])
            edges[count++] = (PolygonEdge){{a[0], a[1]}, {b[0], b[1]}, 0, 1};
    }
    const Expr *inside =
        make_partition_test(&(Partition){graph, &scratch, point, 1e-13 * size}, edges, count);
    arena_free(&scratch);
    return inside;
}

static const Expr *make_face_level(Graph *graph, const SmoothFace *face, const Expr *const *point,
                                   int dimension) {
    const Expr *offsets[3], *level = expr_number(graph, face->constant);
    for (int i = 0; i < dimension; i++) {
        offsets[i] = expr_add(graph, point[i], expr_number(graph, -face->origin.at[i]));
        level = expr_add(graph, level, expr_scale(graph, face->linear.at[i], offsets[i]));
        for (int j = 0; j <= i; j++)
            level = expr_add(graph, level,
                             expr_scale(graph, face->quadratic[i].at[j] * (i == j ? 1 : 2),
                                        expr_multiply(graph, offsets[i], offsets[j])));
    }
    return level;
}

static const Expr *make_node_test(Graph *graph, const PartitionNode *node, const Expr *const *point,
                                  int dimension) {
    if (!node->face)
        return expr_number(graph, node->is_inside);
    const Expr *is_behind = make_less_equal(
        graph, make_face_level(graph, node->face, point, dimension), expr_number(graph, 0));
    const Expr *behind = make_node_test(graph, node->children[0], point, dimension);
    const Expr *ahead = make_node_test(graph, node->children[1], point, dimension);
    return expr_condition(graph, OP_OR, make_and(graph, is_behind, behind),
                          make_and_not(graph, ahead, is_behind));
}

// Each loop is a polygon of the pieces' ends and midpoints.
static const Expr *make_sampled_test(Graph *graph, Arena *scratch, const Shape *shape,
                                     const Expr *const *point) {
    const Expr *inside = expr_number(graph, 0);
    double *vertices = nullptr;
    int count = 0;
    for (const CubicPiece *piece = shape->pieces; piece < shape->pieces + shape->piece_count;
         piece++) {
        for (int i = 0; i < (piece->is_straight ? 2 : 4); i++)
            ARENA_PUSH(scratch, double, vertices, count) =
                cubic_evaluate(piece, i < 2 ? 0 : 0.5).at[i % 2];
        if (shape->pieces + piece->next > piece)
            continue;
        const Expr *loop = make_polygon_test(
            graph, &(Shape){.vertices = vertices, .vertex_count = count / 2}, point);
        inside = expr_condition(graph, OP_OR, make_and_not(graph, inside, loop),
                                make_and_not(graph, loop, inside));
        vertices = nullptr;
        count = 0;
    }
    return inside;
}

static const Expr *make_import_test(Graph *graph, const Domain *domain, const Shape *shape,
                                    const Expr *const *point) {
    Arena scratch = {0};
    const PartitionNode *root = shape_create_partition(&scratch, shape, domain);
    const Expr *inside = nullptr;
    if (root)
        inside = make_node_test(graph, root, point, shape->dimension);
    else if (shape->pieces)
        inside = make_sampled_test(graph, &scratch, shape, point);
    else
        inside = graph_set_error(
            graph, "an imported region must be bounded by planes and quadrics, such as "
                   "spheres, cylinders and cones; this one can only be a domain or a set");
    arena_free(&scratch);
    return inside;
}

const Expr *expr_inside(Graph *graph, const Domain *domain, const Shape *shape,
                        const Expr *const *point) {
    switch (shape->kind) {
    case SHAPE_BOX:
        return make_box_test(graph, shape, point);
    case SHAPE_ELLIPSOID:
        return make_ellipsoid_test(graph, shape, point);
    case SHAPE_POLYGON:
        return make_polygon_test(graph, shape, point);
    case SHAPE_CYLINDER:
        return make_cylinder_test(graph, shape, point);
    case SHAPE_SPLINE:
    case SHAPE_SURFACE:
        return make_import_test(graph, domain, shape, point);
    default: {
        const Expr *left = expr_inside(graph, domain, shape->left, point);
        const Expr *right = expr_inside(graph, domain, shape->right, point);
        if (shape->kind == SHAPE_DIFFERENCE)
            return make_and_not(graph, left, right);
        return expr_condition(graph, shape->kind == SHAPE_UNION ? OP_OR : OP_AND, left, right);
    }
    }
}
