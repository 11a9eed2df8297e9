#include "runtime/galerkin/facets.h"

#include "runtime/galerkin/cell_basis.h"
#include "runtime/galerkin/cut_rules.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Relative to a cell. Piecewise coefficients are evaluated this far inside it.
static constexpr double INWARD_STEP = 1e-13;

typedef struct {
    Arena *arena, scratch;
    const HybridMesh *mesh;
    FacetList facets;
} FacetBuilder;

static FacetSample sample_piece(const HybridMesh *mesh, const SurfacePiece *piece,
                                const HybridCell *cell) {
    int index = piece->rule.count / 4, axis = piece->axis < 0 ? 0 : piece->axis;
    FacetSample sample = {.axis = piece->axis, .is_boundary = piece->neighbour < 0};
    memcpy(sample.point, piece->rule.nodes[index].x, sizeof sample.point);
    facet_set_sides(mesh->tree->map, &sample, &cell->leaf->box, piece->normals[index]);
    if (sample.is_boundary)
        facet_set_label(mesh->tree->map, &sample, &cell->leaf->box);
    sample.tolerance =
        8 * DBL_EPSILON * fabs(sample.point[axis]) +
        fmin(1e-10 * mesh->tree->lengths[axis], 1e-3 * box_get_width(&cell->leaf->box, axis));
    return sample;
}

static AxisBox bound_rule(CutRule rule) {
    AxisBox box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (const CutNode *node = rule.nodes; node < rule.nodes + rule.count; node++)
        for (int axis = 0; axis < MAX_PATCH_AXES; axis++) {
            box.low[axis] = fmin(box.low[axis], node->x[axis]);
            box.high[axis] = fmax(box.high[axis], node->x[axis]);
        }
    return box;
}

// On a curved facet the traces are all restrictions of a cell's polynomials.
static OrthonormalBasis create_traces(FacetBuilder *builder, const SurfacePiece *piece,
                                      const HybridFacet *facet) {
    const HybridMesh *mesh = builder->mesh;
    const HybridCell *cell = facet->cells[0];
    if (facet->cells[1] && facet->cells[1]->space->degree > cell->space->degree)
        cell = facet->cells[1];
    unsigned axes = (1U << mesh->space_count) - 1;
    PolynomialSpace space = piece->axis < 0
                                ? *cell->space
                                : space_create(&builder->scratch, axes & ~(1U << piece->axis),
                                               get_trace_degree(mesh, cell), false);
    if (!piece->fills_box) {
        AxisBox box = bound_rule(piece->rule);
        return orthonormalise_products(&builder->scratch, &space, &box, facet->points);
    }
    return (OrthonormalBasis){
        .size = space.size,
        .table = tabulate_products(&builder->scratch, &space, &piece->box, facet->points)};
}

// The table of the cell on `side`, which lies elsewhere across a periodic end.
static const double *tabulate_side(FacetBuilder *builder, const HybridFacet *facet, int side,
                                   double shift) {
    PointSet points = *facet->points;
    if (shift != 0) {
        points.coordinates = ARENA_COPY(&builder->scratch, double, points.coordinates,
                                        points.axis_count *points.stride);
        for (int i = 0; i < points.stride; i++)
            points.coordinates[facet->sample.axis * points.stride + i] += shift;
    }
    return cell_tabulate(&builder->scratch, facet->cells[side], &points);
}

static void couple_side(FacetBuilder *builder, HybridFacet *facet, int side, const double *table,
                        const double *traces) {
    const HybridCell *cell = facet->cells[side];
    const PointSet *points = facet->points;
    int n = facet->trace_size, rows = cell->gradient_size;
    double *weights = ARENA_ARRAY(&builder->scratch, double, 2 * points->count),
           *scaled = weights + points->count;
    for (int i = 0; i < points->count; i++)
        weights[i] = points->root_weights[i] * points->root_weights[i];
    double *projection = ARENA_ARRAY(builder->arena, double, n * cell->size);
    double *lifting = ARENA_ARRAY(builder->arena, double, points->axis_count * rows * n);
    multiply_tables(points, traces, n, weights, table, cell->size, projection);
    double factor = (side ? -1 : 1) * points->measure / cell->points->measure;
    for (int axis = 0; axis < points->axis_count; axis++) {
        for (int i = 0; i < points->count; i++)
            scaled[i] = factor * weights[i] * facet->normals[axis * points->stride + i];
        if (facet->normal_squares[axis] > 0)
            multiply_tables(points, table, rows, scaled, traces, n, lifting + axis * rows * n);
    }
    facet->projections[side] = projection;
    facet->liftings[side] = lifting;
}

