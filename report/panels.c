#include "report/panels.h"
#include "report/unknown_functions.h"

#include "report/leaf_edges.h"
#include "report/slices.h"

#include <math.h>
#include <stdlib.h>

enum { ROW_PANELS = 3, FAMILY_CURVES = 5 };
enum { COLOUR_BLACK = -1, COLOUR_SOLUTION, COLOUR_MEASURED, COLOUR_REFERENCE };

// The values of every column on the slices for some axes.
typedef struct {
    AxisMask axes;
    bool expensive;
    PlotSlices slices;
    const double *values[MAX_SLICES];
} View;

typedef struct {
    Arena *arena;
    Model *model;
    const Domain *domain;
    const Quantities *quantities;
    PlotResolution detail;
    Diagnostics *diagnostics;
    View views[MAX_MODAL_QUANTITIES];
    int view_count;
    Panel *panels;
    int panel_count;
    int group_width; // the number of panels in a row, or 0
} Plotter;

static Columns select_columns(const Plotter *plotter, bool expensive) {
    return expensive ? plotter->quantities->columns : plotter->quantities->cheap;
}

// Reduces the grid if a node is expensive: with a large network, many derivatives or an integral.
static size_t get_node_budget(const Plotter *plotter, Columns columns) {
    const double member_products = 2e3; // what it costs to read one member of a family
    const double usual_products = 1e5, line_integral = 40, region_integral = 80;
    const Solution *solution = plotter->model->run.solution;
    ExprList parts = expr_nodes(plotter->arena, columns.exprs, columns.count, true);
    double products = 0, quadrature = 1;
    for (int i = 0; i < parts.count; i++) {
        if (parts.items[i]->op == OP_FIELD && solution && !solution->patches)
            products += (double)solution->layout->weight_count;
        if (parts.items[i]->op == OP_FIELD && solution && solution->family)
            products += member_products * (double)solution->family->term_count /
                        (double)solution->family->box_count;
        if (parts.items[i]->op == OP_INTEGRAL)
            quadrature = fmax(quadrature, parts.items[i]->set ? region_integral : line_integral);
    }
    return (size_t)((double)plotter->detail.nodes / quadrature /
                    fmax(products / usual_products, 1));
}

// A row of all the columns for each point. Returns nullptr after reporting an error.
static const double *evaluate(const Plotter *plotter, bool expensive, size_t count,
                              const double *points) {
    Columns columns = select_columns(plotter, expensive);
    double *values = ARENA_ARRAY(plotter->arena, double, (size_t)columns.count *count);
    return model_evaluate_preview(plotter->model, columns.exprs, columns.count, count, points,
                                  values, plotter->diagnostics)
               ? values
               : nullptr;
}

// Returns nullptr after reporting an error.
static const View *get_view(Plotter *plotter, AxisMask axes, bool expensive) {
    // Patches need no kernel, so one view has all the columns unless they need a coarser grid.
    const Solution *solution = plotter->model->run.solution;
    if (solution && solution->patches &&
        get_node_budget(plotter, plotter->quantities->columns) == plotter->detail.nodes)
        expensive = true;
    for (int i = 0; i < plotter->view_count; i++)
        if (plotter->views[i].axes == axes && plotter->views[i].expensive == expensive)
            return &plotter->views[i];
    View *view = &plotter->views[plotter->view_count++];
    size_t nodes = get_node_budget(plotter, select_columns(plotter, expensive));
    *view = (View){axes, expensive,
                   .slices = slices_create(plotter->arena, plotter->domain, axes, nodes,
                                           plotter->detail.single)};
    for (int i = 0; i < view->slices.count; i++) {
        const PlotSlice *slice = &view->slices.items[i];
        view->values[i] = evaluate(plotter, expensive, slice->point_count, slice->points);
        if (!view->values[i])
            return nullptr;
    }
    return view;
}

// A quantity at each node of a slice. `exact` and `error` are nullptr without an exact solution.
typedef struct {
    const Quantity *quantity;
    const PlotSlice *slice;
    double *actual, *exact, *error;
} Samples;

static double *create_nan_grid(Arena *arena, const PlotSlice *slice) {
    double *values = ARENA_ARRAY(arena, double, slice->columns * slice->rows);
    for (int i = 0; i < slice->columns * slice->rows; i++)
        values[i] = NAN;
    return values;
}

