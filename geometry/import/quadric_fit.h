// Fits a quadric to triangles by linear least squares.
#pragma once

#include "geometry/csg/facets/hierarchy.h"
#include "geometry/csg/facets/smooth_face.h"

// It vanishes at the corners. The facets' normals fix its scale and sign.
SmoothFace quadric_fit(TriangleList triangles);
