// The human-readable summary of a run.
#pragma once

#include "model/model.h"

// Prints the status, errors, unknowns, terms and settings of a solved model.
void summary_print(Arena *arena, const Model *model, FILE *stream);

// Such as "patches (16 cells of degree 12)" or "network (gated 3 x 20, 1041 weights)".
const char *summary_describe_ansatz(Arena *arena, const Solution *solution);

// The value, and the location of a maximum or minimum: "81.5 at x = 0, y = 0.2".
const char *summary_format_output(Arena *arena, const Domain *domain, const OutputValue *output);

typedef struct {
    const char *name;
    UnknownEstimate estimate;
} NamedEstimate;

typedef struct {
    NamedEstimate *items;
    int count;
} NamedEstimates;

// The unknown numbers, and each unknown function at five arguments.
NamedEstimates summary_list_unknowns(Arena *arena, const Model *model);
