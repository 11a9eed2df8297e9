// The table and the panels of a solved model's unknown functions.
#pragma once

#include "io/plot/figure.h"
#include "model/model.h"

// The function, between dashed curves at two standard errors.
Panel unknown_function_create_panel(Arena *arena, const Model *model, int index);

// Three columns for each function: its argument, its value and its standard error.
void unknown_functions_write_csv(FILE *stream, const Model *model);
