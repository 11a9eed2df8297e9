// Whole-file reads, and atomic replacement of files.
#pragma once

#include "support/diagnostics.h"

// The bytes of a file or pipe, named `path`. NULL after reporting an error at `span`, which it does
// also for more than `limit` bytes.
const Source *file_read(Arena *arena, const char *path, size_t limit, Span span,
                        Diagnostics *diagnostics);

// Whether the path ends with `suffix`, such as ".csv", in either letter case.
bool path_ends_with(const char *path, const char *suffix);

// Write to `stream` without checking: output_commit notices every failure.
typedef struct {
    FILE *stream;
    const char *path;
    const char *target;    // `path` with symbolic links resolved
    const char *temporary; // NULL for a device or pipe, which is written directly
    Arena arena;
} OutputFile;

typedef enum { OUTPUT_UNSYNCED, OUTPUT_SYNCED } Durability;

// Links are followed. `path` must outlive the file. False after reporting an error.
bool output_open(OutputFile *file, const char *path, Diagnostics *diagnostics);

// Closes the file and renames it to its path. False after reporting an error.
bool output_commit(OutputFile *file, Durability durability, Diagnostics *diagnostics);

// Closes and deletes the temporary file. An existing file at the path is unchanged.
void output_discard(OutputFile *file);

// Opens, writes and commits.
bool file_write(const char *path, const char *bytes, size_t length, Durability durability,
                Diagnostics *diagnostics);
