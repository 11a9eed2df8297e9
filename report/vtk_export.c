#include "report/vtk_export.h"

#include "geometry/mesh.h"
#include "io/file.h"
#include "io/vtu.h"
#include "model/evaluation/cache.h"
#include "report/slices.h"

#include <math.h>
#include <string.h>

enum { VTK_AXES = 3 };

static constexpr double INTERPOLATION_TOLERANCE = 2e-3; // relative to the range of a quantity

// Which coordinates are VTK's x, y and z, and which one is stepped through.
typedef struct {
    int mesh_axis_count; // the first axes
    int step_axis;       // or NO_AXIS
} VtkAxes;

typedef struct {
    const Export *export;
    const Domain *domain;
    Diagnostics *diagnostics;
    Arena arena;
    VtkAxes axes;
    int step_count, column_count;
    Mesh mesh;               // its corner_count is 1 for a set of points
    const double *values;    // by point, then step, then column
    const Expr **step_exprs; // by step, then column; as from fold_step_columns()
} VtkWriter;

static const Domain *get_domain(const Export *export) {
    return &export->model->problem->info.domain;
}

// In a single file, time and varied parameters join a space of fewer than two dimensions.
static VtkAxes choose_axes(const Domain *domain, bool is_series) {
    int count = domain->space_count > 1 || is_series ? domain->space_count : domain->axis_count;
    count = count < VTK_AXES ? count : VTK_AXES;
    int axis = domain->space_count > count ? domain->space_count : count;
    return (VtkAxes){count, axis < domain->axis_count ? axis : NO_AXIS};
}

static bool can_write_series(const Domain *domain) {
    return domain->space_count > 0 && domain_time_axis(domain) >= 0;
}

static VtkWriter create_writer(const Export *export, VtkAxes axes, int step_count,
                               Diagnostics *diagnostics) {
    return (VtkWriter){.export = export,
                       .domain = get_domain(export),
                       .diagnostics = diagnostics,
                       .axes = axes,
                       .step_count = axes.step_axis == NO_AXIS ? 1 : step_count,
                       .column_count = export->columns.count - export->unwritten};
}

static double get_step_value(const VtkWriter *writer, int step) {
    return axis_get_grid_node(&writer->domain->axes[writer->axes.step_axis], step,
                              writer->step_count);
}

// Replaces each integral column that is constant on the mesh by its value at `row`, so that no
// round of refinement integrates it again.
static bool fold_step_columns(const VtkWriter *writer, const double *row, const Expr **exprs) {
    Model *model = writer->export->model;
    for (int i = 0; i < writer->export->columns.count; i++) {
        double value = 0;
        exprs[i] = writer->export->columns.exprs[i];
        if (!(exprs[i]->contains & CONTAINS_INTEGRAL) || writer->mesh.corner_count == 1 ||
            (exprs[i]->axes & first_axes(writer->axes.mesh_axis_count)) ||
            expr_has_symbol(exprs[i], SYMBOL_NORMAL))
            continue;
        if (!model_evaluate(model, &exprs[i], 1, 1, row, &value, writer->diagnostics))
            return false;
        exprs[i] = isfinite(value) ? expr_number(model->problem->graph, value) : exprs[i];
    }
    return true;
}

// A MeshFunction. Only a set of points may be outside the domain.
static bool evaluate_steps(void *context, size_t count, const double *points, double *values) {
    const VtkWriter *writer = context;
    Columns columns = writer->export->columns;
    size_t step_count = (size_t)writer->step_count, written = (size_t)writer->column_count;
    Arena scratch = {0};
    double *rows =
        points_from_coordinates(&scratch, writer->domain, count, points, writer->diagnostics);
    double *all = ARENA_ARRAY(&scratch, double, count *(size_t)columns.count);
    bool ok = rows != nullptr;
    for (size_t step = 0; ok && step < step_count; step++) {
        for (size_t i = 0; step_count > 1 && i < count; i++)
            rows[i * (size_t)domain_point_width(writer->domain) + (size_t)writer->axes.step_axis] =
                get_step_value(writer, (int)step);
        const Expr **exprs = writer->step_exprs + step * (size_t)columns.count;
        ok = count == 0 || columns.count == 0 || exprs[0] || fold_step_columns(writer, rows, exprs);
        ok = ok && (writer->mesh.corner_count == 1 ? model_evaluate_inside : model_evaluate)(
                       writer->export->model, count > 0 ? exprs : columns.exprs, columns.count,
                       count, rows, all, writer->diagnostics);
        for (size_t i = 0; i < count; i++)
            memcpy(values + (i * step_count + step) * written, all + i * (size_t)columns.count,
                   written * sizeof *values);
    }
    arena_free(&scratch);
    return ok;
}

