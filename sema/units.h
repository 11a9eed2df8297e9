// Conversion to SI units, by UDUNITS-2.
#pragma once

#include "support/arena.h"

// The value in SI units is factor * (value + offset).
typedef struct {
    double factor, offset;
} UnitConversion;

// A zeroed UnitSystem is ready. It reads the unit database on first use.
typedef struct {
    struct ut_system *system;
} UnitSystem;

// Returns nullptr, or why `unit` cannot be converted.
const char *units_find_conversion(Arena *arena, UnitSystem *units, const char *unit,
                                  UnitConversion *conversion);

// Frees the database, and leaves `units` ready.
void units_free(UnitSystem *units);

double units_convert(UnitConversion conversion, double value);
