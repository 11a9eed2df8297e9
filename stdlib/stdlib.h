// The modules of the standard library, embedded at build time.
#pragma once

#include "support/diagnostics.h"

// The module that `use NAME` reads, or nullptr. Its source is named "<NAME>", and has static
// storage.
const Source *stdlib_module(const char *name);

// The names of all the modules, in alphabetical order.
const char *const *stdlib_names(size_t *count);
