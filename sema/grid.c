#include "sema/grid.h"

#include "ir/print.h"

#include <math.h>
#include <stdlib.h>

// Coordinates that differ by less, relative to their range, are one knot written twice.
static const double KNOT_TOLERANCE = 1e-10;

typedef struct {
    Arena *arena;
    const Domain *domain;
    const Table *table;
    const double *values;
    const double *coordinates[MAX_GRID_AXES];
    size_t row_count; // of those with a value
    Grid *grid;
    Span span;
    Diagnostics *diagnostics;
} GridBuilder;

static size_t get_line_number(const Table *table, size_t row) {
    return table->lines ? table->lines[row] : row + 1;
}

static bool check_column(const GridBuilder *builder, int column, bool coordinate) {
    const Table *table = builder->table;
    if (table->column_errors && table->column_errors[column])
        return report_error(builder->diagnostics, builder->span, "%s",
                            table->column_errors[column]);
    for (size_t row = 0; row < table->row_count; row++) {
        double cell = table->columns[column][row];
        if (isinf(cell) || (coordinate && isnan(cell) && !isnan(builder->values[row])))
            return report_error(builder->diagnostics, builder->span,
                                "%s:%zu: column '%s' needs a finite number", table->name,
                                get_line_number(table, row), table->column_names[column]);
    }
    return true;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static GridAxis find_knots(const GridBuilder *builder, int axis, const double *coordinates) {
    double *knots = ARENA_ARRAY(builder->arena, double, builder->row_count);
    size_t count = 0;
    for (size_t row = 0; row < builder->table->row_count; row++)
        if (!isnan(builder->values[row]))
            knots[count++] = coordinates[row];
    qsort(knots, count, sizeof *knots, compare_doubles);
    double gap = KNOT_TOLERANCE * (knots[count - 1] - knots[0]);
    size_t retained = 1;
    for (size_t i = 1; i < count; i++)
        if (knots[i] - knots[retained - 1] > gap)
            knots[retained++] = knots[i];
    return (GridAxis){.axis = axis, .knots = knots, .count = retained};
}

static bool find_axes(GridBuilder *builder) {
    Grid *grid = builder->grid;
    for (int axis = 0; axis < builder->domain->axis_count; axis++) {
        int column = table_find_column(builder->table, builder->domain->axes[axis].name);
        if (column < 0)
            continue;
        if (!check_column(builder, column, true))
            return false;
        GridAxis found = find_knots(builder, axis, builder->table->columns[column]);
        if (found.count == 1)
            continue;
        if (grid->axis_count == MAX_GRID_AXES)
            return report_error(builder->diagnostics, builder->span,
                                "%s exceeds the limit of %d coordinate columns for interpolate",
                                builder->table->name, MAX_GRID_AXES);
        builder->coordinates[grid->axis_count] = builder->table->columns[column];
        grid->axes[grid->axis_count++] = found;
    }
    return grid->axis_count > 0 ||
           report_error(builder->diagnostics, builder->span,
                        "interpolate needs a column of %s that is named like a coordinate and has "
                        "two or more different values",
                        builder->table->name);
}

// Scattered rows would span a vast grid, so that is refused before it is allocated.
static bool allocate_grid(const GridBuilder *builder) {
    Grid *grid = builder->grid;
    grid->size = 1;
    for (int i = 0; i < grid->axis_count; i++) {
        grid->axes[i].stride = grid->size;
        grid->size *= grid->axes[i].count;
        if (grid->size > 2 * builder->row_count)
            return report_error(builder->diagnostics, builder->span,
                                "the rows of %s are scattered, and interpolate needs a line or a "
                                "full grid; to fit them, declare a field and match it on the table",
                                builder->table->name);
    }
    grid->values = ARENA_ARRAY(builder->arena, double, grid->size);
    return true;
}

static size_t find_grid_point(const GridBuilder *builder, size_t row) {
    size_t cell = 0;
    for (int i = 0; i < builder->grid->axis_count; i++) {
        const GridAxis *axis = &builder->grid->axes[i];
        double x = builder->coordinates[i][row]; // NOLINT(*NullDereference): set with each axis
        size_t knot =
            (size_t)lookup_value(OP_INTERVAL, &(NumberArray){axis->knots, axis->count}, x);
        cell += (knot + (x >= axis->knots[knot + 1])) * axis->stride;
    }
    return cell;
}

static const char *format_grid_point(const GridBuilder *builder, size_t cell) {
    double point[MAX_AXES] = {0};
    AxisMask axes = 0;
    for (int i = 0; i < builder->grid->axis_count; i++) {
        const GridAxis *axis = &builder->grid->axes[i];
        point[axis->axis] = axis->knots[grid_get_knot_index(axis, cell)];
        axes |= (AxisMask)1 << axis->axis;
    }
    return domain_format_point(builder->arena, builder->domain, point, axes);
}

static bool fill_grid(const GridBuilder *builder) {
    const Table *table = builder->table;
    Grid *grid = builder->grid;
    size_t *lines = ARENA_ARRAY(builder->arena, size_t, grid->size);
    for (size_t row = 0; row < table->row_count; row++) {
        if (isnan(builder->values[row]))
            continue;
        size_t cell = find_grid_point(builder, row);
        if (lines[cell] && grid->values[cell] != builder->values[row])
            return report_error(builder->diagnostics, builder->span,
                                "lines %zu and %zu of %s give different values at %s", lines[cell],
                                get_line_number(table, row), table->name,
                                format_grid_point(builder, cell));
        lines[cell] = get_line_number(table, row);
        grid->values[cell] = builder->values[row];
    }
    for (size_t cell = 0; cell < grid->size; cell++)
        if (!lines[cell])
            return report_error(builder->diagnostics, builder->span,
                                "%s has no value at %s, and interpolate needs a full grid",
                                table->name, format_grid_point(builder, cell));
    return true;
}

bool grid_from_table(Arena *arena, const Domain *domain, const Table *table, int column, Span span,
                     Grid *grid, Diagnostics *diagnostics) {
    *grid = (Grid){0};
    GridBuilder builder = {.arena = arena,
                           .domain = domain,
                           .table = table,
                           .values = table->columns[column],
                           .grid = grid,
                           .span = span,
                           .diagnostics = diagnostics};
    if (!check_column(&builder, column, false))
        return false;
    for (size_t row = 0; row < table->row_count; row++)
        builder.row_count += !isnan(builder.values[row]);
    if (builder.row_count == 0)
        return report_error(diagnostics, span, "column '%s' of %s is empty",
                            table->column_names[column], table->name);
    if (builder.row_count < table->row_count)
        report_warning(diagnostics, span, "empty cells in column '%s' of %s are skipped: %zu",
                       table->column_names[column], table->name,
                       table->row_count - builder.row_count);
    return find_axes(&builder) && allocate_grid(&builder) && fill_grid(&builder);
}
