// Quadrature on the parts of a hyperball.
#pragma once

#include "geometry/sampler.h"
#include "geometry/set_charts.h"

// As quadrature_create_on_set(), for at least one chart.
Quadrature hyperball_create_quadrature(Arena *arena, const Domain *domain, SetCharts charts,
                                       size_t budget);
