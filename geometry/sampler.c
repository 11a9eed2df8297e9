#include "geometry/sampler.h"

#include "geometry/csg/density.h"
#include "geometry/cube.h"
#include "geometry/gauss.h"
#include "geometry/parts.h"

enum { MIN_STRATUM_POINTS = 4, MAX_REJECTIONS = 64, CACHED_VALUES = 3000 };

// An axis that is not the shape's: start + length * the cube's coordinate `source`.
typedef struct {
    double start, length;
    int source;
} SampleInterval;

// A part with its sampling tables. Its charts partition the cube's first coordinate.
typedef struct {
    Part part;
    Density *densities;
    double *starts; // of each chart along that coordinate, and then 1
    SampleInterval *intervals;
    double measure;
    double fraction; // among the strata of its dimension
} Stratum;

struct Sampler {
    Domain domain;
    Stratum *strata;
    int stratum_count, dimension;
    bool has_mixed_dimensions; // in dimension
    const SobolAxis *sobol;
};

static double get_space_extent(const Domain *domain) {
    double size = domain->space_count ? 0 : 1;
    for (int axis = 0; axis < domain->space_count; axis++)
        size = max_double(size, domain->axes[axis].high - domain->axes[axis].low);
    return size;
}

static void measure_charts(Arena *arena, GaussRules *rules, Stratum *stratum) {
    const Part *part = &stratum->part;
    stratum->densities = ARENA_ARRAY(arena, Density, part->chart_count);
    stratum->starts = ARENA_ARRAY(arena, double, part->chart_count + 1);
    stratum->measure = part->section.ball ? ball_section_get_measure(&part->section) : 1;
    if (part->shape_dimension == 0 || part->section.ball)
        return;
    for (int i = 0; i < part->chart_count; i++) {
        double measure = 0;
        chart_choose_gauss_order(rules, &part->charts[i], part->chart_count, &measure);
        stratum->starts[i + 1] = stratum->starts[i] + measure;
        stratum->densities[i] = density_create(arena, &part->charts[i], part->chart_count);
    }
    stratum->measure = stratum->starts[part->chart_count];
    for (int i = 1; i <= part->chart_count; i++)
        stratum->starts[i] /= stratum->measure;
}

static Stratum stratum_create(Arena *arena, GaussRules *rules, const Domain *domain,
                              const Part *part) {
    Stratum stratum = {.part = *part,
                       .intervals = ARENA_ARRAY(arena, SampleInterval, domain->axis_count)};
    measure_charts(arena, rules, &stratum);
    // Fractions are dimensionless: space is scaled by its extent, and time by its range.
    double size = get_space_extent(domain);
    stratum.fraction = stratum.measure / pow(size, part->shape_dimension);
    for (int i = part->shape_axis_count, source = part->shape_dimension; i < domain->axis_count;
         i++) {
        const Axis *axis = &domain->axes[i];
        stratum.intervals[i] = (SampleInterval){.start = part->values[i]};
        if (!part_spans(part, i))
            continue;
        double length = axis->high - axis->low;
        stratum.intervals[i] = (SampleInterval){axis->low, length, source++};
        stratum.measure *= length;
        stratum.fraction *= axis->role == AXIS_SPACE ? length / size : 1;
    }
    stratum.fraction = max_double(stratum.fraction, 1e-300);
    return stratum;
}

const Sampler *sampler_create(Arena *arena, const Domain *domain, const Set *set) {
    Parts parts = set_resolve_parts(arena, domain, set);
    if (parts.count == 0)
        return nullptr;
    Sampler *sampler = ARENA_NEW(arena, Sampler);
    *sampler = (Sampler){*domain, ARENA_ARRAY(arena, Stratum, parts.count), parts.count, 0, false,
                         nullptr};
    sampler->domain.axes = ARENA_COPY(arena, Axis, domain->axes, domain->axis_count);
    GaussRules rules = {0};
    double totals[MAX_AXES + 1] = {0};
    for (int i = 0; i < parts.count; i++) {
        int dimension = parts.items[i].dimension;
        sampler->strata[i] = stratum_create(arena, &rules, domain, &parts.items[i]);
        totals[dimension] += sampler->strata[i].fraction;
        sampler->dimension = dimension > sampler->dimension ? dimension : sampler->dimension;
        sampler->has_mixed_dimensions |= dimension != parts.items[0].dimension;
    }
    for (int i = 0; i < parts.count; i++)
        sampler->strata[i].fraction /= totals[parts.items[i].dimension];
    sampler->sobol = sobol_create_axes(arena, sampler->dimension);
    return sampler;
}

