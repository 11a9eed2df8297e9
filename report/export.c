#include "report/export.h"

#include "geometry/csg/shape.h"
#include "geometry/sampler.h"
#include "io/arrays.h"
#include "io/file.h"
#include "report/slices.h"
#include "report/vtk_export.h"

#include <math.h>
#include <string.h>

enum { SCATTERED_POINTS = 4096, MIN_GRID_POINTS = 1000 };

typedef enum { FORMAT_CSV, FORMAT_NPY, FORMAT_VTU, FORMAT_PVD, FORMAT_UNKNOWN } Format;

// A path without an extension, such as /dev/stdout, gets CSV.
static Format detect_format(const char *path) {
    if (!path || path_ends_with(path, ".csv") || !strchr(basename(path), '.'))
        return FORMAT_CSV;
    if (path_ends_with(path, ".npy"))
        return FORMAT_NPY;
    if (path_ends_with(path, ".pvd"))
        return FORMAT_PVD;
    return path_ends_with(path, ".vtu") ? FORMAT_VTU : FORMAT_UNKNOWN;
}

static const Domain *get_domain(const Export *export) {
    return &export->model->problem->info.domain;
}

bool export_check_size(const Export *export, double row_count, Diagnostics *diagnostics) {
    int columns = get_domain(export)->axis_count + export->columns.count;
    return row_count * columns <= MAX_EXPORTED_NUMBERS ||
           report_error(diagnostics, (Span){0},
                        "%.0f rows of %d columns are past the limit of %d million numbers",
                        row_count, columns, MAX_EXPORTED_NUMBERS / 1000000);
}

static bool check_export(const Export *export, double row_count, Diagnostics *diagnostics) {
    if (detect_format(export->path) == FORMAT_UNKNOWN)
        return report_error(
            diagnostics, (Span){0},
            "cannot infer the format of %s: end the name with .csv, .npy, .vtu or .pvd",
            export->path);
    return export_check_size(export, row_count, diagnostics);
}

// The coordinates and then the values, for each point.
static bool tabulate_points(const Export *export, Arena *arena, PointArray points, NamedRows *rows,
                            Diagnostics *diagnostics) {
    const Domain *domain = get_domain(export);
    Columns columns = export->columns;
    size_t axes = (size_t)domain->axis_count, stride = (size_t)columns.count;
    size_t written = stride - (size_t)export->unwritten, width = axes + written;
    Arena scratch = {0};
    double *values = ARENA_ARRAY(&scratch, double, points.count *stride);
    bool evaluated = model_evaluate_inside(export->model, columns.exprs, columns.count,
                                           points.count, points.rows, values, diagnostics);
    double *cells = ARENA_ARRAY(arena, double, points.count *width);
    for (size_t i = 0; evaluated && i < points.count; i++) {
        memcpy(cells + i * width, points.rows + i * (size_t)domain_point_width(domain),
               axes * sizeof *cells);
        memcpy(cells + i * width + axes, values + i * stride, written * sizeof *cells);
    }
    arena_free(&scratch);
    const char **names = ARENA_ARRAY(arena, const char *, width);
    for (size_t k = 0; k < width; k++)
        names[k] = k < axes ? domain->axes[k].name : columns.names[k - axes];
    *rows = (NamedRows){names, (int)width, points.count, cells};
    return evaluated;
}

static bool write_rows(const Export *export, Arena *arena, PointArray points,
                       Diagnostics *diagnostics) {
    NamedRows rows;
    OutputFile file = {.stream = export->stream};
    if (!tabulate_points(export, arena, points, &rows, diagnostics) ||
        (export->path && !output_open(&file, export->path, diagnostics)))
        return false;
    if (detect_format(export->path) == FORMAT_NPY)
        npy_write(file.stream, &rows);
    else
        csv_write(file.stream, &rows);
    return !export->path || output_commit(&file, OUTPUT_UNSYNCED, diagnostics);
}

