#include "io/plot/marks.h"

#include <math.h>
#include <string.h>

// Values are extrapolated this many nodes past the outline, so that colour reaches the boundary.
enum { EXTRAPOLATED_NODES = 3, MAX_LARGE_DOTS = 100 };

void set_colour(cairo_t *cairo, Colour colour) {
    cairo_set_source_rgb(cairo, colour.red / 255.0, colour.green / 255.0, colour.blue / 255.0);
}

static void clip_to(cairo_t *cairo, const Viewport *viewport) {
    cairo_rectangle(cairo, viewport->left, viewport->top, viewport->width, viewport->height);
    cairo_clip(cairo);
}

static bool is_shown(const Viewport *viewport, const Curve *curve, size_t i) {
    return i < curve->count && isfinite(scale_fraction(viewport->x, curve->x[i])) &&
           isfinite(scale_fraction(viewport->y, curve->y[i]));
}

// A dot is a line of no length, which its round ends make visible.
void draw_curve(cairo_t *cairo, const Viewport *viewport, const Curve *curve) {
    static const double dashes[] = {3, 4};
    bool dots = curve->style == CURVE_DOTS, dashed = curve->style == CURVE_DASHED;
    cairo_save(cairo);
    clip_to(cairo, viewport);
    for (size_t i = 0; i < curve->count; i++) {
        if (!is_shown(viewport, curve, i))
            continue;
        double x = viewport_map_x(viewport, scale_fraction(viewport->x, curve->x[i]));
        double y = viewport_map_y(viewport, scale_fraction(viewport->y, curve->y[i]));
        if (dots || !is_shown(viewport, curve, i - 1))
            cairo_move_to(cairo, x, y);
        cairo_line_to(cairo, x, y);
    }
    set_colour(cairo, curve_colour(curve->colour));
    double line_width = dashed ? 0.8 : 1.4, dot_width = curve->count > MAX_LARGE_DOTS ? 2.4 : 3.6;
    cairo_set_line_width(cairo, dots ? dot_width : line_width);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_BEVEL);
    cairo_set_dash(cairo, dashes, dashed ? 2 : 0, 0);
    cairo_stroke(cairo);
    cairo_restore(cairo);
}

typedef struct {
    double x, y;
} Point;

static Point get_outline_point(const Viewport *viewport, const Map *map, size_t end) {
    return (Point){
        viewport_map_x(viewport, scale_fraction(viewport->x, map->outline[2 * end])),
        viewport_map_y(viewport, scale_fraction(viewport->y, map->outline[2 * end + 1]))};
}

// The nearest end of an unused segment, or SIZE_MAX if none is within 0.05 points.
static size_t find_next_segment(const Point *ends, const bool *used, size_t count, size_t from) {
    size_t nearest = SIZE_MAX;
    double min_distance = 0.05;
    for (size_t i = 1; i < count && min_distance > 1e-9; i++) {
        size_t end = (from + i) % count;
        double distance = fabs(ends[end].x - ends[from].x) + fabs(ends[end].y - ends[from].y);
        if (!used[end / 2] && distance < min_distance) {
            min_distance = distance;
            nearest = end;
        }
    }
    return nearest;
}

// Joins the segments, which come in any order and direction, into closed lines.
static void trace_outline(cairo_t *cairo, Arena *arena, const Viewport *viewport, const Map *map) {
    size_t count = 2 * map->segment_count;
    Point *ends = ARENA_ARRAY(arena, Point, count);
    bool *used = ARENA_ARRAY(arena, bool, map->segment_count);
    for (size_t end = 0; end < count; end++)
        ends[end] = get_outline_point(viewport, map, end);
    for (size_t first = 0; first < count; first += 2) {
        if (used[first / 2])
            continue;
        cairo_move_to(cairo, ends[first].x, ends[first].y);
        for (size_t end = first; end != SIZE_MAX;
             end = find_next_segment(ends, used, count, end ^ 1)) {
            used[end / 2] = true;
            cairo_line_to(cairo, ends[end ^ 1].x, ends[end ^ 1].y);
        }
        cairo_close_path(cairo);
    }
}

static double mean_of_neighbours(const Map *map, const double *values, int column, int row) {
    static const int steps[][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}};
    double sum = 0;
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int x = column + steps[i][0], y = row + steps[i][1];
        if (x >= 0 && x < map->columns && y >= 0 && y < map->rows &&
            isfinite(values[y * map->columns + x])) {
            sum += values[y * map->columns + x];
            count++;
        }
    }
    return count ? sum / count : NAN;
}

static const double *extrapolate_values(Arena *arena, const Map *map) {
    const double *values = map->values;
    int count = map->columns * map->rows;
    for (int pass = 0; pass < EXTRAPOLATED_NODES; pass++) {
        double *extended = ARENA_COPY(arena, double, values, count);
        for (int i = 0; i < count; i++)
            if (!isfinite(values[i]))
                extended[i] = mean_of_neighbours(map, values, i % map->columns, i / map->columns);
        values = extended;
    }
    return values;
}

