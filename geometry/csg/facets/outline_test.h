// Whether a face of an imported shape belongs to a named outline.
#pragma once

#include "abi/domain.h"
#include "geometry/csg/facets/triangle_surface.h"

// `group` has labels.
bool group_has_label(const Shape *group, uint64_t label);

// A triangle lies on a round face if its corners do.
bool triangle_is_on_outline(const SurfaceTriangle *triangle, const Shape *outline, double size);
