// Rows of text, printed in aligned columns.
#pragma once

#include "support/arena.h"

#include <stdio.h>

// Zero-initialise it, and set `arena` and `column_count`.
typedef struct {
    Arena *arena;
    int column_count;
    const char **cells;
    int cell_count;
} TextTable;

void text_table_add_row(TextTable *table, const char *const *row);
void text_table_print(const TextTable *table, FILE *stream);
