// The values and errors of the `output`s that depend on no coordinate.
#pragma once

#include "model/model.h"

// Replaces the outputs in the summary of a solved model, unless its run was interrupted.
void model_compute_outputs(Model *model, Diagnostics *diagnostics);

// Makes a run not converged if an output that has just been computed misses the tolerance.
void model_check_outputs(Model *model, Diagnostics *diagnostics);

// nullptr if the problem has no output.
const OutputMonitor *output_monitor_create(Arena *arena, const Problem *problem, int thread_count);

// Such an output is a column of the result files, and not a number in the summary.
static inline bool output_has_coordinates(const NamedOutput *output) {
    for (int i = 0; i < output->value.count; i++)
        if (output->value.items[i]->axes)
            return true;
    return false;
}