static Samples extract_samples(const Plotter *plotter, const Quantity *quantity, const View *view,
                               int index) {
    const PlotSlice *slice = &view->slices.items[index];
    Samples samples = {quantity, slice, .actual = create_nan_grid(plotter->arena, slice)};
    if (quantity->exact != NO_COLUMN) {
        samples.exact = create_nan_grid(plotter->arena, slice);
        samples.error = create_nan_grid(plotter->arena, slice);
    }
    for (size_t i = 0; i < slice->point_count; i++) {
        const double *row = view->values[index] + i * (size_t)plotter->quantities->columns.count;
        if (quantity->where != NO_COLUMN && row[quantity->where] == 0)
            continue;
        samples.actual[slice->nodes[i]] = row[quantity->column];
        if (samples.exact) {
            samples.exact[slice->nodes[i]] = row[quantity->exact];
            samples.error[slice->nodes[i]] = row[quantity->column] - row[quantity->exact];
        }
    }
    return samples;
}

static Scale make_scale(Axis axis) {
    return (Scale){.label = axis.name, .low = axis.low, .high = axis.high};
}

static void add_panel(Plotter *plotter, Panel panel) {
    ARENA_PUSH(plotter->arena, Panel, plotter->panels, plotter->panel_count) = panel;
}

static void start_row(Plotter *plotter) {
    plotter->group_width = ROW_PANELS;
    while (plotter->panel_count % ROW_PANELS != 0)
        add_panel(plotter, (Panel){0});
}

static const char *format_title(const Plotter *plotter, const char *prefix, Samples samples) {
    const char *caption = samples.slice->caption;
    return arena_format(plotter->arena, "%s%s%s%s", prefix, samples.quantity->name,
                        *caption ? " at " : "", caption);
}

// ---- Curves

typedef struct {
    Curve *items;
    int count;
} Curves;

static void push_curve(const Plotter *plotter, Curves *curves, Curve curve) {
    if (curve.count > 0)
        ARENA_PUSH(plotter->arena, Curve, curves->items, curves->count) = curve;
}

static Curve make_scatter_curve(const Plotter *plotter, int axis, KnownValues known,
                                const char *label, int colour) {
    double *x = ARENA_ARRAY(plotter->arena, double, known.count);
    for (size_t i = 0; i < known.count; i++)
        x[i] = known.points[i * (size_t)domain_point_width(plotter->domain) + (size_t)axis];
    return (Curve){label, known.count, x, known.values, CURVE_DOTS, colour};
}

static Curve make_row_curve(const Plotter *plotter, const PlotSlice *slice, const double *values,
                            int row, Curve style) {
    double *x = ARENA_ARRAY(plotter->arena, double, slice->columns);
    for (int i = 0; i < slice->columns; i++)
        x[i] = axis_get_grid_node(&slice->x, i, slice->columns);
    style.count = (size_t)slice->columns;
    style.x = x;
    style.y = values + (size_t)row * style.count;
    return style;
}

static void add_curves(Plotter *plotter, int axis, const char *label, Curves curves) {
    add_panel(plotter, (Panel){.x = make_scale(plotter->domain->axes[axis]),
                               .y = {.label = label},
                               .curves = curves.items,
                               .curve_count = curves.count});
}

static void add_curve(Plotter *plotter, int axis, const char *label, Curve curve) {
    add_curves(plotter, axis, label, (Curves){ARENA_COPY(plotter->arena, Curve, &curve, 1), 1});
}

static void add_line_panels(Plotter *plotter, Samples samples) {
    const PlotSlice *slice = samples.slice;
    const Quantity *quantity = samples.quantity;
    bool alone = !samples.exact && quantity->measured.count + quantity->reference.count == 0;
    Curves curves = {0};
    push_curve(plotter, &curves,
               make_row_curve(plotter, slice, samples.actual, 0,
                              (Curve){.label = alone ? nullptr : "pdec"}));
    if (samples.exact)
        push_curve(plotter, &curves,
                   make_row_curve(plotter, slice, samples.exact, 0,
                                  (Curve){"exact", .style = CURVE_DASHED, .colour = COLOUR_BLACK}));
    push_curve(
        plotter, &curves,
        make_scatter_curve(plotter, slice->across, quantity->measured, "data", COLOUR_MEASURED));
    push_curve(plotter, &curves,
               make_scatter_curve(plotter, slice->across, quantity->reference, "reference",
                                  COLOUR_REFERENCE));
    add_curves(plotter, slice->across, quantity->name, curves);
    if ((samples.error || quantity->reference.count > 0) && !plotter->group_width)
        plotter->group_width = 2;
    if (samples.error)
        add_curve(plotter, slice->across, format_title(plotter, "error of ", samples),
                  make_row_curve(plotter, slice, samples.error, 0, (Curve){0}));
}

