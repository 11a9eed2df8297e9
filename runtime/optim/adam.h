// Adam (Kingma and Ba).
#pragma once

#include "runtime/objective/loss_weighting.h"
#include "runtime/optim/optimiser.h"

// Set `rate` and `step_number` before each step. `base.loss` is the loss before the step.
typedef struct {
    Optimiser base;
    double rate;
    long step_number; // from 1
    LossWeighting *weighting;
    AdamUpdate update;
    double *losses, *gradient_norms, *gradient;
} Adam;

// `moments` holds two numbers for each parameter, initially 0.
Adam adam_create(Arena *arena, Objective *objective, LossWeighting *weighting, double *moments);
