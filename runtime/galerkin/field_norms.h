// Norms of the fields on a HybridMesh.
#pragma once

#include "runtime/galerkin/stage_system.h"

// The coefficients of the Legendre polynomials in time, as `count` vectors in a row.
typedef struct {
    const HybridMesh *mesh;
    double *values;
    int count;
} FieldModes;

static inline double *modes_get_coefficients(FieldModes modes, int mode, const HybridCell *cell,
                                             int field) {
    return modes.values + (size_t)mode * modes.mesh->unknown_count +
           locate_coefficients(cell, field);
}

// The cell's part of the volume, or 0 if the field's norms omit it.
double fields_get_cell_weight(const HybridMesh *mesh, const HybridCell *cell, int field);

typedef struct {
    double duration, mean, variance;
} FieldMoments;

// Merges the fields over a further time interval into one item for each field.
void fields_add_moments(FieldModes modes, double duration, FieldMoments *moments);

// What each field's errors are relative to: normally its standard deviation. A component of a
// vector, and its pressure, get at least a tenth of what the largest component implies.
void fields_get_sizes(const StageSystem *system, const FieldMoments *moments, double *sizes);

// Adds `weight` times the mean square of each field, in the modes from `first_mode` on.
void fields_add_squares(FieldModes modes, int first_mode, double weight, double *squares);

// The same for a difference of two solutions, less the mean of each field with a free constant.
void fields_add_change(FieldModes change, double weight, double *squares);

// The same for the amounts by which `count` vectors pass the fields' bounds, on average.
void fields_add_bound_excess(const HybridMesh *mesh, const double *values, int count, double weight,
                             double *squares);

// The largest of sqrt(squares) / sizes.
double fields_get_relative_norm(const HybridMesh *mesh, const double *squares, const double *sizes);

// Whether each equation reads the gradient of the other's field, as the components of a
// displacement do, or a multiplier constrains both.
bool fields_are_coupled(const HybridMesh *mesh, int first, int second);
