// Creates the facets of a HybridMesh, with their traces.
#pragma once

#include "runtime/galerkin/hybrid_mesh.h"

typedef struct {
    HybridFacet *items;
    int count;
} FacetList;

// Those on the surfaces that cut a leaf, whose cells are `cells`.
FacetList facets_create_in_leaf(Arena *arena, const HybridMesh *mesh, HybridCell *cells);

FacetList facets_create_for_pair(Arena *arena, const HybridMesh *mesh, LeafPair pair);
