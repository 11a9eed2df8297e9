// The shift-invert operator of an eigenproblem on a HybridMesh, and the scaling of its modes.
#pragma once

#include "runtime/eigen/operator.h"
#include "runtime/eigen/orthonormalise.h"
#include "runtime/galerkin/field_norms.h"

typedef struct MassBlock MassBlock;

// The eigensolver's vectors are those of the mesh times `scales`.
typedef struct {
    ShiftInvertOperator base;
    StageSystem *system;
    MassBlock *blocks; // by cell
    double *scales, *unscaled;
    double sizes[MAX_WEAK_FIELDS]; // of each field, if it alone made up a vector of norm 1
} HybridOperator;

// The eigenvalue of a variation across the domain, to an order of magnitude.
double hybrid_modes_estimate_scale(const HybridMesh *mesh);

// Factors the system at `shift`.
StageStatus hybrid_operator_create(Arena *arena, StageSystem *system, double shift,
                                   HybridOperator *op);

// As modes_normalise(), for the first `set.count` vectors of `modes`, which it leaves unchanged.
// Sets `normalised` to the new vectors.
OrthonormalModes hybrid_modes_normalise(Arena *arena, const HybridOperator *op, FieldModes modes,
                                        EigenvectorSet set, FieldModes *normalised);
