// Decides from the linearised problem whether the best candidate's solution is unique, and whether
// its conditions are consistent with its equations.
#pragma once

#include "runtime/driver/search.h"

// Fills search->well_posedness. The stability analysis is not repeated once it was conclusive.
void well_posedness_analyse(Search *search);
