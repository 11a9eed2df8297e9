#include "geometry/csg/chart.h"

#include <string.h>

IntervalMap interval_map_linear(double low, double high) {
    return (IntervalMap){.start = low, .length = high - low};
}

// The angle that maps to `value`. Unlike acos, this is accurate near `left` and `right`.
static double get_cosine_angle(double value, double left, double right) {
    return 2 * atan2(sqrt(max_double(value - left, 0)), sqrt(max_double(right - value, 0)));
}

IntervalMap interval_map_cosine(double low, double high, double left, double right) {
    double start = get_cosine_angle(low, left, right);
    return (IntervalMap){true, start, get_cosine_angle(high, left, right) - start,
                         (left + right) / 2, (right - left) / 2};
}

// Multiplies `density` by the derivative of the map.
static double interval_map_apply(const IntervalMap *interval_map, double u, double *density) {
    double value = interval_map->start + u * interval_map->length;
    *density *= interval_map->length;
    if (!interval_map->is_cosine)
        return value;
    *density *= interval_map->reach * sin(value);
    return interval_map->centre - interval_map->reach * cos(value);
}

double arc_function_evaluate(const ArcFunction *function, double x) {
    if (function->cubic)
        return cubic_evaluate(function->cubic, cubic_solve(function->cubic, 0, x)).y;
    double offset = x - function->x, height = function->y + function->slope * offset;
    if (function->rise == 0)
        return height;
    double ratio = offset / function->reach;
    return height + function->rise * sqrt(max_double((1 - ratio) * (1 + ratio), 0));
}

Fibre surface_get_fibre(const Quadric *surface, double angle) {
    const Shape *shape = surface->primitive;
    double radius = surface->radius, c = radius * cos(angle), s = radius * sin(angle);
    if (shape->kind == SHAPE_CYLINDER) {
        Vec span = vec_minus(vec_from(shape->b, 3), surface->origin);
        Vec start = vec_step(vec_step(surface->origin, c * radius, surface->rows[0]), s * radius,
                             surface->rows[1]);
        return (Fibre){{.origin = start, .a = vec_unit(span)}, vec_length(span), radius};
    }
    // The circles start in a direction in which no face is likely to lie.
    Vec start = vec(s * 65 / 97, s * 72 / 97, 0);
    Conic circle = {true, vec_step(surface->origin, c, vec_axis(2)), start,
                    vec(-start.y, start.x, 0), nullptr};
    return (Fibre){circle, 2 * M_PI, radius * s};
}

static bool cut_is_round(const Cut *cut) {
    return cut->surface && cut->surface->round;
}

int solid_find_z_intervals(const Solid *solid, double x, double y,
                           ZInterval layers[MAX_LAYER_CUTS]) {
    Conic line = {.origin = vec(x, y, 0), .a = vec_axis(2)};
    Cut cuts[MAX_LAYER_CUTS];
    int cut_count = solid_find_cuts(solid, solid->own_count, &line, solid->bounds.low.z,
                                    solid->bounds.high.z, cuts);
    int count = 0, first = 1;
    // The ranges at the two ends lie outside.
    for (int i = 1; i + 1 < cut_count; i++) {
        Vec probe = vec(x, y, generic_between(cuts[i].t, cuts[i + 1].t));
        if (i + 2 < cut_count && shape_distance(solid->shape, probe) < 0)
            continue;
        if (i > first)
            layers[count++] = (ZInterval){cuts[first].t, cuts[i].t,
                                          cut_is_round(&cuts[first]) || cut_is_round(&cuts[i])};
        first = i + 1;
    }
    return count;
}

static bool has_steep_end(const CubicPiece *piece) {
    Vec first = cubic_differentiate(piece, 0), last = cubic_differentiate(piece, 1);
    return fabs(first.y) > 10 * fabs(first.x) || fabs(last.y) > 10 * fabs(last.x);
}

Chart chart_from_cell(const Trapezoid *cell) {
    double left = -INFINITY, right = INFINITY;
    const ArcFunction *bounds[] = {&cell->lower, &cell->upper};
    for (int i = 0; i < 2; i++) {
        if (bounds[i]->cubic && has_steep_end(bounds[i]->cubic)) {
            left = max_double(left, cubic_get_bounds(bounds[i]->cubic).low.x);
            right = min_double(right, cubic_get_bounds(bounds[i]->cubic).high.x);
        }
        if (bounds[i]->rise == 0)
            continue;
        left = max_double(left, bounds[i]->x - bounds[i]->reach);
        right = min_double(right, bounds[i]->x + bounds[i]->reach);
    }
    Chart chart = {.kind = CHART_CELL, .cell = *cell};
    chart.along = isfinite(left) ? interval_map_cosine(cell->left, cell->right, left, right)
                                 : interval_map_linear(cell->left, cell->right);
    return chart;
}

