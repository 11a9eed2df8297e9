// Users' text and raw bytes, made safe for a page, a picture or a terminal.
#pragma once

#include "support/arena.h"

#include <stdio.h>

// Valid UTF-8 on one line: an invalid byte becomes U+FFFD, and a control character a space. Text
// longer than `limit` characters is truncated with an ellipsis.
const char *text_sanitise(Arena *arena, const char *text, size_t length, size_t limit);

// Writes text for an HTML or XML element, or for an attribute in quotes.
void text_write_markup(FILE *stream, const char *text);

void text_write_base64(FILE *stream, const unsigned char *bytes, size_t length);

int text_character_count(const char *text);
