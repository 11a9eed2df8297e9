// The passes that follow lowering, in order.
#pragma once

#include "ir/passes/jumps.h"

// Ends the graph's work limit. Returns false after reporting an error.
bool pipeline_run_passes(Jumps *jumps, Problem *problem, Diagnostics *diagnostics);
