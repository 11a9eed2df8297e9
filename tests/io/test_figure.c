#include "io/plot/scales.h"
#include "io/text.h"
#include "support/random.h"
#include "tests/io/fixture.h"

#include <png.h>

static const char *format_ticks(IoFixture *fixture, Scale scale, int max_count) {
    Ticks ticks = scale_ticks(scale, max_count);
    FILE *stream = begin_capture(fixture);
    for (int i = 0; i < ticks.count; i++)
        fprintf(stream, "%s ", ticks.labels[i]);
    fputs(ticks.factor, stream);
    return end_capture(fixture).text;
}

static void ticks_are_round_at_any_magnitude(void **state) {
    assert_string_equal(format_ticks(*state, (Scale){.low = -1, .high = 1}, 6),
                        "−1.0 −0.5 0 0.5 1.0 ");
    assert_string_equal(format_ticks(*state, (Scale){.high = 3e-9}, 4), "0 1 2 3 ×10⁻⁹");
    assert_string_equal(format_ticks(*state, (Scale){.high = 2.1e11}, 3), "0 1 2 ×10¹¹");
    assert_string_equal(format_ticks(*state, (Scale){.low = 101324.9, .high = 101325.1}, 3),
                        "101324.9 101325.0 101325.1 ");
    assert_string_equal(
        format_ticks(*state, (Scale){.low = 1, .high = 3, .integer_ticks = true}, 8), "1 2 3 ");
    assert_string_equal(format_ticks(*state, (Scale){nullptr, 1e-12, 1, .logarithmic = true}, 4),
                        "10⁻¹² 10⁻⁸ 10⁻⁴ 10⁰ ");
    assert_string_equal(format_ticks(*state, (Scale){.low = -4.5, .high = 4.5}, 3), "−3 0 3 ");
    assert_string_equal(label_format_number(-15778800).text, "−1.578×10⁷");
}

static void any_data_gets_distinct_ticks_within_its_axis(void **state) {
    (void)state;
    Random random = {1};
    for (int i = 0; i < 5000; i++) {
        double size = pow(10, 500 * random_uniform(&random) - 250) * random_normal(&random);
        double y[] = {size, size * (1 + pow(10, 2 - 20 * random_uniform(&random))), NAN, INFINITY};
        Panel panel = {.curves = &(Curve){.count = 4, .y = y}, .curve_count = 1};
        int max_count = 3 + i % (MAX_TICKS - 2);
        Ticks ticks = scale_ticks(panel_y_scale(&panel), max_count);
        assert_in_range(ticks.count, 2, max_count);
        for (int k = 0; k < ticks.count; k++) {
            assert_near(ticks.fractions[k], 0.5, 0.501);
            assert_true(k == 0 || strcmp(ticks.labels[k], ticks.labels[k - 1]) != 0);
        }
    }
}

static void maps_share_a_scale_that_diverges_only_round_zero(void **state) {
    (void)state;
    Map maps[] = {{2, 1, .values = (double[]){1, 2}}, {2, 1, .values = (double[]){NAN, 5}}};
    maps_share_colour_scale(maps, 2, false);
    assert_false(maps[0].colours.diverging);
    assert_near(maps[0].colours.scale.high, 5, 0);
    assert_near(maps[1].colours.scale.low, 1, 0);
    maps[0].dots = &(Dot){.value = -2};
    maps[0].dot_count = 1;
    maps_share_colour_scale(maps, 2, false);
    assert_true(maps[1].colours.diverging);
    assert_near(maps[1].colours.scale.low, -5, 0);
}

static void only_outliers_are_clipped(void **state) {
    (void)state;
    double values[1000];
    for (int i = 0; i < 1000; i++)
        values[i] = sin(i);
    Map map = {100, 10, .values = values};
    maps_share_colour_scale(&map, 1, true);
    maps_clip_outliers(&map, 1);
    assert_near(map.colours.peak, 0, 0);
    values[7] = -1024;
    maps_share_colour_scale(&map, 1, true);
    maps_clip_outliers(&map, 1);
    assert_near(map.colours.peak, 1024, 0);
    assert_near(map.colours.scale.high, 1, 0);
    // A singular point, then a singular edge, far above the other values.
    for (int outlier_count = 1; outlier_count < 40; outlier_count *= 30) {
        for (int i = 0; i < outlier_count; i++)
            values[i + 7] = 4e21;
        maps_share_colour_scale(&map, 1, true);
        maps_clip_outliers(&map, 1);
        assert_near(map.colours.peak, 4e21, 0);
        assert_near(map.colours.scale.high, 1.5, 0.51);
    }
}

enum { NODES = 41 };

// The value is y, over [0, 2] x [0, 1].
static Panel make_gradient_panel(IoFixture *fixture) {
    double *values = ARENA_ARRAY(&fixture->arena, double, NODES *NODES);
    for (int row = 0; row < NODES; row++)
        for (int column = 0; column < NODES; column++)
            values[row * NODES + column] = row / (NODES - 1.0);
    Map map = {NODES, NODES, .values = values};
    maps_share_colour_scale(&map, 1, false);
    return (Panel){"u",
                   {"x", .high = 2},
                   {"y", .high = 1},
                   true,
                   .map = ARENA_COPY(&fixture->arena, Map, &map, 1)};
}

typedef struct {
    int width, height;
    const Colour *pixels;
    int left, top, right, bottom; // of the first patch of colour from the left
} Picture;

static bool is_grey(const Picture *picture, int x, int y) {
    Colour colour = picture->pixels[y * picture->width + x];
    return colour.red == colour.green && colour.green == colour.blue;
}

