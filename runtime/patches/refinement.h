// hp-refinement by the residual.
#pragma once

#include "runtime/patches/discretisation.h"

// Of the leaves. An estimate adds 2 to each.
typedef struct {
    int min, first, max;
} DegreeRange;

// Refines the leaves whose indicators keep their norm above `target`, in size or in degree. Towards
// a singular point it aims at `final_target`. False if none can be refined.
bool refinement_follow_indicators(Discretisation *discretisation, double target,
                                  double final_target, DegreeRange degrees);
