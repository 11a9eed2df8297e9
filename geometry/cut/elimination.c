#include "geometry/cut/elimination.h"

#include <math.h>
#include <string.h>

// Coefficients of a surface are at most 1, so a smaller product of two is rounding error.
static constexpr double NEGLIGIBLE_COEFFICIENT = 1e-13;

typedef enum { DISCRIMINANT, LINEAR_RESULTANT, SYMMETRIC_RESULTANT, RESULTANT } EliminantKind;

typedef struct {
    const ImplicitSurface *surfaces[2];
    int axis;
    EliminantKind kind;
} Eliminant;

// a s^2 + b s + c
typedef struct {
    double a, b, c;
} Quadratic;

static Quadratic restrict_surface(const Eliminant *eliminant, int index, const double *point) {
    const AxisBox *box = &eliminant->surfaces[0]->box;
    double x[MAX_PATCH_AXES], values[3];
    memcpy(x, point, sizeof x);
    for (int i = 0; i < 3; i++) {
        x[eliminant->axis] =
            box->low[eliminant->axis] + i * box_get_width(box, eliminant->axis) / 2;
        values[i] = implicit_evaluate(eliminant->surfaces[index], x);
    }
    return (Quadratic){(values[0] + values[2]) / 2 - values[1], (values[2] - values[0]) / 2,
                       values[1]};
}

static double evaluate_eliminant(const void *context, const double *point) {
    const Eliminant *eliminant = context;
    Quadratic p = restrict_surface(eliminant, 0, point), q = restrict_surface(eliminant, 1, point);
    double ab = p.a * q.b - q.a * p.b, ac = p.a * q.c - q.a * p.c, bc = p.b * q.c - q.b * p.c;
    const double values[] = {[DISCRIMINANT] = p.b * p.b - 4 * p.a * p.c,
                             [LINEAR_RESULTANT] = bc,
                             [SYMMETRIC_RESULTANT] = ac,
                             [RESULTANT] = ac * ac - ab * bc};
    return values[eliminant->kind];
}

static void get_corner(const AxisBox *box, int corner, double *point) {
    for (int axis = 0; axis < MAX_PATCH_AXES; axis++)
        point[axis] = corner >> axis & 1 ? box->high[axis] : box->low[axis];
}

// The general resultant is 0 or a square in the other cases, and then has no sign change.
static EliminantKind choose_resultant(const Eliminant *eliminant) {
    double curvature = 0, asymmetry = 0, point[MAX_PATCH_AXES];
    for (int corner = 0; corner < 1 << MAX_PATCH_AXES; corner++) {
        get_corner(&eliminant->surfaces[0]->box, corner, point);
        Quadratic p = restrict_surface(eliminant, 0, point),
                  q = restrict_surface(eliminant, 1, point);
        curvature = fmax(curvature, fabs(p.a) + fabs(q.a));
        asymmetry = fmax(asymmetry, fabs(p.a * q.b - q.a * p.b));
    }
    if (curvature < NEGLIGIBLE_COEFFICIENT)
        return LINEAR_RESULTANT;
    return asymmetry < NEGLIGIBLE_COEFFICIENT ? SYMMETRIC_RESULTANT : RESULTANT;
}

const ImplicitSurface *implicit_eliminate_axis(Arena *arena, const ImplicitSurface *first,
                                               const ImplicitSurface *second, const AxisBox *box,
                                               int axis) {
    if (first->degree > 2 || second->degree > 2 || !((first->axes & second->axes) >> axis & 1U) ||
        (first == second && implicit_get_min_slope(first, box, axis) > 0))
        return nullptr;
    Eliminant eliminant = {{first, second}, axis, DISCRIMINANT};
    if (first != second)
        eliminant.kind = choose_resultant(&eliminant);
    int degree = first == second ? 2 : first->degree * second->degree;
    ImplicitSurface *result = ARENA_NEW(arena, ImplicitSurface);
    return implicit_fit(arena, first->axis_count, box, degree, evaluate_eliminant, &eliminant,
                        result)
               ? result
               : nullptr;
}

double implicit_get_min_slope(const ImplicitSurface *surface, const AxisBox *box, int axis) {
    double low = INFINITY, high = -INFINITY, point[MAX_PATCH_AXES];
    for (int corner = 0; corner < 1 << surface->axis_count; corner++) {
        double square = 0, slope = 0;
        get_corner(box, corner, point);
        for (int k = 0; k < surface->axis_count; k++) {
            double derivative = implicit_differentiate(surface, point, k) * box_get_width(box, k);
            square += derivative * derivative;
            slope = k == axis ? derivative : slope;
        }
        slope = square > 0 ? slope / sqrt(square) : 0;
        low = fmin(low, slope);
        high = fmax(high, slope);
    }
    return fmax(fmax(low, -high), 0);
}
