// Detects singularities that boundary conditions and geometry cause.
#pragma once

#include "ir/analysis/boundary_faces.h"

// Incompatible conditions on two adjacent faces, one of which may be the initial time.
void enrich_corners(const BoundaryFaces *faces, BoundaryEnrichment *enrichment);

// A condition that jumps or ends within its face, or an initial state with a kink.
void enrich_boundary_jumps(const BoundaryFaces *faces, BoundaryEnrichment *enrichment);

// Re-entrant corners of a planar shape.
void enrich_reentrant_corners(const Probe *probe, BoundaryEnrichment *enrichment);
