#include "io/plot/png.h"

#include <math.h>
#include <png.h>
#include <zlib.h>

static void write_bytes(png_structp png, png_bytep bytes, size_t length) {
    fwrite(bytes, 1, length, png_get_io_ptr(png));
}

static void write_image(png_structp png, png_infop info, cairo_surface_t *surface,
                        double dots_per_inch) {
    int height = cairo_image_surface_get_height(surface);
    png_set_IHDR(png, info, (png_uint_32)cairo_image_surface_get_width(surface),
                 (png_uint_32)height, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_uint_32 dots_per_metre = (png_uint_32)lround(dots_per_inch / 0.0254);
    png_set_pHYs(png, info, dots_per_metre, dots_per_metre, PNG_RESOLUTION_METER);
    png_set_sRGB(png, info, PNG_sRGB_INTENT_PERCEPTUAL);
    // Most of a plot equals the row above it, which this filter turns into runs of zeros.
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
    png_set_compression_strategy(png, Z_RLE);
    png_write_info(png, info);
    // cairo's pixels are the bytes B, G, R and one that is unused.
    png_set_bgr(png);
    png_set_filler(png, 0, PNG_FILLER_AFTER);
    const unsigned char *pixels = cairo_image_surface_get_data(surface);
    for (ptrdiff_t row = 0; row < height; row++)
        png_write_row(png, pixels + row * cairo_image_surface_get_stride(surface));
    png_write_end(png, nullptr);
}

static bool try_write_image(png_structp png, png_infop info, cairo_surface_t *surface,
                            double dots_per_inch) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    write_image(png, info, surface, dots_per_inch);
    return true;
}

bool png_write_surface(FILE *stream, cairo_surface_t *surface, double dots_per_inch) {
    cairo_surface_flush(surface);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, stream, write_bytes, nullptr);
    bool written = info && try_write_image(png, info, surface, dots_per_inch);
    png_destroy_write_struct(&png, &info);
    return written;
}
