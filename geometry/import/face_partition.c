// A decision tree, trained on points just beside the faces and on points of the whole domain. Where
// the faces alone do not separate them, planes along the axes do.
#include "geometry/import/face_partition.h"

#include "geometry/csg/facets/facet_chart.h"
#include "geometry/csg/solid.h"
#include "support/random.h"

enum { FACE_PROBES = 4000, VOLUME_PROBES = 4000, PLANE_TRIALS = 96, MAX_PARTITION_NODES = 2000 };

typedef struct {
    Vec point;
    bool is_inside;
} Probe;

typedef struct {
    Arena *arena, scratch;
    const Shape *shape;
    const Domain *domain;
    double size;
    SmoothFace *faces;
    Probe *probes;
    int face_count, probe_count, node_count;
    Random random;
} PartitionBuilder;

static bool is_in_domain(const PartitionBuilder *builder, Vec point) {
    const Domain *domain = builder->domain;
    for (int axis = 0; axis < builder->shape->dimension; axis++)
        if (point.at[axis] < domain->axes[axis].low || point.at[axis] > domain->axes[axis].high)
            return false;
    return !domain->shape || domain->shape->dimension != builder->shape->dimension ||
           shape_contains_smoothly(domain->shape, point);
}

static void add_probe(PartitionBuilder *builder, Vec point) {
    if (is_in_domain(builder, point))
        ARENA_PUSH(&builder->scratch, Probe, builder->probes, builder->probe_count) =
            (Probe){point, shape_contains_smoothly(builder->shape, point)};
}

static bool is_inner_point(const PartitionBuilder *builder, Vec point, Vec normal, double step) {
    return is_in_domain(builder, vec_step(point, step, normal)) &&
           is_in_domain(builder, vec_step(point, -step, normal));
}

// Adds probes on both sides of the face near `point`, and the face itself, if it is in the domain.
static void probe_face(PartitionBuilder *builder, SmoothFace face, Vec point) {
    Vec normal = vec_unit(smooth_face_get_gradient(&face, point));
    for (int iteration = 0; iteration < 3; iteration++)
        point = vec_step(point, -smooth_face_get_distance(&face, point), normal);
    double step = 1e-5 * builder->size;
    if (!is_inner_point(builder, point, normal, step + 2 * face.deviation))
        return;
    for (int sign = -1; sign <= 1; sign += 2) {
        add_probe(builder, vec_step(point, sign * step, normal));
        add_probe(builder,
                  vec_step(point,
                           sign * builder->size * pow(1e-4, random_uniform(&builder->random)),
                           normal));
    }
    // Faces on one surface are one level.
    for (const SmoothFace *it = builder->faces; it < builder->faces + builder->face_count; it++)
        if (it->is_round == face.is_round &&
            fabs(smooth_face_get_distance(it, point)) < step / 10 &&
            fabs(vec_dot(vec_unit(smooth_face_get_gradient(it, point)), normal)) > 1 - 1e-10)
            return;
    ARENA_PUSH(builder->arena, SmoothFace, builder->faces, builder->face_count) = face;
}

static bool probe_pieces(PartitionBuilder *builder) {
    const Shape *shape = builder->shape;
    int count = FACE_PROBES / 4 / shape->piece_count + 2;
    for (int i = 0; i < count * shape->piece_count; i++) {
        const CubicPiece *piece = &shape->pieces[i / count];
        Vec point = cubic_evaluate(piece, (1 - cos(M_PI * (i % count + 0.5) / count)) / 2);
        Quadric face = primitive_face(shape, i / count);
        if (piece->radius > 0)
            face = (Quadric){true, piece->centre,
                             .rows = {vec(1 / piece->radius, 0, 0), vec(0, 1 / piece->radius, 0)},
                             .radius = piece->radius};
        if (!face.cubic)
            probe_face(builder, smooth_face_from_quadric(&face), point);
        else if (is_inner_point(builder, point, surface_normal(&face, point), 1e-5 * builder->size))
            return false;
    }
    return true;
}

// Each face gets the same number of probes.
static bool probe_triangles(PartitionBuilder *builder) {
    const TriangleSurface *surface = builder->shape->surface;
    if (smooth_surface_find_obstacle(surface))
        return false;
    TriangleList *lists = ARENA_ARRAY(&builder->scratch, TriangleList, surface->face_count);
    for (const SurfaceTriangle *it = surface->triangles;
         it < surface->triangles + surface->triangle_count; it++)
        ARENA_PUSH(&builder->scratch, const SurfaceTriangle *, lists[it->face].items,
                   lists[it->face].count) = it;
    for (int face = 0; face < surface->face_count; face++) {
        const FacetChart *chart =
            facet_chart_create_surface(&builder->scratch, surface, lists[face]);
        for (int i = 0, count = FACE_PROBES / surface->face_count + 16; i < count && chart->count;
             i++)
            probe_face(builder, surface->faces[face],
                       facet_chart_map_point(
                           chart, (double[]){(i + 0.5) / count, random_uniform(&builder->random)}));
    }
    return true;
}

