// Runs other programs on files in a temporary directory.
#pragma once

#include "support/diagnostics.h"

// An absolute path, so that no program can parse it as an option. NULL after reporting an error.
const char *temporary_directory_create(Arena *arena, Diagnostics *diagnostics);

// Searches PATH for arguments[0], and waits for it. Its output goes to the file `log`. Returns 0 or
// an errno.
int process_run(const char *const *arguments, const char *log, int *status);
