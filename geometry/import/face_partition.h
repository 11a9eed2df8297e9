// A spline or an imported surface as a binary space partition by its own lines, circles, planes and
// quadrics, from which `inside` is built.
#pragma once

#include "geometry/csg/facets/smooth_face.h"
#include "support/arena.h"

typedef struct PartitionNode {
    const SmoothFace *face;                  // NULL for a leaf
    const struct PartitionNode *children[2]; // where the face's function is not positive, and is
    bool is_inside;                          // of a leaf
} PartitionNode;

// It is valid within `domain`, so it omits the faces on that boundary. Returns NULL if the shape
// has other kinds of faces within the domain.
const PartitionNode *shape_create_partition(Arena *arena, const Shape *shape, const Domain *domain);
