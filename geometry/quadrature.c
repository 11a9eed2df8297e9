// Quadrature: a tensor-product Gauss rule on the reference cube of each chart.
#include "geometry/cube.h"
#include "geometry/facet_quadrature.h"
#include "geometry/gauss.h"
#include "geometry/hyperball_quadrature.h"
#include "geometry/sampler.h"
#include "geometry/set_charts.h"
#include "support/assume.h"

// A chart times the part's intervals of space.
typedef struct {
    const Part *part;
    Chart chart;
    double node_density[3]; // relative node count along each chart direction; 1 for an interval
    int order; // the minimum along the first direction that resolves the chart's boundary
} Block;

typedef struct {
    Arena *arena;
    const Domain *domain;
    GaussRules rules;
    Block *blocks;
    int block_count;
    int dimension; // in space
    double *points, *weights;
    size_t count;
} Builder;

Quadrature quadrature_create_on_interval(Arena *arena, size_t count) {
    double *nodes = ARENA_ARRAY(arena, double, count), *weights = ARENA_ARRAY(arena, double, count);
    gauss_legendre(count, nodes, weights);
    return (Quadrature){count, nodes, weights};
}

// The maximum length of three coordinate lines of the chart along `direction`.
static double estimate_chart_length(const Chart *chart, int direction) {
    enum { STEPS = 4 };
    double longest = 0;
    for (int line = 0; line < 3; line++) {
        double at = 0.1 + 0.4 * line, cube[3] = {at, at, at}, length = 0;
        Vec previous = {0}, point;
        for (int i = 0; i <= STEPS; i++) {
            cube[direction] = clamp((double)i / STEPS, 0.01, 0.99);
            chart_map_point(chart, cube, &point);
            // A column's layers share the nodes of its cell, so that errors where they merge
            // cancel.
            if (chart->kind == CHART_COLUMN && direction < 2)
                point.z = 0;
            length += i ? vec_distance(previous, point) : 0;
            previous = point;
        }
        longest = max_double(longest, length);
    }
    return longest;
}

static bool is_curved(const Chart *chart, int direction) {
    if (chart->kind == CHART_ARC)
        return chart->curve.round || chart->curve.cubic;
    if (chart->kind == CHART_BAND)
        return direction == 0 || chart->band.surface->primitive->kind != SHAPE_CYLINDER;
    return direction == 0 ? chart->along.is_cosine : direction == 1 && chart->is_cosine_across;
}

static void add_block(Builder *builder, const Part *part, Chart chart) {
    const Axis *axes = builder->domain->axes;
    double size = 0;
    for (int axis = 0; axis < part->shape_axis_count; axis++)
        size = max_double(size, axes[axis].high - axes[axis].low);
    Block block = {part, chart, {0}, 1};
    double measure = 0;
    block.order = chart_choose_gauss_order(&builder->rules, &chart, part->chart_count, &measure);
    // A shorter range needs fewer Gauss nodes, roughly as the cube root of its length.
    for (int i = 0; i < part->shape_dimension; i++)
        block.node_density[i] =
            cbrt(estimate_chart_length(&chart, i) / size) * (is_curved(&chart, i) ? 1.6 : 1);
    ARENA_PUSH(builder->arena, Block, builder->blocks, builder->block_count) = block;
}

// The nodes along one direction of a block, when an interval gets `resolution` of them.
static int count_direction_nodes(const Block *block, int direction, double resolution) {
    if (direction >= block->part->shape_dimension)
        return gauss_round_node_count((int)resolution);
    double count = max_double(round(resolution * block->node_density[direction]), 2);
    if (direction == 0 && block->chart.kind != CHART_COLUMN)
        count = max_double(count, min_double(block->order, 3 * resolution));
    return gauss_round_node_count((int)count);
}

static double count_block_nodes(const Builder *builder, const Block *block, double resolution) {
    double count = 1;
    for (int direction = 0; direction < builder->dimension; direction++)
        count *= count_direction_nodes(block, direction, resolution);
    return count;
}

static double count_nodes(const Builder *builder, double resolution) {
    double count = 0;
    for (int i = 0; i < builder->block_count; i++)
        count += count_block_nodes(builder, &builder->blocks[i], resolution);
    return count;
}

static double choose_resolution(const Builder *builder, size_t budget) {
    double low = 1, high = (double)budget + 1;
    while (high - low > 0.01) {
        double middle = (low + high) / 2;
        *(count_nodes(builder, middle) <= 1.05 * (double)budget ? &low : &high) = middle;
    }
    return low;
}

static void reserve_nodes(Builder *builder, size_t count) {
    builder->points =
        ARENA_ARRAY(builder->arena, double, count *(size_t)domain_point_width(builder->domain));
    builder->weights = ARENA_ARRAY(builder->arena, double, count);
}

