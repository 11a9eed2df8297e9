#include "model/integration/extremum.h"

#include <math.h>
#include <stdlib.h>

static constexpr double FACE_DISTANCE = 1e-13; // a chart may be undefined on the faces of its cube

typedef struct {
    int chart;
    double cube[MAX_PATCH_AXES], radii[MAX_PATCH_AXES]; // the box that is still to be searched
    double value;                                       // -inf where it is undefined
} SearchPoint;

static void evaluate_points(const ExtremumSearch *search, SearchPoint *points, size_t count) {
    const Cubature *cubature = search->cubature;
    Arena arena = {0};
    size_t width = cubature->outer_width + cubature->node_width;
    double *rows = ARENA_ARRAY(&arena, double, count *width),
           *values = ARENA_ARRAY(&arena, double, count);
    for (size_t i = 0; i < count; i++) {
        for (int axis = 0; axis < cubature->charts.dimension; axis++)
            points[i].cube[axis] =
                fmin(fmax(points[i].cube[axis], FACE_DISTANCE), 1 - FACE_DISTANCE);
        points[i].value = cubature_write_row(cubature, search->outer_row, points[i].chart,
                                             points[i].cube, rows + i * width);
    }
    batch_evaluator_run(cubature->integrand, search->is_nested, count, rows, values);
    for (size_t i = 0; i < count; i++)
        points[i].value = points[i].value == 0 || isnan(values[i]) ? -INFINITY : values[i];
    arena_free(&arena);
}

// Moves `point` to the best of the trials, if that is better.
static void keep_best(SearchPoint *point, const SearchPoint *trials, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (trials[i].value > point->value) {
            point->value = trials[i].value;
            memcpy(point->cube, trials[i].cube, sizeof point->cube);
        }
}

// Pattern search on a stencil of 5 points along each axis, which is halved in each iteration.
static void search_stencils(const ExtremumSearch *search, SearchPoint *points, size_t count,
                            int iteration_count) {
    int dimension = search->cubature->charts.dimension;
    size_t size = (size_t)lround(pow(5, dimension));
    Arena arena = {0};
    SearchPoint *trials = ARENA_ARRAY(&arena, SearchPoint, count * size);
    for (int iteration = 0; iteration < iteration_count; iteration++) {
        for (size_t i = 0; i < count * size; i++) {
            trials[i] = points[i / size];
            size_t rest = i % size;
            for (int axis = 0; axis < dimension; axis++, rest /= 5)
                trials[i].cube[axis] += trials[i].radii[axis] * ((double)(rest % 5) / 2 - 1);
        }
        evaluate_points(search, trials, count * size);
        for (size_t i = 0; i < count; i++) {
            keep_best(&points[i], trials + i * size, size);
            for (int axis = 0; axis < dimension; axis++)
                points[i].radii[axis] /= 2;
        }
    }
    arena_free(&arena);
}

// Nested line searches along the axes up to `axis`. Unlike a stencil, they follow an oblique jump
// or kink.
static void search_lines(const ExtremumSearch *search, SearchPoint *points, size_t count,
                         int axis) {
    constexpr size_t size = 9;
    if (axis < 0) {
        evaluate_points(search, points, count);
        return;
    }
    Arena arena = {0};
    SearchPoint *trials = ARENA_ARRAY(&arena, SearchPoint, count * size);
    for (int iteration = 0; iteration < 16; iteration++) {
        for (size_t i = 0; i < count * size; i++) {
            trials[i] = points[i / size];
            trials[i].value = -INFINITY;
            trials[i].cube[axis] +=
                ldexp(trials[i].radii[axis], -2 * iteration) * ((double)(i % size) / 4 - 1);
        }
        search_lines(search, trials, count * size, axis - 1);
        for (size_t i = 0; i < count; i++)
            keep_best(&points[i], trials + i * size, size);
    }
    arena_free(&arena);
}

