// A trained solution: networks of one architecture, for each window of the domain.
#pragma once

#include "abi/network.h"
#include "abi/patch_family.h"

typedef struct {
    double low, high; // the part of the window axis that it covers
    Affine *scalings; // scaling_count() of them
    double *weights;  // layout->weight_count of them
} Window;

typedef struct {
    const Layout *layout;
    Window *windows; // ascending and contiguous
    int window_count;
    int window_axis;
    const PatchSolution *patches; // if not NULL, the members above are 0
    const double *unknowns;       // with `patches`: the value of each
    // If not NULL, fields must be read through it, and `patches` is only its first member.
    const PatchFamily *family;
} Solution;

// The window that holds the point, or the nearest. Inline, since shared objects use it too.
static inline const Window *solution_window_at(const Solution *solution, const double *point) {
    int first = 0;
    int last = solution->window_count - 1;
    while (first < last) {
        int middle = (first + last) / 2;
        if (point[solution->window_axis] > solution->windows[middle].high)
            first = middle + 1;
        else
            last = middle;
    }
    return &solution->windows[first];
}

double solution_unknown(const ProblemInfo *info, const Solution *solution, int unknown);

Solution *solution_copy(Arena *arena, const ProblemInfo *info, const Solution *solution);
