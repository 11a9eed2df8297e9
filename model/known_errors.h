// The errors of a solution against `exact` and `reference`.
#pragma once

#include "model/model.h"

// Sets the summary's errors. A quantity that cannot be evaluated is reported and skipped.
void model_compute_known_errors(Model *model, Diagnostics *diagnostics);
