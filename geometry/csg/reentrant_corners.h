// Reentrant corners of a 2D shape: vertices whose interior angle exceeds pi.
#pragma once

#include "abi/domain.h"
#include "support/arena.h"

typedef struct {
    double position[2];
    double bisector[2]; // a unit vector into the shape
    double angle;       // the interior angle
    double clearance;   // the distance along -bisector to the next part of the shape
} ReentrantCorner;

typedef struct {
    ReentrantCorner *items;
    int count;
} ReentrantCorners;

// Tests the vertices of rectangles and polygons, and the corners of splines. Finds none if there
// are more than 64.
ReentrantCorners domain_find_reentrant_corners(Arena *arena, const Domain *domain);
