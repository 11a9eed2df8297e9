// Norms over a member's domain, by random points in each of its cells.
#pragma once

#include "abi/patch_solution.h"
#include "abi/problem_info.h"

typedef struct {
    const ProblemInfo *info;
    double (*points)[MAX_SOLUTION_AXES];
    double *volumes;
    int count;
} Probes;

Probes probes_create(Arena *arena, const ProblemInfo *info, const PatchSolution *patches);

// Adds `factor` times the polynomials of `patches` to `values`, which has a row of fields for each
// point.
void probes_add_values(const Probes *probes, const PatchSolution *patches, double factor,
                       double *values);

typedef struct {
    double mean, deviation;
} FieldMoments;

// Over the points where the field's `support` is a number. Both arrays are as in probes_add_values.
FieldMoments probes_measure_field(const Probes *probes, const double *values, const double *support,
                                  int field);
