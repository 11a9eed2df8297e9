// Lays a figure out, draws its axes and labels, and writes it as PNG or SVG. Lengths are in points.
#include "io/plot/figure.h"

#include "io/plot/font.h"
#include "io/plot/marks.h"
#include "io/plot/png.h"
#include "io/text.h"

#include <cairo-svg.h>
#include <math.h>
#include <string.h>

enum { LEGEND_ENTRIES = 15, LEGEND_CHARACTERS = 24, LABEL_CHARACTERS = 100 };

static const double text_size = 9, title_size = 10.5, digit_width = 5.8, line_height = 12;
static const double tick_length = 3.5, gap = 3, bar_gap = 9, bar_width = 9, key_width = 18;
static const double margin = 8, padding_top = 30, padding_bottom = 34, figure_title_height = 20;

// Pixels per point, and pixels per picture.
static const double max_png_scale = 300.0 / 72, min_png_scale = 1.5;
static const double preview_png_pixels = 1.2e6, max_png_pixels = 40e6;

typedef struct {
    const Panel *panel;
    Viewport viewport;
    Ticks x, y, bar;
    double padding_left, padding_right;
} Plot;

typedef struct {
    Arena arena;
    const Figure *figure;
    Plot *plots;
    double width, height;
    cairo_t *cairo;
} Canvas;

static bool is_blank(const Panel *panel) {
    return !panel->map && panel->curve_count == 0;
}

static int get_max_tick_count(double length, double spacing) {
    return (int)fmin(fmax(length / spacing + 1, 3), MAX_TICKS);
}

// A domain with an extreme aspect ratio is stretched, so that it stays visible.
static Viewport create_viewport(const Panel *panel) {
    Viewport viewport = {.width = 215, .height = 160, panel_x_scale(panel), panel_y_scale(panel)};
    double aspect = (viewport.x.high - viewport.x.low) / (viewport.y.high - viewport.y.low);
    if (panel->true_aspect && aspect < 20 && aspect > 0.05) {
        viewport.height = fmin(fmin(170 / sqrt(aspect), 420 / aspect), 300);
        viewport.width = viewport.height * aspect;
    }
    return viewport;
}

static double get_legend_width(const Panel *panel) {
    int longest = 0;
    for (int i = 0; i < panel->curve_count; i++)
        if (panel->curves[i].label && text_character_count(panel->curves[i].label) > longest)
            longest = text_character_count(panel->curves[i].label);
    return longest ? bar_gap + key_width + gap + digit_width * fmin(longest, LEGEND_CHARACTERS + 1)
                   : 0;
}

static Plot measure_plot(const Panel *panel) {
    Plot plot = {.panel = panel};
    if (is_blank(panel))
        return plot;
    Viewport viewport = plot.viewport = create_viewport(panel);
    // Long labels need more room, and their length is known only once they are chosen.
    plot.x = scale_ticks(viewport.x, get_max_tick_count(viewport.width, 32));
    plot.x =
        scale_ticks(viewport.x, get_max_tick_count(viewport.width,
                                                   fmax(32, digit_width * (plot.x.longest + 2))));
    int vertical_tick_count = get_max_tick_count(viewport.height, 22);
    plot.y = scale_ticks(viewport.y, vertical_tick_count);
    plot.padding_left = margin + line_height + 2 * gap + digit_width * plot.y.longest + tick_length;
    plot.padding_right = fmax(get_legend_width(panel), digit_width * plot.x.longest / 2);
    if (panel->map) {
        plot.bar = scale_ticks(panel->map->colours.scale, vertical_tick_count);
        plot.padding_right =
            bar_gap + bar_width + tick_length + gap + digit_width * fmax(plot.bar.longest, 4);
    }
    plot.padding_right += margin;
    return plot;
}

