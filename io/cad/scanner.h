// Reads the words and numbers of a geometry file, as text or as little-endian binary.
#pragma once

#include "support/diagnostics.h"

// After the first error every function returns 0 or nothing, and keeps that error.
typedef struct {
    Arena *arena;
    const Source *source;
    size_t position;
    bool is_binary; // how numbers are stored
    const char *error;
} Scanner;

typedef struct {
    const char *text;
    size_t length;
} Word;

// Sets the error, with the line or the byte offset.
void scanner_fail(Scanner *scanner, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Its length is 0 at the end of the file.
Word scanner_read_word(Scanner *scanner);

// Reads past the end of the line, and returns its rest without surrounding spaces.
Word scanner_read_line(Scanner *scanner);

// In either letter case.
bool word_equals(Word word, const char *text);

void scanner_expect_word(Scanner *scanner, const char *text);

// A finite number below 1e30 in magnitude; in binary, a double.
double scanner_read_real(Scanner *scanner);

// In binary, a signed integer of 4 or 8 bytes.
int64_t scanner_read_integer(Scanner *scanner, size_t byte_count);

// A number of items, each of which takes at least 2 of the remaining bytes.
size_t scanner_read_count(Scanner *scanner, size_t byte_count);
