// The losses that a solve reports for its final network.
#pragma once

#include "runtime/objective/objective.h"

// Sets each term's training and validation loss in context->terms, and the unknowns' estimates in
// the result. `sampling` is that of training. Halts the solve if a residual is not finite.
void term_losses_report(Objective *objective, Sampling sampling);