// Viewports are aligned on their left and upper edges.
static void lay_out(Canvas *canvas) {
    const Figure *figure = canvas->figure;
    int count = figure->panel_count, columns = figure->columns;
    Plot *plots = canvas->plots = ARENA_ARRAY(&canvas->arena, Plot, count);
    for (int i = 0; i < count; i++)
        plots[i] = measure_plot(&figure->panels[i]);
    for (int column = 0; column < columns; column++) {
        double before = 0, after = 0;
        for (int i = column; i < count; i += columns) {
            before = fmax(before, plots[i].padding_left);
            after = fmax(after, plots[i].viewport.width + plots[i].padding_right);
        }
        for (int i = column; i < count; i += columns)
            plots[i].viewport.left = canvas->width + before;
        canvas->width += before + after;
    }
    canvas->height = figure->title ? figure_title_height : 0;
    for (int first = 0; first < count; first += columns) {
        double tallest = 0;
        for (int i = first; i < count && i < first + columns; i++) {
            plots[i].viewport.top = canvas->height + padding_top;
            tallest = fmax(tallest, plots[i].viewport.height);
        }
        canvas->height += padding_top + tallest + padding_bottom;
    }
    canvas->width = ceil(fmax(canvas->width, 1));
    canvas->height = ceil(canvas->height + gap);
}

typedef enum { ALIGN_START, ALIGN_MIDDLE, ALIGN_END } Alignment;

// `y` is the middle of the line. Text wider than `max_width` is set smaller.
static void draw_text(Canvas *canvas, const char *text, double x, double y, Alignment alignment,
                      double size, double max_width) {
    if (!text)
        return;
    cairo_t *cairo = canvas->cairo;
    text = text_sanitise(&canvas->arena, text, strlen(text), LABEL_CHARACTERS);
    cairo_text_extents_t extents;
    cairo_set_font_size(cairo, size);
    cairo_text_extents(cairo, text, &extents);
    double shrink = fmin(1, max_width / extents.x_advance);
    cairo_set_font_size(cairo, size * shrink);
    cairo_move_to(cairo, x - extents.x_advance * shrink * alignment / 2, y + 0.36 * size * shrink);
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
}

static void draw_label(Canvas *canvas, const char *text, double x, double y, Alignment alignment) {
    draw_text(canvas, text, x, y, alignment, text_size, INFINITY);
}

static void draw_line(cairo_t *cairo, double x, double y, double dx, double dy) {
    cairo_move_to(cairo, x, y);
    cairo_rel_line_to(cairo, dx, dy);
    cairo_stroke(cairo);
}

static void draw_box(cairo_t *cairo, const Viewport *viewport) {
    cairo_rectangle(cairo, viewport->left, viewport->top, viewport->width, viewport->height);
    cairo_stroke(cairo);
}

static void draw_vertical_ticks(Canvas *canvas, const Viewport *viewport, const Ticks *ticks,
                                bool right) {
    double edge = viewport_map_x(viewport, right), outwards = right ? 1 : -1;
    for (int i = 0; i < ticks->count; i++) {
        double y = viewport_map_y(viewport, ticks->fractions[i]);
        draw_line(canvas->cairo, edge, y, outwards * tick_length, 0);
        draw_label(canvas, ticks->labels[i], edge + outwards * (tick_length + gap), y,
                   right ? ALIGN_START : ALIGN_END);
    }
    draw_label(canvas, ticks->factor, viewport->left, viewport->top - 9,
               right ? ALIGN_START : ALIGN_END);
}

