#include "report/point_file.h"

#include "io/file.h"
#include "io/npy_reader.h"

static bool read_npy_points(Arena *arena, const Domain *domain, const Source *source,
                            PointArray *points, Diagnostics *diagnostics) {
    NamedRows rows;
    if (!npy_parse(arena, source, &rows, diagnostics))
        return false;
    if (rows.column_count != domain->axis_count)
        return report_error(diagnostics, (Span){0},
                            "%s has the shape (%zu, %d), but it needs a row for each point and a "
                            "column for each of the %d coordinates",
                            source->name, rows.row_count, rows.column_count, domain->axis_count);
    *points = (PointArray){
        points_from_coordinates(arena, domain, rows.row_count, rows.values, diagnostics),
        rows.row_count};
    return points->rows != nullptr;
}

// A coordinate's column is optional if neither a value nor membership of the domain depends on it.
static bool fill_axis(const Table *table, const Domain *domain, int axis, AxisMask needed,
                      PointArray points, Diagnostics *diagnostics) {
    const char *name = domain->axes[axis].name;
    int column = table_find_column(table, name);
    if (column < 0 && ((needed >> axis & 1U) || (domain->shape && axis < domain->shape->dimension)))
        return report_error(diagnostics, (Span){0}, "%s has no column for the coordinate `%s`",
                            table->name, name);
    if (column >= 0 && table->column_errors[column])
        return report_error(diagnostics, (Span){0}, "%s", table->column_errors[column]);
    size_t width = (size_t)domain_point_width(domain);
    for (size_t row = 0; row < points.count; row++)
        points.rows[row * width + (size_t)axis] =
            column < 0 ? domain->axes[axis].low : table->columns[column][row];
    return true;
}

bool points_read_file(Arena *arena, const Domain *domain, const char *path, Columns columns,
                      PointArray *points, Diagnostics *diagnostics) {
    const Source *source = file_read(arena, path, TABLE_MAX_BYTES, (Span){0}, diagnostics);
    if (source && path_ends_with(path, ".npy"))
        return read_npy_points(arena, domain, source, points, diagnostics);
    const Table *table = source ? table_parse(arena, source, diagnostics) : nullptr;
    if (!table)
        return false;
    *points =
        (PointArray){points_from_coordinates(arena, domain, table->row_count, nullptr, diagnostics),
                     table->row_count};
    AxisMask needed = 0;
    for (int i = 0; i < columns.count; i++)
        needed |= columns.exprs[i]->axes;
    bool filled = points->rows != nullptr;
    for (int axis = 0; filled && axis < domain->axis_count; axis++)
        filled = fill_axis(table, domain, axis, needed, *points, diagnostics);
    return filled;
}
