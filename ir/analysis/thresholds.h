// Detects jumps at a threshold of a field, as in `if(T < 273, 2, 1)`.
#pragma once

#include "ir/analysis/probe.h"

// The field or derivative (an OP_FIELD node) across some value of which the expression jumps, or
// Returns nullptr if none is found.
const Expr *find_threshold_jump(const Probe *probe, const Expr *expr);