// A few rows of a map over time or a parameter.
static void add_time_slices(Plotter *plotter, Samples samples) {
    const PlotSlice *slice = samples.slice;
    int stride = (slice->rows - 1) / (FAMILY_CURVES - 1);
    Curves curves = {0};
    for (int i = 0; i < FAMILY_CURVES; i++) {
        const char *label =
            arena_format(plotter->arena, "%s = %s", slice->y.name,
                         label_format_number(axis_get_grid_node(&slice->y, i, FAMILY_CURVES)).text);
        push_curve(plotter, &curves,
                   make_row_curve(plotter, slice, samples.actual, i * stride,
                                  (Curve){label, .colour = i}));
    }
    for (int i = 0; samples.exact && i < FAMILY_CURVES; i++)
        push_curve(plotter, &curves,
                   make_row_curve(plotter, slice, samples.exact, i * stride,
                                  (Curve){i ? nullptr : "exact", .style = CURVE_DASHED,
                                          .colour = COLOUR_BLACK}));
    add_curves(plotter, slice->across, samples.quantity->name, curves);
}

// ---- Maps

static Map make_map(const PlotSlice *slice, const double *values) {
    return (Map){slice->columns, slice->rows, values, .outline = slice->outline,
                 .segment_count = slice->segment_count};
}

static int compare_magnitudes(const void *a, const void *b) {
    double first = fabs(((const Dot *)a)->value), second = fabs(((const Dot *)b)->value);
    return isnan(first) || isnan(second) ? !isnan(first) - !isnan(second)
                                         : (first > second) - (first < second);
}

// The largest are drawn last, so that no other hides them.
static void add_markers(const Plotter *plotter, Map *map, const PlotSlice *slice,
                        KnownValues known) {
    Dot *dots = ARENA_ARRAY(plotter->arena, Dot, known.count);
    for (size_t i = 0; i < known.count; i++) {
        PlotPosition position = slice_project_point(
            slice, known.points + i * (size_t)domain_point_width(plotter->domain));
        dots[i] = (Dot){position.x, position.y, known.values[i]};
    }
    qsort(dots, known.count, sizeof *dots, compare_magnitudes);
    map->dots = dots;
    map->dot_count = known.count;
}

static void add_map(Plotter *plotter, const PlotSlice *slice, const char *title, const Map *map) {
    add_panel(plotter, (Panel){.title = title,
                               .x = make_scale(slice->x),
                               .y = make_scale(slice->y),
                               .true_aspect = slice->true_aspect,
                               .map = map});
}

// All slices of a quantity and of its exact solution share one colour scale.
static void add_map_panels(Plotter *plotter, const Samples *samples, int count) {
    const Quantity *quantity = samples[0].quantity;
    Map *actual = ARENA_ARRAY(plotter->arena, Map, 3 * count);
    Map *exact = actual + count, *errors = exact + count;
    for (int i = 0; i < count; i++) {
        actual[i] = make_map(samples[i].slice, samples[i].actual);
        exact[i] = make_map(samples[i].slice, samples[i].exact);
        errors[i] = make_map(samples[i].slice, samples[i].error);
        const Solution *solution = plotter->model->run.solution;
        if (solution && solution->patches && (quantity->residual || samples[i].error))
            map_add_leaf_edges(plotter->arena, quantity->residual ? &actual[i] : &errors[i],
                               solution, samples[i].slice);
    }
    if (count == 1)
        add_markers(plotter, actual, samples[0].slice, quantity->measured);
    maps_share_colour_scale(actual, 2 * count, quantity->residual && !quantity->magnitude);
    if (quantity->residual)
        maps_clip_outliers(actual, count);
    maps_share_colour_scale(errors, count, true);

    bool known = quantity->exact != NO_COLUMN;
    bool family = count == 1 && samples[0].slice->y.role != AXIS_SPACE && !plotter->detail.single &&
                  !quantity->residual;
    // With three slices of several quantities, the figure would grow too tall to read.
    bool with_exact = known && !family && (count == 1 || plotter->quantities->count == 1);
    if (known || count > 1)
        start_row(plotter);
    for (int i = 0; i < count; i++)
        add_map(plotter, samples[i].slice, format_title(plotter, "", samples[i]), &actual[i]);
    if (family)
        add_time_slices(plotter, samples[0]);
    for (int i = 0; with_exact && i < count; i++)
        add_map(plotter, samples[i].slice, format_title(plotter, "exact ", samples[i]), &exact[i]);
    for (int i = 0; known && i < count; i++)
        add_map(plotter, samples[i].slice, format_title(plotter, "error of ", samples[i]),
                &errors[i]);
}

