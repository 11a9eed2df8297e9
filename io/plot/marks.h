// Draws a panel's data with cairo: its curves, and its map within the outline.
#pragma once

#include "io/plot/scales.h"

#include <cairo.h>

// Where the data goes. Lengths are in points, and y grows downwards.
typedef struct {
    double left, top, width, height;
    Scale x, y;
} Viewport;

static inline double viewport_map_x(const Viewport *viewport, double fraction) {
    return viewport->left + fraction * viewport->width;
}

static inline double viewport_map_y(const Viewport *viewport, double fraction) {
    return viewport->top + (1 - fraction) * viewport->height;
}

void set_colour(cairo_t *cairo, Colour colour);
void draw_curve(cairo_t *cairo, const Viewport *viewport, const Curve *curve);
void draw_map(cairo_t *cairo, const Viewport *viewport, const Map *map);
