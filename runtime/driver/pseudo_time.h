// Pseudo-transient continuation, which leads a steady nonlinear problem to a stable solution.
#pragma once

#include "runtime/driver/search.h"

// Evolves a new network from constant fields, and stores it in candidate->windows[0] without an
// estimate. False if the evolution broke down or the solve halted.
bool pseudo_time_evolve(Search *search, const Candidate *candidate);
