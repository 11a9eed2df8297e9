#include "io/arrays.h"

#include "support/text.h"

#include <string.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the binary formats are little-endian");

// A spreadsheet would take a name such as "-u_x" for a formula, even in quotes, but not after a
// space. Readers of tables drop the space again.
static void write_name(FILE *stream, const char *name) {
    bool looks_like_formula = name[0] && strchr("=+-@\t\r", name[0]);
    if (!looks_like_formula && !strpbrk(name, ",;\t\"\r\n#%")) {
        fputs(name, stream);
        return;
    }
    fputs(looks_like_formula ? "\" " : "\"", stream);
    for (; *name; name++) {
        if (*name == '"')
            fputc('"', stream);
        fputc(*name, stream);
    }
    fputc('"', stream);
}

void csv_write(FILE *stream, const NamedRows *rows) {
    for (int column = 0; column < rows->column_count; column++) {
        write_name(stream, rows->names[column]);
        fputc(column + 1 < rows->column_count ? ',' : '\n', stream);
    }
    char buffer[16 * 1024];
    size_t used = 0;
    const double *value = rows->values;
    for (size_t row = 0; row < rows->row_count; row++) {
        for (int column = 0; column < rows->column_count; column++) {
            NumberText number = number_text(*value++);
            memcpy(buffer + used, number.text, sizeof number.text);
            used += (size_t)number.length;
            buffer[used++] = column + 1 < rows->column_count ? ',' : '\n';
            if (used + sizeof number.text < sizeof buffer)
                continue;
            if (fwrite(buffer, 1, used, stream) < used)
                return;
            used = 0;
        }
    }
    fwrite(buffer, 1, used, stream);
}

void npy_write(FILE *stream, const NamedRows *rows) {
    // The magic word, version 1.0, and the length of the description, which ends at byte 128.
    enum { DESCRIPTION_BYTES = 118 };
    static const unsigned char start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, DESCRIPTION_BYTES,
                                          0};
    char description[DESCRIPTION_BYTES];
    snprintf(description, sizeof description,
             "{'descr': '<f8', 'fortran_order': False, 'shape': (%zu, %d), }", rows->row_count,
             rows->column_count);
    fwrite(start, 1, sizeof start, stream);
    fprintf(stream, "%-*s\n", DESCRIPTION_BYTES - 1, description);
    if (rows->row_count > 0)
        fwrite(rows->values, sizeof(double) * (size_t)rows->column_count, rows->row_count, stream);
}
