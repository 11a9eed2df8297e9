// Solves problems on patches, and checks the results against their `exact` solutions.
#pragma once

#include "model/model.h"
#include "tests/api/models.h"

// Appends `ansatz = patches` and the tolerance to the text. The caller frees the model.
pdec_model *solve_on_patches(const char *text, double tolerance);

// The largest relative error of the quantities that have an `exact`.
double get_true_error(const pdec_model *model);

// Converged, with a true error below the tolerance and below ten times the estimate.
void assert_solves(const char *text, double tolerance);

// Not converged, with a message that contains `diagnosis`.
void assert_refuses(const char *text, const char *diagnosis);
