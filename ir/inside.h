// Point-in-shape tests as expressions.
#pragma once

#include "ir/expr.h"

enum { MAX_INSIDE_VERTICES = 1000 };

// The condition that a point (shape->dimension expressions) is inside the shape, as comparisons of
// smooth levels. For an import or a spline it holds only within the domain.
const Expr *expr_inside(Graph *graph, const Domain *domain, const Shape *shape,
                        const Expr *const *point);
