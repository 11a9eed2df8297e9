// A string builder, and the formatting of numbers.
#pragma once

#include "support/arena.h"

#include <stdio.h>

// Write to `stream` with stdio. A Text must not move while it is open.
typedef struct {
    FILE *stream;
    char *bytes;
    size_t length;
} Text;

FILE *text_open(Text *text);

// Closes the stream, and gives all that was written.
char *text_close(Text *text, Arena *arena);

typedef struct {
    char text[32];
    int length;
} NumberText;

// The shortest text that reads back as the same double: 0.1, 40000, 1e-8, inf. It does not
// depend on the locale.
NumberText number_text(double value);