static bool evaluate_mesh(VtkWriter *writer, size_t max_point_count) {
    MeshFunction function = {evaluate_steps, writer, writer->step_count * writer->column_count,
                             writer->column_count};
    writer->step_exprs = ARENA_ARRAY(&writer->arena, const Expr *,
                                     writer->step_count * writer->export->columns.count);
    // The limit on refinement also keeps the number of values within bounds.
    size_t affordable = (size_t)(MAX_EXPORTED_NUMBERS / 10 / function.value_count);
    writer->values =
        export_check_size(writer->export, (double)writer->mesh.point_count * writer->step_count,
                          writer->diagnostics)
            ? mesh_refine(&writer->arena, writer->domain, &writer->mesh, function,
                          INTERPOLATION_TOLERANCE,
                          max_point_count < affordable ? max_point_count : affordable)
            : nullptr;
    return writer->values != nullptr;
}

static bool create_mesh(VtkWriter *writer, int resolution, size_t max_point_count) {
    AxisMask axes = first_axes(writer->axes.mesh_axis_count);
    double at[MAX_AXES];
    fix_other_axes(writer->domain, axes, at);
    // Only an unrefined box is a grid of hexahedra.
    if (writer->domain->space_count >= VTK_AXES && (writer->domain->shape || max_point_count > 0))
        writer->mesh = mesh_create_tetrahedra(&writer->arena, writer->domain, at,
                                              (size_t)pow(resolution, VTK_AXES));
    else
        writer->mesh =
            mesh_connect(&writer->arena, writer->domain,
                         mesh_create(&writer->arena, writer->domain, axes, at, resolution));
    return evaluate_mesh(writer, max_point_count);
}

// `columns` has the column of each component, or -1 for a component that is 0.
static void add_array(VtkWriter *writer, VtuGrid *grid, const char *name, const int *columns,
                      int component_count, int step) {
    double *values =
        ARENA_ARRAY(&writer->arena, double, grid->point_count *(size_t)component_count);
    for (size_t i = 0; i < grid->point_count; i++) {
        const double *row = writer->values + (i * (size_t)writer->step_count + (size_t)step) *
                                                 (size_t)writer->column_count;
        for (int k = 0; k < component_count; k++)
            values[i * (size_t)component_count + (size_t)k] = columns[k] < 0 ? 0 : row[columns[k]];
    }
    ARENA_PUSH(&writer->arena, VtuArray, grid->arrays, grid->array_count) =
        (VtuArray){name, values, component_count};
}

// Adds the vector or matrix `text` if all its components are columns, padded to 3 or 3 x 3.
static void add_tensor_array(VtkWriter *writer, VtuGrid *grid, const char *text, int step) {
    for (int i = 0; i < grid->array_count; i++)
        if (strcmp(grid->arrays[i].name, text) == 0)
            return;
    Tensor tensor;
    Diagnostics discarded = {0};
    bool ok = model_compile_expression(writer->export->model, text, &tensor, &discarded);
    diagnostics_free(&discarded);
    if (!ok || (tensor.rank != 1 && tensor.rank != 2))
        return;
    int width = tensor.extents[tensor.rank - 1], height = tensor.count / width;
    int padded_width = width < VTK_AXES ? VTK_AXES : width;
    int count = padded_width * (tensor.rank == 2 && height < VTK_AXES ? VTK_AXES : height);
    int *columns = memset(ARENA_ARRAY(&writer->arena, int, count), -1, (size_t)count * sizeof(int));
    for (int i = 0; i < tensor.count; i++) {
        int column = 0;
        while (column < writer->column_count &&
               writer->export->columns.exprs[column] != tensor.items[i])
            column++;
        if (column == writer->column_count)
            return;
        columns[i / width * padded_width + i % width] = column;
    }
    add_array(writer, grid, text, columns, count, step);
}

