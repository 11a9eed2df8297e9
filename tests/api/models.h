// Operations on models that fail the test on an error.
#pragma once

#include "tests/api/scratch.h"

pdec_model *compile_model(const char *text);
pdec_model *solve_model(const char *text);
pdec_model *solve_converged(const char *text); // with the automatic solver
pdec_model *load_model(const char *path);

double evaluate_at(pdec_model *model, const char *expression, const double *point);

const char *format_json(const pdec_model *model);

// Interrupts at the step that `*context` gives.
bool stop_at_step(const pdec_progress *progress, void *context);
