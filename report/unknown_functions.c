#include "report/unknown_functions.h"

#include "io/arrays.h"
#include "model/function_band.h"

#include <math.h>

static constexpr double BAND_ERRORS = 2;

Panel unknown_function_create_panel(Arena *arena, const Model *model, int index) {
    const UnknownFunction *function = &model->problem->unknown_functions[index];
    const FunctionBand *band = function_band_create(arena, model, index);
    Curve *curves = ARENA_ARRAY(arena, Curve, 4);
    int count = 1;
    curves[0] = (Curve){"fit", BAND_POINT_COUNT, band->arguments, band->values, CURVE_SOLID, 0};
    for (int side = 0; side < 2 && !isnan(band->standard_errors[0]); side++) {
        double *edge = ARENA_ARRAY(arena, double, BAND_POINT_COUNT);
        for (int i = 0; i < BAND_POINT_COUNT; i++)
            edge[i] =
                band->values[i] + (side ? BAND_ERRORS : -BAND_ERRORS) * band->standard_errors[i];
        curves[count++] = (Curve){side ? nullptr : "± 2 std. errors",
                                  BAND_POINT_COUNT,
                                  band->arguments,
                                  edge,
                                  CURVE_DASHED,
                                  0};
    }
    if (function->exact)
        curves[count++] =
            (Curve){"exact", BAND_POINT_COUNT, band->arguments, function->exact, CURVE_SOLID, -1};
    return (Panel){.title = arena_format(arena, "%s(%s)", function->name, function->argument),
                   .x = {.label = function->argument, .low = function->low, .high = function->high},
                   .y = {.label = function->name},
                   .curves = curves,
                   .curve_count = count};
}

void unknown_functions_write_csv(FILE *stream, const Model *model) {
    Arena arena = {};
    int width = 3 * model->problem->unknown_function_count;
    const char **names = ARENA_ARRAY(&arena, const char *, width);
    double *rows = ARENA_ARRAY(&arena, double, width *BAND_POINT_COUNT);
    for (int column = 0; column < width; column += 3) {
        const char *name = model->problem->unknown_functions[column / 3].name;
        const FunctionBand *band = function_band_create(&arena, model, column / 3);
        names[column] = arena_format(&arena, "argument of %s", name);
        names[column + 1] = name;
        names[column + 2] = arena_format(&arena, "standard error of %s", name);
        for (int i = 0; i < BAND_POINT_COUNT; i++) {
            double *cells = rows + i * width + column;
            cells[0] = band->arguments[i];
            cells[1] = band->values[i];
            cells[2] = band->standard_errors[i];
        }
    }
    csv_write(stream, &(NamedRows){names, width, BAND_POINT_COUNT, rows});
    arena_free(&arena);
}
