#include "io/csv/table.h"

#include "io/csv/comsol.h"
#include "io/csv/table_names.h"
#include "io/csv/table_rows.h"
#include "io/text.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { QUOTED_CHARACTERS = 40 };

typedef enum { MARK_POINT, MARK_COMMA, MARK_COUNT } Mark;

typedef struct {
    const char *heading; // as written
    double *values;
    const char *ambiguity_errors[MARK_COUNT]; // for its first cell whose mark could be a thousands
                                              // separator
} Column;

typedef struct {
    Arena *arena, scratch;
    const Source *source;
    Diagnostics *diagnostics;
    char separator;
    Column *columns;
    int column_count;
    const char **names, **errors, **units;
    bool has_header;
    uint32_t *lines;
    size_t row_count;
    bool is_decimal_mark[MARK_COUNT]; // some cell uses the mark unambiguously as a decimal mark
    uint32_t first_skipped, skipped_count;
    uint32_t first_commented, commented_count;
} TableBuilder;

// Columns that differ only in their units keep them.
static void name_columns(TableBuilder *table, const Row *header) {
    int count = table->column_count;
    const char **full = ARENA_ARRAY(&table->scratch, const char *, count);
    const char **unitless = ARENA_ARRAY(&table->scratch, const char *, count);
    for (int i = 0; i < count; i++) {
        const char *cell = header->cells[i];
        table->columns[i].heading = arena_copy_string(&table->scratch, cell, strlen(cell));
        full[i] = text_sanitise(table->arena, cell, strlen(cell), TABLE_MAX_NAME_CHARACTERS);
        unitless[i] = arena_copy_string(table->arena, full[i], get_length_without_unit(full[i]));
        table->units[i] = copy_heading_unit(table->arena, full[i]);
    }
    for (int i = 0; i < count; i++)
        table->names[i] = find_duplicate_name(unitless, count, i) < 0 ? unitless[i] : full[i];
    for (int i = 0; i < count; i++) {
        int duplicate = find_duplicate_name(table->names, count, i);
        if (duplicate >= 0)
            table->errors[i] = arena_format(
                table->arena, "%s, row %u: columns %d and %d are both named '%s'; rename one",
                table->source->name, header->position.line, i + 1, duplicate + 1, table->names[i]);
    }
}

static bool start_table(TableBuilder *table, const Row *header) {
    size_t capacity = count_lines(table->source);
    int count = table->column_count = header->width;
    if ((capacity - 1) * (size_t)count > TABLE_MAX_CELLS)
        return report_error(table->diagnostics, (Span){0},
                            "%s has %zu lines of %d columns, past the limit of %d cells",
                            table->source->name, capacity, count, TABLE_MAX_CELLS);
    table->columns = ARENA_ARRAY(&table->scratch, Column, count);
    table->names = ARENA_ARRAY(table->arena, const char *, count);
    table->units = ARENA_ARRAY(table->arena, const char *, count);
    table->errors = ARENA_ARRAY(table->arena, const char *, count);
    table->lines = ARENA_ARRAY(table->arena, uint32_t, capacity);
    for (int i = 0; i < count; i++)
        table->columns[i].values = ARENA_ARRAY(table->arena, double, capacity);
    if (table->has_header)
        name_columns(table, header);
    for (int i = 0; i < count && !table->has_header; i++)
        table->columns[i].heading = table->names[i] =
            arena_format(table->arena, "column %d", i + 1);
    return true;
}

static const char *format_cell_error(TableBuilder *table, const Row *row, int column,
                                     const char *reason) {
    const char *cell = row->cells[column];
    return arena_format(table->arena, "%s, row %u, column %d (%s): '%s' %s", table->source->name,
                        row->position.line, column + 1, table->names[column],
                        text_sanitise(&table->scratch, cell, strlen(cell), QUOTED_CHARACTERS),
                        reason);
}

