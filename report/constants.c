#include "report/constants.h"

#include "io/arrays.h"
#include "io/file.h"

#include <string.h>

static bool write_row(const Export *export, const double *values, Diagnostics *diagnostics) {
    const char *path = export->path;
    bool is_npy = path && path_ends_with(path, ".npy");
    if (path && !is_npy && !path_ends_with(path, ".csv") && strchr(basename(path), '.'))
        return report_error(
            diagnostics, (Span){0},
            "cannot write values without points to %s: end the name with .csv or .npy", path);
    OutputFile file = {.stream = export->stream};
    if (path && !output_open(&file, path, diagnostics))
        return false;
    (is_npy ? npy_write : csv_write)(
        file.stream, &(NamedRows){export->columns.names, export->columns.count, 1, values});
    return !path || output_commit(&file, OUTPUT_UNSYNCED, diagnostics);
}

bool export_constants(const Export *export, Diagnostics *diagnostics) {
    Columns columns = export->columns;
    const Axis *axes = export->model->problem->info.domain.axes;
    for (int i = 0; i < columns.count; i++)
        if (columns.exprs[i]->axes)
            return report_error(
                diagnostics, (Span){0},
                "`%s` depends on the coordinate `%s`, so it needs points: give --at or --grid",
                columns.names[i], axes[__builtin_ctzll(columns.exprs[i]->axes)].name);
    Arena arena = {0};
    double origin[2 * MAX_AXES] = {0}, *values = ARENA_ARRAY(&arena, double, columns.count);
    bool written = model_evaluate(export->model, columns.exprs, columns.count, 1, origin, values,
                                  diagnostics) &&
                   write_row(export, values, diagnostics);
    arena_free(&arena);
    return written;
}
