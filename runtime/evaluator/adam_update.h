// The update rule of Adam (Kingma and Ba), which evaluators fuse with the sum of their gradients.
#pragma once

#include <math.h>

constexpr double ADAM_BETA1 = 0.9;
constexpr double ADAM_BETA2 = 0.999;
constexpr double ADAM_EPSILON = 1e-8;

// The learning rate and epsilon of one step, with the bias corrections folded in.
typedef struct {
    double rate, epsilon;
} AdamStep;

typedef struct {
    AdamStep step;
    double *first_moments, *second_moments; // one of each for every parameter
} AdamUpdate;

// `step` counts from 1.
static inline AdamStep adam_correct_bias(double rate, long step) {
    double root = sqrt(1 - pow(ADAM_BETA2, (double)step));
    return (AdamStep){rate * root / (1 - pow(ADAM_BETA1, (double)step)), ADAM_EPSILON * root};
}

// Updates the moments, and returns the amount to subtract from the parameter.
static inline double adam_update_moments(AdamStep step, double gradient, double *first_moment,
                                         double *second_moment) {
    *first_moment = ADAM_BETA1 * *first_moment + (1 - ADAM_BETA1) * gradient;
    *second_moment = ADAM_BETA2 * *second_moment + (1 - ADAM_BETA2) * gradient * gradient;
    return step.rate * *first_moment / (sqrt(*second_moment) + step.epsilon);
}
