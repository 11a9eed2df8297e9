// Any bytes give either an error or a table whose values are finite or missing.
#include "io/csv/table.h"
#include "tests/fuzz/harness.h"

#include <math.h>
#include <stdlib.h>

static bool is_valid(const Table *table) {
    for (int column = 0; column < table->column_count; column++) {
        if (table_find_column(table, table->column_names[column]) < 0)
            return false;
        for (size_t row = 0; row < table->row_count; row++)
            if (isinf(table->columns[column][row]))
                return false;
    }
    for (size_t row = 1; row < table->row_count; row++)
        if (table->lines[row] < table->lines[row - 1])
            return false;
    return table->row_count > 0 && table->column_count > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    Source source = fuzzed_source(&arena, bytes, length);
    const Table *table = table_parse(&arena, &source, &diagnostics);
    if (table ? diagnostics.error_count > 0 || !is_valid(table) : diagnostics.error_count == 0)
        abort();
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return 0;
}
