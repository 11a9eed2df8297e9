#include "io/csv/comsol.h"
#include "io/csv/table_names.h"
#include "io/csv/table_rows.h"

#include <math.h>
#include <string.h>

enum { MAX_PARAMETERS = 16 };

typedef struct {
    const char *quantity, *unit;
    int parameter_count; // 0 for a plain heading
    const char *keys[MAX_PARAMETERS], *units[MAX_PARAMETERS];
    double values[MAX_PARAMETERS];
} Heading;

// Parses "QUANTITY @ [INDEX:] KEY=NUMBER [UNIT], ...". Anything else is a plain heading.
static Heading parse_heading(Arena *arena, const char *text) {
    const Heading plain = {.quantity = text};
    const char *at = strstr(text, " @ ");
    if (!at)
        return plain;
    char *quantity = arena_copy_string(arena, text, (size_t)(at - text));
    const char *unit = copy_heading_unit(arena, quantity);
    quantity[get_length_without_unit(quantity)] = '\0';
    Heading heading = {.quantity = quantity, .unit = unit};
    char *rest = arena_format(arena, "%s", at + strlen(" @ "));
    size_t index_length = strspn(rest, "0123456789");
    rest += rest[index_length] == ':' ? index_length + 1 : 0;
    for (char *value; (value = strsep(&rest, ",;"));) {
        value += strspn(value, " ");
        const char *key = strsep(&value, "=");
        Cell cell = cell_parse(value ? strsep(&value, " [") : "");
        if (cell.kind != CELL_NUMBER || isinf(cell.value) ||
            heading.parameter_count == MAX_PARAMETERS)
            return plain;
        value = value ? value + strspn(value, " [") : nullptr;
        heading.units[heading.parameter_count] = value && *value ? strsep(&value, "]") : nullptr;
        heading.keys[heading.parameter_count] = key;
        heading.values[heading.parameter_count++] = cell.value;
    }
    return heading;
}

static bool have_same_keys(const Heading *a, const Heading *b) {
    bool same = a->parameter_count == b->parameter_count;
    for (int i = 0; same && i < a->parameter_count; i++)
        same = a->keys[i] && b->keys[i] && strcmp(a->keys[i], b->keys[i]) == 0;
    return same;
}

static bool are_same_solution(const Heading *a, const Heading *b) {
    bool same = have_same_keys(a, b);
    for (int i = 0; same && i < a->parameter_count; i++)
        same = a->values[i] == b->values[i];
    return same;
}

// `plain_count` plain columns, then `solution_count` groups of `quantity_count` columns.
typedef struct {
    const Heading *headings;
    int plain_count, quantity_count, solution_count;
} Series;

static bool find_series(Arena *arena, const Table *table, Series *series) {
    int count = table->column_count, first = 0, group_size = 0;
    Heading *headings = ARENA_ARRAY(arena, Heading, count);
    for (int i = 0; i < count; i++)
        headings[i] = parse_heading(arena, table->column_names[i]);
    while (first < count && headings[first].parameter_count == 0)
        first++;
    while (first + group_size < count &&
           are_same_solution(&headings[first + group_size], &headings[first]))
        group_size++;
    if (group_size == 0 || (count - first) % group_size != 0)
        return false;
    for (int i = first; i < count; i++) {
        int member = (i - first) % group_size;
        if (!have_same_keys(&headings[i], &headings[first]) ||
            !are_same_solution(&headings[i], &headings[i - member]) ||
            strcmp(headings[i].quantity, headings[first + member].quantity) != 0)
            return false;
    }
    *series = (Series){headings, first, group_size, (count - first) / group_size};
    return true;
}

static bool are_distinct(const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (find_duplicate_name(names, count, i) >= 0)
            return false;
    return true;
}

// Fills a column of the stacked table. Returns the first error of the columns that it reads.
static const char *stack_column(const Table *table, const Series *series, int column,
                                double *values) {
    int parameter = column - series->plain_count - series->quantity_count;
    const char *error = nullptr;
    for (int solution = 0; solution < series->solution_count; solution++) {
        int offset = column < series->plain_count ? 0 : solution * series->quantity_count;
        const Heading *heading = &series->headings[series->plain_count + offset];
        for (size_t row = 0; row < table->row_count; row++)
            values[row * (size_t)series->solution_count + (size_t)solution] =
                parameter < 0 ? table->columns[column + offset][row] : heading->values[parameter];
        if (parameter < 0 && !error)
            error = table->column_errors[column + offset];
    }
    return error;
}

void comsol_stack_series(Arena *arena, Table *table) {
    Series series;
    if (!find_series(arena, table, &series))
        return;
    const Heading *first = &series.headings[series.plain_count];
    int first_parameter = series.plain_count + series.quantity_count;
    int count = first_parameter + first->parameter_count;
    size_t solution_count = (size_t)series.solution_count;
    size_t row_count = table->row_count * solution_count;
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (int i = 0; i < count; i++)
        names[i] =
            i < first_parameter ? series.headings[i].quantity : first->keys[i - first_parameter];
    if (row_count * (size_t)count > TABLE_MAX_CELLS || !are_distinct(names, count))
        return;
    const double **columns = ARENA_ARRAY(arena, const double *, count);
    const char **errors = ARENA_ARRAY(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        double *values = ARENA_ARRAY(arena, double, row_count);
        errors[i] = stack_column(table, &series, i, values);
        columns[i] = values;
    }
    uint32_t *lines = ARENA_ARRAY(arena, uint32_t, row_count);
    for (size_t row = 0; row < row_count; row++)
        lines[row] = table->lines[row / solution_count];
    const char **units = ARENA_ARRAY(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        if (i < series.plain_count)
            units[i] = table->column_units[i];
        else
            units[i] =
                i < first_parameter ? series.headings[i].unit : first->units[i - first_parameter];
    }
    *table = (Table){table->name, names, count, row_count, columns, errors, lines, units};
}