static void draw_axes(Canvas *canvas, const Plot *plot) {
    cairo_t *cairo = canvas->cairo;
    const Viewport *viewport = &plot->viewport;
    double bottom = viewport_map_y(viewport, 0), middle = viewport_map_x(viewport, 0.5);
    draw_box(cairo, viewport);
    for (int i = 0; i < plot->x.count; i++) {
        double x = viewport_map_x(viewport, plot->x.fractions[i]);
        draw_line(cairo, x, bottom, 0, tick_length);
        draw_label(canvas, plot->x.labels[i], x, bottom + 11, ALIGN_MIDDLE);
    }
    draw_vertical_ticks(canvas, viewport, &plot->y, false);
    draw_label(canvas, plot->x.factor, viewport_map_x(viewport, 1), bottom + 25, ALIGN_END);
    draw_text(canvas, viewport->x.label, middle, bottom + 25, ALIGN_MIDDLE, title_size,
              viewport->width);
    draw_text(canvas, plot->panel->title, middle, viewport->top - 12, ALIGN_MIDDLE, title_size,
              fmax(viewport->width, 90));
    cairo_save(cairo);
    cairo_translate(cairo, viewport->left - plot->padding_left + margin + line_height / 2,
                    viewport_map_y(viewport, 0.5));
    cairo_rotate(cairo, -M_PI / 2);
    draw_text(canvas, viewport->y.label, 0, 0, ALIGN_MIDDLE, title_size,
              viewport->height + padding_top);
    cairo_restore(cairo);
}

static void draw_grid_lines(cairo_t *cairo, const Plot *plot) {
    const Viewport *viewport = &plot->viewport;
    cairo_save(cairo);
    set_colour(cairo, (Colour){228, 228, 228});
    for (int i = 0; i < plot->x.count; i++)
        draw_line(cairo, viewport_map_x(viewport, plot->x.fractions[i]), viewport->top, 0,
                  viewport->height);
    for (int i = 0; i < plot->y.count; i++)
        draw_line(cairo, viewport->left, viewport_map_y(viewport, plot->y.fractions[i]),
                  viewport->width, 0);
    cairo_restore(cairo);
}

static void draw_colour_bar(Canvas *canvas, const Plot *plot) {
    enum { STEPS = 128 };
    Viewport bar = plot->viewport;
    bar.left += bar.width + bar_gap;
    bar.width = bar_width;
    ColourScale colours = plot->panel->map->colours;
    Scale scale = colours.scale;
    double values[STEPS + 1][2];
    for (int i = 0; i <= STEPS; i++)
        values[i][0] = values[i][1] = scale.low + (scale.high - scale.low) * i / STEPS;
    draw_map(canvas->cairo, &bar, &(Map){2, STEPS + 1, (double *)values, .colours = colours});
    draw_box(canvas->cairo, &bar);
    draw_vertical_ticks(canvas, &bar, &plot->bar, true);
    if (colours.peak == 0)
        return;
    const char *peak =
        arena_format(&canvas->arena, "peak %s", label_format_number(colours.peak).text);
    draw_text(canvas, peak, viewport_map_x(&plot->viewport, 1) + plot->padding_right - gap,
              viewport_map_y(&bar, 0) + 25, ALIGN_END, text_size,
              plot->padding_right + plot->viewport.width / 4);
}

// Beside the viewport, so that it covers no data.
static void draw_legend(Canvas *canvas, const Plot *plot) {
    static const double xs[] = {0.5, 0, 1}, ys[] = {0.5, 0.5, 0.5};
    Viewport key = {viewport_map_x(&plot->viewport, 1) + bar_gap,
                    plot->viewport.top,
                    key_width,
                    line_height,
                    {.high = 1},
                    {.high = 1}};
    int shown = 0;
    for (int i = 0; i < plot->panel->curve_count; i++) {
        Curve curve = plot->panel->curves[i];
        if (!curve.label)
            continue;
        if (shown++ == LEGEND_ENTRIES) {
            draw_label(canvas, "…", key.left, viewport_map_y(&key, 0.5), ALIGN_START);
            return;
        }
        bool dot = curve.style == CURVE_DOTS;
        draw_curve(canvas->cairo, &key,
                   &(Curve){nullptr, dot ? 1 : 2, xs + !dot, ys, curve.style, curve.colour});
        draw_text(
            canvas,
            text_sanitise(&canvas->arena, curve.label, strlen(curve.label), LEGEND_CHARACTERS),
            viewport_map_x(&key, 1) + gap, viewport_map_y(&key, 0.5), ALIGN_START, text_size,
            plot->padding_right - bar_gap - key_width - gap);
        key.top += line_height;
    }
}

