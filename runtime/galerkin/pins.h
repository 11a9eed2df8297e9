// Values at single points: the user's, and 0 for each field with a free constant. A point cannot
// carry a load, so a pin is a weak spring that only removes a null vector.
#pragma once

#include "runtime/galerkin/sites.h"

typedef struct {
    const HybridCell *cell;
    const PatchTerm *term; // or NULL for the value 0
    int component, field;
    double point[MAX_PATCH_AXES];
    double *basis; // of the cell, at the point
} Pin;

typedef struct {
    Pin *items;
    int count;
    bool is_valid; // each component of a term at points prescribes one field's value
} PinList;

PinList pins_create(Arena *arena, const HybridMesh *mesh, const double *gauge_point);

// The field less its prescribed value.
double pin_get_deviation(const HybridMesh *mesh, const Pin *pin, const double *vector, double time);
