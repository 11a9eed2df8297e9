// The weighting schemes: an adaptive factor on each term's loss, besides the user's weights.
#pragma once

#include "runtime/objective/objective.h"

constexpr double DEFAULT_WEIGHT_BOUND = 100;

// The trained parameter s of one kind of term, with Adam's moments.
typedef struct {
    double s, first_moment, second_moment;
} KindParameter;

// Consists of doubles only, so that a checkpoint can store it as an array.
typedef struct {
    double update_count;
    KindParameter kinds[TERM_KIND_COUNT];
    struct {
        double factor, moving_average;
    } terms[];
} WeightingState;

typedef struct {
    Weighting scheme;
    double bound;
    WeightingState *state;
    size_t state_count; // in doubles
} LossWeighting;

// Every factor starts at 1, or at its value for s = 1.
LossWeighting loss_weighting_create(Arena *arena, Weighting scheme, double bound, int batch_count);

// Sets the weights of the objective's batches. Call it after every draw.
void loss_weighting_apply(const LossWeighting *weighting, Objective *objective);

// One step of the schemes that depend on the unweighted losses.
void loss_weighting_update_from_losses(LossWeighting *weighting, const Objective *objective,
                                       const double *losses);

// One step of the scheme `gradient`, given the norm of each term's gradient.
void loss_weighting_update_from_gradients(LossWeighting *weighting, const Objective *objective,
                                          const double *norms);
