// Enrichment for corner singularities, jumps in boundary data, and boundary layers.
#pragma once

#include "ir/analysis/probe.h"

// Appends to `input_features`, weights the equations, and records the layer thickness on each axis.
// Skips a problem with `train` blocks, whose loss the user specifies.
void add_boundary_enrichment(const Probe *probe, Problem *problem);
