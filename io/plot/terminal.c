// Figures in characters: a map in half-blocks of two colours each, and curves in Braille dots.
#include "io/plot/scales.h"
#include "io/text.h"

#include <math.h>
#include <string.h>

enum { DOT_COLUMNS = 2, DOT_ROWS = 4, MAX_CHARACTERS = 500, BAR_WIDTH = 2 };

typedef struct {
    uint8_t dots; // the bits of a Braille character
    int colour;
} Glyph;

typedef struct {
    FILE *stream;
    bool coloured;
    Arena arena;
    const Panel *panel;
    Scale x, y;
    ColourScale colours;
    Ticks y_ticks, bar_ticks;
    int columns, rows; // within the axes
    Glyph *glyphs;
} Screen;

static int clamp(int value, int low, int high) {
    value = value > high ? high : value;
    return value < low ? low : value;
}

static int get_cell_index(double fraction, int count) {
    return clamp((int)(fmin(fmax(fraction, 0), 1) * count), 0, count - 1);
}

static void set_text_colour(const Screen *screen, Colour colour, bool background) {
    if (screen->coloured)
        fprintf(screen->stream, "\033[%d;2;%d;%d;%dm", background ? 48 : 38, colour.red,
                colour.green, colour.blue);
}

static void reset_text_colour(const Screen *screen) {
    if (screen->coloured)
        fputs("\033[0m", screen->stream);
}

static void print_label(Screen *screen, const char *text) {
    if (text)
        fputs(text_sanitise(&screen->arena, text, strlen(text), (size_t)screen->columns),
              screen->stream);
}

// Each half is a fraction of the colour scale, or NaN.
static void print_halves(const Screen *screen, double upper, double lower) {
    static const char shades[] = ".:-=+*#%@";
    double either = isnan(upper) ? lower : upper;
    if (isnan(either) || !screen->coloured) {
        fputc(isnan(either) ? ' ' : shades[get_cell_index(either, sizeof shades - 1)],
              screen->stream);
        return;
    }
    set_text_colour(screen, colour_at(screen->colours, either), false);
    if (!isnan(upper) && !isnan(lower))
        set_text_colour(screen, colour_at(screen->colours, lower), true);
    fputs(isnan(upper) ? "▄" : "▀", screen->stream);
    reset_text_colour(screen);
}

static double get_half_row_height(const Screen *screen, int half_row) {
    return 1 - (half_row + 0.5) / (2 * screen->rows);
}

static double sample_map(const Screen *screen, int column, int half_row) {
    const Map *map = screen->panel->map;
    if (!map->values)
        return NAN;
    long x = lround((column + 0.5) / screen->columns * (map->columns - 1));
    long y = lround(get_half_row_height(screen, half_row) * (map->rows - 1));
    return scale_fraction(screen->colours.scale, map->values[y * map->columns + x]);
}

static void set_dot(Screen *screen, double x, double y, int colour) {
    static const uint8_t bits[DOT_ROWS][DOT_COLUMNS] = {{1, 8}, {2, 16}, {4, 32}, {64, 128}};
    int dx = get_cell_index(x, screen->columns * DOT_COLUMNS);
    int dy = get_cell_index(1 - y, screen->rows * DOT_ROWS);
    Glyph *glyph = &screen->glyphs[dy / DOT_ROWS * screen->columns + dx / DOT_COLUMNS];
    glyph->dots |= bits[dy % DOT_ROWS][dx % DOT_COLUMNS];
    glyph->colour = colour;
}

static void plot_curve(Screen *screen, const Curve *curve) {
    double last_x = NAN, last_y = NAN;
    for (size_t i = 0; i < curve->count; i++) {
        double x = scale_fraction(screen->x, curve->x[i]);
        double y = scale_fraction(screen->y, curve->y[i]);
        if (isfinite(x + y))
            set_dot(screen, x, y, curve->colour);
        double length = fabs(x - last_x) + fabs(y - last_y);
        int steps = curve->style != CURVE_DOTS && length <= 2
                        ? (int)(length * (screen->columns * DOT_COLUMNS + screen->rows * DOT_ROWS))
                        : 0;
        for (int step = 1; step < steps; step++)
            set_dot(screen, last_x + (x - last_x) * step / steps,
                    last_y + (y - last_y) * step / steps, curve->colour);
        last_x = x;
        last_y = y;
    }
}

// Black would not show on a dark terminal, so it is left as the text's colour.
static void print_glyph(const Screen *screen, Glyph glyph) {
    if (!glyph.dots) {
        fputc(' ', screen->stream);
        return;
    }
    if (glyph.colour >= 0)
        set_text_colour(screen, curve_colour(glyph.colour), false);
    fprintf(screen->stream, "\xe2%c%c", 0xa0 | glyph.dots >> 6, 0x80 | (glyph.dots & 0x3f));
    reset_text_colour(screen);
}

static const char *find_row_tick(const Screen *screen, const Ticks *ticks, int row) {
    for (int i = 0; i < ticks->count; i++)
        if (get_cell_index(1 - ticks->fractions[i], screen->rows) == row)
            return ticks->labels[i];
    return "";
}

