// The quantities of a figure and their known values, as one list of expressions.
#pragma once

#include "model/evaluation/evaluate.h"

enum { NO_COLUMN = -1, MAX_QUANTITIES = 12, MAX_MODAL_QUANTITIES = 48 };

// Values from tables. A long table is subsampled.
typedef struct {
    double *points; // of domain_point_width()
    double *values;
    size_t count, total;
} KnownValues;

typedef struct {
    const char *name;
    AxisMask axes;
    int column, exact, where; // indices in `columns`; it is drawn only where `where` is not 0
    bool residual, magnitude;
    bool expensive; // a residual, or with an integral: it may need a coarser grid than the fields
    KnownValues measured, reference;
} Quantity;

typedef struct {
    Columns columns;
    Columns cheap;      // `columns` with 0 in place of the expensive ones
    int exported_count; // the first columns, which the tables of a run have: fields and outputs
    Quantity items[MAX_MODAL_QUANTITIES];
    int count, omitted_count;
    bool has_unknown_functions; // the figure ends with their panels
} Quantities;

// The components of an expression, or with nullptr the fields. Returns nullptr after reporting an
// error.
const Quantities *quantities_from_expression(Arena *arena, Model *model, const char *expression,
                                             Diagnostics *diagnostics);

// The fields of every mode first, then the outputs that depend on coordinates, then whatever else
// has a known answer, then the residuals unless every field has an exact answer.
const Quantities *quantities_from_problem(Arena *arena, const Problem *problem);