int chart_get_dimension(const Chart *chart) {
    static const int dimensions[] = {
        [CHART_POINT] = 0,  [CHART_ARC] = 1,    [CHART_CELL] = 2,         [CHART_BAND] = 2,
        [CHART_COLUMN] = 3, [CHART_FACETS] = 2, [CHART_FACETED_SOLID] = 3};
    return dimensions[chart->kind];
}

static double map_arc(const Chart *chart, const double *cube, Vec *point) {
    double density = 1, t = interval_map_apply(&chart->along, cube[0], &density);
    *point = curve_point(&chart->curve, t);
    return density * vec_length(curve_tangent(&chart->curve, t));
}

static double map_cell(const Chart *chart, const double *cube, Vec *point) {
    const Trapezoid *cell = &chart->cell;
    double density = 1, x = interval_map_apply(&chart->along, cube[0], &density);
    double low = arc_function_evaluate(&cell->lower, x),
           high = max_double(low, arc_function_evaluate(&cell->upper, x));
    IntervalMap across = interval_map_linear(low, high);
    if (chart->is_cosine_across)
        across = (IntervalMap){true, 0, M_PI, (low + high) / 2, (high - low) / 2};
    *point = plane_point(&cell->plane, x, interval_map_apply(&across, cube[1], &density));
    return density;
}

// The parameter on `fibre` of the same intersection as `cut`, or NaN if it no longer exists.
static double track_cut(const Cut *cut, const Fibre *fibre, double tolerance) {
    if (!cut->surface)
        return cut->t;
    double t[MAX_CROSSINGS];
    int count = curve_intersect_surface(&fibre->curve, cut->surface, tolerance, t);
    return count == cut->root_count ? t[cut->root] : NAN;
}

static double map_band(const Chart *chart, const double *cube, Vec *point) {
    double density = 1, tolerance = chart->solid->tolerance;
    Fibre fibre = surface_get_fibre(chart->band.surface,
                                    interval_map_apply(&chart->along, cube[0], &density));
    double low = track_cut(&chart->band.lower, &fibre, tolerance);
    double high = track_cut(&chart->band.upper, &fibre, tolerance);
    bool is_defined = high > low;
    *point = curve_point(&fibre.curve, is_defined ? low + cube[1] * (high - low) : 0);
    return is_defined ? density * fibre.area * (high - low) : 0;
}

static double map_column(const Chart *chart, const double *cube, Vec *point) {
    double density = map_cell(chart, cube, point);
    ZInterval layers[MAX_LAYER_CUTS];
    int first = 0, end = solid_find_z_intervals(chart->solid, point->x, point->y, layers);
    if (chart->layer != ALL_LAYERS) {
        first = chart->layer;
        // The last layer includes any further ones that were too small to be counted.
        end = first + 1 < chart->layer_count && first < end ? first + 1 : end;
    }
    if (first < 0 || first >= end)
        return 0;
    double height = 0;
    for (int i = first; i < end; i++)
        height += layers[i].high - layers[i].low;
    double rest = cube[2] * height;
    for (int i = first; i < end && rest >= 0; i++) {
        point->z = min_double(layers[i].low + rest, layers[i].high);
        rest -= layers[i].high - layers[i].low;
    }
    return density * height;
}

double chart_map_point(const Chart *chart, const double *cube, Vec *point) {
    switch (chart->kind) {
    case CHART_POINT:
        *point = chart->point;
        return 1;
    case CHART_ARC:
        return map_arc(chart, cube, point);
    case CHART_CELL:
        return map_cell(chart, cube, point);
    case CHART_BAND:
        return map_band(chart, cube, point);
    case CHART_FACETS:
    case CHART_FACETED_SOLID:
        *point = facet_chart_map_point(chart->facets, cube);
        return chart->facets->measure;
    default:
        return map_column(chart, cube, point);
    }
}

bool chart_find_anchor(const Chart *chart, double cube[3]) {
    static const double probes[] = {0.4738190267, 0.2513, 0.7691, 0.0817, 0.9203};
    for (size_t i = 0; i < COUNT_OF(probes) * COUNT_OF(probes); i++) {
        double probe[3] = {probes[i / COUNT_OF(probes)], probes[i % COUNT_OF(probes)], probes[0]};
        Vec point;
        memcpy(cube, probe, sizeof probe);
        if (chart_map_point(chart, cube, &point) > 0)
            return true;
    }
    return false;
}
