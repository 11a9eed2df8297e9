// Numeric tables with a header: CSV and other delimited text.
#pragma once

#include "support/diagnostics.h"

// Cells are counted as columns times lines, without the header line.
enum { TABLE_MAX_BYTES = 200 * 1000 * 1000, TABLE_MAX_CELLS = 20 * 1000 * 1000 };

typedef struct {
    const char *name;                // of the file, for messages
    const char *const *column_names; // valid UTF-8, without their units
    int column_count;
    size_t row_count;
    const double *const *columns; // NaN for an empty cell
    // For each column, NULL or the message about its first invalid cell. It is an error only if the
    // column is used.
    const char *const *column_errors;
    const uint32_t *lines;           // the file's line for each row, or NULL
    const char *const *column_units; // NULL, or for each column NULL or its unit as written
} Table;

// NULL after reporting an error. The table does not point into the source.
const Table *table_parse(Arena *arena, const Source *source, Diagnostics *diagnostics);

// The same for rows of numbers with no header. Lines before the first such row are titles.
const Table *table_parse_without_header(Arena *arena, const Source *source,
                                        Diagnostics *diagnostics);

// The column of that name, else the only one that has it in another letter case, else -1.
int table_find_column(const Table *table, const char *name);
