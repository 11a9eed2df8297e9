// Shapes from the contents of files.
#pragma once

#include "abi/domain.h"
#include "geometry/import/element_mesh.h"
#include "support/arena.h"

// A SHAPE_SURFACE, or a SHAPE_SPLINE for a mesh of the plane, with a group for each of the mesh's
// groups of cells or of boundary faces. It changes the mesh. Labels start at `first_label`. Returns
// nullptr after setting `*error`.
const Shape *shape_import_mesh(Arena *arena, ElementMesh *mesh, uint64_t first_label,
                               const char **error);

// The smooth outline through the vertices of a valid polygon. Returns nullptr if it crosses itself.
const Shape *shape_smooth_polygon(Arena *arena, const Shape *polygon);
