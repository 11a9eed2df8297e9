#include "support/text.h"

#include <stdlib.h>

FILE *text_open(Text *text) {
    *text = (Text){0};
    text->stream = open_memstream(&text->bytes, &text->length);
    if (!text->stream)
        abort();
    return text->stream;
}

char *text_close(Text *text, Arena *arena) {
    fclose(text->stream);
    char *copy = arena_copy_string(arena, text->bytes, text->length);
    free(text->bytes);
    return copy;
}
