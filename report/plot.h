// Pictures of a solution, and of any expression in it.
#pragma once

#include "model/model.h"

// With no expression, the figure of a run's solution.png. Returns false after reporting an error.
bool plot_to_file(Model *model, const char *expression, const char *path, Diagnostics *diagnostics);

// With no expression, the fields. Returns false after reporting an error.
bool plot_to_terminal(Model *model, const char *expression, int columns, int rows, FILE *stream,
                      Diagnostics *diagnostics);
