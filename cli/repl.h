// The REPL.
#pragma once

#include "arguments.h"

// `path` is a file to load first, or NULL. On a terminal the status is always EXIT_DONE.
ExitStatus run_repl(const char *path, int threads, int mode);