// The error is known only at the table's points. With more than two axes it is plotted along one.
static bool add_reference_errors(Plotter *plotter, const Quantity *quantity, const View *view) {
    KnownValues errors = quantity->reference;
    const double *actual = evaluate(plotter, view->expensive, errors.count, errors.points);
    if (!actual)
        return false;
    errors.values = ARENA_ARRAY(plotter->arena, double, errors.count);
    for (size_t i = 0; i < errors.count; i++)
        errors.values[i] =
            actual[i * (size_t)plotter->quantities->columns.count + (size_t)quantity->column] -
            quantity->reference.values[i];
    const char *title = arena_format(plotter->arena, "error of %s", quantity->name);
    if (errors.count < errors.total)
        title = arena_format(plotter->arena, "%s at %zu of %zu points", title, errors.count,
                             errors.total);
    const PlotSlice *slice = &view->slices.items[0];
    if (view->slices.count > 1 || slice->up == NO_AXIS) {
        int time = domain_time_axis(plotter->domain);
        int axis = time >= 0 && (view->axes & axis_bit(time)) ? time : slice->across;
        add_curve(plotter, axis, title,
                  make_scatter_curve(plotter, axis, errors, nullptr, COLOUR_SOLUTION));
        return true;
    }
    Map *map = ARENA_NEW(plotter->arena, Map);
    *map = make_map(slice, nullptr);
    add_markers(plotter, map, slice, errors);
    maps_share_colour_scale(map, 1, true);
    add_map(plotter, slice, title, map);
    return true;
}

static bool add_quantity_panels(Plotter *plotter, const Quantity *quantity) {
    const View *view = get_view(plotter, quantity->axes, quantity->expensive);
    if (!view)
        return false;
    Samples *samples = ARENA_ARRAY(plotter->arena, Samples, view->slices.count);
    for (int i = 0; i < view->slices.count; i++)
        samples[i] = extract_samples(plotter, quantity, view, i);
    if (view->slices.items[0].up == NO_AXIS)
        add_line_panels(plotter, samples[0]);
    else
        add_map_panels(plotter, samples, view->slices.count);
    return quantity->reference.count == 0 || add_reference_errors(plotter, quantity, view);
}

static bool is_elongated(const Panel *panel) {
    return panel->true_aspect && panel->x.high - panel->x.low > 3 * (panel->y.high - panel->y.low);
}

// Elongated panels, as of a channel, are stacked vertically.
static Figure arrange_panels(Plotter *plotter) {
    Panel *panels = plotter->panels;
    int count = plotter->panel_count, filled = 0;
    if (count == 0 || !is_elongated(&panels[0])) {
        int columns = count % 2 == 0 ? 2 : ROW_PANELS;
        return (Figure){nullptr, panels, count,
                        plotter->group_width ? plotter->group_width : columns};
    }
    for (int i = 0; i < count; i++)
        if (panels[i].map || panels[i].curves)
            panels[filled++] = panels[i];
    return (Figure){nullptr, panels, filled, 1};
}

bool panels_create(Arena *arena, Model *model, const Quantities *quantities, PlotResolution detail,
                   Figure *figure, Diagnostics *diagnostics) {
    if (quantities->count == 0)
        return report_error(diagnostics, (Span){0}, "there is nothing to draw");
    Plotter plotter = {arena,      model,  &model->problem->info.domain,
                       quantities, detail, .diagnostics = diagnostics};
    for (int i = 0; i < quantities->count; i++)
        if (!add_quantity_panels(&plotter, &quantities->items[i]))
            return false;
    for (int i = 0; quantities->has_unknown_functions && i < model->problem->unknown_function_count;
         i++)
        ARENA_PUSH(arena, Panel, plotter.panels, plotter.panel_count) =
            unknown_function_create_panel(arena, model, i);
    *figure = arrange_panels(&plotter);
    if (quantities->omitted_count > 0)
        figure->title = arena_format(arena, "the first %d of %d quantities", quantities->count,
                                     quantities->count + quantities->omitted_count);
    return true;
}
