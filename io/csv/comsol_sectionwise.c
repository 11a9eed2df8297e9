#include "io/csv/comsol.h"
#include "io/csv/table_names.h"
#include "io/csv/table_rows.h"
#include "io/text.h"

#include <math.h>
#include <string.h>

enum { MAX_DIMENSION = 3 };

static const char separators[] = " \t,;";

typedef enum { SECTION_IGNORED, SECTION_COORDINATES, SECTION_DATA } SectionKind;

typedef struct {
    Arena *arena;
    const char *file_name;
    Diagnostics *diagnostics;
    SectionKind section;
    uint32_t line;
    int dimension, column_count;
    const char *names[TABLE_MAX_COLUMNS], *units[TABLE_MAX_COLUMNS];
    double *columns[TABLE_MAX_COLUMNS];
    size_t lengths[TABLE_MAX_COLUMNS], cell_count;
    uint32_t *node_lines;
    size_t node_count;
} SectionReader;

bool comsol_is_sectionwise(const Source *source) {
    const char *coordinates = strstr(source->text, "% Coordinates");
    return coordinates && strstr(coordinates, "% Data (");
}

static bool report_line(const SectionReader *reader, const char *message) {
    return report_error(reader->diagnostics, (Span){0}, "%s, row %u: %s", reader->file_name,
                        reader->line, message);
}

static bool start_section(SectionReader *reader, const char *line) {
    static const char data_prefix[] = "% Data (";
    reader->section = SECTION_IGNORED;
    if (strstr(line, "% Coordinates") == line && reader->column_count == 0)
        reader->section = SECTION_COORDINATES;
    if (strstr(line, data_prefix) != line)
        return true;
    const char *heading = line + strlen(data_prefix), *end = strrchr(heading, ')');
    if (!end || reader->dimension == 0)
        return report_line(reader, "expected '% Data (NAME)' after the nodes of '% Coordinates'");
    if (reader->column_count == TABLE_MAX_COLUMNS)
        return report_line(reader, "the file has more columns than the limit of 2000");
    const char *name =
        text_sanitise(reader->arena, heading, (size_t)(end - heading), TABLE_MAX_NAME_CHARACTERS);
    reader->units[reader->column_count] = copy_heading_unit(reader->arena, name);
    reader->names[reader->column_count++] =
        arena_copy_string(reader->arena, name, get_length_without_unit(name));
    reader->section = SECTION_DATA;
    return find_duplicate_name(reader->names, reader->column_count, reader->column_count - 1) < 0 ||
           report_line(reader, "an earlier column has the name of this section");
}

static bool append_value(SectionReader *reader, int column, const char *text) {
    Cell cell = cell_parse(text);
    if (cell.kind == CELL_TEXT || isinf(cell.value))
        return report_line(
            reader, arena_format(reader->arena, "'%.40s' is not a finite real number", text));
    if (++reader->cell_count > TABLE_MAX_CELLS)
        return report_line(reader, "the file has more values than the limit of 20 million cells");
    ARENA_PUSH(reader->arena, double, reader->columns[column], reader->lengths[column]) =
        cell.value;
    return true;
}

static bool read_numbers(SectionReader *reader, char *line) {
    static const char *const coordinate_names[] = {"x", "y", "z"};
    const char *cells[MAX_DIMENSION + 1];
    int count = 0;
    for (const char *cell; count <= MAX_DIMENSION && (cell = strsep(&line, separators));)
        if (*cell)
            cells[count++] = cell;
    if (count == 0)
        return true;
    if (reader->section == SECTION_DATA)
        return count == 1
                   ? append_value(reader, reader->column_count - 1, cells[0])
                   : report_line(reader, "expected one value on each line of a data section");
    if (reader->dimension == 0 && count <= MAX_DIMENSION) {
        reader->dimension = reader->column_count = count;
        memcpy(reader->names, coordinate_names, sizeof coordinate_names);
    }
    if (count != reader->dimension)
        return report_line(reader,
                           "every node must have the same number of coordinates, at most 3");
    ARENA_PUSH(reader->arena, uint32_t, reader->node_lines, reader->node_count) = reader->line;
    for (int i = 0; i < count; i++)
        if (!append_value(reader, i, cells[i]))
            return false;
    return true;
}

static bool read_sections(SectionReader *reader, char *text) {
    if (strstr(text, "\ufeff") == text)
        text += strlen("\ufeff");
    for (char *line = text, *next = nullptr; *line; line = next) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        reader->line++;
        if (*line == '%' ? !start_section(reader, line)
                         : reader->section != SECTION_IGNORED && !read_numbers(reader, line))
            return false;
    }
    for (int i = reader->dimension; i < reader->column_count; i++)
        if (reader->lengths[i] != reader->node_count)
            return report_error(reader->diagnostics, (Span){0},
                                "%s: the data section '%s' has %zu values for %zu nodes",
                                reader->file_name, reader->names[i], reader->lengths[i],
                                reader->node_count);
    return reader->node_count > 0 ||
           report_line(reader, "the section '% Coordinates' has no nodes");
}

bool comsol_parse_sectionwise(Arena *arena, const Source *source, Table *table,
                              Diagnostics *diagnostics) {
    SectionReader *reader = ARENA_NEW(arena, SectionReader);
    reader->arena = arena;
    reader->file_name = arena_format(arena, "%s", source->name);
    reader->diagnostics = diagnostics;
    Arena scratch = {0};
    bool ok = read_sections(reader, arena_copy_string(&scratch, source->text, source->length));
    arena_free(&scratch);
    *table = (Table){.name = reader->file_name,
                     .column_names = reader->names,
                     .column_count = reader->column_count,
                     .row_count = reader->node_count,
                     .columns = (const double *const *)reader->columns,
                     .column_errors = ARENA_ARRAY(arena, const char *, reader->column_count),
                     .lines = reader->node_lines,
                     .column_units = reader->units};
    return ok;
}
