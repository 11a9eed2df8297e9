// An unknown function and its standard error, at evenly spaced arguments.
#pragma once

#include "model/model.h"

typedef struct {
    double arguments[BAND_POINT_COUNT], values[BAND_POINT_COUNT];
    double
        standard_errors[BAND_POINT_COUNT]; // NaN without measurements, or if it is not determined
} FunctionBand;

// Of Problem.unknown_functions[index], in a model that has a summary.
const FunctionBand *function_band_create(Arena *arena, const Model *model, int index);
