// Scales for the fields of a system, such that each field dominates an equation of its own. They
// are the numerical form of Douglis-Nirenberg weights, and give a pressure the scale of a stress.
#pragma once

#include "support/arena.h"

// `symbols` has a row of sizes for each equation. `scales` holds each field's measured size, and
// becomes the nearest admissible one. Fields of the highest `orders` are only ever raised.
void equilibrate_fields(Arena *arena, const double *symbols, int row_count, int field_count,
                        const int *orders, double *scales);
