// A table's column, arranged on the grid that its coordinate columns form.
#pragma once

#include "abi/domain.h"
#include "io/csv/table.h"

enum { MAX_GRID_AXES = 4 };

typedef struct {
    int axis;
    double *knots; // two or more, rising
    size_t count, stride;
} GridAxis;

// The position along `axis` of the grid point `point`.
static inline size_t grid_get_knot_index(const GridAxis *axis, size_t point) {
    return point / axis->stride % axis->count;
}

typedef struct {
    GridAxis axes[MAX_GRID_AXES];
    int axis_count;
    size_t size;
    double *values;
} Grid;

// A coordinate column with a single value is no axis of the grid. Returns false after reporting an
// error.
bool grid_from_table(Arena *arena, const Domain *domain, const Table *table, int column, Span span,
                     Grid *grid, Diagnostics *diagnostics);