static void draw_plot(Canvas *canvas, const Plot *plot) {
    const Panel *panel = plot->panel;
    if (panel->map) {
        draw_map(canvas->cairo, &plot->viewport, panel->map);
        draw_colour_bar(canvas, plot);
    } else {
        draw_grid_lines(canvas->cairo, plot);
        draw_legend(canvas, plot);
    }
    // Dots go beneath the lines.
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < panel->curve_count; i++)
            if ((panel->curves[i].style == CURVE_DOTS) == (pass == 0))
                draw_curve(canvas->cairo, &plot->viewport, &panel->curves[i]);
    draw_axes(canvas, plot);
}

static cairo_status_t draw_canvas(Canvas *canvas, cairo_surface_t *surface,
                                  double pixels_per_point) {
    cairo_t *cairo = canvas->cairo = cairo_create(surface);
    cairo_scale(cairo, pixels_per_point, pixels_per_point);
    set_colour(cairo, (Colour){255, 255, 255});
    cairo_paint(cairo);
    set_colour(cairo, (Colour){0, 0, 0});
    cairo_set_line_width(cairo, 0.7);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    font_select(cairo);
    draw_text(canvas, canvas->figure->title, canvas->width / 2, figure_title_height * 0.7,
              ALIGN_MIDDLE, title_size, canvas->width - 2 * margin);
    for (int i = 0; i < canvas->figure->panel_count; i++)
        if (!is_blank(canvas->plots[i].panel))
            draw_plot(canvas, &canvas->plots[i]);
    cairo_status_t status = cairo_status(cairo);
    cairo_destroy(cairo);
    return status;
}

static cairo_status_t write_bytes(void *stream, const unsigned char *bytes, unsigned length) {
    fwrite(bytes, 1, length, stream);
    return CAIRO_STATUS_SUCCESS;
}

static cairo_status_t write_svg(Canvas *canvas, FILE *stream) {
    cairo_surface_t *surface =
        cairo_svg_surface_create_for_stream(write_bytes, stream, canvas->width, canvas->height);
    cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PT);
    cairo_status_t status = draw_canvas(canvas, surface, 1);
    cairo_surface_finish(surface);
    status = status ? status : cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    return status;
}

static cairo_status_t write_png(Canvas *canvas, FILE *stream, double pixels) {
    double pixels_per_point =
        fmin(fmax(sqrt(pixels / (canvas->width * canvas->height)), min_png_scale), max_png_scale);
    cairo_surface_t *surface =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)(canvas->width * pixels_per_point),
                                   (int)(canvas->height * pixels_per_point));
    cairo_status_t status = draw_canvas(canvas, surface, pixels_per_point);
    if (status == CAIRO_STATUS_SUCCESS &&
        !png_write_surface(stream, surface, 72 * pixels_per_point))
        status = CAIRO_STATUS_PNG_ERROR;
    cairo_surface_destroy(surface);
    return status;
}

bool figure_write(FILE *stream, const Figure *figure, PictureFormat format,
                  Diagnostics *diagnostics) {
    Canvas canvas = {.figure = figure};
    lay_out(&canvas);
    double pixels = format == PICTURE_PREVIEW_PNG ? preview_png_pixels : max_png_pixels;
    cairo_status_t status =
        format == PICTURE_SVG ? write_svg(&canvas, stream) : write_png(&canvas, stream, pixels);
    arena_free(&canvas.arena);
    return status == CAIRO_STATUS_SUCCESS ||
           report_error(diagnostics, (Span){0}, "cannot draw the picture: %s",
                        cairo_status_to_string(status));
}
