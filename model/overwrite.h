// Protects the files that a problem reads from being overwritten by an output.
#pragma once

#include "model/model.h"

// Whether both paths exist and name one regular file. Either may be nullptr.
bool path_is_same_file(const char *first, const char *second);

// Returns false after reporting that `path` is one of the problem's modules or tables.
bool model_check_not_dependency(const Model *model, const char *path, Diagnostics *diagnostics);

// The same, for the problem's main source too.
bool model_check_not_input(const Model *model, const char *path, Diagnostics *diagnostics);
