#include "report/plot.h"

#include "io/file.h"
#include "report/panels.h"

#include <stdlib.h>
#include <unistd.h>

enum { FILE_NODES = 160000, TERMINAL_NODES = 20000 };

static bool write_image(const Figure *figure, const char *path, Diagnostics *diagnostics) {
    OutputFile file;
    if (!output_open(&file, path, diagnostics))
        return false;
    if (figure_write(file.stream, figure, path_ends_with(path, ".svg") ? PICTURE_SVG : PICTURE_PNG,
                     diagnostics))
        return output_commit(&file, OUTPUT_UNSYNCED, diagnostics);
    output_discard(&file);
    return false;
}

bool plot_to_file(Model *model, const char *expression, const char *path,
                  Diagnostics *diagnostics) {
    if (!path_ends_with(path, ".png") && !path_ends_with(path, ".svg"))
        return report_error(diagnostics, (Span){0},
                            "cannot infer the format of %s: end the name with .png or .svg", path);
    Arena arena = {0};
    const Quantities *quantities =
        expression || model->mode > 0
            ? quantities_from_expression(&arena, model, expression, diagnostics)
            : quantities_from_problem(&arena, model->problem);
    Figure figure;
    bool written = quantities &&
                   panels_create(&arena, model, quantities, (PlotResolution){FILE_NODES, false},
                                 &figure, diagnostics) &&
                   write_image(&figure, path, diagnostics);
    arena_free(&arena);
    return written;
}

bool plot_to_terminal(Model *model, const char *expression, int columns, int rows, FILE *stream,
                      Diagnostics *diagnostics) {
    Arena arena = {0};
    const Quantities *quantities =
        quantities_from_expression(&arena, model, expression, diagnostics);
    Figure figure;
    bool made =
        quantities && panels_create(&arena, model, quantities,
                                    (PlotResolution){TERMINAL_NODES, true}, &figure, diagnostics);
    const char *plain = getenv("NO_COLOR");
    if (made)
        figure_print(stream, &figure, columns, rows, isatty(fileno(stream)) && !(plain && *plain));
    arena_free(&arena);
    return made;
}
