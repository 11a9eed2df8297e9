// The edges of the leaves of a patch solution, as lines on a map.
#pragma once

#include "abi/solution.h"
#include "io/plot/figure.h"
#include "report/slices.h"

// Sets the mesh lines of `map`, which shows the plane `slice`. Leaves too small to see are merged.
void map_add_leaf_edges(Arena *arena, Map *map, const Solution *solution, const PlotSlice *slice);
