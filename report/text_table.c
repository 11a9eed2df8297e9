#include "report/text_table.h"

void text_table_add_row(TextTable *table, const char *const *row) {
    for (int column = 0; column < table->column_count; column++)
        ARENA_PUSH(table->arena, const char *, table->cells, table->cell_count) = row[column];
}

// Names are Latin or Greek, so each character takes one column.
static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0U) != 0x80U;
    return count;
}

void text_table_print(const TextTable *table, FILE *stream) {
    int *widths = ARENA_ARRAY(table->arena, int, table->column_count);
    for (int i = 0; i < table->cell_count; i++)
        if (count_characters(table->cells[i]) > widths[i % table->column_count])
            widths[i % table->column_count] = count_characters(table->cells[i]);
    for (int i = 0; i < table->cell_count; i++) {
        int column = i % table->column_count;
        const char *cell = table->cells[i];
        if (column + 1 == table->column_count)
            fprintf(stream, "%s\n", cell);
        else
            fprintf(stream, "%s%*s", cell, widths[column] - count_characters(cell) + 2, "");
    }
}
