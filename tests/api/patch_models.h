// Models whose patch solution is the projection of known expressions, so that no solver is needed.
#pragma once

#include "model/model.h"
#include "tests/api/models.h"

typedef struct {
    const char *problem;
    const char *fields[3]; // the expression of each field's polynomial
    int depth, degree;     // of a uniform tree
    bool maps_bounds;
    // If given, the plane x = cut divides each leaf that it crosses, and the first field is this
    // expression above it.
    const char *above_cut;
    double cut;
} PatchModelSpec;

Model *make_patch_model(PatchModelSpec spec);
