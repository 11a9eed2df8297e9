// Boundary layers of singularly perturbed equations. The network gets the logarithm of the distance
// to the face as an enrichment function, and sample points are graded to match.
#pragma once

#include "ir/analysis/boundary_faces.h"

void enrich_boundary_layers(const BoundaryFaces *faces, BoundaryEnrichment *enrichment);
