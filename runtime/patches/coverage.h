// Finds parts of the boundary that have too few conditions. The smallest singular value shows a
// whole side without them, but hardly a short gap.
#pragma once

#include "runtime/patches/discretisation.h"

// Whether a block that `is_gap` has fewer conditions than the rank of the equations'
// principal part along its normal. If so, sets `location` and one of the fields.
bool coverage_find_missing_condition(const Discretisation *discretisation, double *location,
                                     int *field);
