// Evaluates expressions before the problem is solved. Params have their values, unknowns their
// initial guesses, and each derivative of each field is an independent synthetic smooth function.
#pragma once

#include "ir/interpret.h"
#include "ir/problem.h"

typedef struct {
    FieldReader reader;
    Arena *arena;
    const Problem *problem;
    const Domain *domain;
    Environment environment;
} Probe;

Probe *probe_create(Arena *arena, const Problem *problem);

// Deterministic sample points, as rows of domain_point_width().
typedef struct {
    const double *rows;
    int count, width;
} ProbePoints;

// None if the set is empty. A nullptr set is the whole domain.
ProbePoints probe_points(const Probe *probe, const Set *set, int count);

static inline const double *point_at(ProbePoints points, int index) {
    return points.rows + (size_t)index * (size_t)points.width;
}

Environment probe_environment(const Probe *probe, const double *point);
void probe_run(const Probe *probe, Interpreter *interpreter, const double *point, double *values);

// The expression's value at each point.
double *probe_values(const Probe *probe, const Expr *expr, ProbePoints points);

// How many times a field is differentiated along the chosen axes.
int order_along(Partial partial, AxisMask axes);