static void add_node(Builder *builder, const Block *block, const double *cube, double weight) {
    const Domain *domain = builder->domain;
    double *row = builder->points + builder->count * (size_t)domain_point_width(domain);
    weight = set_chart_map_point(domain, &(SetChart){block->part, block->chart}, cube, weight, row);
    if (weight != 0)
        builder->weights[builder->count++] = weight;
}

static void add_gauss_nodes(Builder *builder, const Block *block, double resolution) {
    size_t count = (size_t)count_block_nodes(builder, block, resolution);
    for (size_t node = 0; node < count; node++) {
        double cube[MAX_AXES] = {0}, weight = 1;
        size_t rest = node;
        for (int direction = builder->dimension - 1; direction >= 0; direction--) {
            int along = count_direction_nodes(block, direction, resolution);
            ASSUME(direction < MAX_AXES);
            cube[direction] =
                gauss_get_node(&builder->rules, along, (int)(rest % (size_t)along), &weight);
            rest /= (size_t)along;
        }
        add_node(builder, block, cube, weight);
    }
}

// Quasi-Monte Carlo, for high dimensions: the same power of two of Sobol points in each block.
static void add_sobol_nodes(Builder *builder, size_t budget) {
    int dimension = builder->dimension;
    size_t nodes_per_block =
        (size_t)exp2(round(log2(max_double((double)budget / builder->block_count, 1))));
    CubePoints cube = {ARENA_ARRAY(builder->arena, double, nodes_per_block *(size_t)dimension),
                       nodes_per_block, dimension, dimension};
    const SobolAxis *axes = sobol_create_axes(builder->arena, dimension);
    reserve_nodes(builder, nodes_per_block * (size_t)builder->block_count);
    for (int i = 0; i < builder->block_count; i++) {
        cube_fill_sobol(&cube, axes, (Random){(uint64_t)i});
        for (size_t j = 0; j < nodes_per_block; j++)
            add_node(builder, &builder->blocks[i], cube.rows + j * (size_t)dimension,
                     1 / (double)nodes_per_block);
    }
}

// The budget is divided among the charts by their numbers of triangles.
static void add_facet_nodes(Builder *builder, SetCharts charts, size_t budget) {
    const Domain *domain = builder->domain;
    Arena scratch = {0};
    FacetRule *rules = ARENA_ARRAY(&scratch, FacetRule, charts.count);
    size_t node_count = 0, triangle_count = 0;
    for (int i = 0; i < charts.count; i++)
        triangle_count += (size_t)charts.items[i].chart.facets->count;
    for (int i = 0; i < charts.count; i++) {
        const FacetChart *facets = charts.items[i].chart.facets;
        rules[i] = facet_chart_create_rule(&scratch, facets,
                                           budget * (size_t)facets->count / triangle_count);
        node_count += rules[i].count;
    }
    reserve_nodes(builder, node_count);
    for (int i = 0; i < charts.count; i++) {
        double first[2 * MAX_AXES];
        size_t width = (size_t)domain_point_width(domain);
        set_chart_map_point(domain, &charts.items[i], (double[]){0.5, 0.5, 0.5}, 1, first);
        for (const FacetNode *it = rules[i].nodes; it < rules[i].nodes + rules[i].count; it++) {
            double *row =
                memcpy(builder->points + builder->count * width, first, width * sizeof *row);
            part_write_point(domain, charts.items[i].part, it->point, row);
            memcpy(row + domain->axis_count, it->normal.at, sizeof it->normal.at);
            builder->weights[builder->count++] = it->weight;
        }
    }
    arena_free(&scratch);
}

Quadrature quadrature_create_on_set(Arena *arena, const Domain *domain, const Set *set,
                                    size_t budget) {
    SetCharts charts = set_list_charts(arena, domain, set);
    if (charts.count > 0 && charts.items->part->section.ball)
        return hyperball_create_quadrature(arena, domain, charts, budget);
    Builder builder = {.arena = arena, .domain = domain, .dimension = charts.dimension};
    int faceted_count = 0;
    for (int i = 0; i < charts.count; i++)
        faceted_count += chart_is_faceted(&charts.items[i].chart);
    if (faceted_count > 0 && faceted_count == charts.count && domain->space_count == 3) {
        add_facet_nodes(&builder, charts, budget);
        return (Quadrature){builder.count, builder.points, builder.weights};
    }
    for (int i = 0; i < charts.count; i++)
        add_block(&builder, charts.items[i].part, charts.items[i].chart);

    double resolution = choose_resolution(&builder, budget);
    if (faceted_count > 0 || (builder.dimension > 3 && resolution < 3)) {
        add_sobol_nodes(&builder, budget);
    } else {
        // A shape of many charts exceeds the budget, so that the rule keeps an order of at least 3.
        resolution = max_double(resolution, 3);
        reserve_nodes(&builder, (size_t)count_nodes(&builder, resolution));
        for (int i = 0; i < builder.block_count; i++)
            add_gauss_nodes(&builder, &builder.blocks[i], resolution);
    }
    return (Quadrature){builder.count, builder.points, builder.weights};
}