bool export_points(const Export *export, PointArray points, Diagnostics *diagnostics) {
    Format format = detect_format(export->path);
    if (format == FORMAT_PVD)
        return report_error(diagnostics, (Span){0},
                            "a .pvd series needs a grid, not a table of points");
    if (!check_export(export, (double)points.count, diagnostics))
        return false;
    if (format == FORMAT_VTU)
        return vtk_export_points(export, points, diagnostics);
    Arena arena = {0};
    bool written = write_rows(export, &arena, points, diagnostics);
    arena_free(&arena);
    return written;
}

static PointArray allocate_points(Arena *arena, const Domain *domain, size_t count) {
    return (PointArray){ARENA_ARRAY(arena, double, count *(size_t)domain_point_width(domain)),
                        count};
}

static PointArray create_grid_points(Arena *arena, const Domain *domain, int per_axis,
                                     bool inside_only) {
    size_t count = (size_t)llround(pow(per_axis, domain->axis_count)), kept = 0;
    PointArray points = allocate_points(arena, domain, count);
    for (size_t node = 0; node < count; node++) {
        double *point = points.rows + kept * (size_t)domain_point_width(domain);
        size_t rest = node;
        for (int axis = 0; axis < domain->axis_count; axis++, rest /= (size_t)per_axis)
            point[axis] =
                axis_get_grid_node(&domain->axes[axis], (int)(rest % (size_t)per_axis), per_axis);
        kept += !inside_only || domain_contains(domain, point, 1e-12);
    }
    points.count = kept;
    return points;
}

bool export_grid(const Export *export, int per_axis, Diagnostics *diagnostics) {
    const Domain *domain = get_domain(export);
    bool meshed =
        detect_format(export->path) == FORMAT_VTU || detect_format(export->path) == FORMAT_PVD;
    int axes = meshed ? vtk_count_grid_axes(export) : domain->axis_count;
    double count = pow(per_axis, axes);
    if (per_axis < 2)
        return report_error(diagnostics, (Span){0},
                            "a grid needs at least 2 points along each coordinate");
    if (count > MAX_GRID_POINTS)
        return report_error(
            diagnostics, (Span){0},
            "a grid of %d^%d points is past the limit of %d million; ask for fewer, "
            "or give a table of points",
            per_axis, axes, MAX_GRID_POINTS / 1000000);
    if (!check_export(export, count, diagnostics))
        return false;
    Arena arena = {0};
    bool written = meshed
                       ? vtk_export_grid(export, per_axis, diagnostics)
                       : export_points(export, create_grid_points(&arena, domain, per_axis, false),
                                       diagnostics);
    arena_free(&arena);
    return written;
}

enum { SCATTERED_VARIED_VALUES = 64 };

// A grid would be too coarse in many dimensions, and may miss a thin shape.
static PointArray create_overview_points(Arena *arena, const Domain *domain) {
    static const int per_axis[] = {1001, 101, 21, 11};
    if ((size_t)domain->axis_count <= COUNT_OF(per_axis)) {
        PointArray grid = create_grid_points(arena, domain, per_axis[domain->axis_count - 1], true);
        if (grid.count >= MIN_GRID_POINTS)
            return grid;
    }
    PointArray points = allocate_points(arena, domain, SCATTERED_POINTS);
    sampler_draw_points(sampler_create(arena, domain, &(Set){.kind = SET_DOMAIN}), SAMPLE_SOBOL,
                        (Random){0}, points.count, points.rows);
    // An output that integrates over space is computed once for each value of the varied axes.
    size_t width = (size_t)domain_point_width(domain), run = points.count / SCATTERED_VARIED_VALUES;
    for (size_t i = points.count; i-- > 0;)
        for (int axis = 0; axis < domain->axis_count; axis++)
            if (domain->axes[axis].role == AXIS_VARIED)
                points.rows[i * width + (size_t)axis] = points.rows[i / run * width + (size_t)axis];
    return points;
}

bool export_overview(const Export *export, Diagnostics *diagnostics) {
    Arena arena = {0};
    bool written =
        export_points(export, create_overview_points(&arena, get_domain(export)), diagnostics);
    arena_free(&arena);
    return written;
}
