// The result files of a run: tables, figures and the report.
#pragma once

#include "model/model.h"

enum { RESULT_FILE_COUNT = 19 };

// Such as "solution.png".
const char *results_get_file_name(int index);

// Writes all of them for a solved model. `directory` must exist and end with a slash. Returns false
// after reporting an error.
bool results_write(Model *model, const char *directory, Diagnostics *diagnostics);