static void find_patch(Picture *picture) {
    picture->left = picture->top = INT32_MAX;
    for (int x = 0; x < picture->width && (picture->right == 0 || x == picture->right + 1); x++)
        for (int y = 0; y < picture->height; y++) {
            if (is_grey(picture, x, y))
                continue;
            picture->left = x < picture->left ? x : picture->left;
            picture->top = y < picture->top ? y : picture->top;
            picture->bottom = y > picture->bottom ? y : picture->bottom;
            picture->right = x;
        }
}

static Picture draw(IoFixture *fixture, Panel panel) {
    assert_true(figure_write(begin_capture(fixture), &(Figure){nullptr, &panel, 1, 1}, PICTURE_PNG,
                             &fixture->diagnostics));
    Source file = end_capture(fixture);
    // 11811 dots per metre are 300 per inch.
    assert_non_null(memmem(file.text, file.length, "pHYs\0\0\x2e\x23\0\0\x2e\x23\1", 13));
    png_image image = {.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_memory(&image, file.text, file.length));
    image.format = PNG_FORMAT_RGB;
    Colour *pixels = ARENA_ARRAY(&fixture->arena, Colour, image.width * image.height);
    assert_true(png_image_finish_read(&image, nullptr, pixels, 0, nullptr));
    Picture picture = {(int)image.width, (int)image.height, .pixels = pixels};
    find_patch(&picture);
    return picture;
}

static void assert_colour(const Picture *picture, double x, double y, Colour expected) {
    long column = lround(picture->left + x * (picture->right - picture->left));
    long row = lround(picture->bottom - y * (picture->bottom - picture->top));
    Colour actual = picture->pixels[row * picture->width + column];
    assert_near(actual.red, expected.red, 4);
    assert_near(actual.green, expected.green, 4);
    assert_near(actual.blue, expected.blue, 4);
}

static void a_map_is_upright_and_has_its_true_aspect(void **state) {
    Panel panel = make_gradient_panel(*state);
    Picture picture = draw(*state, panel);
    assert_near((double)(picture.right - picture.left) / (picture.bottom - picture.top), 2, 0.02);
    for (int i = 1; i < 10; i++)
        assert_colour(&picture, 0.3, i / 10.0, colour_at(panel.map->colours, i / 10.0));
}

// The segments are out of order and run both ways.
static void a_map_keeps_within_its_outline_and_out_of_holes(void **state) {
    static const double outline[] = {0,   0,   2,   0,   0.4, 0.2, 1, 0.2, 0, 0,   0,   1,
                                     0.4, 0.2, 0.4, 0.5, 2,   0,   0, 1,   1, 0.2, 0.4, 0.5};
    Panel panel = make_gradient_panel(*state);
    Map map = *panel.map;
    map.outline = outline;
    map.segment_count = COUNT_OF(outline) / 4;
    panel.map = &map;
    Picture picture = draw(*state, panel);
    assert_colour(&picture, 0.3, 0.3, (Colour){255, 255, 255});
    assert_colour(&picture, 0.8, 0.8, (Colour){255, 255, 255});
    assert_colour(&picture, 0.1, 0.3, colour_at(map.colours, 0.3));
}

static void labels_and_extreme_values_cannot_break_a_picture(void **state) {
    IoFixture *fixture = *state;
    const char *label = "</svg><script>\xff\033[2J";
    double values[] = {NAN, 1e308, -INFINITY, 0};
    Map map = {2, 2, .values = values};
    maps_share_colour_scale(&map, 1, false);
    Panel panels[] = {{label, {label, .high = 1}, {label, .high = 1e-300}, true, .map = &map},
                      {.y.logarithmic = true,
                       .curves = &(Curve){label, 4, values, .y = values},
                       .curve_count = 1}};
    Figure figure = {label, panels, 2, 2};
    assert_true(figure_write(begin_capture(fixture), &figure, PICTURE_SVG, &fixture->diagnostics));
    assert_lacks(end_capture(fixture).text, "<script");
    figure_print(begin_capture(fixture), &figure, 80, 24, false);
    assert_lacks(end_capture(fixture).text, "\033");
}

static void a_terminal_picture_fits_its_screen(void **state) {
    IoFixture *fixture = *state;
    double line[] = {0, 1};
    Panel panels[] = {make_gradient_panel(fixture),
                      {.curves = &(Curve){nullptr, 2, line, .y = line}, .curve_count = 1}};
    for (int i = 0; i < 40; i++) {
        int columns = 40 + 3 * i, rows = 10 + i, count = 0;
        figure_print(begin_capture(fixture), &(Figure){nullptr, &panels[i % 2], 1, 1}, columns,
                     rows, false);
        char *rest = (char *)end_capture(fixture).text;
        for (const char *row = nullptr; (row = strsep(&rest, "\n")); count++)
            assert_in_range(text_character_count(row), 0, columns);
        assert_in_range(count, 5, rows);
    }
    figure_print(begin_capture(fixture), &(Figure){nullptr, panels, 2, 1}, 80, 24, true);
    const char *screen = end_capture(fixture).text;
    assert_contains(screen, "m▀\033[0m");
    assert_contains(screen, "\033[38;2;0;114;178m⣀");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(ticks_are_round_at_any_magnitude),
        io_test(any_data_gets_distinct_ticks_within_its_axis),
        io_test(maps_share_a_scale_that_diverges_only_round_zero),
        io_test(only_outliers_are_clipped),
        io_test(a_map_is_upright_and_has_its_true_aspect),
        io_test(a_map_keeps_within_its_outline_and_out_of_holes),
        io_test(labels_and_extreme_values_cannot_break_a_picture),
        io_test(a_terminal_picture_fits_its_screen),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