int sampler_dimension(const Sampler *sampler) {
    return sampler->dimension;
}

size_t sampler_point_count(const Sampler *sampler) {
    return sampler->dimension == 0 ? (size_t)sampler->stratum_count : 0;
}

static AxisMask find_chart_axes(const Part *part, const Chart *chart) {
    if (part->section.ball)
        return part->section.free_axes;
    double cube[3];
    Vec anchor, moved;
    chart_find_anchor(chart, cube);
    chart_map_point(chart, cube, &anchor);
    AxisMask axes = 0;
    for (int axis = 0; axis < 3 && chart_is_faceted(chart); axis++) {
        const Bounds *bounds = &chart->facets->bounds;
        axes |= (AxisMask)(bounds->high.at[axis] - bounds->low.at[axis] > part->tolerance) << axis;
    }
    for (int i = 0; i < part->shape_dimension; i++) {
        cube[i] *= 0.9;
        chart_map_point(chart, cube, &moved);
        for (int axis = 0; axis < part->shape_axis_count; axis++)
            axes |= (AxisMask)(fabs(moved.at[axis] - anchor.at[axis]) > part->tolerance) << axis;
    }
    return axes;
}

AxisMask sampler_free_axes(const Sampler *sampler) {
    AxisMask axes = 0;
    for (int i = 0; i < sampler->stratum_count; i++) {
        const Part *part = &sampler->strata[i].part;
        for (int axis = 0; axis < sampler->domain.axis_count; axis++)
            axes |= (AxisMask)part_spans(part, axis) << axis;
        for (int j = 0; j < part->chart_count; j++)
            axes |= find_chart_axes(part, &part->charts[j]);
    }
    return axes;
}

bool sampler_on_boundary(const Sampler *sampler) {
    for (int i = 0; i < sampler->stratum_count; i++) {
        const Part *part = &sampler->strata[i].part;
        if (!part->end_normal && !part->charts->face.sign && !part->section.is_on_surface)
            return false;
    }
    return true;
}

double sampler_measure(const Sampler *sampler) {
    double measure = 0;
    for (int i = 0; i < sampler->stratum_count; i++)
        if (sampler->strata[i].part.dimension == sampler->dimension)
            measure += sampler->strata[i].measure;
    return measure;
}

static Vec map_to_shape(const Stratum *stratum, const double *row) {
    const Part *part = &stratum->part;
    if (part->shape_dimension == 0)
        return part->charts->point;
    double cube[3] = {0};
    for (int i = 0; i < part->shape_dimension; i++)
        cube[i] = row[i];
    int index = choose_by_measure(stratum->starts, part->chart_count, &cube[0]);
    const Chart *chart = &part->charts[index];
    // Rejection sampling: the tabulated density is inexact where a chart does not fill its cube.
    Random random = {(uint64_t)(row[0] * 0x1p53)};
    Vec point;
    for (int attempt = 0; attempt < MAX_REJECTIONS; attempt++) {
        density_invert_cdf(&stratum->densities[index], cube);
        if (chart_map_point(chart, cube, &point) > 0)
            return point;
        for (int i = 0; i < 3; i++)
            cube[i] = random_uniform(&random);
    }
    chart_find_anchor(chart, cube);
    chart_map_point(chart, cube, &point);
    return point;
}

static void fill_column(double *column, size_t width, size_t count, double value) {
    for (size_t i = 0; i < count; i++)
        column[i * width] = value;
}

static void map_rows_to_intervals(const Domain *domain, const Stratum *stratum, double *rows,
                                  size_t count) {
    size_t width = (size_t)domain_point_width(domain);
    // No axis comes before its source, so going backwards overwrites nothing that is needed.
    for (int axis = domain->axis_count - 1; axis >= stratum->part.shape_axis_count; axis--) {
        SampleInterval interval = stratum->intervals[axis];
        if (interval.length == 0)
            fill_column(rows + axis, width, count, interval.start);
        else
            for (double *row = rows; row < rows + count * width; row += width)
                row[axis] = interval.start + interval.length * row[interval.source];
    }
}

static void map_rows_to_shape(const Domain *domain, const Stratum *stratum, double *rows,
                              size_t count) {
    const Part *part = &stratum->part;
    size_t width = (size_t)domain_point_width(domain);
    bool normal_varies = part->charts->face.surface.round;
    for (double *row = rows; row < rows + count * width; row += width) {
        if (part->section.ball) {
            double unit[MAX_AXES];
            ball_section_map_uniformly(&part->section, row, unit);
            part_write_ball_point(domain, part, unit, row);
            continue;
        }
        Vec point = map_to_shape(stratum, row);
        part_write_point(domain, part, point, row);
        if (normal_varies)
            part_write_normal(domain, part, point, row + domain->axis_count);
    }
}

