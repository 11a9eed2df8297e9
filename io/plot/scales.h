// What pictures and terminals share: a panel's ranges, their ticks, and colours.
#pragma once

#include "io/plot/figure.h"

typedef struct {
    uint8_t red, green, blue;
} Colour;

Colour curve_colour(int index);

// The panel's scale, with its range filled in from the curves where it has none.
Scale panel_x_scale(const Panel *panel);
Scale panel_y_scale(const Panel *panel);

// From 0 at the scale's low end to 1 at its high end. Not finite if it cannot show the value.
double scale_fraction(Scale scale, double value);

Colour colour_at(ColourScale colours, double fraction);

enum { MAX_TICKS = 12, TICK_TEXT_SIZE = sizeof(Label) };

typedef struct {
    double fractions[MAX_TICKS];
    char labels[MAX_TICKS][TICK_TEXT_SIZE];
    int count;
    int longest;                 // of the labels, in characters
    char factor[TICK_TEXT_SIZE]; // such as "×10⁻⁶", which multiplies every label, or empty
} Ticks;

// Round values within the scale: no more than `max_count`, which is from 3 to MAX_TICKS.
Ticks scale_ticks(Scale scale, int max_count);
