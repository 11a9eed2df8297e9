// Gauss rules on triangles. The solid is integrated along vertical lines that descend from nodes on
// its upward faces, and the weights are then fitted to moments from the divergence theorem.
#include "geometry/facet_quadrature.h"

#include "geometry/gauss.h"
#include "support/dense_solve.h"

enum { MOMENT_DEGREE = 3, MOMENT_COUNT = 20 };

typedef struct {
    Arena *arena;
    GaussRules gauss;
    FacetRule rule;
} RuleBuilder;

static void add_node(RuleBuilder *builder, FacetNode node) {
    ARENA_PUSH(builder->arena, FacetNode, builder->rule.nodes, builder->rule.count) = node;
}

// Duffy's map collapses the corner opposite the shortest side.
typedef struct {
    int apex;
    double length, width;
} TriangleExtent;

static TriangleExtent measure_triangle(const SurfaceTriangle *triangle) {
    TriangleExtent extent = {.width = INFINITY};
    for (int i = 0; i < 3; i++) {
        double side = vec_distance(triangle->corners[(i + 1) % 3], triangle->corners[(i + 2) % 3]);
        extent.apex = side < extent.width ? i : extent.apex;
        extent.width = min_double(extent.width, side);
        extent.length = max_double(extent.length, side);
    }
    return extent;
}

static int count_side_nodes(double length, double spacing, int min_count) {
    return gauss_round_node_count((int)clamp(ceil(length / spacing), min_count, 2000));
}

static void add_triangle_nodes(RuleBuilder *builder, const SurfaceTriangle *triangle, int apex,
                               int along, int across) {
    Vec area = triangle_get_area_vector(triangle), normal = vec_unit(area);
    if (along == 1) {
        add_node(builder,
                 (FacetNode){triangle_get_centroid(triangle), normal, vec_length(area) / 2});
        return;
    }
    for (int i = 0; i < along * across; i++) {
        double weight = vec_length(area);
        double u = gauss_get_node(&builder->gauss, along, i / across, &weight);
        double v = gauss_get_node(&builder->gauss, across, i % across, &weight);
        add_node(builder,
                 (FacetNode){triangle_map_square(triangle, apex, u, v), normal, weight * u});
    }
}

// For fewer nodes than triangles: stratified by area, with equal weights.
static void add_sampled_nodes(RuleBuilder *builder, const FacetChart *chart, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double fraction = ((double)i + 0.5) / (double)count;
        const SurfaceTriangle *triangle =
            chart->triangles.items[choose_by_measure(chart->sums, chart->count, &fraction)];
        Vec point = triangle_map_square(triangle, 0, sqrt(clamp(fraction, 1e-6, 1 - 1e-6)),
                                        fmod(((double)i + 0.5) * 0.6180339887498949, 1));
        add_node(builder, (FacetNode){point, vec_unit(triangle_get_area_vector(triangle)),
                                      chart->measure / (double)count});
    }
}

static FacetRule create_surface_rule(Arena *arena, const FacetChart *chart, double budget) {
    RuleBuilder builder = {.arena = arena};
    if (budget < chart->count) {
        add_sampled_nodes(&builder, chart, (size_t)budget + 1);
        return builder.rule;
    }
    TriangleExtent *extents = ARENA_ARRAY(arena, TriangleExtent, chart->count);
    for (int i = 0; i < chart->count; i++)
        extents[i] = measure_triangle(chart->triangles.items[i]);
    int min_count = budget >= 5.0 * chart->count ? 2 : 1;
    double spacing = 2 * bounds_get_size(&chart->bounds);
    // Bisection of the logarithm finds the finest spacing within the budget.
    for (int level = 0; level < 9; level++) {
        double trial = spacing * exp2(-ldexp(8, -level)), count = 0;
        for (int i = 0; i < chart->count; i++)
            count += count_side_nodes(extents[i].length, trial, min_count) *
                     count_side_nodes(extents[i].width, trial, min_count);
        spacing = count <= budget ? trial : spacing;
    }
    for (int i = 0; i < chart->count; i++)
        add_triangle_nodes(&builder, chart->triangles.items[i], extents[i].apex,
                           count_side_nodes(extents[i].length, spacing, min_count),
                           count_side_nodes(extents[i].width, spacing, min_count));
    return builder.rule;
}

