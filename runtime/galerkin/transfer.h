// Moves fields between vectors of a HybridMesh, other meshes and PatchSolutions.
#pragma once

#include "runtime/galerkin/field_norms.h"

// Either a solution of space alone, or else a kernel of the coordinates whose output
// first_output + output_step * field is read at `time`.
typedef struct {
    const PatchSolution *solution;
    const PointwiseKernel *kernel;
    int first_output, output_step;
    double time;
} FieldSource;

// The projection on the cells, and their mean projection on the facets.
void fields_project(const HybridMesh *mesh, FieldSource source, double *vector);

// Adds `factor` times the modes of a mesh of lower degree on the same tree, in the cells.
void fields_add_coarse(FieldModes coarse, double factor, FieldModes fine);

// Replaces `fine` by the coarse modes less its own.
void fields_subtract_from_coarse(FieldModes coarse, FieldModes fine);

// Sets the traces to the mean of the cells' projections.
void fields_set_traces(const HybridMesh *mesh, double *vector);

// A solution of space alone if `interval` is NULL, and otherwise over that interval of time.
const PatchSolution *fields_export(Arena *arena, FieldModes modes, const double *interval);

// A solution of space alone, with the fields of each vector in turn.
const PatchSolution *fields_export_eigenvectors(Arena *arena, FieldModes modes);
