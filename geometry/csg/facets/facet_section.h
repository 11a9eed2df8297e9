// The parts of section.h and arrangement.h that differ when the solid is a SHAPE_SURFACE.
#pragma once

#include "geometry/csg/section.h"

// The same solid as a SHAPE_SURFACE.
Solid *solid_create_faceted(Arena *arena, const Solid *solid);

// Adds one chart for the solid if its inside is selected, or else one for the selected triangles.
// With `fixed` axes, only triangles are considered.
void section_add_facets(Arena *arena, Section *section, const Selection *selection, AxisMask fixed);

// A segment for each triangle that meets the plane.
Arrangement arrangement_create_from_facets(Arena *arena, const Solid *solid, const Plane *plane);

// As solid_find_cuts(), for a line along an axis. Returns the cuts, and sets their count.
Cut *solid_find_facet_cuts(Arena *arena, const Solid *solid, Vec origin, int axis, int *count);
