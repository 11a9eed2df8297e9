// The terms that an inverse problem fits, as functions of a solution of the remaining ones.
#pragma once

#include "abi/solution.h"

// The rows of one component of one term.
typedef struct {
    int term;
    size_t first_row, row_count;
    const double *points; // rows of the coordinates
    int noise_class;      // groups of one class have the same noise; it counts from 0
    double variation;     // the standard deviation of the measured values
} ObservationGroup;

// Implementations embed it as their first member.
typedef struct Observations {
    // Writes each row's residual times the root of its weight.
    void (*evaluate)(const struct Observations *observations, const Solution *solution,
                     double *residuals);
    const ObservationGroup *groups;
    int group_count;
    size_t row_count;
    bool are_conditions; // they hold exactly, and are not measurements
} Observations;
