#include "report/sweep.h"

#include "io/arrays.h"
#include "io/plot/figure.h"
#include "report/summary.h"

#include <math.h>

static constexpr int MAX_PANELS = 12;

static void append_value(Arena *arena, double **values, size_t count, double value) {
    ARENA_PUSH(arena, double, *values, count) = value;
}

static void extend_quantity(Arena *arena, SweepQuantity *quantity, size_t count) {
    append_value(arena, &quantity->values, count, NAN);
    append_value(arena, &quantity->errors, count, NAN);
}

// Sets a quantity in the last row.
static void set_quantity(SweepTable *table, const char *name, double value, double error) {
    int index = 0;
    while (index < table->quantity_count && strcmp(table->quantities[index].name, name) != 0)
        index++;
    if (index == table->quantity_count) {
        SweepQuantity quantity = {.name = arena_format(table->arena, "%s", name)};
        extend_quantity(table->arena, &quantity, 0);
        for (size_t row = 1; row < table->row_count; row++)
            extend_quantity(table->arena, &quantity, row);
        ARENA_PUSH(table->arena, SweepQuantity, table->quantities, table->quantity_count) =
            quantity;
    }
    table->quantities[index].values[table->row_count - 1] = value;
    table->quantities[index].errors[table->row_count - 1] = error;
}

void sweep_table_add_row(SweepTable *table, double parameter_value, const Model *model) {
    const Summary *summary = &model->run.summary;
    size_t row = table->row_count++;
    append_value(table->arena, &table->parameter_values, row, parameter_value);
    append_value(table->arena, &table->converged, row,
                 summary->status == SOLVE_CONVERGED || summary->status == SOLVE_FINISHED);
    append_value(table->arena, &table->estimated_errors, row, summary->estimated_error);
    for (int i = 0; i < table->quantity_count; i++)
        extend_quantity(table->arena, &table->quantities[i], row);
    for (int i = 0; i < summary->output_count; i++)
        set_quantity(table, summary->outputs[i].name, summary->outputs[i].value,
                     summary->outputs[i].error);
    NamedEstimates unknowns = summary_list_unknowns(table->arena, model);
    for (int i = 0; i < unknowns.count; i++)
        set_quantity(table, unknowns.items[i].name, unknowns.items[i].estimate.value,
                     unknowns.items[i].estimate.standard_error);
}

void sweep_table_write_csv(const SweepTable *table, FILE *stream) {
    Arena arena = {0};
    size_t count = (size_t)table->quantity_count, width = 2 * count + 3;
    const char **names = ARENA_ARRAY(&arena, const char *, width);
    const double **columns = ARENA_ARRAY(&arena, const double *, width);
    names[0] = table->parameter;
    columns[0] = table->parameter_values;
    for (size_t i = 0; i < count; i++) {
        names[1 + i] = table->quantities[i].name;
        columns[1 + i] = table->quantities[i].values;
        names[1 + count + i] = arena_format(&arena, "error of %s", table->quantities[i].name);
        columns[1 + count + i] = table->quantities[i].errors;
    }
    names[width - 2] = "estimated_error";
    columns[width - 2] = table->estimated_errors;
    names[width - 1] = "converged";
    columns[width - 1] = table->converged;
    double *cells = ARENA_ARRAY(&arena, double, table->row_count *width);
    for (size_t i = 0; i < table->row_count * width; i++)
        cells[i] = columns[i % width][i / width];
    csv_write(stream, &(NamedRows){names, (int)width, table->row_count, cells});
    arena_free(&arena);
}

// The line joins the converged rows. The others are marked in another colour.
static Panel make_panel(Arena *arena, const SweepTable *table, Scale scale, const double *values) {
    size_t count = table->row_count;
    double *converged = ARENA_ARRAY(arena, double, count),
           *others = ARENA_ARRAY(arena, double, count);
    bool has_others = false;
    for (size_t i = 0; i < count; i++) {
        converged[i] = table->converged[i] != 0 ? values[i] : NAN;
        others[i] = table->converged[i] != 0 ? NAN : values[i];
        has_others |= table->converged[i] == 0;
    }
    const Curve curves[] = {
        {nullptr, count, table->parameter_values, converged, CURVE_SOLID, 0},
        {nullptr, count, table->parameter_values, converged, CURVE_DOTS, 0},
        {"not converged", count, table->parameter_values, others, CURVE_DOTS, 1}};
    return (Panel){.x = {.label = table->parameter},
                   .y = scale,
                   .curves = ARENA_COPY(arena, Curve, curves, COUNT_OF(curves)),
                   .curve_count = 2 + has_others};
}

bool sweep_table_write_png(const SweepTable *table, FILE *stream, Diagnostics *diagnostics) {
    Arena arena = {0};
    Panel panels[MAX_PANELS];
    int count = 0;
    for (; count < table->quantity_count && count < MAX_PANELS; count++)
        panels[count] = make_panel(&arena, table, (Scale){.label = table->quantities[count].name},
                                   table->quantities[count].values);
    if (count == 0)
        panels[count++] = make_panel(&arena, table, (Scale){"estimated error", .logarithmic = true},
                                     table->estimated_errors);
    Figure figure = {nullptr, panels, count, count == 2 || count == 4 ? 2 : 3};
    if (count < table->quantity_count)
        figure.title =
            arena_format(&arena, "the first %d of %d quantities", count, table->quantity_count);
    bool written = figure_write(stream, &figure, PICTURE_PREVIEW_PNG, diagnostics);
    arena_free(&arena);
    return written;
}
