// The points of `pdec eval --at`.
#pragma once

#include "report/export.h"

// Reads a table with named columns, or a .npy matrix. `columns` are the expressions that will be
// evaluated. Returns false after reporting an error.
bool points_read_file(Arena *arena, const Domain *domain, const char *path, Columns columns,
                      PointArray *points, Diagnostics *diagnostics);
