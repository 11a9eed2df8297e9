// Finds conditions that contradict an equation on their own set, such as an initial value for u_t
// in the heat equation. A thin layer satisfies both with a small loss, so the loss cannot show it.
#pragma once

#include "runtime/objective/objective.h"

typedef struct {
    bool is_found;
    int condition, equation; // term indices
} Contradiction;

// Where an equation's residual on a condition's set far exceeds that inside the domain, tests
// whether the linearised equation and conditions can hold there together. Uses the objective's own
// batches.
Contradiction consistency_find_contradiction(Objective *objective);
