// Checks that a solution stays within the tables of its material laws.
#pragma once

#include "model/model.h"

// Samples each equation and condition that uses `interpolate(lab.k, lab.T, EXPR)`. If EXPR leaves
// the table's range, warns and marks the run as not converged.
void model_check_table_ranges(Model *model, Diagnostics *diagnostics);
