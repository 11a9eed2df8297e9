// The maximum of an integrand on an imported solid or its triangles: a pattern search from the best
// nodes of a fixed rule, whose trial points are projected onto the set.
#pragma once

#include "geometry/sampler.h"
#include "model/integration/extremum.h"

Extremum extremum_find_on_facets(const ExtremumSearch *search, Quadrature rule);
