// The font of all pictures, DejaVu Sans. It is embedded, so it needs no fontconfig and no file.
#pragma once

#include <cairo.h>

// Sets the font without hinting, so that text is as wide in a PNG of any size as in an SVG.
void font_select(cairo_t *cairo);
