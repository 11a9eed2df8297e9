// The penalty rho(r) that a residual r adds to the loss.
#pragma once

#include "abi/settings.h"

#include <math.h>

typedef struct {
    Norm kind;
    double delta; // the Huber function is r^2 / 2 for |r| <= delta, and linear beyond
} LossNorm;

static inline LossNorm loss_norm_from_settings(const Settings *settings) {
    return (LossNorm){(Norm)int_or(settings->loss.norm, NORM_MSE),
                      real_or(settings->loss.huber_delta, 1)};
}

static inline double loss_norm_evaluate(LossNorm norm, double r) {
    if (norm.kind == NORM_MSE)
        return r * r;
    if (norm.kind == NORM_MAE)
        return fabs(r);
    return fabs(r) <= norm.delta ? r * r / 2 : norm.delta * (fabs(r) - norm.delta / 2);
}

static inline double loss_norm_differentiate(LossNorm norm, double r) {
    if (norm.kind == NORM_MSE)
        return 2 * r;
    if (norm.kind == NORM_MAE)
        return (r > 0) - (r < 0);
    return fmax(-norm.delta, fmin(norm.delta, r));
}
