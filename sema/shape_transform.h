// Similarity transforms of shapes.
#pragma once

#include "abi/domain.h"
#include "support/arena.h"

// x -> factor * rotation * x + offset. A planar shape uses the leading 2 by 2 block.
typedef struct {
    double rotation[3][3];
    double factor;
    double offset[3];
} ShapeTransform;

ShapeTransform shape_transform_create_identity(void);

// Anticlockwise about the unit vector `axis`. Quarter turns are exact.
ShapeTransform shape_transform_create_rotation(double angle, const double *axis);

// The imported triangles that a transform copies, those of regions included.
size_t shape_count_triangles(const Shape *shape);

// Returns nullptr for an ellipse that is rotated off the coordinate axes, which no Shape
// represents.
const Shape *shape_transform_apply(Arena *arena, const ShapeTransform *transform,
                                   const Shape *shape);
