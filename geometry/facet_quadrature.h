// Quadrature on the charts of an imported surface. All nodes lie in the set.
#pragma once

#include "geometry/csg/facets/facet_chart.h"

typedef struct {
    Vec point, normal; // of the facet; 0 in the solid
    double weight;
} FacetNode;

typedef struct {
    FacetNode *nodes;
    size_t count;
} FacetRule;

// About `budget` nodes. A rule for the solid is exact for cubic polynomials.
FacetRule facet_chart_create_rule(Arena *arena, const FacetChart *chart, size_t budget);
