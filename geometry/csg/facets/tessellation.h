// Triangles for the primitives of space, for Boolean operations with imported surfaces.
#pragma once

#include "abi/domain.h"
#include "geometry/csg/facets/hierarchy.h"

// The largest distance of the triangles from a round face, relative to its radius.
static constexpr double TESSELLATION_ERROR = 3e-4;

// An imported surface is returned as it is. The triangles of other primitives have the label 0.
const TriangleSurface *primitive_tessellate(Arena *arena, const Shape *primitive);

int primitive_count_triangles(const Shape *primitive);
