// PNG encoding. cairo's own writer can set neither the resolution nor the compression.
#pragma once

#include <cairo.h>
#include <stdio.h>

// Writes a CAIRO_FORMAT_RGB24 surface, with its resolution in the pHYs chunk. False if libpng
// fails; errors of the stream are left to its owner.
bool png_write_surface(FILE *stream, cairo_surface_t *surface, double dots_per_inch);
