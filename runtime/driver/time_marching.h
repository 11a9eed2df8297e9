// Solves an initial value problem window by window.
#pragma once

#include "runtime/driver/search.h"

// Uses the architecture of the best candidate, and submits the result.
void search_march_in_time(Search *search);