// The vectors and matrices among the expressions and the problem's `let`s, such as U = (u, v).
static void add_tensor_arrays(VtkWriter *writer, VtuGrid *grid, int step) {
    for (int i = 0; i < writer->column_count; i++) {
        const char *name = writer->export->columns.names[i];
        while (path_ends_with(name, "[1]"))
            name = arena_copy_string(&writer->arena, name, strlen(name) - strlen("[1]"));
        add_tensor_array(writer, grid, name, step);
    }
    const Problem *problem = writer->export->model->problem;
    NameList names =
        writer->column_count > 1 ? problem_names(&writer->arena, problem) : (NameList){0};
    for (int i = 0; i < names.count; i++)
        if (problem_name_kind(problem, names.items[i]) == NAME_LET)
            add_tensor_array(writer, grid, names.items[i], step);
}

// Its arrays are the columns, the coordinates that are not VTK's, and the tensors.
static VtuGrid create_grid(VtkWriter *writer, int step) {
    static const VtuCell simplices[] = {VTU_VERTEX, VTU_LINE, VTU_TRIANGLE, VTU_TETRAHEDRON};
    const Mesh *mesh = &writer->mesh;
    size_t count = mesh->point_count, width = (size_t)writer->domain->axis_count;
    double *points = ARENA_ARRAY(&writer->arena, double, count *VTK_AXES);
    for (size_t i = 0; i < count; i++)
        memcpy(points + i * VTK_AXES, mesh->points + i * width,
               (size_t)writer->axes.mesh_axis_count * sizeof *points);
    VtuGrid grid = {count,
                    points,
                    mesh->corner_count > 4 ? VTU_HEXAHEDRON : simplices[mesh->corner_count - 1],
                    mesh->cell_count,
                    mesh->cells,
                    nullptr,
                    0};
    for (int column = 0; column < writer->column_count; column++)
        add_array(writer, &grid, writer->export->columns.names[column], &column, 1, step);
    for (int axis = writer->axes.mesh_axis_count; axis < writer->domain->axis_count; axis++) {
        bool is_stepped = axis == writer->axes.step_axis && writer->step_count > 1;
        double *values = ARENA_ARRAY(&writer->arena, double, count);
        for (size_t i = 0; i < count; i++)
            values[i] =
                is_stepped ? get_step_value(writer, step) : mesh->points[i * width + (size_t)axis];
        ARENA_PUSH(&writer->arena, VtuArray, grid.arrays, grid.array_count) =
            (VtuArray){writer->domain->axes[axis].name, values, 1};
    }
    add_tensor_arrays(writer, &grid, step);
    return grid;
}

static bool write_grid(const VtuGrid *grid, const char *path, Diagnostics *diagnostics) {
    OutputFile file;
    if (!output_open(&file, path, diagnostics))
        return false;
    vtu_write(file.stream, grid);
    return output_commit(&file, OUTPUT_UNSYNCED, diagnostics);
}

// The last step, and an array such as "u at t = 0.1" for each step.
static bool write_single_file(VtkWriter *writer) {
    Columns columns = writer->export->columns;
    int axis = writer->axes.step_axis;
    VtuGrid grid = create_grid(writer, writer->step_count - 1);
    for (int column = 0; writer->step_count > 1 && column < writer->column_count; column++)
        for (int step = 0;
             (columns.exprs[column]->axes & axis_bit(axis)) && step < writer->step_count; step++)
            add_array(writer, &grid,
                      arena_format(&writer->arena, "%s at %s = %.12g", columns.names[column],
                                   writer->domain->axes[axis].name, get_step_value(writer, step)),
                      &column, 1, step);
    return write_grid(&grid, writer->export->path, writer->diagnostics);
}

