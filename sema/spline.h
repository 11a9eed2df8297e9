// `interpolate`: a table's column as a cubic spline of its coordinate columns.
#pragma once

#include "io/csv/table.h"
#include "ir/expr.h"
#include "sema/steep_ranges.h"

typedef struct {
    const Table *table;
    int column;
    Span span;
    bool unlimited;               // the plain C2 spline, which may overshoot
    SteepRangeList *steep_ranges; // optional; gets the table's short events
} SplineRequest;

// The columns named like the domain's axes must form a line or a full grid that covers the domain.
// Each call makes new arrays, so keep the result for a column. Returns nullptr after reporting an
// error.
const Expr *spline_interpolate(Graph *graph, const Domain *domain, const SplineRequest *request,
                               Diagnostics *diagnostics);

// The column against the column `argument`, as an expression in coordinate 0. It is constant
// outside the range of `*knots`. Returns nullptr after reporting an error.
const Expr *spline_interpolate_law(Graph *graph, const SplineRequest *request, int argument,
                                   const NumberArray **knots, Diagnostics *diagnostics);