// Gini's impurity after a split, or infinity if it splits nothing.
static double measure_impurity(const SmoothFace *face, const Probe *probes, int count) {
    double counts[2][2] = {0}, impurity = 0;
    for (int i = 0; i < count; i++)
        counts[smooth_face_evaluate(face, probes[i].point) > 0][probes[i].is_inside]++;
    for (int side = 0; side < 2; side++)
        impurity += counts[side][0] * counts[side][1] / (counts[side][0] + counts[side][1]);
    return isnan(impurity) ? INFINITY : impurity;
}

static const SmoothFace *choose_face(const SmoothFace *faces, int face_count, const Probe *probes,
                                     int count) {
    const SmoothFace *best = nullptr;
    double min_impurity = INFINITY;
    for (const SmoothFace *face = faces; face < faces + face_count; face++) {
        double impurity = measure_impurity(face, probes, count);
        best = impurity < min_impurity ? face : best;
        min_impurity = min_double(min_impurity, impurity);
    }
    return best;
}

static const SmoothFace *choose_separator(PartitionBuilder *builder, const Probe *probes,
                                          int count) {
    SmoothFace planes[PLANE_TRIALS];
    for (int i = 0; i < PLANE_TRIALS; i++) {
        Vec first = probes[random_bits(&builder->random) % (uint64_t)count].point;
        Vec second = probes[random_bits(&builder->random) % (uint64_t)count].point;
        planes[i] = (SmoothFace){vec_scale(0.5, vec_step(first, 1, second)),
                                 vec_axis(i % builder->shape->dimension), .constant = 0};
    }
    const SmoothFace *best = choose_face(planes, PLANE_TRIALS, probes, count);
    return best ? ARENA_COPY(builder->arena, SmoothFace, best, 1) : nullptr;
}

static const PartitionNode *build_node(PartitionBuilder *builder, Probe *probes, int count) {
    PartitionNode *node = ARENA_NEW(builder->arena, PartitionNode);
    int inside_count = 0, negative_count = 0;
    for (int i = 0; i < count; i++)
        inside_count += probes[i].is_inside;
    node->is_inside = 2 * inside_count > count;
    if (inside_count == 0 || inside_count == count || ++builder->node_count > MAX_PARTITION_NODES)
        return node;
    node->face = choose_face(builder->faces, builder->face_count, probes, count);
    node->face = node->face ? node->face : choose_separator(builder, probes, count);
    for (int i = 0; i < count && node->face; i++)
        if (smooth_face_evaluate(node->face, probes[i].point) <= 0) {
            Probe probe = probes[i];
            probes[i] = probes[negative_count];
            probes[negative_count++] = probe;
        }
    if (node->face) {
        node->children[0] = build_node(builder, probes, negative_count);
        node->children[1] = build_node(builder, probes + negative_count, count - negative_count);
    }
    return node;
}

const PartitionNode *shape_create_partition(Arena *arena, const Shape *shape,
                                            const Domain *domain) {
    PartitionBuilder builder = {.arena = arena, .shape = shape, .domain = domain};
    Bounds bounds = primitive_bounds(shape);
    for (int axis = 0; axis < shape->dimension; axis++)
        builder.size = max_double(builder.size, bounds.high.at[axis] - bounds.low.at[axis]);
    bool is_possible = shape->surface ? probe_triangles(&builder) : probe_pieces(&builder);
    // Half of the probes cover the domain, and half the shape's surroundings.
    bounds = bounds_expand(bounds, builder.size / 4);
    for (int i = 0; i < VOLUME_PROBES && is_possible; i++) {
        Vec point = {0};
        for (int axis = 0; axis < shape->dimension; axis++) {
            double low = i % 2 ? domain->axes[axis].low : bounds.low.at[axis];
            double high = i % 2 ? domain->axes[axis].high : bounds.high.at[axis];
            point.at[axis] = low + (high - low) * random_uniform(&builder.random);
        }
        add_probe(&builder, point);
    }
    const PartitionNode *root =
        is_possible ? build_node(&builder, builder.probes, builder.probe_count) : nullptr;
    arena_free(&builder.scratch);
    return builder.node_count <= MAX_PARTITION_NODES ? root : nullptr;
}
