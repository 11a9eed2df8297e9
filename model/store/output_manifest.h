// Replaces files in an output directory, but never one that pdec did not write.
// The subdirectory `.pdec` holds the staged files and a manifest with the checksums of the
// installed ones. A file that is not in the manifest, or has changed since, is unmanaged.
#pragma once

#include "support/diagnostics.h"

typedef struct {
    Arena arena;
    const char *directory, *staging; // each ends with a slash
    int lock;
} OutputManifest;

// Creates the directory if necessary, and locks it. Returns false after reporting an error. Call
// manifest_close in either case.
bool manifest_open(OutputManifest *manifest, const char *directory, Diagnostics *diagnostics);
void manifest_close(OutputManifest *manifest);

typedef enum { FILE_ABSENT, FILE_MANAGED, FILE_UNMANAGED } FileOwnership;

FileOwnership manifest_get_ownership(const OutputManifest *manifest, const char *name);

// Returns false after reporting that a file of this size cannot be written.
bool manifest_check_free_space(const OutputManifest *manifest, size_t bytes,
                               Diagnostics *diagnostics);

// Moves each named file from `staging` into the directory, in order. If a name has no staged file,
// removes the installed one. An unmanaged file is kept, and the new one gets another name. Returns
// the paths, or nullptr after reporting an error.
const char **manifest_commit(const OutputManifest *manifest, Arena *arena, const char *const *names,
                             int count, Diagnostics *diagnostics);
