// Scales residuals, unknowns and terms by the norms of the Jacobian's rows.
#pragma once

#include "runtime/objective/loss_weighting.h"

// The precision of the prior on the weights when the equations leave no field free.
constexpr double WEAK_PRIOR = 1e-2;

// The prior standard deviation of coefficient j of an unknown function is its size times this to
// the power j.
constexpr double COEFFICIENT_DECAY = 0.65;

// With `scales_residuals`, gives each residual component a mean row norm of 1, and each unknown a
// column of comparable norm. If the scheme of `weighting` is `gradient`, sets its factors so that
// all terms have equal norms; it may be null. False after failing the solve.
bool equilibrate_rows(Objective *objective, bool scales_residuals, LossWeighting *weighting);

// A list of the same points in which every term has the weight 1 and every component a mean row
// norm of 1. It keeps the scales if memory is exhausted.
BatchList equilibrate_copy(const Objective *objective, const BatchList *batches, Arena *arena);
