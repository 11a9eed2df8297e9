#include "io/plot/font.h"

#include <cairo-ft.h>
#include <stdlib.h>

static const unsigned char font_file[] = {
#embed PDEC_FONT_FILE
};

static void free_library(void *library) {
    FT_Done_FreeType(library);
}

// Each face has its own FreeType library, since threads must not share one. cairo's cache decides
// when it is freed.
static cairo_font_face_t *create_face(void) {
    static const cairo_user_data_key_t key;
    FT_Library library = nullptr;
    FT_Face face = nullptr;
    if (FT_Init_FreeType(&library) != 0 ||
        FT_New_Memory_Face(library, font_file, sizeof font_file, 0, &face) != 0)
        abort(); // out of memory, as in arena_alloc
    cairo_font_face_t *result = cairo_ft_font_face_create_for_ft_face(face, 0);
    if (cairo_font_face_set_user_data(result, &key, library, free_library) != CAIRO_STATUS_SUCCESS)
        abort();
    return result;
}

void font_select(cairo_t *cairo) {
    cairo_font_face_t *face = create_face();
    cairo_set_font_face(cairo, face);
    cairo_font_face_destroy(face);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_set_font_options(cairo, options);
    cairo_font_options_destroy(options);
}
