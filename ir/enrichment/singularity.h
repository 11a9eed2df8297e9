// At a singular point or edge the solution depends on the angle of approach, which a smooth network
// cannot represent, so that angle becomes an enrichment function. The residuals are unbounded
// there, and get a weight that vanishes at the singularity.
#pragma once

#include "ir/analysis/boundary_faces.h"

// The singularity lies where both expressions are 0. `along` depends only on space. `away` depends
// on space or on time, and is non-negative in the domain wherever `along` is 0.
typedef struct {
    int field;
    const Expr *along, *away;
    ProbePoints near;
    double power; // exponent of the distance in the singular part of the solution; 0 for a jump
} Singularity;

// Returns false unless the field's equation is elliptic or parabolic there. Hyperbolic equations
// propagate the singularity into the domain.
bool enrich_singularity(const Probe *probe, Singularity singularity,
                        BoundaryEnrichment *enrichment);
