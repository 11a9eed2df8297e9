// Rows of numbers, written as CSV or for NumPy.
#pragma once

#include <stddef.h>
#include <stdio.h>

typedef struct {
    const char *const *names;
    int column_count;
    size_t row_count;
    const double *values; // row by row
} NamedRows;

// A header, then the rows to full precision.
void csv_write(FILE *stream, const NamedRows *rows);

// A float64 matrix of rows x columns. The names are left out.
void npy_write(FILE *stream, const NamedRows *rows);
