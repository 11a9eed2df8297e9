// Decides whether the automatic solver has converged, and reports the evidence if it has not.
#pragma once

#include "runtime/driver/search.h"

// Sets the status, the estimated error, the terms and the unknowns of the result from the best
// candidate. search->field_scales must be those of that candidate.
void diagnosis_report(const Search *search);
