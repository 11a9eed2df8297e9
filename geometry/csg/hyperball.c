#include "geometry/csg/hyperball.h"

#include "geometry/csg/solid.h"

double hyperball_get_tolerance(const Shape *ball) {
    double magnitude = 0;
    for (int axis = 0; axis < ball->dimension; axis++)
        magnitude = fmax(magnitude, fabs(ball->vertices[axis]));
    return rounding_tolerance(2 * ball->radius, magnitude + ball->radius);
}

bool hyperball_contains_ball(const Shape *outer, const Shape *inner) {
    return inner->dimension == outer->dimension &&
           hyperball_get_distance(outer, inner->vertices) + inner->radius <=
               hyperball_get_tolerance(outer);
}

BallSection hyperball_create_section(const Shape *ball, AxisMask fixed, const double *values) {
    double offset = 0, tolerance = hyperball_get_tolerance(ball);
    for (int axis = 0; axis < ball->dimension; axis++)
        if (fixed & axis_bit(axis))
            offset = hypot(offset, values[axis] - ball->vertices[axis]);
    double depth = ball->radius - offset;
    if (depth <= tolerance)
        return (BallSection){ball, .radius = depth < -tolerance ? -1 : 0, .is_on_surface = true};
    return (BallSection){ball, first_axes(ball->dimension) & ~fixed,
                         sqrt(depth * (ball->radius + offset)), false};
}

int ball_section_get_dimension(const BallSection *section) {
    int count = __builtin_popcountll(section->free_axes);
    return count > 0 ? count - section->is_on_surface : 0;
}

double ball_section_get_measure(const BallSection *section) {
    int count = __builtin_popcountll(section->free_axes);
    double volume = pow(sqrt(M_PI) * section->radius, count) / tgamma(count / 2.0 + 1);
    return count > 0 && section->is_on_surface ? volume * count / section->radius : volume;
}

// Polar coordinates for one pair of axes after another. On a sphere in m dimensions, the norm s of
// the last m - 2 coordinates has the distribution function s^(m - 2).
static double map_from_cube(const BallSection *section, const double *cube, bool is_smooth,
                            double *unit) {
    int count = __builtin_popcountll(section->free_axes);
    double norm = 1, density = 1;
    if (count == 1)
        unit[0] = 2 * cube[0] - 1;
    if (count <= 1)
        return 1;
    if (!section->is_on_surface) {
        norm = is_smooth ? *cube : pow(*cube, 1.0 / count);
        density = count * pow(norm, count - 1);
        cube++;
    }
    for (; count >= 2; count -= 2, unit += 2) {
        double angle = 2 * M_PI * *cube++, rest = 0;
        if (count > 2) {
            double u = count == 3 ? 2 * *cube - 1 : *cube; // the last coordinate has either sign
            rest = is_smooth ? sin(M_PI_2 * u) : pow(u, 1.0 / (count - 2));
            density *= (count - 2) * pow(rest, count - 3) * M_PI_2 * cos(M_PI_2 * u);
            cube++;
        }
        double radius = norm * sqrt((1 - rest) * (1 + rest));
        unit[0] = radius * cos(angle);
        unit[1] = radius * sin(angle);
        norm *= rest;
    }
    if (count == 1)
        unit[0] = norm;
    return density;
}

void ball_section_map_uniformly(const BallSection *section, const double *cube, double *unit) {
    map_from_cube(section, cube, false, unit);
}

double ball_section_map_smoothly(const BallSection *section, const double *cube, double *unit) {
    return map_from_cube(section, cube, true, unit);
}
