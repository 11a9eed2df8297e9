// Fits a new network to the problem's `guess` statements.
#pragma once

#include "runtime/objective/objective.h"

// Gives each unbounded field that has a guess the mean and the deviation of that guess as scaling.
void initial_guess_scale_fields(Objective *objective);

// Does nothing without a guess. False after failing the solve.
bool initial_guess_fit(Objective *objective);
