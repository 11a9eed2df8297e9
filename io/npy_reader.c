#include "io/npy_reader.h"

#include <limits.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char kind; // 'f' or 'i'
    size_t item_size, shape[2];
    bool is_column_major;
} NpyHeader;

// The text after `'key':` in the header's dictionary, or "".
static const char *find_value(const char *header, const char *quoted_key) {
    const char *key = strstr(header, quoted_key);
    if (!key)
        return "";
    key += strlen(quoted_key);
    return key + strspn(key, " :");
}

static bool parse_type(const char *text, NpyHeader *header) {
    static const char *const types[] = {"'<f8'", "'<f4'", "'<i8'", "'<i4'"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strncmp(text, types[i], strlen(types[i])) == 0) {
            header->kind = text[2];
            header->item_size = (size_t)(text[3] - '0');
            return true;
        }
    return false;
}

static bool parse_shape(const char *text, size_t shape[static 2]) {
    if (*text++ != '(')
        return false;
    shape[1] = 1;
    int rank = 0;
    for (; rank < 2 && *text >= '0' && *text <= '9'; rank++) {
        char *end = nullptr;
        shape[rank] = strtoull(text, &end, 10);
        text = end + strspn(end, ", ");
    }
    return rank > 0 && *text == ')';
}

static double read_item(const NpyHeader *header, const char *bytes) {
    union {
        double f8;
        float f4;
        int64_t i8;
        int32_t i4;
    } item = {};
    memcpy(&item, bytes, header->item_size);
    if (header->kind == 'f')
        return header->item_size == sizeof item.f8 ? item.f8 : item.f4;
    return header->item_size == sizeof item.i8 ? (double)item.i8 : item.i4;
}

bool npy_parse(Arena *arena, const Source *source, NamedRows *rows, Diagnostics *diagnostics) {
    constexpr size_t length_offset = 8; // after the signature and the version
    if (source->length < length_offset + sizeof(uint32_t) ||
        memcmp(source->text, "\223NUMPY", 6) != 0 || source->text[6] < 1 || source->text[6] > 3)
        return report_error(diagnostics, (Span){0}, "%s is not a .npy file of version 1, 2 or 3",
                            source->name);
    size_t header_length = 0,
           length_size = source->text[6] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    memcpy(&header_length, source->text + length_offset, length_size);
    size_t start = length_offset + length_size;
    if (header_length > source->length - start)
        return report_error(diagnostics, (Span){0}, "%s ends inside its header", source->name);
    const char *text = arena_copy_string(arena, source->text + start, header_length);
    NpyHeader header = {.is_column_major = *find_value(text, "'fortran_order'") == 'T'};
    if (!parse_type(find_value(text, "'descr'"), &header))
        return report_error(diagnostics, (Span){0},
                            "%s must hold little-endian float64, float32, int64 or int32",
                            source->name);
    if (!parse_shape(find_value(text, "'shape'"), header.shape))
        return report_error(diagnostics, (Span){0}, "%s must hold a vector or a matrix",
                            source->name);
    start += header_length;
    size_t count = 0, bytes = 0;
    if (ckd_mul(&count, header.shape[0], header.shape[1]) ||
        ckd_mul(&bytes, count, header.item_size) || bytes != source->length - start ||
        header.shape[1] > INT_MAX)
        return report_error(diagnostics, (Span){0},
                            "the size of %s does not match its shape (%zu, %zu)", source->name,
                            header.shape[0], header.shape[1]);
    double *values = ARENA_ARRAY(arena, double, count);
    for (size_t i = 0; i < count; i++) {
        size_t index = header.is_column_major
                           ? i % header.shape[1] * header.shape[0] + i / header.shape[1]
                           : i;
        values[i] = read_item(&header, source->text + start + index * header.item_size);
    }
    *rows = (NamedRows){
        .column_count = (int)header.shape[1], .row_count = header.shape[0], .values = values};
    return true;
}