static bool write_series(VtkWriter *writer, const char *path) {
    int count = writer->step_count, digits = snprintf(nullptr, 0, "%02d", count - 1);
    double *times = ARENA_ARRAY(&writer->arena, double, count);
    const char **names = ARENA_ARRAY(&writer->arena, const char *, count);
    for (int step = 0; step < count; step++) {
        const char *step_path =
            arena_format(&writer->arena, "%.*s_%0*d.vtu", (int)(strlen(path) - strlen(".pvd")),
                         path, digits, step);
        VtuGrid grid = create_grid(writer, step);
        if (!write_grid(&grid, step_path, writer->diagnostics))
            return false;
        times[step] = get_step_value(writer, step);
        names[step] = basename(step_path);
    }
    OutputFile file;
    if (!output_open(&file, path, writer->diagnostics))
        return false;
    pvd_write(file.stream, count, times, names);
    return output_commit(&file, OUTPUT_UNSYNCED, writer->diagnostics);
}

bool vtk_export_points(const Export *export, PointArray points, Diagnostics *diagnostics) {
    VtkWriter writer =
        create_writer(export, choose_axes(get_domain(export), false), 1, diagnostics);
    size_t width = (size_t)writer.domain->axis_count;
    double *coordinates = ARENA_ARRAY(&writer.arena, double, points.count *width);
    for (size_t i = 0; i < points.count; i++)
        memcpy(coordinates + i * width, points.rows + i * (size_t)domain_point_width(writer.domain),
               width * sizeof *coordinates);
    writer.mesh = (Mesh){.point_count = points.count,
                         .cell_count = points.count,
                         .points = coordinates,
                         .corner_count = 1};
    bool ok = evaluate_mesh(&writer, 0) && write_single_file(&writer);
    arena_free(&writer.arena);
    return ok;
}

int vtk_count_grid_axes(const Export *export) {
    VtkAxes axes = choose_axes(get_domain(export), path_ends_with(export->path, ".pvd"));
    return axes.mesh_axis_count + (axes.step_axis != NO_AXIS);
}

bool vtk_export_grid(const Export *export, int per_axis, Diagnostics *diagnostics) {
    bool is_series = path_ends_with(export->path, ".pvd");
    if (is_series && !can_write_series(get_domain(export)))
        return report_error(diagnostics, (Span){0},
                            "a .pvd series needs a problem with space and time; write a .vtu");
    VtkWriter writer =
        create_writer(export, choose_axes(get_domain(export), is_series), per_axis, diagnostics);
    bool ok = create_mesh(&writer, per_axis - 1, 0) &&
              (is_series ? write_series(&writer, export->path) : write_single_file(&writer));
    arena_free(&writer.arena);
    return ok;
}

static bool create_overview_mesh(VtkWriter *writer) {
    static const struct {
        int resolution;
        size_t max_point_count;
    } sizes[][VTK_AXES] = {{{1000, 3000}, {64, 16000}, {14, 16000}},
                           {{500, 1500}, {40, 5000}, {8, 2500}}};
    auto size = sizes[writer->step_count > 1][writer->axes.mesh_axis_count - 1];
    return create_mesh(writer, size.resolution, size.max_point_count);
}

bool vtk_export_overview(const Export *export, const char *series_path, Diagnostics *diagnostics) {
    const Domain *domain = get_domain(export);
    VtkWriter writer =
        create_writer(export, choose_axes(domain, false), VTK_OVERVIEW_STEPS, diagnostics);
    bool ok = create_overview_mesh(&writer) && write_single_file(&writer);
    if (ok && can_write_series(domain) && domain->space_count == 1) {
        arena_free(&writer.arena);
        writer = create_writer(export, choose_axes(domain, true), VTK_OVERVIEW_STEPS, diagnostics);
        ok = create_overview_mesh(&writer);
    }
    ok = ok && (!can_write_series(domain) || write_series(&writer, series_path));
    arena_free(&writer.arena);
    return ok;
}
