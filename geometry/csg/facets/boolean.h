// Boolean operations on closed surfaces of triangles.
#pragma once

#include "abi/domain.h"
#include "geometry/csg/facets/hierarchy.h"

// Appends triangles that tile `triangle`, and none of which crosses one of the `cutters`.
void triangle_split(Arena *arena, const SurfaceTriangle *triangle,
                    const TriangleSurface *const *cutters, int cutter_count, double tolerance,
                    TriangleArray *fragments);

// Whether a point is in the result, given whether it is in each operand.
typedef bool BooleanFunction(const void *context, const bool *is_inside);

// Where faces of several operands coincide, the first one's are kept.
const TriangleSurface *triangle_surfaces_combine(Arena *arena,
                                                 const TriangleSurface *const *operands, int count,
                                                 BooleanFunction *function, const void *context);

// Whether a primitive of the shape is a SHAPE_SURFACE.
bool shape_has_surface(const Shape *shape);

// One SHAPE_SURFACE for a whole shape of space, with the groups of all its primitives.
const Shape *shape_tessellate(Arena *arena, const Shape *shape);

// Tessellates a combination that has a surface. Any other shape is returned as it is.
const Shape *shape_flatten(Arena *arena, const Shape *shape);
