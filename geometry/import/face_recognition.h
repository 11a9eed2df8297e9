// Segments a surface into planes and quadrics, by region growing.
#pragma once

#include "geometry/csg/facets/hierarchy.h"

// Sets the faces of `triangles`, or leaves none if there would be too many. neighbours[3 i + k] is
// the triangle beyond side k of triangle i.
void triangles_recognise_faces(Arena *arena, TriangleArray *triangles, const int *neighbours);
