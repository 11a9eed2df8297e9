// Hyperballs: balls of more than three dimensions. They take no part in constructive geometry, and
// everything about them has a closed form.
#pragma once

#include "abi/domain.h"

// `shape` may be NULL.
static inline bool shape_is_hyperball(const Shape *shape) {
    return shape && shape->dimension > 3;
}

// Signed: negative inside.
static inline double hyperball_get_distance(const Shape *ball, const double *point) {
    double square = 0;
    for (int axis = 0; axis < ball->dimension; axis++)
        square += (point[axis] - ball->vertices[axis]) * (point[axis] - ball->vertices[axis]);
    return sqrt(square) - ball->radius;
}

// The distance within which a point counts as on the surface.
double hyperball_get_tolerance(const Shape *ball);

// Whether `inner` is a hyperball of the same dimension, and a subset of `outer`.
bool hyperball_contains_ball(const Shape *outer, const Shape *inner);

// The points of a hyperball, or of its surface, at which some axes have fixed values: a ball or a
// sphere along the other axes.
typedef struct {
    const Shape *ball;
    AxisMask free_axes; // none for a single point; at least two for a sphere
    double radius;
    bool is_on_surface;
} BallSection;

// The section of the solid ball. Its radius is negative if `values` miss the ball. A tangent
// section is a point on the surface.
BallSection hyperball_create_section(const Shape *ball, AxisMask fixed, const double *values);

int ball_section_get_dimension(const BallSection *section);
double ball_section_get_measure(const BallSection *section);

// Both map ball_section_get_dimension() coordinates of the unit cube to `unit`, a point of the unit
// ball or sphere with one entry for each free axis. The first preserves measure. The second is
// analytic, and returns its Jacobian determinant divided by the measure.
void ball_section_map_uniformly(const BallSection *section, const double *cube, double *unit);
double ball_section_map_smoothly(const BallSection *section, const double *cube, double *unit);
