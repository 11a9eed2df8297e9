// Evaluates quantities on slices of the domain, and arranges them as the panels of a figure.
#pragma once

#include "io/plot/figure.h"
#include "report/quantities.h"

typedef struct {
    size_t nodes; // the approximate count for each quantity
    bool single;  // one panel for each quantity
} PlotResolution;

// The figure lives in the arena. Returns false after reporting an error.
bool panels_create(Arena *arena, Model *model, const Quantities *quantities, PlotResolution detail,
                   Figure *figure, Diagnostics *diagnostics);