static const char *describe_invalid_cell(const char *text, Cell cell) {
    if (cell.kind == CELL_NUMBER)
        return "is too large a number";
    if (strspn(text, "+-0123456789.,' \u00a0\u202f") == strlen(text))
        return "is not a number; write numbers with one decimal mark and no thousands separators";
    return is_quantity(text) ? "is not a number; put the unit in the header" : "is not a number";
}

static void store_cell(TableBuilder *table, const Row *row, int index) {
    Column *column = &table->columns[index];
    Cell cell = cell_parse(row->cells[index]);
    bool is_invalid = cell.kind == CELL_TEXT || isinf(cell.value);
    column->values[table->row_count] = is_invalid ? NAN : cell.value;
    if (is_invalid && !table->errors[index])
        table->errors[index] =
            format_cell_error(table, row, index, describe_invalid_cell(row->cells[index], cell));
    if (!cell.mark)
        return;
    Mark mark = cell.mark == ',' ? MARK_COMMA : MARK_POINT;
    if (!cell.mark_is_ambiguous)
        table->is_decimal_mark[mark] = true;
    else if (!column->ambiguity_errors[mark])
        column->ambiguity_errors[mark] = format_cell_error(
            table, row, index,
            "could have a decimal mark or a thousands separator; save the table with decimal "
            "points throughout and no thousands separators");
}

// 1.234 and 1,234 are valid only if other cells show that their mark is the decimal mark.
static void resolve_decimal_marks(TableBuilder *table) {
    bool points = table->is_decimal_mark[MARK_POINT], commas = table->is_decimal_mark[MARK_COMMA];
    bool is_ambiguous[MARK_COUNT] = {false, false};
    for (int i = 0; i < table->column_count; i++)
        for (int mark = 0; mark < MARK_COUNT; mark++)
            is_ambiguous[mark] |= table->columns[i].ambiguity_errors[mark] != nullptr;
    bool comma_is_default = table->separator == ';' && !is_ambiguous[MARK_POINT];
    bool decimal[MARK_COUNT] = {
        [MARK_POINT] = !commas && (points || !is_ambiguous[MARK_COMMA]),
        [MARK_COMMA] = !points && (commas || comma_is_default),
    };
    for (int i = 0; i < table->column_count; i++)
        for (int mark = 0; mark < MARK_COUNT; mark++)
            if (!decimal[mark] && !table->errors[i])
                table->errors[i] = table->columns[i].ambiguity_errors[mark];
}

static bool repeats_header(const TableBuilder *table, const Row *row) {
    if (row->width != table->column_count)
        return false;
    for (int i = 0; i < row->width; i++)
        if (strcmp(row->cells[i], table->columns[i].heading) != 0)
            return false;
    return true;
}

// Such as "End of data": words that do not fill the columns, and so cannot be a row of them.
static bool is_text_line(const TableBuilder *table, const Row *row) {
    bool blanks = table->separator == SEPARATOR_BLANKS;
    if (row->width == table->column_count || (row->width > 1 && !blanks))
        return false;
    const char *first = row->cells[0];
    return !strchr("+-.0123456789", first[0]) && cell_parse(first).kind == CELL_TEXT &&
           (row->width == 1 || cell_parse(row->cells[1]).kind == CELL_TEXT);
}

// A spreadsheet's last row, such as "Total,360.5".
static bool is_summary_row(const Row *row) {
    static const char *const labels[] = {"total", "totals", "sum", "mean", "average"};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcasecmp(row->cells[0], labels[i]) == 0)
            return true;
    return false;
}

static bool report_width(const TableBuilder *table, const Row *row) {
    bool too_wide = row->width > table->column_count;
    const char *hint = "";
    if (too_wide && table->separator == ',')
        hint = "; if its numbers have decimal commas, separate the cells with semicolons";
    else if (!too_wide)
        hint = "; write nan for a missing value";
    int count = too_wide ? row->width : row->count;
    return report_error(table->diagnostics, (Span){0},
                        "%s, row %u, column %d: the row has %d cell%s, but the %s has %d%s",
                        table->source->name, row->position.line,
                        (too_wide ? table->column_count : count) + 1, count, count == 1 ? "" : "s",
                        table->has_header ? "header" : "first row", table->column_count, hint);
}

