// Sampling and quadrature on a set. Points are rows of domain_point_width().
#pragma once

#include "abi/domain.h"
#include "abi/settings.h"
#include "support/arena.h"
#include "support/random.h"

// Read-only once made, so threads may share it.
typedef struct Sampler Sampler;

// NULL, or an error message if the set exceeds a limit. The functions below require a valid set.
const char *set_validate(Arena *arena, const Set *set);

// NULL if the set has no points in this domain.
const Sampler *sampler_create(Arena *arena, const Domain *domain, const Set *set);

// The largest dimension of any part, time and varied axes included. 0 for separate points.
int sampler_dimension(const Sampler *sampler);

// How many points a set of dimension 0 has.
size_t sampler_point_count(const Sampler *sampler);

// The axes along which the set extends.
AxisMask sampler_free_axes(const Sampler *sampler);

// Whether every point lies on the boundary of space, and so has a normal.
bool sampler_on_boundary(const Sampler *sampler);

// The length, area or volume of the parts of the largest dimension.
double sampler_measure(const Sampler *sampler);

// Writes exactly `count` points, uniform by measure; a set of dimension 0 is cycled through.
// `method` is random, sobol (scrambled by `random`) or grid (independent of `random`). Points are
// ordered by face, so a prefix is not a uniform sample. Every face gets points if `count` allows.
void sampler_draw_points(const Sampler *sampler, SampleMethod method, Random random, size_t count,
                         double *points);

typedef struct {
    size_t count;
    const double *points;
    const double *weights;
} Quadrature;

// A rule of about `budget` nodes, of high order where the geometry allows, for the part of space
// that the set covers. Time and varied axes are not integrated over. No nodes if it is empty.
Quadrature quadrature_create_on_set(Arena *arena, const Domain *domain, const Set *set,
                                    size_t budget);

// Gauss-Legendre on [0, 1]; a point is one number.
Quadrature quadrature_create_on_interval(Arena *arena, size_t count);
