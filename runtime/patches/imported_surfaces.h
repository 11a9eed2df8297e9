// The smooth faces of an imported surface as surfaces of the tree.
#pragma once

#include "geometry/csg/facets/smooth_face.h"
#include "runtime/patches/regions.h"

// Appends a candidate for each face that has triangles.
void imported_surface_add_candidates(Arena *arena, const TriangleSurface *surface,
                                     SurfaceCandidate **candidates, int *count);
