// The automatic solver's measures for errors that ordinary refinement does not reach.
#pragma once

#include "runtime/driver/search.h"

// Whether the tolerance is small, and the candidate is accurate enough for these measures.
bool high_precision_applies(const Search *search, const Candidate *candidate);

// Before a refinement: weights the conditions by their influence on the error.
void high_precision_weight_conditions(const SolveContext *context, WindowState *state);

// Updates search->tangent, and makes it the best candidate if it meets the tolerance.
void high_precision_try_tangent_step(Search *search);

// A sine network with one hidden layer is a trigonometric sum with trained frequencies. Where the
// solution is a short such sum, it converges quadratically. It replaces the best candidate only if
// it is far more accurate, and agrees with it.
void high_precision_try_shallow_network(Search *search);
