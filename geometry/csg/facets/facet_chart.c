#include "geometry/csg/facets/facet_chart.h"

#include "support/random.h"

enum { MAX_COVER_BOXES = 4096, MAX_REJECTIONS = 100000 };

// The cover is refined until its volume is at most this multiple of the solid's.
static constexpr double COVER_RATIO = 1.3;

const FacetChart *facet_chart_create_surface(Arena *arena, const TriangleSurface *surface,
                                             TriangleList triangles) {
    double *sums = ARENA_ARRAY(arena, double, triangles.count + 1);
    FacetChart chart = {surface, triangles, nullptr, sums, triangles.count, 0, bounds_empty()};
    for (int i = 0; i < triangles.count; i++) {
        sums[i + 1] = sums[i] + vec_length(triangle_get_area_vector(triangles.items[i])) / 2;
        chart.bounds = bounds_union(chart.bounds, triangle_get_bounds(triangles.items[i]));
    }
    chart.measure = sums[triangles.count];
    return ARENA_COPY(arena, FacetChart, &chart, 1);
}

static double get_volume(const Bounds *box) {
    Vec sides = vec_minus(box->high, box->low);
    return sides.x * sides.y * sides.z;
}

static Vec map_to_box(const Bounds *box, const double *cube) {
    Vec point;
    for (int axis = 0; axis < 3; axis++)
        point.at[axis] = box->low.at[axis] + cube[axis] * (box->high.at[axis] - box->low.at[axis]);
    return point;
}

typedef struct {
    Bounds box;
    bool is_cut;
} CoverBox;

// Halves the boxes that the surface cuts, and drops the halves that are outside.
static CoverBox *refine_cover(Arena *arena, const TriangleSurface *surface, const CoverBox *boxes,
                              int *count) {
    CoverBox *result = ARENA_ARRAY(arena, CoverBox, 2 * *count);
    const CoverBox *end = boxes + *count;
    *count = 0;
    for (const CoverBox *it = boxes; it < end; it++) {
        if (!it->is_cut)
            result[(*count)++] = *it;
        int axis = vec_main_axis(vec_minus(it->box.high, it->box.low));
        for (int side = 0; side < 2 && it->is_cut; side++) {
            Bounds half = it->box;
            (side ? &half.low : &half.high)->at[axis] =
                (it->box.low.at[axis] + it->box.high.at[axis]) / 2;
            bool is_cut =
                triangle_surface_meets_box(surface, bounds_expand(half, -1e-9 * surface->size));
            if (is_cut ||
                triangle_surface_contains(surface, map_to_box(&half, (double[]){0.5, 0.5, 0.5})))
                result[(*count)++] = (CoverBox){half, is_cut};
        }
    }
    return result;
}

const FacetChart *facet_chart_create_solid(Arena *arena, const TriangleSurface *surface) {
    Arena scratch = {0};
    const CoverBox *cover = &(CoverBox){surface->nodes->bounds, true};
    int count = 1;
    double volume = get_volume(&cover->box);
    for (int level = 0;
         level < 40 && 2 * count <= MAX_COVER_BOXES && volume > COVER_RATIO * surface->volume;
         level++) {
        cover = refine_cover(&scratch, surface, cover, &count);
        volume = 0;
        for (int i = 0; i < count; i++)
            volume += get_volume(&cover[i].box);
    }
    Bounds *boxes = ARENA_ARRAY(arena, Bounds, count + 1);
    double *sums = ARENA_ARRAY(arena, double, count + 2);
    for (int i = 0; i < count; i++) {
        boxes[i] = cover[i].box;
        sums[i + 1] = sums[i] + get_volume(&boxes[i]);
    }
    arena_free(&scratch);
    FacetChart chart = {surface, {0}, boxes, sums, count, surface->volume, surface->nodes->bounds};
    return ARENA_COPY(arena, FacetChart, &chart, 1);
}

int choose_by_measure(const double *sums, int count, double *fraction) {
    double value = *fraction * sums[count];
    int first = 0;
    for (; count > 1; count -= count / 2)
        first += sums[first + count / 2] <= value ? count / 2 : 0;
    *fraction = min_double((value - sums[first]) / (sums[first + 1] - sums[first]), 1);
    return first;
}

// Rejection sampling. The first trial keeps the low discrepancy of the cube's points.
static Vec map_to_solid(const FacetChart *chart, double *cube) {
    Random random =
        random_branch((Random){(uint64_t)(cube[0] * 0x1p53)}, (uint64_t)(cube[1] * 0x1p53));
    for (int attempt = 0; attempt < MAX_REJECTIONS; attempt++) {
        int index = choose_by_measure(chart->sums, chart->count, &cube[0]);
        Vec point = map_to_box(&chart->boxes[index], cube);
        if (triangle_surface_contains(chart->surface, point))
            return point;
        for (int i = 0; i < 3; i++)
            cube[i] = random_uniform(&random);
    }
    return triangle_get_centroid(chart->surface->triangles);
}

Vec facet_chart_map_point(const FacetChart *chart, const double *cube) {
    if (chart->boxes)
        return map_to_solid(chart, (double[]){cube[0], cube[1], cube[2]});
    double fraction = cube[0];
    int index = choose_by_measure(chart->sums, chart->count, &fraction);
    // The point stays off the edges, so that its triangle can be found again.
    return triangle_map_square(chart->triangles.items[index], 0,
                               clamp(sqrt(fraction), 1e-4, 1 - 1e-6),
                               clamp(cube[1], 1e-6, 1 - 1e-6));
}

Vec facet_chart_get_normal(const FacetChart *chart, Vec point) {
    NearestTriangle nearest =
        triangle_surface_find_nearest(chart->surface, point, 1e-6 * chart->surface->size);
    return nearest.triangle ? triangle_interpolate_normal(nearest.triangle, nearest.point)
                            : (Vec){0};
}
