// Newton's method for a StageSystem.
#pragma once

#include "runtime/galerkin/stage_system.h"

// Improves `values` until their error is below `tolerance` of the fields' sizes.
StageStatus stages_solve(StageSystem *system, double *values, double tolerance);

// The same for a steady state near which a reaction grows at `growth_rate`, in the units of
// `pseudo_time_rate`. It raises the fields a little, and follows pseudo-time.
StageStatus stages_leave_unstable_state(StageSystem *system, double *values, double growth_rate,
                                        double tolerance);