static void print_row(const Screen *screen, int row) {
    FILE *stream = screen->stream;
    const char *label = find_row_tick(screen, &screen->y_ticks, row);
    fprintf(stream, "%*s%s%s", screen->y_ticks.longest - text_character_count(label), "", label,
            *label ? "┤" : "│");
    for (int column = 0; column < screen->columns; column++) {
        if (screen->panel->map)
            print_halves(screen, sample_map(screen, column, 2 * row),
                         sample_map(screen, column, 2 * row + 1));
        else
            print_glyph(screen, screen->glyphs[row * screen->columns + column]);
    }
    if (screen->panel->map) {
        fputs("  ", stream);
        for (int i = 0; i < BAR_WIDTH; i++)
            print_halves(screen, get_half_row_height(screen, 2 * row),
                         get_half_row_height(screen, 2 * row + 1));
        label = find_row_tick(screen, &screen->bar_ticks, row);
        if (*label)
            fprintf(stream, " %s%s", label, screen->bar_ticks.factor);
    }
    fputc('\n', stream);
}

static void print_x_axis(Screen *screen) {
    FILE *stream = screen->stream;
    Ticks ticks = scale_ticks(screen->x, clamp(screen->columns / 10 + 1, 3, MAX_TICKS));
    int indent = screen->y_ticks.longest, printed = 0;
    fprintf(stream, "%*s└", indent, "");
    for (int column = 0, next = 0; column < screen->columns; column++) {
        bool tick =
            next < ticks.count && get_cell_index(ticks.fractions[next], screen->columns) <= column;
        fputs(tick ? "┬" : "─", stream);
        next += tick;
    }
    fputc('\n', stream);
    for (int i = 0; i < ticks.count; i++) {
        int length = text_character_count(ticks.labels[i]);
        int start = indent + 1 + get_cell_index(ticks.fractions[i], screen->columns) - length / 2;
        start = clamp(start, 0, indent + 2 + screen->columns - length);
        if (i > 0 && start <= printed)
            continue;
        fprintf(stream, "%*s%s", start - printed, "", ticks.labels[i]);
        printed = start + length;
    }
    fprintf(stream, "\n%*s", indent + screen->columns / 2, "");
    print_label(screen, screen->x.label);
    fprintf(stream, "%s%s\n", *ticks.factor ? " " : "", ticks.factor);
}

static void print_heading(Screen *screen) {
    FILE *stream = screen->stream;
    const Panel *panel = screen->panel;
    print_label(screen, panel->title);
    fputs(panel->title ? "   ↑ " : "", stream);
    print_label(screen, screen->y.label);
    fprintf(stream, "%s%s", *screen->y_ticks.factor ? " " : "", screen->y_ticks.factor);
    for (int i = 0; i < panel->curve_count; i++) {
        if (!panel->curves[i].label)
            continue;
        fputs("  ", stream);
        print_glyph(screen, (Glyph){0x36, panel->curves[i].colour});
        fputc(' ', stream);
        print_label(screen, panel->curves[i].label);
    }
    fputc('\n', stream);
}

// A character is about twice as tall as it is wide. One row of text is the next prompt.
static void fit_screen(Screen *screen, int columns, int rows) {
    enum { ROWS_OF_TEXT = 5, COLUMNS_FOR_NUMBERS = 8, COLUMNS_FOR_BAR = 16, MIN_ROWS = 4 };
    const Panel *panel = screen->panel;
    columns = clamp(columns - COLUMNS_FOR_NUMBERS - (panel->map ? COLUMNS_FOR_BAR : 2), 8,
                    MAX_CHARACTERS);
    rows = clamp(rows - ROWS_OF_TEXT, MIN_ROWS, MAX_CHARACTERS);
    double aspect = 2 * (screen->x.high - screen->x.low) / (screen->y.high - screen->y.low);
    screen->columns = panel->true_aspect ? (int)fmax(fmin(columns, rows * aspect), 8) : columns;
    screen->rows = panel->true_aspect ? (int)fmax(fmin(rows, columns / aspect), MIN_ROWS) : rows;
}

static void print_panel(Screen *screen, int columns, int rows) {
    const Panel *panel = screen->panel;
    screen->x = panel_x_scale(panel);
    screen->y = panel_y_scale(panel);
    fit_screen(screen, columns, rows);
    int max_count = clamp(screen->rows / 3 + 1, 3, MAX_TICKS);
    screen->y_ticks = scale_ticks(screen->y, max_count);
    if (panel->map) {
        screen->colours = panel->map->colours;
        screen->bar_ticks = scale_ticks(screen->colours.scale, max_count);
    }
    screen->glyphs = ARENA_ARRAY(&screen->arena, Glyph, screen->columns * screen->rows);
    for (int i = 0; i < panel->curve_count; i++)
        plot_curve(screen, &panel->curves[i]);
    print_heading(screen);
    for (int row = 0; row < screen->rows; row++)
        print_row(screen, row);
    print_x_axis(screen);
}

void figure_print(FILE *stream, const Figure *figure, int columns, int rows, bool colour) {
    Screen screen = {.stream = stream, .coloured = colour, .columns = MAX_CHARACTERS};
    if (figure->title) {
        print_label(&screen, figure->title);
        fputc('\n', stream);
    }
    for (int i = 0; i < figure->panel_count; i++) {
        screen.panel = &figure->panels[i];
        if (screen.panel->map || screen.panel->curve_count > 0)
            print_panel(&screen, columns, rows);
    }
    arena_free(&screen.arena);
}
