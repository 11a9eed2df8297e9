// Column names and units.
#pragma once

#include "support/arena.h"

// The length of "T (K)", "T [K]" or "T[K]" without the unit. "x[1]" and "f(x, t)" have none.
size_t get_length_without_unit(const char *heading);

// That unit, without its brackets, or NULL.
const char *copy_heading_unit(Arena *arena, const char *heading);

// Another column of the same name, or -1.
int find_duplicate_name(const char *const *names, int count, int column);

// Such as "mm", "kg/m^3", "°C" or "-".
bool is_unit(const char *text);

// A number with a unit, such as "351.25 K". "1/s" is a unit.
bool is_quantity(const char *text);
