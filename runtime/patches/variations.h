// First-order changes of a solution, as polynomials on its own cells.
#pragma once

#include "runtime/patches/discretisation.h"

typedef struct {
    // The solution at two degrees less minus the solution, then the sensitivity to each unknown.
    const PatchSolution **items;
    int count;
    double error_ratio; // of the solution's estimated error to the first item
} Variations;

// `fine` is solved, and its saved coefficients, which this overwrites, are those of the lower
// degree. `previous` belongs to the window before it, if there is one.
Variations variations_export(Arena *arena, Discretisation *fine, Variations previous);

Variations variations_join_windows(Arena *arena, const Variations *windows, int count, int axis);

// `base` plus factors[i] times each of `count` variations. It shares the tree of `base`.
const PatchSolution *variations_add(Arena *arena, const PatchSolution *base,
                                    const PatchSolution *const *variations, const double *factors,
                                    int count);
