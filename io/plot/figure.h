// Figures of curves and colour maps, drawn as PNG, as SVG or in a terminal.
#pragma once

#include "support/diagnostics.h"

// With `low` equal to `high`, the range comes from the data.
typedef struct {
    const char *label;
    double low, high;
    bool logarithmic;
    bool integer_ticks; // ticks only at whole numbers
} Scale;

typedef enum { CURVE_SOLID, CURVE_DASHED, CURVE_DOTS } CurveStyle;

enum { CURVE_COLOURS = 10 }; // after which they repeat

// A value that the axes cannot show, such as NaN, leaves a gap.
typedef struct {
    const char *label; // for the legend, or NULL
    size_t count;
    const double *x, *y;
    CurveStyle style;
    int colour; // counted from 0; negative for black
} Curve;

typedef struct {
    Scale scale;
    bool diverging;
    double peak; // 0, or the largest size, if that lies beyond the scale
} ColourScale;

typedef struct {
    double x, y, value;
} Dot;

// Values as colours: on an even grid whose outer nodes lie on the panel's edges, and at dots.
typedef struct {
    int columns, rows;
    const double *values;  // row by row from the lowest y; NaN where there is none; or NULL
    const double *outline; // x and y of both ends of each segment; the grid is clipped to it
    size_t segment_count;  // 0 if the grid fills the panel
    const Dot *dots;
    size_t dot_count;
    ColourScale colours;
    const double *mesh_lines; // segments as in `outline`, drawn thinly over the grid
    size_t mesh_line_count;
} Map;

// Gives the maps one scale that holds all their values. It diverges from zero if they lie well on
// both sides of it, or if `centred` asks for that.
void maps_share_colour_scale(Map *maps, int count, bool centred);

// Narrows that scale if outliers, as at a singular corner, would leave the other values no
// contrast.
void maps_clip_outliers(Map *maps, int count);

typedef struct {
    const char *title;
    Scale x, y;
    bool true_aspect; // a unit is as long on both axes
    const Map *map;   // or NULL
    const Curve *curves;
    int curve_count;
} Panel;

// A panel with neither a map nor curves is left blank.
typedef struct {
    const char *title; // or NULL
    const Panel *panels;
    int panel_count, columns;
} Figure;

typedef enum {
    PICTURE_PNG,         // 300 dots to the inch
    PICTURE_PREVIEW_PNG, // coarser, the larger the figure is
    PICTURE_SVG,
} PictureFormat;

typedef struct {
    char text[40];
} Label;

// Four digits, set as in a formula: 0.25, −3, 1.578×10⁷.
Label label_format_number(double value);

// False after reporting an error.
bool figure_write(FILE *stream, const Figure *figure, PictureFormat format,
                  Diagnostics *diagnostics);

// The panels one below the other, each within `columns` x `rows` characters. Without `colour` it
// writes no escape sequences.
void figure_print(FILE *stream, const Figure *figure, int columns, int rows, bool colour);
