// Locates the small features of the terms' data, which sampling could miss: narrow peaks, steep
// steps, small regions of conditions, and short events in tables.
#pragma once

#include "ir/analysis/probe.h"

// Sets `small_features` and its companions in `problem->info`.
void locate_small_features(const Probe *probe, Problem *problem);