// Maps cube points, in the first entries of their rows, to points of the stratum, in place. It
// works by columns, on cache-sized blocks of rows.
static void map_rows(const Domain *domain, const Stratum *stratum, const CubePoints *points) {
    size_t width = (size_t)points->width, block = CACHED_VALUES / (width + 1);
    double normal[MAX_AXES];
    part_write_normal(domain, &stratum->part, (Vec){0}, normal);
    for (size_t first = 0; first < points->count; first += block) {
        double *rows = points->rows + first * width;
        size_t count = points->count - first < block ? points->count - first : block;
        map_rows_to_intervals(domain, stratum, rows, count);
        for (int axis = 0; axis < domain->space_count; axis++)
            fill_column(rows + domain->axis_count + axis, width, count, normal[axis]);
        if (stratum->part.shape_axis_count)
            map_rows_to_shape(domain, stratum, rows, count);
    }
}

static void draw_stratum(const Sampler *sampler, const Stratum *stratum, SampleMethod method,
                         Random random, CubePoints points) {
    points.dimension = stratum->part.dimension;
    if (method == SAMPLE_RANDOM)
        cube_fill_random(&points, random);
    else if (method != SAMPLE_GRID)
        cube_fill_sobol(&points, sampler->sobol, random);
    else if (stratum->part.shape_dimension > 1)
        cube_fill_kronecker(&points);
    else
        cube_fill_grid(&points);
    map_rows(&sampler->domain, stratum, &points);
}

// A stratum gets max(min_count, scale * weight) points.
typedef struct {
    double count, min_count, scale;
} Allocation;

// Strata of lower dimension are weighted to have the same point spacing.
static double get_stratum_weight(const Sampler *sampler, const Stratum *stratum, double count) {
    if (!sampler->has_mixed_dimensions)
        return stratum->fraction;
    return stratum->fraction * pow(count, (double)stratum->part.dimension / sampler->dimension - 1);
}

static Allocation allocate_points(const Sampler *sampler, size_t count) {
    double mean_count = (double)count / sampler->stratum_count;
    Allocation allocation = {(double)count, clamp(floor(mean_count / 2), 0, MIN_STRATUM_POINTS),
                             INFINITY};
    if (sampler->has_mixed_dimensions && mean_count >= 1)
        allocation.min_count = max_double(allocation.min_count, 1);
    // Water-filling: raising some strata to min_count can push others below it.
    for (;;) {
        double remaining = allocation.count, weights = 0;
        for (int i = 0; i < sampler->stratum_count; i++) {
            double weight = get_stratum_weight(sampler, &sampler->strata[i], allocation.count);
            if (weight * allocation.scale < allocation.min_count)
                remaining -= allocation.min_count;
            else
                weights += weight;
        }
        if (weights == 0 || !(remaining / weights < allocation.scale))
            return allocation;
        allocation.scale = remaining / weights;
    }
}

void sampler_draw_points(const Sampler *sampler, SampleMethod method, Random random, size_t count,
                         double *points) {
    int width = domain_point_width(&sampler->domain);
    if (sampler->dimension == 0 || count == 0) {
        for (size_t i = 0; i < count; i++)
            map_rows(&sampler->domain, &sampler->strata[i % (size_t)sampler->stratum_count],
                     &(CubePoints){points + i * (size_t)width, 1, width, 0});
        return;
    }
    Allocation allocation = allocate_points(sampler, count);
    // Systematic rounding: with one random offset, each count is unbiased and within one point.
    double cumulative_count = method == SAMPLE_GRID ? 0.5 : random_uniform(&random);
    size_t first = 0;
    for (int i = 0; i < sampler->stratum_count; i++) {
        const Stratum *stratum = &sampler->strata[i];
        cumulative_count +=
            max_double(allocation.min_count,
                       allocation.scale * get_stratum_weight(sampler, stratum, allocation.count));
        size_t end = i + 1 < sampler->stratum_count
                         ? (size_t)min_double(cumulative_count, allocation.count)
                         : count;
        draw_stratum(sampler, stratum, method, random_branch(random, (uint64_t)i),
                     (CubePoints){points + first * (size_t)width, end - first, width, 0});
        first = end;
    }
}
