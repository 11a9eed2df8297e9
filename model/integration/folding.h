// Replaces the constant integrals of a problem's terms by their values.
#pragma once

#include "model/model.h"

// Kernels use a fixed rule, so an integral of params alone is better computed once, adaptively.
// Returns a copy of the model's problem for the solver, which shares its graph.
Problem *model_fold_constant_integrals(Arena *arena, Model *model, Diagnostics *diagnostics);