static bool report_row_error(const TableBuilder *table, const Row *row) {
    return report_error(table->diagnostics, (Span){0}, "%s, row %u: the row %s",
                        table->source->name, row->position.line, row->error);
}

// A comment that fits the columns may be a row whose first cell is a name, such as "#A1".
static bool could_be_data(const TableBuilder *table, const Row *row) {
    if (row->width > table->column_count || row->count < table->column_count ||
        cell_parse(row->cells[0]).mark)
        return false;
    for (int i = 1; i < row->width; i++)
        if (cell_parse(row->cells[i]).kind == CELL_NUMBER)
            return true;
    return false;
}

static bool add_row(TableBuilder *table, const Row *row) {
    if (row->comment) {
        if (could_be_data(table, row) && table->commented_count++ == 0)
            table->first_commented = row->position.line;
        return true;
    }
    if (row->error)
        return report_row_error(table, row);
    if (repeats_header(table, row))
        return true;
    if (is_text_line(table, row) || is_summary_row(row)) {
        if (table->skipped_count++ == 0)
            table->first_skipped = row->position.line;
        return true;
    }
    if (row->width > table->column_count || row->count < table->column_count)
        return report_width(table, row);
    for (int i = 0; i < table->column_count; i++)
        store_cell(table, row, i);
    table->lines[table->row_count++] = row->position.line;
    return true;
}

// Under blank separators a bracket joins the cell before it, as in "T (K)". A row of units is split
// again, after each closing bracket.
static int split_unit_cells(TableBuilder *table, const Row *row, const char **cells) {
    int count = 0;
    for (int i = 0; i < row->count; i++) {
        const char *rest = row->cells[i];
        while (table->separator == SEPARATOR_BLANKS && count < table->column_count) {
            const char *end = strstr(rest, rest[0] == '[' ? "] " : ") ");
            if (!end)
                break;
            cells[count++] = arena_copy_string(&table->scratch, rest, (size_t)(end + 1 - rest));
            rest = end + 1 + strspn(end + 1, " ");
        }
        if (count < table->column_count)
            cells[count++] = rest;
    }
    return count;
}

// A row between the header and the data with one cell for each column, such as "s,(K),[mm]".
static void read_unit_row(TableBuilder *table, const Row *row) {
    const char **cells = ARENA_ARRAY(&table->scratch, const char *, table->column_count);
    if (row->error || row->width > table->column_count ||
        split_unit_cells(table, row, cells) < table->column_count)
        return;
    for (int i = 0; row->comment && i < table->column_count; i++)
        if (!is_unit(cells[i]))
            return;
    for (int i = 0; i < table->column_count; i++) {
        const char *cell =
            text_sanitise(table->arena, cells[i], strlen(cells[i]), TABLE_MAX_NAME_CHARACTERS);
        if (!*cell || table->units[i])
            continue;
        const char *heading = arena_format(&table->scratch, "x %s", cell);
        table->units[i] =
            get_length_without_unit(heading) == 1 ? copy_heading_unit(table->arena, heading) : cell;
    }
}

static bool read_rows(TableBuilder *table, RowReader *reader, TableLayout layout) {
    table->separator = layout.separator;
    row_reader_open(reader, table->source, layout.separator, layout.header);
    const Row *row = row_reader_next(reader);
    bool ok = row->error ? report_row_error(table, row) : start_table(table, row);
    if (ok && !table->has_header)
        ok = add_row(table, row);
    // Between the header and the first row there are only units and comments.
    while (ok && (row = row_reader_next(reader))) {
        bool is_data = row->position.offset >= layout.first_row.offset;
        if (!is_data)
            read_unit_row(table, row);
        if (row->comment || is_data)
            ok = add_row(table, row);
    }
    row_reader_close(reader);
    return ok;
}