// Whether the integrand grows like log(r) or a negative power of r, over four factors of 4 in the
// distance r from `peak`. A solution resolves a corner only down to some distance, and its
// derivatives grow more slowly than 1 / r there.
static bool is_unbounded(const ExtremumSearch *search, const SearchPoint *peak) {
    constexpr int count = 5;
    bool is_exact = search->singularity == SINGULARITY_ANY, is_on_face = false;
    SearchPoint probes[count];
    for (int k = 0; k < count; k++) {
        probes[k] = *peak;
        for (int axis = 0; axis < search->cubature->charts.dimension; axis++) {
            probes[k].cube[axis] +=
                ldexp(peak->cube[axis] < 0.5 ? 1 : -1, -2 * (k + (is_exact ? 10 : 2)) - 1);
            is_on_face |= fmin(peak->cube[axis], 1 - peak->cube[axis]) < 1e-4;
        }
    }
    if (search->singularity == SINGULARITY_NONE || (!is_exact && !is_on_face))
        return false;
    evaluate_points(search, probes, count);
    bool grows = probes[1].value - probes[0].value > 1e-4 * fabs(probes[0].value);
    for (int k = 2; k < count; k++) {
        double ratio =
            (probes[k].value - probes[k - 1].value) / (probes[k - 1].value - probes[k - 2].value);
        grows &= ratio > 0.95 && (is_exact || ratio < 3);
    }
    return grows;
}

static int compare_values(const void *a, const void *b) {
    double first = ((const SearchPoint *)a)->value, second = ((const SearchPoint *)b)->value;
    return (first < second) - (first > second);
}

// Sorts the best first, and returns how many of them to keep.
static size_t select_best(SearchPoint *points, size_t count, size_t max_count) {
    qsort(points, count, sizeof *points, compare_values);
    return count < max_count ? count : max_count;
}

static bool has_thresholds(const MonitorList *monitors) {
    for (int i = 0; i < monitors->exprs.count; i++)
        if (monitors->items[i].kind == MONITOR_THRESHOLD ||
            monitors->items[i].kind == MONITOR_INTEGER)
            return true;
    return false;
}

Extremum extremum_find_maximum(const ExtremumSearch *search) {
    const Cubature *cubature = search->cubature;
    int dimension = cubature->charts.dimension;
    Arena arena = {0};
    IntegralEstimate estimate;
    SubregionList regions =
        cubature_integrate(&arena, cubature, search->is_nested, 1, search->outer_row, &estimate);
    size_t count = regions.count;
    SearchPoint *points = ARENA_ARRAY(&arena, SearchPoint, count + 1);
    points[0].value = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        const Subregion *region = &regions.items[i];
        points[i] = (SearchPoint){.chart = region->chart, .value = region->peak_value};
        for (int axis = 0; axis < dimension; axis++) {
            points[i].cube[axis] = region->peak[axis];
            points[i].radii[axis] = box_get_width(&region->box, axis) / 4;
        }
    }
    count = select_best(points, count, search->is_thorough ? 256 : 16);
    search_stencils(search, points, count, 6);
    count = select_best(points, count, search->is_thorough ? 16 : 2);
    SearchPoint *coarse = ARENA_COPY(&arena, SearchPoint, points, count);
    search_stencils(search, points, count, search->is_thorough ? 34 : 20);
    count = select_best(points, count, 1);
    if (count > 0 && search->is_thorough && dimension == 2 && has_thresholds(&cubature->monitors)) {
        // The widths of its subregion again.
        coarse->radii[0] *= 256;
        coarse->radii[1] *= 256;
        search_lines(search, coarse, 1, 1);
        points[0] = coarse->value > points[0].value ? *coarse : points[0];
    }
    SearchPoint best = points[0];
    Extremum extremum = {.value = NAN};
    if (best.value > -INFINITY) {
        double *row = ARENA_ARRAY(&arena, double, cubature->outer_width + cubature->node_width);
        cubature_write_row(cubature, search->outer_row, best.chart, best.cube, row);
        for (int k = 0; k < cubature->domain->space_count; k++) {
            // The search ends just short of a face, so its last digits are rounded away.
            const Axis *axis = &cubature->domain->axes[k];
            double scale = pow(10, ceil(8 - log10(axis->high - axis->low)));
            extremum.location[k] =
                round(row[cubature->outer_width + (size_t)k] * scale) / scale + 0.0;
        }
        extremum.value = is_unbounded(search, &best) ? INFINITY : best.value;
    }
    arena_free(&arena);
    return extremum;
}
