// The identifiability and the standard errors of the unknowns.
#pragma once

#include "runtime/objective/objective.h"

// The estimates, in the solve's arena. Warns of each unknown that is not determined, or whose
// identifiability could not be computed.
const UnknownEstimate *uncertainty_estimate_unknowns(Objective *objective,
                                                     const BatchList *batches);

// Warns of each unknown, and each unknown function, that is not determined.
void uncertainty_report_undetermined(const SolveContext *context, const UnknownEstimate *estimates,
                                     bool has_data);

// `misfit` and its autocorrelated part `pattern` are relative to the data's variation.
void uncertainty_report_misfit(const SolveContext *context, double misfit, double pattern,
                               bool has_model_error);
