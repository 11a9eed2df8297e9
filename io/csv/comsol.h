// COMSOL's data exports: solution series in the column headings, and the sectionwise format.
#pragma once

#include "io/csv/table.h"

// Columns such as "T (K) @ t=0" and "T (K) @ 2: t=1 s, k=3" become a column for T and one for each
// parameter, with a row for each solution. The table is unchanged unless every solution has the
// same quantities and parameters.
void comsol_stack_series(Arena *arena, Table *table);

// Whether the text has a "% Coordinates" section and a "% Data (NAME)" section.
bool comsol_is_sectionwise(const Source *source);

// The columns x, y, z, as far as the nodes have them, and one for each data section. The elements
// are ignored. False after reporting an error.
bool comsol_parse_sectionwise(Arena *arena, const Source *source, Table *table,
                              Diagnostics *diagnostics);
