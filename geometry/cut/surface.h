// Implicit surfaces as polynomials on an axis-aligned box: interpolation, gradients and roots.
#pragma once

#include "abi/patch_solution.h"
#include "support/arena.h"

// An axis with low == high is fixed, as on a face. Unused axes are fixed at 0.
typedef struct {
    double low[MAX_PATCH_AXES], high[MAX_PATCH_AXES];
} AxisBox;

static inline double box_get_width(const AxisBox *box, int axis) {
    return box->high[axis] - box->low[axis];
}

static inline double box_get_centre(const AxisBox *box, int axis) {
    return box->low[axis] + box_get_width(box, axis) / 2;
}

// The coefficients are those of a PatchCut on `box`, and their absolute values sum to 1.
typedef struct {
    int axis_count, degree;
    unsigned axes; // bit mask of the axes that it depends on
    AxisBox box;
    double *coefficients;
    bool is_accurate; // it matches the interpolated function to about 1e-10
    double error;     // the largest difference from that function at some test points
} ImplicitSurface;

typedef double LevelFunction(const void *context, const double *point);

// Interpolates `function` at Chebyshev nodes. `degree` is its degree along each axis, or -1 if it
// is not a polynomial. Returns false if it has no zero in the box, as far as the interpolant shows.
bool implicit_fit(Arena *arena, int axis_count, const AxisBox *box, int degree,
                  LevelFunction *function, const void *context, ImplicitSurface *surface);

int implicit_count_coefficients(const ImplicitSurface *surface);

double implicit_evaluate(const ImplicitSurface *surface, const double *point);

double implicit_differentiate(const ImplicitSurface *surface, const double *point, int axis);

// The coordinates in (low, high), ascending, at which the sign changes on the line through `point`
// along `axis`. With `of_derivative`, those of the derivative along that axis. Returns their count.
int implicit_find_roots(const ImplicitSurface *surface, const double *point, int axis, double low,
                        double high, bool of_derivative, double roots[MAX_CUT_DEGREE]);

// Whether two surfaces on the same box have the same zeros.
bool implicit_are_equal(const ImplicitSurface *a, const ImplicitSurface *b);
