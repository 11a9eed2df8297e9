// Grades sample points towards the boundary layers of a domain's axes.
#pragma once

#include "abi/domain.h"

// Maps uniform points of the set onto the set so that, along an axis with layers, about half are
// log-uniform in their distance from an end. Points are rows of domain_point_width().
void grade_points(const Domain *domain, const Set *set, size_t count, double *points);