// A pixel for each node, and clear where there is no value.
static cairo_surface_t *create_node_image(const Map *map, const double *values) {
    ColourScale colours = map->colours;
    enum { SHADES = 512 };
    uint32_t shades[SHADES + 1];
    for (int i = 0; i <= SHADES; i++) {
        Colour colour = colour_at(colours, (double)i / SHADES);
        shades[i] = 0xffU << 24 | (uint32_t)(colour.red << 16 | colour.green << 8 | colour.blue);
    }
    cairo_surface_t *image =
        cairo_image_surface_create(CAIRO_FORMAT_ARGB32, map->columns, map->rows);
    unsigned char *pixels = cairo_image_surface_get_data(image);
    for (int i = 0; pixels && i < map->columns * map->rows; i++) {
        double fraction = scale_fraction(colours.scale, values[i]);
        if (isnan(fraction))
            continue;
        fraction = fraction < 0 ? 0 : fraction;
        memcpy(pixels + sizeof *shades * (size_t)i,
               &shades[fraction < 1 ? (int)(fraction * SHADES + 0.5) : SHADES], sizeof *shades);
    }
    cairo_surface_mark_dirty(image);
    return image;
}

static void draw_mesh_lines(cairo_t *cairo, const Viewport *viewport, const Map *map) {
    cairo_path_t *outline = cairo_copy_path(cairo);
    cairo_new_path(cairo);
    for (size_t end = 0; end < 2 * map->mesh_line_count; end++) {
        const double *point = map->mesh_lines + 2 * end;
        (end % 2 ? cairo_line_to : cairo_move_to)(
            cairo, viewport_map_x(viewport, scale_fraction(viewport->x, point[0])),
            viewport_map_y(viewport, scale_fraction(viewport->y, point[1])));
    }
    cairo_set_source_rgba(cairo, 0.2, 0.2, 0.2, 0.7);
    cairo_set_line_width(cairo, 0.25);
    cairo_stroke(cairo);
    cairo_append_path(cairo, outline);
    cairo_path_destroy(outline);
}

static void paint_grid(cairo_t *cairo, Arena *arena, const Viewport *viewport, const Map *map) {
    bool shaped = map->segment_count > 0;
    cairo_surface_t *image =
        create_node_image(map, shaped ? extrapolate_values(arena, map) : map->values);
    cairo_save(cairo);
    if (shaped) {
        cairo_set_fill_rule(cairo, CAIRO_FILL_RULE_EVEN_ODD);
        cairo_clip_preserve(cairo);
    } else {
        clip_to(cairo, viewport);
    }
    cairo_save(cairo);
    cairo_translate(cairo, viewport->left, viewport->top + viewport->height);
    cairo_scale(cairo, viewport->width / (map->columns - 1), -viewport->height / (map->rows - 1));
    cairo_set_source_surface(cairo, image, -0.5, -0.5);
    cairo_pattern_set_filter(cairo_get_source(cairo), CAIRO_FILTER_BILINEAR);
    cairo_paint(cairo);
    cairo_restore(cairo);
    if (map->mesh_line_count > 0)
        draw_mesh_lines(cairo, viewport, map);
    cairo_restore(cairo);
    cairo_surface_destroy(image);
}

static void fill_disc(cairo_t *cairo, Point centre, double radius, Colour colour) {
    set_colour(cairo, colour);
    cairo_arc(cairo, centre.x, centre.y, radius, 0, 2 * M_PI);
    cairo_fill(cairo);
}

// Over a grid, dots are small and have a rim, without which one that agrees would not be seen.
static void draw_dots(cairo_t *cairo, const Viewport *viewport, const Map *map) {
    double spacing = sqrt(viewport->width * viewport->height / (double)map->dot_count);
    double radius = map->values ? fmin(0.16 * spacing, 2.5) : fmin(0.5 * spacing, 3.5);
    cairo_save(cairo);
    clip_to(cairo, viewport);
    for (const Dot *dot = map->dots; dot < map->dots + map->dot_count; dot++) {
        Point centre = {viewport_map_x(viewport, scale_fraction(viewport->x, dot->x)),
                        viewport_map_y(viewport, scale_fraction(viewport->y, dot->y))};
        double fraction = scale_fraction(map->colours.scale, dot->value);
        if (!isfinite(centre.x + centre.y + fraction))
            continue;
        if (map->values || map->dot_count <= MAX_LARGE_DOTS)
            fill_disc(cairo, centre, radius + 0.35, (Colour){0, 0, 0});
        fill_disc(cairo, centre, radius, colour_at(map->colours, fraction));
    }
    cairo_restore(cairo);
}

void draw_map(cairo_t *cairo, const Viewport *viewport, const Map *map) {
    Arena arena = {0};
    trace_outline(cairo, &arena, viewport, map);
    if (map->values)
        paint_grid(cairo, &arena, viewport, map);
    cairo_stroke(cairo);
    if (map->dot_count > 0)
        draw_dots(cairo, viewport, map);
    arena_free(&arena);
}
