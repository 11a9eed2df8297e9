// Reads NumPy's .npy format, versions 1 to 3.
#pragma once

#include "io/arrays.h"
#include "support/diagnostics.h"

// Reads a vector, as one column, or a matrix of little-endian float64, float32, int64 or int32 in
// either order. The result has no names. Returns false after reporting an error.
bool npy_parse(Arena *arena, const Source *source, NamedRows *rows, Diagnostics *diagnostics);
