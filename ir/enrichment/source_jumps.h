// A jump in a source or coefficient makes the highest derivative of the solution jump, which limits
// a smooth network to about three digits. The enrichment function max(level, 0)^m jumps in only
// that derivative, so it needs no interface condition.
#pragma once

#include "ir/analysis/surfaces.h"

// Appends these functions to `input_features`, except on the interfaces in `materials`. The terms
// must contain no jump markers. Adds none if there are more than MAX_SOURCE_INPUTS.
void add_source_jump_enrichment(const Probe *probe, Problem *problem,
                                const JumpSurface *const *materials, int material_count);
