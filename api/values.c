// Entry points that evaluate a solution: at given points, as a table, and as a plot.
#include "api/call.h"
#include "io/file.h"
#include "model/compile.h"
#include "model/evaluation/evaluate.h"
#include "model/overwrite.h"
#include "report/constants.h"
#include "report/export.h"
#include "report/plot.h"
#include "report/point_file.h"

// Must be called first, since it may recompile the problem. `output_path` may be nullptr.
static bool prepare_model(Model *model, const char *output_path, Diagnostics *diagnostics) {
    model_compact_graph(model);
    if (!model_check_not_input(model, output_path, diagnostics) ||
        (model->run.outdated && !model_require_solved(model, diagnostics)))
        return false;
    model_warn_if_unconverged(model, diagnostics);
    return true;
}

static bool compile_expression(Model *model, const char *expression, Tensor *tensor,
                               Diagnostics *diagnostics) {
    return prepare_model(model, nullptr, diagnostics) &&
           model_compile_expression(model, expression, tensor, diagnostics) &&
           tensor_check_evaluable(*tensor, diagnostics);
}

static AxisMask get_axes(const Expr *const *exprs, int count) {
    AxisMask axes = 0;
    for (int i = 0; i < count; i++)
        axes |= exprs[i]->axes;
    return axes;
}

static bool evaluate(Model *model, const char *expression, size_t count, const double *coordinates,
                     double *values, ApiCall *call) {
    Diagnostics *diagnostics = &call->diagnostics;
    Tensor tensor;
    if (!compile_expression(model, expression, &tensor, diagnostics))
        return false;
    if (tensor.is_complex)
        return report_error(diagnostics, (Span){0}, "`%s` is complex; ask for re(%s) or im(%s)",
                            expression, expression, expression);
    if (tensor.count != 1)
        return report_error(diagnostics, (Span){0},
                            "`%s` has %d components; ask for one at a time, as in (%s)[1]%s",
                            expression, tensor.count, expression, tensor.rank == 2 ? "[1]" : "");
    const double *points = points_from_coordinates(&call->arena, &model->problem->info.domain,
                                                   count, coordinates, diagnostics);
    return points &&
           model_evaluate_inside(model, tensor.items, 1, count, points, values, diagnostics);
}

bool pdec_evaluate(pdec_model *model, const char *expression, size_t count, const double *points,
                   double *values, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, evaluate(model, expression, count, points, values, &call));
}

bool pdec_get_shape(pdec_model *model, const char *expression, pdec_shape *shape,
                    pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    Tensor tensor;
    bool ok = compile_expression(model, expression, &tensor, &call.diagnostics);
    if (ok)
        *shape = (pdec_shape){tensor.rank,
                              {tensor.extents[0], tensor.extents[1]},
                              get_axes(tensor.items, tensor.count)};
    return call_end(&call, ok);
}

// A coordinate is optional if neither a value nor membership of the domain depends on it.
static bool is_axis_required(const Domain *domain, int axis, AxisMask needed) {
    return (needed & axis_bit(axis)) || (domain->shape && axis < domain->shape->dimension);
}

static bool evaluate_columns(Model *model, const char *expression, size_t count,
                             const pdec_column *coordinates, double *values, ApiCall *call) {
    Diagnostics *diagnostics = &call->diagnostics;
    Tensor tensor;
    if (!compile_expression(model, expression, &tensor, diagnostics))
        return false;
    const Domain *domain = &model->problem->info.domain;
    AxisMask needed = get_axes(tensor.items, tensor.count);
    bool is_constant = needed == 0;
    for (int axis = 0; axis < domain->axis_count; axis++)
        is_constant &= !coordinates[axis].values;
    double *points = points_from_coordinates(&call->arena, domain, count, nullptr, diagnostics);
    if (!points)
        return false;
    pdec_column columns[MAX_AXES];
    size_t axis_count = (size_t)domain->axis_count, width = (size_t)domain_point_width(domain);
    for (size_t axis = 0; axis < axis_count; axis++) {
        if (!coordinates[axis].values && !is_constant &&
            is_axis_required(domain, (int)axis, needed))
            return report_error(diagnostics, (Span){0}, "`%s` needs a value of the coordinate `%s`",
                                expression, domain->axes[axis].name);
        columns[axis] = coordinates[axis].values ? coordinates[axis]
                                                 : (pdec_column){&domain->axes[axis].low, 0};
    }
    for (size_t i = 0; i < count; i++)
        for (size_t axis = 0; axis < axis_count; axis++)
            points[i * width + axis] = columns[axis].values[i * columns[axis].stride];
    return (is_constant ? model_evaluate : model_evaluate_inside)(
        model, tensor.items, tensor.count, count, points, values, diagnostics);
}

bool pdec_evaluate_columns(pdec_model *model, const char *expression, size_t count,
                           const pdec_column *coordinates, double *values,
                           pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, evaluate_columns(model, expression, count, coordinates, values, &call));
}

static bool tabulate(Model *model, const pdec_table_options *options, ApiCall *call) {
    Diagnostics *diagnostics = &call->diagnostics;
    if (path_is_same_file(options->points_path, options->path))
        return report_error(diagnostics, (Span){0},
                            "%s holds the points, and the values would replace it; write them to "
                            "another file",
                            options->path);
    Columns columns;
    PointArray points;
    if (!prepare_model(model, options->path, diagnostics) ||
        !model_compile_columns(model, &call->arena, options->expressions,
                               count_strings(options->expressions), &columns, diagnostics))
        return false;
    Export export = {model, columns, .path = options->path, .stream = options->stream};
    if (!options->points_path && options->grid == 0)
        return export_constants(&export, diagnostics);
    if (!options->points_path)
        return export_grid(&export, options->grid, diagnostics);
    return points_read_file(&call->arena, &model->problem->info.domain, options->points_path,
                            columns, &points, diagnostics) &&
           export_points(&export, points, diagnostics);
}

bool pdec_tabulate(pdec_model *model, const pdec_table_options *options, pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, tabulate(model, options, &call));
}

bool pdec_plot(pdec_model *model, const char *expression, const char *path,
               pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    return call_end(&call, prepare_model(model, path, &call.diagnostics) &&
                               plot_to_file(model, expression, path, &call.diagnostics));
}

bool pdec_plot_text(pdec_model *model, const char *expression, int columns, int rows, FILE *stream,
                    pdec_messages *messages) {
    ApiCall call = call_begin(messages);
    Diagnostics *diagnostics = &call.diagnostics;
    return call_end(&call,
                    prepare_model(model, nullptr, diagnostics) &&
                        plot_to_terminal(model, expression, columns, rows, stream, diagnostics));
}
