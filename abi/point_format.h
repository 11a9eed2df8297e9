// The one formatter of points for messages, shared by the compiler and the runtime.
#pragma once

#include "abi/domain.h"
#include "support/arena.h"

// The coordinates in `axes`, as in "x = 0.5, t = 1". After ten of them it ends with ", ...".
char *domain_format_point(Arena *arena, const Domain *domain, const double *coordinates,
                          AxisMask axes);
