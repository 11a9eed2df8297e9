// Finds short events in a table: pulses and steps that a coarse sample of its spline would miss.
#pragma once

#include "ir/problem.h"
#include "sema/grid.h"

typedef struct {
    SteepRange *items;
    int count;
} SteepRangeList;

// Appends the ranges along `axis` of the grid. `knots` identifies that axis in the spline.
void find_steep_ranges(Arena *arena, const Grid *grid, const GridAxis *axis,
                       const NumberArray *knots, SteepRangeList *list);
