// Validation, bounds and point membership for shapes and domains.
#pragma once

#include "abi/domain.h"
#include "support/arena.h"

// NULL if the shape is valid, else an error message: it is empty, or a polygon self-intersects.
const char *shape_validate(Arena *arena, const Shape *shape);

// The same without the tests that need the whole shape's faces, such as that for emptiness.
const char *shape_validate_operands(Arena *arena, const Shape *shape);

// A hash of the faces of a SHAPE_SPLINE or a SHAPE_SURFACE, or of a group of them.
uint64_t shape_compute_checksum(const Shape *shape);

// A tight box around the shape; `low` and `high` hold shape->dimension values.
void shape_get_bounds(const Shape *shape, double *low, double *high);

// Whether the point is in the closed domain, or outside by at most `relative_tolerance` times its
// size.
bool domain_contains(const Domain *domain, const double *coordinates, double relative_tolerance);

// Whether the point is in the closure of a field's region; always for a `region` of NULL. A point
// that is outside the domain may be as far outside the region.
bool region_contains(const Domain *domain, const Shape *region, const double *coordinates);
