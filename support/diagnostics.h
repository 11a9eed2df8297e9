// Errors, warnings and notes, with their source locations.
#pragma once

#include "support/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    const char *name; // as shown in messages
    const char *text; // ends with a NUL that `length` does not count
    size_t length;
} Source;

// Bytes [begin, end) of a source. A zeroed Span has no location.
typedef struct {
    const Source *source;
    uint32_t begin, end;
} Span;

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR } Severity;

typedef struct {
    Severity severity;
    const char *message;
    const char *rendered; // "FILE:LINE:COLUMN: error: MESSAGE\n", then the line and a caret
    int line, column;     // from 1; 0 without a location
    int end_column;       // after the span's last character on that line
    const char *file, *source_line; // NULL without a location
} Diagnostic;

// A zeroed Diagnostics is ready. It keeps no pointer into a source, so it may outlive them.
typedef struct {
    Arena arena;
    Diagnostic *items;
    int count, error_count;
} Diagnostics;

#define DIAGNOSTIC_FORMAT __attribute__((format(printf, 3, 4)))

// Always false, so that a failing function can return it.
bool report_error(Diagnostics *diagnostics, Span span, const char *format, ...) DIAGNOSTIC_FORMAT;
void report_warning(Diagnostics *diagnostics, Span span, const char *format, ...) DIAGNOSTIC_FORMAT;
void report_note(Diagnostics *diagnostics, Span span, const char *format, ...) DIAGNOSTIC_FORMAT;

void diagnostics_print(const Diagnostics *diagnostics, FILE *stream);
void diagnostics_free(Diagnostics *diagnostics);

// The candidate that `name` is most likely a misspelling of, or NULL.
const char *find_closest_name(const char *name, const char *const *candidates, size_t count);

// Adds a copy of a message that is already rendered.
void diagnostics_copy(Diagnostics *to, const Diagnostic *item);

// A copy whose strings are in `arena`.
Diagnostic diagnostic_clone(Arena *arena, Diagnostic diagnostic);