static Table finish_table(TableBuilder *table) {
    const char *name = table->source->name;
    if (table->skipped_count > 0)
        report_warning(table->diagnostics, (Span){0},
                       "%s, row %u: a line of text or totals is skipped (%u such row%s)", name,
                       table->first_skipped, table->skipped_count,
                       table->skipped_count == 1 ? "" : "s");
    if (table->commented_count > 0)
        report_warning(table->diagnostics, (Span){0},
                       "%s, row %u: a row with numbers is skipped as a comment (%u such row%s); if "
                       "it is data, put its first cell in quotes",
                       name, table->first_commented, table->commented_count,
                       table->commented_count == 1 ? "" : "s");
    resolve_decimal_marks(table);
    const double **columns = ARENA_ARRAY(table->arena, const double *, table->column_count);
    for (int i = 0; i < table->column_count; i++)
        columns[i] = table->columns[i].values;
    return (Table){.name = arena_copy_string(table->arena, name, strlen(name)),
                   .column_names = table->names,
                   .column_count = table->column_count,
                   .row_count = table->row_count,
                   .columns = columns,
                   .column_errors = table->errors,
                   .lines = table->lines,
                   .column_units = table->units};
}

static bool build_table(TableBuilder *table, Table *result) {
    const Source *source = table->source;
    if (source->length > TABLE_MAX_BYTES)
        return report_error(table->diagnostics, (Span){0},
                            "%s is larger than the limit of %d MB for a table", source->name,
                            TABLE_MAX_BYTES / 1000000);
    if (strlen(source->text) < source->length)
        return report_error(table->diagnostics, (Span){0},
                            "%s is not UTF-8 text (it may be UTF-16, or a workbook); save it as "
                            "CSV in UTF-8",
                            source->name);
    if (table->has_header && comsol_is_sectionwise(source))
        return comsol_parse_sectionwise(table->arena, source, result, table->diagnostics);
    RowReader *reader = ARENA_NEW(&table->scratch, RowReader);
    TableLayout layout;
    if ((table->has_header ? table_find_layout : table_find_first_numbers)(reader, source,
                                                                           &layout) &&
        !read_rows(table, reader, layout))
        return false;
    if (table->row_count == 0 && !table->has_header)
        return report_error(table->diagnostics, (Span){0}, "%s has no row of numbers",
                            source->name);
    if (table->row_count == 0)
        return report_error(table->diagnostics, (Span){0},
                            "%s holds no table: that is a header of column names, such as 'x,u', "
                            "with rows of numbers under it",
                            source->name);
    *result = finish_table(table);
    return true;
}

static const Table *parse_table(Arena *arena, const Source *source, bool has_header,
                                Diagnostics *diagnostics) {
    TableBuilder builder = {
        .arena = arena, .source = source, .diagnostics = diagnostics, .has_header = has_header};
    Table *table = ARENA_NEW(arena, Table);
    bool ok = build_table(&builder, table);
    arena_free(&builder.scratch);
    if (!ok)
        return nullptr;
    comsol_stack_series(arena, table);
    return table;
}

const Table *table_parse(Arena *arena, const Source *source, Diagnostics *diagnostics) {
    return parse_table(arena, source, true, diagnostics);
}

const Table *table_parse_without_header(Arena *arena, const Source *source,
                                        Diagnostics *diagnostics) {
    return parse_table(arena, source, false, diagnostics);
}

int table_find_column(const Table *table, const char *name) {
    int match = -1, matches = 0;
    for (int i = 0; i < table->column_count; i++) {
        if (strcmp(table->column_names[i], name) == 0)
            return i;
        if (strcasecmp(table->column_names[i], name) == 0) {
            match = i;
            matches++;
        }
    }
    return matches == 1 ? match : -1;
}