// The monomials of the coordinates that map `box` to [-1, 1]^3, or their antiderivatives along z.
static void evaluate_monomials(const Bounds *box, Vec point, bool is_integrated, double *values) {
    double powers[3][MOMENT_DEGREE + 2];
    for (int axis = 0; axis < 3; axis++) {
        double low = box->low.at[axis],
               local = 2 * (point.at[axis] - low) / (box->high.at[axis] - low) - 1;
        powers[axis][0] = 1;
        for (int k = 1; k <= MOMENT_DEGREE + 1; k++)
            powers[axis][k] = powers[axis][k - 1] * local;
    }
    for (int k = 0; k <= MOMENT_DEGREE && is_integrated; k++)
        powers[2][k] = powers[2][k + 1] * (box->high.z - box->low.z) / (2 * (k + 1));
    for (int i = 0; i <= MOMENT_DEGREE; i++)
        for (int j = 0; i + j <= MOMENT_DEGREE; j++)
            for (int k = 0; i + j + k <= MOMENT_DEGREE; k++)
                *values++ = powers[0][i] * powers[1][j] * powers[2][k];
}

static void compute_moments(const TriangleSurface *surface, double *moments) {
    constexpr int order = 3;
    GaussRules gauss = {0};
    for (int i = 0; i < order * order * surface->triangle_count; i++) {
        const SurfaceTriangle *triangle = &surface->triangles[i / (order * order)];
        double weight = triangle_get_area_vector(triangle).z, values[MOMENT_COUNT];
        double u = gauss_get_node(&gauss, order, i / order % order, &weight);
        double v = gauss_get_node(&gauss, order, i % order, &weight);
        evaluate_monomials(&surface->nodes->bounds, triangle_map_square(triangle, 0, u, v), true,
                           values);
        for (int k = 0; k < MOMENT_COUNT; k++)
            moments[k] += weight * u * values[k];
    }
}

// Multiplies the weights by the polynomial that makes the moments exact.
static void fit_moments(const TriangleSurface *surface, FacetRule rule) {
    double system[MOMENT_COUNT][MOMENT_COUNT + 1] = {0}, moments[MOMENT_COUNT] = {0};
    double values[MOMENT_COUNT];
    for (const FacetNode *it = rule.nodes; it < rule.nodes + rule.count; it++) {
        evaluate_monomials(&surface->nodes->bounds, it->point, false, values);
        for (int i = 0; i < MOMENT_COUNT; i++)
            for (int k = 0; k < MOMENT_COUNT; k++)
                system[i][k] += it->weight * values[i] * values[k];
    }
    compute_moments(surface, moments);
    for (int i = 0; i < MOMENT_COUNT; i++)
        system[i][MOMENT_COUNT] = moments[i] - system[i][0];
    dense_solve_semidefinite(MOMENT_COUNT, *system, 1e-11);
    for (FacetNode *it = rule.nodes; it < rule.nodes + rule.count; it++) {
        evaluate_monomials(&surface->nodes->bounds, it->point, false, values);
        double factor = 1;
        for (int i = 0; i < MOMENT_COUNT; i++)
            factor += system[i][MOMENT_COUNT] * values[i];
        it->weight *= factor;
    }
}

static FacetRule create_solid_rule(Arena *arena, const TriangleSurface *surface, double budget) {
    Arena scratch = {0};
    TriangleList upward = {0};
    for (int i = 0; i < surface->triangle_count; i++)
        if (vec_unit(triangle_get_area_vector(&surface->triangles[i])).z > 1e-6)
            ARENA_PUSH(&scratch, const SurfaceTriangle *, upward.items, upward.count) =
                &surface->triangles[i];
    int order = (int)clamp(cbrt(budget) / 4, 3, 16);
    FacetRule top = create_surface_rule(
        &scratch, facet_chart_create_surface(&scratch, surface, upward), budget / order);
    RuleBuilder builder = {.arena = arena};
    double step = 1e-11 * surface->size + 1e-14 * vec_length(surface->nodes->bounds.high);
    for (const FacetNode *it = top.nodes; it < top.nodes + top.count; it++) {
        Vec start = vec_step(it->point, -step, it->normal);
        double depth = triangle_surface_cast_ray(surface, start, vec(0, 0, -1)).exit_distance;
        for (int i = 0; i < order && isfinite(depth); i++) {
            double weight = it->weight * it->normal.z * depth;
            double fraction = gauss_get_node(&builder.gauss, order, i, &weight);
            add_node(&builder, (FacetNode){vec_step(start, -fraction * depth, vec_axis(2)),
                                           .weight = weight});
        }
    }
    arena_free(&scratch);
    fit_moments(surface, builder.rule);
    return builder.rule;
}

FacetRule facet_chart_create_rule(Arena *arena, const FacetChart *chart, size_t budget) {
    return chart->boxes ? create_solid_rule(arena, chart->surface, max_double((double)budget, 500))
                        : create_surface_rule(arena, chart, (double)budget);
}
