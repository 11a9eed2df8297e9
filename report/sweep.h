// The table and the figure of a series of solves.
#pragma once

#include "model/model.h"

typedef struct {
    const char *name;
    double *values, *errors; // one for each row
} SweepQuantity;

// Zero-initialise it, and set `arena` and `parameter`.
typedef struct {
    Arena *arena;
    const char *parameter;
    size_t row_count;
    double *parameter_values, *converged, *estimated_errors;
    SweepQuantity *quantities; // the outputs and unknowns of any row; NaN in rows that lack one
    int quantity_count;
} SweepTable;

void sweep_table_add_row(SweepTable *table, double parameter_value, const Model *model);

void sweep_table_write_csv(const SweepTable *table, FILE *stream);

// Returns false after reporting an error.
bool sweep_table_write_png(const SweepTable *table, FILE *stream, Diagnostics *diagnostics);
