// Point sets in the unit cube: pseudo-random, Sobol, grid and Kronecker.
#pragma once

#include "support/arena.h"
#include "support/random.h"

enum { SOBOL_BITS = 32 };

// The direction numbers of one dimension, with their bits reversed.
typedef struct {
    uint32_t directions[SOBOL_BITS];
} SobolAxis;

// The output: the first `dimension` entries of each of `count` rows of `width` values.
typedef struct {
    double *rows;
    size_t count;
    int width, dimension;
} CubePoints;

const SobolAxis *sobol_create_axes(Arena *arena, int dimension);

void cube_fill_random(const CubePoints *points, Random random);

// With Owen scrambling: each point is uniformly distributed, and the set keeps its low discrepancy.
void cube_fill_sobol(const CubePoints *points, const SobolAxis *axes, Random random);

// Cell centres of a grid; a Kronecker lattice if there are too few points for 3 on each axis.
void cube_fill_grid(const CubePoints *points);

// A Kronecker lattice: all points differ in every coordinate, so any strip is evenly sampled.
void cube_fill_kronecker(const CubePoints *points);