static void move_points_inwards(const HybridFacet *facet, PointSet *points) {
    for (int axis = 0; axis < points->axis_count; axis++)
        for (int i = axis * points->stride; i < (axis + 1) * points->stride; i++)
            points->coordinates[i] -=
                facet->normals[i] *
                (INWARD_STEP * box_get_width(&facet->cells[0]->leaf->box, axis) +
                 16 * DBL_EPSILON * fabs(points->coordinates[i]));
}

static void add_facet(FacetBuilder *builder, const SurfacePiece *piece, HybridCell *cell,
                      HybridCell *neighbour, double shift) {
    int axis_count = builder->mesh->space_count;
    PointSet *points = points_copy_rule(builder->arena, axis_count, piece->rule);
    double *normals = ARENA_ARRAY(builder->arena, double, axis_count * points->stride);
    HybridFacet facet = {.cells = {cell, neighbour},
                         .sample = sample_piece(builder->mesh, piece, cell),
                         .box = piece->box,
                         .points = points,
                         .normals = normals};
    for (int axis = 0; axis < axis_count; axis++)
        for (int i = 0; i < points->stride; i++) {
            double component = normals[axis * points->stride + i] =
                piece->normals[i < points->count ? i : points->count - 1][axis];
            facet.normal_squares[axis] +=
                i < points->count ? pow(component * points->root_weights[i], 2) : 0;
        }
    OrthonormalBasis traces = create_traces(builder, piece, &facet);
    facet.trace_size = traces.size;
    const double *table = tabulate_side(builder, &facet, 0, 0);
    couple_side(builder, &facet, 0, table, traces.table);
    if (neighbour) {
        couple_side(builder, &facet, 1, tabulate_side(builder, &facet, 1, shift), traces.table);
    } else {
        size_t own = (size_t)points->stride * cell->size,
               other = (size_t)points->stride * traces.size;
        double *both = ARENA_ARRAY(builder->arena, double, own + other);
        memcpy(both + own, traces.table, other * sizeof *both);
        facet.table = memcpy(both, table, own * sizeof *both);
    }
    move_points_inwards(&facet, points);
    ARENA_PUSH(builder->arena, HybridFacet, builder->facets.items, builder->facets.count) = facet;
}

FacetList facets_create_in_leaf(Arena *arena, const HybridMesh *mesh, HybridCell *cells) {
    FacetBuilder builder = {.arena = arena, .mesh = mesh};
    for (int part = 0; part < cells->leaf->part_count; part++) {
        SurfacePieceList pieces =
            integrate_inner_surfaces(&builder.scratch, mesh->tree, cells->leaf, part,
                                     count_rule_points(cells->space->degree));
        for (const SurfacePiece *piece = pieces.items; piece < pieces.items + pieces.count; piece++)
            add_facet(&builder, piece, &cells[part],
                      piece->neighbour < 0 ? nullptr : &cells[piece->neighbour], 0);
    }
    arena_free(&builder.scratch);
    return builder.facets;
}

FacetList facets_create_for_pair(Arena *arena, const HybridMesh *mesh, LeafPair pair) {
    FacetBuilder builder = {.arena = arena, .mesh = mesh};
    HybridCell *cells[2];
    int degree = 0;
    for (int side = 0; side < 2; side++) {
        cells[side] = hybrid_mesh_get_cells(mesh, pair.leaves[side]);
        degree = cells[side] && cells[side]->space->degree > degree ? cells[side]->space->degree
                                                                    : degree;
    }
    bool is_plain =
        cells[0] && cells[1] && !leaf_is_cut(pair.leaves[0]) && !leaf_is_cut(pair.leaves[1]);
    double shift = cells[0] && cells[1]
                       ? pair.leaves[1]->box.low[pair.axis] - pair.leaves[0]->box.high[pair.axis]
                       : 0;
    for (int side = 0; side < 2; side++)
        for (int part = 0; cells[side] && part < pair.leaves[side]->part_count; part++) {
            SurfacePieceList pieces =
                integrate_shared_side(&builder.scratch, mesh->tree, pair, side, part,
                                      count_rule_points(degree) - is_plain);
            for (const SurfacePiece *piece = pieces.items; piece < pieces.items + pieces.count;
                 piece++)
                add_facet(&builder, piece, &cells[side][part],
                          piece->neighbour < 0 ? nullptr : &cells[1][piece->neighbour], shift);
        }
    arena_free(&builder.scratch);
    return builder.facets;
}
