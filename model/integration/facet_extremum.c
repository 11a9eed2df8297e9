#include "model/integration/facet_extremum.h"

enum { STENCIL_SIZE = 27 };

typedef struct {
    const ExtremumSearch *search;
    const TriangleSurface *surface; // the set's triangles, or the solid's boundary
    bool is_solid;
} FacetSearch;

// Rows of cubature->node_width values, with the integrand at each.
typedef struct {
    double *rows, *values;
    size_t count;
} SearchRows;

static SearchRows evaluate_rows(Arena *arena, const ExtremumSearch *search, double *nodes,
                                size_t count) {
    const Cubature *cubature = search->cubature;
    size_t width = cubature->outer_width + cubature->node_width;
    double *rows = ARENA_ARRAY(arena, double, count *width),
           *values = ARENA_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++)
        memcpy(mempcpy(rows + i * width, search->outer_row, cubature->outer_width * sizeof *rows),
               nodes + i * cubature->node_width, cubature->node_width * sizeof *rows);
    batch_evaluator_run(cubature->integrand, search->is_nested, count, rows, values);
    for (size_t i = 0; i < count; i++)
        values[i] = isnan(values[i]) ? -INFINITY : values[i];
    return (SearchRows){nodes, values, count};
}

static size_t find_best(const double *values, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

// Moves the row by `step`, and back to the nearest point of the set.
static void move_row(const FacetSearch *search, Vec step, double *row) {
    Vec point = vec_step(vec_from(row, 3), 1, step);
    if (!search->is_solid || !triangle_surface_contains(search->surface, point)) {
        NearestTriangle nearest =
            triangle_surface_find_nearest(search->surface, point, 1.01 * vec_length(step));
        if (!nearest.triangle)
            return;
        point = nearest.point;
        if (!search->is_solid)
            memcpy(row + search->search->cubature->domain->axis_count,
                   triangle_interpolate_normal(nearest.triangle, point).at, sizeof point.at);
    }
    memcpy(row, point.at, sizeof point.at);
}

static void search_stencils(const FacetSearch *search, SearchRows best, double radius) {
    size_t width = search->search->cubature->node_width, count = best.count * STENCIL_SIZE;
    Arena scratch = {0};
    double *rows = ARENA_ARRAY(&scratch, double, count *width);
    for (size_t i = 0; i < count; i++) {
        Vec step;
        for (size_t axis = 0, rest = i; axis < 3; axis++, rest /= 3)
            step.at[axis] = radius * ((double)(rest % 3) - 1);
        move_row(
            search, step,
            memcpy(rows + i * width, best.rows + i / STENCIL_SIZE * width, width * sizeof *rows));
    }
    SearchRows trials = evaluate_rows(&scratch, search->search, rows, count);
    for (size_t i = 0; i < best.count; i++) {
        size_t index = i * STENCIL_SIZE + find_best(trials.values + i * STENCIL_SIZE, STENCIL_SIZE);
        best.values[i] = trials.values[index];
        memcpy(best.rows + i * width, rows + index * width, width * sizeof *rows);
    }
    arena_free(&scratch);
}

static const TriangleSurface *collect_triangles(Arena *arena, SetCharts charts) {
    TriangleArray all = {0};
    for (int i = 0; i < charts.count; i++)
        for (int k = 0; k < charts.items[i].chart.facets->triangles.count; k++)
            ARENA_PUSH(arena, SurfaceTriangle, all.items, all.count) =
                *charts.items[i].chart.facets->triangles.items[k];
    return triangle_surface_create(arena, all);
}

Extremum extremum_find_on_facets(const ExtremumSearch *search, Quadrature rule) {
    const Cubature *cubature = search->cubature;
    const Chart *chart = &cubature->charts.items->chart;
    size_t width = cubature->node_width, count = search->is_thorough ? 32 : 2;
    Arena arena = {0};
    bool is_solid = chart->kind == CHART_FACETED_SOLID;
    FacetSearch facets = {
        search, is_solid ? chart->facets->surface : collect_triangles(&arena, cubature->charts),
        is_solid};
    SearchRows nodes = evaluate_rows(
        &arena, search, ARENA_COPY(&arena, double, rule.points, rule.count *width), rule.count);
    // Consecutive nodes are neighbours, so the best of each block of them starts in another
    // location.
    count = count < rule.count ? count : rule.count;
    SearchRows best = {ARENA_ARRAY(&arena, double, count *width),
                       ARENA_ARRAY(&arena, double, count), count};
    for (size_t i = 0; i < count; i++) {
        size_t first = i * rule.count / count, end = (i + 1) * rule.count / count;
        memcpy(best.rows + i * width,
               nodes.rows + (first + find_best(nodes.values + first, end - first)) * width,
               width * sizeof *best.rows);
    }
    for (int iteration = 0; iteration < (search->is_thorough ? 56 : 32); iteration++)
        search_stencils(&facets, best, 0.05 * facets.surface->size * pow(0.75, iteration));
    size_t index = find_best(best.values, count);
    Extremum extremum = {.value =
                             count && best.values[index] > -INFINITY ? best.values[index] : NAN};
    for (size_t axis = 0; count && axis < 3; axis++)
        extremum.location[axis] = best.rows[index * width + axis];
    arena_free(&arena);
    return extremum;
}
