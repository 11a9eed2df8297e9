// The maximum of a cubature's integrand. The adaptive partition resolves the integrand, and a local
// search starts from the largest values at its nodes.
#pragma once

#include "model/integration/cubature.h"

typedef struct {
    double value; // infinite if it is unbounded; NaN if the integrand is NaN everywhere
    double location[MAX_AXES]; // on the axes of space
} Extremum;

// Which singular behaviour the integrand can have.
typedef enum {
    SINGULARITY_NONE,     // it reads only the values of fields
    SINGULARITY_SOLUTION, // it reads derivatives, which may be infinite at a point of the boundary
    SINGULARITY_ANY,      // it reads no field
} SingularityKind;

typedef struct {
    const Cubature *cubature;
    SingularityKind singularity;
    bool is_thorough; // more starting points and iterations
    bool is_nested;   // as for batch_evaluator_run
    const double *outer_row;
} ExtremumSearch;

Extremum extremum_find_maximum(const ExtremumSearch *search);
