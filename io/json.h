// Conversions to and from jansson values.
#pragma once

#include "support/arena.h"

#include <jansson.h>

// JSON has no NaN, Inf or invalid UTF-8: such numbers become null, and such bytes U+FFFD.
json_t *json_from_number(double value);
json_t *json_from_text(const char *text);

// NaN for anything but a number.
double json_number_or_nan(const json_t *value);

// Frees the value.
const char *json_to_text(Arena *arena, json_t *value, int digits);

// json_loadb, but safe while another thread uses a decimal-comma locale. jansson 2.14 takes the
// decimal point from localeconv(), whose buffer all threads share, and aborts if it is the wrong
// one.
json_t *json_parse(const char *text, size_t length, size_t flags, json_error_t *error);
