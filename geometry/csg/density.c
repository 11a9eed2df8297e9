#include "geometry/csg/density.h"

static Profile profile_create(Arena *arena, int steps) {
    return (Profile){ARENA_ARRAY(arena, double, steps + 1), ARENA_ARRAY(arena, double, steps + 1)};
}

// Computes `sums` by the trapezoidal rule. Returns the L1 error of a table with half the steps.
static double profile_integrate(const Profile *profile, int steps) {
    const double *values = profile->values;
    double error = 0;
    for (int i = 1; i <= steps; i++) {
        profile->sums[i] = profile->sums[i - 1] + (values[i - 1] + values[i]) / 2;
        if (i % 2)
            error += fabs(values[i] - (values[i - 1] + values[i + 1]) / 2);
    }
    return error;
}

// The end knots move slightly inwards, since a chart may be undefined on its boundary.
static double get_knot(int index, int steps) {
    return clamp((double)index / steps, 1e-3, 1 - 1e-3);
}

static double evaluate_density(const Chart *chart, double along, double across) {
    Vec point;
    return chart_map_point(chart, (double[]){along, across, 0.5}, &point);
}

// Returns the relative L1 error of a table with half the steps.
static double tabulate(Arena *arena, const Chart *chart, int steps, Density *density) {
    *density = (Density){steps, profile_create(arena, steps), nullptr};
    if (chart->kind == CHART_COLUMN)
        density->across = ARENA_ARRAY(arena, Profile, steps + 1);
    double error = 0;
    for (int i = 0; i <= steps; i++) {
        if (!density->across) {
            density->along.values[i] = evaluate_density(chart, get_knot(i, steps), 0.5);
            continue;
        }
        Profile row = density->across[i] = profile_create(arena, steps);
        for (int j = 0; j <= steps; j++)
            row.values[j] = evaluate_density(chart, get_knot(i, steps), get_knot(j, steps));
        error += profile_integrate(&row, steps);
        density->along.values[i] = row.sums[steps];
    }
    error += profile_integrate(&density->along, steps);
    return error / density->along.sums[steps];
}

static bool is_constant(const Density *density) {
    const double *values = density->along.values;
    for (int i = 1; i <= density->steps; i++)
        if (fabs(values[i] - values[0]) > 1e-9 * values[0])
            return false;
    return !density->across;
}

Density density_create(Arena *arena, const Chart *chart, int chart_count) {
    double max_count = chart->kind == CHART_COLUMN ? clamp(sqrt(8000.0 / chart_count), 8, 64)
                                                   : clamp(20000.0 / chart_count, 32, 512);
    Density density;
    int steps = 8;
    // The error is second order in the step, so the table is 4 times better than this estimate.
    while (!(tabulate(arena, chart, steps, &density) < 3e-3) && 2 * steps <= max_count)
        steps *= 2;
    return is_constant(&density) ? (Density){0} : density;
}

static double interpolate(const double *a, const double *b, double weight, int index) {
    return a[index] + weight * (b[index] - a[index]);
}

// The inverse CDF at `probability`, in steps, of the profile (1 - weight) a + weight b.
static double invert_profile(const Profile *a, const Profile *b, double weight, int steps,
                             double probability) {
    double target = probability * interpolate(a->sums, b->sums, weight, steps);
    int step = 0;
    for (int stride = steps / 2; stride > 0; stride /= 2)
        step += interpolate(a->sums, b->sums, weight, step + stride) <= target ? stride : 0;
    double rest = target - interpolate(a->sums, b->sums, weight, step);
    double start = interpolate(a->values, b->values, weight, step);
    double increment = interpolate(a->values, b->values, weight, step + 1) - start;
    double mean = start + sqrt(max_double(start * start + 2 * increment * rest, 0));
    return step + (mean > 0 ? min_double(2 * rest / mean, 1) : 0.5);
}

void density_invert_cdf(const Density *density, double *cube) {
    int steps = density->steps;
    if (steps == 0)
        return;
    double along = invert_profile(&density->along, &density->along, 0, steps, cube[0]);
    cube[0] = along / steps;
    if (!density->across)
        return;
    int row = (int)min_double(along, steps - 1);
    const Profile *rows = density->across + row;
    cube[1] = invert_profile(rows, rows + 1, along - row, steps, cube[1]) / steps;
}
