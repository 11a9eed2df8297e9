// Measures each term's own residual, and finds conditions that contradict the equations.
#pragma once

#include "runtime/patches/norms.h"

// Integrals over a term's points. Those of several windows add up.
typedef struct {
    double measure, square; // of 1, and of the squared residual
    double misfit;          // of the weighted residual's absolute value, relative to the solution
    size_t point_count;
    double largest_misfit, largest_residual, location[MAX_SOLUTION_AXES];
} TermMisfit;

// A thin layer can absorb a condition too many at almost no cost in the weighted rows, so where a
// side has more conditions than the order allows, the unweighted residuals must vanish as well.
typedef struct {
    int condition, equation; // terms of the ProblemInfo; the first is -1 without a contradiction
    double location[MAX_PATCH_AXES];
} ViolatedCondition;

// The root mean square by which a polynomial passes its field's bounds, relative to the field's
// size, for the worst field.
double consistency_measure_bound_excess(const Discretisation *discretisation,
                                        const FieldNorms *norms);

// Adds to `terms`, which has an item for each term of the ProblemInfo.
ViolatedCondition consistency_check(const Discretisation *discretisation, const FieldNorms *norms,
                                    TermMisfit *terms);
